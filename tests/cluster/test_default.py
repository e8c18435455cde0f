"""The mixture that refines the embedding's clusters, and what `analyze` says of them."""

import html
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import hetmix
from benchmarks import _planted_clusters as made
from hetmix.cluster import EmbeddingClustering
from hetmix.cluster._mixture.model import SufficientStatistics, _regularised_covariances

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.fixture
def random(monkeypatch):
    monkeypatch.setattr("hetmix.cluster._stability.N_RESAMPLES", 3)
    return np.random.default_rng(0)


def fit(table, n_clusters="auto"):
    return EmbeddingClustering(n_clusters, algorithm="auto").fit(table)


def test_covariances_follow_friedmans_formula(random):
    classes = [random.normal(size=(n, 3)) @ random.normal(size=(3, 3)) for n in (10, 40)]
    means = np.array([rows.mean(0) for rows in classes])
    products = np.array([rows.T @ rows for rows in classes])
    sums = SufficientStatistics(np.array([10.0, 40.0]), None, None, None, 0, products)
    plain = [np.cov(rows.T, bias=True) for rows in classes]
    pooled = 0.2 * plain[0] + 0.8 * plain[1]
    halfway = ((10 * plain[0] + 3 * pooled) / 13 + pooled) / 2
    expected = 0.75 * halfway + 0.25 * np.diag(halfway.diagonal())
    assert_allclose(_regularised_covariances(sums, means, 1)[0], expected)


def test_classes_that_lie_across_the_main_direction_are_found(random):
    truth = random.integers(2, size=400)
    size = random.normal(0, 1.5, (400, 1))
    table = size + random.normal(0, 0.4, (400, 4)) + np.outer(truth, [1.5, -1.5, 1.5, -1.5])
    assert adjusted_rand_score(truth, fit(table, 2).labels_) > 0.95


def test_a_few_strong_labels_outvote_many_weak_ones(random):
    truth, side = random.integers(2, size=(2, 1000))
    strong = truth[:, None] ^ (random.random((1000, 4)) < 0.05)
    is_tilted = random.random((1000, 40)) < 0.12
    weak = np.where(is_tilted, (truth & side)[:, None], random.integers(2, size=(1000, 40)))
    model = fit(pd.DataFrame(np.where(np.c_[strong, weak], "yes", "no")), 2)
    weights = model._mixture.coding.weights
    assert weights[:4].min() > 3 * np.median(weights[4:])
    assert adjusted_rand_score(truth, model.labels_) > 0.93


def test_blanks_count_once_and_only_where_they_go_with_values(random):
    table, truth = made.classes(random, 2, apart=2.5, n_labels=2)
    is_untested = (truth == 1) & (random.random(600) < 0.9)
    for name in ("test", "retest"):
        table[name] = np.where(is_untested, np.nan, random.normal(size=600))
    table["x0"] = table["x0"].mask(random.random(600) < 0.3)
    model = fit(table, 2)
    assert model._mixture.coding.blanks == ("test",)
    without = fit(table.drop(columns=["test", "retest"]), 2)
    assert adjusted_rand_score(truth, model.labels_) > adjusted_rand_score(truth, without.labels_)


def test_the_estimator_and_analyze_agree_and_a_saved_model_too(random, tmp_path):
    table = made.classes(random, n_rows=200)[0].mask(random.random((200, 8)) < 0.05)
    model = fit(table)
    assert_array_equal(hetmix.analyze(table).rows["cluster"], model.labels_)
    hetmix.save(model, tmp_path / "model.hetmix")
    assert_allclose(hetmix.load(tmp_path / "model.hetmix").transform(table), model.transform(table))


def animals(random, by_sex):
    species, sex = random.integers(2, size=(2, 400))
    shifts = np.outer(species, [6, -6, 6, -6]) + np.outer(sex, [by_sex] * 4)
    table = pd.DataFrame(random.normal(shifts), columns=list("abcd"))
    return table.assign(**{"the sex": np.where(sex, "male", "female")}), species, sex


def test_the_report_gives_the_settings_for_a_second_division(random):
    table, species, sex = animals(random, 2.5)
    analysis = hetmix.analyze(table, n_clusters=2)
    assert adjusted_rand_score(species, analysis.rows["cluster"]) == 1
    second = analysis.summary["second_division"]
    weights = {second["column"]: second["weight"]}
    again = hetmix.analyze(table, n_clusters=second["n_clusters"], column_weights=weights)
    assert adjusted_rand_score(sex, again.rows["cluster"]) > 0.95
    flag = shlex.quote(f"the sex={second['weight']}")
    assert f"--clusters 2 --column-weight {flag}" in html.unescape(
        html.unescape(analysis._repr_html_())
    )


def test_a_label_that_nothing_follows_is_no_second_division(random):
    assert hetmix.analyze(animals(random, 0)[0], n_clusters=2).summary["second_division"] is None


@pytest.mark.parametrize(
    ("kind", "weights", "sizes"),
    [("sampling", (1.8, 0.2), [360, 40]), ("frequency", (9, 1), [1800, 200])],
)
def test_shares_sizes_and_means_use_the_row_weights(random, kind, weights, sizes):
    side = np.arange(400) % 2
    table = pd.DataFrame(random.normal(5 * side[:, None], size=(400, 4)), columns=list("abcd"))
    table["w"] = np.array(weights)[side]
    analysis = hetmix.analyze(table, weight="w", weight_kind=kind, n_clusters=2)
    clusters = analysis.tables["clusters"]
    assert_allclose(clusters["share"], [0.9, 0.1])
    assert clusters["rows"].tolist() == [200, 200]
    assert analysis.summary["cluster_sizes"] == sizes
    assert "(90%)" in analysis._repr_html_()
    overall = analysis.profiles.query("column == 'a'")["overall"].iloc[0]
    assert overall == pytest.approx(np.average(table["a"], weights=table["w"]))
