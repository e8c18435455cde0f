"""Dask tasks that are cheap for the scheduler, which pickles each anew to send it to a worker."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import dask
from dask.delayed import Delayed


def tasks_of(
    parts: Iterable[Any],
    read: Callable[[Any], Iterable[Any]],
    finish: Callable[[Iterator[Any]], Any],
) -> list[Any]:
    """For each part, what `finish` makes of the batches that `read` gives, as a delayed value."""
    job = _Job(lambda part: finish(iter(read(part))))
    return [_task(job, part) for part in parts]


class _Job:
    """A function that is pickled once for all parts, and only if it leaves the process."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, part: Any) -> Any:
        return self.function(part)

    def __reduce__(self) -> tuple[Any, ...]:
        return _PackedJob, (self.packed,)

    @cached_property
    def packed(self) -> bytes:
        return cloudpickle.dumps(self.function)  # type: ignore[no-any-return]


@dataclass(frozen=True, repr=False)
class _PackedJob:
    packed: bytes

    def __call__(self, part: Any) -> Any:
        return cloudpickle.loads(self.packed)(part)


class _Part:
    """One task's function. Its arguments fill the slots of the part."""

    __name__ = "hetmix_part"

    def __init__(self, job: Callable[[Any], Any], slotted: Any) -> None:
        self.job, self.slotted = job, slotted

    def __call__(self, *given: Any) -> Any:
        return self.job(with_each(self.slotted, _Slot, lambda slot: given[slot.place]))


@dataclass(frozen=True)
class _Slot:
    place: int


def _task(job: _Job, part: Any) -> Any:
    """Delayed values go as plain arguments. Inside a tuple, Dask would compute each anew."""
    inputs: list[Delayed] = []

    def slot(value: Delayed) -> _Slot:
        inputs.append(value)
        return _Slot(len(inputs) - 1)

    slotted = with_each(part, Delayed, slot)
    return dask.delayed(_Part(job, slotted), traverse=False)(*inputs)


def with_each(part: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """A part, which may be nested tuples, with every value of this kind changed."""
    if isinstance(part, tuple):
        return tuple(with_each(member, kind, change) for member in part)
    return change(part) if isinstance(part, kind) else part
