"""Checks of parameters and sizes, with messages that name what is allowed."""

import math
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from hetmix._utils.errors import HetmixError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise HetmixError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_int(name: str, value: Any, low: int, *, also: Collection[str | None] = ()) -> None:
    if (value is None or isinstance(value, str)) and value in also:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        others = "".join(f" or {choice!r}" for choice in also)
        raise HetmixError(f"{name} must be a whole number from {low} up{others}, not {value!r}.")


def check_real(
    name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False
) -> None:
    """Require a finite number in [low, high], or in (low, high] if `above`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        limit = f" and at most {high:g}" if math.isfinite(high) else ""
        start = "above" if above else "of at least"
        raise HetmixError(f"{name} must be a number {start} {low:g}{limit}, not {value!r}.")


def seed_from(random_state: Any) -> int:
    """One integer seed from scikit-learn's forms of `random_state`, or from a Generator."""
    from sklearn.utils import check_random_state  # slow to import, and reading needs none of it

    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise HetmixError(
            f"The seed must be a whole number from 0 to {2**32 - 1}, not {random_state!r}."
        ) from None


def has_open_seed(estimator: Any) -> bool:
    """Whether an inner estimator's seed is None or the default, so the outer seed overrides it."""
    return getattr(estimator, "random_state", "absent") in (None, 0)


def shared_seed(random_state: Any) -> int:
    """An integer seed for several inner fits to share. An integer is returned unchanged."""
    return int(random_state) if isinstance(random_state, Integral) else seed_from(random_state)


@cache
def memory_limit() -> int:
    """The bytes that one result may take: half of the machine's or the container's memory."""
    import psutil

    limits = [psutil.virtual_memory().total]
    # psutil gives the host's memory. These are a container's, under cgroup v2 and v1.
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return int(min(limits)) // 2


def check_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Refuse, before allocating, work that would exhaust memory."""
    limit = memory_limit()
    if n_bytes > limit:
        raise HetmixError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and the limit is {limit / 1e9:,.1f} GB "
            f"(half of this machine's memory). {alternative}"
        )
