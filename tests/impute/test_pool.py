import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hetmix import HetmixError
from hetmix.impute import pool


def test_a_worked_example():
    # W = 0.05 and (1 + 1/3) B = 0.16 / 3, so the missing share is 16/31.
    share, total = 16 / 31, 0.31 / 3
    old, observed = 2 / share**2, 21 / 23 * 20 * (1 - share)
    df = old * observed / (old + observed)
    pooled = pool([1.0, 1.2, 1.4], [0.04, 0.05, 0.06], df=20).iloc[0]
    assert (pooled["low"], pooled["high"]) == pytest.approx(
        stats.t.interval(0.95, df, 1.2, total**0.5)
    )
    assert pooled["p_value"] == pytest.approx(2 * stats.t.sf(1.2 / total**0.5, df))


def test_equal_estimates_give_the_normal_interval():
    assert pool([2, 2], [1, 1]).loc[0, "high"] == pytest.approx(2 + 1.959964)
    assert pool([2, 2], [1, 1], significance=0.1).loc[0, "high"] == pytest.approx(2 + 1.644854)


def test_terms_are_matched_by_name_and_covariances_will_do():
    estimates = [pd.Series({"a": 1.0 + step, "b": 5.0}) for step in (0, 0.1, 0.2)]
    matrix = pd.DataFrame([[9.0, 0.5], [0.5, 1.0]], ["b", "a"], ["b", "a"])
    pooled = pool(estimates, [matrix] * 3)
    assert list(pooled.index) == ["a", "b"] and pooled.loc["b", "std_error"] == 3


@pytest.mark.parametrize(
    ("estimates", "variances", "message"),
    [
        ([1], [1], "at least two"),
        ([1, 2], [1, 2, 3], "shapes"),
        ([1, 2], [1, -1], "negative"),
        ([1, np.nan], [1, 1], "finite"),
        (["a", "b"], [1, 1], "numbers"),
    ],
)
def test_bad_input(estimates, variances, message):
    with pytest.raises(HetmixError, match=message):
        pool(estimates, variances)


def test_a_frame_for_each_table_has_a_term_in_each_cell():
    terms = {"index": ["const", "age", "kg"], "columns": ["mild", "severe"]}
    estimates = [pd.DataFrame(np.arange(6).reshape(3, 2) + m / 10, **terms) for m in range(5)]
    pooled = pool(estimates, [0 * frame + 0.04 for frame in estimates])
    assert len(pooled) == 6 and pooled.loc[("severe", "age"), "estimate"] == pytest.approx(3.2)
    assert pool(estimates, [0.04 * np.eye(6)] * 5).equals(pooled)
