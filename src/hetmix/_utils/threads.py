"""Run kernels on all cores.

Kernels release the GIL, and plain threads run them on pieces whose bounds do not depend on the
number of threads. Results are therefore the same on any machine, and safe under fork and Dask.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import Context, copy_context
from functools import cache
from importlib import import_module
from itertools import chain, islice
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

# From this many rows, working on columns in parallel outweighs the cost of starting threads.
ROWS_WORTH_THREADS = 20_000

_local = threading.local()


@cache
def _n_cores() -> int:
    return int(joblib.cpu_count())


def n_threads() -> int:
    """The cores available, capped by OMP_NUM_THREADS and NUMBA_NUM_THREADS."""
    if getattr(_local, "is_worker", False):
        return 1
    caps = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    return max(1, min([_n_cores(), *(int(cap) for cap in caps if cap.isdigit())]))


@cache
def _libraries(*, has_scipy: bool) -> Any:
    """The loaded libraries, which are slow to list. SciPy brings its own BLAS, often later."""
    return ThreadpoolController()


class _BlasGuard:
    """Holds BLAS to one thread while any pool runs, and restores it after the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_pools = 0
        self._limit: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._n_pools == 0:
                libraries = _libraries(has_scipy="scipy.linalg" in sys.modules)
                self._limit = libraries.limit(limits=1, user_api="blas")
            self._n_pools += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_pools -= 1
                if self._n_pools == 0:
                    self._limit.restore_original_limits()


_blas = _BlasGuard()


def single_blas_thread() -> AbstractContextManager[None]:
    """Hold BLAS to one thread. On small matrices more only spin, and slow a busy machine."""
    return _blas.held()


def _become_worker(context: Context) -> None:
    """Mark this thread as a worker, and route its warnings and notes as its parent's."""
    _local.is_worker = True
    for variable, value in context.items():
        variable.set(value)


@contextmanager
def thread_pool(n_workers: int) -> Iterator[ThreadPoolExecutor]:
    """A thread pool whose workers start no nested threads, with BLAS held to one thread."""
    pool = ThreadPoolExecutor(n_workers, initializer=_become_worker, initargs=(copy_context(),))
    with _blas.held(), pool:
        yield pool


def in_threads(work: Callable[[T], U], items: Iterable[T], *, worth: bool = True) -> Iterator[U]:
    """Yield `work(item)` in order, taking only a few items ahead. Serial if `worth` is false."""
    rest = iter(items)
    firsts = deque(islice(rest, n_threads() if worth else 0))
    n_workers = len(firsts)
    items = chain((firsts.popleft() for _ in range(n_workers)), rest)
    if n_workers <= 1:
        yield from map(work, items)
        return
    with thread_pool(n_workers) as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * n_workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def run_in_threads(work: Callable[[T], object], items: Iterable[T], *, worth: bool = True) -> None:
    """`in_threads` for work that fills an array in place."""
    deque(in_threads(work, items, worth=worth), maxlen=0)


def spans(n_rows: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` rows."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


@contextmanager
def meanwhile(work: Callable[[], object], *, worth: bool = True) -> Iterator[None]:
    """Run `work` in another thread during the block, or else after it. Its errors are raised."""
    if not worth or n_threads() == 1:
        yield
        work()
        return
    with thread_pool(1) as pool:
        running = pool.submit(work)
        yield
        running.result()


def importing_meanwhile(modules: Iterable[str]) -> AbstractContextManager[None]:
    """Import modules in another thread during work that releases the GIL, and wait for them.

    The work must import none of those modules. A failed import is left for its next user to raise.
    The pool holds BLAS before its thread starts. That keeps the work from listing the loaded
    libraries, which can deadlock with a thread that is loading one.
    """

    def load() -> None:
        with suppress(Exception):
            for name in modules:
                import_module(name)

    return meanwhile(load)
