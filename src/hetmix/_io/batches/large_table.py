"""Read a table that is too large for memory, in batches that add up to what `read_table` gives.

A first pass draws a sample, from which each column's type and format are inferred. Those
conversions are then applied to each batch, in as many further passes as the caller makes.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._io.batches.blocks import Locator, RowBlock
from hetmix._io.batches.multi_file import MultiFile
from hetmix._io.batches.parts import Recipe, parts_of, read_columns
from hetmix._io.batches.sample import TableSample
from hetmix._io.batches.scan import Scan
from hetmix._io.cells import labels_by_name
from hetmix._io.compression import path_origin, source_name
from hetmix._io.convert.as_fitted import names_as_fitted, options_as_fitted, schema_as_fitted
from hetmix._io.convert.totals import are_sums, may_be_sums, note_on_sums
from hetmix._io.convert.typed_table import as_pandas, formats_found
from hetmix._io.options import Options
from hetmix._parse import Frame, is_text
from hetmix._schema import Schema, format_of, scales_of
from hetmix._table import Layout
from hetmix._utils import is_folder, stage


@dataclass(frozen=True)
class LargeTable:
    """A scanned table: `parts` yield its batches in order, and `sample` is for `Schema.infer`.

    New rows for a model need no inference, so from Parquet their sample is empty. A table that
    `is_text` is slow to parse again.
    """

    names: tuple[str, ...]
    n_rows: int
    notes: list[str]
    parts: tuple[Callable[[], Iterable[Frame]], ...]
    sample: pd.DataFrame
    is_text: bool


class LargeFile:
    """A large table before its scan, with the column `names` that its first rows suggest.

    `fitted` is the layout of a model that the rows are for.
    """

    def __init__(
        self, path: Any, options: Options, expected: Collection[str], fitted: Layout | None = None
    ) -> None:
        self._path = path
        self._options = options
        self._fitted = fitted
        options.refuse(("fill_down",), source_name(path), "read in batches")
        if fitted is not None:
            options = options_as_fitted(options, fitted)
            expected = set(fitted.names)
        self._stack = MultiFile(path, options, expected)
        self.names = tuple(self._named(self._stack.head())[1])

    def _named(self, table: pa.Table) -> tuple[list[int], list[str], list[str]]:
        keep, names, notes = self._stack.name_columns(table)
        if self._fitted is None:
            return keep, names, notes
        names, renamed = names_as_fitted(names, self._fitted)
        return keep, names, [*notes, *renamed]

    def scan(self, schema: Schema) -> LargeTable:
        """Read all rows once, and decide how each column is converted."""
        stack = self._stack
        known = schema_as_fitted(self._fitted) if self._fitted else None
        judged = self._judged(schema) if known and stack.is_typed else None
        sample, last = self._scanned(stack.scan(judged))
        keep, names, notes = self._named(sample.table)
        positions = dict(zip(names, keep, strict=True))
        recipes, guesses = sample.recipes(positions, schema, self._options, known)
        notes = [*stack.notes, *notes, *guesses]
        table = sample.read(recipes)
        if self._ends_in_sums(last, table, recipes, sample.is_whole):
            notes.append(note_on_sums(last.places[0]))
            sample, _ = self._scanned(_before(last, stack.scan()))
            table = sample.read(recipes)
        origin: dict[str, Any] = {"source": stack.title, **path_origin(self._path)}
        details = {
            "formats": formats_found(table, [recipe.converter for recipe in recipes]),
            "labels": labels_by_name(stack.labels, keep, names),
            "verbatim": self._options.verbatim,
        }
        origin |= {key: value for key, value in details.items() if value}
        encoding = [r if r.name == schema.id else sample.encoding(r) for r in recipes]
        parts = tuple(parts_of(stack, sample.n_rows, encoding, dict(origin)))
        if judged is not None:
            table = table[:0]
        elif not sample.is_whole:
            origin["extents"] = {r.name: sample.extent(r, table[r.name]) for r in recipes}
            origin["n_sampled"] = len(sample.rows)
        origin |= {"n_rows": len(table), "notes": notes, "locate": sample.locator(recipes)}
        frame = as_pandas(table, origin)
        is_slow = not stack.is_typed
        pa.default_memory_pool().release_unused()
        return LargeTable(tuple(names), sample.n_rows, notes, parts, frame, is_slow)

    def _judged(self, schema: Schema) -> set[int]:
        """The positions of typed columns that still need inference: labels and dates."""
        scales = scales_of(schema)
        kinds = self._stack.schema.types
        return {
            position
            for position, (name, kind) in enumerate(zip(self.names, kinds, strict=True))
            if is_text(kind)
            or pa.types.is_dictionary(kind)
            or scales.get(name) == "datetime"
            or format_of(schema, name)
        }

    def _scanned(self, blocks: Iterable[RowBlock]) -> tuple[TableSample, RowBlock]:
        """A sample of the rows, and the last row."""
        scanner = Scan(self._stack)
        # A loop's variable would hold one block while the next is read.
        deque(map(scanner.add, self._tracked(blocks, "Scanning")), maxlen=0)
        return scanner.sample(), scanner.last

    def _tracked(self, blocks: Iterable[RowBlock], verb: str) -> Iterator[RowBlock]:
        """Yield the blocks, and show progress if the number of rows can be estimated."""
        expected = self._stack.expected_rows
        n_rows = 0
        n_shown = 0
        with stage(f"{verb} {self._stack.title}", 100 if expected else None) as advance:

            def counted(block: RowBlock) -> RowBlock:
                nonlocal n_rows, n_shown
                n_rows += len(block.places)
                while expected and n_shown < min(100, 100 * n_rows // expected):
                    advance()
                    n_shown += 1
                return block

            yield from map(counted, blocks)

    def _ends_in_sums(
        self, last: RowBlock, sample: pa.Table, recipes: Sequence[Recipe], is_whole: bool
    ) -> bool:
        """Whether the last row of a text file is a totals row."""
        stack = self._stack
        if stack.is_typed or is_folder(self._path) or self._options.last_line is not None:
            return False

        def read(block: RowBlock) -> pa.Table:
            locate = Locator(stack.sources, block.places)
            return read_columns(block.table, recipes, {"locate": locate})

        if is_whole:
            return are_sums(sample[-1:], [sample[:-1]])
        above = self._tracked(_before(last, stack.scan()), "Adding up")
        row = read(last)
        return may_be_sums(row, sample) and are_sums(row, map(read, above))


def _before(last: RowBlock, blocks: Iterable[RowBlock]) -> Iterator[RowBlock]:
    """Yield the blocks without the `last` row."""
    for table, places in blocks:
        if n_rows := np.searchsorted(places, last.places[0]):
            yield RowBlock(table[:n_rows], places[:n_rows])
