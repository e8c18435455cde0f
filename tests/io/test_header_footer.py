"""Lines around the table are left out with a note, and rows of data never are."""

import pandas as pd
import pytest

from tests.io.files import (
    CELLS,
    CLEAN,
    HEADER,
    LINES,
    assert_same,
    notes,
    read,
    values,
    workbook,
    written,
)

TOP, *ROWS = CELLS
FORMS = {
    "title": ([["Visits in 2024"], TOP, *ROWS], "Line 1 is"),
    "title and missing value": ([["Visits, by patient"], [], TOP, *ROWS], "Lines 1-2 are"),
    "details": ([["Exported", "2024-08-01"], ["Rows", "6"], [], TOP, *ROWS], "Lines 1-3 are"),
    "many details": ([*([f"Key {n}", "v"] for n in range(20)), TOP, *ROWS], "Lines 1-20 are"),
    "comments": ([["# a, b, c, d, e"], ["# from the registry"], TOP, *ROWS], "Lines 1-2 are"),
    "groups": ([["Who", "", "What", "", ""], TOP, *ROWS], "Line 1 is"),
    "filled groups": ([["Who", "Who", "What", "What", "When"], TOP, *ROWS], "Line 1 is"),
    "units": ([TOP, ["", "", "EUR", "n", "yyyy-mm-dd"], *ROWS], "Line 2 is"),
    "bracketed units": ([TOP, ["[-]", "(text)", "[$]", "-", ""], *ROWS], "Line 2 is"),
    "dashes": ([TOP, ["-"] * 5, *ROWS], "Line 2 is"),
    "types": ([TOP, ["code", "label", "EUR", "count", ""], *ROWS], "Line 2 is"),
    "questions": ([TOP, ["Who?", "Where?", "How much?", "How often?", "When?"], *ROWS], "Line 2"),
    "empty rows": ([TOP, [], *ROWS[:2], [""] * 5, [" "], *ROWS[2:]], "Lines 2, 5-6 are"),
    "repeated header": ([TOP, *ROWS[:3], TOP, *ROWS[3:]], "Line 5 is"),
    "empty columns": ([["", *row[:2], "", *row[2:]] for row in CELLS], "no name and no values"),
    "total": ([*CELLS, ["Total", "", "17312.25", "25", ""]], "Line 8 is"),
    "total apart": ([*CELLS, [], ["", "Grand total:", "17312.25", "", ""]], "Line 9 is"),
    "unnamed total": ([*CELLS, ["", "", "17312.25", "25", ""]], "Line 8 is"),
    "mean": ([*CELLS, ["Mean", "", "3462.45", "4.17", ""], ["SD", "", "1", "2", ""]], "Lines 8-9"),
    "source": ([*CELLS, [], ["Source: the registry"], ["* provisional"]], "Lines 9-10 are"),
    "remark": ([*CELLS, ["Costs are before tax"]], "Line 8 is"),
    "row count": ([*CELLS, ["(6 rows)"]], "Line 8 is"),
}


def padded(rows):
    return [[*row, *[""] * (max(map(len, rows)) - len(row))] for row in rows]


@pytest.mark.parametrize(
    "save",
    [written, lambda rows: written(padded(rows), ";"), workbook],
    ids=["text", "exported sheet", "sheet"],
)
@pytest.mark.parametrize("form", FORMS)
def test_lines_around_the_table_are_left_out_and_noted(form, save):
    rows, note = FORMS[form]
    assert_same(table := read(save(rows)))
    assert note in notes(table)
    assert not any(word in notes(table) for word in ("registry", "P0", "Oslo", "17312"))


@pytest.mark.parametrize(
    "lines",
    [
        ["Visits, costs, cities, days, and more, by patient", "", HEADER, *LINES],
        ['# an "open quote', HEADER, *LINES],
        ["# " + HEADER, *LINES],
        ["```csv", HEADER, *LINES, "```"],
        [HEADER, *LINES[:3], "# second ward", *LINES[3:]],
        [HEADER, *LINES, "Note: costs in euros, before tax"],
    ],
)
def test_comments_and_prose_in_text(lines):
    assert_same(read(lines))


@pytest.mark.parametrize("save", [written, workbook])
def test_without_a_header_every_row_is_kept(save):
    expected = CLEAN.set_axis([f"column_{n}" for n in range(1, 6)], axis=1)
    assert_same(table := read(save(ROWS)), expected)
    assert "--header 1" in notes(table)
    assert_same(read(save([["A title"], [], *ROWS])), expected)
    assert_same(read(save(ROWS[2:])), expected[2:].reset_index(drop=True))


def test_a_table_of_labels_shows_by_its_repeats_whether_it_has_a_header():
    rows = ["p,x,s", "e,x,y", "e,b,s", "p,x,y", "e,b,s", "p,x,s", "e,x,y", "e,b,y"]
    assert len(read(rows)) == 8
    assert list(read(["class,cap,skin", *rows])) == ["class", "cap", "skin"]


@pytest.mark.parametrize(
    "lines",
    [
        ["country,2019,2020", "Peru,1.5,2.5", "Chad,3.5,1.5", "Fiji,2,3"],
        ["shop,2024-01-01,2024-02-01", "a,1.5,2.5", "b,3.5,1.5", "c,2,3"],
        ["0,1,2", "0.5,1.5,2.5", "1.1,0.2,0.4"],
        ["400,402,404,406,408", "401,399,405,403,409", "398,403,407,401,400"],
        ["#,name,kg", "1,Ada,61.5", "2,Bo,80"],
        ["#id,name", "a,Ada", "b,Bo"],
        ["% fat,kg", "20.5,61.5", "30,80"],
        ["first,last", "Ada,Berg"],
        ["Q1,Q2", "yes,no", "no,no"],
    ],
)
def test_unusual_headers_are_headers(lines):
    table = read(lines)
    assert (list(table), len(table)) == (lines[0].split(","), len(lines) - 1)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("a,a,b,a", ["a", "a_2", "b", "a_3"]),
        (",a,b,c", ["column_1", "a", "b", "c"]),
        ("a,,,d", ["a", "column_2", "column_3", "d"]),
        (' a ,"b\nc",a_2,a', ["a", "b c", "a_2", "a_3"]),
    ],
)
def test_names_are_made_unique(header, names):
    table = read([header, "1,2,3,4", "5,6,7,9"])
    assert (list(table), len(table)) == (names, 2)
    assert "called" in notes(table)


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ["P07", "", "", "", ""]],
        [["P00", "", "", "", ""], *ROWS],
        [["P00", "Lima", "n/a", "?", ""], *ROWS],
        [*ROWS, ["Total", "Oslo", "5.5", "1", "2024-01-01"]],
        [*ROWS, ["Total knee", "", "5.5", "1", ""]],
        [*ROWS, ["", "", "5.5", "1", ""]],
        [*ROWS, ["P07", "Source: a long name", "", "", ""]],
        [["Total", "", "1.5", "2", ""], *ROWS, ["Total", "", "1.5", "2", ""]],
    ],
)
def test_odd_rows_of_data_are_kept(rows):
    for save in (written, workbook):
        assert len(read(save([TOP, *rows]))) == len(rows)


def test_a_title_over_a_narrow_table():
    assert list(read(["Ward 3", "", "mass", "61", "80", "72"])) == ["mass"]
    assert list(read(["Toys", "colour,shape", "red,round", "blue,flat"])) == ["colour", "shape"]
    assert list(read(["Survey, wave 2", "", "name,kg", "Ada,61", "Bo,70"])) == ["name", "kg"]


def test_subtotals_are_kept_and_noted():
    table = read([HEADER, *LINES[:3], "Subtotal,,1314.75,15,", *LINES[3:]])
    assert len(table) == 7
    assert 'totals in "patient"' in notes(table)


def test_a_last_rating_or_answer_is_data():
    assert len(read(["rating,n", "good,1", "poor,2", "average,3"])) == 3
    assert len(read(["answer,n", "yes,1", "no,2", "I would rather not say,"])) == 3
    assert len(read(["test,kg", "-,-", "+,61", "-,80"])) == 3
    assert len(read(["a,b", "1,2", "1,2", "2,4"])) == 3


def test_options_override_the_outline():
    rows = [["Title"], TOP, ["", "", "EUR", "n", ""], *ROWS, ["Total", "", "1", "25", ""]]
    as_labels = {"nominal": ["cost", "visits"]}
    for save in (written, workbook):
        assert_same(read(save(rows), header=2, first_line=4, last_line=9))
        table = read(save(rows), first_line=3, last_line=10, schema=as_labels)
        assert values(table["visits"].iloc[[0, -1]]) == ["n", "25"]
        assert_same(read(save(rows), first_line=5, last_line=6), CLEAN[1:3].reset_index(drop=True))
    assert read(["a,b", "c,d"], header=0).to_numpy().tolist() == [["a", "b"], ["c", "d"]]
    assert list(read(["1,2", "1,2", "3,4"], header=1)) == ["1", "2"]


def test_verbatim_keeps_what_would_be_tidied():
    table = read(["a,,b", "1,,Male", ",,", "2,,male", "NA,,?", "3,,NA"], verbatim=True)
    expected = {"a": [1, None, 2, None, 3], "b": ["Male", None, "male", "?", "NA"]}
    assert_same(table.drop(columns="column_2"), pd.DataFrame(expected))


def test_a_schema_points_to_its_header():
    lines = ["by,for,on", "Ada,Bo,Monday", "x,y,z", "a,b,c"]
    assert list(read(lines, schema={"nominal": ["x", "y", "z"]})) == ["x", "y", "z"]
