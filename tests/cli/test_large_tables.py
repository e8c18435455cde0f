"""The commands give in batches what they give in memory."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hetmix
from hetmix._analysis import census as _census
from hetmix._table import row_results as _outputs
from tests.stream.tables import awkward

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.fixture
def table(tmp_path):
    table, group = awkward()
    table.insert(0, "patient_id", [f"P{row:04}" for row in range(len(table))])
    table["cost"] = np.where(np.arange(len(table)) % 9, group + np.cos(table.index), np.nan)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet", row_group_size=100)
    (tmp_path / "folder").mkdir()
    for number, rows in enumerate([slice(0), slice(250), slice(250, None)]):
        table[rows].to_parquet(tmp_path / "folder" / f"part.{number}.parquet", index=False)
    return table


@pytest.fixture
def both(hetmix_command, monkeypatch, table):
    """A command's output and messages, in memory and then in batches."""

    def run(*arguments, out="out.parquet"):
        for n_rows in ("0", "70"):
            monkeypatch.setenv("HETMIX_BATCH_ROWS", n_rows)
            result = hetmix_command(*arguments, "-o", out)
            assert ("read in batches" in result.stderr) == (n_rows != "0")
            yield (pd.read_csv if out.endswith("csv") else pd.read_parquet)(out), result

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        "cluster t.csv",
        "cluster folder --clusters 4",
        "cluster t.parquet --method kprototypes",
        "cluster t.parquet --method kmedoids --clusters 3",
        "embed t.parquet --graph wasserstein",
        "encode t.csv",
        "encode folder --method occurrence",
        "encode t.csv --method tree-bins --target cost",
        "select t.csv --target cost --features 2",
        "select t.parquet --target cost --features 2 --method group",
    ],
)
def test_batches_give_the_same(both, arguments, monkeypatch):
    monkeypatch.setattr(_outputs, "_CELLS_AT_ONCE", 32 * 50)
    out = "out.csv" if "t.csv" in arguments else "out.parquet"
    (expected, _), (found, _) = both(*arguments.split(), out=out)
    assert found["row"].tolist() == list(range(600)) and found["patient_id"][599] == "P0599"
    pd.testing.assert_frame_equal(found, expected, atol=1e-8, check_categorical=False)


def test_target_codes_in_batches_leave_out_the_row_s_own_outcome(both, table):
    (_, _), (found, result) = both("encode", "t.csv", "--method", "city=target", "--target", "cost")
    assert "Left 67 rows without a target out" in result.stdout
    means = table.groupby("city")["cost"].transform("mean")
    is_oslo, is_known = table["city"] == "Oslo", table["cost"].notna()
    assert found["city_target"][is_oslo & is_known].nunique() == 5
    assert found["city_target"][is_oslo & ~is_known].nunique() == 1
    assert_allclose(found["city_target"][is_oslo], means[is_oslo], atol=0.1)


def test_apply_counts_drift_over_all_batches(both, hetmix_command, table):
    table[:550].to_csv("old.csv", index=False)
    hetmix_command("train", "old.csv", "--target", "cost", "--save", "m.hetmix")
    table.assign(city=table["city"].mask(table.index % 100 == 0, "Rome")).to_csv(
        "t.csv", index=False
    )
    (expected, first), (found, second) = both("apply", "m.hetmix", "t.csv")
    pd.testing.assert_frame_equal(found, expected)
    for result in (first, second):
        assert result.stderr.count('"city" has unseen levels in 36 rows: "Rome", "Baku"') == 1


def test_a_failure_in_a_late_batch_leaves_no_output(hetmix_command, table, monkeypatch, tmp_path):
    hetmix_command("cluster", "t.csv", "-o", "out.csv", "--save", "m.hetmix")
    before = (tmp_path / "out.csv").read_bytes()
    table.assign(age=table["age"].mask(table.index == 590, np.inf)).to_parquet("t.parquet")
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "70")
    result = hetmix_command("apply", "m.hetmix", "t.parquet", "-o", "out.csv", status=2)
    assert 't.parquet, row 590 (counted from 0), column "age"' in result.stderr
    assert (tmp_path / "out.csv").read_bytes() == before


def test_an_output_inside_the_input_folder_is_refused(hetmix_command, table):
    result = hetmix_command("embed", "folder", "-o", "folder/part.1.parquet", status=2)
    assert "lies in the input folder" in result.stderr


def test_ordered_target_codes_take_a_folder_into_memory(hetmix_command, table):
    arguments = ["encode", "folder", "-o", "o.csv", "--method", "ordered-target"]
    assert "batches" not in hetmix_command(*arguments, "--target", "cost").stderr
    assert pd.read_csv("o.csv")["city_target"].nunique() > 300


def test_analyze_counts_all_rows_and_describes_a_sample_of_the_whole(
    hetmix_command, table, tmp_path, monkeypatch
):
    expected = hetmix.analyze("t.csv", target="cost")
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "70")
    monkeypatch.setattr(_census, "_MAX_ROWS", 200)
    result = hetmix_command("analyze", "t.csv", "--target", "cost", "--out", "out")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    for key in ("n_rows", "n_missing", "scales", "cluster_sizes"):
        assert summary[key] == expected.summary[key]
    assert (summary["n_sampled"], expected.summary["n_sampled"]) == (200, None)
    assert summary["target"]["n_missing"] == 67
    assert "a sample of 200 rows" in result.stderr
    assert "a random sample of 200." in (tmp_path / "out" / "report.html").read_text()
    pd.testing.assert_frame_equal(pd.read_csv("out/rows.csv"), expected.rows, atol=1e-8)

    analysis = hetmix.analyze("t.csv", target="cost")
    pd.testing.assert_frame_equal(analysis.rows, expected.rows, atol=1e-8)
    # The file is sorted by group, so its first 200 rows would all be of one cluster.
    shares = analysis.tables["target_by_cluster"]["rows"].to_numpy()[:-1] / 200
    assert_allclose(shares, np.array(summary["cluster_sizes"]) / 600, atol=0.08)
