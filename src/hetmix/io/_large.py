"""Read a table that is too large for memory, in batches that add up to what `read_table` gives.

One pass gathers a digest, by which the columns are judged as whole ones are. The readings that
this settles are then applied to each batch, in as many further passes as the caller makes.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix.io._blocks import Block, Locator, forced_rows
from hetmix.io._cells import Cells
from hetmix.io._content import STANDARD_INPUT, is_folder, unpacked
from hetmix.io._files import File, find_files
from hetmix.io._judge import Judge
from hetmix.io._options import Options
from hetmix.io._parquet_file import ParquetFile
from hetmix.io._parts import Part, Recipe, grouped, read_block
from hetmix.io._read import (
    as_pandas,
    formats_found,
    names_as_fitted,
    options_as_fitted,
    schema_as_fitted,
)
from hetmix.io._readings import is_numeric
from hetmix.io._stack import Stack
from hetmix.io._sums import are_sums, may_be_sums, note_on_sums
from hetmix.io._survey import Digest, Survey
from hetmix.io._tally import Tally
from hetmix.table._errors import HetmixError
from hetmix.table._frame import Frame
from hetmix.table._guess import Extent
from hetmix.table._layout import Layout
from hetmix.table._progress import track
from hetmix.table._raw import RawColumn, is_text
from hetmix.table._schema import Schema, missing_of
from hetmix.table._threads import in_threads
from hetmix.table._written import Written

# The bytes of a file and of its values together. Work in memory peaks at a few times this.
_LARGE_BYTES = 320 * 10**6
_PROBED_BLOCKS = 4


def is_large(path: Any) -> bool:
    """Whether to read in batches. What is wrong with a file is left for its reader to say."""
    forced = forced_rows()
    if forced == 0 or not isinstance(path, str | os.PathLike) or str(path) == STANDARD_INPUT:
        return False
    try:
        if not Path(path).expanduser().is_file():
            return is_folder(path)
        (file,), _ = find_files(path)
        if (kind := file.kind(Options())) is None or forced:
            return kind is not None
        if kind == "text":
            return _text_bytes(file) > _LARGE_BYTES
        stored = ParquetFile(file, Options())
        return stored.n_bytes + 8 * stored.n_rows * len(stored.schema) > _LARGE_BYTES
    except (HetmixError, OSError):
        return False


def _text_bytes(file: File) -> float:
    """The text with 8 bytes for each cell, if the whole is like its start."""
    with file.opened() as stream:
        blocks = unpacked(stream, file.name)
        head = b"".join(islice(blocks, _PROBED_BLOCKS))
        share = min(1, stream.tell() / max(file.stamp[0], 1))
    n_separators = max(head.count(mark) for mark in b",;\t|") or head.count(b" ")
    return (len(head) + 8 * (n_separators + head.count(b"\n"))) / (share or 1)


@dataclass(frozen=True)
class LargeTable:
    """`parts` yield the batches in their order. `digest` stands for the table in `Schema.infer`.

    Text `is_text`, and slow to parse again.
    """

    title: str
    names: tuple[str, ...]
    n_rows: int
    notes: list[str]
    parts: tuple[Callable[[], Iterable[Frame]], ...]
    digest: pd.DataFrame
    is_text: bool


def open_large(
    path: Any, options: Options, expected: Collection[str], *, fitted: Layout | None = None
) -> "LargeFile":
    """Find the files, the dialect and the header. `fitted` is for new rows of a model."""
    return LargeFile(path, options, expected, fitted)


class LargeFile:
    """`names` are those that the first rows suggest."""

    def __init__(
        self, path: Any, options: Options, expected: Collection[str], fitted: Layout | None
    ) -> None:
        self._path, self._options, self._fitted = path, options, fitted
        if fitted is not None:
            options, expected = options_as_fitted(options, fitted), set(fitted.names)
        self._stack = Stack(path, options, expected)
        self.names = tuple(self._named(self._stack.head())[1])

    def _named(self, table: pa.Table) -> tuple[list[int], list[str], list[str]]:
        keep, names, notes = self._stack.name_columns(table)
        if self._fitted is None:
            return keep, names, notes
        names, renamed = names_as_fitted(names, self._fitted)
        return keep, names, [*notes, *renamed]

    def scan(self, schema: Schema, *, fitted: Layout | None = None) -> LargeTable:
        """Pass over the whole, and settle how each column is read."""
        if fitted is not None and fitted is not self._fitted:
            return LargeFile(self._path, self._options, (), fitted).scan(schema)
        stack = self._stack
        survey = self._survey(stack.scan())
        digest = survey.digest()
        keep, names, notes = self._named(digest.table)
        recipes, judged = self._recipes(survey, digest, dict(zip(names, keep, strict=True)), schema)
        notes = [*stack.notes, *notes, *judged]
        table = self._read(digest, recipes)
        if self._ends_in_sums(survey, table, recipes):
            place = survey.last.places[0]
            notes.append(note_on_sums(place))
            survey = self._survey(_before(place, stack.scan()))
            table = self._read(digest := survey.digest(), recipes)
        origin: dict[str, Any] = {"source": stack.title}
        if formats := formats_found(table, [recipe.reading for recipe in recipes]):
            origin["formats"] = formats
        parts = self._parts(survey.n_rows, self._encoding(recipes, survey, schema), origin)
        origin = origin | {"n_rows": len(table), "notes": notes}
        origin["locate"] = self._locator(digest, recipes)
        if len(table) < survey.n_rows:
            origin["extents"] = {r.name: _extent(r, table[r.name], digest, survey) for r in recipes}
        frame = as_pandas(table, origin)
        return LargeTable(
            stack.title, tuple(names), survey.n_rows, notes, parts, frame, not stack.is_typed
        )

    def _survey(self, blocks: Iterable[Block]) -> Survey:
        stack = self._stack
        survey = Survey(stack.schema, stack.row_bytes)
        for block in track(blocks, f"Scanning {stack.title}", None):
            survey.add(block)
        return survey

    def _locator(self, digest: Digest, recipes: Sequence[Recipe]) -> Locator:
        tails = {recipe.name: digest.tails[recipe.position] for recipe in recipes}
        return Locator(self._stack.sources, digest.places, tails=tails)

    def _written(
        self, name: str, at: int, digest: Digest, survey: Survey, schema: Schema
    ) -> Written:
        """A column's distinct cells if all are known, and else its digest, in the table's order."""
        stack, tally, missing = self._stack, survey.tallies[at], missing_of(schema, name)
        is_whole = len(digest.rows) == survey.n_rows
        if tally.is_complete and not is_whole and is_text(stack.schema.types[at]):
            cells = pa.chunked_array([tally.values, pa.nulls(1, tally.kind)])
            repeats = np.append(tally.counts, survey.n_rows - tally.counts.sum())
            raw = RawColumn(name, cells, Locator(stack.sources, tally.places))
            return Written(raw, missing, repeats=repeats)
        places = np.append(digest.places, digest.tails[at])
        order = np.argsort(places, kind="stable")
        cells = stack.as_stored(at, digest.table.column(at).take(order))
        raw = RawColumn(name, cells, Locator(stack.sources, places[order]))
        return Written(raw, missing, is_sample=not is_whole)

    def _recipes(
        self, survey: Survey, digest: Digest, positions: dict[str, int], schema: Schema
    ) -> tuple[list[Recipe], list[str]]:
        stack, fitted = self._stack, self._fitted and schema_as_fitted(self._fitted)
        columns = [self._written(*pair, digest, survey, schema) for pair in positions.items()]
        cells = Cells(stack.title, digest.table, separator=stack.separator, is_typed=stack.is_typed)
        judge = Judge(cells, schema, verbatim=self._options.verbatim, fitted=fitted)
        recipes = []
        for c, reading in zip(columns, judge.readings(columns), strict=True):
            at, kind = positions[c.name], reading.read(c).type
            recipes.append(Recipe(c.name, at, reading, c.missing, kind, stack.levels.get(at)))
        return recipes, judge.notes()

    def _read(self, digest: Digest, recipes: Sequence[Recipe]) -> pa.Table:
        locate = self._locator(digest, recipes)

        def read(recipe: Recipe) -> pa.ChunkedArray:
            cells = digest.table.column(recipe.position)
            return recipe.read(RawColumn(recipe.name, cells, lambda row: locate(row, recipe.name)))

        return pa.table(list(in_threads(read, recipes)), [recipe.name for recipe in recipes])

    def _ends_in_sums(self, survey: Survey, digest: pa.Table, recipes: Sequence[Recipe]) -> bool:
        stack = self._stack
        if stack.is_typed or is_folder(self._path) or self._options.last_line is not None:
            return False

        def read(block: Block) -> pa.Table:
            return read_block(block.table, recipes, Locator(stack.sources, block.places))

        last = read(survey.last)
        if len(digest) == survey.n_rows:
            return are_sums(last, [digest[:-1]])
        above = track(_before(survey.last.places[0], stack.scan()), "Checking the last row", None)
        return may_be_sums(last, digest) and are_sums(last, map(read, above))

    def _encoding(self, recipes: Sequence[Recipe], survey: Survey, schema: Schema) -> list[Recipe]:
        """Give labels that repeat as dictionaries, which are smaller and faster to match."""

        def is_encoded(recipe: Recipe, tally: Tally) -> bool:
            is_label = recipe.reading.kind == "label" and recipe.name != schema.id
            return is_label and tally.is_complete and 2 * len(tally.values) <= survey.n_rows

        return [
            replace(r, kind=pa.dictionary(pa.int32(), r.kind))
            if is_encoded(r, survey.tallies[r.position])
            else r
            for r in recipes
        ]

    def _parts(
        self, n_rows: int, recipes: Sequence[Recipe], origin: dict[str, Any]
    ) -> tuple[Part, ...]:
        stack, parts, offset = self._stack, [], 0
        for group in grouped(stack.pieces, stack.batch_rows):
            size = min(sum(piece.n_rows for piece, _ in group), n_rows - offset)
            if size:
                has_lines, most = stack.sources.have_lines, stack.batch_rows
                parts.append(Part(group, recipes, origin, has_lines, offset, size, most))
            offset += size
        return tuple(parts)


def _before(place: int, blocks: Iterable[Block]) -> Iterator[Block]:
    for table, places in blocks:
        if n_rows := np.searchsorted(places, place):
            yield Block(table[:n_rows], places[:n_rows])


def _extent(recipe: Recipe, column: pa.ChunkedArray, digest: Digest, survey: Survey) -> Extent:
    tally, n_present = survey.tallies[recipe.position], None
    if tally.is_shown:
        values = recipe.read(RawColumn(recipe.name, pa.chunked_array([tally.values]), str))
        n_present = int(tally.counts[~np.asarray(values.is_null(nan_is_null=True))].sum())
    if not is_numeric(column) or column.null_count:
        return Extent(n_present)
    low, high = pc.min_max(column).as_py().values()
    is_running = low in (0, 1) and high == low + survey.n_rows - 1
    return Extent(
        n_present, is_running and np.array_equal(column[: len(digest.rows)], digest.rows + low)
    )
