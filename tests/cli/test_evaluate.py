"""What `train`, `apply` and `evaluate` say that a model is worth."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import hetmix

TRAIN = ("train", "t.csv", "--target", "y", "--save", "m.hetmix")


def figures(label, text):
    """The estimate and the interval that follow a label."""
    number = r"(−?[\d.]+)%?"
    match = re.search(rf"{label} {number} \({number} to {number}\)", text)
    assert match, text
    return [float(part.replace("−", "-")) for part in match.groups()]


def fraud(seed, n_rows=30_000):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n_rows, 2)).round(4), columns=["a", "b"])
    is_fraud = random.random(n_rows) < special.expit(-7.1 + 1.6 * table["a"])
    return table.assign(y=np.where(is_fraud, "fraud", "ok"))


def test_rare_fraud_gets_scores_a_lift_and_a_threshold(hetmix_command):
    fraud(0).to_csv("t.csv", index=False)
    new = fraud(1)
    new.to_csv("new.csv", index=False)
    said = hetmix_command(*TRAIN, "--positive-class", "fraud").stdout
    _, low, high = figures("ROC-AUC", said)
    assert low < roc_auc_score(new["y"] == "fraud", new["a"]) < high
    assert re.search(r'Of the 1% of rows .* are "fraud", against 0\.\d+% of all rows: a lift', said)

    said = hetmix_command(
        "apply", "m.hetmix", "new.csv", "-o", "o.csv", "--threshold", "0.02"
    ).stdout
    out = pd.read_csv("o.csv")
    assert ((out["prediction"] == "fraud") == (out["proba_fraud"] >= 0.02)).all()
    assert (out["prediction"] == "fraud").sum() > 300
    assert "ROC-AUC" in said
    assert "From a probability of 0.02, it flags" in said

    said = hetmix_command(
        "evaluate", "m.hetmix", "new.csv", "-o", "s.csv", "--plot", "c.png"
    ).stdout
    scores = pd.read_csv("s.csv", index_col="measure")["estimate"]
    assert scores["roc_auc"] == pytest.approx(
        roc_auc_score(new["y"] == "fraud", out["proba_fraud"])
    )
    assert scores["lift_top_1"] > 10
    assert "No column has drifted" in said
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


def test_the_score_is_on_the_users_own_values_despite_shocks(hetmix_command):
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    shocks = (random.random(3000) < 0.03) * random.normal(0, 50, 3000)
    pd.DataFrame({"x": x, "y": x + random.normal(size=3000) + shocks}).to_csv("t.csv", index=False)
    said = hetmix_command(*TRAIN).stdout
    assert figures("R²", said)[0] < 0.1
    assert "It is off by" in said
    assert "R²" not in hetmix_command(*TRAIN, "--no-score").stdout


def test_a_patients_rows_stay_on_one_side(hetmix_command):
    random = np.random.default_rng(0)
    patient = np.arange(600) // 10
    table = pd.DataFrame({"patient": patient, "town": [f"t{n}" for n in patient]})
    table["y"] = random.normal(size=60)[patient] + random.normal(0, 0.1, 600)
    table.assign(x=random.normal(size=600)).to_csv("t.csv", index=False)
    said = hetmix_command(
        *TRAIN, "--group", "patient", "--nominal", "town", "--keep", "town"
    ).stdout
    assert figures("R²", said)[0] < 0.1


def test_rows_that_are_sorted_by_a_date_are_tested_on_later_ones(hetmix_command):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600)})
    table = table.assign(x=random.normal(size=600), y=random.normal(size=600).cumsum())
    table.to_csv("t.csv", index=False)
    result = hetmix_command(*TRAIN)
    assert 'sorted by "day"' in result.stderr
    assert 'later by "day"' in result.stdout
    assert figures("R²", result.stdout)[0] < 0.8  # a random split gives above 0.95
    assert hetmix.load("m.hetmix").schema_.time == "day"


def test_a_survival_models_risk_by_a_horizon(hetmix_command):
    random = np.random.default_rng(0)
    stage = random.choice(["early", "late"], 1000)
    times = random.exponential(np.where(stage == "late", 2, 10))
    table = pd.DataFrame({"stage": stage, "y": times.clip(max=6), "died": times < 6})
    table.to_csv("t.csv", index=False)
    assert "concordance" in hetmix_command(*TRAIN, "--event", "died").stdout
    hetmix_command(
        "apply", "m.hetmix", "t.csv", "-o", "o.csv", "--horizon", "1", "--horizon", "2.5"
    )
    risks = pd.read_csv("o.csv").groupby(stage)[["risk_by_1", "risk_by_2.5"]].mean()
    assert risks.to_numpy() == pytest.approx(1 - np.exp(-np.outer([0.1, 0.5], [1, 2.5])), abs=0.05)
    said = hetmix_command(
        "evaluate", "m.hetmix", "t.csv", "--horizon", "5", "--plot", "c.svg"
    ).stdout
    assert "Observed risk by 5" in said


def test_a_rating_keeps_its_order_under_another_name(hetmix_command):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"x": x, "y": pd.cut(x + noise, [-9, -1, 1, 9], labels=list("bca"))})
    table.to_csv("t.csv", index=False)
    table.rename(columns={"y": "grade"}).to_csv("new.csv", index=False)
    assert (
        "steps on average"
        in hetmix_command(*TRAIN, "--ordinal", "y=b,c,a", "--task", "ordinal").stdout
    )
    said = hetmix_command("evaluate", "m.hetmix", "new.csv", "--target", "grade").stdout
    assert said == hetmix_command("evaluate", "m.hetmix", "t.csv").stdout
    assert figures("concordance", said)[0] > 0.75


@pytest.fixture
def saved(hetmix_command):
    """A model from Python, which does not know its target's name."""
    table = fraud(0, 200)[["a", "b"]]
    hetmix.save(hetmix.linear.OccurrenceRegressor().fit(table, table["a"] * 2), "m.hetmix")
    new = table.assign(b=table["b"] + 50, outcome=table["a"] * 2, site=np.arange(200) % 8)
    new.to_csv("new.csv", index=False)


def test_roles_by_flag_and_a_drifted_column(hetmix_command, saved):
    arguments = ("evaluate", "m.hetmix", "new.csv", "--target", "outcome", "--group", "site")
    said = hetmix_command(*arguments).stdout
    assert "8 groups" in said
    assert 'Column "b" has 200 values far outside' in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate"], "--target"),
        (["evaluate", "--target", "outcom"], 'Did you mean "outcome"'),
        (["evaluate", "--target", "outcome", "--plot", "c.jpg"], ".png"),
        (["apply", "--threshold", "0.2"], "two classes"),
        (["apply", "--horizon", "2"], "censored time"),
    ],
)
def test_bad_arguments_write_nothing(hetmix_command, saved, arguments, message):
    command, *options = arguments
    result = hetmix_command(command, "m.hetmix", "new.csv", "-o", "o.csv", *options, status=2)
    assert message in result.stderr
    assert not Path("o.csv").exists()
