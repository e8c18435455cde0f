"""CSV output is safe to open in a spreadsheet, and reads back as it was."""

import csv

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetmix
from hetmix import HetmixError
from hetmix._io.write import write_tables
from hetmix._utils.outputs import Outputs
from tests.io.files import CLEAN, assert_same, values

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1", "\t=1", "\r=1", "-A1"]


def cells(file):
    with file.open(newline="", encoding="utf-8") as text:
        return list(csv.reader(text))


def test_no_text_becomes_a_formula(tmp_path):
    frame = pd.DataFrame(
        {"=name": FORMULAS, "kind": pd.Categorical(FORMULAS), "mixed": [1, *FORMULAS[1:]]}
    )
    write_tables([frame], file := tmp_path / "out.csv")
    assert not any(cell.lstrip()[0] in "=+-@" for row in cells(file) for cell in row)


def test_bytes_are_written_as_text_or_in_hexadecimal(tmp_path):
    frame = pd.DataFrame({"id": [b"C1", b"\x00\x01", b"\xff", None], "row": range(4)})
    write_tables([frame], file := tmp_path / "out.csv")
    assert [row[0] for row in cells(file)] == ["id", "C1", "0001", "ff", ""]


def test_signs_and_negative_numbers_are_written_as_they_are(tmp_path):
    frame = pd.DataFrame({"class": ["+", "-", "+/-", "-1"], "z": [-1.5, np.nan, 1e-300, 0.1 + 0.2]})
    write_tables([frame], file := tmp_path / "out.csv")
    assert file.read_text().splitlines()[:3] == ["class,z", "+,-1.5", "-,"]
    assert_same(hetmix.read_table(file), frame)


@given(
    st.lists(
        st.text("=+-@'\",;\nab", min_size=1, max_size=5).map(str.strip).filter(bool), min_size=1
    )
)
def test_any_labels_survive_a_round_trip(tmp_path, labels):
    frame = pd.DataFrame({"row": range(len(labels)), "-x": labels})
    write_tables([frame], file := tmp_path / "out.csv")
    assert_same(hetmix.read_table(file, verbatim=True), frame)


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_numbers_dates_and_missing_values_survive_a_round_trip(tmp_path, ending):
    write_tables([CLEAN], tmp_path / "out", ending)
    assert_same(hetmix.read_table(tmp_path / "out"))


def test_an_input_is_recognised_under_any_name(tmp_path):
    (source := tmp_path / "in.csv").write_text("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv", "absent/../in.csv"):
        with pytest.raises(HetmixError, match="is an input"):
            Outputs([tmp_path / name], [source], force=True).check()
    with pytest.raises(HetmixError, match="two outputs"):
        Outputs([tmp_path / "a", tmp_path / "." / "a"], [source]).check()


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_batches_of_differing_types_make_one_table(tmp_path, ending):
    batches = [
        pd.DataFrame({"n": [], "late": [], "x": [], "kind": []}),
        pd.DataFrame({"n": [1], "late": [None], "x": [1], "kind": pd.Categorical(["a"])}),
        pd.DataFrame({"n": pd.array([None], "Int64"), "late": np.nan, "x": 2, "kind": [None]}),
        pd.DataFrame({"n": [3.0], "late": "z", "x": 0.5, "kind": pd.Categorical(["=b"])}),
    ]
    file = tmp_path / "out"
    assert write_tables(iter(batches), file, ending) == 3
    table = hetmix.read_table(file)
    assert {name: values(table[name]) for name in table} == {
        "n": [1, None, 3],
        "late": [None, None, "z"],
        "x": [1, 2, 0.5],
        "kind": ["a", None, "=b"],
    }
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_long_batches_keep_their_order_and_every_digit(tmp_path, ending):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 100))).add_prefix("z")
    write_tables([frame[:2900], frame[2900:]], file := tmp_path / "out", ending)
    read_back = (pyarrow.csv.read_csv if ending == ".csv" else pyarrow.parquet.read_table)(file)
    pd.testing.assert_frame_equal(read_back.to_pandas(), frame, check_exact=True)


def test_runs_of_digits_among_other_columns_read_back(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (5000, 70)) * 1.0).add_prefix("c")
    frame["c3"] = random.normal(size=5000)
    frame["c7"] = random.choice(['say "no"', "a,b", "plain"], 5000)
    frame.loc[4000, ["c10", "c11", "c12", "c13"]] = [np.nan, 256, -1, 0.5]
    write_tables([frame], tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv", float_precision="round_trip")
    pd.testing.assert_frame_equal(back, frame, check_dtype=False, check_exact=True)
