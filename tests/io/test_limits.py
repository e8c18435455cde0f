"""Past a limit comes a refusal that names it; just under it, nothing is lost."""

import csv
import gzip
import io
import lzma

import openpyxl
import pandas as pd
import pytest

from hetmix import HetmixError
from hetmix._table import training_data as _rows
from hetmix._utils import checks as _checks
from hetmix._utils import limits as _limits
from hetmix.embed import GraphSpectralEmbedding
from tests.io.files import TEXT, read
from tests.io.test_dialects import zipped
from tests.io.test_formats import FORMATS


def test_too_many_columns(monkeypatch):
    with pytest.raises(HetmixError, match="100,001 columns, and the limit is 100,000"):
        read([",".join(["a"] * 100_001), ",".join(["1"] * 100_001)])
    monkeypatch.setattr(_limits, "MAX_COLUMNS", 4)
    for content in FORMATS.values():
        with pytest.raises(HetmixError, match="columns, and the limit is 4"):
            read(content)


@pytest.mark.parametrize("n_before", [0, 1000])
def test_a_cell_that_is_too_long(n_before):
    lines, before = ["n,note", *["1,a"] * n_before], csv.field_size_limit()
    assert len(read([*lines, "2," + "é" * 1_000_000, "3,b"])["note"][n_before]) == 1_000_000
    with pytest.raises(HetmixError, match=f"line {n_before + 2:,}.*limit of 1,000,000 characters"):
        read([*lines, "2," + "x" * 1_000_001, "3,b"])
    assert csv.field_size_limit() == before


def test_a_bomb_is_refused_long_before_the_size_limit():
    with pytest.raises(HetmixError, match="800 times its size"):
        read(gzip.compress(b"0," * 10**7) * 1000)


def test_too_much_to_unpack(monkeypatch):
    monkeypatch.setattr(_limits, "_SMALL", 10**5)
    with pytest.raises(HetmixError, match="800 times its size"):
        read(lzma.compress(b"0," * 10**6))
    monkeypatch.setattr(_limits, "MAX_DECOMPRESSED_BYTES", 100)
    for content in (gzip.compress(TEXT.encode()), zipped(a=TEXT), FORMATS["xlsx"]):
        with pytest.raises(HetmixError, match="decompresses to more than"):
            read(content)


def test_too_much_for_memory(monkeypatch):
    monkeypatch.setattr(_checks, "memory_limit", lambda: 100)
    for name in ("Parquet", "Feather", "JSON Lines", "ARFF"):
        with pytest.raises(HetmixError, match="would take"):
            read(FORMATS[name])


def test_a_value_in_the_far_corner_of_a_sheet():
    def sheet(**corner):
        book, content = openpyxl.Workbook(), io.BytesIO()
        for row in (["a", "b"], [1, 2]):
            book.active.append(row)
        for name, value in corner.items():
            setattr(book.active["XFD1048576"], name, value)
        book.save(content)
        return content.getvalue()

    with pytest.raises(HetmixError, match="the limit is 3,000,000 cells"):
        read(sheet(value=1))
    assert read(sheet(number_format="0.0")).shape == (1, 2)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(_rows, "MAX_LEVELS", 3)
    with pytest.raises(HetmixError, match='"c" has 4 levels, and the limit is 3'):
        GraphSpectralEmbedding().fit(pd.DataFrame({"c": list("abcd")}))
