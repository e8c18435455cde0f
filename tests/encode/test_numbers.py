"""Bins, piecewise-linear, one-blob and periodic codes, against formulas and peers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hetmix import HetmixError, HetmixWarning
from hetmix.encode import BinEncoder, OneBlobEncoder, PeriodicEncoder, PiecewiseLinearEncoder

EVERY = [BinEncoder(), PiecewiseLinearEncoder(), OneBlobEncoder(), PeriodicEncoder(random_state=0)]


def column(values):
    return pd.DataFrame({"x": values})


def skewed(n_rows=400, seed=0):
    return np.random.default_rng(seed).lognormal(size=(n_rows, 2))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("n_rows", [400, 403])
def test_bins_agree_with_scikit_learn(strategy, n_rows):
    X, new = skewed(n_rows), skewed(seed=1) * 2
    ours, peer = BinEncoder(5, strategy=strategy), KBinsDiscretizer(5, strategy=strategy)
    if "quantile_method" not in peer.get_params():
        pytest.skip("this scikit-learn interpolates its quantiles")
    peer.set_params(quantile_method="averaged_inverted_cdf")
    assert_array_equal(ours.fit_transform(X), peer.fit_transform(X).toarray())
    assert_allclose(list(ours.bin_edges_.values()), list(peer.bin_edges_))
    assert_array_equal(ours.transform(new), peer.transform(new).toarray())
    middles = peer.inverse_transform(peer.transform(new))
    assert_allclose(ours.inverse_transform(ours.transform(new)), middles)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_tree_bins_are_those_of_a_decision_tree(task):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(600, 1)), random.uniform(0.5, 2, 600)
    y = np.sin(3 * x[:, 0]) + random.normal(0, 0.5, 600)
    y = {"binary": y > 0, "multiclass": np.digitize(y, [-0.5, 0.5]), "regression": y}[task]
    tree = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    nodes = tree(max_leaf_nodes=7, min_weight_fraction_leaf=0.01).fit(x, y, weights).tree_
    edges = BinEncoder(7, strategy="tree").fit(x, y, weights).bin_edges_["x0"]
    assert_allclose(edges[1:-1], np.sort(nodes.threshold[nodes.feature >= 0]), atol=1e-6)


def test_tree_bins_stop_when_the_target_is_explained_and_skip_missing_values():
    X = column([*range(100), np.nan])
    encoder = BinEncoder(strategy="tree").fit(X, X["x"] > 30)
    assert encoder.get_feature_names_out().tolist() == ["x[0, 30.5)", "x[30.5, 99]", "x=(missing)"]
    with pytest.raises(HetmixError, match="requires y"):
        encoder.fit(X)


def test_a_mostly_zero_column_keeps_useful_bins():
    X = column(np.append(np.zeros(930), np.arange(1, 71)))
    assert BinEncoder(8).fit_transform(X).sum(0).tolist() == [930, *[10] * 7]
    assert len(PiecewiseLinearEncoder(8).fit(X).bin_edges_["x"]) == 9


def test_agreement_with_rtdl():
    torch, rtdl = pytest.importorskip("torch"), pytest.importorskip("rtdl_num_embeddings")
    X = skewed(401)  # each quantile is then a value of the column, however it is defined
    tensor = torch.tensor(X)
    ours, bins = PiecewiseLinearEncoder(8).fit(X), rtdl.compute_bins(tensor, 8)
    assert_allclose(list(ours.bin_edges_.values()), np.array(bins))
    assert_allclose(ours.transform(X), rtdl.PiecewiseLinearEncoding(bins)(tensor), atol=1e-5)

    y = np.sin(X).sum(1)
    settings = {"tree_kwargs": {"min_weight_fraction_leaf": 0.01}, "regression": True}
    bins = rtdl.compute_bins(tensor, 6, y=torch.tensor(y), **settings)
    ours = PiecewiseLinearEncoder(6, strategy="tree").fit(X, y)
    assert_allclose(list(ours.bin_edges_.values()), np.array(bins), rtol=1e-5)

    waves, peer = PeriodicEncoder(4).fit(X), rtdl.PeriodicEmbeddings(2, n_frequencies=4, lite=True)
    peer.periodic.weight.data = torch.tensor(np.array(list(waves.frequencies_.values())))
    expected = peer.periodic(torch.tensor(stats.zscore(X))).detach().flatten(1)
    assert_allclose(waves.transform(X), expected, atol=1e-9)


@given(st.lists(st.none() | st.floats(-1e6, 1e6).map(lambda x: round(x, 3)), min_size=1))
def test_piecewise_linear_codes_invert(values):
    X = column(np.array(values, dtype=float))
    for handle_missing in ("auto", "nan"):
        encoder = PiecewiseLinearEncoder(handle_missing=handle_missing)
        assert_allclose(encoder.inverse_transform(encoder.fit_transform(X)), X, atol=1e-6)


def test_a_constant_column_contributes_nothing():
    encoder = PiecewiseLinearEncoder().fit(column([3.0] * 4))
    assert encoder.transform(column([3.0, 9.0])).tolist() == [[0], [0]]


@pytest.mark.parametrize(("kernel", "law"), [("gaussian", stats.norm), ("laplace", stats.laplace)])
def test_one_blob_is_the_kernels_mass_in_each_bin(kernel, law):
    x = np.random.default_rng(0).uniform(10, 50, 30)
    edges = np.linspace(10, 50, 6)
    encoded = OneBlobEncoder(kernel=kernel, bandwidth=0.7, edges=edges).fit_transform(column(x))
    open_edges = [-np.inf, *edges[1:-1], np.inf]
    assert_allclose(encoded, np.diff(law.cdf(open_edges, x[:, None], 0.7 * 8)), atol=1e-12)


def test_one_blob_tells_two_values_apart():
    low, high = OneBlobEncoder().fit_transform(column([0, 1]))
    assert low[0] > 0.8 > 0.2 > high[0]


def test_a_known_period_wraps():
    X = pd.DataFrame({"hour": [0, 6, 24, 30], "kg": [1, 2, 3, 4]})
    codes = PeriodicEncoder(2, period={"hour": 24}).fit_transform(X)
    assert_allclose(codes[:, :4], [[1, 1, 0, 0], [0, -1, 1, 0]] * 2, atol=1e-12)
    assert not np.allclose(codes[0, 4:], codes[2, 4:])


@pytest.mark.parametrize("encoder", EVERY, ids=repr)
def test_the_rules_for_missing_values(encoder):
    X, blank = column(skewed()[:, 0]), column([np.nan])
    fitted = clone(encoder).fit(X)
    mean = fitted.transform(X).mean(0)
    assert np.isnan(fitted.transform(blank)).all()
    assert_allclose(fitted.set_params(handle_missing="impute").fit(X).transform(blank)[0], mean)
    with_missing_code = pd.concat([X, blank])
    stand_in = mean * (not isinstance(encoder, BinEncoder))
    assert_allclose(clone(encoder).fit_transform(with_missing_code)[-1], [*stand_in, 1])
    plain = clone(encoder).set_params(handle_missing="nan").fit_transform(with_missing_code)
    assert plain.shape[1] == len(mean)
    assert np.isnan(plain).all(1).tolist() == [False] * len(X) + [True]


@pytest.mark.parametrize("encoder", EVERY, ids=repr)
@pytest.mark.parametrize("values", [[np.nan] * 2, [-1e300, 0, 1e300], [1, 1 + 2e-16], [5e-324, 0]])
def test_extreme_columns_give_finite_codes(encoder, values):
    for strategy in ["quantile", "uniform"] if hasattr(encoder, "strategy") else [None]:
        fitted = clone(encoder).set_params(**{"strategy": strategy} if strategy else {})
        codes = fitted.fit_transform(column(values))
        assert np.isfinite(codes).all()
        assert codes.shape[1] == len(fitted.get_feature_names_out())


def test_text_that_spells_numbers_is_not_taken_for_levels():
    assert BinEncoder(2).fit_transform(column(["1", "2", "30", "40"])).shape == (4, 2)
    with pytest.raises(HetmixError, match='"72 kg" is not a number'):
        BinEncoder().fit(column(["61", "80", "72 kg"]))
    with pytest.warns(HetmixWarning, match="the table has none"):
        BinEncoder().fit(column(["a", "b"]))


@pytest.mark.parametrize("edges", [[1], [2, 1], [0, np.inf], "abc", {"y": [0, 1]}, [[0, 1]]])
def test_bad_edges_are_refused(edges):
    with pytest.raises(HetmixError, match="edges"):
        BinEncoder(edges=edges).fit(column([1, 2]))
