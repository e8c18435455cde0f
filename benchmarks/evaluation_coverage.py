"""Evaluation: coverage of the intervals

A fixed model is scored on many made-up samples. A cell is the share of them in which the 95%
interval of `evaluate` holds the measure's value on 400,000 rows. Samples that do not define a
measure are not counted. The model is too bold: its score is 1.3 times the true one. In a group of
ten rows, half of the variance of the score and of the noise is shared. Sampling weights are
log-normal, with an SD of 0.7 in logs. The number has normal errors, and the amount is 0 in 70% of
the rows and log-normal in the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from benchmarks._page import table
from hetmix._evaluation.evaluation import measures_for
from hetmix._evaluation.measure import Measure, with_intervals
from hetmix._evaluation.reading import ScoredRows
from hetmix._table import (
    AmountOutcome,
    CensoredOutcome,
    ClassOutcome,
    CountOutcome,
    NumericOutcome,
    Study,
    Table,
    censored_times,
)

N_RUNS = 200
N_TRUTH = 400_000
BOLDNESS = 1.3


@dataclass(frozen=True)
class Sampling:
    n_rows: int
    group_size: int = 1
    weight_sd: float = 0.0


SAMPLINGS = {
    "100 rows": Sampling(100),
    "1,000 rows, weighted": Sampling(1000, weight_sd=0.7),
    "30 groups of 10": Sampling(300, 10),
}
SHOWN = {
    "event": "roc_auc pr_auc precision_top_10 lift_top_10 brier calibration_slope "
    "calibration_intercept",
    "number": "r2 mae rmse calibration_slope interval_coverage",
    "count": "deviance_explained total_ratio lift_top_10",
    "amount": "deviance_explained total_ratio lift_top_10 rmse",
    "censored time": "concordance calibration_slope observed_risk",
}


def sample(kind: str, sampling: Sampling, seed: int) -> ScoredRows:
    random = np.random.default_rng(seed)
    n_rows = sampling.n_rows
    groups = np.arange(n_rows) // sampling.group_size

    def normal() -> np.ndarray:
        return (random.normal(size=n_rows) + random.normal(size=n_rows)[groups]) / 2**0.5

    score = normal()
    noise = normal()
    uniform = special.ndtr(noise)
    predicted = BOLDNESS * score[:, None]
    extras = {}
    if kind == "event":
        happened = uniform < special.expit(score - 1.5)
        outcome = ClassOutcome.of(happened.astype(int), np.arange(2))
        predicted = special.expit((predicted - 1.5) * [-1, 1])
    elif kind == "number":
        outcome = NumericOutcome(score + noise)
        extras = {"bounds": predicted + np.array([-1.7, 1.7])}
    elif kind == "count":
        outcome = CountOutcome(random.poisson(np.exp(score / 2 + noise / 2)) * 1.0)
        predicted = np.exp(predicted / 2)
    elif kind == "amount":
        outcome = AmountOutcome((uniform < 0.3) * random.lognormal(score / 2))
        predicted = 0.5 * np.exp(predicted / 2)
    else:
        times = -np.log(uniform) * np.exp(-score)
        ends = random.exponential(2, n_rows)
        outcome = CensoredOutcome(censored_times(times < ends, np.minimum(times, ends)))
        extras = {"horizon": 1.0, "risks": -np.expm1(-np.exp(predicted[:, 0]))}
    weights = random.lognormal(0, sampling.weight_sd, n_rows)
    rows = Table(
        (), {}, n_rows, weights=weights, groups=groups if sampling.group_size > 1 else None
    )
    return ScoredRows(Study(rows, outcome), predicted, **extras)


def measures(kind: str, rows: ScoredRows) -> list[Measure]:
    module = measures_for(rows.study.outcome)
    every = module.headline(rows) + module.details(rows)
    return [measure for measure in every if measure.name in SHOWN[kind].split()]


def true_values(kind: str) -> pd.Series:
    rows = sample(kind, Sampling(N_TRUTH), N_RUNS)
    weights = rows.study.weights
    return pd.Series({m.name: m.value(weights) * m.factor for m in measures(kind, rows)})


def coverage(kind: str, sampling: Sampling, truth: pd.Series, n_runs: int = N_RUNS) -> pd.Series:
    runs = []
    for seed in range(n_runs):
        rows = sample(kind, sampling, seed)
        ends = with_intervals(measures(kind, rows), rows).dropna()
        runs.append(truth[ends.index].between(ends["low"], ends["high"]) * 1.0)
    return pd.DataFrame(runs).mean()


def run() -> Iterator[str]:
    by_kind = {}
    for kind in SHOWN:
        truth = true_values(kind)
        by_kind[kind] = pd.DataFrame({t: coverage(kind, s, truth) for t, s in SAMPLINGS.items()})
    cells = pd.concat(by_kind)
    n_low = (cells < 0.9).sum().sum()
    yield (
        f"Over {N_RUNS} runs, one standard error is 1.5 points. The median cell is "
        f"{cells.stack().median():.1%}, and {n_low} of {cells.size} are below 90%."
    )
    lines = [
        [kind, f"`{name}`", *map("{:.1%}".format, row)] for (kind, name), row in cells.iterrows()
    ]
    yield table(["outcome", "measure", *SAMPLINGS], lines)
