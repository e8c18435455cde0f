"""Drivers: where the rows are, hidden from the code that fits on them.

An estimator says how to summarise one batch, and merges summaries. It never loops over batches.
What it gives to `map` and `reduce` may run in several threads or be sent to Dask's workers, so it
must change nothing, and hold neither a stream nor a value for every row.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, zip_longest
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from hetmix._stream.spool import Spool
from hetmix._utils import HetmixError, count, n_threads, stage, thread_pool

# Each part that is being read holds a batch, so this bounds the memory on any number of cores.
_MAX_AT_ONCE = 3
# An iterative fit stores its batches (`Stream.kept`) after this many passes, as more are likely.
PASSES_UNKEPT = 3
_END: Any = object()


class Summary(Protocol):
    def merge(self, other: Self) -> Self:
        """The summary of this one's rows followed by the other's."""


T = TypeVar("T")
U = TypeVar("U")
S = TypeVar("S", bound=Summary)


def merge_all(summaries: Iterable[S]) -> S:
    return reduce(lambda left, right: left.merge(right), summaries)


class Stream(ABC, Generic[T]):
    """One or more batches, which can be passed over any number of times."""

    is_on_dask = False

    @abstractmethod
    def map(self, change: Callable[[T], U]) -> "Stream[U]": ...

    @abstractmethod
    def split(self, pieces: Callable[[T], Iterable[U]]) -> "Stream[U]":
        """The stream in which `pieces` lazily turns each batch into one or more batches."""

    @abstractmethod
    def reduce(self, summarize: Callable[[T], S]) -> S: ...

    @abstractmethod
    def each(self) -> Iterator[T]:
        """The batches in order, a few at a time, in this process."""

    @abstractmethod
    def paired(self, values: Any, name: str) -> "Stream[tuple[T, Any]]":
        """Each batch with its share of `values`, of which there is one for every row."""

    def first(self) -> T:
        return next(self.each())

    def kept(self) -> "Stream[T]":
        """The same batches, stored for many more passes."""
        return self

    def pinned(self) -> "Stream[T]":
        """The same batches, with an error if their rows change places between passes."""
        return self

    def whole(self) -> T:
        """All rows at once."""
        raise HetmixError("This method needs the whole table in memory. Use a sample of the rows.")


@dataclass(frozen=True)
class Whole(Stream[T]):
    """Everything in memory. A mapped value is computed once and kept."""

    value: T

    def map(self, change: Callable[[T], U]) -> "Whole[U]":
        return Whole(change(self.value))

    def split(self, pieces: Callable[[T], Iterable[U]]) -> "Batches[U]":
        return Batches([self.value], pieces)

    def reduce(self, summarize: Callable[[T], S]) -> S:
        return summarize(self.value)

    def each(self) -> Iterator[T]:
        yield self.value

    def paired(self, values: Any, name: str) -> "Whole[tuple[T, Any]]":
        return Whole((self.value, values))

    def whole(self) -> T:
        return self.value


@dataclass(frozen=True)
class Batches(Stream[T]):
    """Batches that `read` makes from each of `parts` on every pass, a few parts in parallel."""

    parts: Sequence[Any]
    read: Callable[[Any], Iterable[T]]

    def map(self, change: Callable[[T], U]) -> "Batches[U]":
        return self.split(lambda batch: [change(batch)])

    def split(self, pieces: Callable[[T], Iterable[U]]) -> "Batches[U]":
        read = self.read
        return self._with(self.parts, lambda part: chain.from_iterable(map(pieces, read(part))))

    def _with(self, parts: Sequence[Any], read: Callable[[Any], Iterable[U]]) -> "Batches[U]":
        return type(self)(parts, read)  # type: ignore[arg-type,return-value]

    def reduce(self, summarize: Callable[[T], S]) -> S:
        read = self.map(summarize).read
        return merge_all(Batches(self.parts, lambda part: [merge_all(read(part))]).each())

    def first(self) -> T:
        return next(iter(self.read(self.parts[0])))

    def each(self) -> Iterator[T]:
        n_workers = min(n_threads(), _MAX_AT_ONCE, len(self.parts))
        with stage("Reading rows", len(self.parts)) as advance:
            if n_workers == 1:
                for part in self.parts:
                    yield from self.read(part)
                    advance()
            else:
                yield from self._read_ahead(n_workers, advance)

    def _read_ahead(self, n_workers: int, advance: Callable[[], None]) -> Iterator[T]:
        """The batches in order, prefetching one batch of each open part in a thread."""

        def batches(part: Any) -> Iterator[T]:
            yield from self.read(part)

        unopened = deque(map(batches, self.parts))
        opened = deque[Any]()
        with thread_pool(n_workers) as pool:
            while unopened or opened:
                while unopened and len(opened) <= n_workers:
                    part = unopened.popleft()
                    opened.append((part, pool.submit(next, part, _END)))
                part, future = opened.popleft()
                batch = future.result()
                if batch is _END:
                    advance()
                else:
                    opened.appendleft((part, pool.submit(next, part, _END)))
                    yield batch

    def kept(self) -> "Batches[T]":
        return Batches(range(len(self.parts)), Spool(self.parts, self.read).read)

    def paired(self, values: Any, name: str) -> "Batches[tuple[T, Any]]":
        """Each batch with its slice of `values`, which are in memory or partitioned alike.

        The batches must have `offset` and `n_rows`.
        """
        if not isinstance(values, Batches):
            n_rows = sum(collect(self, lambda batch: batch.n_rows))  # type: ignore[attr-defined]
            cells = values.iloc if hasattr(values, "iloc") else np.asarray(values)
            n_values = len(values) if np.ndim(values) else 1
            if n_values != n_rows:
                raise HetmixError(f"{name} has {count(n_values, 'value')}, but X has {n_rows:,}.")
            return self.map(lambda b: (b, cells[b.offset : b.offset + b.n_rows]))  # type: ignore[attr-defined]
        if len(values.parts) != len(self.parts):
            raise _partition_mismatch(name)
        read = self.read
        read_values = values.read

        def pairs(part: tuple[Any, Any]) -> Iterator[tuple[T, Any]]:
            for batch, cells in zip_longest(read(part[0]), read_values(part[1])):
                if batch is None or cells is None or len(cells) != batch.n_rows:  # type: ignore[union-attr]
                    raise _partition_mismatch(name)
                yield batch, cells

        return self._with(list(zip(self.parts, values.parts, strict=True)), pairs)


def _partition_mismatch(name: str) -> HetmixError:
    return HetmixError(
        f"{name} is not cut into partitions as X is. Take both from the same Dask DataFrame."
    )


@dataclass(frozen=True)
class Collected(Generic[T]):
    """Per-batch results, in order."""

    parts: tuple[T, ...]

    def merge(self, other: "Collected[T]") -> "Collected[T]":
        return Collected(self.parts + other.parts)


def collect(stream: Stream[T], result: Callable[[T], U]) -> tuple[U, ...]:
    """The `result` of each batch, in order."""
    return stream.reduce(lambda batch: Collected((result(batch),))).parts


@dataclass(frozen=True)
class _Total:
    value: Any

    def merge(self, other: "_Total") -> "_Total":
        return _Total(self.value + other.value)


def total(stream: Stream[T], amount: Callable[[T], Any]) -> Any:
    """The sum over the batches of a number or an array."""
    return stream.reduce(lambda batch: _Total(amount(batch))).value
