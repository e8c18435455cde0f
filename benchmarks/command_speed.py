"""Commands: from file to file, and one row

The file is the million-row table with three decimals and a yes-or-no target: 99 MB of CSV. `impute`
gets its first 200,000 rows with a tenth of the cells blank. The floor is a process that imports
pandas, and reads and writes the same file with pyarrow. Each command is a process of its own, timed
once, with its kernels compiled. Memory is its peak. Ratios are of wall time.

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
from benchmarks._measure import seconds
from benchmarks._page import table
from hetmix._io import write_tables
from hetmix.linear import OccurrenceClassifier

PEERS = ("pyarrow", "catboost")
FLOOR = (
    "import sys, pandas, pyarrow.csv as csv; csv.write_csv(csv.read_csv(sys.argv[1]), 'floor.csv')"
)
COMMANDS = {
    "train": "train {}.csv --target y --save {}.hetmix",
    "apply": "apply {}.hetmix {}.csv -o out.csv",
    "apply --explain": "apply {}.hetmix {}.csv -o out.csv --explain",
    "describe": "describe {}.csv --by y",
    "encode": "encode {}.csv --target y -o out.csv",
    "embed": "embed {}.csv --target y -o out.csv",
    "cluster": "cluster {}.csv --target y -o out.csv",
    "select": "select {}.csv --target y -o out.csv",
    "analyze": "analyze {}.csv --target y -o results",
    "impute": "impute {}-gaps.csv -o out.csv",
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
        _cost(["-c", WARM_UP, *(line.replace("{}", "small") for line in COMMANDS.values())], folder)
        floors = {
            file: min(_cost(["-c", FLOOR, f"{file}.csv"], folder) for _ in range(2))
            for file in ("large", "large-gaps")
        }
        lines = [_line("the floor", floors["large"], floors["large"])]
        for command, line in COMMANDS.items():
            arguments = ["-m", "hetmix", *line.replace("{}", "large").split(), "--force"]
            floor = floors["large-gaps" if command == "impute" else "large"]
            lines.append(_line(f"`{command}`", _cost(arguments, folder), floor))
    yield table(["command", "seconds", "times the floor", "CPU seconds", "MB"], lines)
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


def _cost(arguments: list[str], folder: Path) -> ProcessCost:
    environment = os.environ | {"XDG_STATE_HOME": str(folder)}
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


def _line(name: str, cost: ProcessCost, floor: ProcessCost) -> list[str]:
    ratio = cost.wall / floor.wall
    return [name, f"{cost.wall:.1f}", f"{ratio:.1f}", f"{cost.cpu:.1f}", f"{cost.megabytes:,.0f}"]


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
