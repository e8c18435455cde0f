"""No figure rests on fewer than five people, or can be subtracted back to one that does."""

import numpy as np
import pandas as pd
import pytest

import hetmix
from hetmix._table import fit_rows, safe_parts, with_people
from hetmix._table.copies import copy_numbers

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def typed(frame):
    return fit_rows(frame, hetmix.Schema()).tables.whole()


@pytest.mark.parametrize("seed", range(10))
def test_copies_are_found_and_chance_equals_are_not(seed):
    random = np.random.default_rng(seed)
    fine = pd.DataFrame(random.integers(0, 30, (60, 4)))
    origin = np.repeat(np.arange(60), random.choice([1, 3, 5], 60))
    assert (pd.factorize(copy_numbers(typed(fine.iloc[origin])))[0] == origin).all()
    shared = random.normal(size=(2000, 1))
    coarse = pd.DataFrame((shared + random.normal(size=(2000, 5))).round().clip(-1, 1))
    assert copy_numbers(typed(coarse)) is None


@pytest.mark.parametrize("seed", range(20))
def test_the_hidden_parts_of_a_total_hold_nobody_or_five_people(seed):
    random = np.random.default_rng(seed)
    person = random.integers(0, 40, 200)
    codes = random.choice(6, 40, p=random.dirichlet(np.ones(6)))[person]
    frame = pd.DataFrame({"person": person, "x": random.random(200)})
    table = with_people(fit_rows(frame, hetmix.Schema(group="person")).tables.whole(), "person")
    is_shown = safe_parts(table, codes, np.ones(6, bool))
    parts = [codes == code for code in np.flatnonzero(is_shown)] + [~is_shown[codes]]
    assert all(len(set(person[rows])) not in range(1, 5) for rows in parts)


def visits(seed=0):
    random, person = np.random.default_rng(seed), np.arange(60).repeat(8)
    return pd.DataFrame(
        {
            "patient": person,
            "arm": np.where(person % 2, "drug", "placebo"),
            "stage": np.select(
                [(person < 13) & ((person % 2 == 0) | (person == 1)), person < 36],
                ["late", "early"],
                "mid",
            ),
            "hiv": np.where(person == 7, "pos", "neg"),
            "cost": np.where(person == 9, 870.5, 0),
            "age": random.integers(30, 80, 60)[person],
            "score": random.normal(50, 5, 480) + 100 * (person == 1),
        }
    )


@pytest.mark.parametrize("outcome", ["number", "event"])
def test_one_person_in_a_subgroups_arm_is_not_shown(outcome):
    table = visits()
    if outcome == "event":
        table["score"] = table["score"] > 52
    roles = {"treatment": "arm", "group": "patient", "subgroups": "stage"}
    lines = hetmix.analyze(table, target="score", **roles).tables["subgroups"].set_index("level")
    key = "mean" if outcome == "number" else "events"
    assert np.isnan(lines.loc["late", [key, "estimate"]].to_numpy(float)).all()
    assert lines[key].isna().sum() == 2 and lines[f"{key}_control"].notna().all()


@pytest.mark.parametrize("group", ["patient", None])
def test_what_one_patient_has_cannot_be_subtracted_back(group):
    table = visits()
    if group is None:  # the same rows as copies
        table = table.drop(columns="patient").assign(score=table["age"] + table["patient"] / 7)
    analysis = hetmix.analyze(
        table, target="score", treatment="arm", group=group, keep=["hiv", "cost"]
    )
    baseline = analysis.tables["baseline"]
    assert "neg" not in set(baseline["level"]) and "neg (" not in analysis._repr_html_()
    assert baseline.query("column == 'cost' and arm != 'placebo'")["mean"].isna().all()
    assert not {"cost"} & set(analysis.profiles["column"])


def test_an_arm_of_three_people_is_not_reported():
    table = visits().assign(arm=lambda t: np.where(t["patient"] < 3, "drug", "placebo"))
    analysis = hetmix.analyze(table, target="score", treatment="arm", group="patient")
    assert analysis.summary["trial"] is None
    assert any("fewer than 5 people" in text for text in analysis.summary["warnings"])


def test_a_village_is_no_person():
    table = visits().assign(village=lambda t: t["patient"] % 8).drop(columns="patient")
    analysis = hetmix.analyze(table, target="score", treatment="arm", group="village")
    assert analysis.summary["trial"]["effects"] and len(analysis.profiles)


def test_a_baseline_table_of_one_value_and_of_a_flag_that_nobody_has():
    table = pd.DataFrame({"arm": list("aaab"), "x": [1.0, 2.5, 3.0, 1.5], "flag": 0})
    shown = hetmix.describe(table, by="arm")
    assert shown.loc[("x", "mean (SD)"), "b"] == "1.50 (–)"
    assert shown.loc[("flag", "0"), "Overall"] == "4 (100.0)"


@pytest.mark.parametrize("name", ["retained", "still_active", "zensiert", "died"])
def test_the_reading_of_an_event_comes_first_unless_its_name_is_plain(name):
    table = visits().assign(**{name: np.arange(480) % 3 > 0})[["score", name, "age"]]
    analysis = hetmix.analyze(table, target="score", event=name)
    first = analysis._report.sections[0].findings[0]
    assert ("is taken as the event" in first) == (name != "died")
