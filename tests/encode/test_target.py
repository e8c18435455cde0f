"""Target statistics: the survey's equations, the peers, and what must not leak."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, preprocessing
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._table.folds import fold_numbers
from hetmix._utils.checks import seed_from
from hetmix.encode import TableEncoder, TargetEncoder


def table(task="binary", n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    codes = {f"c{n}": random.integers(n, size=n_rows) for n in (3, 40)}
    y = codes["c3"] + np.sin(codes["c40"]) + random.normal(size=n_rows)
    y = {"binary": (y > 1) * 1, "multiclass": np.digitize(y, [0, 2]), "continuous": y + 1e3}[task]
    return pd.DataFrame(codes).astype(str), y


def by_formula(levels, y, weights, may_use, smooth, prior=None):
    """The survey's equation 1, where row i may use row j if may_use[i, j]."""
    used = may_use * weights
    prior = used @ y / used.sum(1) if prior is None else prior
    used = used * (levels[:, None] == levels)
    total = used.sum(1) + smooth
    return np.where(total > 0, (used @ y + smooth * prior) / np.maximum(total, 1e-300), prior)


@given(
    st.sampled_from(["greedy", "leave_one_out", "ordered", "out_of_fold"]),
    st.integers(0, 99),
    st.sampled_from([0, 0.5, 7]),
    st.booleans(),
)
def test_each_method_is_its_formula(method, seed, smooth, has_groups):
    random, n = np.random.default_rng(seed), 40
    levels, y, weights = random.integers(12, size=n), random.normal(size=n), random.random(n) + 0.1
    groups = pd.factorize(random.integers(15, size=n))[0] if has_groups else None
    units = np.arange(n) if groups is None else groups
    folds = fold_numbers(5, n, seed_from(0), None, groups)
    may_use = {
        "greedy": np.ones((n, n)),
        "leave_one_out": units[:, None] != units,
        "ordered": units[:, None] > units,
        "out_of_fold": folds[:, None] != folds,
    }[method]
    prior = None if method == "out_of_fold" else np.average(y, weights=weights)
    X = pd.DataFrame({"c": np.where(levels == 0, None, levels.astype(str))})
    encoder = TargetEncoder(method, smooth=smooth, shuffle=method != "ordered", random_state=0)
    encoded = encoder.fit_transform(X, y, weights, groups)
    assert_allclose(
        encoded[:, 0], by_formula(levels, y, weights, may_use, smooth, prior), atol=1e-10
    )


@pytest.mark.parametrize("task", ["binary", "multiclass", "continuous"])
def test_agreement_with_scikit_learn(task):
    X, y = table(task)
    new = table(seed=1)[0].replace("7", "new")
    ours = TargetEncoder(smooth=3, cv=KFold(4))
    peer = preprocessing.TargetEncoder(smooth=3)
    assert_allclose(ours.fit(X, y).transform(new), peer.fit(X, y).transform(new))
    held_out = [peer.fit(X.iloc[a], y[a]).transform(X.iloc[b]) for a, b in KFold(4).split(X)]
    assert_allclose(ours.fit_transform(X, y), np.vstack(held_out))


def test_agreement_with_category_encoders():
    peers = pytest.importorskip("category_encoders")
    X, y = table()
    for ours, peer in [
        (TargetEncoder("greedy", smooth=2), peers.MEstimateEncoder(m=2)),
        (TargetEncoder("leave_one_out", smooth=0), peers.LeaveOneOutEncoder()),
        (TargetEncoder("ordered", smooth=2, shuffle=False), peers.CatBoostEncoder(a=2)),
    ]:
        assert_allclose(ours.fit_transform(X, y), peer.fit_transform(X, y))


def test_a_shuffled_order_is_some_order_of_the_rows():
    X, y = pd.DataFrame({"c": ["a"] * 50}), np.append(100.5, np.zeros(49))
    encoder = TargetEncoder("ordered", smooth=0, target_type="continuous", random_state=0)
    encoded = encoder.fit_transform(X, y)[:, 0]
    # After the one large target, the running mean is that over the number of earlier rows.
    counts = np.sort(100.5 / encoded[(encoded > 1e-9) & ~np.isclose(encoded, y.mean())])
    assert 0 < len(counts) < 49
    assert_allclose(counts, np.arange(50 - len(counts), 50))


@pytest.mark.parametrize(("noise", "spread"), [(1, 1), (3, 1), (2, 0.5)])
def test_automatic_smoothing_finds_the_ratio_of_variances(noise, spread):
    random = np.random.default_rng(0)
    levels = random.integers(1500, size=30_000)
    y = random.normal(0, spread, 1500)[levels] + random.normal(0, noise, len(levels))
    X = pd.DataFrame({"c": levels, "noise": random.permutation(levels)})
    smoothing = TargetEncoder().fit(X, y).smooth_
    assert smoothing["c"] == pytest.approx((noise / spread) ** 2, rel=0.15)
    assert smoothing["noise"] > 200


def test_the_unit_of_weights_and_targets_does_not_matter():
    (X, y), weights = table("continuous"), np.random.default_rng(0).random(300)
    plain = TargetEncoder(random_state=0).fit_transform(X, y, weights)
    scaled = TargetEncoder(random_state=0).fit_transform(X, y * 1e200, weights * 1e-6)
    assert_allclose(scaled / 1e200, plain)


def test_a_rows_own_target_does_not_reach_its_code():
    X, y = table("continuous")
    changed = y + 50 * (np.arange(len(y)) == 5)
    before, after = (TargetEncoder(random_state=0).fit_transform(X, t) for t in (y, changed))
    assert_allclose(after[5], before[5], rtol=1e-12)


def test_a_tree_reads_the_label_from_the_leaky_methods_only():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame({"c": random.integers(500, size=1000)}), random.integers(2, size=1000)

    def score(method):
        codes = TargetEncoder(method, random_state=0).fit_transform(X, y)
        return DecisionTreeClassifier(max_depth=3).fit(codes, y).score(codes, y)

    assert max(score("out_of_fold"), score("ordered")) < 0.57 < 0.7 < score("greedy")
    X["c"] %= 2
    assert score("leave_one_out") == 1


@pytest.mark.parametrize("method", ["out_of_fold", "ordered", "leave_one_out"])
@pytest.mark.parametrize("by", ["argument", "schema", "table"])
def test_a_subject_does_not_predict_its_own_label(method, by):
    subjects = np.repeat(np.arange(200), 5)
    X, y = pd.DataFrame({"s": subjects}), np.random.default_rng(0).integers(2, size=200)[subjects]
    encoder, schema = TargetEncoder(method, random_state=0), Schema(nominal=["s"], group="s")
    assert roc_auc_score(y, encoder.fit_transform(X, y)) > 0.9
    if by == "table":
        codes = TableEncoder(nominal=encoder, schema=schema).fit_transform(X, y)
    elif by == "schema":
        codes = encoder.set_params(schema=schema).fit_transform(X, y)
    else:
        codes = encoder.fit_transform(X, y, groups=[f"p{subject}" for subject in subjects])
    assert roc_auc_score(y, codes) == pytest.approx(0.5, abs=0.03)


def test_groups_reach_the_encoder_in_a_pipeline():
    (X, y), groups = table(), np.arange(300) // 3
    with config_context(enable_metadata_routing=True):
        encoder = TargetEncoder(cv=GroupKFold(3)).set_fit_request(groups=True)
        routed = make_pipeline(encoder, LogisticRegression()).fit(X, y, groups=groups)
    direct = LogisticRegression().fit(encoder.fit_transform(X, y, groups=groups), y)
    assert_allclose(routed[-1].coef_, direct.coef_)


def test_splitters_that_do_not_test_each_row_once():
    X, y = table("continuous")

    def codes(cv):
        return TargetEncoder(smooth=1, cv=cv).fit_transform(X, y)

    pairs = list(RepeatedKFold(n_splits=3, n_repeats=2, random_state=0).split(X))
    assert_allclose(codes(pairs), (codes(pairs[:3]) + codes(pairs[3:])) / 2)
    forward = codes(TimeSeriesSplit(2))
    assert_allclose(forward[:100], y.mean())
    assert_allclose(forward[200:], TargetEncoder(smooth=1).fit(X[:200], y[:200]).transform(X[200:]))


def test_a_splitter_that_cuts_through_groups_warns():
    X, y = table()
    encoder = TargetEncoder(cv=list(KFold(3).split(X)))
    with pytest.warns(HetmixWarning, match="a group on both sides"):
        encoder.fit_transform(X, y, groups=np.arange(300) % 7)


def test_classes_name_the_outputs_and_their_shares_add_up():
    X, y = table("multiclass")
    encoder = TargetEncoder(random_state=0)
    codes = encoder.fit_transform(X[["c40"]], np.array(["x", "y", "z"])[y])
    assert_allclose(codes.sum(1), 1)
    assert list(encoder.encodings_["c40"]) == ["c40_target=x", "c40_target=y", "c40_target=z"]
    assert_allclose(encoder.encodings_["c40"].loc[X["c40"]], encoder.transform(X))
    assert encoder.set_params(target_type="continuous").fit_transform(X, y).shape == (300, 2)


def test_the_schema_names_the_event():
    X, y = table()
    flipped = TargetEncoder(schema=Schema(positive_class=0)).fit(X, y).transform(X)
    assert_allclose(flipped, 1 - TargetEncoder().fit(X, y).transform(X))


def test_missing_values_are_a_level_unless_they_are_to_stay():
    X, y = pd.DataFrame({"c": ["a", "a", None, None]}), [0, 0, 1, 1]
    assert TargetEncoder("greedy", smooth=0).fit_transform(X, y).ravel().tolist() == y
    kept = TargetEncoder(cv=2, handle_missing="nan").fit_transform(X, y)
    assert_array_equal(np.isnan(kept), X.isna())


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"method": "holdout"}, {}, "method"),
        ({"smooth": -1}, {}, "smooth"),
        ({"cv": 1}, {}, "cv"),
        ({"shuffle": False}, {}, "KFold"),
        ({"target_type": "binary"}, {}, "binary"),
        ({}, {"groups": [1, 2]}, "groups has 2 values"),
        ({}, {"groups": [1] * 300}, "two groups"),
    ],
)
def test_bad_settings_are_named(settings, arguments, message):
    with pytest.raises(HetmixError, match=message):
        TargetEncoder(**settings).fit_transform(*table("multiclass"), **arguments)
