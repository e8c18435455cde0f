"""The ways that kernels are compiled, chosen to keep the first run and every start short."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


class _Cache(NullCache):
    """A numba disk cache that finds its folder on first use, and ignores file errors.

    No writable folder, a full disk or another user's files cost only the time to compile again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._files = cast(Any, None)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError, RuntimeError):
            self._files = self._files or FunctionCache(self._function)
            # numba's own method first imports its whole compiler, which compiled code can spare
            # as long as it uses no strings, dictionaries or sets.
            rtsys.initialize(target_context)
            try:
                return self._files._load_overload(sig, target_context)
            except (EOFError, pickle.UnpicklingError):  # a crash or a full disk cut a file short
                self._files.flush()

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._files is not None:
            with suppress(OSError):
                self._files.save_overload(sig, cres)


def kernel(function: F, **options: Any) -> F:
    """Compile on first call, without the GIL, and cache on disk where that is possible."""
    compiled = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def bare_kernel(function: F) -> F:
    """Compile a kernel without reference counting, which compiles much faster.

    The kernel must allocate no array, and call only subroutines.
    """
    return kernel(function, _nrt=False)


def subroutine(function: F) -> F:
    """Let kernels call a function that allocates no array. From Python, it runs uncompiled."""
    return cast(F, register_jitable(**_OPTIONS, _nrt=False)(function))
