"""Random tables in random dialects come back equal, and damage raises only HetmixError."""

import csv
import gzip
import random
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetmix import HetmixError, Schema
from tests.io.files import TEXT, assert_same, read, typed_rows, workbook, written
from tests.io.test_formats import FORMATS

WORDS = ["red", "Zürich", "a, b", "x;y", 'the "big" one', "l'été", "two\nlines", "p|q", "+", "#1"]
SPELLINGS = [("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ",")]
PATTERNS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]


def random_table(seed):
    draw = np.random.default_rng(seed)
    n_rows = int(draw.integers(3, 40))
    makers = {
        "whole": lambda: draw.integers(-5, 90, n_rows) * 10,  # none looks like a missing code
        "real": lambda: np.where(
            (draw.random(n_rows) < 0.2) & (np.arange(n_rows) != 1),
            np.nan,
            draw.normal(0, 10.0 ** draw.integers(6), n_rows).round(2),
        ),
        "label": lambda: draw.choice(draw.choice(WORDS, 3), n_rows),
        "day": lambda: (
            pd.Timestamp("2020-01-25")
            + pd.to_timedelta([0, *draw.integers(999, size=n_rows - 1)], "D")
        ),
    }
    kinds = ["whole", *draw.choice(list(makers), draw.integers(1, 6))]
    return pd.DataFrame(
        {f"{kind} {index}": makers[kind]() for index, kind in enumerate(draw.permutation(kinds))}
    )


def spelled(cell, marks, pattern, blank):
    if isinstance(cell, float):
        return f"{cell:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
    if isinstance(cell, pd.Timestamp):
        return cell.strftime(pattern)
    return blank if cell is None else cell


@settings(max_examples=200)
@given(st.integers(0, 10**9))
def test_a_random_table_in_a_random_dialect_is_read_back(seed):
    table, pick = random_table(seed), random.Random(seed).choice
    style = pick(SPELLINGS), pick(PATTERNS), pick(["", "NA", "?", "null", "-"])
    rows = [[spelled(cell, *style) for cell in row] for row in typed_rows(table)]
    above = pick([[], [["A study of things"], []], [["# exported"]]])
    below = pick([[], [[], ["Source: a registry"]]])
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = written([*above, *rows, *below], pick(",;\t|"), quoting=quoting)
    text = text.replace("\n", pick(["\n", "\r\n", "\r"]))
    content = text.encode(pick(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
    assert_same(read(pick([content, gzip.compress(content)])), table)


@settings(max_examples=15)
@given(st.integers(0, 10**9))
def test_a_random_table_in_a_workbook_or_json_is_read_back(seed):
    table = random_table(seed)
    assert_same(read(workbook(typed_rows(table))), table)
    assert_same(read(table.to_json(orient="records", lines=True, date_format="iso")), table)


PIECES = [*b"\",;\t| \n\r'\\#{}[]:.-%@0e\0\xff\xc3", *b"\n\n,,"]


def damaged(content, draw):
    content = bytearray(content)
    for _ in range(draw.choice([1, 1, 2, 5, 20])):
        start, size = draw.randrange(len(content) + 1), draw.choice([0, 1, 1, 8, 60])
        other = draw.randrange(len(content) + 1)
        choices = [[draw.choice(PIECES)], [], content[other : other + 12], draw.randbytes(size)]
        content[start : start + size] = draw.choice(choices)
    return bytes(content)


def survives(content, **options):
    with suppress(HetmixError), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        Schema.infer(read(content, **options))


@pytest.mark.parametrize(
    "name", ["text", "ARFF", "JSON Lines", "JSON columns", "xlsx", "Parquet", "Stata 14"]
)
def test_a_damaged_file_raises_nothing_but_hetmix_errors(name):
    draw = random.Random(0)
    for _ in range(120):
        survives(damaged(FORMATS.get(name, TEXT.encode()), draw))


CELLS = ["", "a", "1", "1,5", "1.234", "(", "NA", "01/02/03", "2024-13-01", "1e999", "٣", '"', "#"]
CELLS += ["Total", "kg", "5 kg", "$", "0001-01-01", "31 Feb 2024", "sep=,", "-", "9" * 400, "'=1"]
CELLS += ["5:40", "9" * 20 + ":00", "1h", "Jan-2019", "3k", "<1", "1,2,3", "Why?", "Response", "Q1"]
CELLS += ["1700000000", "21649", "date", "2024-01-01 09:00+01:00", "9 pm", ".d", "-99", "['a']"]


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6),
    st.sampled_from(",; "),
    st.fixed_dictionaries(
        {},
        optional={
            "header": st.integers(0, 3),
            "first_line": st.integers(1, 4),
            "last_line": st.integers(1, 7),
            "verbatim": st.booleans(),
            "limits": st.just("half"),
            "schema": st.sampled_from(
                [{key: ["column_1"]} for key in ("ratio", "datetime", "nominal", "tags")]
                + [{"formats": text_format} for text_format in ("1.234,5", "%d/%m/%y", "excel")]
                + [{"formats": text_format} for text_format in ("time", "m:ss", "unix", "local")]
            ),
        },
    ),
)
def test_odd_cells_under_any_options_raise_nothing_but_hetmix_errors(rows, separator, options):
    survives("\n".join(map(separator.join, rows)), **options)
