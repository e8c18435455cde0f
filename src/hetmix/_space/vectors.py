"""The schema's vectors: several numeric columns that are one feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hetmix._schema import members
from hetmix._space.axes import AxesBlock, principal_axes, unit_range
from hetmix._space.sampled import Sampled
from hetmix._table import Column, Layout, Table
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, quote


@dataclass(frozen=True)
class VectorBlock(AxesBlock):
    """Principal components of the standardised `members`. `column` is the vector's name.

    A row is missing if all its members are. Any other missing cell counts as its column's mean.
    """

    members: tuple[str, ...]
    means: FloatVector
    sds: FloatVector
    axes: FloatMatrix

    is_vector: ClassVar[bool] = True

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.members

    def values(self, table: Table) -> FloatMatrix:
        cells = _standardised(table, self.members, self.means, self.sds)
        is_missing = np.isnan(cells).all(1)
        scores = np.nan_to_num(cells, copy=False) @ self.axes
        scores[is_missing] = np.nan
        return np.asarray(scores)

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        scores = self.decode(coordinates, allow_missing=allow_missing)
        cells = scores @ self.axes.T * self.sds + self.means
        return dict(zip(self.members, cells.T, strict=True))


def vector_block(name: str, columns: Sequence[Column], data: Sampled, most: int) -> VectorBlock:
    """The block of up to `most` principal components of a vector's standardised columns."""
    # Sorting keeps the axes' signs from depending on the order of the columns.
    columns = sorted(columns, key=lambda column: column.name)
    names = tuple(column.name for column in columns)
    means, sds = np.array(
        [(column.mean, column.sd * (column.high > column.low)) for column in columns]
    ).T
    sample = data.present(names)
    cells = np.nan_to_num(_standardised(sample, names, means, sds), copy=False)
    axes = principal_axes(cells, sample.row_weights(), most)[1]
    fields = unit_range(cells @ axes)
    return data.with_missing_values(
        VectorBlock(name, **fields, members=names, means=means, sds=sds, axes=axes)
    )


def _standardised(
    table: Table, names: Sequence[str], means: FloatVector, sds: FloatVector
) -> FloatMatrix:
    cells = np.array([table[name] for name in names]).T
    cells -= means
    cells /= np.where(sds > 0, sds, np.inf)
    return cells


def features_of(layout: Layout) -> list[tuple[str, tuple[Column, ...] | Column]]:
    """Each feature's name and column. A vector has several, and takes its first's position."""
    owners = vector_owners(layout)
    features: dict[str, Any] = {}
    for column in layout.columns:
        vector = owners.get(column.name)
        if vector is None:
            features[column.name] = column
        else:
            features.setdefault(vector, []).append(column)
    return [(name, tuple(c) if isinstance(c, list) else c) for name, c in features.items()]


def vector_owners(layout: Layout) -> dict[str, str]:
    """A map from each feature column that belongs to a vector to the vector's name."""
    columns = {column.name: column for column in layout.columns}
    owners: dict[str, str] = {}
    for vector, listed in layout.schema.vectors.items():
        for name in members(listed, layout.names):
            if name not in columns or (columns[name].has_levels and not columns[name].levels):
                continue  # ignored, or empty and so without a type
            if not columns[name].has_numbers or columns[name].is_date:
                raise HetmixError(
                    f"Column {quote(name)} is {columns[name].scale}, but the vector "
                    f"{quote(vector)} takes only numbers. List the vector's columns without it."
                )
            if owners.setdefault(name, vector) != vector:
                raise HetmixError(
                    f"Column {quote(name)} is in the vectors {quote(owners[name])} and "
                    f"{quote(vector)}. Keep it in one."
                )
    for vector in layout.schema.vectors:
        if vector in columns and vector not in owners:
            raise HetmixError(f"The vector {quote(vector)} has a column's name. Rename it.")
    return owners
