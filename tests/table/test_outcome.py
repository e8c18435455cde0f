import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._table.folds import fold_numbers, splits
from hetmix._table.target import read_outcome
from hetmix.linear import OccurrenceRegressor
from hetmix.trial import TrialModel

LABELS = ["well", "ill", "ill", "well"]


@pytest.mark.parametrize(
    "y",
    [
        LABELS,
        np.array(LABELS),
        pl.Series(LABELS),
        pd.Series(LABELS, index=[9, 3, 1, 0]),
        pd.DataFrame({"state": LABELS}),
        pd.Categorical(LABELS, ["well", "unused", "ill"]),
    ],
)
def test_labels_are_sorted_classes(y):
    outcome = read_outcome(y, 4, Schema(positive_class="ill"))
    assert (outcome.task, outcome.positive) == ("binary", 0)
    assert outcome.classes.tolist() == ["ill", "well"]
    assert outcome.classes[outcome.values].tolist() == LABELS


@pytest.mark.parametrize(
    ("y", "schema", "task"),
    [
        ([True, False] * 5, {}, "binary"),
        ([0, 1, 2] * 5, {}, "multiclass"),
        ([0, 1, 2] * 5, {"task": "regression"}, "regression"),
        ([0.5, 1, 2] * 5, {}, "regression"),
        (list(range(12)) * 5, {}, "regression"),
        (list(range(12)) * 5, {"task": "multiclass"}, "multiclass"),
    ],
)
def test_the_task(y, schema, task):
    assert read_outcome(y, len(y), Schema(**schema)).task == task


@pytest.mark.parametrize(
    ("y", "schema", "task", "message"),
    [
        (None, {}, None, "requires y"),
        ([0, 1], {}, None, "2 values, but X has 3 rows"),
        (["a", None, "b"], {}, None, "missing.*row 1"),
        ([1, 2, -99], {"missing": [-99]}, "regression", "missing.*row 2"),
        (["a", "a", "a"], {}, None, "one class"),
        ([0.1, 0.2, 0.3], {}, "classification", "continuous"),
        (["1", "2", "3 kg"], {}, "regression", '"3 kg" is not a number'),
        (["a", "b", "a"], {"positive_class": "c"}, None, "positive_class"),
        (np.ones((3, 2)), {}, None, "1d array"),
    ],
)
def test_bad_outcomes(y, schema, task, message):
    with pytest.raises(HetmixError, match=message):
        read_outcome(y, 3, Schema(**schema), task)


@given(st.integers(0, 999), st.integers(2, 6))
def test_folds_keep_classes_in_proportion_and_groups_whole(seed, n_folds):
    random = np.random.default_rng(seed)
    outcome = read_outcome(random.choice(3, 200, p=[0.7, 0.2, 0.1]), 200, Schema())
    counts = pd.crosstab(fold_numbers(n_folds, 200, seed, outcome), outcome.values)
    assert len(counts) == n_folds and (counts.max() - counts.min()).max() <= 1

    groups = random.integers(40, size=200).astype(str)
    pairs = splits(n_folds, 200, seed, outcome, groups)
    assert sorted(np.concatenate([test for _, test in pairs])) == list(range(200))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in pairs)


def test_given_splits_are_checked():
    mask = np.arange(6) < 4
    assert [side.tolist() for side in splits([(mask, ~mask)], 6, 0)[0]] == [[0, 1, 2, 3], [4, 5]]
    for cv in ([], [([0, 1], [6])], [([0.5], [1])], [1, 2]):
        with pytest.raises(HetmixError, match="cv"):
            splits(cv, 6, 0)


def test_any_splitter_gets_the_groups():
    groups = np.arange(12) // 3
    assert [len(set(groups[test])) for _, test in splits(GroupKFold(4), 12, 0, None, groups)] == [
        1
    ] * 4
    with pytest.raises(HetmixError, match="two groups"):
        splits(3, 12, 0, None, np.zeros(12))


def test_a_feature_called_y_says_nothing_of_the_outcome():
    schema = Schema(ordinal={"y": ["low", "high"]}, missing={"y": ["ill"]})
    assert read_outcome(LABELS, 4, schema).classes.tolist() == ["ill", "well"]


def test_a_code_in_y_is_no_outcome():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=300), "arm": ["drug", "placebo"] * 150})
    y = 10 + X["x"] + random.normal(size=300)
    with pytest.raises(HetmixError, match="y holds 999, which stands apart"):
        OccurrenceRegressor().fit(X, y.mask(X.index < 12, 999))
    coded = y.mask(X.index < 12, -99)
    with pytest.warns(HetmixWarning, match="y holds -99.*left out"):
        assert OccurrenceRegressor().fit(X, coded).score(X, y) > 0.4
        effects = TrialModel(treatment="arm").fit(X, coded).effects_
    expected = TrialModel(treatment="arm").fit(X[12:], y[12:]).effects_
    pd.testing.assert_frame_equal(effects, expected, rtol=1e-12, atol=0)
    with pytest.raises(HetmixError, match=r"y holds -99.*Leave those rows out"):
        read_outcome(coded, 300, Schema())
