"""Imputation of repeated visits

100 patients have five visits each. Sex and year of birth are fixed. Blood pressure has an SD of 18
between patients and of 4 within one. All three are blank at a fifth of the later visits, and
`ChainedImputer` is fitted with the patient as its `group`, or without.

The interval is for the women's mean blood pressure. It pools five completed tables, each analysed
by the patients' means. Its coverage has a standard error of about 1 point.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks._imputation import patient_records, with_later_holes
from benchmarks._page import table
from hetmix.impute import ChainedImputer, pool

N_RUNS = 500
N_GUESSED_RUNS = 5
SCHEMAS = {"with the group": {"group": "patient_id"}, "without": {}}


def errors(seed: int, schema: dict[str, str]) -> tuple[float, float]:
    """The share of the filled visits with a wrong fixed column, and the RMSE of blood pressure."""
    real = patient_records(seed)
    holed = with_later_holes(real, seed)
    is_blank = holed["sbp"].isna()
    filled = ChainedImputer(schema=schema, random_state=seed).fit_transform(holed)[is_blank]
    is_wrong = (filled[["sex", "born"]] != real[is_blank][["sex", "born"]]).any(axis=1)
    return is_wrong.mean(), np.sqrt(np.mean((filled["sbp"] - real["sbp"][is_blank]) ** 2))


def womens_mean(rows: pd.DataFrame) -> tuple[float, float, int]:
    """The estimate, its variance, and its degrees of freedom."""
    means = rows[rows["sex"] == "F"].groupby("patient_id")["sbp"].mean()
    return means.mean(), means.var() / len(means), len(means) - 1


def covers(seed: int) -> bool:
    holed = with_later_holes(patient_records(seed), seed)
    # Draws use none of the trees behind the best guesses.
    model = ChainedImputer(1, schema=SCHEMAS["with the group"], random_state=seed).fit(holed)
    estimates, variances, dfs = zip(*map(womens_mean, model.draw(holed, 5)), strict=True)
    pooled = pool(estimates, variances, df=dfs[0]).iloc[0]
    return bool(pooled["low"] <= 135 <= pooled["high"])


def seconds(n_columns: int) -> float:
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(40, n_columns))).add_prefix("x")
    start = time.process_time()
    ChainedImputer().fit_transform(rows.mask(random.random(rows.shape) < 0.01))
    return time.process_time() - start


def run() -> Iterator[str]:
    lines = []
    for name, schema in SCHEMAS.items():
        wrong, rmse = np.mean([errors(seed, schema) for seed in range(N_GUESSED_RUNS)], 0)
        lines.append((name, f"{wrong:.0%}", f"{rmse:.1f}"))
    yield table(["imputer", "a fixed column is wrong", "RMSE"], lines)
    coverage = np.mean([covers(seed) for seed in range(N_RUNS)])
    yield table(["interval", "runs", "covers"], [("pooled, 95%", N_RUNS, f"{coverage:.1%}")])
    yield "## Wide tables\n\nThe CPU time of best guesses in 40 rows of numbers, 1% of them blank."
    yield table(["columns", "seconds"], [(n, f"{seconds(n):.1f}") for n in (50, 500)])
