import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hetmix import Schema
from hetmix._stream.stream import merge_all
from hetmix._stream.summaries import EXACT_POINTS, Distribution, RowCount
from hetmix._table.sample import sample_rows
from hetmix._table.training_data import fit_rows
from tests.tables import in_batches, planted

SHARES = np.linspace(0, 1, 21)
numbers = st.lists(st.floats(-1e6, 1e6) | st.sampled_from([0.0, 1.0, np.nan]), max_size=60)


@given(numbers, numbers)
def test_small_sketches_merge_exactly(first, second):
    both = np.array([*first, *second, 2.5])
    merged = Distribution.of(np.array(first)).merge(Distribution.of(np.array([*second, 2.5])))
    assert_array_equal(merged.values, np.unique(both[~np.isnan(both)]))
    assert merged.missing == np.isnan(both).sum()
    shares = np.arange(9) / 8
    assert_array_equal(
        merged.quantiles(shares), np.nanquantile(both, shares, method="inverted_cdf")
    )
    assert_allclose(merged.mean_and_sd(), [np.nanmean(both), np.nanstd(both)], atol=1e-6)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_large_sketches_stay_small_and_close(is_sorted):
    random = np.random.default_rng(0)
    values = np.where(random.random(200_000) < 0.3, 0, random.lognormal(size=200_000))
    values = np.sort(values) if is_sorted else values
    sketch = merge_all(map(Distribution.of, np.split(values, 10)))
    assert len(sketch.values) <= EXACT_POINTS
    assert (sketch.values[-1], sketch.weights[0]) == (values.max(), (values == 0).sum())
    ranks = [(values <= value).mean() for value in sketch.quantiles(SHARES[7:])]
    assert_allclose(ranks, SHARES[7:], atol=0.002)


@pytest.mark.parametrize("unit", [1, 1e200])
@pytest.mark.parametrize("n_batches", [1, 25])
def test_the_mean_and_sd_of_a_heavy_tail_are_exact(n_batches, unit):
    values = np.sort(np.random.default_rng(0).lognormal(0, 2.5, 50_000))
    weights = np.arange(50_000) % 3 * 1.0
    for row_weights in (None, weights):
        cuts = np.split(np.arange(50_000), n_batches)
        parts = (
            Distribution.of(unit * values[c], None if row_weights is None else row_weights[c])
            for c in cuts
        )
        mean = np.average(values, weights=row_weights)
        sd = np.sqrt(np.average((values - mean) ** 2, weights=row_weights))
        assert_allclose(merge_all(parts).mean_and_sd(), [unit * mean, unit * sd], rtol=1e-10)


def test_weights_count_as_repeats():
    values, weights = np.array([3, 1, np.nan, 2, 9.0]), np.array([2, 1, 3, 4, 0])
    weighted, repeated = (
        Distribution.of(values, weights * 1.0),
        Distribution.of(values.repeat(weights)),
    )
    assert_array_equal([weighted.values, weighted.weights], [repeated.values, repeated.weights])
    assert weighted.missing == 3


def test_the_effective_size():
    assert RowCount.of(3, np.array([1.0, 2, 3]), are_frequencies=True).effective == 6
    for unit in (0.1, 1, 1000):
        assert RowCount.of(3, unit * np.array([1.0, 2, 3])).effective == pytest.approx(36 / 14)


@given(st.sets(st.integers(1, 239), max_size=4))
def test_batches_give_the_same_layout_and_sample(cuts):
    table = planted(missing=0.1)[0].sort_values("city")
    whole, cut = (
        fit_rows(data, Schema()) for data in (table, in_batches(table, [0, *sorted(cuts)]))
    )
    assert cut.layout.schema == whole.layout.schema
    samples = [sample_rows(rows.tables, 50, seed=1) for rows in (whole, cut)]
    for name in table:
        assert_array_equal(cut.distributions[name].weights, whole.distributions[name].weights)
        assert_array_equal(samples[0][name], samples[1][name])


def test_a_sample_is_drawn_from_the_whole_table():
    tables = fit_rows(np.arange(20_000.0)[:, None], Schema()).tables
    drawn = sample_rows(tables, 2000, seed=0)["x0"]
    assert len(set(drawn)) == 2000
    assert np.abs(np.bincount((drawn // 2000).astype(int)) - 200).max() < 50
    assert set(drawn) != set(sample_rows(tables, 2000, seed=1)["x0"])


def test_rows_too_light_to_move_the_total_still_count():
    values = np.arange(20_000.0)
    weights = np.where(values < 19_990, 1.0, 1e-30)
    mean, _ = Distribution.of(values, weights).mean_and_sd()
    assert mean == pytest.approx(19_989 / 2)
