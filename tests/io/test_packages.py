"""The files of SPSS, SAS, Stata and R."""

import datetime
import gzip
import io
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import hetmix
from hetmix import HetmixError, Schema
from tests.io.files import assert_same, notes, read, values
from tests.io.test_formats import saved
from tests.io.test_properties import random_table

PAIN = {1: "awful", 2: "bearable", 3: "absent", 4: "unheard of", 9: "refused"}


@pytest.fixture
def public(data_folder):
    if not (folder := data_folder.parent / "files").exists():
        pytest.skip("the public files are absent")
    return folder


@pytest.fixture
def package(tmp_path):
    def write(kind, frame, **options):
        getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "table", **options)
        return (tmp_path / "table").read_bytes()

    return write


def r(value, **attributes):
    """An R object in R's serialisation format. `class_` stands for "class", and _ for a dot."""

    def ints(*numbers):
        return struct.pack(f">{len(numbers)}i", *numbers)

    def text(cell):
        return ints(9, -1) if cell is None else ints(0x8009, len(cell.encode())) + cell.encode()

    first = next(cell for cell in value if cell is not None)
    kind, cell_of = {
        str: (16, text),
        bytes: (19, bytes),
        int: (13, lambda cell: ints(-(2**31) if cell is None else cell)),
        float: (14, lambda cell: struct.pack(">d", np.nan if cell is None else cell)),
    }[type(first)]
    content = ints(kind | 0x200 * bool(attributes), len(value)) + b"".join(map(cell_of, value))
    for name, attribute in attributes.items():
        name = {"class_": "class", "row_names": "row.names"}.get(name, name)
        content += (
            ints(0x402, 1)
            + text(name)
            + (attribute if isinstance(attribute, bytes) else r(attribute))
        )
    return content + ints(254) * bool(attributes)


def rds(columns, rows):
    frame = r([*columns.values()], names=[*columns], class_=["tbl", "data.frame"], row_names=rows)
    return gzip.compress(b"X\n" + struct.pack(">3i", 2, 0x40000, 0x20300) + frame)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["sav", "zsav", "por", "xport", "dta"])
def test_a_random_table_is_read_back(kind, seed, package):
    table = random_table(seed)
    table = table.set_axis([f"V{index}" for index in range(table.shape[1])], axis=1)
    if kind == "por":  # which holds ASCII on one line
        table = table.select_dtypes(["number", "datetime"])
    content = package("sav", table, compress=True) if kind == "zsav" else package(kind, table)
    read_back = read(content, verbatim=True)
    pd.testing.assert_frame_equal(read_back, table, check_dtype=False, rtol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_table_in_r_is_read_back(seed, tmp_path):
    table = random_table(seed).select_dtypes(exclude="datetime")
    texts = dict.fromkeys(table.select_dtypes(exclude="number"), "category")
    rdata.write_rds(tmp_path / "t.rds", table.astype(texts).set_axis(range(1, len(table) + 1)))
    assert_same(hetmix.read_table(tmp_path / "t.rds", verbatim=True), table)


def test_spss_keeps_labels_scales_and_missing_values(package):
    frame = pd.DataFrame(
        {
            "pain": [3, 1, 2, 9] * 6,
            "arm": [2, 1] * 12,
            "ward": [10, 20, 35] * 8,
            "grade": [0, 2, 5] * 8,
            "score": [1, 2, 3, 88] * 6,
        }
    )
    content = package(
        "sav",
        frame,
        column_labels={"pain": "How bad is the pain?"},
        variable_value_labels={"pain": PAIN, "arm": {1: "placebo", 2: "drug"}},
        variable_measure={
            "pain": "ordinal",
            "ward": "nominal",
            "grade": "ordinal",
            "score": "scale",
        },
        missing_ranges={"pain": [9], "score": [{"lo": 80, "hi": 99}]},
    )
    table = read(content)
    assert values(table["pain"][:4]) == ["absent", "awful", "bearable", None]
    assert list(table["arm"].cat.categories) == ["placebo", "drug"]
    assert values(table["score"][:4]) == [1, 2, 3, None]
    assert Schema.infer(table) == Schema(
        nominal=["arm"],
        ordinal={"pain": ["awful", "bearable", "absent", "unheard of"], "grade": [0, 2, 5]},
        ratio=["ward", "score"],  # SPSS sets "nominal" by itself
        column_labels={"pain": "How bad is the pain?"},
    )


def test_codes_that_share_a_label_cost_no_column_its_labels():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, 1]})
    labels = {"a": {1: "no", 2: "yes", 3: "no"}, "b": {1: "f", 2: "m"}}
    table = read(saved(lambda file: frame.to_stata(file, write_index=False, value_labels=labels)))
    assert table.to_numpy().tolist() == [["no", "f"], ["yes", "m"], ["no", "f"]]
    assert 'In "a", codes that share a label' in notes(table)


@pytest.mark.parametrize("unit", ["td", "tc", "tw", "tm", "tq", "th"])
def test_stata_s_dates(unit):
    frame = pd.DataFrame({"day": pd.to_datetime(["1955-01-01", "2021-07-09", None])})
    content = saved(lambda file: frame.to_stata(file, write_index=False, convert_dates={0: unit}))
    expected = pd.read_stata(io.BytesIO(content))
    assert values(read(content)["day"]) == values(expected["day"])


def test_a_transport_file_of_two_tables_asks_which(package):
    first = package("xport", pd.DataFrame({"A": [1.5]}), table_name="DM", file_format_version=5)
    second = package("xport", pd.DataFrame({"B": ["x"]}), table_name="AE", file_format_version=5)
    with pytest.raises(HetmixError, match='2 tables: "DM", "AE"'):
        read(first + second[240:])
    assert read(first + second[240:], sheet="ae").to_dict("list") == {"B": ["x"]}
    assert read(first + second[240:], sheet=1).to_dict("list") == {"A": [1.5]}


def test_r_s_classes_and_attributes():
    labels = r([1.0, 2.0, 9.0], names=["yes", "no", "refused"])
    columns = {
        "size": r([2, None, 1], levels=["z", "a"], class_=["ordered", "factor"], label=["Größe"]),
        "day": r([0.0, 2932896.0, None], class_=["Date"]),
        "seen": r([1704121200.0] * 3, class_=["POSIXct", "POSIXt"], tzone=["America/Chicago"]),
        "stay": r([1.5, None, 2.0], class_=["difftime"], units=["hours"]),
        "smokes": r([2.0, 9.0, 1.0], labels=labels, na_values=[9.0], class_=["haven_labelled"]),
        "note": r(["é", None, "NA"]),
        "visits": r([r([1]), r([2]), r([3])]),
    }
    table = read(rds(columns, ["Ada", "Bo", "Cy"]), verbatim=True)
    assert {name: values(cells) for name, cells in table.drop(columns="seen").items()} == {
        "rownames": ["Ada", "Bo", "Cy"],
        "size": ["a", None, "z"],
        "day": [datetime.datetime(1970, 1, 1), datetime.datetime(9999, 12, 31), None],
        "stay": [datetime.timedelta(minutes=90), None, datetime.timedelta(hours=2)],
        "smokes": ["no", None, "yes"],
        "note": ["é", None, "NA"],
    }
    assert table["seen"][0].hour == 9
    assert 'Left out "visits"' in notes(table)
    schema = Schema.infer(table)
    assert (schema.ordinal, schema.column_labels) == ({"size": ["z", "a"]}, {"size": "Größe"})


def test_a_workspace_asks_for_its_table(tmp_path, hetmix_command):
    frames = {name: pd.DataFrame({name: [1.5, 2.5]}, index=[1, 2]) for name in ("one", "two")}
    rdata.write_rda(tmp_path / "both.rda", {**frames, "n": np.array([1.0])})
    assert '--sheet "one"' in hetmix_command("schema", "both.rda", status=2).output
    assert list(hetmix.read_table(tmp_path / "both.rda", sheet="two")) == ["two"]
    rdata.write_rda(tmp_path / "none.rda", {"n": np.array([1.0])})
    with pytest.raises(HetmixError, match="no data frame"):
        hetmix.read_table(tmp_path / "none.rda")


@pytest.mark.parametrize("ending", ["sav", "zsav", "por", "sas7bdat", "xpt"])
def test_the_public_sample_is_one_table_in_every_format(ending, public):
    expected = hetmix.read_table(public / "sample.csv")
    if ending in ("sav", "zsav", "por"):
        expected["mylabl"] = expected["mylabl"].map({1: "Male", 2: "Female"})
        expected["myord"] = expected["myord"].map({1: "low", 2: "medium", 3: "high"})
    assert_same(hetmix.read_table(public / f"sample.{ending}").rename(columns=str.lower), expected)


def test_the_other_public_files(public):
    def table(name, **options):
        return hetmix.read_table(public / name, **options)

    assert table("sample_missing.sav").iloc[5, 1:].isna().all()
    for name in ("missing_test.dta", "missing_test.sas7bdat"):
        assert values(table(name).iloc[0]) == [*[None] * 8, 1]
    assert table("pbc.rda", sheet="pbc").shape == (418, 20)
    assert table("int96_from_spark.parquet")["a"].dt.year[[2, 5]].tolist() == [9999, 290000]
    assert table("issue_530.xlsx").shape == (1, 12)
    assert "BKG_DT" in Schema.infer(table("minimal_package.xlsx")).datetime
