"""The interface of a feature's encoding, and the assembly of several into one matrix."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatMatrix, run_in_threads, spans

# The suffix of a missing value's indicator.
MISSING_SUFFIX = "=(missing)"


@dataclass(frozen=True)
class Code(ABC):
    """A feature's fitted encoding. `suffixes` name its outputs, after the feature's name.

    A feature is a column or, for one of the schema's vectors, several: see `inputs`.
    """

    column: str
    suffixes: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the table's columns that this encoding reads."""
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.suffixes)

    @abstractmethod
    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        """Add the table's coordinates to the columns of `out` from `start` on."""

    def prepare(self, table: Table) -> None:
        """Do in bulk any work that would be slow for one small piece of the table after another."""
        return

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        """For each input that can be recovered, the codes or numbers that fit best."""
        return {}


def rows_in_cache(width: int) -> int:
    """The number of rows in a chunk: about 1 MiB of float64, to fit a core's cache."""
    return int(np.clip(2**17 // max(width, 1), 512, 16384))


def filled(table: Table, codes: Sequence[Code], starts: Sequence[int], width: int) -> FloatMatrix:
    """The (n_rows, width) matrix in which each code's coordinates are added at its start."""
    out = np.empty((table.n_rows, width))
    if len(codes) < len(table.columns):  # or each piece would slice the unused columns too
        table = table.select([name for code in codes for name in code.inputs])
    for code in codes:
        code.prepare(table)

    def fill(rows: slice) -> None:
        piece = table.take(rows)
        target = out[rows]
        target.fill(0)  # adding to untouched zeros would fault each page twice
        for code, start in zip(codes, starts, strict=True):
            code.add_to(target, start, piece)

    run_in_threads(fill, spans(table.n_rows, rows_in_cache(width)), worth=table.is_large)
    return out


def fixed(values: Any) -> Any:
    """A contiguous read-only view: numba compiles a kernel again for each kind of array."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
