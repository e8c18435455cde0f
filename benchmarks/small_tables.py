"""Imputation and synthesis on ten small tables

These are the ten smallest tables of the suite for prediction, with 649 to 2,240 rows. They were
named before any tuning, which used other tables. The protocols are those of
[imputation](imputation_quality.md) and of [synthesis](synthesis_quality.md). Where the target is a
number, the lost score is a fall in R². A drawn "(other)" counts as a missing value, which makes it
easy to detect. With one seed, a table's detection varies by about 0.03. Times are CPU seconds on
one thread.
"""

import time
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import _imputation as protocol
from benchmarks._page import table
from hetmix.impute import ChainedImputer
from hetmix.nn import TableDiffusion

PEERS = ("torch",)
TABLES = ("student_grade", "eucalyptus", "pima_diabetes", "college_graduation", "concrete")
TABLES += ("fishing_mode", "british_vote", "fiat_500", "immunisation", "marketing_campaign")
N_IMPUTATION_SEEDS = 3
N_SYNTHESIS_SEEDS = 3


def imputation(name: str, seed: int) -> list[float]:
    """The errors of hetmix and missForest, and then their times."""
    whole = protocol.from_suite(name)
    holed = protocol.with_holes(whole, seed)
    start = time.process_time()
    ours = ChainedImputer(schema=whole.schema, random_state=seed).fit_transform(holed)
    middle = time.process_time()
    theirs = protocol.miss_forest(whole, holed, seed)
    times = [middle - start, time.process_time() - middle]
    return [*(protocol.column_errors(whole, holed, rows).mean() for rows in (ours, theirs)), *times]


def synthesis(name: str, seed: int) -> list[float]:
    """Detection, lost score and nearer, of hetmix and then of CART."""
    whole = protocol.from_suite(name)
    training, held_out = protocol.halves(whole, seed)
    model = TableDiffusion(device="cpu", schema=whole.schema, random_state=seed).fit(training)
    drawn = model.sample(2000), protocol.cart(whole, training, 2000, seed)
    return [x for rows in drawn for x in protocol.judged(whole, training, held_out, rows, seed)]


def summary(header: list[str], figures: np.ndarray) -> str:
    lines = [(name, *line) for name, line in zip(TABLES, figures, strict=True)]
    lines += [("**mean**", *figures.mean(0)), ("**median**", *np.median(figures, 0))]
    return table(["table", *header], lines)


def run() -> Iterator[str]:
    protocol.pooled_slope(0, 2)  # compiles the kernels
    with threadpool_limits(1):
        seeds = range(N_IMPUTATION_SEEDS)
        errors = np.mean([[imputation(name, seed) for name in TABLES] for seed in seeds], 0)
        n_wins = np.count_nonzero(errors[:, 0] < errors[:, 1])
        yield f"## Imputation\n\nSeeds: {len(seeds)}. `ChainedImputer` wins on {n_wins} tables."
        yield summary(["error", "missForest: error", "time", "missForest: time"], errors)
        seeds = range(N_SYNTHESIS_SEEDS)
        figures = np.mean([[synthesis(name, seed) for name in TABLES] for seed in seeds], 0)
        n_wins = np.count_nonzero(figures[:, 0] < figures[:, 3])
        yield (
            f"## Synthesis\n\nSeeds: {len(seeds)}. `TableDiffusion` is harder to detect than CART "
            "on "
            f"{n_wins} tables."
        )
        measures = ["detection", "lost", "nearer"]
        yield summary([*measures, *(f"CART: {measure}" for measure in measures)], figures)
