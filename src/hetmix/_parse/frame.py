"""The one way in for pandas, polars, Arrow and NumPy tables."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._parse.raw_column import RawColumn, broken_text
from hetmix._utils import ROWS_WORTH_THREADS, FloatVector, HetmixError, IntVector, quote, suggest

# The key in `DataFrame.attrs` under which `read_table` stores a dict about the file:
# - "source" (its name), "path", "n_rows", "notes", and whether it was read "verbatim";
# - "first_line" of the data, if the file has lines, and "jumps": a (row, line) pair for each row
#   whose line does not follow the previous row's;
# - by column, the file's "formats", "scales", "labels" and "value_labels" (pairs of a code and its
#   label), and the "missing" codes that were removed;
# - for rows of a large table, "locate", which maps a row and a column's name to a line;
# - for a log's table of units, the "aggregation" that made it;
# - for a large table's sample, each column's "extents", and "n_sampled", its number of whole rows.
ORIGIN = "hetmix"


@dataclass(frozen=True)
class Frame:
    """Named raw columns. A column is converted when it is first asked for.

    `offset` is the number of rows in earlier batches of the same table.
    """

    names: tuple[str, ...]
    n_rows: int
    fetch: Callable[[int], Any]
    is_named: bool = True
    origin: Mapping[str, Any] = field(default_factory=dict)
    weights: FloatVector | None = None
    offset: int = 0
    _columns: dict[str, RawColumn] = field(default_factory=dict, init=False)
    _positions: dict[str, int] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._positions.update({name: index for index, name in enumerate(self.names)})
        if len(self._positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise HetmixError(f"Several columns are called {quote(name)}. Rename all but one.")
        try:
            "".join(self.names).encode()
        except UnicodeEncodeError as error:
            raise broken_text("A column's name", error) from None

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __getitem__(self, name: str) -> RawColumn:
        if name not in self._columns:
            self.require(name, "")
            cells = self.fetch(self._positions[name])
            self._columns[name] = RawColumn(name, cells, locator(self.origin, self.offset, name))
        return self._columns[name]

    @property
    def title(self) -> str:
        return str(self.origin.get("source", "The table"))

    @property
    def n_whole_rows(self) -> int:
        """The number of leading rows that are real rows.

        Below them, a sample holds extra cells for each column, which belong to no single row.
        """
        return int(self.origin.get("n_sampled", self.n_rows))

    @property
    def is_large(self) -> bool:
        return self.n_rows >= ROWS_WORTH_THREADS

    def take(self, rows: IntVector) -> "Frame":
        """Copy some rows, keeping no reference to the rest. Errors give the original positions."""
        columns = [self.fetch(index).take(rows) for index in range(len(self.names))]
        weights = None if self.weights is None else self.weights[rows]
        origin = {**self.origin, "locate": partial(_place_among, rows, self.origin, self.offset)}
        fetch = columns.__getitem__
        return replace(self, n_rows=len(rows), fetch=fetch, weights=weights, origin=origin)

    def require(self, name: str, why: str) -> None:
        if name not in self:
            hint = suggest(name, self.names)
            raise HetmixError(f"{self.title} has no column {quote(name)}{why}. {hint}")


def locator(origin: Mapping[str, Any], offset: int, name: str = "") -> Callable[[int], str]:
    """A function from a row to its location in the source, for error messages.

    The function holds no reference to the frame, which can then be freed.
    """
    return partial(_place, origin, offset, name)


def _place(origin: Mapping[str, Any], offset: int, name: str, row: int) -> str:
    row += offset
    if "locate" in origin:
        return str(origin["locate"](row, name))
    if origin.get("first_line") is None:
        place = f"{origin['source']}, row" if "source" in origin else "Row"
        return f"{place} {row:,} (counted from 0)"
    jumps = [(0, origin["first_line"]), *origin.get("jumps", ())]
    start, line = next(jump for jump in reversed(jumps) if jump[0] <= row)
    return f"{origin['source']}, line {line + row - start:,}"


def _place_among(
    rows: IntVector, origin: Mapping[str, Any], offset: int, row: int, name: str
) -> str:
    return _place(origin, offset, name, int(rows[row - offset]))


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask collection. In-memory xarray objects have `__dask_graph__` too."""
    return hasattr(type(data), "__dask_graph__") and type(data).__module__.startswith("dask")


def is_dask_table(data: Any) -> bool:
    """Whether `data` is a Dask DataFrame or a two-dimensional Dask array."""
    return is_dask(data) and hasattr(type(data), "ndim") and data.ndim == 2


def as_frame(data: Any) -> Frame:
    """Wrap any supported table, without copying it."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, str | os.PathLike):
        raise HetmixError("Expected a table, not a path. Read it with hetmix.read_table first.")
    check_dense(data)
    if type(data).__name__ == "LazyFrame":
        raise HetmixError("Expected a table, not a LazyFrame. Call its collect() first.")
    if is_dask(data):
        raise HetmixError(
            f"Expected a table in memory, not a Dask {type(data).__name__}. Call compute() on it, "
            "or on a sample of its rows."
        )
    if isinstance(data, Mapping):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        return _from_pandas(data)
    if hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", ())) == 2:
        table = _from_polars(data) if hasattr(data, "to_arrow") else pa.table(data)
        return Frame(tuple(table.column_names), table.num_rows, table.column)
    return _from_array(data)


def _from_polars(data: Any) -> pa.Table:
    """Convert to Arrow, first casting the 128-bit integers that polars gives for large sums."""
    for name, kind in dict(getattr(data, "schema", {})).items():
        if str(kind).endswith("Int128"):
            short = data[name].cast(int, strict=False)
            fits = short.null_count() == data[name].null_count()
            data = data.with_columns(short if fits else data[name].cast(float))
    return data.to_arrow()


def _from_pandas(data: pd.DataFrame) -> Frame:
    labels: Sequence[Any] = data.columns.tolist()
    names = tuple(f"x{label}" if isinstance(label, int) else str(label) for label in labels)
    origin = data.attrs.get(ORIGIN, {})
    if origin.get("n_rows") != len(data) or not data.index.equals(pd.RangeIndex(len(data))):
        # attrs survive slicing and sorting, but line numbers do not.
        kept = ("formats", "scales", "labels", "value_labels", "missing", "path", "verbatim")
        origin = {key: origin[key] for key in kept if key in origin}
    if data.attrs:
        data = data.copy(deep=False)
        data.attrs = {}  # pandas would copy them for every column that is taken
    is_named = not all(isinstance(label, int) for label in labels)
    columns = [values for _, values in data.items()]
    return Frame(names, len(data), columns.__getitem__, is_named, origin)


def _from_array(data: Any) -> Frame:
    if isinstance(data, np.ma.MaskedArray):
        return _from_pandas(pd.DataFrame(data))
    # A list of mixed rows would otherwise become an array of strings.
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.dtype.names:
        return _from_pandas(pd.DataFrame(array))
    if array.ndim != 2:
        raise HetmixError(
            f"Expected a table of rows and columns, but got {type(data).__name__} of shape "
            f"{array.shape}. Reshape your data: one column is frame[[name]] or x.reshape(-1, 1)."
        )
    names = tuple(f"x{index}" for index in range(array.shape[1]))
    return Frame(names, len(array), lambda index: array[:, index], is_named=False)


def check_dense(data: Any) -> None:
    # It is slow to import, and loaded if there is such input. Another thread may be loading it.
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    if issparse is not None and issparse(data):
        raise HetmixError("Sparse input is not supported. Pass the table with its own columns.")


def check_not_empty(frame: Frame) -> None:
    if not frame.names:
        raise HetmixError(
            f"{frame.title} has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 "
            "is required."
        )
    if frame.n_rows == 0:
        raise HetmixError(f"{frame.title} has no rows.")
