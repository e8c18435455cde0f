"""Numbers, dates, missing values and labels, each judged by the whole column."""

import io

import numpy as np
import pandas as pd
import pytest

import hetmix
from hetmix import HetmixError, Schema
from hetmix._parse.frame import as_frame
from tests.io.files import column, notes, read, values

MEASURES = [f"{n}.5" for n in range(60, 90)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "80,25", "15.000"], [1234.5, 80.25, 15000]),
        (["1,234.5", "80.25", "15,000"], [1234.5, 80.25, 15000]),
        (["1 234,5", "1\u00a0000", "2\u202f000,5"], [1234.5, 1000, 2000.5]),
        (["1 234.5", "12"], [1234.5, 12]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["1,23,456", "12"], [123456, 12]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (["$1,200", "-$5", "($35)", "$(7.50)", "0"], [1200, -5, -35, -7.5, 0]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["(35)", "12", "4-", "−3", "+2"], [-35, 12, -4, -3, 2]),
        (["1e3", "2.5E-1", ".5", "5."], [1000, 0.25, 0.5, 5]),
        (["1,5e3", "2"], [1500, 2]),
        (["72 kg", "80.5kg"], [72, 80.5]),
        (["１２", " 3 "], [12, 3]),
        ([*["1"] * 5000, "2,5"], [*[1] * 5000, 2.5]),
        ([*["1.234"] * 5000, "1.234,5"], [*[1234] * 5000, 1234.5]),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_numbers_in_any_spelling(cells, expected, separator):
    assert column(cells, separator=separator).tolist() == expected


def test_a_doubtful_mark_is_settled_by_the_file_or_asked_for():
    assert read("a;b\n1.234;0,5\n2.500;1,5\n")["a"].tolist() == [1234, 2500]
    assert read("a;b\n1,234;0,5\n2,500;1,5\n")["a"].tolist() == [1.234, 2.5]
    assert read("a\tb\n1,234\t0.5\n2,500\t1.5\n")["a"].tolist() == [1234, 2500]
    assert column(["1.234", "2.500"]).tolist() == [1.234, 2.5]
    assert column(["1,234", "950"]).tolist() == [1234, 950]
    for cells in (["950", "1.234"], ["950", "1,234"]):
        with pytest.raises(HetmixError, match=r'line 3.*may be (?s:.*)--format "x=1.234,5"'):
            column(cells, separator=";")
    assert column(["1.234"], separator=";", schema={"formats": "1.234,5"}).tolist() == [1234]
    assert column(["1.234"], separator=";", schema={"formats": "1234.5"}).tolist() == [1.234]


def test_a_given_format_is_kept_to():
    with pytest.raises(HetmixError, match=r'"2.5" is not a number in the format "1.234,5"'):
        column(["1,5", "2.5"], schema={"formats": {"x": "1.234,5"}})
    schema = {"formats": {"x": "1234.5 kg"}}
    assert column(["61", "72 kg"], schema=schema).tolist() == [61, 72]


@pytest.mark.parametrize(
    "blank", ["", " ", "?", "NA", "N/A", "n/a", "null", "NULL", ".", "-", "#N/A", "NaN", "#DIV/0!"]
)
def test_missing_values_among_numbers(blank):
    assert values(column([blank, "1.5", blank, "2"])) == [None, 1.5, None, 2]
    assert values(column(["1", blank, "2"])) == [1, None, 2]
    assert values(column(["1,5", blank, "2"])) == [1.5, None, 2]


def test_missing_values_among_labels():
    assert values(column(["1", "none"], schema={"nominal": ["x"]})) == [1, None]
    assert values(column(["1", "none"], schema={"nominal": ["x"]}, verbatim=True)) == ["1", "none"]
    cells = ["NA", "None", "-", "+", "null", "?", ""]
    assert values(labels := column(cells)) == [*cells[:5], None, None]
    assert '"NA" is taken as a label' in notes(labels)
    assert values(column(cells, schema={"missing": ["None"]}))[:2] == ["NA", None]
    as_r_writes = ["n,x", "1,NA", "NA,None", "3,a"]
    assert values((table := read(as_r_writes))["x"]) == [None, "None", "a"]
    assert '"NA" is taken as missing' in notes(table)
    schema = {"nominal": {"x": ["NA", "None", "a"]}}
    assert values(read(as_r_writes, schema=schema)["x"]) == ["NA", "None", "a"]


def test_missing_codes_become_missing_values():
    schema = {"missing": {"x": [-99, "refused"]}}
    assert values(column(["1.5", "-99.0", "refused"], schema=schema)) == [1.5, None, None]
    assert values(column(["1.5", "-99"], schema=schema)) == [1.5, None]


@pytest.mark.parametrize("code", ["-99", "-9999", "-999.9"])
def test_a_code_far_from_the_rest_is_missing(code):
    cells = [*MEASURES, code, code]
    assert values(column(cells))[-2:] == [None, None]
    assert column(cells, verbatim=True).iloc[-1] == float(code)
    assert column(cells, schema={"keep": ["x"]}).iloc[-1] == float(code)


def test_a_code_among_its_like_is_a_number(no_warnings):
    column([*MEASURES, "99"])
    assert column([*MEASURES, "999", "999"]).iloc[-1] == 999
    column(["-120", "-99", "-5", "30", "999", "1200"])
    column(["-1", "0", "1", "0", "1", "0"])
    column([*MEASURES, "999"], schema={"ratio": ["x"]})


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ([*MEASURES, "<0.1"], "<0.1"),
        ([*MEASURES, "72 kg"], "72 kg"),
        ([*MEASURES, "7O.5"], "7O.5"),
        ([*MEASURES, "72,5"], "72,5"),
        ([*MEASURES, "12%"], "12%"),
        ([*MEASURES, *["<0.1"] * 20], "<0.1"),
        ([*MEASURES, *["pending"] * 20], "pending"),
        ([*MEASURES * 400, "x"], "x"),
        (["0.5", "0.7", "0.2", "<0.1"], "<0.1"),
        (["72", "80", "65", "<50"], "<50"),
        ([*"12345" * 10, "x"], "x"),
        ([*(f"{m} kg" for m in MEASURES), "160 lb"], "160 lb"),
        ([*(f"${m}" for m in MEASURES), "€5"], "€5"),
        (["2024-01-31", "2024-02-01", "2024-02-30"], "2024-02-30"),
        (["31/01/2024", "25/02/2024", "soon"], "soon"),
        (["31/01/2024", "25/02/2024", "02/25/2024"], "02/25/2024"),
    ],
)
def test_a_stray_cell_gets_its_line_and_value(cells, stray):
    with pytest.raises(HetmixError, match="--nominal") as error:
        column(cells)
    assert f'line {cells.index(stray) + 2:,}, column "x": "{stray}" is not a' in str(error.value)
    for key in ("nominal", "ignore"):
        assert column(cells, schema={key: ["x"]}).tolist() == cells
    assert column(cells, schema={"missing": [stray]}).dtype.kind in "fM"


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "120"],
        ["12345678901234567890", "12345678901234567891"],
        ["0x10", "0x11"],
        ["0", "1", "2", "3+"],
        ["<1", "1-4", ">=7"],
        ["1 year", "2 years", "3 years"] * 3,
        ["1.2.10", "1.3.1", "2.0.0"],
        ["10.0.0.1", "10.0.0.2"],
        ["45-67-89", "20-40-61"],
        ["1A", "2A", "3B"],
        [*map(str, range(1, 23)), "X", "Y"] * 2,
        ["now", "today"],
        ["inf", "sup"],
    ],
)
def test_what_only_resembles_numbers_stays_text(cells):
    assert column(cells).tolist() == cells


def test_identifiers_and_codes_keep_their_spelling():
    assert column(["1", "2e5"], schema={"id": "x"}).tolist() == ["1", "2e5"]
    assert column(["1.1", "1.10"], schema={"nominal": ["x"]}).tolist() == ["1.1", "1.10"]
    assert column(["12.1", "12.10"], "patient_id").tolist() == ["12.1", "12.10"]
    assert column([*map(str, range(10000, 10050)), "SW1A"], "postcode").iloc[0] == "10000"
    assert column(['="007"', '="012"']).tolist() == ["007", "012"]
    assert column(["007", "012"], schema={"ratio": ["x"]}).tolist() == [7, 12]


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%d/%m/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%MZ"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_dates_in_any_spelling(pattern):
    moments = pd.to_datetime([*["2024-02-01 00:30"] * 50, "2023-05-04 12:00", "2024-01-31 15:05"])
    expected = moments if "%M" in pattern else moments.normalize()
    assert values(column([*moments.strftime(pattern), "NA"])) == [*expected, None]


def test_day_and_month_are_asked_for_unless_the_file_tells():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(HetmixError, match=r"line 3.*1 February 2024 or 2 January 2024") as error:
        column(cells)
    assert '--format "x=%d/%m/%Y" or --format "x=%m/%d/%Y"' in str(error.value)
    assert column(cells, schema={"formats": "%m/%d/%Y"})[1] == pd.Timestamp("2024-01-02")
    assert column(cells, schema={"ignore": ["x"]}).tolist() == cells
    assert read("a,b\n01/02/2024,25/02/2024\n")["a"][0] == pd.Timestamp("2024-02-01")


def test_numbers_are_dates_where_the_name_or_the_schema_says_so():
    days = [pd.Timestamp("2024-01-31"), pd.Timestamp("1970-01-01 12:00")]
    assert column(["45322", "25569.5"], "visit date").tolist() == days
    assert column(["45322", "25569.5"], schema={"datetime": ["x"]}).tolist() == days
    assert column(["20240131"], "DOB").tolist() == days[:1]
    assert column(["45322"], schema={"formats": {"x": "excel"}}).tolist() == days[:1]
    assert column(["45322"], "date", schema={"formats": "%d/%m/%Y"}).tolist() == days[:1]
    assert column(["45322"], "sales to date").tolist() == [45322]
    assert column(["45322"], "date", schema={"interval": ["date"]}).tolist() == [45322]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Male", "male", " MALE ", "Male", "Female"], ["Male"] * 4 + ["Female"]),
        (["yes", "no", "no", "No", "yes.", "ｙｅｓ"], ["yes", "no", "no", "no", "yes", "yes"]),
        (["M", "F", "M", "m", "F", "f"], list("MFMMFF")),
        (["New York", "New  York", "new\u00a0york"], ["New York"] * 3),
        (["NY"] * 9 + ["ny", "CA"], ["NY"] * 10 + ["CA"]),
    ],
)
def test_stray_spellings_are_one_label(cells, expected):
    assert (labels := column(cells)).tolist() == expected
    assert "stray spelling" in notes(labels)
    assert expected[0] not in notes(labels)


@pytest.mark.parametrize(
    "cells",
    [
        ["AA"] * 90 + ["Aa"] * 9 + ["aa"],
        ["AaBb", "AABB", "aabb"],
        ["AAA", "Aaa"],
        ["A", "a", "B", "b"] * 5,
        ["CO", "Co"] * 5,
        ["m²", "m2"],
    ],
)
def test_labels_that_differ_by_case_alone_stay_apart(cells):
    assert column(cells).tolist() == cells


def test_declared_levels_rule_the_spellings():
    cells = ["Male", "male", "MALE"]
    assert column(cells, schema={"nominal": {"x": cells}}).tolist() == cells
    assert column(cells, schema={"nominal": {"x": ["male"]}}).tolist() == ["male"] * 3
    assert column(cells, schema={"id": "x"}).tolist() == cells


def test_clinical_codes_keep_their_spelling():
    codes = ["250.00", "250.0", "008.45", *MEASURES]
    assert column(codes, "icd9_code").tolist() == codes
    assert column([*codes, "V45.81"], "diag_1").tolist() == [*codes, "V45.81"]


def test_nobody_is_born_in_the_future():
    cells = ["17/03/65", "29/02/68", "30/06/05"]
    expected = pd.to_datetime(["1965-03-17", "1968-02-29", "2005-06-30"]).tolist()
    assert column(cells, "DOB").tolist() == expected
    raw = as_frame(pd.DataFrame({"date of birth": cells}))["date of birth"]
    assert raw.dates((), "%d/%m/%y").tolist() == [day.timestamp() for day in expected]
    assert column(cells, "expires")[0].year == 2065


def test_far_off_dates_and_a_zone_that_holds_for_its_own_cell_only():
    cells = ["1500-03-01", "9999-12-31T01:00+01:00", "2020-01-02T00:00:00.000000001", "02/01/2300"]
    days = np.array(["1500-03-01", "9999-12-31", "2020-01-02", "2300-01-02"], "datetime64[s]")
    raw = as_frame(pd.DataFrame({"x": cells}))["x"]
    assert raw.dates((), "%d/%m/%Y").tolist() == days.astype(float).tolist()


@pytest.mark.parametrize(
    ("cell", "day"), [("31/12/9999", "9999-12-31"), ("01/01/1900", "1900-01-01")]
)
def test_a_placeholder_date_is_missing(cell, day):
    cells = [*(f"{n}/03/2020" for n in range(13, 20)), cell]
    assert values(column(cells))[-1] is None
    assert Schema.infer(column(cells).to_frame(), schema={"keep": ["x"]}).datetime == ["x"]
    assert values(column(cells, schema={"missing": {"x": [day]}}))[-1] is None


def test_a_run_of_whole_numbers_with_open_ends_is_ordered_labels():
    years = ["<1", *map(str, range(1, 21)), ">20"]
    text = "years\n" + "\n".join(years[::-1] * 3)
    assert hetmix.Schema.infer(hetmix.read_table(io.StringIO(text))).ordinal == {"years": years}
    assert hetmix.read_table(io.StringIO(text), limits="limit")["years"].max() == 20
