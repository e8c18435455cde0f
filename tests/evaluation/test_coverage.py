"""The intervals hold the truth about as often as they claim. The benchmark has more designs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.evaluation_coverage import SAMPLINGS, coverage, true_values
from hetmix._evaluation.measure import Range, mean_of, with_intervals
from hetmix._evaluation.reading import ScoredRows
from hetmix._table import Study, Table


def test_intervals_cover_where_rows_come_in_groups():
    shares = coverage("event", SAMPLINGS["30 groups of 10"], true_values("event"), 60)
    assert shares.min() >= 0.85
    assert 0.92 <= shares.mean() < 0.99


def test_blocks_of_time_allow_for_errors_that_last():
    n_covered = {"by time": 0, "by row": 0}
    table = Table((), {}, 600, times=np.arange(600.0))
    for seed in range(40):
        errors = np.convolve(np.random.default_rng(seed).normal(size=619), np.ones(20), "valid")
        for name, rows in {"by time": table, "by row": replace(table, times=None)}.items():
            scored = ScoredRows(Study(rows), errors[:, None])
            _, low, high = with_intervals([mean_of("error", errors, Range.ANY)], scored).iloc[0]
            n_covered[name] += low < 0 < high
    assert n_covered["by time"] >= 35
    assert n_covered["by row"] < 25


def test_the_upper_limit_of_a_long_tailed_loss_allows_for_its_skewness():
    rows = ScoredRows(Study(Table((), {}, 100)), np.zeros((100, 1)))
    misses = []
    for seed in range(200):
        losses = np.random.default_rng(seed).lognormal(0, 1.5, 100)
        ranges = (Range.POSITIVE, Range.MEAN_LOSS)
        ends = with_intervals([mean_of(kind.name, losses, kind) for kind in ranges], rows)
        misses.append(ends["high"] < np.exp(1.5**2 / 2))
    in_logs, skewed = np.mean(misses, axis=0)
    assert skewed < 0.75 * in_logs

    # The last sample's limit solves Hall's equation.
    t = (losses.mean() - ends["high"]["MEAN_LOSS"]) / stats.sem(losses)
    a = stats.skew(losses) / 10
    assert t + a * t**2 / 3 + a**2 * t**3 / 27 + a / 6 == pytest.approx(stats.t.ppf(0.025, 99))
