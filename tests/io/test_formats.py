"""Workbooks, typed formats, JSON and ARFF."""

import datetime
import gzip
import io
import json

import pandas as pd
import pyarrow as pa
import pytest
import xlwt

from hetmix import HetmixError, Schema
from tests.io.files import CLEAN, assert_same, notes, read, typed_rows, values, workbook
from tests.io.test_dialects import zipped


def saved(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def old_workbook(rows, merge=None):
    book = xlwt.Workbook()
    sheet, day = book.add_sheet("Visits", True), xlwt.easyxf(num_format_str="DD/MM/YY")
    for r, row in enumerate(rows):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell, *[day] * isinstance(cell, datetime.date))
    if merge:
        sheet.merge(*merge)
    return saved(book.save)


def arrow_stream(file):
    table = pa.Table.from_pandas(CLEAN)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


ARFF = """% Visits
@RELATION visits
@attribute patient string
@ATTRIBUTE 'city' {Zürich, 'São Paulo', "Oslo"}
@attribute cost real
@attribute visits\tINTEGER
@attribute seen date "dd/MM/yyyy"
@data
P01,Zürich,1234.5,3,31/01/2024
'P02', 'São Paulo', 80.25, 12, "01/02/2024"
% a comment
P03,Oslo,?,0,25/12/2023
{0 P04, 2 15000, 3 7, 4 '05/03/2024'}
P05,"Oslo",7.5,-2,04/07/2024
P06,Oslo,990,5,13/11/2022
"""
FORMATS = {
    "xlsx": workbook(typed_rows()),
    "xls": old_workbook(typed_rows()),
    "Parquet": saved(CLEAN.to_parquet),
    "Parquet with an index": saved(CLEAN.set_index("patient").to_parquet),
    "Parquet with shuffled row labels": saved(CLEAN.set_axis([5, 3, 1, 0, 9, 7]).to_parquet),
    "Parquet in gzip": gzip.compress(saved(CLEAN.to_parquet)),
    "Feather": saved(CLEAN.to_feather),
    "Arrow stream": saved(arrow_stream),
    "JSON Lines": CLEAN.to_json(orient="records", lines=True, date_format="iso").encode(),
    "JSON array": CLEAN.to_json(orient="records", date_format="iso", indent=2).encode(),
    "JSON columns": CLEAN.to_json(date_format="iso").encode(),
    "Stata 10": saved(lambda file: CLEAN.to_stata(file, write_index=False, version=114)),
    "Stata 14": saved(lambda file: CLEAN.to_stata(file, write_index=False, version=118)),
    "ARFF": ARFF.encode(),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_clean_table(name):
    assert_same(table := read(FORMATS[name], encoding="latin-1" if name == "Stata 10" else None))
    assert notes(table) == ""


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "Arrow stream"])
def test_a_cut_off_file_is_refused(name):
    with pytest.raises(HetmixError):
        read(FORMATS[name][: len(FORMATS[name]) * 3 // 4])


def test_an_opendocument_sheet():
    rows = [['string" office:string-value="kg'], ['float" office:value="61.5']]
    body = "".join(
        f'<table:table-row><table:table-cell office:value-type="{cell}"/></table:table-row>'
        for (cell,) in rows
    )
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="A">{body}</table:table>'
        "</office:spreadsheet>",
    }
    assert_same(read(zipped(**parts)), pd.DataFrame({"kg": [61.5]}))


def test_the_choice_of_sheet():
    other = [["a", "b"], *[[1, 2]] * 9]
    content = workbook([["About"], ["A study"]], other, typed_rows(), other, hidden=[2])
    assert_same(table := read(content))
    assert "Sheet 3 is read, and 2 other sheets" in notes(table)
    for sheet in (2, "2", "part 2"):
        assert read(content, sheet=sheet).shape == (9, 2)
    with pytest.raises(HetmixError, match=r'no sheet "Prat 1".*"Part 1"'):
        read(content, sheet="Prat 1")


def test_merged_label_cells_cover_their_rows():
    rows = [["ward", "kg"], ["A", 1.5], [None, 2.5], [None, 3], ["B", 4], [None, 5]]
    for content in (workbook(rows, merged=["A2:A4"]), old_workbook(rows, (1, 3, 0, 0))):
        assert values((table := read(content))["ward"]) == ["A", "A", "A", "B", None]
        assert "Filled 2 cells" in notes(table)
        assert values(read(content, verbatim=True)["ward"]) == ["A", None, None, "B", None]


def test_a_table_away_from_the_corner_keeps_its_lines():
    rows = [[], [], *([None, *row] for row in [["ward", "kg"], ["A", 1.5], [None, 2.5], ["B", 3]])]
    assert values(read(workbook(rows, merged=["B4:B5"]))["ward"]) == ["A", "A", "B"]
    with pytest.raises(HetmixError, match='line 7, column "kg": "<1"'):
        read(workbook([*rows, [None, "B", "<1"]]))


def test_typed_and_written_cells_in_one_column():
    rows = [
        ["cost", "seen", "ok", "code"],
        [1.234, datetime.date(2024, 1, 2), True, 7],
        ["1.234,5", "31/01/2024", False, "A"],
        ["n/a", None, True, "B"],
    ]
    table = read(workbook(rows))
    assert values(table["cost"]) == [1.234, 1234.5, None]
    assert values(table["seen"]) == [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-31"), None]
    assert (table["ok"].tolist(), table["code"].tolist()) == ([True, False, True], ["7", "A", "B"])


def test_declared_scales_are_kept():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["b", "a", "c"] * 8, ["c", "a", "b"], ordered=True),
            "dose": pd.Categorical([10, 50, 20] * 8),
            "ward": pd.Categorical(["10", "50", "20"] * 8),
        }
    )
    for write in (frame.to_parquet, frame.to_feather):
        expected = Schema(nominal=["dose", "ward"], ordinal={"size": ["c", "a", "b"]})
        assert Schema.infer(read(saved(write))) == expected
    labels = {"pain": {1: "low", 2: "medium", 3: "high"}, "age": {1: "refused"}}
    frame = pd.DataFrame({"pain": [1, 2, 3] * 8, "age": [1, 40, 55] * 8})
    table = read(saved(lambda file: frame.to_stata(file, write_index=False, value_labels=labels)))
    assert table.loc[0].tolist() == ["low", 1]
    assert Schema.infer(table) == Schema(ordinal={"pain": ["low", "medium", "high"]}, ratio=["age"])
    assert 'Only some values of "age"' in notes(table)
    header = ["@relation r", "@attribute a {10,20,50}", "@attribute b numeric", "@data"]
    table = read([*header, *["10,0", "20,1", "50,1"] * 8])
    assert Schema.infer(table) == Schema(nominal=["a"], ratio=["b"])


def test_text_in_a_typed_format_stays_text():
    frame = pd.DataFrame({"code": ["1", "2", "3"], "label": ["NA", "", "x"], "n": [2**60, None, 1]})
    table = read(saved(frame.assign(n=pd.array([2**60 + 1, None, 1])).to_parquet))
    assert table["code"].tolist() == ["1", "2", "3"]
    assert values(table["label"]) == ["NA", None, "x"]
    assert table["n"][0] == 2**60 + 1


def test_json_records_may_differ_and_nest():
    records = [{"a": 1, "in": {"b": "x"}}, {"c": [1, 2], "a": "2.5"}, {"a": float("nan")}]
    table = read([json.dumps(record) for record in records])
    assert (values(table["a"]), values(table["in.b"])) == ([1, 2.5, None], ["x", None, None])
    assert Schema.infer(table).ignore == ["c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": \n', "line 2: not valid JSON"),
        ('{"a": 1}\n[1]\n', "line 2: a row must be a record"),
        ('{"a": ' + "[" * 100_000, "line 1: not valid JSON"),
        ('{"a.b": 1, "a": {"b": 2}}', 'both give "a.b"'),
        ('{"a": "\\ud800"}', "half a character"),
        (ARFF.replace("P06,Oslo", "P06,Lima"), 'line 15, column "city": "Lima" is not among'),
        (ARFF.replace("990", "heavy"), 'line 15, column "cost": "heavy" is not a number'),
        (ARFF.replace("990,", ""), "line 15: 4 values, but the header has 5"),
        (ARFF.replace("P06", "'P06"), "line 15: a quote is not closed"),
        (ARFF.replace("real", "relational"), 'line 5: the type "relational"'),
        (ARFF.replace("{0 ", "{9 "), "line 13: .* not an attribute's position"),
    ],
    ids=range(11),
)
def test_broken_records_get_their_line(content, message):
    with pytest.raises(HetmixError, match=message):
        read(content)
