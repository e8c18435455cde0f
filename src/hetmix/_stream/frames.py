"""The input of a fit as a stream of frames, and a sample of rows for inferring its types."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hetmix._parse import (
    Frame,
    RawColumn,
    as_frame,
    check_not_empty,
    is_dask_table,
    is_missing_word,
)
from hetmix._stream.stream import Stream, Whole
from hetmix._utils import HetmixError, IntVector

_HEAD_ROWS = 1000


def frames_of(data: Any) -> Stream[Frame]:
    """Any table that an estimator takes, as a stream of frames."""
    if isinstance(data, Stream):
        return data
    if is_dask_table(data):
        from hetmix._stream.dask import frames_on_dask

        return frames_on_dask(data)
    return Whole(as_frame(data))


def is_on_dask(data: Any) -> bool:
    return data.is_on_dask if isinstance(data, Stream) else is_dask_table(data)


def not_on_dask(method: str) -> HetmixError:
    return HetmixError(
        f"{method} does not fit on Dask. Fit it in memory (for a command, without --scheduler), on "
        "a sample if need be. Every fitted model takes a Dask DataFrame."
    )


def head_of(frames: Stream[Frame], settled: Collection[str]) -> Frame:
    """Rows that show each column's type, and values of each column not named in `settled`."""
    if isinstance(frames, Whole):
        check_not_empty(frames.value)
        return frames.value  # type: ignore[no-any-return]
    head = frames.map(lambda frame: frame.take(np.arange(min(frame.n_rows, _HEAD_ROWS)))).first()
    unknown = [n for n in head.names if n not in settled and not len(_rows_with_values(head[n]))]
    if not unknown:
        return head
    first_values = frames.reduce(partial(_FirstValues.of, names=unknown)).cells
    columns = [first_values.get(name, head.fetch(index)) for index, name in enumerate(head.names)]
    return replace(head, fetch=columns.__getitem__, origin={})


def _rows_with_values(raw: RawColumn) -> IntVector:
    if raw.kind != "label":
        return np.flatnonzero(~np.asarray(raw.array.is_null(nan_is_null=True)))
    labels = raw.labels()
    return np.flatnonzero(labels.spread([not is_missing_word(v) for v in labels.values], False))


@dataclass(frozen=True)
class _FirstValues:
    """By column, some values from the first batch that has any."""

    cells: dict[str, Any]

    @classmethod
    def of(cls, frame: Frame, names: list[str]) -> "_FirstValues":
        cells = {}
        for name in names:
            rows = _rows_with_values(frame[name])[:_HEAD_ROWS]
            if len(rows):
                cells[name] = frame.take(rows).fetch(frame.names.index(name))
        return cls(cells)

    def merge(self, other: "_FirstValues") -> "_FirstValues":
        return _FirstValues(other.cells | self.cells)
