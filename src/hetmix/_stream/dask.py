"""The driver that passes over the batches on Dask. Only a Dask input or a scheduler imports it."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn, TypeVar

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.sizeof import sizeof

from hetmix._parse import Frame, as_frame, check_dense, is_dask
from hetmix._stream.stream import Batches, S, collect, merge_all
from hetmix._utils import HetmixError, stage


def tasks_of(
    parts: Iterable[Any],
    read: Callable[[Any], Iterable[Any]],
    finish: Callable[[Iterator[Any]], Any],
) -> list[Any]:
    """For each part, what `finish` makes of the batches that `read` gives, as a delayed value."""
    job = _PickledOnce(lambda part: finish(iter(read(part))))
    return [_task(job, part) for part in parts]


class _PickledOnce:
    """A function that is pickled once for all parts, and only if it leaves the process."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, part: Any) -> Any:
        return self.function(part)

    def __reduce__(self) -> tuple[Any, ...]:
        return _PickledFunction, (self.packed,)

    @cached_property
    def packed(self) -> bytes:
        return cloudpickle.dumps(self.function)  # type: ignore[no-any-return]


@dataclass(frozen=True, repr=False)
class _PickledFunction:
    packed: bytes

    def __call__(self, part: Any) -> Any:
        return cloudpickle.loads(self.packed)(part)


class _PartTask:
    """The function of one Dask task: it fills the part's slots from its arguments, and runs."""

    __name__ = "hetmix_part"

    def __init__(self, job: Callable[[Any], Any], slotted: Any) -> None:
        self.job = job
        self.slotted = slotted

    def __call__(self, *given: Any) -> Any:
        return self.job(with_each(self.slotted, _Slot, lambda slot: given[slot.place]))


@dataclass(frozen=True)
class _Slot:
    """A placeholder in a part for the task's argument at index `place`."""

    place: int


def _task(job: _PickledOnce, part: Any) -> Any:
    """The delayed call of `job` on a part.

    Delayed values are passed as plain arguments: inside a tuple, Dask would recompute each.
    """
    inputs: list[Delayed] = []

    def slot(value: Delayed) -> _Slot:
        inputs.append(value)
        return _Slot(len(inputs) - 1)

    slotted = with_each(part, Delayed, slot)
    return dask.delayed(_PartTask(job, slotted), traverse=False)(*inputs)


def with_each(part: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """A part, which may be nested tuples, with every value of this kind changed."""
    if isinstance(part, tuple):
        return tuple(with_each(member, kind, change) for member in part)
    return change(part) if isinstance(part, kind) else part


T = TypeVar("T")

# The fan-in of the tree reduction that merges summaries.
_MERGED_AT_ONCE = 8
# About this many evenly spaced rows of a partition are hashed, to detect a change of order.
_FINGERPRINT_ROWS = 64


class OnDask(Batches[T]):
    """Batches with one Dask task per part. `read` gets a part's delayed values computed."""

    is_on_dask = True

    def __reduce__(self) -> NoReturn:
        raise TypeError("A function that runs on each batch must not hold the stream.")

    def reduce(self, summarize: Callable[[T], S]) -> S:
        tasks = self.map(summarize).tasks(merge_all)  # type: ignore[attr-defined]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _MERGED_AT_ONCE)
            tasks = [dask.delayed(_merged)(*tasks[i : i + _MERGED_AT_ONCE]) for i in starts]
        with stage("Reading rows on Dask"):
            return _computed(tasks[0])  # type: ignore[no-any-return]

    def first(self) -> T:
        return _computed(*tasks_of(self.parts[:1], self.read, next))  # type: ignore[no-any-return]

    def each(self) -> Iterator[T]:
        client = _client()
        unsent = deque(self.tasks(list))
        sent = deque[Any]()
        with stage("Reading rows on Dask", len(unsent)) as advance:
            while unsent or sent:
                while unsent and len(sent) <= sum(client.nthreads().values()):
                    sent.append(client.compute(unsent.popleft()))
                yield from sent.popleft().result()
                advance()

    def kept(self) -> Batches[T]:
        """The batches persisted on a cluster. Without one, nothing could spill them to disk."""
        return self if _client() is None else OnDask(dask.persist(*self.tasks(_Kept)), iter)

    def paired(self, values: Any, name: str) -> Batches[tuple[T, Any]]:
        if is_dask(values):
            return super().paired(OnDask(partitions(values), lambda part: [part]), name)
        return Batches.paired(self if isinstance(values, Batches) else self.pinned(), values, name)

    def pinned(self) -> "OnDask[T]":
        pin = partial(replace, is_pinned=True)
        return OnDask([with_each(part, _Place, pin) for part in self.parts], self.read)

    def tasks(self, finish: Callable[[Iterator[T]], Any]) -> list[Any]:
        """For each part, what `finish` makes of its batches, as a delayed value."""
        return tasks_of(self.parts, self.read, finish)


def _computed(task: Any) -> Any:
    """The task's result, with reading and summarising fused so that rows stay on one worker.

    Dask cannot fuse a graph with persisted values, which lie on a worker already.
    """
    may_fuse = False
    if _client() is not None:
        from distributed import futures_of

        may_fuse = not futures_of(task)
    with dask.config.set({"optimization.fuse.delayed": may_fuse}):
        return task.compute()


def _merged(*summaries: S) -> S:
    return merge_all(summaries)


def partitions(data: Any) -> list[Any]:
    """The delayed partitions of a table, each with all columns.

    The graph is not optimised: optimising X and y separately could partition them differently.
    """
    if isinstance(data, da.Array) and data.ndim == 2:
        data = data.rechunk({1: -1})
    parts = data.to_delayed(optimize_graph=False)
    return list(parts.flat if isinstance(parts, np.ndarray) else parts)


def no_rows(data: Any) -> pd.DataFrame:
    """An empty DataFrame with a Dask table's columns and types."""
    if not isinstance(data, da.Array):
        return data._meta
    check_dense(data._meta)
    return pd.DataFrame(np.empty((0, data.shape[1]), data.dtype))


def as_rows(part: Any) -> pd.DataFrame:
    return part if isinstance(part, pd.DataFrame) else pd.DataFrame(part, copy=False)


@dataclass(frozen=True)
class _Place:
    """Where a partition's rows lie in the table, and what they were when they were counted."""

    offset: int
    n_rows: int
    fingerprint: str
    is_pinned: bool = False


def frames_on_dask(data: Any) -> OnDask[Frame]:
    """A Dask table's partitions. Numbering their rows takes one pass."""
    check_dense(data._meta)
    parts = partitions(data)
    places = []
    offset = 0
    summaries = collect(
        OnDask(parts, lambda part: [part]), lambda rows: (len(rows), _fingerprint(rows))
    )
    for n_rows, fingerprint in summaries:
        places.append(_Place(offset, n_rows, fingerprint))
        offset += n_rows
    return OnDask(list(zip(parts, places, strict=True)), _as_frames)


def _fingerprint(rows: Any) -> str:
    some = as_rows(rows).iloc[:: max(len(rows) // _FINGERPRINT_ROWS, 1)].to_numpy(object)
    return hashlib.sha256(repr(some.tolist()).encode()).hexdigest()


def _as_frames(part: tuple[Any, _Place]) -> list[Frame]:
    rows, place = part
    if len(rows) != place.n_rows or (place.is_pinned and _fingerprint(rows) != place.fingerprint):
        raise HetmixError(
            "The Dask DataFrame gives other rows, or another order, each time that it is computed, "
            "as it may after a merge or a shuffle. Call persist() on it, or write it to Parquet."
        )
    return [replace(as_frame(rows), offset=place.offset)]


class _Kept(list[Any]):
    """A part's batches, whose size Dask must know to move them to disk in time."""


@sizeof.register(_Kept)
def _kept_bytes(batches: _Kept) -> int:
    return sum(getattr(value, "nbytes", 0) for batch in batches for value in vars(batch).values())


def stacked(blocks: Sequence[Any], empty: Any, source: Any) -> Any:
    """Delayed arrays like `empty`, one for each partition of `source`, as one Dask array."""
    heights = source.chunks[0] if isinstance(source, da.Array) else [np.nan] * len(blocks)
    arrays = [
        da.from_delayed(block, (height, *empty.shape[1:]), meta=empty)
        for block, height in zip(blocks, heights, strict=True)
    ]
    return da.concatenate(arrays, allow_unknown_chunksizes=True)


def _client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None
