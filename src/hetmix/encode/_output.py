"""Several codes side by side, as a dense or a sparse matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._space import Code, filled, rows_in_cache
from hetmix._table import Table
from hetmix._utils import (
    FloatMatrix,
    IntVector,
    check_memory,
    in_threads,
    quote,
    run_in_threads,
    spans,
)
from hetmix.encode._lookup import LookupCode, compact
from hetmix.encode._lookup_kernels import append_entries, count_entries


def bounds_of(codes: Sequence[Code]) -> list[int]:
    """Where each code starts, and where the last one ends."""
    return list(np.cumsum([0, *(code.width for code in codes)]).tolist())


def dense_output(codes: Sequence[Code], table: Table, *, may_be_sparse: bool) -> FloatMatrix:
    *starts, width = bounds_of(codes)
    widest = max(codes, key=lambda code: code.width)
    check_memory(
        8 * table.n_rows * width,
        f"A dense output of {table.n_rows:,} rows by {width:,} columns, {widest.width:,} of them "
        f"for {quote(widest.column)},",
        ("Pass sparse_output=True, or give" if may_be_sparse else "Give")
        + " that column a narrower code: max_categories, BinaryEncoder, HashingEncoder or "
        "TargetEncoder for levels, and fewer bins or components otherwise.",
    )
    return filled(table, codes, starts, width)


def sparse_output(codes: Sequence[Code], table: Table) -> sparse.csr_matrix:
    """The codes as a CSR matrix. A first pass counts the entries, so it is allocated once."""
    *starts, width = bounds_of(codes)
    is_large = table.is_large
    pieces = spans(table.n_rows, 8192)
    pointers = np.zeros(table.n_rows + 1, np.int64)

    def look_up(rows: slice) -> list[tuple[IntVector, Any]]:
        piece = table.take(rows)
        piece_lookups = [_rows_and_codebook(code, piece) for code in codes]
        for chosen, book in piece_lookups:
            count_entries(pointers[1:][rows], chosen, book.indptr)
        return piece_lookups

    computed = sum(code.width for code in codes if not isinstance(code, LookupCode))
    _check_size(2 * computed * table.n_rows)
    lookups = list(in_threads(look_up, pieces, worth=is_large))
    size = int(np.cumsum(pointers, out=pointers)[-1])
    _check_size(size)
    kind = np.int32 if max(size, width) < 2**31 else np.int64
    data = np.empty(size)
    indices = np.empty(size, kind)

    def fill(index: int) -> None:
        ends = pointers[pieces[index]].copy()
        for start, (chosen, book) in zip(starts, lookups[index], strict=True):
            append_entries(data, indices, ends, start, chosen, book.indptr, book.indices, book.data)

    run_in_threads(fill, range(len(pieces)), worth=is_large)
    return sparse.csr_matrix((data, indices, pointers.astype(kind)), shape=(table.n_rows, width))


def _rows_and_codebook(code: Code, table: Table) -> tuple[IntVector, Any]:
    """Any code as (row indices, codebook). A computed code gets a codebook row per table row."""
    if isinstance(code, LookupCode):
        return code.rows(table), code.codebook
    parts = (table.take(rows) for rows in spans(table.n_rows, rows_in_cache(code.width)))
    books = [sparse.csr_array(filled(part, [code], [0], code.width)) for part in parts]
    return np.arange(table.n_rows, dtype=np.int32), compact(sparse.vstack(books, format="csr"))


def _check_size(n_entries: int) -> None:
    check_memory(
        12 * n_entries,
        f"A sparse output of about {n_entries:,} entries",
        "Use narrower codes, or transform the rows in parts.",
    )
