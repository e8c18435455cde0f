"""A column that gives the target away is left out, and a strong honest one stays."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

import hetmix
from benchmarks._planted import homes
from hetmix import Schema
from hetmix._analysis.screening import screened
from hetmix._parse.frame import as_frame
from tests.tables import penguins

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RANDOM = np.random.default_rng(0)
HOMES = homes(RANDOM, 600, 12)
RENT, NOISE, LOTS = HOMES["rent"], RANDOM.normal(size=600), RANDOM.random(600)
DEAR = RENT.quantile(0.7) < RENT
EVENTS = HOMES.drop(columns="rent").assign(y=DEAR)


def leaks(table, target):
    return screened(as_frame(table), Schema.infer(table, target=target)).ignore


@pytest.mark.parametrize(
    "column",
    [
        RENT * 1.19,
        -np.log(RENT),
        RENT.round(-1),
        RENT + 3 * NOISE,
        RENT.where(LOTS < 0.4),
        DEAR,
        pd.qcut(RENT, 4, labels=list("wxyz")).astype(str),
        HOMES["age"].where(DEAR),
    ],
    ids=["taxed", "log", "rounded", "noisy", "sparse", "above", "banded", "filled if dear"],
)
def test_what_restates_a_number(column):
    assert leaks(HOMES.assign(other=column), "rent") == ["other"]


@pytest.mark.parametrize(
    "column",
    [
        DEAR.map({True: "left", False: "stayed"}),
        DEAR ^ (LOTS < 0.015),
        DEAR + 0.02 * NOISE,
        RENT,
        np.where(DEAR, RANDOM.choice(list("abc"), 600), RANDOM.choice(list("xyz"), 600)),
        DEAR * RANDOM.lognormal(size=600),
        HOMES["age"].where(DEAR & (LOTS < 0.3)),
        HOMES["age"].where(~DEAR | (LOTS < 0.3)),
        pd.Series([f"closed after call number {n}" for n in range(600)]).where(DEAR),
        DEAR * (LOTS < 0.6) * HOMES["age"],
    ],
    ids=[
        "renamed",
        "slips",
        "noisy",
        "source",
        "finer",
        "refund",
        "filled",
        "blank",
        "text",
        "some",
    ],
)
def test_what_restates_an_event(column):
    assert leaks(EVENTS.assign(other=column), "y") == ["other"]


def test_the_parts_of_a_sum_or_a_product():
    heat = 50 + 100 * LOTS
    assert leaks(HOMES.assign(heat=heat, cold=RENT - heat), "rent") == ["heat", "cold"]
    assert leaks(HOMES.assign(area=heat, per_m2=RENT / heat), "rent") == ["area", "per_m2"]


@pytest.mark.parametrize("noise", [2, 30])
def test_a_strong_honest_predictor_stays(noise):
    assert leaks(HOMES.assign(rent=100 * HOMES["rooms"] + noise * NOISE), "rent") == []


@pytest.mark.parametrize(
    "column",
    [
        DEAR * 6 + NOISE,
        DEAR ^ (LOTS < 0.1),
        HOMES["age"].where(LOTS < 0.2 + 0.5 * DEAR),
        HOMES["age"].where(DEAR | (LOTS < 0.6)),
    ],
)
def test_a_strong_honest_predictor_of_an_event_stays(column):
    assert leaks(EVENTS.assign(other=column), "y") == []


def test_real_measurements_stay():
    for load in (load_iris, load_wine, load_breast_cancer):
        assert leaks(load(as_frame=True).frame, "target") == []
    iris = load_iris(as_frame=True).frame
    assert leaks(iris.assign(target=iris["target"] == 0), "target") == []
    assert leaks(penguins(), "body_mass_g") == leaks(penguins(), "species") == []


def test_keep_brings_a_leak_back_even_into_a_written_schema(hetmix_command):
    HOMES.assign(gross=RENT * 1.19).to_csv("t.csv", index=False)
    printed = hetmix_command("analyze", "t.csv", "--target", "rent", "-o", "a").stdout
    assert 'Left out "gross": it restates "rent"' in printed
    trained = hetmix_command("train", "t.csv", "--target", "rent", "--save", "m.hetmix")
    assert 'Left out "gross": it restates "rent"' in trained.stderr
    again = hetmix.analyze("t.csv", schema="a/schema.json", keep="gross").summary
    assert again["left_out"] == {} and again["selected"][0] == "gross"


def test_titanic_is_scored_without_its_lifeboats(data_folder):
    summary = hetmix.analyze(data_folder / "titanic.csv", target="survived").summary
    assert {*summary["left_out"]} == {"name", "ticket", "cabin", "boat", "body"}
    assert "filled in" in summary["left_out"]["body"] and summary["group"] is None
    assert summary["prediction"]["score"] == pytest.approx(0.855, abs=0.015)


def test_text_that_names_the_class_is_left_to_the_user():
    notes = [f"deal was {'won' if won else 'lost'} after {n} days" for n, won in enumerate(DEAR)]
    warnings = hetmix.analyze(EVENTS.assign(note=notes), target="y").summary["warnings"]
    assert any('One word in column "note" tells "y"' in warning for warning in warnings)


@pytest.mark.parametrize(
    ("labels", "leaks"), [(["good", "bad"], []), (["alive", "dead"], ["Time"])]
)
def test_a_time_beside_a_status_is_follow_up_only_if_the_status_is_an_event(labels, leaks):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"Status": labels * 100, "Time": random.integers(1, 11, 200) * 6})
    assert (
        list(hetmix.find_leaks(table.assign(age=random.normal(size=200)), "Status").index) == leaks
    )


def test_blanks_that_settle_few_rows_cost_no_column():
    random = np.random.default_rng(0)
    vigour = random.normal(size=900)
    grade = pd.cut(vigour + random.normal(size=900), [-9, -1, 0, 1, 9], labels=list("wxyz"))
    is_blank = (grade == "w") & (random.random(900) < 0.3)
    table = pd.DataFrame({"vigour": np.where(is_blank, np.nan, vigour), "grade": grade.astype(str)})
    with pytest.warns(hetmix.HetmixWarning, match="is blank nearly all have one value"):
        assert hetmix.analyze(table, target="grade", n_clusters=1).summary["selected"] == ["vigour"]
