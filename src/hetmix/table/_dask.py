"""The driver that passes over the batches on Dask. Only a Dask input or a scheduler imports it."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter
from typing import Any, NoReturn, TypeVar

import dask
import numpy as np
from dask.delayed import Delayed

from hetmix.table._errors import HetmixError, quote
from hetmix.table._frame import Frame, as_frame, is_dask
from hetmix.table._progress import stage
from hetmix.table._stream import Batches, S, collect, merge_all
from hetmix.table._version import __version__

T = TypeVar("T")

_MERGED_AT_ONCE = 8
_SECONDS_TO_CONNECT = 10


class OnDask(Batches[T]):
    """A part is one task. It may hold delayed values, which `read` gets computed."""

    is_on_dask = True

    def __reduce__(self) -> NoReturn:
        raise TypeError("A function that runs on each batch must not hold the stream.")

    def reduce(self, summarize: Callable[[T], S]) -> S:
        tasks = self.map(summarize).tasks(merge_all)  # type: ignore[attr-defined]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _MERGED_AT_ONCE)
            tasks = [dask.delayed(_merged)(*tasks[at : at + _MERGED_AT_ONCE]) for at in starts]
        with stage("Reading rows on Dask"):
            return _computed(tasks[0])  # type: ignore[no-any-return]

    def first(self) -> T:
        return _computed(_task(self.read, next, self.parts[0]))  # type: ignore[no-any-return]

    def each(self) -> Iterator[T]:
        client = _client()
        unsent, sent = deque(self.tasks(list)), deque[Any]()
        with stage("Reading rows on Dask", len(unsent)) as advance:
            while unsent or sent:
                while unsent and len(sent) <= sum(client.nthreads().values()):
                    sent.append(client.compute(unsent.popleft()))
                yield from sent.popleft().result()
                advance()

    def kept(self) -> Batches[T]:
        """Only a cluster's workers move to disk what their memory cannot hold."""
        return self if _client() is None else OnDask(dask.persist(*self.tasks(list)), iter)

    def paired(self, values: Any, name: str) -> Batches[tuple[T, Any]]:
        if is_dask(values):
            values = OnDask(_partitions(values), lambda part: [part])
        return super().paired(values, name)

    def tasks(self, finish: Callable[[Iterator[T]], Any]) -> list[Any]:
        """For each part, what `finish` makes of its batches, as a delayed value."""
        return [_task(self.read, finish, part) for part in self.parts]


def _task(read: Callable[[Any], Iterable[T]], finish: Callable[..., Any], part: Any) -> Any:
    """Delayed values go as plain arguments. Inside a tuple, Dask would compute each anew."""
    inputs: list[Any] = []

    def slotted(value: Any) -> Callable[[Sequence[Any]], Any]:
        if isinstance(value, Delayed):
            inputs.append(value)
            return itemgetter(len(inputs) - 1)
        if isinstance(value, tuple):
            members = list(map(slotted, value))
            return lambda given: tuple(member(given) for member in members)
        return lambda given: value

    filled = slotted(part)

    def hetmix_part(*given: Any) -> Any:
        return finish(iter(read(filled(given))))

    return dask.delayed(hetmix_part)(*inputs)


def _computed(task: Any) -> Any:
    """Reading a partition and summarising it are fused, so that its rows never change workers.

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


def _partitions(data: Any) -> list[Any]:
    # Optimising X and y apart could join or shuffle their partitions differently.
    parts = data.to_delayed(optimize_graph=False)
    return list(parts.flat if isinstance(parts, np.ndarray) else parts)


def frames_on_dask(data: Any) -> OnDask[Frame]:
    """A Dask DataFrame's partitions. Numbering their rows takes one pass."""
    parts = _partitions(data)
    offsets = np.cumsum([0, *collect(OnDask(parts, lambda part: [part]), len)]).tolist()
    return OnDask(list(zip(parts, offsets, strict=False)), _as_frames)


def _as_frames(part: tuple[Any, int]) -> list[Frame]:
    return [replace(as_frame(part[0]), offset=part[1])]


def _client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _check_workers(client: Any) -> None:
    def version() -> str | None:  # local, so that it is sent whole to a worker without hetmix
        try:
            return str(__import__("hetmix").__version__)
        except ImportError:
            return None

    for worker, found in client.run(version).items():
        if found != __version__:
            raise HetmixError(
                f"The worker {worker} has {f'hetmix {found}' if found else 'no hetmix'}. Install "
                f"hetmix {__version__} on every worker."
            )


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send the tasks that are computed inside to the scheduler at `address`."""
    from distributed import Client, KilledWorker

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise HetmixError(
            f"No Dask scheduler answers at {quote(address)}: {str(error).rstrip('.')}. Give the "
            "address that `dask scheduler` prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError:
            raise HetmixError(
                f"The scheduler at {quote(address)} has no workers. Start some with `dask worker`."
            ) from None
        _check_workers(client)
        try:
            yield
        except KilledWorker:
            raise HetmixError(
                "Dask's workers died several times on one part of the table. Give them more "
                "memory, or see their logs."
            ) from None
