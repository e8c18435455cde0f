"""People with several rows are found from the data, and districts stay features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetmix
from benchmarks._data import FOLDER
from benchmarks._planted import homes, mixed, visits
from hetmix import Schema
from hetmix._parse import as_frame
from hetmix._schema.groups.evidence import ComparedColumns
from hetmix._schema.queries import held_out
from tests.tables import penguins

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
SPELLINGS = {
    "codes": lambda number: f"K-{number:03}",
    "from 1": lambda number: number + 1,
    "scattered": lambda number: 10_000 + number * 7919 % 9973,
    "words": lambda number: "".join("bakelodimu"[int(digit)] for digit in f"{number:03}"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("target", ["outcome", None])
@pytest.mark.parametrize(("n_people", "n_visits"), [(100, 5), (200, 2), (30, 40)])
def test_people_are_found_under_any_heading(spelling, target, n_people, n_visits):
    table = visits(np.random.default_rng(0), n_people, n_visits, 0.85)
    table["受试者"] = table.pop("patient_id").str[1:].astype(int).map(SPELLINGS[spelling])
    schema = Schema.infer(table.sample(frac=1, random_state=0), target=target)
    assert schema.group == "受试者" and held_out(schema) == {"受试者", target} - {None}
    assert Schema.infer(table, schema=schema) == schema


def test_a_few_constant_columns_are_enough():
    random, person = np.random.default_rng(0), np.arange(400) // 4
    table = mixed(random.normal(size=(400, 3))).assign(k=person, week=np.arange(400) % 4)
    table = table.assign(
        age=random.integers(20, 90, 100)[person], sex=random.random(100)[person] < 0.5
    )
    assert Schema.infer(table).group == "k"


@given(st.integers(0, 1000), st.sampled_from([25, 60, 200]), st.booleans())
def test_a_district_stays_a_feature(seed, n_districts, as_numbers):
    table = homes(np.random.default_rng(seed), 1500, n_districts)
    table = table.assign(zone=table["zone"].str[1:].astype(int)) if as_numbers else table
    assert held_out(Schema.infer(table, target="rent")) == {"rent"}


def test_a_quantity_that_goes_with_everything_stays_a_feature():
    random = np.random.default_rng(0)
    age = random.integers(1, 60, 600)
    table = mixed(age[:, None] + random.normal(0, 2, (600, 6))).assign(months=age)
    assert Schema.infer(table).group is None
    assert Schema.infer(penguins().sample(2000, replace=True, random_state=0)).group is None


def test_the_clinics_of_a_cluster_trial_are_its_group():
    random, clinic = np.random.default_rng(0), np.arange(480) // 40
    table = mixed(random.normal(size=(480, 4))).assign(clinic=clinic, arm=clinic % 2)
    table["y"] = random.normal(random.normal(size=12)[clinic])
    summary = hetmix.analyze(table, target="y", treatment="arm").summary
    (line,), means = summary["trial"]["effects"], table.groupby("clinic")["y"].mean()
    error = np.sqrt(means[::2].var() / 6 + means[1::2].var() / 6)
    assert summary["group"] == "clinic"
    assert line["high"] - line["effect"] == pytest.approx(2.571 * error, rel=1e-3)  # t with 5 df


def test_the_user_has_the_last_word():
    table = visits(np.random.default_rng(0)).assign(ward=np.arange(500) % 7)
    kept = Schema.infer(table, schema={"keep": ["patient_id"]})
    assert kept.group is None and "patient_id" in kept.nominal
    assert Schema.infer(table, schema={"group": "ward"}).group == "ward"
    assert Schema.infer(table, schema={"id": "patient_id"}).group == "patient_id"


@pytest.mark.parametrize(("n_people", "n_visits"), [(100, 5), (150, 12)])
def test_a_random_label_for_each_person_is_not_predicted(n_people, n_visits):
    table = visits(np.random.default_rng(1), n_people, n_visits)
    summary = hetmix.analyze(table, target="outcome").summary
    assert (summary["group"], summary["selected"]) == ("patient_id", [])
    assert summary["prediction"]["score"] == 0.5


@pytest.mark.parametrize("heading", ["hospital_number", "school_id", "Proband"])
@pytest.mark.parametrize("n_people", [12, 60])
def test_neither_a_heading_nor_scattered_numbers_hide_the_group(heading, n_people):
    random = np.random.default_rng(0)
    table = visits(random, n_people, 12).drop(columns="patient_id")
    table[heading] = random.choice(99_999, n_people, replace=False).repeat(12)
    assert Schema.infer(table, target="outcome").group == heading


@pytest.mark.parametrize("heading", ["customer_segment_id", "insurance_code", "EAN"])
def test_a_lookup_code_is_a_feature(heading):
    table = homes(np.random.default_rng(0), 600, 6).drop(columns=["side"])
    table[heading] = table.pop("zone").str[1:].astype(int) + 4_006_381_333_931 * (heading == "EAN")
    assert heading in Schema.infer(table, target="rent").nominal


def test_an_identifier_with_one_repeat_still_reaches_the_results():
    table = homes(np.random.default_rng(0), 200, 6).assign(patient_id=[*range(199), 7])
    assert hetmix.analyze(table).rows["patient_id"].equals(table["patient_id"])


def test_a_panel_is_found_from_its_occasions_and_one_stable_column():
    random, unit = np.random.default_rng(0), np.arange(400) // 4
    table = mixed(random.normal(size=(400, 4))).assign(week=np.arange(400) % 4)
    table = table.assign(k=[f"K{n}" for n in unit], level=random.normal(size=100)[unit])
    assert Schema.infer(table).group == "k"
    assert Schema.infer(table.drop(columns="week")).group is None


def test_another_label_for_the_same_people_is_ignored_even_with_empty_cells():
    table = visits(np.random.default_rng(0))
    table["patient_id"] = table["patient_id"].mask(table.index < 3)
    table["folder"] = "F-" + table["patient_id"].str[1:]
    schema = Schema.infer(table)
    assert schema.group == "patient_id" and "folder" in schema.ignore


@pytest.mark.parametrize("target", ["preterm", None])
@pytest.mark.parametrize("shape", ["bell", "even"])
@pytest.mark.parametrize("n_rows", [400, 5000])
def test_a_measurement_is_no_group_for_the_classes_that_are_cut_from_it(target, shape, n_rows):
    random = np.random.default_rng(0)
    days = random.normal(270, 14, n_rows) if shape == "bell" else random.uniform(230, 295, n_rows)
    table = mixed(random.normal(size=(n_rows, 3))).assign(ga_days=days.round().astype(int))
    table = table.assign(preterm=table["ga_days"] < 259, ga_weeks=table["ga_days"] // 7)
    table["term"] = pd.cut(table["ga_days"], [0, 258, 286, 400], labels=list("bac"), ordered=False)
    assert Schema.infer(table, target=target).group is None


def test_a_sorted_measurement_is_no_group():
    random = np.random.default_rng(0)
    days = np.sort(random.normal(270, 14, 3000).round().astype(int))
    table = mixed(random.normal(size=(3000, 3))).assign(ga_days=days, preterm=days < 259)
    assert Schema.infer(table, target="preterm").group is None


@pytest.mark.parametrize("n_twice", [60, 600])
@pytest.mark.parametrize("shape", ["skewed", "even"])
def test_a_measurement_is_no_group_for_rows_that_stand_twice(n_twice, shape):
    random = np.random.default_rng(0)
    income = (
        random.lognormal(10.5, 0.5, 600) if shape == "skewed" else random.uniform(2e4, 9e4, 600)
    )
    table = mixed(random.normal(size=(600, 8))).assign(income=income.round())
    assert Schema.infer(pd.concat([table, table[:n_twice]], ignore_index=True)).group is None


@pytest.mark.parametrize("name", ["classes/autos", "prediction/marketing_campaign"])
def test_no_column_of_these_real_tables_is_a_group(name):
    file = FOLDER.parent / "suite" / f"{name}.csv.gz"
    if not file.exists():
        pytest.skip("the suite is not beside HETMIX_DATA")
    assert Schema.infer(hetmix.read_table(file)).group is None


def test_people_who_are_numbered_class_by_class_are_the_group():
    person = np.arange(3000) // 10
    table = mixed(np.random.default_rng(0).normal(size=(3000, 3))).assign(k=person, ill=person < 90)
    table["ill"] ^= person % 50 < 10
    assert Schema.infer(table, target="ill").group == "k"


def test_a_measurement_that_is_written_as_text_is_no_group():
    random = np.random.default_rng(0)
    income = [f"{value:.0f} €" for value in random.lognormal(10.5, 0.5, 600)]
    table = mixed(random.normal(size=(600, 8))).assign(income=income)
    assert Schema.infer(pd.concat([table, table], ignore_index=True)).group is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_traits", [False, True])
def test_a_few_words_of_uneven_frequency_are_kinds_unless_they_have_traits(seed, has_traits):
    random = np.random.default_rng(seed)
    words = np.array([a + b for a in ("ba", "ke", "lo", "di", "mu") for b in "rstnl"])
    codes = random.permutation(np.repeat(np.arange(25), 1 + np.arange(25) // 2))
    table = pd.DataFrame({"marque": words[codes]})
    for index in range(6):
        noise = 0 if has_traits and index < 2 else 0.5
        table[f"x{index}"] = random.normal(size=25)[codes] + random.normal(0, noise, len(codes))
    assert Schema.infer(table).group == ("marque" if has_traits else None)


def test_a_column_that_is_blank_in_a_values_rows_is_no_occasion():
    random = np.random.default_rng(0)
    porch = np.where(random.random(500) < 0.9, 0, random.integers(100, 400, 500))
    table = pd.DataFrame({"screen": np.where(porch > 0, "mesh", None)})
    others = ComparedColumns.of(as_frame(table), Schema(nominal=["screen"]), np.arange(500))
    zeros, sized = np.flatnonzero(porch == 0), np.flatnonzero(porch > 0)
    within = np.array([zeros[:-1], zeros[1:]])
    assert not others.has_occasions(within, np.array([sized[:-1], sized[1:]]))
