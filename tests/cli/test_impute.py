"""`hetmix impute` and `hetmix synthesize`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from hetmix.impute._synthesis_quality import nearer
from tests.impute.tables import clinic, with_holes


@pytest.fixture
def table(hetmix_command):
    rows = with_holes(clinic(240)[["age", "kg", "city", "region"]]).reset_index(drop=True)
    rows.insert(0, "patient_id", [f"P{number:03}" for number in range(240)])
    rows.assign(**{"<b>$x$": ["=1+1", "b"] * 120}).to_csv("t.csv", index=False)
    return pd.read_csv("t.csv")


def test_best_guesses_with_their_errors(table, hetmix_command):
    printed = hetmix_command("impute", "t.csv", "-o", "out.parquet", "--save", "m.hetmix").stdout
    found = pd.read_parquet("out.parquet")
    assert found.notna().all(axis=None)
    assert_frame_equal(found.where(table.notna()), table, check_dtype=False)
    filled, error, plain = re.search(r"kg +(\d+) +0 +\d+ +(\S+) +(\S+) +RMSE", printed).groups()
    assert int(filled) == table["kg"].isna().sum() and 4 < float(error) < float(plain)
    hetmix_command("apply", "m.hetmix", "t.csv", "-o", "again.parquet")
    again = pd.read_parquet("again.parquet").drop(columns="row")
    assert_frame_equal(again, found, check_dtype=False)


def test_several_completed_tables_fill_the_target_too(table, hetmix_command):
    hetmix_command("impute", "t.csv", "-o", "one.csv", "--target", "kg")
    assert pd.read_csv("one.csv")["kg"].isna().equals(table["kg"].isna())
    hetmix_command("impute", "t.csv", "-o", "out.csv", "--imputations", 3, "--target", "kg")
    found = pd.read_csv("out.csv")
    assert list(found) == ["imputation", "row", *table] and found.notna().all(axis=None)
    varies, is_missing = found.groupby("row")["kg"].nunique() > 1, table["kg"].isna()
    assert varies[is_missing].mean() > 0.8 and not varies[~is_missing].any()


@pytest.fixture
def one_epoch(monkeypatch):
    kind = pytest.importorskip("hetmix.nn", exc_type=ImportError).TableDiffusion
    monkeypatch.setitem(kind.__init__.__kwdefaults__, "max_iter", 1)
    monkeypatch.setitem(kind.__init__.__kwdefaults__, "n_critic_trees", 9)


def test_a_synthetic_table_and_its_page(table, hetmix_command, one_epoch):
    arguments = ("-o", "s.csv", "--rows", 50, "--given", "region=north", "--target", "kg")
    printed = hetmix_command("synthesize", "t.csv", *arguments).stdout
    drawn, page = pd.read_csv("s.csv"), Path("s.html").read_text("utf-8")
    assert list(drawn) == list(table) and len(drawn) == 50 and set(drawn["region"]) == {"north"}
    assert not drawn["patient_id"].isin(table["patient_id"]).any()
    assert set(drawn["<b>$x$"]) == {"'=1+1", "b"}
    assert 0.35 < float(re.search(r"Detection (\S+)", printed)[1]) < 0.75
    assert all(words in printed for words in ("Lost score", "closest record", "Regression: "))
    assert 'Rule: "city" determines "region".' in printed and "no drawn row breaks one" in printed
    assert page.count("<svg") == 5 and "<b>$x$" not in page and "P00" not in page
    assert "held fixed, and the real ones do not" in page and "not differential privacy" in page


def test_synthesis_refuses_too_few_rows(table, hetmix_command, one_epoch):
    table.head(30).to_csv("few.csv", index=False)
    assert "at least 40" in hetmix_command("synthesize", "few.csv", "-o", "s.csv", status=2).stderr


def test_embedding_by_diffusion(table, hetmix_command, one_epoch):
    hetmix_command("embed", "t.csv", "-o", "z.csv", "--method", "diffusion", "--components", 2)
    assert list(pd.read_csv("z.csv")) == ["row", "patient_id", "z1", "z2"]


def test_the_doubt_about_copying_grows_if_one_real_row_attracts_many():
    rows = pd.DataFrame(np.random.default_rng(0).random((600, 4)), columns=list("abcd"))
    rows["kind"] = 0.0
    training, held_out, drawn = rows[:100], rows[100:200].copy(), rows[200:]
    assert nearer(training, held_out, drawn, ["kind"])[1] == pytest.approx(0.05, abs=0.005)
    held_out.iloc[0, :4] = np.nan  # it now differs from no row
    assert nearer(training, held_out, drawn, ["kind"]) == (0, 0.5)


def test_all_the_columns_of_a_censored_time_are_outcomes(hetmix_command):
    random = np.random.default_rng(0)
    age = random.normal(60, 10, 300).round(1)
    entry = (age - 20 + random.normal(0, 1, 300)).round(1)
    died = random.random(300) < 0.4
    moved = ~died & (age + random.normal(0, 3, 300) > 62)
    columns = {"age": age, "z": random.normal(size=300).round(2), "entry": entry}
    columns |= {"exit": (entry + random.exponential(30, 300) + 1).round(1), "died": died * 1}
    real = pd.DataFrame(columns | {"moved": moved * 1})
    is_blank = real.index % 4 == 0
    real.assign(age=real["age"].mask(is_blank)).to_csv("t.csv", index=False)
    roles = ("--target", "exit", "--event", "died", "--entry", "entry", "--competing", "moved")

    result = hetmix_command("impute", "t.csv", "-o", "guessed.csv", *roles)
    assert 'as outcomes: "exit", "died", "entry"' in result.stdout and '"moved".' in result.stdout
    assert (pd.read_csv("guessed.csv")["age"] - age)[is_blank].std() > 8
    hetmix_command("impute", "t.csv", "-o", "drawn.csv", "-m", 1, *roles)
    assert (pd.read_csv("drawn.csv")["age"] - age)[is_blank].std() < 3
