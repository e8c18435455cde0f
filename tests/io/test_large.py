"""A file read in batches gives what it gives whole, or the same error."""

import bz2
import csv
import gzip
import io
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hetmix import HetmixError, Schema, read_table
from hetmix._io import compression as _content
from hetmix._io.batches import size as _size
from hetmix._io.batches import text_file as _text_file
from hetmix._io.batches.large_table import LargeFile
from hetmix._io.batches.size import is_large
from hetmix._io.convert.as_fitted import schema_as_fitted
from hetmix._io.options import Options
from hetmix._utils import limits as _limits
from hetmix._utils import progress as _progress
from hetmix.encode import TableEncoder
from tests.io import test_dialects, test_header_footer
from tests.io.batches import assert_agree, frames, joined, saved, scan
from tests.io.files import CLEAN, HEADER, LINES, TEXT, assert_same, typed_rows, values, written
from tests.io.test_formats import FORMATS
from tests.io.test_properties import PATTERNS, SPELLINGS, damaged, random_table, spelled

TEXTS = dict(test_dialects.FORMS)
TEXTS |= {name: written(rows) for name, (rows, _) in test_header_footer.FORMS.items()}


@pytest.fixture(autouse=True)
def tiny_batches(monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "2")
    monkeypatch.setattr(_content, "_BLOCK", 4099)  # odd, so that it splits characters


def numbered(n_rows):
    return ["n,word", *(f"{n},w{n % 7}" for n in range(n_rows))]


@pytest.mark.parametrize("form", TEXTS)
def test_every_form_gives_the_clean_table(tmp_path, form):
    large = scan(file := saved(tmp_path, TEXTS[form]))
    assert_same(joined(large))
    assert large.notes == read_table(file).attrs["hetmix"]["notes"]


@pytest.mark.parametrize("seed", range(15))
def test_a_random_table_in_a_random_dialect(tmp_path, monkeypatch, seed):
    table, pick = random_table(seed), random.Random(seed).choice
    monkeypatch.setenv("HETMIX_BATCH_ROWS", pick("359"))
    style = pick(SPELLINGS), pick(PATTERNS), pick(["", "NA", "?"])
    rows = [[spelled(cell, *style) for cell in row] for row in typed_rows(table)]
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = written([*rows, [], ["Source: a registry"]], pick(",;\t"), quoting=quoting)
    content = text.replace("\n", pick(["\n", "\r\n", "\r"])).encode(pick(["utf-8", "utf-16"]))
    assert_same(joined(scan(saved(tmp_path, pick([content, gzip.compress(content)])))), table)


@pytest.mark.parametrize("name", ["text", "Parquet"])
def test_damage_has_the_same_outcome(tmp_path, name):
    draw = random.Random(1)
    for _ in range(12):
        if is_large(file := saved(tmp_path, damaged(FORMATS.get(name, TEXT.encode()), draw))):
            assert_agree(file)


def test_a_cell_of_many_lines_outgrows_the_batch(tmp_path):
    long = "1,2\n" * 400 + "end"
    rows = [["n", "note"], *([n, "short"] for n in range(8)), [300, long], [301, 'a "b"\nc']]
    large = assert_agree(saved(tmp_path, written(rows[:6] + rows[-2:] + rows[6:9])))
    assert values(joined(large)["note"])[5:7] == [long, 'a "b"\nc']


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1,2,3", "line 2,903: 3 cells"),
        (b'1,"open', "line 2,903: a quote is not closed"),
        (b"7O,w1", 'line 2,903, column "n"'),
        (b"1,\xff", "line 2,903: the text is not valid utf-8"),
    ],
)
def test_a_late_fault_gets_its_line(tmp_path, monkeypatch, line, message):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "700")
    lines = [text.encode() for text in numbered(3000)]
    lines[5], lines[2901] = '4,"two\nlïnés é"'.encode(), line
    assert message in assert_agree(saved(tmp_path, b"\n".join(lines)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-8-sig"])
def test_a_late_accent(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "700")
    monkeypatch.setattr(_text_file, "EDGE_BYTES", 2000)
    lines = [*numbered(3000), "3000,Zürich", "", "Source: a registry"]
    large = assert_agree(saved(tmp_path, "\n".join(lines).encode(encoding)))
    assert values(joined(large)["word"])[-1] == "Zürich"


@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        ({"first_line": 2500}, 2498, 2999),
        ({"first_line": 2500, "last_line": 2501, "header": 1}, 2498, 2499),
        ({"last_line": 1200}, 0, 1198),
        ({"last_line": 9000}, 0, 2999),
    ],
)
def test_the_bounds_of_the_data(tmp_path, monkeypatch, options, first, last):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "700")
    large = assert_agree(saved(tmp_path, numbered(3000)), **options)
    assert values(joined(large)["n"]) == list(range(first, last + 1))


@pytest.mark.parametrize("rest", [[], [7]])
@pytest.mark.parametrize("notes", [["Flat\n# 4", "a, b", "paid"], ["seen", "paid", "Flat\n# 4"]])
def test_a_cell_ends_in_a_line_like_a_comment(tmp_path, notes, rest):
    rows = [[3 * n, note, *rest] for n, note in enumerate(notes)]
    large = assert_agree(saved(tmp_path, written([["n", "note", "age"][: len(rows[0])], *rows])))
    assert values(joined(large)["note"]) == notes


def test_a_last_line_without_its_end(tmp_path):
    assert scan(saved(tmp_path, "a,b\n1,x")).n_rows == 1


def test_a_long_list_of_empty_lines_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "17")
    large = assert_agree(saved(tmp_path, [f"{line}\n\n" for line in numbered(50)]))
    assert large.notes[0].startswith("Lines 2-3, 5-6,") and "59-60 and 60 more" in large.notes[0]


def test_frames_name_their_lines(tmp_path):
    large = scan(saved(tmp_path, ["Title", "", HEADER, *LINES[:3], "", HEADER, *LINES[3:]]))
    copies = [pickle.loads(pickle.dumps(f)) for f in frames(large) if f["city"].labels().values]
    places = [str(f["city"].error(row, "")) for f in copies for row in range(f.n_rows)]
    assert places == [f'data, line {line}, column "city": ' for line in (4, 5, 6, 9, 10, 11)]


def test_parts_are_small_and_can_be_read_at_once_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "300")
    large = scan(saved(tmp_path, [line + ',"x\ny"' for line in numbered(2000)]))
    before = csv.field_size_limit()
    with ThreadPoolExecutor(3) as pool:
        frames_by_part = list(pool.map(lambda part: list(part()), large.parts[::-1]))
    numbers = [n for part in frames_by_part[::-1] for frame in part for n in frame["n"].numbers()]
    assert numbers == list(range(2000)) and csv.field_size_limit() == before
    assert max(len(pickle.dumps(part)) for part in large.parts) < 3000


@pytest.mark.parametrize("content", [TEXT, gzip.compress(TEXT.encode()), FORMATS["Parquet"]])
def test_a_file_that_changes_is_an_error(tmp_path, content):
    large = scan(file := saved(tmp_path, content))
    os.utime(file, (0, 0))
    with pytest.raises(HetmixError, match="data changed while it was being read"):
        frames(large)


def test_a_compressed_file_has_no_limit_but_a_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "5000")
    monkeypatch.setattr(_content, "_STRETCH", 5000)
    monkeypatch.setattr(_limits, "MAX_DECOMPRESSED_BYTES", 10_000)
    content = gzip.compress("\n".join(numbered(5000)).encode())
    assert scan(saved(tmp_path, content)).n_rows == 5000
    with pytest.raises(HetmixError, match="damaged, cut-off or locked compressed"):
        scan(saved(tmp_path, content[:-20]))
    monkeypatch.undo()
    monkeypatch.setattr(_limits, "_SMALL", 10**5)
    with pytest.raises(HetmixError, match="800 times its size"):
        scan(saved(tmp_path, bz2.compress(b"0,0\n" * 10**5)))


def typed_table(n_rows=12):
    rows = range(n_rows)
    return pd.DataFrame(
        {
            "word": [[" a", "a", "?", None, "Other", "OTHER", "Other"][n % 7] for n in rows],
            "late": pd.array([None] * (n_rows - 1) + [5], "Int64"),
            "grade": pd.Categorical(
                [["low", "high"][2 * n > n_rows] for n in rows], ["low", "mid", "high"], True
            ),
            "dose": pd.Categorical([30 - 10 * (3 * n // n_rows) for n in rows], ordered=True),
            "flag": [n % 3 == 0 for n in rows],
            "price": [Decimal(n) / 4 for n in rows],
            "at": pd.date_range("2024-01-01", periods=n_rows, tz="Europe/Oslo"),
            "nothing": None,
        },
        index=pd.RangeIndex(10, 10 + 2 * n_rows, 2, name="key"),
    )


@pytest.mark.parametrize(("n_rows", "group", "batch"), [(12, 1, 5), (12, 12, 2), (700, 300, 90)])
def test_parquet_in_row_groups_of_any_size(tmp_path, monkeypatch, n_rows, group, batch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", str(batch))
    typed_table(n_rows).to_parquet(file := tmp_path / "data", row_group_size=group)
    large = assert_agree(file)
    assert all(frame.n_rows <= 1.5 * batch for frame in frames(large))
    assert values(joined(large)["key"]) == list(range(10, 10 + 2 * n_rows, 2))
    for frame in frames(large):
        assert frame["grade"].labels().values == ["low", "mid", "high"]
        assert frame["dose"].labels().values == [10, 20, 30]
        assert frame["word"].labels().counts()[:-1].all()  # no label that no row has


def test_parquet_of_rarer_types(tmp_path):
    columns = {
        "n": [1, 2, 3, 4, 5],
        "list": [[1], None, [], [2, 3], [4]],
        "record": [{"a": n} for n in range(5)],
        "bytes": [b"a", b"b", None, b"a", b"\xff"],
        "day": [date(2024, 1, n + 1) for n in range(5)],
        "time": [time(n) for n in range(5)],
        "half": np.arange(5, dtype=np.float16),
        "long": pa.array(list("aabab"), pa.large_string()),
    }
    pq.write_table(pa.table(columns), file := tmp_path / "data")
    large = scan(file)
    assert Schema.infer(large.sample) == Schema.infer(read_table(file))
    for name, cells in columns.items():
        read_back = [cell for frame in frames(large) for cell in frame[name].array.to_pylist()]
        assert read_back == pa.array(cells).to_pylist()


def test_no_rows(tmp_path):
    CLEAN[:0].to_parquet(tmp_path / "empty")
    for file in (tmp_path / "empty", saved(tmp_path, [HEADER])):
        assert "has a header but no rows" in assert_agree(file)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_new_rows_for_a_model(tmp_path, ending):
    layout = TableEncoder(schema={"id": "patient"}).fit(CLEAN)._layout
    new = CLEAN.assign(city=CLEAN["city"].str.upper(), seen=20240131).rename(columns=str.title)
    getattr(new, f"to_{ending}")(file := tmp_path / "data", index=False)
    schema = replace(schema_as_fitted(layout), formats=None)
    large = LargeFile(file, Options(), (), layout).scan(schema)
    tables = [pa.table([f[name].array for name in f.names], f.names) for f in frames(large)]
    read_back = pa.concat_tables(tables).to_pandas()
    assert list(read_back) == list(large.sample) == list(CLEAN)
    assert all(
        values(read_back[name]) == values(CLEAN[name]) for name in ("city", "cost", "visits")
    )
    assert set(read_back["seen"]) == {pd.Timestamp("2024-01-31")}


def test_what_is_large(tmp_path, monkeypatch):
    plain = saved(tmp_path, text := "\n".join(numbered(5000)))
    packed = saved(tmp_path, pa.compress(text.encode(), "zstd", asbytes=True), "packed")
    read_table(plain).to_parquet(stored := tmp_path / "stored")
    others = [saved(tmp_path, FORMATS[name], name) for name in ("xlsx", "JSON Lines", "Feather")]
    assert all(map(is_large, [plain, packed, stored, tmp_path]))
    assert not any(map(is_large, [*others, "-", tmp_path / "absent", io.BytesIO()]))
    monkeypatch.delenv("HETMIX_BATCH_ROWS")
    for threshold, expected in ((100_000, True), (200_000, False)):
        monkeypatch.setattr(_size, "_LARGE_BYTES", threshold)
        assert [is_large(file) for file in (plain, packed, stored)] == [expected] * 3
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "0")
    assert not is_large(tmp_path)
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "1e5")
    with pytest.raises(HetmixError, match='HETMIX_BATCH_ROWS is "1e5", but must be a number'):
        is_large(plain)


def test_long_text_behind_codes_counts_as_large(tmp_path, monkeypatch):
    monkeypatch.delenv("HETMIX_BATCH_ROWS")
    texts = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int8), ["word " * 400])
    pq.write_table(pa.table({"note": texts}), file := tmp_path / "data", store_schema=False)
    assert file.stat().st_size < 100_000 and is_large(file)


def test_the_scan_shows_its_progress(tmp_path):
    steps = []
    with _progress.listening(lambda *bar: nullcontext(lambda: steps.append(bar))):
        scan(saved(tmp_path, FORMATS["Parquet"]))
    assert steps == [("Scanning data", 100)] * 100
