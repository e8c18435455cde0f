"""The base of the encoders: reading, routing columns, missing values, names and inverses."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import Frame, RawColumn
from hetmix._schema import Schema, held_out, members, scales_of, with_scales
from hetmix._space import Code, Sampled, as_coordinates, features_of, vector_owners
from hetmix._stream import collect, frames_of, head_of
from hetmix._table import Column, Layout, Table, TableTransformer, TrainingData, fit_rows, to_pandas
from hetmix._utils import MISSING, UNSEEN, HetmixError, check_choice, listing, quote, warn
from hetmix.encode._defaults import Handling, default_code
from hetmix.encode._lookup import LookupCode
from hetmix.encode._output import bounds_of, dense_output, sparse_output
from hetmix.encode._target_sums import TargetRule


@dataclass(frozen=True)
class FitInputs(Sampled):
    """The arguments of `fit`: the training rows, the target and the groups."""

    y: Any = None
    groups: Any = None
    _labelled: dict[str, tuple[TrainingData, TargetRule]] = field(default_factory=dict, init=False)

    def labelled(self, target_type: str = "auto") -> tuple[TrainingData, TargetRule]:
        if target_type not in self._labelled:
            self._labelled[target_type] = TargetRule.read(self.y, self.rows, target_type)
        return self._labelled[target_type]


# Encoders, each with the columns that it is to encode.
Shares: TypeAlias = list[tuple["Encoder", list[Column]]]


class Encoder(TableTransformer):
    """The base class of encoders that fit one `Code` for each column.

    A subclass names its `_scales` and implements `_code`, or `_codes` for all its columns.

    Columns on other scales get their default code, so that nothing is dropped.
    """

    _scales: ClassVar[tuple[str, ...]]
    _fits_on_dask = True
    # An encoder for one kind of column is given those that the user means it for.
    _reads_by_type = True

    # Defaults for the subclasses that do not take these as parameters.
    handle_unknown = "auto"
    handle_missing = "auto"
    sparse_output = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's code.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target. Only target statistics and tree bins need it.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        self._fit(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform`, reading the table once.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target. Only target statistics and tree bins need it.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        return self._fit_transform(X, y, sample_weight)

    def transform(self, X: Any) -> Any:
        """The codes, of shape (n_rows, n_outputs).

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        self._refuse(table)
        return self._output(self._fitted, table)

    @property
    def blocks_(self) -> dict[str, slice]:
        check_is_fitted(self)
        bounds = bounds_of(self._fitted)
        return {code.column: slice(*bounds[i : i + 2]) for i, code in enumerate(self._fitted)}

    def _check(self) -> None:
        """Check the parameters."""
        check_choice("handle_unknown", self.handle_unknown, ("auto", "ignore", "error"))
        check_choice("handle_missing", self.handle_missing, ("auto", "impute", "nan", "error"))

    def _claims(self, raw: RawColumn) -> bool:
        """Whether to read a column that the schema does not declare on this encoder's scale."""
        return False

    def _scale_for(self, raw: RawColumn) -> str:
        """The scale on which to read a column that this encoder claims or is assigned."""
        return self._scales[0]

    def _code(self, column: Column, training: FitInputs) -> Code:
        raise NotImplementedError

    def _codes(self, columns: Sequence[Column], training: FitInputs) -> list[Code]:
        return [self._code(column, training) for column in columns]

    def _training_codes(self, codes: Sequence[Code], training: FitInputs) -> Sequence[Code]:
        """The codes that `fit_transform` applies to the training rows, such as out-of-fold."""
        return codes

    @property
    def _rules(self) -> Handling:
        return Handling(self.handle_unknown, self.handle_missing)

    def _rescaled(self, head: Frame, schema: Schema) -> dict[str, str]:
        """The columns to read on another scale than their type says, or to ignore."""
        settled = {*scales_of(schema), *held_out(schema)}
        settled.update(name for v in schema.vectors.values() for name in members(v, head.names))
        claimed = (n for n in head.names if n not in settled and self._claims(head[n]))
        return {name: self._scale_for(head[name]) for name in claimed}

    def _kept(self, rows: TrainingData) -> TrainingData:
        return rows

    def _share_out(self, layout: Layout) -> Shares:
        """The encoders to fit, each with its columns. Other columns get their default code."""
        owners = vector_owners(layout)
        columns = [c for c in layout.columns if c.scale in self._scales and c.name not in owners]
        if not columns:
            warn(
                f"{type(self).__name__} is for {' or '.join(self._scales)} columns, and the table "
                "has none. Every column gets its default code instead."
            )
        return [(self, columns)] if columns else []

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> tuple[FitInputs, Shares]:
        self._check()
        if not isinstance(X, TrainingData):
            frames = frames_of(X)
            schema = self._schema_for(frames)
            head = head_of(frames, {*scales_of(schema), *held_out(schema)})
            schema = with_scales(schema, self._rescaled(head, schema))
            X = fit_rows(frames, schema, sample_weight, by_type=self._reads_by_type)
        training = FitInputs(self._fit_rows(self._kept(X), y=y), y, groups)
        layout = self._layout
        shares = self._share_out(self._layout)

        owners = {column.name: encoder for encoder, columns in shares for column in columns}
        rules = {name: (self._rules, owners.get(name, self)._rules) for name in layout.features}
        self._no_unseen = [n for n in rules if "error" in (rule.unknown for rule in rules[n])]
        self._no_missing = [n for n in rules if "error" in (rule.missing for rule in rules[n])]
        if any(training.rows.distributions[name].missing for name in self._no_missing):
            collect(training.rows.tables, self._refuse)

        codes = [code for encoder, columns in shares for code in encoder._codes(columns, training)]
        rest = features_of(layout.select([n for n in layout.features if n not in owners]))
        codes += [default_code(name, column, training, self._rules) for name, column in rest]
        places = {name: place for place, name in enumerate(layout.features)}
        self._fitted = tuple(sorted(codes, key=lambda code: min(places[n] for n in code.inputs)))
        return training, shares

    def _fit_transform(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Any:
        rows, code = self._fit_for_training(X, y, sample_weight, groups)
        return code(rows.tables.whole())

    def _fit_transform_lazily(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """`fit_transform` on Dask.

        Codes that depend on a row's position come as an array, which Dask does not align by index.
        """
        from hetmix._stream import no_rows, stacked

        rows, code = self._fit_for_training(X, y, sample_weight, groups)
        if all(map(operator.is_, code.args[0], self._fitted)):
            return self.transform(X)
        blocks = rows.tables.pinned().map(code).tasks(next)  # type: ignore[attr-defined]
        return stacked(blocks, code(self._read(no_rows(X))), X)

    def _fit_for_training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> tuple[TrainingData, partial[Any]]:
        """The training rows, and the function that codes a batch of them."""
        training, shares = self._fit(X, y, sample_weight, groups)
        codes = {code.column: code for code in self._fitted}
        for encoder, columns in shares:
            training_codes = encoder._training_codes(
                [codes[column.name] for column in columns], training
            )
            codes.update((code.column, code) for code in training_codes)
        return training.rows, partial(self._without_rows()._output, list(codes.values()))

    def _output(self, codes: Sequence[Code], table: Table) -> Any:
        if self.sparse_output:
            return sparse_output(codes, table)
        return dense_output(codes, table, may_be_sparse="sparse_output" in vars(self))

    def _refuse(self, table: Table) -> None:
        """Raise at the first missing value or unseen level in a strict column."""

        def place(name: str, row: int) -> str:
            return f"Row {table.offset + row:,} (counted from 0), column {quote(name)}"

        for name in self._no_missing:
            are_missing = table.is_missing(name)
            if are_missing.any():
                raise HetmixError(
                    f"{place(name, int(are_missing.argmax()))}: the value is missing, and "
                    'handle_missing is "error". Fill it in, or choose another handle_missing.'
                )
        for column in (c for c in table.columns if c.has_levels and c.name in self._no_unseen):
            unseen = table[column.name] == UNSEEN
            if unseen.any():
                row = int(unseen.argmax())
                cells = table.labels[column.name]
                raise HetmixError(
                    f"{place(column.name, row)}: {quote(cells.values[cells.codes[row]])} is not "
                    f"among the fitted levels ({listing(column.levels)}), and handle_unknown is "
                    '"error". Correct the cell, or choose another handle_unknown.'
                )

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        return (rename.get(c.column, c.column) + s for c in self._fitted for s in c.suffixes)


class Invertible(Encoder):
    """An encoder that has `inverse_transform`."""

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """The rows whose codes are nearest, in the input's names and units.

        Pooled levels come back as the most frequent of them, and a bin as its middle. An unseen
        level, free text and a code that does not tell values apart come back as missing.

        Parameters
        ----------
        X : array of shape (n_rows, n_outputs)
            Rows as `transform` gives them.
        """
        check_is_fitted(self)
        matrix = as_coordinates(X, bounds_of(self._fitted)[-1], as_given=True)
        data: dict[str, Any] = {}
        for code, part in zip(self._fitted, self.blocks_.values(), strict=True):
            data |= _restored(code, matrix[:, part])
        lost = [column for column in self._layout.columns if column.name not in data]
        if lost:
            warn(f"The codes of {listing(c.name for c in lost)} have no inverse, and stay empty.")
        for column in lost:
            data[column.name] = np.full(matrix.shape[0], MISSING if column.has_levels else np.nan)
        return to_pandas(self._layout.columns, data, X)


def _restored(code: Code, coordinates: Any) -> dict[str, Any]:
    """A code's inputs, with missing values wherever the coordinates hold NaN."""
    is_missing = np.isnan(coordinates @ np.ones(code.width))
    if not sparse.issparse(coordinates):
        coordinates = np.nan_to_num(coordinates)
    else:
        coordinates.data = np.nan_to_num(coordinates.data)
        coordinates = coordinates if isinstance(code, LookupCode) else coordinates.toarray()
    return {
        name: np.where(is_missing, np.nan if values.dtype.kind == "f" else MISSING, values)
        for name, values in code.restore(coordinates, allow_missing=True).items()
    }
