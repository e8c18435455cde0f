"""Commands: from file to file, and one row

The file is the million-row table with three decimals and a yes-or-no target: 99 MB of CSV. `impute`
gets its first 200,000 rows with a tenth of the cells blank. The floor is a process that imports
pandas, and reads and writes the same file with pyarrow. Each command is a process of its own, with
its kernels compiled, and the quicker of two runs counts. Memory is its peak. Ratios are of wall
time. The last release is taken from the repository's history, and takes turns with today's code.

For one row, `predict_proba` of `OccurrenceClassifier` gets a pandas frame, as does that of a
CatBoost with 100 trees. Both are fitted on 6,000 rows, and timed on 300 frames.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks._data import load, planted
from benchmarks._measure import RELEASE, released_source, seconds
from benchmarks._page import table
from hetmix._io import write_tables
from hetmix.linear import OccurrenceClassifier

PEERS = ("pyarrow", "catboost")
FLOOR = (
    "import sys, pandas, pyarrow.csv as csv; csv.write_csv(csv.read_csv(sys.argv[1]), 'floor.csv')"
)
COMMANDS = {
    "train": "train {table}.csv --target y --save {version}.hetmix",
    "apply": "apply {version}.hetmix {table}.csv -o out.csv",
    "apply --explain": "apply {version}.hetmix {table}.csv -o out.csv --explain",
    "describe": "describe {table}.csv --by y",
    "encode": "encode {table}.csv --target y -o out.csv",
    "embed": "embed {table}.csv --target y -o out.csv",
    "cluster": "cluster {table}.csv --target y -o out.csv",
    "select": "select {table}.csv --target y -o out.csv",
    "analyze": "analyze {table}.csv --target y -o {version}",
    "impute": "impute {table}-gaps.csv -o out.csv",
}
# Runs each command once, in one process, so that every kernel is compiled and cached.
WARM_UP = (
    "import sys; from hetmix._cli.app import app\n"
    "for line in sys.argv[1:]: app([*line.split(), '--force'], standalone_mode=False)"
)


class ProcessCost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def run() -> Iterator[str]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so the tables are made elsewhere.
        making = f"from benchmarks.command_speed import write_inputs; write_inputs({name!r})"
        subprocess.run([sys.executable, "-c", making], check=True)
        versions = {"new": {}, "old": {"PYTHONPATH": released_source(folder)}}
        for version, variables in versions.items():
            warm_up = (line.format(table="small", version=version) for line in COMMANDS.values())
            _cost(["-c", WARM_UP, *warm_up], folder, **variables)
        floors = {
            file: min(_cost(["-c", FLOOR, f"{file}.csv"], folder) for _ in range(3))
            for file in ("large", "large-gaps")
        }
        lines = [["the floor", *_figures(floors["large"], floors["large"]), "", ""]]
        for command, line in COMMANDS.items():
            runs: dict[str, list[ProcessCost]] = {version: [] for version in versions}
            for version in 2 * list(versions):
                arguments = line.format(table="large", version=version).split()
                cost = _cost(["-m", "hetmix", *arguments, "--force"], folder, **versions[version])
                runs[version].append(cost)
            floor = floors["large-gaps" if command == "impute" else "large"]
            _, old_ratio, _, old_memory = _figures(min(runs["old"]), floor)
            figures = _figures(min(runs["new"]), floor)
            lines.append([f"`{command}`", *figures, old_ratio, old_memory])
    header = ["command", "seconds", "times the floor", "CPU seconds", "MB"]
    yield table([*header, f"{RELEASE}: times the floor", f"{RELEASE}: MB"], lines)
    header = ["one row of", "columns", "hetmix, ms", "CatBoost, ms", "ratio"]
    yield table(header, map(_one_row, ("adult", "aki_alert")))


def write_inputs(folder: str) -> None:
    X, group = planted()
    rows = X.round(3).assign(y=np.where(group % 2, "yes", "no"))
    for name in rows.filter(like="label"):
        rows[name] = rows[name].str.replace("level", "v")
    gaps = rows[:200_000].drop(columns="y")
    gaps = gaps.mask(np.random.default_rng(0).random(gaps.shape) < 0.1)
    inputs = {"large": rows, "large-gaps": gaps, "small": rows[:1000], "small-gaps": gaps[:300]}
    for name, frame in inputs.items():
        write_tables([frame], Path(folder, f"{name}.csv"))


def _cost(arguments: list[str], folder: Path, **variables: str) -> ProcessCost:
    environment = os.environ | {"XDG_STATE_HOME": str(folder), **variables}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    for output in ("out.csv", "floor.csv"):
        (folder / output).unlink(missing_ok=True)
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    wall = time.perf_counter() - start
    return ProcessCost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def _figures(cost: ProcessCost, floor: ProcessCost) -> list[str]:
    ratio = cost.wall / floor.wall
    return [f"{cost.wall:.1f}", f"{ratio:.1f}", f"{cost.cpu:.1f}", f"{cost.megabytes:,.0f}"]


def _one_row(name: str) -> list[Any]:
    from catboost import CatBoostClassifier

    public = load(name, 6000)
    X = public.X
    model = OccurrenceClassifier(schema=public.schema).fit(X, public.y)
    labels = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
    filled = X.fillna(dict.fromkeys(labels, "missing"))
    peer = CatBoostClassifier(100, cat_features=labels, verbose=0, allow_writing_files=False)
    peer.fit(filled, public.y)
    ours = _milliseconds(model, X)
    theirs = _milliseconds(peer, filled)
    return [name, X.shape[1], f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]


def _milliseconds(model: Any, X: pd.DataFrame) -> float:
    frames = [X.iloc[[row]] for row in range(300)]
    return 1000 * seconds(partial(_predict_each, model, frames)) / len(frames)


def _predict_each(model: Any, frames: list[pd.DataFrame]) -> None:
    for frame in frames:
        model.predict_proba(frame)
