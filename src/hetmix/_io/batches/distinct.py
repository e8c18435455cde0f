"""Estimate a column's number of distinct values with a bottom-k (k minimum values) sketch.

Hashes are uniform, so the values with the lowest hashes are a random sample of the distinct values,
each with its exact count. A sample of rows would miss most repeats.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._io.cells import bytes_and_ends
from hetmix._parse import is_text
from hetmix._utils import IntVector, kernel

_HIGHEST = np.uint64(2**64 - 1)


class Distinct:
    """The lowest `most` hashes of text or numbers, and the number of rows with each."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._bound = _HIGHEST
        self._hashes = np.zeros(0, np.uint64)
        self._counts = np.zeros(0, np.int64)

    @property
    def share(self) -> float:
        """The share of all distinct values that is kept."""
        return float(self._bound) / float(_HIGHEST)

    def add(self, cells: pa.ChunkedArray, repeats: IntVector | None = None) -> None:
        hashes = _hashes(cells)
        low = np.flatnonzero(hashes <= self._bound)
        hashes, codes = np.unique(hashes[low], return_inverse=True)
        counts = np.bincount(codes, None if repeats is None else repeats[low]).astype(np.int64)
        positions = np.searchsorted(self._hashes, hashes)
        is_new = np.searchsorted(self._hashes, hashes, "right") == positions
        self._counts[positions[~is_new]] += counts[~is_new]
        self._hashes = np.insert(self._hashes, positions[is_new], hashes[is_new])[
            : self._most
        ].copy()
        self._counts = np.insert(self._counts, positions[is_new], counts[is_new])[
            : self._most
        ].copy()
        if len(self._hashes) == self._most:
            self._bound = self._hashes[-1]

    def counts(self, are_missing: pa.ChunkedArray) -> IntVector:
        """The number of rows with each kept value, without the values in `are_missing`."""
        return self._counts[~np.isin(self._hashes, _hashes(are_missing))]


def _hashes(cells: pa.ChunkedArray) -> np.ndarray:
    """A 64-bit hash of each cell that is not null."""
    present = cells.drop_null()
    if not is_text(cells.type):
        return np.asarray(pd.util.hash_array(present.to_numpy()))
    folded = [_folded(*bytes_and_ends(chunk)) for chunk in present.chunks if len(chunk)]
    return np.asarray(pd.util.hash_array(np.concatenate([np.zeros(0, np.uint64), *folded])))


@kernel
def _folded(text: Any, ends: Any) -> Any:
    """The FNV-1a hash of each cell's bytes."""
    folded = np.empty(len(ends) - 1, np.uint64)
    for row in range(len(folded)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(ends[row], ends[row + 1]):
            state = (state ^ np.uint64(text[position])) * np.uint64(0x100000001B3)
        folded[row] = state
    return folded
