"""Copied rows count as one, weights have a stated kind, and labelled rows are not mispaired."""

import re

import numpy as np
import pandas as pd
import pytest

import hetmix
from hetmix import HetmixError
from hetmix._schema import Schema
from hetmix._table import Study, fit_rows
from hetmix.encode import TargetEncoder
from hetmix.linear import OccurrenceRegressor
from hetmix.select import StructureSelector

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def noise(seed, n_rows):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n_rows, 6)).round(3), columns=list("abcdef"))
    return table.assign(kind=random.choice(list("uvw"), n_rows)), random


def n_copies(table):
    study = Study(fit_rows(table, Schema()).tables.whole())
    return study.n_rows - study.with_copies_as_units().n_units()


def test_copied_noise_is_not_predicted():
    table, random = noise(0, 150)
    table["outcome"] = random.choice(["yes", "no"], 150)
    summary = hetmix.analyze(pd.concat([table] * 4), target="outcome", n_clusters=1).summary
    assert summary["selected"] == [] and summary["prediction"]["score"] == 0.5
    assert any("450 of the 600 rows are copies" in line for line in summary["notes"])


def test_an_oversampled_class_is_not_predicted():
    table, _ = noise(1, 400)
    table["outcome"] = table.index < 30
    table = pd.concat([table, *[table[:30]] * 9])
    assert hetmix.analyze(table, target="outcome", n_clusters=1).summary["selected"] == []
    assert not len(StructureSelector().fit(table.iloc[:, :-1], table["outcome"]).order_)


def test_intervals_from_copied_rows_cover_new_ones():
    rows = np.tile(np.arange(150), 4)
    covered = []
    for seed in range(5):
        X, random = noise(seed, 2150)
        y = random.normal(size=2150)
        low, high = OccurrenceRegressor().fit(X.iloc[rows], y[rows]).predict_interval(X[150:]).T
        covered.append((low < y[150:]) & (y[150:] < high))
    assert np.mean(covered) > 0.87


def test_rows_that_coincide_in_a_few_coarse_columns_are_no_copies():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(5000, 5)), columns=list("abcde"))
    table["age"] = 15 + random.poisson(9, 5000)
    assert table.duplicated().mean() > 0.8
    assert n_copies(table) == 0


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_share_a_rounded_number_by_chance_are_no_copies(seed):
    table, random = noise(seed, 400)
    table = table[["kind"]].assign(age=random.uniform(20, 90, 400).round(1), ill=table["a"] > 0.5)
    assert table.duplicated().any() and n_copies(table) == 0


def test_copies_are_found_in_a_large_table():
    table = noise(3, 60_000)[0]
    assert n_copies(pd.concat([table, table[:900]])) == 900


def test_whole_weights_are_frequencies_only_if_the_schema_says_so():
    X, random = noise(4, 300)
    y = random.normal(size=300)
    weights = random.integers(1, 200, 300)
    assert not len(StructureSelector().fit(X, y, sample_weight=weights).order_)
    by_unit = [
        OccurrenceRegressor().fit(X, X["a"] + y, sample_weight=unit * weights).predict(X)
        for unit in (1, 0.37)
    ]
    assert by_unit[0] == pytest.approx(by_unit[1], abs=1e-4)
    counted = StructureSelector(schema={"weight_kind": "frequency"})
    assert len(counted.fit(X, y, sample_weight=weights).order_)


def test_the_same_labels_in_another_order_are_an_error():
    X, random = noise(5, 60)
    y = X["a"] * 2
    shuffled = y.iloc[random.permutation(60)]
    model = OccurrenceRegressor().fit(X, y)
    calls = (
        lambda: OccurrenceRegressor().fit(X, shuffled),
        lambda: OccurrenceRegressor().fit(X, y, sample_weight=shuffled.abs()),
        lambda: TargetEncoder().fit_transform(X, shuffled),
        lambda: model.score(X, shuffled),
    )
    for call in calls:
        with pytest.raises(HetmixError, match="same index labels in another order"):
            call()
    assert model.score(X, y.set_axis(y.index + 100)) > 0.9


def counted_passengers():
    lines = pd.MultiIndex.from_product([["f", "m"], ["1st", "3rd"], ["no", "yes"]])
    table = lines.to_frame(False, ["sex", "deck", "saved"])
    return table.assign(n=[5, 140, 105, 90, 120, 60, 420, 90])


def test_frequencies_predict_as_the_rows_that_they_count(hetmix_command):
    table = counted_passengers()
    rows = table.loc[table.index.repeat(table["n"])].drop(columns="n")
    roles = {"weight": "n", "weight_kind": "frequency"}
    counted = hetmix.analyze(table, target="saved", n_clusters=1, **roles)
    spread = hetmix.analyze(rows, target="saved", n_clusters=1)
    score = spread.summary["prediction"]["score"]
    assert score > 0.7 and counted.summary["prediction"]["score"] == pytest.approx(score, abs=0.005)

    table.to_csv("t.csv", index=False)
    flags = ("--target", "saved", "--weight", "n", "--weight-kind", "frequency")
    printed = hetmix_command("train", "t.csv", *flags, "--save", "m.hetmix").stdout
    assert float(re.search(r"ROC-AUC\D+([\d.]+)", printed)[1]) == pytest.approx(score, abs=0.03)
    risks = hetmix.load("m.hetmix").predict_proba(table)
    assert risks == pytest.approx(spread.predictor.predict_proba(table), abs=0.06)
