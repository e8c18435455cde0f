"""Dask tasks that are cheap for the scheduler, which pickles each anew to send it to a worker."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
    tasks = []
    for part in parts:
        inputs: list[Delayed] = []
        tasks.append(dask.delayed(_Part(job, _slotted(part, inputs)), traverse=False)(*inputs))
    return tasks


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
        return self.job(_filled(self.slotted, given))


@dataclass(frozen=True)
class _Slot:
    place: int


def _slotted(value: Any, inputs: list[Delayed]) -> Any:
    """Delayed values go as plain arguments. Inside a tuple, Dask would compute each anew."""
    if isinstance(value, Delayed):
        inputs.append(value)
        return _Slot(len(inputs) - 1)
    if isinstance(value, tuple):
        return tuple(_slotted(member, inputs) for member in value)
    return value


def _filled(value: Any, given: Sequence[Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_filled(member, given) for member in value)
    return given[value.place] if isinstance(value, _Slot) else value
