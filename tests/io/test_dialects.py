"""Separators, quotes, encodings and packings all give the clean table."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

import hetmix
from hetmix import HetmixError
from tests.io.files import CELLS, CLEAN, HEADER, LINES, TEXT, assert_same, notes, read, written


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


MISSING_AS_NA = [[cell or "NA" for cell in row] for row in CELLS]
FORMS = {
    "plain": TEXT,
    "semicolons": written(separator=";"),
    "tabs": written(separator="\t"),
    "pipes": written(separator="|"),
    "single spaces": written(MISSING_AS_NA, " "),
    "runs of spaces": "\n".join(
        " " + "".join(f"{f'{chr(34)}{c}{chr(34)}' if ' ' in c else c:14}" for c in row)
        for row in MISSING_AS_NA
    ),
    "aligned without quotes": ["".join(f"{cell:14}" for cell in row) for row in MISSING_AS_NA],
    "spaces and a tab": ["   ".join(row[:4]) + "\t" + row[4] for row in MISSING_AS_NA],
    "space after comma": TEXT.replace(",", ", "),
    "space before quote": written(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "spaces around pipes": TEXT.replace(",", " | "),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "single quotes": written(quoting=csv.QUOTE_ALL, quotechar="'"),
    "sep line": "sep=;\n" + written(separator=";"),
    "sep line with colons": "sep=:\r\n" + written(separator=":"),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators in rows": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "trailing separator in header": "\n".join([HEADER + ",", *LINES]),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "CRCRLF": TEXT.replace("\n", "\r\r\n"),
    "mixed line ends": TEXT.replace("\n", "\r\n", 3),
    "no last line end": TEXT.strip(),
    "DOS end mark": TEXT + "\x1a",
    "UTF-8 with a mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.replace(",", "\t").encode("utf-16"),
    "UTF-16 BE with a mark": ("\ufeff" + TEXT).encode("utf-16-be"),
    "UTF-16 without a mark": TEXT.encode("utf-16-le"),
    "UTF-32": TEXT.encode("utf-32"),
    "separate accents": unicodedata.normalize("NFD", TEXT),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip of UTF-16": gzip.compress(TEXT.encode("utf-16")),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "Zstandard": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "zip": zipped(table=TEXT, **{"__MACOSX/._table": "x"}),
    "Markdown": [f"| {' | '.join(row)} |" for row in [CELLS[0], ["---"] * 5, *CELLS[1:]]],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_dialect_gives_the_clean_table(form):
    assert_same(read(FORMS[form]))


def test_a_clean_file_has_no_notes_whatever_its_ending(tmp_path, no_warnings):
    for name in ("a.csv", "a.data", "a.xlsx", "a"):
        (tmp_path / name).write_text(TEXT, "utf-8")
        assert_same(table := hetmix.read_table(tmp_path / name))
        assert notes(table) == ""


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Müller", "Besançon", "l’été", "5 €", "Ærø", "CAFÉ"]),
        ("cp1250", ["Łódź", "Gdańsk", "Białystok", "Częstochowa", "Wrocław", "Świętokrzyskie"]),
        ("cp1251", ["Москва", "Санкт-Петербург", "Новосибирск", "Казань", "Самара", "Омск"]),
        ("cp932", ["東京都", "大阪府", "さいたま市", "北海道", "つくば市", "神奈川県"]),
    ],
)
def test_a_legacy_encoding_must_be_named(encoding, words):
    content = written([["n", "city"], *enumerate(words * 3)]).encode(encoding)
    with pytest.raises(HetmixError, match=f"line 2: .* --encoding .*{encoding}"):
        read(content)
    assert read(content, encoding=encoding)["city"].tolist() == words * 3


def test_one_accent_far_down_is_not_garbled():
    with pytest.raises(HetmixError, match="line 100,002: the text is not valid utf-8"):
        read(("a,b\n" + "1,x\n" * 100_000 + "2,é\n").encode("cp1252"))


def test_options_override_the_guesses():
    assert_same(read(TEXT.encode("mac_roman"), encoding="mac_roman"))
    assert_same(read(written(separator="~"), separator="~"))
    assert list(read("a;b,c\n1;2,3\n", separator="comma")) == ["a;b", "c"]
    assert list(read("a;b,c\n1;2,3\n", separator=";")) == ["a", "b,c"]


@pytest.mark.parametrize("escape", [{}, {"doublequote": False, "escapechar": "\\"}])
def test_cells_may_hold_separators_quotes_and_line_breaks(escape):
    cells = ['a "big" one', "x, y; z", "two\nlines", "# no comment", "end,\n\nTotal,3"]
    rows = [["note", "n"], *zip(cells, range(5), strict=True)]
    table = read(written(rows, quoting=csv.QUOTE_NONNUMERIC, **escape))
    assert_same(table, pd.DataFrame({"note": cells, "n": range(5)}))


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("height,n\n5'11\",1\n6'0\",2\n", ["5'11\"", "6'0\""]),
        ('path,n\n"C:\\a\\",1\n"D:\\",2\n', ["C:\\a\\", "D:\\"]),
        ("name,n\nO'Neil,1\n't Hooft,2\n", ["O'Neil", "'t Hooft"]),
        ("tags,n\na;b;c,1\nd;e;f,2\n", ["a;b;c", "d;e;f"]),
        ("colour,n\n#ff0000,1\n#00ff00,2\n", ["#ff0000", "#00ff00"]),
    ],
)
def test_marks_inside_cells_are_text(text, cells):
    assert read(text).iloc[:, 0].tolist() == cells


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("weight", ["61,5", "80,25", "70,0"], [61.5, 80.25, 70]),
        ("body weight", ["61", "", "70"], [61, None, 70]),
        ("city", ["New York", "San Jose", "Los Angeles"], None),
        ("full name", ["Ada Berg", "Li Wei", "Bo Ek"], None),
        ("name", ["Berg, Ada", "Li, Wei", "Ek, Bo"], None),
        ("sign", ["+", "-", "+"], None),
        ("dose", ["5 mg", "10 mg", "20 mg"], [5, 10, 20]),
    ],
)
def test_a_file_of_one_column_is_not_split(name, cells, expected):
    assert_same(read([name, *cells]), pd.DataFrame({name: expected or cells}))


def test_decimal_commas_do_not_pass_for_separators():
    expected = pd.DataFrame({"column_1": [1.5, 3.25, 2.5], "column_2": [2.5, 4.5, 3.75]})
    for separator in ";\t ":
        assert_same(
            read(written([["1,5", "2,5"], ["3,25", "4,5"], ["2,5", "3,75"]], separator)), expected
        )


def test_row_names_as_r_writes_them():
    table = read('"kg" "sex"\n"1" 61.5 "f"\n"2" 80 "m"\n"3" NA NA\n')
    expected = {"column_1": [1, 2, 3], "kg": [61.5, 80, None], "sex": ["f", "m", None]}
    assert_same(table, pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (",,\n,,\n", "is empty"),
        (HEADER, "a header but no rows"),
        (bytes(range(256)) * 4, "binary file"),
        (b"%PDF-1.7 ...", "a PDF document"),
        (b"$FL2@(#) IBM SPSS", "cut-off SPSS file"),
        ("<html><table><tr><td>1</td></tr></table>", "HTML"),
        (gzip.compress(TEXT.encode())[:-20], "cut-off or locked compressed"),
        (zipped(a=TEXT, b=TEXT), "zip of 2 files"),
        ([HEADER, *LINES[:2], "P09,Oslo,1", *LINES[2:]], "line 4: 3 cells, but the header has 5"),
        ([HEADER, *LINES, "P09,Os"], "line 8: 2 cells"),
        ([HEADER, *LINES, "P09"], "line 8: 1 cell"),
        ([HEADER, "P09,Oslo,1,5,2,2024-01-01", *LINES], "line 2: 6 cells"),
        ([HEADER, "P09,Oslo", *LINES], "line 2: 2 cells"),
        ("id,kg\n1,70,5\n2,80,1\n3,66,2\n", "line 2: 3 cells, but the header has 2"),
        ("a,b,c\n1,2\n3,4\n5,6\n", "line 2: 2 cells, but the header has 3"),
        ("name city kg\nAda New York 61\nBo San Jose 70\n", "line 2: 4 cells"),
        ("a,b\n1,2\n3,4,5\n", "line 3: 3 cells"),
        (TEXT.replace("Oslo", '"Oslo', 1), "line 4: a quote is not closed"),
        (TEXT.replace("Oslo", '"Oslo', 2), "line 4: a quote is not closed"),
        (TEXT.replace("2022", '"2022'), "line 7: a quote is not closed"),
        (TEXT.replace("2023", '"2023'), "line 4: a quote is not closed"),
        (TEXT.replace("city", '"city'), "line 1: a quote is not closed"),
        (TEXT.replace("São Paulo", '"').replace("Oslo", '"', 1), "line 3: a quote is not closed"),
        (TEXT.encode() + b"P09,Gen\xe8ve,1,2,2024-01-01\n", "line 8: the text is not valid utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_file_gets_its_cause_and_line(content, message):
    with pytest.raises(HetmixError, match=message):
        read(content)


def test_lines_are_counted_past_titles_missing_values_and_long_cells():
    lines = ["Title", "", "note,kg", '"a\nb",1.5', "", *(f"c,{n}.5" for n in range(9)), "d,-1"]
    with pytest.raises(HetmixError, match='line 17, column "kg": "<2"'):
        read([*lines, "e,<2"])
    with pytest.raises(HetmixError, match='line 16, column "note"'):
        hetmix.Schema.infer(read(lines), schema={"nominal": {"note": ["a\nb", "c"]}})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "::"}, "one ASCII character"),
        ({"encoding": "klingon"}, "No encoding"),
        ({"encoding": "hex"}, "No encoding"),
        ({"encoding": "ascii"}, "line 2: the text is not valid ascii"),
        ({"header": -1}, "line's number"),
        ({"header": True}, "line's number"),
        ({"header": 99}, "no names on line 99"),
        ({"header": 3, "first_line": 2}, "after the header"),
        ({"first_line": 99}, "no rows"),
        ({"sheet": 1}, "not a workbook"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(HetmixError, match=message):
        read(TEXT, **options)


def test_what_is_no_file(tmp_path):
    for path, message in [
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "holds no CSV or Parquet files"),
        (CLEAN, "a path or an open file"),
    ]:
        with pytest.raises(HetmixError, match=message):
            hetmix.read_table(path)
