"""Time and memory."""

import multiprocessing
import re
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

RELEASE = "7b73cb6"


def seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The least time of some runs. Compile kernels first, or repeat at least twice."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def megabytes(prepare: Callable[..., Callable[[], object]], *arguments: Any) -> tuple[float, float]:
    """The peak resident memory of some work in a new process: above its start, and in all.

    `prepare(*arguments)` is a module's function that makes the input, compiles the kernels and
    returns the work. Linux only.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_peak, prepare, arguments).result()


def _peak(prepare: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[float, float]:
    import ctypes
    import gc

    import pyarrow as pa

    work = prepare(*arguments)
    # Memory that the allocators merely keep would hide as much of the work's.
    gc.collect()
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    work()
    peak = _status("VmHWM")
    return peak - before, peak


def _status(field: str) -> float:
    kilobytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kilobytes) * 1024 / 1e6


def released_source(folder: Path) -> str:
    """Unpack the last release from the repository's history. It returns the PYTHONPATH for it."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return str(folder / "src")
