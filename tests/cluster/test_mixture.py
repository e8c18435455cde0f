import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from benchmarks import _planted_clusters as made
from benchmarks.mixture_speed import peer
from hetmix import HetmixError
from hetmix.cluster import MixtureClustering
from hetmix.cluster._mixture.joint_normal import JointNormal, incomplete_rows
from hetmix.cluster._mixture.kernels import add_log_densities, add_sums


def blanked(values, random, share=0.2):
    return np.where(random.random(values.shape) < share, np.nan, values)


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(1, 700))
def test_the_kernels_follow_their_formulas(seed, n_rows):
    random = np.random.default_rng(seed)
    numbers, slots = (
        blanked(random.normal(size=(2, n_rows)), random),
        random.integers(5, size=(3, n_rows)),
    )
    means, sds, logs = (
        random.normal(size=(4, 2)),
        random.uniform(0.5, 2, (4, 2)),
        -random.random((4, 5)),
    )
    terms, log_densities = (
        np.dstack([means, 0.5 / sds**2, norm.logpdf(0, 0, sds)]),
        np.zeros((4, n_rows)),
    )
    add_log_densities(numbers, slots.astype(np.uint32), terms, logs, log_densities)
    expected = np.nansum(norm.logpdf(numbers, means[..., None], sds[..., None]), 1)
    assert_allclose(log_densities, expected + logs[:, slots].sum(1))

    shares, moments, counts = random.random((4, n_rows)), np.zeros((4, 2, 3)), np.zeros((5, 4))
    add_sums(numbers, slots.astype(np.uint32), shares, moments, counts)
    powers = [~np.isnan(numbers), np.nan_to_num(numbers), np.nan_to_num(numbers) ** 2]
    assert_allclose(moments, np.dstack([shares @ power.T for power in powers]), atol=1e-10)
    assert_allclose(counts, np.eye(5)[slots].sum(0).T @ shares.T)


@settings(max_examples=10)
@given(st.integers(0, 999), st.booleans())
def test_a_covariance_integrates_missing_numbers_out(seed, is_shared):
    random = np.random.default_rng(seed)
    rows, means = blanked(random.normal(size=(12, 3)), random, 0.4), random.normal(size=(2, 3))
    covariances = np.array([np.cov(random.normal(size=(3, 9))) for _ in means])
    shares = random.random((2, 12))
    incomplete = incomplete_rows(np.isnan(rows.T))
    normal = JointNormal.of(rows.T, incomplete, means, covariances[0] if is_shared else covariances)
    sums = np.zeros((2, 3))
    products = np.zeros((2, 3, 3))
    for (c, i), share in np.ndenumerate(shares):
        covariance = covariances[0 if is_shared else c]
        has = ~np.isnan(rows[i])
        observed = covariance[np.ix_(has, has)]
        log = multivariate_normal.logpdf(rows[i, has], means[c, has], observed) if has.any() else 0
        assert normal.logs[c, i] == pytest.approx(log, abs=1e-9)
        slopes = covariance[:, has] @ np.linalg.inv(observed)
        filled = means[c] + slopes @ (rows[i] - means[c])[has]
        sums[c] += share * filled
        products[c] += share * (np.outer(filled, filled) + covariance - slopes @ covariance[has])
    for actual, expected in zip(normal.sums(shares), (sums, products), strict=True):
        assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("missing", [0, 0.15])
def test_it_reaches_the_likelihood_of_stepmix(missing):
    pytest.importorskip("stepmix")
    random = np.random.default_rng(0)
    table = made.classes(random, apart=2.5)[0]
    table = table.mask(random.random(table.shape) < missing)
    other, cells = peer(table, 3, 2)
    model = MixtureClustering(3, tol=1e-8).fit(table)
    assert model.log_likelihood_ / len(table) == pytest.approx(
        other.fit(cells).score(cells), abs=1e-3
    )
    ours, theirs = model.predict_proba(table), other.predict_proba_class(cells)
    assert_allclose(np.sort(ours), np.sort(theirs), atol=0.02)
    assert_allclose(ours.max(1), model.confidence_)


def test_scores_are_the_log_density_in_the_tables_units():
    random = np.random.default_rng(0)
    values = np.r_[random.normal(100, 5, 300), random.normal(200, 10, 100)]
    model = MixtureClustering(2).fit(values[:, None])
    parts = [
        np.log(len(v) / 400) + norm.logpdf(values, v.mean(), v.std())
        for v in np.split(values, [300])
    ]
    assert_allclose(model.score_samples(values[:, None]), logsumexp(parts, axis=0), atol=0.02)


def test_the_density_of_a_skewed_number_with_a_spike_adds_up():
    random = np.random.default_rng(0)
    amounts = random.lognormal(3, 1, 1000) * (np.arange(1000) % 4 > 0)
    model, grid = MixtureClustering(1).fit(amounts[:, None]), np.geomspace(0.001, 20_000, 4000)
    density = np.exp(model.score_samples(grid[:, None]))
    assert np.trapezoid(density, grid) == pytest.approx(0.75, abs=0.02)
    plain = norm.logpdf(np.log(present := amounts[amounts > 0]), 3, 1) - np.log(present)
    expected = plain.sum() + 750 * np.log(0.75) + 250 * np.log(0.25)
    assert model.log_likelihood_ == pytest.approx(expected, abs=15)


def test_a_shared_covariance_takes_no_correlation_for_classes():
    random = np.random.default_rng(0)
    truth = np.arange(500) % 2
    rows = (
        random.normal(size=(500, 1))
        + random.normal(0, 0.45, (500, 4))
        + np.outer(truth, [4, -1, 0, 0])
    )
    model = MixtureClustering(covariance="shared", max_clusters=4, n_init=4, tol=1e-8).fit(rows)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    other = GaussianMixture(2, covariance_type="tied", tol=1e-8, random_state=0).fit(rows)
    assert model.log_likelihood_ / 500 == pytest.approx(other.score(rows), abs=2e-3)
    assert MixtureClustering(max_clusters=4).fit(rows).n_clusters_ == 4
    with pytest.raises(HetmixError, match="no column_weights for numbers"):
        MixtureClustering(2, covariance="shared", column_weights={"x0": 2}).fit(rows)


def test_tags_are_answers_of_yes_or_no():
    table, truth = made.yes_no_classes(np.random.default_rng(0), n_rows=200)
    ticked = [", ".join(["any", *table.columns[row == "yes"]]) for row in table.to_numpy()]
    model = MixtureClustering(2, schema={"tags": ["ticked"]}).fit(pd.DataFrame({"ticked": ticked}))
    assert adjusted_rand_score(model.labels_, MixtureClustering(2).fit_predict(table)) == 1
    assert adjusted_rand_score(model.labels_, truth) > 0.9
    assert model.profiles_["trait"].str.fullmatch(r"has x\d").all()


def test_the_command_writes_names_and_confidences(hetmix_command):
    table, truth = made.classes(np.random.default_rng(0), n_rows=200)
    table.assign(note=truth * 10.5).to_csv("t.csv", index=False)
    flags = "--method mixture --min-clusters 3 --column-weight x0=2 --describe note"
    printed = hetmix_command("cluster", "t.csv", "-o", "out.csv", *flags.split())
    rows = pd.read_csv("out.csv")
    assert list(rows) == ["row", "cluster", "confidence", "cluster_name", "typicality"]
    assert adjusted_rand_score(truth, rows["cluster"]) > 0.85
    assert all(name in printed.stdout + printed.stderr for name in rows["cluster_name"].unique())
