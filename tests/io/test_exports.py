"""What survey tools, laboratories, spreadsheets and pandas export."""

import io
import json
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._io.formats import json_records
from hetmix.encode import OccurrenceEncoder
from tests.io import batches
from tests.io.files import (
    CLEAN,
    TEXT,
    assert_same,
    column,
    notes,
    read,
    typed_rows,
    values,
    workbook,
    written,
)
from tests.io.test_dialects import zipped
from tests.io.test_formats import saved

ANSWERS = [["R_1", "cat"], ["R_2", "dog"], ["R_3", "fish"]]
WORDINGS = [["V1", "Q1"], ["ResponseID", "Which pet do you keep?"]]
IMPORT_IDS = ['{"ImportId":"_recordId"}', '{"ImportId":"QID1"}']


@pytest.mark.parametrize("save", [written, workbook])
@pytest.mark.parametrize("header", [WORDINGS, [*WORDINGS, IMPORT_IDS]])
def test_codes_are_names_and_wordings_are_labels(header, save, tmp_path):
    table = read(content := save([*header, *ANSWERS]))
    assert (list(table), table.to_numpy().tolist()) == (["V1", "Q1"], ANSWERS)
    assert Schema.infer(table).column_labels == dict(zip(*WORDINGS, strict=True))
    assert len(read(content, header=1, first_line=2)) == len(header) + 2
    if save is written:
        batches.assert_agree(batches.saved(tmp_path, content))


@pytest.mark.parametrize("save", [written, workbook])
def test_questions_over_their_options_give_names_from_both_lines(save):
    rows = [
        ["Respondent ID", "Your age", "How do you travel?", "", "", "Why?"],
        ["", "Response", "Bus", "Train", "Other (please specify)", "Open-Ended Response"],
        ["101", "34", "Bus", "", "", "It is cheap"],
        ["102", "51", "Bus", "Train", "Boat", ""],
    ]
    options = [f"How do you travel? - {option}" for option in rows[1][2:5]]
    assert list(table := read(save(rows))) == ["Respondent ID", "Your age", *options, "Why?"]
    assert table["Your age"].tolist() == [34, 51]
    assert list(read(save([[row[0], *row[2:5]] for row in rows]))) == ["Respondent ID", *options]
    assert "Modes - Bus" in read(save([["Modes", "", ""], *(row[2:5] for row in rows[1:])]))


@pytest.mark.parametrize(
    "lines",
    [
        ["question,answer", "Why?,Because", "How?,So", "When?,Now"],
        ["Q1,Q2", "cat,Why do you ask?", "cat,no", "dog,no"],
        ["arm,result", "a,Response", "b,None", "a,Response"],
        ["name,comment", "Ada,Is it safe?", "Bo,Fine", "Cy,Good"],
    ],
)
def test_a_first_answer_is_no_header(lines):
    assert len(read(lines)) == 3


def test_ticked_codes_are_tags_unless_the_file_writes_decimal_commas():
    cells = ["1,3", "2", "2,4"]
    assert Schema.infer(column(cells).to_frame()).tags == ["x"]
    assert column(cells, separator=";").tolist() == [1.3, 2, 2.4]
    assert read(written([["x", "kg"], *zip(cells, ["61,5"] * 3, strict=True)]))["x"][0] == 1.3
    assert column([*cells, "1,2,4"], separator=";").tolist() == [*cells, "1,2,4"]


def test_abbreviated_numbers():
    assert column(["36.9k", "950", "1.2M", "2B"]).tolist() == [36900, 950, 1.2e6, 2e9]
    assert column(["$1.5M", "$800K"]).tolist() == [1.5e6, 8e5]


@pytest.mark.parametrize("mark", [".", "n/a", "N/A", "NA", ".d", "#N/A", "-99", "999"])
def test_missing_values_among_words(mark):
    order = ["Very dissatisfied", "Somewhat satisfied", "Very satisfied"]
    parsed = column([order[2], mark, order[1], order[0]])
    assert values(parsed)[1] is None
    assert Schema.infer(parsed.to_frame()).ordinal == {"x": order}
    kept = column([*order, mark], verbatim=True).to_frame()
    assert not Schema.infer(kept).missing
    assert values(kept["x"])[-1] == mark


def test_labels_that_only_look_missing():
    for cells in (
        ["NA", "EU", "APAC"],
        [".c", ".py", ".h"],
        ["A12", "B13", "999"],
        ["a", "b", "7"],
    ):
        assert column(cells).tolist() == cells
    assert values(column(["A", "B", "NA"], schema={"treatment": "x"})) == ["A", "B", None]
    assert values(column(["50", ".d", ".A", "61"])) == [50, None, None, 61]


def test_a_frame_s_blank_labels_and_codes_are_missing():
    frame = pd.DataFrame({"x": ["cat", "", None, "dog"], "arm": ["a", "b", "n/a", "-99"]})
    with pytest.warns(HetmixWarning, match='"n/a", "-99" are taken as missing'):
        names = OccurrenceEncoder().fit(frame).get_feature_names_out()
        schema = Schema.infer(frame, schema={"treatment": "arm"})
    assert list(names) == ["x=cat", "x=dog", "x=(missing)", "arm=a", "arm=b", "arm=(missing)"]
    assert schema.missing == {"x": [""], "arm": ["n/a", "-99"]}


@pytest.mark.parametrize("save", [written, workbook])
def test_a_label_written_once_for_its_group_is_asked_about(save):
    groups = ["Drug", None, None, "Placebo", None, None]
    content = save([["Group", "age"], *zip(groups, [50, 61, 47, 55, 70, 66], strict=True)])
    with pytest.raises(HetmixError, match=r'line 3, column "Group"(?s:.*)--fill-down "Group"'):
        read(content)
    assert read(content, fill_down=["Group"])["Group"].tolist() == ["Drug"] * 3 + ["Placebo"] * 3
    assert values(read(content, schema={"keep": ["Group"]})["Group"]) == groups


def test_invoice_numbers_with_a_few_letters_are_labels():
    cells = [f"{'C' * (n % 40 == 7)}{536365 + n // 3}" for n in range(200)]
    assert column(cells).tolist() == cells
    assert Schema.infer(pd.DataFrame({"x": cells})).ratio == []


def test_one_message_lists_the_bad_cells_of_every_column():
    rows = [[f"{n}.5", f"{n}.25", f"{n + 13}/01/2024"] for n in range(15)]
    rows += [["<0.01", "7O", "soon"], [">500", "1", "13/01/2024"]]
    with pytest.raises(HetmixError, match="3 columns cannot be read") as error:
        read(written([["crp", "kg", "seen"], *rows]))
    for part in (
        'line 17, column "kg": "7O"',
        '"<0.01", ">500"',
        '"soon"',
        "--limits",
        "--missing",
    ):
        assert part in str(error.value)
    with pytest.raises(HetmixError, match="3 columns cannot be read"):
        Schema.infer(pd.DataFrame(rows))


def test_values_past_a_detection_limit():
    cells = ["0.5", "<0.01", "> 500", "2.25", "≤0.2", "1"]
    assert column(cells, limits="limit").tolist() == [0.5, 0.01, 500, 2.25, 0.2, 1]
    assert column(cells, limits="half").tolist() == [0.5, 0.005, 500, 2.25, 0.1, 1]
    assert column(["0,5", "<0,2", "1,25", "3"], separator=";", limits="half")[1] == 0.1
    assert column(["0", "1", "2", ">2"], limits="half").tolist() == ["0", "1", "2", ">2"]


@pytest.mark.parametrize("word", ["NA", "refused"])
def test_a_stored_number_is_never_parsed_again(word):
    rows = [[1.234, "1,5"], [word, "2,25"], [2.345, "7,5"]]
    lines = [json.dumps(dict(zip("ab", row, strict=True))) for row in rows]
    for content in (lines, workbook([["a", "b"], *rows])):
        table = read(content, schema={"missing": ["refused"]})
        assert (values(table["a"]), values(table["b"])) == ([1.234, None, 2.345], [1.5, 2.25, 7.5])


def test_parquet_s_old_timestamps_reach_the_year_9999(tmp_path):
    moments = np.array(["9999-12-30T03:00", "1500-01-01"], "datetime64[us]")
    pq.write_table(pa.table({"a": moments}), tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert read((tmp_path / "t").read_bytes())["a"].dt.year.tolist() == [9999, 1500]
    batches.assert_agree(tmp_path / "t")


def test_an_order_is_the_stored_one_or_none(tmp_path):
    order = ["tiny", "ample", "huge"]
    frame = pd.DataFrame({"a": pd.Categorical(order[::-1], order, ordered=True)})
    table = pa.Table.from_pandas(frame)
    # As fastparquet writes it: only pandas' note and the dictionary tell of the categories.
    with pq.ParquetWriter(tmp_path / "t", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    assert Schema.infer(read((tmp_path / "t").read_bytes())).ordinal == {"a": order}
    batches.assert_agree(tmp_path / "t")
    frame = pd.DataFrame({"a": pd.Categorical([1, 2, 3] * 5, [3, 2, 1], ordered=True)})
    table = read(saved(frame.to_parquet))
    assert Schema.infer(table) == Schema(nominal=["a"])
    assert "does not hold the order" in notes(table)


def test_periods_and_intervals_in_a_new_process(tmp_path):
    spans = pd.IntervalIndex.from_breaks([0, 5, 10, 20])[[2, 0, 1]]
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=3, freq="M"), "band": spans})
    frame.to_parquet(tmp_path / "t")
    code = "import hetmix as h, sys; t = h.read_table(sys.argv[1]); print(h.Schema.infer(t), t)"
    shown = subprocess.check_output([sys.executable, "-c", code, tmp_path / "t"], text=True)
    schema = Schema(ordinal={"band": ["(0, 5]", "(5, 10]", "(10, 20]"]}, datetime=["month"])
    assert shown.startswith(repr(schema)) and "2024-03-01" in shown
    assert Schema.infer(read((tmp_path / "t").read_bytes())) == schema


def open_document(*rows):
    body = "".join(
        row if row.startswith("<table:table-row") else f"<table:table-row>{row}</table:table-row>"
        for row in rows
    )
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="A">{body}</table:table>'
        "</office:spreadsheet>",
    }
    return zipped(**parts)


def open_cell(text, more=""):
    return f'<table:table-cell {more} office:value-type="string" office:string-value="{text}"/>'


def test_merged_cells_in_an_opendocument_sheet():
    content = open_document(
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>',
        open_cell("kg") + open_cell("ward"),
        open_cell("61") + open_cell("A", 'table:number-rows-spanned="2"'),
        open_cell("70") + "<table:covered-table-cell/>",
        open_cell("80") + open_cell("B"),
    )
    assert read(content)["ward"].tolist() == ["A", "A", "B"]


def test_arff_as_weka_specifies_it():
    lines = [
        "@relation r % a comment",
        "@attribute kg numeric % in kilograms",
        "@attribute kind {a, 'b %'} % {not a level}",
        "@attribute note string",
        "@attribute seen date \"EEE, d MMM yyyy 'at' h:mm a Z\"",
        "@data",
        "1.5,a,x,'Wed, 31 Jan 2024 at 3:05 PM +0100' % it's a comment, too",
        "2.5\t'b %'\t'y z'\t?, {5}",
        "3.5, \ta , ? ,?",
        "4.5 a w ?",
        "{1 'b %', 3 ?}, {0.5}",
    ]
    table = read(lines)
    assert {name: values(cells) for name, cells in table.items()} == {
        "kg": [1.5, 2.5, 3.5, 4.5, 0],
        "kind": ["a", "b %", "a", "a", "b %"],
        "note": ["x", "y z", None, "w", None],
        "seen": [pd.Timestamp("2024-01-31 15:05"), *[None] * 4],
        "row_weight": [1, 5, 1, 1, 0.5],
    }
    assert Schema.infer(table).weight == "row_weight"


@pytest.mark.parametrize(
    ("java", "cell"),
    [
        ("", "2024-03-01T00:00:00"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-03-01T00:00:00.000+01:00"),
        ("'d MMMM yyyy'", "'1 March 2024'"),
        ("M/d/yy", "3/1/24"),
        ("yyyyMM", "202403"),
        ("yyyy-dd-MM", "2024-01-03"),
    ],
)
def test_java_s_date_patterns(java, cell):
    table = read(["@relation r", f"@attribute seen date {java}", "@data", cell])
    assert table["seen"][0] == pd.Timestamp("2024-03-01")


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize("orient", ["columns", "index", "split", "records"])
def test_json_as_pandas_writes_it(orient):
    assert_same(read(CLEAN.to_json(orient=orient)))


def test_json_in_other_shapes():
    plain = CLEAN.drop(columns=["seen", "cost"])
    assert_same(read(json.dumps(plain.to_dict("list"))), plain)
    assert_same(read(json.dumps({"n": 6, "rows": plain.to_dict("records")}, indent=1)), plain)
    for orient in ("columns", "index"):
        parsed = read(plain.set_index("patient").to_json(orient=orient))
        assert_same(parsed, plain.rename(columns={"patient": "index"}))


@pytest.mark.parametrize(
    "last", [{}, {"n": 0.5}, {"n": "NA"}, {"new": 1}, {"n": 2**60 + 1}, {"none": "x"}, {"in": None}]
)
def test_long_json_lines_are_read_as_short_ones_are(last, monkeypatch):
    record = {"n": 1, "at": "2024-01-31 09:00:00-06:00", "in": {"ok": True}, "none": None}
    lines = [*(json.dumps(record | {"n": n}) for n in range(600)), json.dumps(record | last)]
    table = read(lines)
    monkeypatch.setattr(json_records, "read_regular_lines", lambda content: None)
    assert_same(table, read(lines))


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_a_tar_of_one_file(mode):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name in ("./._x.csv", "./x.csv"):
            (member := tarfile.TarInfo(name)).size = len(TEXT.encode())
            archive.addfile(member, io.BytesIO(TEXT.encode()))
    assert_same(read(content.getvalue()))


def test_formulas_without_values_are_named():
    rows = [["a", "twice"], *([n, f"=A{n + 1}*2"] for n in range(1, 5))]
    with xlsxwriter.Workbook(zeros := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    for content in (workbook(rows), zeros.getvalue()):
        with pytest.raises(HetmixError, match="line 2: the formulas in column 2 have no stored"):
            read(content)
    assert_same(read(workbook([*typed_rows(), ["Total", None, "=SUM(C2:C7)"]])))


def test_a_late_escaped_quote(tmp_path):
    lines = ["n,note", *['1,"plain"'] * 300, r'2,"the \"big\" one"']
    assert read(lines)["note"].iloc[-1] == 'the "big" one'
    batches.assert_agree(batches.saved(tmp_path, lines))


def test_a_first_sheet_with_only_a_header_is_passed_over():
    assert read(workbook([list("abcdefgh")], [["kg"], [61], [70]]))["kg"].tolist() == [61, 70]
