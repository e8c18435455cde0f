"""Whether there are clusters, where they lie, and what must not make any."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import hetmix
from benchmarks import _planted_clusters as made
from benchmarks._data import FOLDER, load
from benchmarks._planted import as_labels
from hetmix.cluster import EmbeddingClustering
from hetmix.cluster._verdict.copula import _hidden_correlations
from hetmix.cluster._verdict.kernels import split_in_turn
from hetmix.cluster._verdict.valley_test import valley_p_value

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.fixture
def random(monkeypatch):
    monkeypatch.setattr("hetmix.cluster._stability.N_RESAMPLES", 3)
    return np.random.default_rng(0)


def fit(table, **params):
    """The clusterer of `analyze`."""
    return EmbeddingClustering(algorithm="auto", **params).fit(table)


def long_classes(random):
    truth = random.integers(2, size=500)
    return random.normal(size=(500, 1)) + random.normal(0, 0.5, (500, 4)) + np.outer(
        truth, [2, -2, 0, 0]
    ), truth


def classes_in_a_logarithm(random):
    truth = random.integers(2, size=600)
    return made.cloud(random, 600).assign(spend=random.lognormal(3 * truth, 0.5)), truth


CLASSES = {
    "skip pattern": made.skip_pattern,
    "one column": made.one_column_classes,
    "one column beside a factor": lambda random: made.one_column_classes(random, 0.5),
    "correlated noise": lambda random: made.classes(random, 5, n_correlated=4),
    "close and unequal": lambda random: made.classes(
        random, 4, apart=2.5, smallest=1 / 6, n_noise=12
    ),
    "yes and no": made.yes_no_classes,
    "long": long_classes,
    "logarithm": classes_in_a_logarithm,
}


@pytest.mark.parametrize("name", CLASSES)
def test_classes_are_found(random, name):
    table, truth = CLASSES[name](random)
    model = fit(table)
    assert model.has_clusters_ and model.method_ == "mixture"
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert_allclose(model.predict_proba(table).max(1), model.confidence_)


@pytest.mark.parametrize("name", list(CLASSES)[:4])
def test_the_embedding_alone_finds_them_too(random, name):
    table, truth = CLASSES[name](random)
    assert adjusted_rand_score(truth, EmbeddingClustering().fit_predict(table)) > 0.88


def test_a_column_with_groups_counts_beside_other_classes(random):
    table, truth = made.classes(random, 2)
    side = random.integers(2, size=600)
    assert (
        adjusted_rand_score(2 * truth + side, fit(table.assign(s=random.normal(7 * side))).labels_)
        > 0.9
    )


def test_more_clusters_than_there_are_divide_them_by_other_columns(random):
    table, truth = made.one_column_classes(random, 0.5)
    model = fit(table, min_clusters=4)
    assert model.method_ == "kmeans" and np.bincount(model.labels_).min() > 100
    assert pd.crosstab(model.labels_, truth).max(axis=1).sum() > 0.98 * len(table)
    assert np.ptp(model.cluster_centers_["x0"]) > 0.8


def test_each_kind_of_repetition_counts_once(random):
    table = made.skip_pattern(random, 400)[0]
    city = random.integers(9, size=400)
    table = table.assign(
        km=np.where(table["has_car"] == "yes", random.lognormal(9, 0.5, 400), 0),
        band=as_labels(table["x0"]),
        cents=(100 * table["x1"]).round(),
        city=[f"c{code}" for code in city],
        region=[f"r{code // 3}" for code in city],
    )
    repeated = fit(table, n_clusters=3).repeated_
    assert [repeated[name] for name in ("band", "cents", "region")] == ["x0", "x1", "city"]
    assert len({"has_car", "km", *(f"car{j}" for j in range(6))} - set(repeated)) == 1
    assert not fit(made.classes(random)[0], n_clusters=3).repeated_


def test_recency_parts_customers_too(random):
    table = made.recency_frequency_money(random)
    means = table.groupby(hetmix.analyze(table, n_clusters=4).rows["cluster"]).mean()
    assert np.ptp(means["recency"]) > 35 and means["money"].max() > 4 * means["money"].min()


def test_rows_do_not_cluster_by_being_blank(random):
    table, is_blank = made.missing_together(random, made.cloud(random))
    model = fit(table)
    assert not model.has_clusters_ and adjusted_rand_score(is_blank, model.labels_) < 0.02
    table, truth = made.classes(random)
    assert adjusted_rand_score(truth, fit(made.missing_together(random, table)[0]).labels_) > 0.9


def test_neither_the_arm_nor_dropping_out_shapes_a_trials_clusters(random):
    table, is_blank = made.missing_together(random, made.cloud(random, 300))
    table["arm"] = random.choice(["drug", "placebo"], 300)
    labels = hetmix.analyze(table, treatment="arm").rows["cluster"]
    assert (labels == fit(table.drop(columns="arm")).labels_).all()
    assert adjusted_rand_score(is_blank, labels) < 0.05


def german(random):
    if not (FOLDER / "german_credit.csv").exists():
        pytest.skip("German Credit is not in HETMIX_DATA")
    return made.shuffled(random, load("german_credit").X)


@pytest.mark.parametrize("make", [made.cloud, made.yes_no_cloud, made.spiked, german])
def test_one_population_is_cut_into_segments(random, make):
    for model in (fit(make(random), max_clusters=5) for _ in range(2)):
        assert not model.has_clusters_ and 3 <= model.n_clusters_ <= 5


def test_stability_and_confidence_are_shown_only_as_evidence(random):
    analysis = hetmix.analyze(made.cloud(random, 200))
    assert analysis.summary["stability"] is None and analysis.rows["confidence"].isna().all()
    assert list(analysis.tables["clusters"]) == ["cluster", "name", "rows", "share"]
    assert "no natural clusters" in analysis._repr_html_()
    analysis = hetmix.analyze(made.classes(random, n_rows=200)[0])
    assert analysis.summary["stability"] > 0.9 and analysis.rows["confidence"].mean() > 0.95
    assert "placed by a latent class mixture" in analysis._repr_html_()


def test_repeated_rows_of_people_are_no_clusters(random):
    people = made.cloud(random, 40)
    table = people.loc[people.index.repeat(12)].reset_index(names="person")
    table[["x0", "x1"]] += random.normal(0, 0.1, (480, 2))
    assert not fit(table, schema={"group": "person"}).has_clusters_


def test_hidden_correlations_survive_any_cuts(random):
    expected = np.array([[1, 0.8, -0.5], [0.8, 1, -0.3], [-0.5, -0.3, 1]])
    a, b, c = random.multivariate_normal(np.zeros(3), expected, 20_000).T
    keys = np.array(
        [
            np.where(random.random(20_000) < 0.3, np.nan, a > 0.8),
            np.maximum(b, 0),
            np.exp(c).round(),
        ]
    )
    assert_allclose(_hidden_correlations(keys), expected, atol=0.03)


def test_only_two_peaks_make_a_valley(random):
    single = [
        *made.spiked(random, 2000).iloc[:, :4].to_numpy().T,
        random.random(2000),
        random.lognormal(0, 2, 2000),
    ]
    single += [
        random.poisson(9, 2000) * 1.0,
        random.exponential(size=2000),
        random.geometric(0.1, 2000) * 1.0,
    ]
    months = random.gamma(3, 7, 2000)
    single.append(np.where(random.random(2000) < 0.9, 6 * np.ceil(months / 6), months.round()))
    assert min(map(valley_p_value, single)) > 0.05
    assert valley_p_value(random.normal(5 * (np.arange(400) % 3 == 0))) < 1e-3


def test_the_search_agrees_with_scikit_learn(random):
    points = random.normal(random.normal(0, 8, (5, 3))[np.arange(200) % 5])
    costs, silhouettes = np.zeros((2, 6))
    split_in_turn(points.T.copy(), costs, silhouettes)
    other = KMeans(5, n_init=5, random_state=0).fit(points)
    nearest, second = np.sort(cdist(points, other.cluster_centers_)).T[:2]
    assert_allclose([costs[5], silhouettes[5]], [other.inertia_, np.mean(1 - nearest / second)])


def test_copies_of_rows_are_no_clusters_and_no_edges(random):
    for n_distinct in (20, 60):
        table = pd.concat([made.cloud(random, n_distinct, rho=0)] * 10, ignore_index=True)
        summary = hetmix.analyze(table).summary
        assert not summary["has_clusters"] and len(summary["unlinked"]) >= 6


def test_numbers_with_two_modes_do_not_crowd_out_linked_classes(random):
    table, truth = made.classes(random, 2, apart=9)
    copies = [made.shuffled(random, table).add_suffix(f"~{copy}") for copy in range(3)]
    model = fit(pd.concat([table, *copies], axis=1), n_clusters=2)
    assert model.clustered_columns_ == list(table)
    assert adjusted_rand_score(truth, model.labels_) == 1
