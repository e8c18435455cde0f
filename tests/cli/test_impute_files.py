"""`hetmix impute` gives back the user's file, and writes only into its missing cells."""

import csv
import datetime
import io
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import hetmix
from hetmix._parse import Spelling, parse_dates, parse_numbers
from hetmix.impute import ChainedImputer

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
N_ROWS = 60
START = datetime.datetime(2021, 1, 13, 8, 30)


def moment(number):
    return START + datetime.timedelta(days=int(number), minutes=int(7 * number))


# How each column writes a number from 100 to 999, and what its cells look like.
COLUMNS = {
    "day": (lambda n: f"{moment(n):%d/%m/%Y}", r"\d\d/\d\d/202\d"),
    "stamp": (lambda n: f"{moment(n):%Y-%m-%dT%H:%M:%S}+02:00", r"[\d-]{10}T[\d:]{8}\+02:00"),
    "named": (lambda n: f"{moment(n):%d-%b-%Y}".upper(), r"\d\d-[A-Z]{3}-202\d"),
    "pay": (lambda n: f"${n * 13.37:,.2f}", r"\$\d+,\d{3}\.\d\d"),
    "share": (lambda n: f"{n // 10}%", r"\d\d%"),
    "mass": (lambda n: f"{n / 10:.1f} kg", r"\d\d\.\d kg"),
    "kind": (lambda n: ["cat", "big; dog", 'the "fox", red'][n % 3], "cat|big; dog|the .*"),
    "version": (lambda n: ["1.1", "1.10", "2E2"][n % 3], r"1\.10?|2E2|[\d.]+"),
    "account_id": (lambda n: str(10_000_000_000 + 7919 * n), r"\d{11}|"),
    "phone": (lambda n: f"+44 20 7946 0{n}", r"\+44.*|"),
}


def cells_with_holes(seed, hole=""):
    random = np.random.default_rng(seed)
    numbers = random.choice(np.arange(100, 1000), N_ROWS, replace=False)
    rows = [[write(int(n)) for write, _ in COLUMNS.values()] for n in numbers]
    return [[hole if random.random() < 0.1 else cell for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("seed", "separator", "ending", "encoding", "quoting", "hole"),
    [
        (0, ",", "\n", "utf-8", csv.QUOTE_MINIMAL, ""),
        (1, ";", "\r\n", "utf-8-sig", csv.QUOTE_MINIMAL, "n/a"),
        (2, "\t", "\r\n", "utf-16", csv.QUOTE_MINIMAL, "NA"),
        (3, "|", "\r", "cp1252", csv.QUOTE_ALL, ""),
    ],
)
def test_text_changes_only_in_its_holes(
    hetmix_command, seed, separator, ending, encoding, quoting, hole
):
    rows = [["Étude 12"], [], list(COLUMNS), *cells_with_holes(seed, hole)]
    rows.insert(20, [""] * len(COLUMNS))
    dialect = {"delimiter": separator, "lineterminator": ending, "quoting": quoting}

    def as_bytes(rows):
        csv.writer(text := io.StringIO(), **dialect).writerows(rows)
        return text.getvalue().encode(encoding)

    Path("in.txt").write_bytes(as_bytes(rows))
    options = ["--encoding", encoding] * (encoding == "cp1252")
    hetmix_command("impute", "in.txt", "-o", "out.txt", *options)
    written = Path("out.txt").read_bytes()
    filled = list(csv.reader(io.StringIO(written.decode(encoding), newline=""), **dialect))
    assert as_bytes(filled) == written and len(filled) == len(rows)
    assert filled[:3] == rows[:3] and filled.pop(20) == rows.pop(20)
    for old, new in zip(rows[3:], filled[3:], strict=True):
        for before, after, (name, (_, shape)) in zip(old, new, COLUMNS.items(), strict=True):
            if before != hole or name in ("account_id", "phone"):
                assert after == before
            else:
                assert re.fullmatch(shape, after), (name, after)


@pytest.mark.parametrize(
    ("lines", "pattern"),
    [
        (lambda n, x: f"{n};{x}".replace(".", ","), r"\d+;\d+,\d\d"),
        (lambda n, x: f"{n:<6} {x or 'NA'}", r"\d+ +\d+\.\d\d"),
        (lambda n, x: f"{n}, {x}", r"\d+, \d+\.\d\d"),
    ],
)
def test_decimal_commas_and_padding_stay(hetmix_command, lines, pattern):
    rows = [lines(3 * n, f"{n * 1.37:.2f}" * (n % 9 > 0)) for n in range(1, 50)]
    Path("in.txt").write_text("\n".join([lines("dose", "level"), *rows]))
    hetmix_command("impute", "in.txt", "-o", "out.txt")
    filled = Path("out.txt").read_text().split("\n")[1:]
    assert all(re.fullmatch(pattern, line) for line in filled)
    assert sum(old != new for old, new in zip(rows, filled, strict=True)) == 5


def test_guessed_codes_and_true_extremes_are_untouched(hetmix_command):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "price": np.append(random.integers(5, 30, 90), [99, 999] * 5),
            "age": np.append(random.integers(20, 50, 96), [99, 99, -99, -99]),
            "refund": np.append(random.integers(0, 40, 95), [-100] * 5),
            "ward": ["east", "west", "north", "east", "-99"] * 20,
            "country": ["DE", "NA", "FR", "ZA"] * 25,
            "dose": ["None", "5 mg", "10 mg", "5 mg"] * 25,
            "score": [f"{n % 7}" if n % 10 else "NA" for n in range(100)],
        }
    ).astype(str)
    table.loc[:9, "price"] = ""
    table.to_csv("in.csv", index=False)
    printed = hetmix_command("impute", "in.csv", "-o", "out.csv").stdout
    filled = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert_frame_equal(filled.iloc[10:, :-1], table.iloc[10:, :-1])
    assert filled["price"][:10].astype(int).between(5, 30).all()
    assert '--missing "age=-99"' in printed and "NA" not in set(filled["score"])
    hetmix_command("impute", "in.csv", "-o", "out.csv", "--missing", "age=-99")
    assert pd.read_csv("out.csv")["age"].min() >= 20
    frame = table[["age", "refund"]].astype(int)
    assert_frame_equal(ChainedImputer().fit_transform(frame), frame)


def typed_columns(seed):
    random = np.random.default_rng(seed)
    numbers = random.choice(np.arange(100, 1000), N_ROWS, replace=False)
    return numbers, lambda: random.random(N_ROWS) < 0.12


@pytest.mark.parametrize("seed", range(2))
def test_parquet_keeps_its_types(hetmix_command, seed):
    numbers, holes = typed_columns(seed)
    columns = {
        "small": (numbers, pa.int16()),
        "single": (numbers / 7, pa.float32()),
        "day": ([moment(n).date() for n in numbers], pa.date32()),
        "stamp": ([moment(n) for n in numbers], pa.timestamp("ms", "Europe/Oslo")),
        "price": ([Decimal(int(n)) / 100 for n in numbers], pa.decimal128(7, 2)),
        "pay": ([f"${n * 11.11:,.2f}" for n in numbers], pa.string()),
        "flag": (numbers > 500, pa.bool_()),
    }
    table = pa.table({n: pa.array(v, kind, mask=holes()) for n, (v, kind) in columns.items()})
    table = table.append_column("kind", table["flag"].cast(pa.string()).dictionary_encode())
    pq.write_table(table, "in.parquet")
    hetmix_command("impute", "in.parquet", "-o", "out.parquet")
    filled = pq.read_table("out.parquet")
    assert filled.schema == table.schema
    for old, new in zip(table.columns, filled.columns, strict=True):
        assert new.filter(old.is_valid()).to_pylist() == old.drop_null().to_pylist()
        assert not new.null_count
    days = np.array([(day - START.date()).days for day in filled["day"].to_pylist()])
    assert np.abs(days - numbers).max() < 200
    frame = ChainedImputer().fit_transform(table.to_pandas())
    assert {type(cell) for cell in frame["price"]} == {Decimal}
    for ending in ("csv", "xlsx", "sav", "dta"):
        hetmix_command("impute", "in.parquet", "-o", f"other.{ending}")
        assert hetmix.read_table(f"other.{ending}")["small"].tolist() == filled["small"].to_pylist()


@pytest.mark.parametrize("seed", range(2))
def test_a_workbook_keeps_its_sheets_formulas_and_looks(hetmix_command, seed):
    numbers, holes = typed_columns(seed)
    book = openpyxl.Workbook()
    book.active["B1"] = "A title"
    for place, name in enumerate(["code", "kg", "day", "ward", "pay"], 2):
        book.active.cell(3, place, name)
        for row, (n, is_hole) in enumerate(zip(numbers.tolist(), holes(), strict=True), 4):
            cells = [f"{n % 4:05}", n / 10, moment(n).date(), "ab"[n > 500] + " <&>", f"{n},5 €"]
            if not is_hole:
                book.active.cell(row, place, cells[place - 2])
    book.create_sheet("notes")["A1"] = "=1+1"
    book.save("in.xlsx")
    hetmix_command("impute", "in.xlsx", "-o", "out.xlsx")
    old, new = (openpyxl.load_workbook(name) for name in ("in.xlsx", "out.xlsx"))
    assert new["notes"]["A1"].value == "=1+1" and new.active["B1"].value == "A title"
    columns = (sheet.iter_cols(min_col=2, min_row=4) for sheet in (old.active, new.active))
    for before, after in zip(*columns, strict=True):
        assert all(a.value in (None, b.value) for a, b in zip(before, after, strict=True))
        assert len({(cell.data_type, cell.number_format) for cell in after}) == 1
        assert None not in [cell.value for cell in after]


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_spss_and_stata_keep_their_codes_and_labels(hetmix_command, ending):
    numbers, holes = typed_columns(0)
    table = pd.DataFrame(
        {
            "sex": np.where(numbers > 500, 1.0, 5.0),
            "kg": numbers / 10,
            "day": [moment(n).date() for n in numbers],
            "ward": np.where(numbers % 2, "east", "west"),
        }
    )
    table = table.mask(np.column_stack([holes() for _ in table]))
    table["ward"] = table["ward"].fillna("")
    labels = {"sex": {1: "female", 5: "male"}}
    options = {"variable_value_labels": labels, "column_labels": {"kg": "Body mass"}}
    if ending == "sav":
        table.loc[0, "kg"] = 999
        options["missing_ranges"] = {"kg": [999, {"lo": -9, "hi": -1}]}
    getattr(pyreadstat, f"write_{ending}")(table, f"in.{ending}", **options)
    hetmix_command("impute", f"in.{ending}", "-o", f"out.{ending}")
    read = getattr(pyreadstat, f"read_{ending}")
    (old, about), (new, about_new) = (read(f"{name}.{ending}") for name in ("in", "out"))
    is_known = old.notna() & (old != "")
    assert new.notna().all(axis=None) and set(new["ward"]) == {"east", "west"}
    assert_frame_equal(new.where(is_known), old.where(is_known))
    assert set(new["sex"]) == {1, 5} and new["kg"].max() < 100
    assert (
        max(abs((day - START.date()).days - n) for day, n in zip(new["day"], numbers, strict=True))
        < 600
    )
    for key in ("variable_value_labels", "column_labels", "original_variable_types"):
        assert getattr(about_new, key) == getattr(about, key)


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_keeps_its_storage_types(hetmix_command, version):
    numbers, holes = typed_columns(1)
    table = pd.DataFrame({"n": numbers.astype("int16"), "x": (numbers / 8).astype("float32")})
    table.loc[holes(), "x"] = np.nan
    table.to_stata("in.dta", version=version, write_index=False)
    hetmix_command("impute", "in.dta", "-o", "out.dta")
    filled = pd.read_stata("out.dta")
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.where(table.notna()), table)


def test_stacked_imputations_keep_the_cells_as_written(hetmix_command):
    rows = cells_with_holes(5)
    pd.DataFrame(rows, columns=list(COLUMNS)).to_csv("in.csv", index=False)
    hetmix_command("impute", "in.csv", "-o", "out.csv", "-m", 2)
    filled = pd.read_csv("out.csv", dtype=str, keep_default_na=False).to_numpy()[:, 2:]
    assert ((filled == np.array(rows * 2)) | (np.array(rows * 2) == "")).all()


@pytest.mark.parametrize(
    ("texts", "text_format", "is_date"),
    [
        (["($1,200.50)", "$30.00", "$11,324.35"], "1,234.5 $", False),
        (["1.234,5 €", "-3,0 €"], "1.234,5 €", False),
        (["007", "120", "045"], None, False),
        (["1:05:00", "26:00:30"], "h:mm:ss", False),
        (["8/15/1966", "12/1/1970"], "%m/%d/%Y", True),
        (["8/15/1966 3:05 PM", "12/1/1970 11:00 AM"], "%m/%d/%Y", True),
        (["March 3, 2020", "June 21, 2021"], "%b %d, %Y", True),
        (["2020-03-01T10:00:00.000Z"], None, True),
        (["43831", "44000.5"], "excel", True),
        (["9:05", "23:30"], "time", True),
    ],
)
def test_spelling_is_the_inverse_of_reading(texts, text_format, is_date):
    values = (parse_dates if is_date else parse_numbers)(texts, text_format)
    assert Spelling.of(texts, values, text_format, is_date=is_date).write(values) == texts


def test_long_identifiers_beside_a_blank_have_no_exponent(hetmix_command):
    pd.DataFrame(cells_with_holes(0), columns=list(COLUMNS)).to_csv("in.csv", index=False)
    hetmix_command("encode", "in.csv", "-o", "out.csv", "--id", "account_id")
    old, new = (pd.read_csv(name, dtype=str)["account_id"] for name in ("in.csv", "out.csv"))
    assert new.equals(old)
