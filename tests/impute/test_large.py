"""What the chained imputer does with many rows, and the steps that make those quick."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hetmix._parse import as_frame
from hetmix.impute import ChainedImputer, fitted_quality
from hetmix.impute._gaussian import by_pattern, fill_unknown
from hetmix.impute._trees import Growth, Targets, Tree, leaves_of

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
N_ROWS = 24_000


@pytest.fixture(scope="module")
def large():
    """`noisy` and `wavy` have errors of SD 1 and 0.02."""
    random = np.random.default_rng(0)
    x, z = random.uniform(-2, 2, (2, N_ROWS))
    real = pd.DataFrame({"x": x, "z": z, "noisy": x + random.normal(size=N_ROWS)})
    real["wavy"] = np.sin(3 * x) * np.cos(3 * z) + random.normal(0, 0.02, N_ROWS)
    holed = real.mask((random.random(real.shape) < 0.1) & [False, False, True, True])
    return SimpleNamespace(real=real, holed=holed, model=ChainedImputer().fit(holed))


def errors_of(model, table):
    frame = as_frame(table)
    return fitted_quality(model, frame, model._read(frame), use_outcomes=False)


def test_noisy_columns_get_few_trees_and_detailed_ones_small_leaves(large):
    misses = (large.model.transform(large.holed) - large.real)[large.holed.isna()]
    assert misses["noisy"].std() < 1.04 and misses["wavy"].std() < 0.1
    noisy, wavy = large.model._conditionals[:2]
    assert len(noisy.trees) == 8 and len(wavy.trees) == 25


def test_the_check_on_spare_rows_gives_the_true_errors(large, monkeypatch):
    monkeypatch.setattr(ChainedImputer, "fit", None)
    errors = errors_of(large.model, large.holed)
    misses = (large.model.transform(large.holed) - large.real)[large.holed.isna()]
    assert_allclose(errors.loc[["noisy", "wavy"], "error"], misses[["noisy", "wavy"]].std(), 0.2)
    assert_allclose(errors["plain"], large.real.std()[errors.index], 0.1)


def test_spare_rows_teach_neither_the_trees_nor_a_lookup(monkeypatch):
    monkeypatch.setattr("hetmix.impute._base._MAX_CELLS", 3 * 21_000)  # so the fit takes a sample
    random = np.random.default_rng(1)
    is_single = random.random(N_ROWS) < 0.15
    codes = np.where(is_single, 100 + np.arange(N_ROWS), random.integers(100, size=N_ROWS))
    table = pd.DataFrame({"code": codes * 1.0, "price": random.normal(size=2 * N_ROWS)[codes]})
    table["noise"] = random.normal(size=N_ROWS)
    model = ChainedImputer(6, schema={"interval": list(table)}).fit(table)
    assert len(model._spare_rows) and "determines" in model.rules_[0]
    # Only the price of a code that no other row has is unknown.
    assert errors_of(model, table).loc["price", "error"] == pytest.approx(0.15**0.5, rel=0.25)


def test_a_column_that_few_rows_have_is_learned_from_all_of_them():
    random = np.random.default_rng(2)
    table = pd.DataFrame(random.normal(size=(60_000, 2)), columns=["x", "z"])
    truth = 3 * table["x"] + random.normal(0, 0.1, len(table))
    table["rare"] = truth.where(table.index % 500 == 0)
    model = ChainedImputer(6).fit(table)
    assert len(model._conditionals[0].response.targets.slots) > 100
    is_usual = table["x"].abs() < 1.5
    assert (model.transform(table)["rare"] - truth)[is_usual].std() < 0.3


def test_a_rule_that_only_a_late_row_breaks_is_not_kept():
    kind = np.arange(5000) % 7
    table = pd.DataFrame({"kind": kind.astype(str), "size": (kind // 3).astype(str)})
    table["x"] = np.random.default_rng(0).normal(size=5000)
    assert ChainedImputer(1).fit(table).rules_ == ['"kind" determines "size"']
    table.loc[4998, "size"] = "2"
    assert ChainedImputer(1).fit(table).rules_ == []


@pytest.mark.parametrize("is_sorted", [False, True])
def test_rows_that_share_a_factor_get_their_own_conditional_means(is_sorted):
    random = np.random.default_rng(0)
    root = random.normal(size=(7, 7))
    covariance = root @ root.T + np.eye(7)
    is_unknown = random.random((300, 7)) < 0.4
    is_unknown = is_unknown[by_pattern(is_unknown)] if is_sorted else is_unknown
    x = random.normal(size=(300, 7))
    expected = x.copy()
    for row, u in zip(expected, is_unknown, strict=True):
        row[u] = covariance[u][:, ~u] @ np.linalg.solve(covariance[~u][:, ~u], row[~u])
    fill_unknown(x, is_unknown, np.linalg.inv(covariance))
    assert_allclose(x, expected, atol=1e-10)


@pytest.mark.parametrize("growth", [Growth(4, 1), Growth(4, 3, 16), Growth(4, 30, 64)])
@pytest.mark.parametrize("min_rows", [0, 100])
def test_a_tree_gives_the_mean_of_the_rows_in_each_leaf(growth, min_rows):
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 3)).astype(np.float32)
    labels = random.integers(20, size=(600, 1))
    targets = Targets(labels, np.ones((600, 1)), 20)
    rows = np.arange(600)
    tree = Tree.grown(features, targets, rows, np.arange(3), growth, random).pruned(min_rows)
    leaves = leaves_of([tree], features, rows)[0]
    means = np.zeros((600, 20))
    tree.add_means(means, leaves, targets)
    expected = pd.DataFrame(np.eye(20)[labels[:, 0]]).groupby(leaves).transform("mean")
    assert len(set(leaves)) > 4
    assert_allclose(means, expected)


def test_a_few_outliers_do_not_settle_the_blend():
    random = np.random.default_rng(3)
    table = pd.DataFrame(random.normal(size=(12_000, 2)), columns=["x", "spiky"])
    table.loc[:2, "spiky"] = 500
    assert len(ChainedImputer(12).fit(table)._conditionals[0].trees) == 12


def test_a_sparse_column_is_learned_beside_full_ones(monkeypatch):
    monkeypatch.setattr("hetmix.impute._learning_rows.MAX_ROWS", 100)
    monkeypatch.setattr("hetmix.impute._learning_rows.N_CHECKED_ROWS", 10)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 26))).add_prefix("x")
    table["x0"] += 50
    table.loc[6:, "x0"] = np.nan
    filled = ChainedImputer(n_estimators=2, random_state=0).fit_transform(table)
    assert filled["x0"].mean() == pytest.approx(table["x0"].mean(), abs=1)
