"""The main job and the kernels against their floors

Times are CPU seconds on one thread, from a pandas frame, with kernels compiled: the least of
three runs, or of two where a run takes over a second. The tables are made up, and mix numbers and
strings unless the job takes one kind. A job's floor is the longer of two times: its bytes at the
memory's bandwidth, and its operations at the rate of BLAS.

A floor counts only what the method cannot avoid: reading the input, writing the result, and its
leading term of arithmetic. It leaves out hashing strings, parsing, sorting for quantiles, tests
and resamples. Nor can counting into tables reach the rate of a matrix product. So the ratios
rank the jobs, and no job could bring its own down to 1.

In the formulas a table has n rows, c columns and T bytes. A row has e entries that are not zero:
one for a label, and two for a number, which lies between two knots. F is the size of a file.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from benchmarks._floor_jobs import Job, kernels, main_jobs
from benchmarks._measure import seconds
from benchmarks._page import table
from hetmix._utils.progress import listening

_ELSEWHERE = "Inferring scales, and the rest"


def run() -> Iterator[str]:
    os.environ["OMP_NUM_THREADS"] = "1"
    pa.set_cpu_count(1)
    with threadpool_limits(1):
        bandwidth, rate = _bandwidth(), _blas_rate()
        yield table(
            ["one core", "measured by", "rate"],
            [
                ["memory", "copying 512 MB, read and written", f"{bandwidth / 1e9:.0f} GB/s"],
                ["BLAS", "a product of 2,000 × 2,000 doubles", f"{rate / 1e9:.0f} GFLOP/s"],
            ],
        )
        main = [_Run.of(job) for job in main_jobs()]
        runs = [*main, *map(_Run.of, kernels())]
    lines = [one.line(bandwidth, rate) for one in runs]
    yield table(
        ["job", "n × c", "seconds", "floor, ms", "bound by", "times the floor"],
        [[*line, f"{ratio:,.0f}"] for *line, ratio in sorted(lines, key=lambda line: -line[-1])],
    )
    yield "## The floors"
    formulas = {one.job.name: one.formulas() for one in runs}
    yield table(["job", "it has to", "bytes", "operations"], formulas.values())
    yield "## The stages of `analyze`\n\nSeconds in each stage, without the stages inside it."
    names = dict.fromkeys(name for one in main for name in one.stages)
    yield table(
        ["stage", *(one.shape for one in main)],
        [[name, *(f"{one.stages[name]:.2f}" for one in main)] for name in names],
    )


def _bandwidth() -> float:
    source, target = np.ones(2**26), np.ones(2**26)
    return 2 * source.nbytes / seconds(lambda: np.copyto(target, source), 5, time.process_time)


def _blas_rate() -> float:
    matrix, out = np.random.default_rng(0).random((2, 2000, 2000))
    taken = seconds(lambda: np.matmul(matrix, matrix, out=out), 5, time.process_time)
    return 2 * len(matrix) ** 3 / taken


@dataclass
class _Stopwatch:
    """Charges CPU time to the innermost stage that hetmix has announced."""

    spent: Counter[str] = field(default_factory=Counter)
    running: list[str] = field(default_factory=list)
    since: float = 0.0

    @contextmanager
    def __call__(self, stage: str, total: int | None) -> Iterator[Callable[[], None]]:
        self._charge()
        self.running.append(stage)
        try:
            yield lambda: None
        finally:  # a loop that ends early closes its stage by an exception
            self._charge()
            self.running.pop()

    def _charge(self) -> None:
        now = time.process_time()
        if self.running:
            self.spent[self.running[-1]] += now - self.since
        self.since = now


@dataclass(frozen=True)
class _Run:
    """A job's fastest run."""

    job: Job
    stages: Counter[str]
    letters: dict[str, float]

    @classmethod
    def of(cls, job: Job) -> "_Run":
        runs: list[Counter[str]] = []
        while len(runs) < (2 if runs and runs[-1].total() > 1 else 3):
            with listening(watch := _Stopwatch()), watch(_ELSEWHERE, None):
                result = job.work()
            runs.append(watch.spent)
        (n, c), n_numbers = job.table.shape, job.table.select_dtypes("number").shape[1]
        letters = {"n": n, "c": c, "e": c + n_numbers, "T": job.table.memory_usage(deep=True).sum()}
        return cls(job, min(runs, key=Counter.total), letters | job.facts(result))

    @property
    def shape(self) -> str:
        return f"{self.letters['n']:,} × {self.letters['c']:,}"

    def line(self, bandwidth: float, rate: float) -> list[Any]:
        floor, taken = self.job.floor, self.stages.total()
        moved, operations = (eval(f, dict(self.letters)) for f in (floor.moved, floor.operations))
        least, bound = max((moved / bandwidth, "memory"), (operations / rate, "BLAS"))
        figures = [f"{taken:.3g}", f"{1000 * least:.3g}", bound, taken / least]
        return [self.job.name, self.shape, *figures]

    def formulas(self) -> list[str]:
        floor = self.job.floor
        given = "".join(f" ({k} = {self.letters[k]})" for k in "ia" if k in self.letters)
        shown = (f.replace("**2", "²").replace(" * ", "·") for f in (floor.moved, floor.operations))
        return [self.job.name, floor.reason + given, *shown]
