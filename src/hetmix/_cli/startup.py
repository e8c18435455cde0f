"""Settings for the whole process, which a command may make and the library must not."""

import gc
import os
import sys
import threading
from importlib import import_module
from types import ModuleType
from typing import Any

_lock = threading.Lock()


class _ImportedOnUse(ModuleType):
    """Stands for a module until one of its attributes is wanted, in any thread."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__path__":
            raise AttributeError(name)
        with _lock:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def tune_interpreter() -> None:
    # Importing numba and scikit-learn makes a million lasting objects, which Python's collector
    # would otherwise scan again and again.
    gc.set_threshold(100_000)
    # A file is read while another thread imports. Each return from Arrow waits this long for it.
    sys.setswitchinterval(0.0005)
    # After each product OpenBLAS's threads spin for 2^26 cycles, on cores that the kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # scikit-learn imports scipy.stats for functions that hetmix never calls. That is half of its
    # import time. `importlib.util.LazyLoader` would do, but is not safe in threads in Python 3.11.
    sys.modules.setdefault("scipy.stats", _ImportedOnUse("scipy.stats"))
