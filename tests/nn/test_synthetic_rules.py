"""Drawn rows keep the table's rules, its people, and its shares."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hetmix
from benchmarks._data import FOLDER
from benchmarks._imputation import patient_records, with_later_holes
from hetmix._table import Column, Table
from hetmix.nn import TableDiffusion
from hetmix.nn._bins import Bins
from hetmix.nn._diffusion.critic import Critic
from tests.impute.tables import broken_stays, nights, stays, survey

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
QUICK = {"hidden_layer_sizes": (16,), "n_estimators": 1, "max_iter": 2, "n_critic_trees": 0}


@pytest.fixture(scope="module", autouse=True)
def short_trials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hetmix.nn._diffusion.revealing._TRIAL_CELLS", 1)
        yield


def test_drawn_stays_keep_every_rule_and_their_length():
    real = stays()
    model = TableDiffusion(**QUICK).fit(real)
    drawn = model.sample(600, avoid=real)
    assert broken_stays(drawn) == [0] * 5
    assert nights(drawn).between(1, 14).all()
    assert nights(drawn).mean() == pytest.approx(nights(real).mean(), abs=0.7)
    assert nights(drawn).std() == pytest.approx(nights(real).std(), abs=0.5)
    for name in ("cost", "bmi", "discharged"):
        assert drawn[name].between(*real[name].sort_values().iloc[[4, -5]]).all()
    held = model.sample(50, given={"cost": 120, "ward_1": 1, "ldl": None})
    assert broken_stays(held) == [0] * 5 and (held["cost"] == 120).all()
    assert held["ldl_date"].isna().all()


def test_people_are_drawn_with_their_visits_in_order(tmp_path):
    random = np.random.default_rng(0)
    real = patient_records(0)
    days = (
        random.integers(1000, size=100).repeat(5)
        + random.integers(20, 40, (100, 5)).cumsum(1).ravel()
    )
    real["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    real = real[(real["visit"] < 2) | (real["sex"] == "F")]
    model = TableDiffusion(**QUICK | {"max_iter": 4}, schema={"group": "patient_id"}).fit(real)
    drawn = model.sample(500, avoid=real)
    people = drawn.groupby("patient_id")
    assert len(drawn) == 500 and not drawn["patient_id"].isin(real["patient_id"]).any()
    assert (people[["sex", "born"]].nunique() == 1).all(axis=None)
    assert (drawn["visit"] == people.cumcount()).mean() > 0.95
    assert people["seen"].diff().dt.days.dropna().between(20, 39).all()
    sizes = people.size().groupby(people["sex"].first()).mean()
    assert sizes["F"] > 4.3 and sizes["M"] < 2.5
    assert people["sbp"].var().mean() ** 0.5 < 8 and people["sbp"].mean().std() > 13
    assert model.sample(20, given={"visit": 1})["patient_id"].is_unique
    hetmix.save(model, tmp_path / "m.hetmix")
    assert_frame_equal(hetmix.load(tmp_path / "m.hetmix").sample(40), model.sample(40))


def test_the_network_too_fills_in_from_a_patients_other_visits():
    real = patient_records(0)
    holed = with_later_holes(real, 0)
    holed["visit"] = holed["visit"].mask(holed["sbp"].isna())
    completed = TableDiffusion(**QUICK, schema={"group": "patient_id"}).fit_transform(holed)
    assert (completed[["sex", "born"]] == real[["sex", "born"]]).all(axis=None)
    assert (completed["visit"] == real["visit"]).mean() > 0.98
    assert np.sqrt(np.mean((completed["sbp"] - real["sbp"])[holed["sbp"].isna()] ** 2)) < 6


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_rare_levels_become_other_and_give_nothing_away(dtype):
    random = np.random.default_rng(0)
    codes = np.concatenate([np.repeat([0, 1, 2], [100, 70, 50]), 3 + np.arange(180) // 3])
    tariffs = random.uniform(100, 9000, 63).round(2)
    real = pd.DataFrame({"diagnosis": pd.Series([f"D{code}" for code in codes], dtype=dtype)})
    real = real.assign(tariff=tariffs[codes], age=random.normal(60, 9, 400))
    model = TableDiffusion(**QUICK, schema={"nominal": ["diagnosis"]}).fit(real)
    drawn = model.sample(1500, avoid=real)
    shares = drawn["diagnosis"].value_counts(normalize=True)
    assert set(shares.index) == {"D0", "D1", "D2", "(other)"}
    assert shares[["D0", "(other)"]].tolist() == pytest.approx([0.25, 0.45], abs=0.05)
    assert (drawn["tariff"][drawn["diagnosis"] == "D0"] == tariffs[0]).all()
    assert drawn["tariff"].isin(tariffs[3:]).mean() < 0.01


def test_tags_are_drawn_without_the_rare_ones():
    real = survey()
    drawn = TableDiffusion(**QUICK, schema={"tags": ["likes"]}).fit(real).sample(600, avoid=real)
    ticks = drawn["likes"].str.get_dummies("; ")
    assert set(ticks) == {"games", "garden", "music", "sport", "(other)"}
    assert ticks["music"].mean() == pytest.approx(
        real["likes"].str.contains("music").mean(), abs=0.07
    )
    assert ticks["garden"].corr(drawn["age"]) > 0.6 and drawn["likes"].notna().all()


@pytest.mark.parametrize("outcomes", [[], [0]])
def test_the_critic_restores_a_link_that_the_draws_lack(outcomes):
    random = np.random.default_rng(0)
    real = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 400)
    drawn = random.normal(size=(9000, 2))
    bins = [Bins.of(Table((), {}, 400), Column("x", "interval"), cells) for cells in real.T]
    folds = np.arange(400) % 3
    critic = Critic.fitted(
        real, drawn[:3000], folds, bins, np.arange(2), np.array(outcomes, int), 45, 0
    )
    accepted = drawn[~critic.rejects(drawn, bins, random)]
    shortfall = np.corrcoef(real.T)[0, 1] - np.corrcoef(accepted.T)[0, 1]
    assert abs(shortfall) < (0.08 if outcomes else 0.25)


@pytest.mark.slow
@pytest.mark.skipif(not (FOLDER / "pbc.csv").exists(), reason="needs the public tables")
def test_ages_hazard_ratio_survives_synthesis():
    lifelines = pytest.importorskip("lifelines")
    schema = hetmix.Schema.load(FOLDER / "pbc.schema.json")
    real = hetmix.read_table(FOLDER / "pbc.csv", schema=schema)
    drawn = TableDiffusion(schema=schema).fit(real).sample(3000)
    columns = ["time", "died", "age", "bili", "albumin", "edema"]
    real_fit, drawn_fit = (
        lifelines.CoxPHFitter().fit(rows[columns].astype(float), "time", "died")
        for rows in (real, drawn)
    )
    low, high = real_fit.confidence_intervals_.loc["age"]
    assert low < drawn_fit.params_["age"] < high
