"""What a fit is given, as a stream of frames, and the first look at its columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hetmix.table._errors import HetmixError
from hetmix.table._frame import Frame, as_frame, check_not_empty, is_dask_frame
from hetmix.table._stream import Stream, Whole

_HEAD_ROWS = 1000


def frames_of(data: Any) -> Stream[Frame]:
    """Any table that an estimator takes. A stream holds frames already."""
    if isinstance(data, Stream):
        return data
    if is_dask_frame(data):
        from hetmix.table._dask import frames_on_dask

        return frames_on_dask(data)
    return Whole(as_frame(data))


def is_on_dask(data: Any) -> bool:
    return data.is_on_dask if isinstance(data, Stream) else is_dask_frame(data)


def not_on_dask(method: str) -> HetmixError:
    return HetmixError(
        f"{method} does not fit on Dask. Fit it on a sample in memory; the fitted model then takes "
        "a Dask DataFrame. These do fit on Dask: the encoders, MarkovGraph, WassersteinGraph, "
        "GraphSpectralEmbedding, EmbeddingClustering with k-means, KPrototypes, StructureSelector, "
        "and PenalizedSelector for a number."
    )


def head_of(frames: Stream[Frame], settled: Collection[str]) -> Frame:
    """Rows that show each column's type and, unless it is `settled`, some of its values."""
    if isinstance(frames, Whole):
        check_not_empty(frames.value)
        return frames.value  # type: ignore[no-any-return]
    head = frames.map(lambda frame: frame.take(np.arange(min(frame.n_rows, _HEAD_ROWS)))).first()
    unknown = [name for name in head.names if name not in settled and _is_blank(head, name)]
    if not unknown:
        return head
    found = frames.reduce(partial(_FirstValues.of, names=unknown)).cells
    columns = [found.get(name, head.fetch(at)) for at, name in enumerate(head.names)]
    return replace(head, fetch=columns.__getitem__, origin={})


def _is_blank(frame: Frame, name: str) -> bool:
    """An all-missing column of numbers or dates still has its type."""
    raw = frame[name]
    return raw.kind not in ("number", "date") and raw.array.null_count == len(raw.array)


@dataclass(frozen=True)
class _FirstValues:
    """By column, some values from the first batch that has any."""

    cells: dict[str, Any]

    @classmethod
    def of(cls, frame: Frame, names: list[str]) -> "_FirstValues":
        cells = {}
        for name in names:
            rows = np.flatnonzero(pa.ChunkedArray.is_valid(frame[name].array))[:_HEAD_ROWS]
            if len(rows):
                cells[name] = frame.take(rows).fetch(frame.names.index(name))
        return cls(cells)

    def merge(self, other: "_FirstValues") -> "_FirstValues":
        return _FirstValues(other.cells | self.cells)
