"""Filling cells of delimited text, against a file that is built with the new cells in place."""

import numpy as np
import pyarrow as pa
import pytest

from hetmix import HetmixError
from hetmix._io import Fill
from hetmix._io.fill.text import filled_text
from hetmix._io.formats.dialect import Dialect
from hetmix._table import Column

# Each dialect, the ways in which it parts two cells, and cells that are hard to tell the end of.
DIALECTS = [
    (Dialect(","), [",", ", ", " , "], ["é", "a b", '"a,\nb"', '"a"",b"', 'a"b', '""""', "a\tb"]),
    (Dialect("\t"), ["\t", " \t"], ["a,b", '"a\tb"', '"a\r\nb"c', "c:\\"]),
    (Dialect(";", "'"), [";"], ["'a;b'", "'it''s;'", '"a', "it's"]),
    (Dialect(",", escape="\\"), [","], ['"a\\",b"', "a\\,b", '"a\\\\"']),
    (Dialect(" "), [" ", "   ", "\t"], ["a", '"a b"', "a,b", "é"]),
    (Dialect("  "), ["  ", "    ", "\t"], ["a b c", '"a  b"', "a"]),
]


def copying(rows, donors, cells):
    """A fill that copies the donors' cells, with each row's number as its value."""
    observed = np.arange(len(cells)) * 1.0
    observed[rows] = np.nan
    stored = pa.chunked_array([[f"{row}" for row in range(len(cells))]])
    return Fill(Column("x", "interval"), np.array(rows), np.array(donors) * 1.0, observed, stored)


@pytest.mark.parametrize(("dialect", "gaps", "texts"), DIALECTS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_only_the_holes_change(dialect, gaps, texts, ending):
    random = np.random.default_rng(0)
    old = random.choice(texts, (30, 4)).astype(object)
    new = old.copy()
    fills = {}
    for place in (3, 0, 1):
        rows, known = np.split(random.permutation(30), [10])
        donors = random.choice(known, 10)
        old[rows, place] = "NA"
        new[rows, place] = new[donors, place]
        fills[place] = copying(rows, donors, old[:, place])
    between = random.choice(gaps, (30, 4)).astype(object)
    between[:, -1] = [*[ending] * 29, ""]
    n_lines = [1 + "".join(row).count("\n") for row in old]
    lines = 2 + np.cumsum([0, *n_lines[:-1]])
    before, after = (f"title{ending}" + "".join((cells + between).ravel()) for cells in (old, new))
    assert filled_text(before.encode(), None, dialect, lines, fills) == after.encode()


def test_a_short_line_gets_the_separators_that_it_lacks():
    fills = {place: copying([1, 2], [0, 0], range(3)) for place in (1, 3)}
    filled = filled_text(b"a,b,c,d\ne \nf,,g", None, Dialect(","), np.arange(1, 4), fills)
    assert filled == b"a,b,c,d\ne,b,,d \nf,b,g,d"


def test_a_line_that_cannot_be_split_as_the_reader_did_is_refused():
    text = "a\u00a0\u00a0b\nc  NA\n".encode()
    with pytest.raises(HetmixError, match=r"line 1 .* Write a \.parquet file"):
        filled_text(text, None, Dialect("  "), np.arange(1, 3), {1: copying([1], [0], range(2))})
