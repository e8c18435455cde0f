"""What FuzzyRoughSelector finds in planted tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix.select import FuzzyRoughSelector
from tests.tables import independent, planted

SUPERVISED = ["dependency", "entropy", "combination_entropy"]
RELATIONS = ["hu", "wang", "yuan", "zhang"]


def flipped(y, share, seed=9):
    return y ^ (np.random.default_rng(seed).random(len(y)) < share)


def chosen(table, y=None, n="auto", **options):
    return FuzzyRoughSelector(n, **options).fit(table, y).order_.tolist()


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("criterion", SUPERVISED)
def test_planted_columns_are_found_in_any_order_and_units(criterion, relation):
    table = independent(800, 1)
    y = flipped((table["normal"] + 1.5 * (table["two"] == "a") > 0.75).to_numpy(), 0.1)
    other = table.assign(normal=table["normal"] * -1e-9 + 1e-6).iloc[:, ::-1]
    for form in (table, other):
        assert {*chosen(form, y, 2, criterion=criterion, relation=relation)} == {"normal", "two"}


@pytest.mark.parametrize("criterion", SUPERVISED)
@pytest.mark.parametrize("second", ["flat", "normal"])
def test_a_pair_that_matters_only_together(criterion, second):
    table = independent(600, 2)
    y = flipped(((table["two"] == "a") ^ (table[second] > table[second].median())).to_numpy(), 0.1)
    assert chosen(table, y, criterion=criterion, keep=["two"]) == ["two", second]
    assert chosen(table, y, criterion=criterion, keep=[second]) == [second, "two"]


@pytest.mark.parametrize("criterion", SUPERVISED)
def test_a_signal_of_four_levels_beats_noise_of_thirty(criterion):
    table = independent(300, 3)[["many", "normal"]]
    table.insert(0, "signal", np.random.default_rng(0).choice(list("abcd"), 300))
    y = flipped((table["signal"] < "c").to_numpy(), 0.1)
    model = FuzzyRoughSelector(criterion=criterion).fit(table, y)
    assert model.get_support().tolist() == [True, False, False]


def test_the_published_criteria_fail_under_label_noise_and_the_defaults_do_not():
    table = independent(150, 4)[["two", "many"]]
    y = flipped((table["two"] == "a").to_numpy(), 0.35)
    assert chosen(table, y, 1, adjust=False) == ["many"]
    assert chosen(table, y, 1) == ["two"]
    plain = FuzzyRoughSelector(1, criterion="dependency", n_neighbors=1, adjust=False, keep="two")
    assert plain.fit(table, y).gains_[0] == 0
    assert "1 of them brought no gain" in plain.stop_reason_


@pytest.mark.parametrize("criterion", SUPERVISED)
@pytest.mark.parametrize("strong", ["two", "flat"])
def test_a_copy_of_a_chosen_column_is_passed_over(criterion, strong):
    table = independent(400, 5)
    cause = table["two"] == "a" if strong == "two" else table["flat"] > 0.5
    y = (3 * cause + table["normal"] > 1.5).to_numpy() + (table["normal"] > 1).to_numpy() * 1
    found = chosen(table.assign(copy=table[strong]), y, 2, criterion=criterion)
    assert {*found} == {strong, "normal"}


@pytest.mark.parametrize("criterion", SUPERVISED)
def test_a_numeric_target_and_a_wild_value(criterion):
    table = independent(600, 6)
    y = table["normal"] ** 2 + 3 * table["flat"]
    table.loc[0, "flat"] = 1e12
    assert {*chosen(table, y, criterion=criterion)} == {"normal", "flat"}


def test_a_missing_value_can_be_the_signal():
    table = independent(300, 7)
    y = np.arange(300) % 3 == 0
    assert chosen(table.assign(flat=table["flat"].mask(y)), y) == ["flat"]


@pytest.mark.parametrize("relation", ["hu", "yuan", "zhang"])
def test_without_a_target_noise_is_left_out(relation):
    table = pd.concat([planted(300, missing=0.03)[0], independent(300, 8)], axis=1)
    forwards, backwards = (
        FuzzyRoughSelector(3, relation=relation).fit(form) for form in (table, table.iloc[:, ::-1])
    )
    assert {*forwards.order_} < {*table.columns[:5]}
    assert_allclose(forwards.gains_, backwards.gains_[::-1], atol=1e-5)
    assert {*chosen(table, relation=relation)} <= {*table.columns[:5]}


def test_noise_alone_is_said_to_be_noise():
    with pytest.warns(HetmixWarning, match="no better than chance"):
        assert len(chosen(independent(500, 9), np.arange(500) % 2)) == 1


def test_rows_of_a_group_do_not_vouch_for_each_other():
    random, patient = np.random.default_rng(0), np.arange(1000) // 10
    y = (random.random(100) < 0.5)[patient]
    table = pd.DataFrame(
        {"street": pd.Categorical(patient), "sign": flipped(y, 0.25), "id": patient}
    )
    assert chosen(table, y, 1, schema=Schema(ignore=["id"])) == ["street"]
    assert chosen(table, y, schema=Schema(group="id")) == ["sign"]


def test_the_radius_is_searched():
    table = independent(600, 10)[["flat", "two"]]
    stripes = (table["flat"] * 10).astype(int) % 2
    model = FuzzyRoughSelector(1, radius="search").fit(table, stripes)
    assert (model.radius_, len(model.cv_scores_)) == (0.05, 1)
    assert FuzzyRoughSelector(relation="yuan", radius=[0.5, 8]).fit(table, stripes).radius_ == 8


@pytest.mark.parametrize("width", [2, 12])
def test_a_vector_is_one_feature(width):
    random, table = np.random.default_rng(0), independent(400, 11)
    y = random.random(400) < 0.5
    names = [f"image{index}" for index in range(width)]
    table[names] = random.normal(size=(400, width)) + 2 * y[:, None]
    assert chosen(table, y, 1, schema=Schema(vectors={"scan": "image"})) == names


def test_free_text_and_dates_can_be_chosen():
    table, y = independent(300, 13), np.arange(300) % 2
    notes = [f"{('sharp chest pain', 'routine visit')[k]} no {i}" for i, k in enumerate(y)]
    notes = pd.Series(notes).mask(table["flat"] < 0.1)
    assert chosen(table.assign(note=notes), y, schema=Schema(text=["note"])) == ["note"]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * y + 300 * table["flat"], "D")
    assert chosen(table.assign(seen=dates), y, 1) == ["seen"]


def test_a_large_table_is_sampled_and_says_so():
    table = independent(900, 12)
    y = table["flat"] > 0.5
    with pytest.warns(HetmixWarning, match="a sample of 300 of the 900"):
        assert FuzzyRoughSelector(2, max_samples=300).fit(table, y).order_[0] == "flat"


@pytest.mark.parametrize("criterion", [*SUPERVISED, "mutual_information"])
def test_a_table_the_size_of_adult_is_not_sampled(criterion):
    assert FuzzyRoughSelector()._most_rows(criterion, 14) >= 48_842


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "gini"}, "criterion must be one of"),
        ({"criterion": "entropy"}, "requires y"),
        ({"radius": 0}, "radius must be a number above 0"),
        ({"radius": []}, "radius must be a number"),
        ({"radius": 2, "relation": "hu"}, "at most 1"),
        ({"radius": None}, "'search'"),
        ({"n_neighbors": 2.5}, "n_neighbors"),
        ({"keep": ["nromal"]}, 'Did you mean "normal"'),
        ({"keep": ["two", "flat"], "n_features_to_select": 1}, "keep names 2 features"),
        ({"keep": {"two"}}, "keep must be a list"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(HetmixError, match=message):
        FuzzyRoughSelector(**options).fit(independent(30, 0))
