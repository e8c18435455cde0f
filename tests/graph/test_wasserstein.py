from itertools import permutations

import numpy as np
import ot
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from hetmix import HetmixWarning, Schema
from hetmix._stream.summaries import Distribution
from hetmix._table.training_data import fit_rows
from hetmix.graph import _contingency, _wasserstein
from hetmix.graph._cells import CellCodes, rank_cuts
from hetmix.graph._nodes import NODE_BINS, fit_nodes, node_space
from hetmix.graph._transport_kernels import _absolute_deviation
from hetmix.graph._wasserstein import WassersteinGraph
from tests.tables import planted


def ground_cost(values):
    """The distance between rows: of mean ranks, 1 between labels, 1/2 from median to missing."""
    if values.dtype != float:
        return (values[:, None] != values) * 1.0
    is_missing = np.isnan(values)
    ranks = (stats.rankdata(values, nan_policy="omit") - 0.5) / np.sum(~is_missing)
    ranks[is_missing] = np.nanquantile(ranks, 0.5, method="inverted_cdf")
    return np.abs(ranks[:, None] - ranks) + 0.5 * (is_missing[:, None] != is_missing)


def adjusted_dependence(given_values, values):
    """(D - D₀) / (D₁ - D₀) by linear programming, with D₀ from every subset of the rows."""
    cost, n = ground_cost(values), len(values)

    def moved(rows):
        return ot.emd2(np.array(rows) / sum(rows), np.full(n, 1 / n), cost) * sum(rows) / n

    codes = pd.factorize(given_values, use_na_sentinel=False)[0]
    cells = [codes == code for code in set(codes)]
    observed = sum(map(moved, cells))
    chance = sum(np.mean([moved(rows) for rows in set(permutations(cell))]) for cell in cells)
    return max(observed - chance, 0) / (cost.mean() - chance)


COLUMNS = {
    "labels": np.array(list("aaabbcc")),
    "flag": np.array(list("xxxyyyy")),
    "ties": np.array([1.0, 1, 1, 5, 9, 9, 50]),
    "missing": np.array([np.nan, np.nan, 3, 2, 2, 1, 0]),
}


@pytest.mark.parametrize(("first", "second"), list(permutations(COLUMNS, 2)))
def test_weights_match_an_optimal_transport_library(first, second):
    s, t = COLUMNS[first], COLUMNS[second]
    graph = WassersteinGraph(None, n_bins=8).fit(pd.DataFrame({"s": s, "t": t})).graph_
    expected = (adjusted_dependence(s, t) + adjusted_dependence(t, s)) / 2
    assert expected > 0.1
    assert graph.weights[0, 1] == pytest.approx(expected, abs=1e-9)


@given(st.integers(2, 3000), st.floats(0, 1), st.floats(0, 1))
def test_the_mean_deviation_is_the_hypergeometric_one(n, p, q):
    marked, drawn = round(n * p), round(n * q)
    counts = np.arange(n + 1)
    expected = stats.hypergeom.pmf(counts, n, marked, drawn) @ np.abs(counts - marked * drawn / n)
    found = _absolute_deviation(float(n), marked / n, drawn / n)[0]
    assert found == pytest.approx(expected, rel=0.004, abs=1e-9)


def test_it_finds_dependence_of_any_shape_and_signs_only_trends():
    random = np.random.default_rng(0)
    x, angle, noise, *errors = random.normal(size=(8, 1000))
    ward = random.integers(4, size=1000)
    table = pd.DataFrame(
        {
            "x": x,
            "u_shape": x**2 + 0.3 * errors[0],
            "falling": -np.exp(x + 0.3 * errors[1]),
            "ward": np.array(list("dacb"))[ward],
            "by_mean": ward + errors[2],
            "by_spread": np.where(ward < 2, 0.2, 3) * errors[3],
            "angle": angle,
            "only_missing": np.where(angle > 0, np.nan, errors[4]),
            "noise": noise,
        }
    )
    graph = WassersteinGraph().fit(table).graph_
    assert graph.connected_components() == [
        list(table)[a:b] for a, b in [(0, 3), (3, 6), (6, 8), (8, 9)]
    ]
    signs = graph.edges().set_index(["source", "target"])["sign"]
    pairs = [("x", "u_shape"), ("x", "falling"), ("ward", "by_mean"), ("ward", "by_spread")]
    assert signs[pairs].tolist() == [0, -1, 0, 0]


def test_columns_that_determine_each_other_weigh_one():
    x = np.random.default_rng(0).normal(size=400)
    codes = np.arange(400) % 50
    table = pd.DataFrame(
        {"x": x, "exp": np.exp(x), "a": codes.astype(str), "b": (-codes).astype(str)}
    )
    edges = WassersteinGraph().fit(table).graph_.edges()
    assert_allclose(edges["weight"], [1, 1])


@pytest.mark.parametrize("n_rows", [40, 300, 3000])
def test_shuffled_columns_have_no_edges_whatever_their_levels(n_rows):
    random = np.random.default_rng(n_rows)
    columns = {}
    for copy in range(5):
        for n_levels in (2, 5, 20, 60, 500):
            columns[f"even{n_levels}_{copy}"] = random.integers(n_levels, size=n_rows).astype(str)
        is_rare = random.random((3, n_rows)) < 0.02
        columns[f"zipf{copy}"] = random.zipf(1.5, n_rows).astype(str)
        columns[f"flag{copy}"] = is_rare[0]
        columns[f"mostly_zero{copy}"] = random.lognormal(size=n_rows) * is_rare[1]
        columns[f"rare_levels{copy}"] = (random.integers(20, size=n_rows) * is_rare[2]).astype(str)
        columns[f"number{copy}"] = random.normal(size=n_rows)
    table = pd.DataFrame(columns)
    assert WassersteinGraph().fit(table).graph_.edges().empty
    if n_rows == 3000:  # without the test, the correction alone leaves next to nothing
        weights = WassersteinGraph(None).fit(table.filter(like="even")).graph_.weights
        assert weights.max() < 0.05


def test_theta_is_the_covariance_of_the_nodes_scaled_to_the_weight():
    table = planted(missing=0.05)[0][["city", "size", "smoker"]]
    model = WassersteinGraph().fit(table)
    graph, space = model.graph_, model.graph_._space
    covariance = np.cov(space.transform(model._read(table)).T)
    for s, t in permutations(range(3), 2):
        cells = space.slices[s], space.slices[t]
        expected = covariance[cells] / np.linalg.norm(covariance[cells]) * graph.weights[s, t]
        assert_allclose(graph.theta.toarray()[cells], expected, atol=1e-12)


def blocks_of_columns(n_columns, size):
    random = np.random.default_rng(0)
    shared = random.normal(size=(300, n_columns // size)).repeat(size, axis=1)
    table = pd.DataFrame(shared + 0.3 * random.normal(size=shared.shape)).add_prefix("x")
    return table.assign(**{name: table[name] > 0 for name in table.columns[::3]})


def test_screening_in_several_passes_finds_the_same_graph(monkeypatch, no_warnings):
    table = blocks_of_columns(80, 4).assign(constant=1)
    expected = WassersteinGraph().fit(table).graph_
    monkeypatch.setattr(_wasserstein, "_MAX_PAIRS", 100)
    monkeypatch.setattr(_contingency, "_COUNTS_AT_ONCE", 2000)
    found = WassersteinGraph().fit(table).graph_
    assert len(found.edges()) == 20 * 6
    assert_allclose(found.weights, expected.weights, atol=1e-12)
    assert_allclose(found.theta.toarray(), expected.theta.toarray(), atol=1e-12)


def test_screening_says_when_it_may_have_cost_edges(monkeypatch):
    monkeypatch.setattr(_wasserstein, "_MAX_PAIRS", 100)
    with pytest.warns(HetmixWarning, match="only its 20 likeliest neighbours"):
        graph = WassersteinGraph().fit(blocks_of_columns(60, 30)).graph_
    assert list(map(len, graph.connected_components())) == [30, 30]


@given(st.lists(st.floats(-1e300, 1e300) | st.just(0.0), min_size=1), st.integers(2, 9))
def test_no_bin_is_empty_and_few_values_keep_their_own(values, n_bins):
    values = np.array(values)
    cuts = rank_cuts(Distribution.of(values), n_bins)
    assert np.bincount(np.searchsorted(cuts, values), minlength=len(cuts) + 1).all()
    n_distinct = len(np.unique(values))
    assert len(cuts) == n_distinct - 1 if n_distinct <= n_bins else len(cuts) < n_bins


@pytest.mark.parametrize("is_weighted", [False, True])
def test_pairs_are_counted_as_a_histogram_counts_them(is_weighted):
    random, sizes = np.random.default_rng(0), np.array([3, 2, 5, 40, 4, 7, 1])
    codes = random.integers(sizes[:, None], size=(7, 900)).astype(np.uint8)
    weights, pairs = random.random(900) if is_weighted else None, np.array(np.triu_indices(7, 1))
    tables = _contingency.PairTables.of(
        CellCodes(codes, weights), np.append(0, sizes.cumsum()), *pairs
    )
    expected = [
        np.histogram2d(*codes[pair], [np.arange(n + 1) for n in sizes[pair]], weights=weights)[0]
        for pair in pairs.T
    ]
    assert_allclose(tables.counts, np.concatenate(expected, axis=None))


def test_nodes_are_the_same_with_and_without_their_covariance():
    parts = (planted(9000, seed=seed, missing=0.05)[0].add_suffix(str(seed)) for seed in range(9))
    table = pd.concat(parts, axis=1)
    table.insert(3, "day", pd.date_range("2001-01-01", periods=9000))
    rows = fit_rows(table, Schema())
    assert table.shape[1] > 40
    for block, expected in zip(
        node_space(rows).blocks, fit_nodes(rows, NODE_BINS).space.blocks, strict=True
    ):
        assert (block.column, block.suffixes) == (expected.column, expected.suffixes)
        offsets = block.codebook - expected.codebook  # the error in the mean, the same in each row
        assert_allclose(offsets - offsets[0], 0, atol=1e-11)
        assert_allclose(offsets[0], 0, atol=1e-3)
