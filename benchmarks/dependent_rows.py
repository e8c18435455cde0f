"""Rows that are not independent: time and copies

Every run is `analyze` with no schema, or `OccurrenceRegressor()` for the intervals.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import r2_score, roc_auc_score

import hetmix
from benchmarks._data import FOLDER
from benchmarks._page import table
from hetmix._analysis.job import described_table
from hetmix._analysis.screening import screened
from hetmix._checks import likely_time
from hetmix._parse import as_frame
from hetmix._table import Study
from hetmix.linear import OccurrenceRegressor

PEERS = ("lightgbm",)
SUITE = FOLDER.parent / "suite"
FITTED_SHARE = 0.85
N_RUNS = 200


def run() -> Iterator[str]:
    yield (
        "## Later rows\n\n`analyze` gets the first 85% of each table of the temporal suite, and "
        "`time` only where that column is a number. Its predictor and a default LightGBM are then "
        "scored on the rest, by R² or ROC-AUC. *Optimism* is the reported score less that one."
    )
    scores = pd.DataFrame(
        {file.name.split(".")[0]: _later(file) for file in sorted(SUITE.glob("temporal/*.json"))}
    ).T
    scores = pd.concat([scores, scores.agg(["mean", "median"])])
    yield table(["table", *scores], scores.itertuples())

    yield (
        "## Copied noise\n\n150 rows of noise in eight columns stand four times each, with a "
        "random "
        "outcome. Intervals are for a normal outcome, on 500 new rows. With 200 runs, a rate of "
        "5% has a standard error of 1.5 points."
    )
    selected, covered = np.mean([_copied_noise(seed) for seed in range(N_RUNS)], 0)
    yield table(
        ["table", "runs", "any column selected", "90% intervals cover"],
        [["copied noise", N_RUNS, f"{selected:.1%}", f"{covered:.1%}"]],
    )

    yield (
        "## What the rules touch in the suites\n\nThe tables in which a row repeats, or a rule for "
        "time, groups or leaks applies. *Equal rows* repeat an earlier row, and *copies* are those "
        "of them that chance does not explain."
    )
    lines = [_touched(file) for file in sorted(SUITE.glob("*/*.schema.json"))]
    header = ["table", "rows", "equal rows", "copies", "time", "group", "leaks"]
    yield table(header, [line for line in lines if any(line[2:])])


def _read(schema_file: Path) -> tuple[pd.DataFrame, dict]:
    rows = pd.read_csv(str(schema_file).replace(".schema.json", ".csv.gz"))
    return rows, json.loads(schema_file.read_text())


def _later(schema_file: Path) -> dict[str, float]:
    rows, schema = _read(schema_file)
    target = schema["target"]
    is_number = rows[schema["time"]].dtype.kind in "if"
    is_binary = schema["task"] == "binary"
    cut = int(FITTED_SHARE * len(rows))
    y = rows[target]
    analysis = hetmix.analyze(rows[:cut], target=target, time=schema["time"] if is_number else None)

    def score(model: Any, X: pd.DataFrame) -> float:
        if is_binary:
            return roc_auc_score(y[cut:], model.predict_proba(X[cut:])[:, 1])
        return r2_score(y[cut:], model.predict(X[cut:]))

    plain = rows.drop(columns=target)
    if not is_number:
        plain[schema["time"]] = pd.to_datetime(plain[schema["time"]]).astype("int64")
    plain = plain.astype(dict.fromkeys(plain.select_dtypes(exclude="number"), "category"))
    peer = (LGBMClassifier if is_binary else LGBMRegressor)(verbose=-1).fit(plain[:cut], y[:cut])
    reported = analysis.summary["prediction"]
    later = score(analysis.predictor, rows)
    return {
        "same period": reported["same_period_score"],
        "reported": reported["score"],
        "later rows": later,
        "optimism": reported["score"] - later,
        "LightGBM": score(peer, plain),
    }


def _copied_noise(seed: int) -> tuple[bool, float]:
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(650, 6))).add_prefix("x")
    X = X.assign(**{name: random.choice(list("abcd"), 650) for name in ("u", "v")})
    rows = random.permutation(np.tile(np.arange(150), 4))
    copied = X.assign(outcome=random.choice(["yes", "no"], 650)).iloc[rows]
    selected = hetmix.analyze(copied, target="outcome", n_clusters=1).summary["selected"]
    y = random.normal(size=650)
    low, high = OccurrenceRegressor().fit(X.iloc[rows], y[rows]).predict_interval(X[150:]).T
    return bool(selected), float(np.mean((low <= y[150:]) & (y[150:] <= high)))


def _touched(schema_file: Path) -> list[object]:
    rows, given = _read(schema_file)
    name = f"{schema_file.parent.name}/{schema_file.name.split('.')[0]}"
    # The ordered labels come from the schema file, since inference asks about some.
    inferred = hetmix.Schema.infer(
        rows, target=given["target"], schema={"ordinal": given.get("ordinal", {})}
    )
    schema = screened(as_frame(rows), inferred)
    study = Study(described_table(as_frame(rows), schema))
    n_copies = study.n_units() - study.with_copies_as_units().n_units()
    time = likely_time(study.table, study.table.data.keys())
    leaks = ", ".join(column for column in schema.ignore if column not in inferred.ignore)
    n_equal = int(rows.duplicated().sum())
    return [name, len(rows), n_equal, n_copies, time or "", schema.group or "", leaks]
