"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


class _Cache(FunctionCache):
    """A full disk, or another user's files, cost only the time to compile again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: F) -> F:
    """Compile on first call, without the GIL, and cache on disk where that is possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder, as in a read-only container
        compiled._cache = _Cache(function)
    return cast(F, compiled)
