"""Speed of the main job

Wall time of whole commands, each in a new process, with only the target named. A first run
compiles the kernels into an empty cache; the others find them there. The last release is taken
from the repository's history. Commands that are compared take three turns, and each one's least
time counts. Growth is measured inside one process, without the imports, on a made-up table whose
target follows five columns.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hetmix
from benchmarks._data import ALL, paths
from benchmarks._measure import RELEASE, megabytes, released_source, seconds
from benchmarks._page import table

IMPORTS = "import pandas, numba, sklearn.base, matplotlib.figure"


def run() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _commands(Path(folder))
    sizes = {"": (10_000, 20), "rows": (100_000, 20), "columns": (10_000, 200)}
    costs = {
        more: (seconds(_job(*size), 1), megabytes(_job, *size)[1]) for more, size in sizes.items()
    }
    yield table(
        ["ten times the", "rows", "columns", "seconds", "peak MB", "time ratio", "memory ratio"],
        [
            [
                more or "–",
                f"{sizes[more][0]:,}",
                sizes[more][1],
                f"{cost[0]:.1f}",
                f"{cost[1]:,.0f}",
            ]
            + [f"{own / base:.1f}" for own, base in zip(cost, costs[""], strict=True)]
            for more, cost in costs.items()
        ],
    )


def _commands(folder: Path) -> Iterator[str]:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

    def python(*arguments: object, **more: str) -> float:
        command = [sys.executable, *map(str, arguments)]
        options = {"env": environment | more, "check": True, "capture_output": True}
        return seconds(lambda: subprocess.run(command, **options), 1)

    def analyze(name: str, out: str = "new", **more: str) -> float:
        file, schema = paths(name)
        options = ("--target", json.loads(schema.read_text())["target"], "--out", folder / out)
        return python("-m", "hetmix", "analyze", file, *options, **more)

    def analyze_first(name: str) -> float:
        return analyze(name, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))

    def in_turns(*works: Callable[[], float]) -> list[float]:
        return np.min([[work() for work in works] for _ in range(3)], axis=0).tolist()

    released = partial(analyze, "adult", "old", PYTHONPATH=released_source(folder))
    adult, first_adult, before = in_turns(
        partial(analyze, "adult"), partial(analyze_first, "adult"), released
    )
    penguins, first_penguins, imports = in_turns(
        partial(analyze, "penguins"),
        partial(analyze_first, "penguins"),
        partial(python, "-c", IMPORTS),
    )
    times, rows = {"adult": adult, "penguins": penguins}, []
    for name in ALL:
        took = times[name] = min(analyze(name), times.get(name) or analyze(name))
        summary = json.loads((folder / "new" / "summary.json").read_text())
        rows.append([name, f"{summary['n_rows']:,}", summary["n_columns"], f"{took:.1f}"])
    pairs = [
        ("The penguins", penguins, "importing pandas, numba, scikit-learn and matplotlib", imports),
        ("mfeat", times["mfeat"], "Adult", adult),
        ("Adult", adult, f"the release at {RELEASE}", before),
        ("Adult, the first time", first_adult, "later runs", adult),
        ("The penguins, the first time", first_penguins, "later runs", penguins),
    ]
    yield table(
        ["`hetmix analyze` on", "time (s)", "beside", "its time (s)", "ratio"],
        [[what, f"{a:.1f}", other, f"{b:.1f}", f"{a / b:.2f}"] for what, a, other, b in pairs],
    )
    yield table(["table", "rows", "columns", "seconds"], rows)
    yield f"`hetmix --help` takes {in_turns(partial(python, '-m', 'hetmix', '--help'))[0]:.2f} s."


def _job(n_rows: int, n_columns: int) -> Callable[[], object]:
    """Sets of five correlated columns, every other one cut into levels."""
    warnings.simplefilter("ignore", hetmix.HetmixWarning)
    random = np.random.default_rng(0)
    values = random.normal(size=(n_rows, n_columns // 5)).repeat(5, axis=1)
    values += random.normal(size=values.shape)
    frame = pd.DataFrame(values).add_prefix("x")
    for name in frame.columns[::2]:
        frame[name] = pd.qcut(frame[name], 4, labels=list("abcd")).astype(str)
    frame = frame.copy().assign(y=values[:, :15:3].sum(1) + 2 * random.normal(size=n_rows) > 0)
    hetmix.analyze(frame.iloc[:500, -21:], target="y")
    return lambda: hetmix.analyze(frame, target="y")._repr_html_()
