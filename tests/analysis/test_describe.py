"""The baseline table, against tableone."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tableone import TableOne

import hetmix
from hetmix import HetmixError

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RANDOM = np.random.default_rng(0)
TRIAL = pd.DataFrame(
    {
        "patient_id": np.arange(240) + 1000,
        "arm": ["drug", "placebo"] * 120,
        "age": RANDOM.normal(60, 12, 240).round(1),
        "crp": pd.Series(RANDOM.lognormal(2, 1, 240).round(1)).mask(np.arange(240) % 15 == 0),
        "ward": pd.Series(RANDOM.choice(["east", "north", "west"], 240)).mask(np.arange(240) < 5),
    }
)


def test_the_table_is_tableones():
    options = {"groupby": "arm", "categorical": ["ward"], "nonnormal": ["crp"], "decimals": 1}
    columns = ["age", "crp", "ward"]
    oracle = TableOne(TRIAL, columns, smd=True, pval=True, include_null=False, **options).tableone
    oracle = oracle["Grouped by arm"].drop("n")
    found = hetmix.describe(TRIAL, by="arm")
    assert list(found) == ["placebo", "drug", "Overall", "SMD"]
    assert found.loc["crp"].index.tolist() == ["median [Q1, Q3]", "(missing)"]
    assert found.loc[("crp", "(missing)"), "Overall"] == "16"

    def numbers(cells):
        return pd.Series(cells.to_numpy().ravel()).str.findall(r"[\d.]+").explode().astype(float)

    own, arms = found.drop("n").drop("(missing)", level=1), ["placebo", "drug", "Overall"]
    assert_allclose(numbers(own[arms]), numbers(oracle[arms]), atol=0.051)
    values = hetmix.describe(TRIAL, by="arm", p_values=True, formatted=False)
    values = values[values["arm"] == "drug"].drop_duplicates("column")
    assert_allclose(values["smd"].abs(), numbers(oracle.filter(like="SMD")[:3]), atol=6e-4)
    assert_allclose(values["p_value"], numbers(oracle["P-Value"][:3]), atol=6e-4)


def test_a_schema_gives_labels_arms_and_weights():
    schema = {"treatment": "arm", "column_labels": {"age": "Age, years"}, "weight": "w"}
    table = TRIAL.assign(w=np.arange(240) % 3 + 0.5)
    found = hetmix.describe(table, schema=schema, columns=["ward", "age"], control="drug")
    assert found.index.unique(0).tolist() == ["n", "ward", "Age, years"]
    mean = np.average(table["age"][::2], weights=table["w"][::2])
    assert found.loc["Age, years"].iloc[0, 0].startswith(f"{mean:.1f} (")
    assert list(hetmix.describe(TRIAL)) == ["Overall"]


def test_rows_without_an_arm_and_empty_cells_are_shown():
    table = TRIAL.assign(arm=TRIAL["arm"].mask(TRIAL.index < 7))
    found = hetmix.describe(table.assign(age=table["age"].where(table["arm"] == "drug")), by="arm")
    assert found.loc[("n", "")].tolist() == ["117", "116", "7", "240", ""]
    assert found.loc[("age", "mean (SD)"), ["placebo", "SMD"]].tolist() == ["–", "–"]


def test_text_stays_text_in_every_file(hetmix_command):
    labels = {"east": "=1+1", "north": "<script>x</script>", "west": "1-2"}
    TRIAL.assign(**{"@ward": TRIAL["ward"].map(labels)}).to_parquet("t.parquet")
    for ending in ("csv", "html", "xlsx"):
        printed = hetmix_command("describe", "t.parquet", "--by", "arm", "-o", f"one.{ending}")
    assert "=1+1" in printed.stdout and "patient_id" not in printed.stdout
    assert {"'=1+1", "'@ward"} <= {*pd.read_csv("one.csv").iloc[:, :2].to_numpy().ravel()}
    page = Path("one.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "240 rows, by arm" in page
    cells = [c for row in openpyxl.load_workbook("one.xlsx").active for c in row if c.value]
    assert {*labels.values()} <= {c.value for c in cells} and {c.data_type for c in cells} == {"s"}


def test_nothing_is_overwritten(tmp_path):
    TRIAL.to_csv(file := tmp_path / "t.csv")
    with pytest.raises(HetmixError, match="is an input"):
        hetmix.describe(file, out=file, force=True)
    with pytest.raises(HetmixError, match="hetmix did not write it"):
        hetmix.describe(TRIAL, out=file)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "amr"}, 'Did you mean "arm"'),
        ({"by": "age"}, "1 to 20 arms"),
        ({"by": TRIAL["arm"]}, "name of one column"),
        ({"by": "arm", "control": "sugar"}, "sugar"),
        ({"columns": ["height"]}, "height"),
        ({"p_values": True}, "compares arms"),
        ({"out": "table.docx"}, "must end in"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(HetmixError, match=message):
        hetmix.describe(TRIAL, **options)


def test_each_tag_has_a_line():
    drugs = np.resize(["statin; aspirin", "statin", "aspirin; insulin", "statin", None], 240)
    found = hetmix.describe(TRIAL.assign(drugs=drugs), by="arm", schema={"tags": ["drugs"]})
    assert found.loc["drugs"]["Overall"].to_dict() == {
        "statin": "144 (75.0)",
        "aspirin": "96 (50.0)",
        "insulin": "48 (25.0)",
        "(missing)": "48",
    }


@pytest.mark.parametrize("size", [1, 1e-200, 1e300])
@pytest.mark.parametrize("n_rows", [6, 7, 5001])
def test_the_figures_are_numpys_at_any_size(size, n_rows):
    numbers = np.random.default_rng(n_rows).lognormal(size=n_rows) - 1.5
    line = hetmix.describe(pd.DataFrame({"x": size * numbers}), formatted=False).iloc[0]
    expected = [numbers.mean(), numbers.std(ddof=1), *np.quantile(numbers, [0.5, 0.25, 0.75])]
    assert_allclose(line[["mean", "sd", "median", "q1", "q3"]].astype(float) / size, expected)


@pytest.mark.parametrize("name", ["imputation", ".imp", "imp_no"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_stacked_imputations_are_not_counted_as_more_people(name, is_shuffled):
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(50, 3)), columns=["a", "b", "c"])
    copies = [people.assign(c=random.normal(size=50), **{name: number}) for number in (1, 2, 3)]
    stacked = pd.concat(copies, ignore_index=True)
    stacked = stacked.sample(frac=1, random_state=0) if is_shuffled else stacked
    with pytest.raises(HetmixError, match="3 imputations"):
        hetmix.describe(stacked)
    assert hetmix.describe(stacked, schema={"keep": [name]}).iloc[0, 0] == "150"


def test_the_command_waits_for_no_estimator(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"arm": ["placebo", "drug"] * 20, "kg": random.normal(70, 9, 40)})
    table.to_csv(tmp_path / "trial.csv")
    command = ["-X", "importtime", "-m", "hetmix", "describe", "trial.csv", "--by", "arm"]
    run = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, check=True)
    imported = {line.split()[-1] for line in run.stderr.decode().splitlines() if line}
    assert "pandas" in {name.partition(".")[0] for name in imported}
    slow = ("sklearn", "numba", "matplotlib", "scipy.stats.", "scipy.special.")
    assert not [name for name in imported if name.startswith(slow)]


def test_only_the_first_visit_counts_also_without_arms():
    visits = pd.DataFrame({"patient": np.repeat(range(20), 3), "week": [8, 0, 4] * 20})
    visits["kg"] = 60.5 + visits["patient"] + visits["week"]
    figures = hetmix.describe(visits, schema={"group": "patient", "visit": "week"}, formatted=False)
    assert figures[["n", "mean"]].to_numpy().tolist() == [[20, 70.0]]
