"""The occurrence space, its kernels and its moments."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hetmix import HetmixError, Schema
from hetmix._space.factory import occurrence_space
from hetmix._space.kernels import add_interpolated, add_rows
from hetmix._space.knots import natural_knots
from hetmix._space.moments import Moments
from hetmix._stream.summaries import Distribution
from hetmix._table.training_data import fit_rows
from hetmix.encode import OccurrenceEncoder
from tests.encode.tables import RICH, rich
from tests.tables import in_batches, planted, six_rows


def test_the_surveys_patient():
    degrees = ["high school", "Bachelor", "PhD"]
    schema = Schema(nominal={"sex": ["male", "female"]}, ordinal={"degree": degrees})
    incomes = [0, 10_000, 20_000, 30_000, 90_000]
    X = pd.DataFrame({"sex": "female", "degree": "Bachelor", "income": incomes})
    patient = pd.DataFrame({"sex": ["male"], "degree": ["PhD"], "income": [18_000]})
    encoded = OccurrenceEncoder(n_bins=4, schema=schema).fit(X).transform(patient)
    assert_allclose(encoded, [[1, 0, 1, 1, 1, 1, 0.8, 0, 0]])


@pytest.mark.parametrize(("power", "floor"), [(1, 0.001), (0.5, 0.1), (0, 0.5)])
def test_inverse_probability_weighting_is_its_formula(power, floor):
    X, weights = planted(missing=0.05)[0], np.random.default_rng(0).random(240)
    plain = OccurrenceEncoder().fit(X, sample_weight=weights).transform(X)
    shares = np.average(plain, axis=0, weights=weights)
    encoder = OccurrenceEncoder("inverse_probability", power=power, floor=floor)
    encoded = encoder.fit(X, sample_weight=weights).transform(X)
    assert_allclose(encoder.occurrence_, shares)
    assert_allclose(encoded, plain * np.maximum(shares, floor) ** -power)
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoded), X)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mostly_zero_column_spends_its_bins_on_the_rest(sign):
    gains = sign * np.append(np.zeros(9200), np.random.default_rng(0).lognormal(8, 1, 800))
    codes = OccurrenceEncoder().fit_transform(gains[:, None])
    assert codes.shape[1] == 8
    inside = ((codes > 0) & (codes < 1)).sum(0)
    assert np.sort(inside)[1] > 90


def test_adults_capital_gain_gets_its_bins(data_folder):
    gains = pd.read_csv(data_folder / "adult.csv", usecols=["capital-gain"])
    assert OccurrenceEncoder().fit_transform(gains).shape[1] == 8


def test_missing_values_and_unseen_levels():
    sizes = pd.Categorical(list("ssml"), list("sml"), ordered=True)
    X = pd.DataFrame({"c": list("aaab"), "r": sizes, "x": [0, 0, 0, 4]})
    new = pd.DataFrame({"c": [None, "z"], "r": [None, "xl"], "x": [None, 99]})
    expected = [[0.75, 0.25, 1, 0.5, 0.25, 0.25], [0, 0, 0, 0.5, 0.25, 1]]
    assert_allclose(OccurrenceEncoder().fit(X).transform(new), expected)
    flagged = OccurrenceEncoder().fit_transform(X.reindex(range(5)))
    assert_allclose(flagged[-1], [0, 0, 1, 1, 0.5, 0.25, 1, 0.25, 1])


def test_rare_levels_share_a_coordinate_and_ranks_join():
    X = pd.DataFrame({"c": list("aaaabbbcde"), "r": range(10)})
    encoder = OccurrenceEncoder(max_categories=3, schema=Schema(ordinal=["r"])).fit(X)
    names = ["c=a", "c=b", "c=(other)", "r>=0", "r>=4", "r>=7"]
    assert encoder.get_feature_names_out().tolist() == names
    assert encoder.transform(X).sum(0).tolist() == [4, 3, 3, 10, 6, 3]


def test_sparse_equals_dense():
    X = planted(missing=0.05)[0]
    encoded = OccurrenceEncoder(sparse_output=True).fit_transform(X)
    assert_array_equal(encoded.toarray(), OccurrenceEncoder().fit_transform(X))


def test_batches_equal_memory():
    X = planted(missing=0.05)[0].sort_values("city", ignore_index=True)
    whole, batched = (
        OccurrenceEncoder("inverse_probability"),
        OccurrenceEncoder("inverse_probability"),
    )
    batched.fit(in_batches(X, [0, 1, 100, 230]))
    assert_allclose(batched.transform(X), whole.fit_transform(X))


def test_batches_of_many_distinct_numbers_nearly_equal_memory():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=40_000)})
    batched = OccurrenceEncoder().fit(in_batches(X, [0, 10_000, 25_000]))
    assert_allclose(batched.transform(X), OccurrenceEncoder().fit_transform(X), atol=0.02)


@pytest.mark.parametrize("bad", [np.zeros((1, 2)), np.full((1, 7), np.nan), [["a"] * 7]])
def test_inverse_transform_checks_its_input(bad):
    with pytest.raises(HetmixError, match="inverse_transform takes"):
        OccurrenceEncoder().fit(six_rows()).inverse_transform(bad)


@given(st.integers(2, 200), st.integers(1, 4), st.integers(0, 99))
def test_kernels_equal_numpy(n_knots, width, seed):
    random = np.random.default_rng(seed)
    knots, codebook = np.sort(random.normal(size=n_knots)), random.normal(size=(n_knots + 2, width))
    values, out = np.concatenate([random.normal(0, 2, 20), knots]), np.ones((21 + n_knots, 6))
    add_interpolated(out, 1, np.append(values, np.nan), knots, codebook)
    expected = np.transpose([np.interp(values, knots, line[:-2]) for line in codebook.T])
    expected = np.pad(np.vstack([expected, codebook[-1]]), ((0, 0), (1, 5 - width)))
    assert_allclose(out - 1, expected, atol=1e-9)
    codes, out = random.integers(-2, n_knots, 30, dtype=np.int32), np.ones((30, width + 2))
    add_rows(out, 2, codes, codebook)
    assert_allclose(out - 1, np.pad(codebook[codes], ((0, 0), (2, 0))), atol=1e-12)


@pytest.mark.parametrize("natural", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_moments_and_projections_equal_the_dense_matrix(natural, is_weighted, monkeypatch):
    monkeypatch.setattr("hetmix._space.moments._SHORT", 100)  # one half is counted, one multiplied
    X, random = rich(240, missing=0.05)[0].join(planted(missing=0.05)[0]), np.random.default_rng(0)
    X["many"], weights = random.integers(30, size=240).astype(str), random.random(240)
    rows = fit_rows(X, RICH, weights if is_weighted else None)
    space, table = (
        occurrence_space(rows, n_bins=4, max_levels=9, natural=natural),
        rows.tables.first(),
    )
    space = type(space)(tuple(b.with_codebook(b.codebook * 3 - 1) for b in space.blocks))
    dense = space.transform(table)
    halves = [Moments.of(space, table.take(part)) for part in (slice(0, 70), slice(70, 240))]
    moments = halves[0].merge(halves[1])
    assert_allclose(moments.mean, np.average(dense, axis=0, weights=table.weights), atol=1e-12)
    assert_allclose(moments.covariance, np.cov(dense.T, aweights=table.weights, ddof=0), atol=1e-11)
    assert_allclose(space.sums(table), table.row_weights() @ dense, atol=1e-10)
    matrix = random.normal(size=(space.width, 3))
    assert_allclose(space.project(table, matrix), dense @ matrix, atol=1e-10)
    plain = occurrence_space(rows, n_bins=4, max_levels=9, natural=natural).transform(table)
    assert_allclose(dense, plain * 3 - 1, atol=1e-12)


@given(st.integers(0, 99))
def test_natural_knots_are_the_best_k_means(seed):
    values = np.sort(np.random.default_rng(seed).normal(size=12))
    splits = (np.split(values, cuts) for cuts in combinations(range(1, 12), 2))
    best = min(splits, key=lambda parts: sum(len(part) * part.var() for part in parts))
    assert_allclose(natural_knots(Distribution.of(values), 3), [part.mean() for part in best])
