import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kmodes import kprototypes
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score

from hetmix import HetmixError, load, save
from hetmix.cluster import OCIL, EntropyWeightedKMeans, KPrototypes, WeightedKMeans
from hetmix.metrics import silhouette_score
from tests.tables import in_batches, planted, six_rows

NUMBERS, LABELS = ["age", "income"], ["city", "smoker"]


def mixed(n_rows=200, **options):
    return planted(n_rows, **options)[0][NUMBERS + LABELS]


def terms(table, centres, gamma):
    """The dissimilarity by row, cluster and column, with NaN for missing values."""
    parts = []
    for name in table:
        values, centre_values = table[name].to_numpy()[:, None], centres[name].to_numpy()
        if name in NUMBERS:
            parts.append((values - centre_values) ** 2 / table[name].var(ddof=0))
        else:
            parts.append(np.where(pd.isna(values), np.nan, gamma * (values != centre_values)))
    return np.stack(parts, -1)


def overall_terms(table, gamma):
    centre = pd.DataFrame([{**table[NUMBERS].mean(), **table[LABELS].mode().iloc[0]}])
    return terms(table, centre, gamma)[:, 0]


def with_noise(seed=0, n_rows=600):
    """Two telling columns among ten that tell nothing."""
    random = np.random.default_rng(seed)
    groups = random.integers(2, size=n_rows)
    table = pd.DataFrame(random.normal(size=(n_rows, 7))).add_prefix("noise")
    return table.assign(
        rare=random.random(n_rows) < 0.02,
        label=random.choice(list("abc"), n_rows),
        sparse=np.where(random.random(n_rows) < 0.9, np.nan, random.normal(size=n_rows)),
        x=groups + random.normal(0, 0.15, n_rows),
        c=np.array(["u", "v"])[groups],
    ), groups


@settings(max_examples=15)
@given(seed=st.integers(0, 99), k=st.sampled_from([1, 3, 5, 9]), gamma=st.floats(0.1, 4))
def test_k_prototypes_follows_the_formula(seed, k, gamma):
    table, weights = mixed(seed=seed, missing=0.05), {"age": 2, "city": 3}
    model = KPrototypes(k, gamma=gamma, column_weights=weights, n_init=1, random_state=0)
    centres = model.fit(table).cluster_centers_
    if centres.notna().all(axis=None):
        expected = np.nan_to_num(terms(table, centres, gamma)) @ [2, 1, 3, 1]
        assert_allclose(model.transform(table), expected, atol=1e-9)
        assert model.inertia_ == pytest.approx(expected.min(1).sum())
    assert_allclose(centres[NUMBERS], table[NUMBERS].groupby(model.labels_).mean())
    for label, cities in table.city.dropna().groupby(model.labels_[table.city.notna()]):
        assert centres.city[label] in set(cities.mode())


@pytest.mark.parametrize("seed", range(4))
def test_the_same_start_reaches_kmodes_cost(seed):
    random = np.random.default_rng(seed)
    numbers, codes = random.normal(size=(300, 3)), random.integers(4, size=(300, 3))
    numbers = (numbers - numbers.mean(0)) / numbers.std(0)
    cells = np.hstack([numbers, codes])
    peer = kprototypes.KPrototypes(5, init=[numbers[:5].copy(), codes[:5]], n_init=1, gamma=1.25)
    peer.fit(cells, categorical=[3, 4, 5])
    model = KPrototypes(5, gamma=1.25, init=cells[:5], schema={"nominal": ["x3", "x4", "x5"]})
    assert model.fit(cells).inertia_ <= peer.cost_ * (1 + 1e-12)


def test_a_start_with_equal_centres_is_repaired():
    assert set(KPrototypes(init=six_rows().iloc[[0] * 4]).fit_predict(six_rows())) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ("Cao", "table of centres"),
        (six_rows()[:3], "3 rows, but n_clusters is 2"),
        (six_rows()[:2].assign(c="z"), 'no level "z"'),
        (six_rows()[:2][["x"]], 'init: .* "c"'),
    ],
)
def test_bad_starts_are_named(init, message):
    with pytest.raises(HetmixError, match=message):
        KPrototypes(2, init=init).fit(six_rows())


def test_a_model_with_given_centres_can_be_saved(tmp_path):
    model = KPrototypes(init=six_rows().iloc[[0, 5]].to_dict("list")).fit(six_rows())
    save(model, tmp_path / "model.hetmix")
    assert_array_equal(load(tmp_path / "model.hetmix").predict(six_rows()), model.labels_)


def test_an_unseen_level_matches_nothing_and_a_missing_value_adds_nothing():
    model = KPrototypes(2, random_state=0).fit(six_rows())
    unseen, blank = model.transform(pd.DataFrame({"x": [1, 1], "c": ["z", None]}))
    assert_allclose(unseen - blank, 0.5)


def test_ranks_count_as_numbers():
    table = planted()[0]
    ranked, numbered = table, table.assign(size=table["size"].cat.codes)
    first, second = (KPrototypes(3, random_state=0).fit(t) for t in (ranked, numbered))
    assert_allclose(first.transform(ranked), second.transform(numbered))
    assert first.cluster_centers_["size"].tolist() == ["small", "medium", "large"]


def test_scores_are_gower_silhouettes():
    table = planted(missing=0.05)[0]
    model = KPrototypes(max_clusters=4, random_state=0).fit(table)
    assert model.scores_[3] == pytest.approx(silhouette_score(table, model.labels_))


@pytest.mark.parametrize("cls", [KPrototypes, WeightedKMeans, EntropyWeightedKMeans, OCIL])
def test_a_large_table_is_finished_on_all_rows_also_in_batches(cls):
    table = mixed(70_000, missing=0.02)
    whole = cls(3, n_init=1, tol=0, random_state=0).fit(table)
    means = table[NUMBERS].groupby(whole.labels_).mean()
    assert_allclose(whole.cluster_centers_[NUMBERS], means)
    assert whole.inertia_ == pytest.approx(whole.transform(table).min(1).sum())
    batched = cls(3, n_init=1, tol=0, random_state=0).fit(in_batches(table, [0, 9000]))
    assert_array_equal(batched.predict(table), whole.labels_)
    assert batched.inertia_ == pytest.approx(whole.inertia_, rel=1e-9)


@pytest.mark.parametrize("beta", [1.5, 2, 6])
def test_weighted_k_means_follows_the_formula(beta):
    table = mixed(missing=0.05)
    model = WeightedKMeans(3, beta=beta, tol=0, random_state=0).fit(table)
    parts = np.nan_to_num(terms(table, model.cluster_centers_, 2))
    totals = np.nansum(overall_terms(table, 2), axis=0)
    left = parts[np.arange(200), model.labels_].sum(0) + totals.max() - totals + totals.mean()
    weights = 1 / ((left[:, None] / left) ** (1 / (beta - 1))).sum(1)
    assert_allclose(model.column_weights_, weights)
    assert_allclose(model.transform(table), parts @ (4 * weights) ** beta)


def test_entropy_weighted_k_means_follows_the_formula():
    table = mixed(missing=0.05)
    model = EntropyWeightedKMeans(3, temperature=0.7, tol=0, random_state=0).fit(table)
    typical = np.nanmean(overall_terms(table, 2), axis=0)
    parts, tau = terms(table, model.cluster_centers_, 2), 0.7 * typical.mean()
    parts = np.where(np.isnan(parts), typical, parts)
    means = np.array([parts[model.labels_ == c, c].mean(0) for c in range(3)])
    weights = softmax((typical - means) / tau, axis=1)
    assert_allclose(model.column_weights_, weights)
    divergences = entropy(weights, softmax(typical / tau), axis=1)
    assert_allclose(model.transform(table), 4 * ((parts * weights).sum(2) + tau * divergences))


@pytest.mark.parametrize("even", [WeightedKMeans(3, beta=1e9), EntropyWeightedKMeans(3)])
def test_even_weights_give_the_clusters_of_k_prototypes(even):
    if isinstance(even, EntropyWeightedKMeans):
        even.set_params(temperature=1e9)
    expected = KPrototypes(3, gamma=2, random_state=0).fit_predict(mixed())
    assert_array_equal(even.set_params(random_state=0).fit_predict(mixed()), expected)


@pytest.mark.parametrize("cls", [WeightedKMeans, EntropyWeightedKMeans])
def test_telling_columns_outweigh_noise_even_if_it_is_rare_or_sparse(cls):
    table, groups = with_noise()
    model = cls(2, random_state=0).fit(table.assign(constant=1))
    assert adjusted_rand_score(model.labels_, groups) == 1
    weights = pd.DataFrame(np.atleast_2d(model.column_weights_), columns=[*table, "constant"])
    assert_allclose(weights.sum(axis=1), 1)
    assert (weights[["x", "c"]].min(axis=1) > 1.5 * weights.iloc[:, :10].max(axis=1)).all()
    assert (weights.constant == 0).all()


def test_each_cluster_finds_its_own_columns():
    points = np.random.default_rng(0).uniform(-1, 1, (400, 4))
    points[:250, :2] = 0.8 + points[:250, :2] / 50
    points[250:, 2:] = 0.8 + points[250:, 2:] / 50
    weights = EntropyWeightedKMeans(2, random_state=0).fit(points).column_weights_.to_numpy()
    assert weights[0, :2].min() > weights[0, 2:].max()
    assert weights[1, 2:].min() > weights[1, :2].max()


def test_ocil_follows_the_formula():
    table = mixed(missing=0.05)
    model = OCIL(3, tol=0, random_state=0).fit(table)
    squares = np.nansum(terms(table, model.cluster_centers_, 1)[..., :2], axis=2)
    entropies = {c: entropy(table[c].value_counts()) / table[c].nunique() for c in LABELS}
    similarity = softmax(-squares / 2, axis=1)
    for name in LABELS:
        shares = pd.crosstab(table[name], model.labels_, normalize="columns")
        weight = 2 * entropies[name] / sum(entropies.values())
        similarity += weight * shares.reindex(table[name]).fillna(0).to_numpy()
    assert_allclose(model.transform(table), 1 - similarity / 3)
