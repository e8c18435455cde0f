"""Default answers: error rates and false alarms

Every run is `analyze` with no schema, or the part of it that is measured. The made-up tables are
those of `benchmarks/_planted.py`. With 200 runs, a rate of 5% has a standard error of 1.5 points.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import hetmix
from benchmarks import _planted
from benchmarks._data import FOLDER, paths
from benchmarks._page import table
from hetmix._analysis.screening import screened
from hetmix._parse.frame import as_frame
from hetmix._schema.queries import left_out
from hetmix.select import StructureSelector

N_RUNS = 200
EFFECT = 0.3


def run() -> Iterator[str]:
    yield (
        "## A trial with a follow-up column\n\nThe whole effect, 0.3, passes through a column that "
        "is measured after treatment. The first line names only the target and the treatment."
    )
    lines = []
    for name, baseline in (("none", None), ("three true ones", ["x0", "x1", "x2"])):
        found = pd.DataFrame(_runs(_trial, baseline))
        covered = (found["low"] <= EFFECT) & (found["high"] >= EFFECT)
        width = (found["high"] - found["low"]).mean()
        lines.append([name, N_RUNS, found["effect"].mean(), f"{covered.mean():.1%}", width])
    yield table(["baseline columns", "runs", "mean effect", "interval holds it", "width"], lines)

    yield (
        "## Targets that nothing predicts\n\nThe visits are 100 people with five rows each and a "
        "coin toss for each person. On Ames, `StructureSelector()` gets the inferred schema and "
        "all 2,930 rows."
    )
    lines = []
    for name, heading in (("visits", "patient_id"), ("visits, under a neutral heading", "k")):
        grouped, chosen, scores = np.array(_runs(_visits, heading), float).T
        lines.append([name, N_RUNS, f"{chosen.mean():.1%}", f"{grouped.mean():.0%}", scores.mean()])
    ames = hetmix.read_table(paths("ames_housing")[0])
    schema = hetmix.Schema.infer(ames)
    for name in _NOISE:
        chosen = np.mean(_runs(_noise, ames, schema, name))
        lines.append([f"Ames, {name}", N_RUNS, f"{chosen:.1%}", "–", "–"])
    yield table(["table", "runs", "any column selected", "group found", "mean ROC-AUC"], lines)

    yield (
        "## The rules on the public tables\n\nWhat the group, leak and code rules find, given the "
        "target, the treatment and any event. By their documents, none has repeated subjects or "
        "codes for a missing value. A leak is false unless the table's schema file, which is "
        "model-labelled, keeps that column from the features too."
    )
    lines = [_alarms(file.name.split(".")[0]) for file in sorted(FOLDER.glob("*.schema.json"))]
    lines.append(["**all**", sum(line[1] for line in lines), "", "", "", sum(n[-1] for n in lines)])
    yield table(["table", "columns", "group", "leaks", "codes", "false alarms"], lines)


_NOISE: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "normal": lambda random, n: random.normal(size=n),
    "lognormal": lambda random, n: random.lognormal(size=n),
    "lognormal with σ = 2": lambda random, n: random.lognormal(0, 2, n),
    "95% zeros": lambda random, n: random.lognormal(size=n) * (random.random(n) < 0.05),
    "2% positives": lambda random, n: random.random(n) < 0.02,
}


def _runs(measure: Callable[..., Any], *arguments: Any) -> list[Any]:
    def quietly(seed: int) -> Any:
        with warnings.catch_warnings(action="ignore", category=hetmix.HetmixWarning):
            return measure(np.random.default_rng(seed), *arguments)

    return Parallel(-1)(delayed(quietly)(seed) for seed in range(N_RUNS))


def _trial(random: np.random.Generator, baseline: list[str] | None) -> dict[str, Any]:
    data = _planted.trial_with_follow_up(random, effect=EFFECT)
    analysis = hetmix.analyze(data, target="week8", treatment="arm", baseline=baseline)
    return analysis.summary["trial"]["effects"][0]


def _visits(random: np.random.Generator, heading: str) -> tuple[bool, bool, float]:
    data = _planted.visits(random).rename(columns={"patient_id": heading})
    summary = hetmix.analyze(data, target="outcome").summary
    return summary["group"] == heading, bool(summary["selected"]), summary["prediction"]["score"]


def _noise(random: np.random.Generator, X: pd.DataFrame, schema: hetmix.Schema, name: str) -> bool:
    selector = StructureSelector(n_resamples=0, schema=schema)
    return len(selector.fit(X, _NOISE[name](random, len(X))).order_) > 0


def _alarms(name: str) -> list[Any]:
    file, schema_file = paths(name)
    keys, data = json.loads(schema_file.read_text()), hetmix.read_table(file)
    given = {role: keys.get(role) for role in ("target", "treatment", "event")}
    inferred = hetmix.Schema.infer(data, schema=given)
    schema = screened(as_frame(data), inferred)
    leaks = [column for column in schema.ignore if column not in left_out(inferred)]
    no_features = {*keys.get("ignore", ()), *keys.get("post_treatment", ())}
    n_false = (schema.group is not None) + len(schema.missing) + len(set(leaks) - no_features)
    found = ([schema.group] if schema.group else [], leaks, schema.missing)
    shown = (", ".join(f"`{column}`" for column in columns) or "–" for columns in found)
    return [name, data.shape[1], *shown, n_false]
