import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, r2_score

import hetmix
from hetmix import HetmixError, HetmixWarning, Schema
from tests.tables import independent, planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
# mfeat takes a minute, so the main job's benchmark runs it whole and a test runs a part.
TABLES = ["adult", "aki_alert", "ames_housing", "credit_approval", "german_credit"]
TABLES += ["heart_disease", "penguins", "titanic"]


def test_planted_groups_are_found():
    table, group = planted(missing=0.03)
    analysis = hetmix.analyze(table)
    assert adjusted_rand_score(group, analysis.rows["cluster"]) > 0.95
    summary = analysis.summary
    assert summary["cluster_sizes"] == np.bincount(analysis.rows["cluster"]).tolist()
    assert summary["n_missing"] == table.isna().sum().to_dict()
    assert (summary["n_rows"], summary["n_columns"], summary["has_clusters"]) == (240, 5, True)
    assert summary["scales"]["size"] == "ordinal"


def test_every_kind_of_input_gives_the_same(tmp_path):
    table = planted()[0].astype({"size": str})
    table.to_parquet(tmp_path / "table.parquet")
    expected = hetmix.analyze(table).rows
    for data in (pl.from_pandas(table), tmp_path / "table.parquet", table.set_axis(-table.index)):
        pd.testing.assert_frame_equal(hetmix.analyze(data).rows.reset_index(drop=True), expected)


def test_a_target_is_held_out_and_compared():
    table, group = planted()
    outcome = pd.Series(np.where(np.arange(240) % 7, group, 0)).map({0: "a", 1: "b", 2: "c"})
    outcome[:10] = None
    analysis = hetmix.analyze(table.assign(outcome=outcome), target="outcome")
    pd.testing.assert_frame_equal(analysis.rows, hetmix.analyze(table).rows)
    expected = normalized_mutual_info_score(outcome[10:], analysis.rows["cluster"][10:])
    assert analysis.summary["target"]["nmi"] == pytest.approx(expected)
    assert analysis.summary["target"]["n_missing"] == 10


def test_a_numeric_target_is_compared_by_variance():
    table, group = planted()
    cost = pd.Series(group + np.random.default_rng(0).normal(size=240))
    analysis = hetmix.analyze(table.assign(cost=cost), target="cost")
    expected = r2_score(cost, cost.groupby(analysis.rows["cluster"]).transform("mean"))
    assert analysis.summary["target"]["variance_explained"] == pytest.approx(expected)


def test_a_table_without_clusters_is_said_to_have_none():
    with pytest.warns(HetmixWarning, match="cluster"):
        summary = hetmix.analyze(independent(600, 0)).summary
    assert not summary["has_clusters"]
    assert any("cluster" in warning for warning in summary["warnings"])


def test_written_files_give_the_analysis_back(tmp_path):
    table = planted(missing=0.03)[0].assign(patient_id=[f"{i:05}" for i in range(240)])
    analysis = hetmix.analyze(table)
    analysis.write(tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/rows.csv", dtype={"patient_id": str})
    assert list(rows)[:5] == ["row", "patient_id", "cluster", "z1", "z2"]
    pd.testing.assert_frame_equal(rows, analysis.rows, check_dtype=False)
    assert json.loads((tmp_path / "out/summary.json").read_text()) == analysis.summary
    again = hetmix.analyze(table, schema=tmp_path / "out/schema.json")
    pd.testing.assert_frame_equal(again.rows, analysis.rows)
    assert (hetmix.load(tmp_path / "out/model.hetmix").predict(table) == rows["cluster"]).all()


def test_the_input_is_never_overwritten(tmp_path):
    planted()[0].to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(HetmixError, match="is an input"):
        hetmix.analyze(tmp_path / "rows.csv").write(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("name", ["row", "cluster", "z1"])
def test_an_identifier_never_hides_a_result(name):
    table = planted()[0].assign(**{name: np.arange(240) + 1000})
    rows = hetmix.analyze(table, schema=Schema(id=name)).rows
    assert rows[f"input_{name}"].tolist() == table[name].tolist()
    assert rows[name].max() < 1000


AWKWARD = {
    "two rows": pd.DataFrame({"x": [1.5, 2.5], "c": ["a", "b"]}),
    "one numeric column": planted()[0][["age"]],
    "one column of labels": planted()[0][["city"]],
    "constant and empty columns": planted()[0].assign(one=1, nothing=np.nan),
    "more columns than rows": pd.DataFrame(np.random.default_rng(0).normal(size=(12, 150))),
    "huge and tiny units": planted()[0].eval("age = age * 1e-12").eval("income = income * 1e14"),
    "dates": planted()[0].assign(day=lambda t: pd.to_datetime(t["age"].round() * 99, unit="D")),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables(name, tmp_path):
    analysis = hetmix.analyze(AWKWARD[name])
    analysis.write(tmp_path)
    assert len(analysis.rows) == len(AWKWARD[name])
    rows = analysis.rows
    assert np.isfinite(rows.drop(columns=["cluster_name", "confidence"])).all(axis=None)
    assert (rows["confidence"].notna() == analysis.summary["has_clusters"]).all()
    assert "nan" not in (tmp_path / "report.html").read_text().replace("dominant", "")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (planted()[0][:1], {}, "one row"),
        (planted()[0][:0], {}, "no rows"),
        (planted()[0], {"target": "Age"}, 'Did you mean "age"'),
        (planted()[0], {"n_clusters": 0}, "n_clusters"),
        (planted()[0], {"schema": {"ratio": ["city"]}}, '"city".*not a number'),
        (planted()[0][["age"]], {"target": "age"}, "No column is left"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(HetmixError, match=message):
        hetmix.analyze(table, **options)


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize("with_schema", [False, True], ids=["inferred", "given"])
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow
def test_public_tables(data_folder, tmp_path, name, with_schema):
    file = tmp_path / "head.csv"
    file.write_text("".join((data_folder / f"{name}.csv").read_text().splitlines(True)[:400]))
    schema = data_folder / f"{name}.schema.json" if with_schema else None
    analysis = hetmix.analyze(file, schema=schema)
    analysis.write(tmp_path)
    assert analysis.summary["n_rows"] == len(analysis.rows) == len(pd.read_csv(file))
    assert max(analysis.summary["cluster_sizes"]) < 0.9 * len(analysis.rows)
    assert np.isfinite(analysis.rows.filter(regex=r"^z\d")).all(axis=None)
    assert "id" not in analysis.summary["features"]


@pytest.mark.slow
def test_ten_classes(data_folder):
    table = hetmix.read_table(data_folder / "mfeat.csv.gz")
    part = table.drop(columns="digit").iloc[::4, ::40].assign(digit=table["digit"])
    summary = hetmix.analyze(part, schema={"target": "digit", "task": "multiclass"}).summary
    assert summary["prediction"]["score"] > 0.95 and summary["target"]["nmi"] > 0.3
