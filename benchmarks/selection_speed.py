"""Selection: speed and memory

The group lasso path has 20,000 standardised rows by 200 groups of five columns, correlated at 0.5
within a group. Ten groups have weights from N(0, 1). It runs through 50 strengths, down to 1% of
the largest; with more noise, more groups enter. Every solver has its default tolerance. The peers
start from a matrix in the layout that suits them, so hetmix is timed both from its coordinates
and from a data frame, which adds reading and summarising every column. The last column is the
largest relative excess over hetmix's objective along the path, where above 0 is worse.

adelie needs an older NumPy, so the benchmark installs it in an environment of its own.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._data import one_factor
from benchmarks._measure import megabytes, seconds
from benchmarks._page import table
from benchmarks._planted_targets import sparse_target
from hetmix import Schema
from hetmix._table.training_data import fit_rows
from hetmix._utils.threads import n_threads
from hetmix.linear import GroupPenalty, OccurrenceClassifier, OccurrenceRegressor, plain_space
from hetmix.linear._solver.newton import Solver
from hetmix.linear._solver.objectives import PartialGramObjective
from hetmix.linear._structure import Structure
from hetmix.select import PenalizedSelector, StructureSelector

PEERS = ("skglm",)
ADELIE = "adelie==1.1.52"
N_ROWS, N_GROUPS, SIZE = 20_000, 200, 5
GROUPS = np.arange(N_GROUPS * SIZE).reshape(-1, SIZE).tolist()
SHAPES = ((100_000, 200), (200, 5_000))

Timed = tuple[float, np.ndarray]


def run() -> Iterator[str]:
    yield table(
        ["noise", "groups at the end", "solver", "seconds", "times hetmix's", "excess objective"],
        [row for noise in (1, 3) for row in _paths(noise)],
    )
    yield (
        "## Ten times the columns\n\n`sparse_target` with 10,000 rows, and default settings. "
        "The classifier's target is the sign of the number."
    )
    kinds = (OccurrenceRegressor, OccurrenceClassifier, StructureSelector)
    yield table(["estimator", "30 columns, s", "300 columns, s", "ratio"], map(_widths, kinds))
    yield (
        "## StructureSelector\n\nDefault settings, so with 20 resamples. Half of the columns are "
        "numbers and half labels of 2 to 20 levels. Ten of them follow a hidden factor, as does "
        "the binary target. Memory is the whole process's peak, with the table."
    )
    header = ["rows", "columns", "target", "seconds", "MB", "chosen", "of them noise"]
    yield table(header, [_shape(*shape, use) for shape in SHAPES for use in (True, False)])


def _widths(kind: Any) -> list[object]:
    def timed(n_rows: int, n_columns: int) -> float:
        X, y, _ = sparse_target(np.random.default_rng(0), n_rows, n_columns)
        return seconds(lambda: kind().fit(X, y > 0 if kind is OccurrenceClassifier else y), 1)

    _, narrow, wide = timed(500, 30), timed(10_000, 30), timed(10_000, 300)
    return [f"`{kind.__name__}`", f"{narrow:.2f}", f"{wide:.2f}", f"{wide / narrow:.1f}"]


def _paths(noise: float) -> Iterator[list[object]]:
    random = np.random.default_rng(0)
    X = random.normal(size=(N_ROWS, N_GROUPS, 1)) + random.normal(size=(N_ROWS, N_GROUPS, SIZE))
    frame = pd.DataFrame(X.reshape(N_ROWS, -1))
    rows = fit_rows(frame, Schema())
    structure = Structure(rows, plain_space(rows, 1))
    X = structure.space.transform(rows.tables.first())
    X -= X.mean(0)
    y = X[:, : 10 * SIZE] @ random.normal(size=10 * SIZE) + noise * random.normal(size=N_ROWS)
    y -= y.mean()
    largest = _norms(X.T @ y / N_ROWS).max() / np.sqrt(SIZE)
    alphas = np.geomspace(largest, largest / 100, 50)

    def objectives(weights: np.ndarray) -> np.ndarray:
        losses = ((y[:, None] - X @ weights.T) ** 2).mean(0) / 2
        return np.asarray(losses + alphas * np.sqrt(SIZE) * _norms(weights).sum(1))

    selector = PenalizedSelector(GroupPenalty(GROUPS), alpha=alphas, cv=None, n_bins=1)
    found = {
        "hetmix, from coordinates": min(
            (_hetmix(structure, X, y, alphas) for _ in range(3)), key=lambda r: r[0]
        ),
        "hetmix, from a frame": (
            seconds(lambda: selector.fit(frame, y), 2),
            selector.coef_path_[:, 0],
        ),
        ADELIE.replace("==", " "): _adelie(X, y, alphas),
        "skglm, warm starts": _skglm(X, y, alphas),
    }
    ours, weights = found["hetmix, from coordinates"]
    n_active, least = np.count_nonzero(_norms(weights[-1])), objectives(weights)
    for name, (taken, weights) in found.items():
        excess = (objectives(weights) / least - 1).max()
        yield [noise, n_active, name, f"{taken:.2f}", f"{taken / ours:.1f}", f"{excess:.0e}"]


def _norms(weights: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(weights.reshape(*weights.shape[:-1], -1, SIZE), axis=-1))


def _hetmix(structure: Structure, X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> Timed:
    plain, defaults = np.vstack([np.ones(N_ROWS), X.T]).copy(), PenalizedSelector()
    start = time.perf_counter()
    objective = PartialGramObjective(plain, y[:, None], np.ones(N_ROWS))
    solver = Solver(
        objective, GroupPenalty(GROUPS)._terms(structure), defaults.tol, defaults.max_iter
    )
    weights = np.array([solver.solve(alpha).theta[1:, 0] for alpha in alphas])
    return time.perf_counter() - start, weights


def _adelie(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> Timed:
    home = Path(__file__).parents[1] / "build" / "adelie"
    python = home / "bin" / "python"
    if not any(home.glob("lib/*/site-packages/adelie")):
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", ADELIE, "numpy<2"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "given.npz"), Path(folder, "result.npz")
        np.savez(given, X=X, y=y, size=SIZE, alphas=alphas)
        script = Path(__file__).with_name("_adelie.py")
        subprocess.run([python, "-I", script, given, result, str(n_threads())], check=True)
        with np.load(result) as found:
            return float(found["seconds"]), found["weights"]


def _skglm(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> Timed:
    from skglm import GroupLasso

    X, heights = np.asfortranarray(X), np.full(N_GROUPS, np.sqrt(SIZE))
    GroupLasso(SIZE, alpha=alphas[5], weights=heights).fit(np.asfortranarray(X[:200]), y[:200])
    model = GroupLasso(SIZE, weights=heights, warm_start=True)
    start = time.perf_counter()
    weights = np.array([model.set_params(alpha=alpha).fit(X, y).coef_.copy() for alpha in alphas])
    return time.perf_counter() - start, weights


def _prepare(n_rows: int, n_columns: int, has_target: bool) -> Callable[[], StructureSelector]:
    for use in (True, False):
        X, y = one_factor(600, 300)
        StructureSelector(n_resamples=0).fit(X, y if use else None)
    X, y = one_factor(n_rows, n_columns)
    return lambda: StructureSelector().fit(X, y if has_target else None)


def _shape(n_rows: int, n_columns: int, has_target: bool) -> list[object]:
    work = _prepare(n_rows, n_columns, has_target)
    start = time.perf_counter()
    chosen = work().order_
    taken, peak = time.perf_counter() - start, megabytes(_prepare, n_rows, n_columns, has_target)[1]
    n_noise = sum(name.startswith("noise") for name in chosen)
    shape = [f"{n_rows:,}", f"{n_columns:,}", "yes" if has_target else "no"]
    return [*shape, f"{taken:.1f}", f"{peak:,.0f}", len(chosen), n_noise]
