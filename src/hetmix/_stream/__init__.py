"""Rows in memory, in batches or on Dask, and summaries of them that merge.

Dask is imported on first use.
"""

from typing import TYPE_CHECKING

from hetmix._stream.frames import frames_of, head_of, is_on_dask, not_on_dask
from hetmix._stream.stream import PASSES_UNKEPT, Batches, Stream, Whole, collect, merge_all, total
from hetmix._stream.summaries import Distribution, LevelCounts, RowCount
from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._stream.dask import OnDask, as_rows, no_rows, partitions, stacked
else:
    __getattr__ = import_on_use(__name__, __file__)
