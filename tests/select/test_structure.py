import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix.graph import MarkovGraph
from hetmix.linear._solver.objectives import Sums
from hetmix.select._structure import problem as _structure_problem
from hetmix.select._structure.selector import StructureSelector
from hetmix.select._structure.sweep import Gains, Sweep
from tests.tables import in_batches, independent, planted

pytestmark = pytest.mark.filterwarnings("ignore:No column was chosen")


def quick(*count, **params):
    return StructureSelector(*count, n_resamples=0, **params)


def mixed(n_rows=600, seed=0):
    """A U shape, a nominal effect and a weak trend, beside a near copy and all kinds of noise."""
    random = np.random.default_rng([seed, 1])
    bend, weak, error, blur = random.normal(size=(4, n_rows))
    ward = random.integers(4, size=n_rows)
    X = independent(n_rows, seed).assign(
        copy=bend + 0.3 * blur, weak=weak, ward=ward.astype(str), bend=bend
    )
    return X, 2 * abs(bend) + 1.5 * (ward % 2) + 0.3 * weak + 0.7 * error


def sums_of(X, Y):
    X = np.column_stack([np.ones(len(X)), X])
    return Sums(X.T @ X, X.T @ Y, Y.T @ Y)


@pytest.mark.parametrize("task", ["number", "two classes", "three classes"])
def test_it_finds_the_planted_columns_and_their_count(task, no_warnings):
    X, y = mixed(1500)
    y = {"number": y, "two classes": y > 2.3, "three classes": np.digitize(y, [1.7, 3])}[task]
    selector = quick().fit(X, y)
    assert selector.order_.tolist() == ["bend", "ward", "weak"]
    assert "than chance" in selector.stop_reason_
    assert quick(5).fit(X, y).order_[:3].tolist() == ["bend", "ward", "weak"]


def test_a_duplicate_is_not_chosen_and_hides_nothing():
    X, _ = mixed()
    y = 10 * X["bend"] + X["weak"] + 0.3 * np.cos(np.arange(600))
    chosen = quick().fit(X.assign(twin=X["bend"])[["weak", "bend", "twin", "two"]], y).order_
    assert chosen.tolist() == ["bend", "weak"]


@pytest.mark.parametrize("target", ["rare class", "skewed"])
def test_noise_is_rarely_chosen(target):
    chosen = 0
    for seed in range(15):
        y = np.random.default_rng([seed, 2]).lognormal(0, 1.5, 300)
        chosen += len(
            quick().fit(independent(300, seed), y if target == "skewed" else y > 10).order_
        )
    assert chosen <= 2


def test_rows_of_a_group_are_not_independent_evidence():
    random = np.random.default_rng(0)
    patient = np.arange(60).repeat(20)
    X = pd.DataFrame(random.normal(size=(60, 12))[patient]).add_prefix("trait")
    X = X.assign(dose=random.normal(size=1200), patient=patient)
    y = 2 * X["dose"] + random.normal(size=60)[patient]
    assert len(quick(schema={"ignore": ["patient"]}).fit(X, y).order_) > 4
    assert quick(schema={"group": "patient"}).fit(X, y).order_.tolist() == ["dose"]


def test_few_groups_do_not_hide_a_clear_effect():
    X, y = mixed()
    selector = StructureSelector(schema={"group": "site"}, n_resamples=2)
    assert selector.fit(X.assign(site=np.arange(600) % 3), y).order_[:2].tolist() == [
        "bend",
        "ward",
    ]


def test_frequencies_tell_sure_columns_from_lucky_ones():
    X, y = mixed()
    X = X.drop(columns="copy")
    selector = StructureSelector(4).fit(X, y)
    often = dict(zip(X, selector.frequencies_, strict=True))
    assert often["bend"] == often["ward"] == 1
    assert often[selector.order_[3]] < 0.8
    assert selector.frequencies_.sum() == pytest.approx(4)
    without = quick(4).fit(X, y)
    assert without.frequencies_ is None
    assert without.order_.tolist() == selector.order_.tolist()


def test_without_a_target_it_covers_each_pattern_once():
    random = np.random.default_rng(0)
    factors = random.normal(size=(2, 500))
    related = {
        f"{'pq'[i % 2]}{i}": factors[i % 2] + 0.2 * random.normal(size=500) for i in range(6)
    }
    X = independent(500, 1).assign(**related)
    assert {name[0] for name in StructureSelector(2, n_resamples=2).fit(X).order_} == {"p", "q"}
    assert set(quick(6).fit(X).order_) == set(related)
    assert set(quick().fit(X).order_) < set(related)


def test_without_a_target_or_an_edge_it_says_so():
    with pytest.warns(HetmixWarning, match="No two columns depend on each other"):
        StructureSelector().fit(independent(200, 0))
    assert "Only 0 depend on another" in quick(2).fit(independent(200, 0)).stop_reason_


def test_a_wide_table_is_screened_first(monkeypatch):
    monkeypatch.setattr(_structure_problem, "_POOL", (40, 40))
    X, y = mixed()
    selector = StructureSelector(n_resamples=2).fit(X, y)
    assert selector.order_.tolist() == ["bend", "ward", "weak"]
    assert len(selector.graph_.columns) < X.shape[1]
    assert len(quick(12).fit(X, y).order_) == 12


def test_batches_give_the_same():
    X, y = mixed()
    whole, parts = (
        StructureSelector(n_resamples=4).fit(t, y) for t in (X, in_batches(X, [0, 77, 400]))
    )
    assert (whole.ranking_ == parts.ranking_).all()
    assert (parts.frequencies_[parts.get_support()] > 0.7).all()


def test_a_vector_is_kept_whole_and_text_can_be_chosen():
    X, y = mixed(400)
    X["note"] = (
        np.where(X.pop("ward").isin(["1", "3"]), "short of breath ", "feels well ") + X["two"]
    )
    schema = Schema(text=["note"], vectors={"v": ["weak", "normal"]})
    assert set(quick(3, schema=schema).fit(X, y).order_) == {"bend", "note", "weak", "normal"}


def test_the_graph_can_be_given():
    X, y = planted()
    graph = MarkovGraph().fit(X).graph_
    assert quick(graph=graph).fit(X, y).graph_ is graph
    assert_allclose(quick(graph=MarkovGraph()).fit(X).graph_.weights, graph.weights)
    with pytest.raises(HetmixError, match="graph must be"):
        quick(graph="wasserstein").fit(X, y)


def test_sweeping_is_least_squares():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(50, 6)), random.normal(size=(50, 2))
    sweep = Sweep(sums_of(X, Y), [np.arange(3), np.array([5]), np.array([3, 4])])
    sweep.take(2)
    sweep.take(1)
    errors = np.linalg.lstsq(np.column_stack([np.ones(50), X[:, 3:]]), Y)[1]
    assert sweep.residual == pytest.approx(errors.sum() / 50)


def test_penalised_gains_are_those_of_ridge_regressions():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(50, 7)), random.normal(size=(50, 2))
    X, Y, penalty = X - X.mean(0), Y - Y.mean(0), np.cov(random.normal(size=(7, 20)))
    blocks = [np.arange(2), np.array([2]), np.array([3, 4]), np.array([5, 6])]

    def explained(*places):
        used = np.concatenate([blocks[place] for place in places])
        pull = X[:, used].T @ Y / 50
        return np.vdot(pull, np.linalg.solve((X.T @ X / 50 + penalty)[used][:, used], pull))

    sweep = Sweep(sums_of(X, Y), blocks, penalty)
    sweep.take(3)
    sweep.take(0)
    expected = [explained(3, 0, place) - explained(3, 0) for place in (1, 2)]
    assert_allclose(sweep.gains(np.inf)[1:3], expected, rtol=1e-7)


def test_p_values_of_noise_are_uniform():
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        X = random.normal(size=(100, 4)) * [1, 0.5, 0.2, 0.1]
        sweep = Sweep(sums_of(X, random.normal(size=(100, 2)) * [1, 0.3]), [np.arange(4)])
        found.append(Gains.of(sweep, 0.1 * np.eye(4), 100).p_values()[0])
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_dropping_a_block_is_never_having_taken_it():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(50, 7)), random.normal(size=(50, 2))
    X[:, 3] = X[:, 0] - X[:, 1]  # two blocks share a direction
    blocks = [np.arange(2), np.array([2, 3]), np.array([4]), np.array([5, 6])]

    def swept(*places):
        sweep = Sweep(sums_of(X, Y), blocks)
        for place in places:
            sweep.take(place)
        return sweep

    for place, _, whole in swept(0, 1, 2).each_dropped(lambda place: place):
        found, expected = whole(), swept(*{0, 1, 2} - {place})
        assert found.rank == expected.rank
        assert_allclose(found.cross, expected.cross, atol=1e-9)
        assert_allclose(found.errors, expected.errors, atol=1e-9)
