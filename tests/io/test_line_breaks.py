"""Cells of several lines, which Arrow's parser must read as the csv module does."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetmix
from hetmix._io import Options
from hetmix._io.formats import delimited
from hetmix._io.read import read_cells

CELLS = st.text('ab,"\n', max_size=5).map("x{}x".format)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=8), st.sampled_from(["\n", "\r\n"]))
def test_the_cells_and_their_lines_are_those_that_were_written(pairs, ending):
    rows = [[str(number), *pair] for number, pair in enumerate([*pairs, ("end", "end")])]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["n", "first", "second"], *rows])
    file = io.BytesIO(text.getvalue().replace("\n", ending).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(delimited, "_read_carefully")
        cells = read_cells(file, Options(separator=",", header=1, last_line=10**6), ())
    assert [list(row.values()) for row in cells.table.to_pylist()] == rows
    n_lines = [1 + "".join(row).count("\n") for row in rows]
    assert cells.lines.tolist() == [2 + sum(n_lines[:row]) for row in range(len(rows))]


def test_two_stray_quotes_do_not_join_the_rows_between_them():
    rows = [f"{n},a,b,c" for n in range(30)]
    rows[10] = '10,a,b,"c'
    rows[12] = '12,a,b,c"'
    with pytest.raises(hetmix.HetmixError, match="line 12: a quote is not closed"):
        hetmix.read_table(io.StringIO("\n".join(["n,p,q,r", *rows])))
