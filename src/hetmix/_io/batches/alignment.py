"""Make the columns of several files agree in their order, their types and their categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.batches.blocks import RowBlock
from hetmix._io.cells import tidy_name
from hetmix._parse import is_text
from hetmix._utils import HetmixError, count, listing, quote, unique_names


@dataclass(frozen=True)
class Alignment:
    """How to turn one file's blocks into the table's common `schema`.

    `order` has each column's position in the file. `constants` are the values of the remaining
    columns, which come from folders named key=value.
    """

    source: str
    schema: pa.Schema
    order: Sequence[int]
    constants: Sequence[Any]

    def apply(self, block: RowBlock) -> RowBlock:
        columns = [block.table.column(position) for position in self.order]
        for value in self.constants:
            kind = self.schema.field(len(columns)).type
            columns.append(pa.repeat(pa.scalar(value, kind), len(block.places)))
        pairs = zip(columns, self.schema, strict=True)
        table = pa.Table.from_arrays([self._cast(*pair) for pair in pairs], schema=self.schema)
        return RowBlock(table, block.places)

    def _cast(self, column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
        if column.type == field.type:
            return column
        if column.null_count == len(column):
            return pa.nulls(len(column), field.type)
        try:
            return column.cast(field.type)
        except pa.ArrowException:
            raise HetmixError(
                f"{self.source}, column {quote(field.name)}: a value does not fit {field.type}, "
                "which the column has in other files. Write all the files with the same types."
            ) from None


def keys_of(header: Sequence[str] | None, width: int) -> list[str]:
    """Names by which a file's columns are matched with another's."""
    names = [tidy_name(name) for name in header or [""] * width]
    return unique_names(name or f"column_{position + 1}" for position, name in enumerate(names))


def positions(keys: Sequence[str], source: str, wanted: Sequence[str], first: str) -> Sequence[int]:
    """The position in `keys` of each `wanted` column. Raises if the two files' columns differ."""
    if keys == wanted:
        return range(len(keys))
    position = {key: index for index, key in enumerate(keys)}
    lacks = [key for key in wanted if key not in position]
    adds = position.keys() - set(wanted)
    if lacks or adds:
        pairs = (("lacks", lacks), ("adds", sorted(adds)))
        faults = [f"{verb} {listing(names)}" for verb, names in pairs if names]
        raise HetmixError(
            f"{source} has {count(len(keys), 'column')}, and differs from {first}: it "
            f"{' and '.join(faults)}. All files in a folder need the same columns and separator."
        )
    return [position[key] for key in wanted]


def common_type(name: str, sources: Mapping[pa.DataType, str]) -> pa.DataType:
    """The type that holds a column of all files. `sources` names a file for each type."""
    kinds = [kind for kind in sources if not pa.types.is_null(kind)] or [pa.null()]
    if len(kinds) == 1:
        return kinds[0]
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    try:
        schemas = [pa.schema([(name, kind)]) for kind in plain]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        conflict = ", but ".join(f"{kind} in {sources[kind]}" for kind in kinds[:3])
        raise HetmixError(
            f"Column {quote(name)} is {conflict}. Write all the files with the same types."
        ) from None
    if all(map(pa.types.is_dictionary, kinds)):
        return pa.dictionary(pa.int32(), common, all(kind.ordered for kind in kinds))
    return common


class Categories:
    """The categories of a column, gathered from all its blocks."""

    def __init__(self, kind: pa.DictionaryType) -> None:
        self._kind = kind
        self._last = pa.array([], kind.value_type)
        self._levels = self._last
        self._steps: set[tuple[Any, Any]] = set()

    def add(self, column: pa.ChunkedArray) -> None:
        for chunk in column.chunks:
            if not chunk.dictionary.equals(self._last):
                self._last = chunk.dictionary
                self._levels = pc.unique(pa.concat_arrays([self._levels, self._last]))
                if self._kind.ordered:
                    self._steps.update(pairwise(self._last.to_pylist()))

    def merged(self) -> "CategoryLevels":
        """The categories of all blocks, ordered only if the blocks imply exactly one order."""
        if not is_text(self._kind.value_type):
            return CategoryLevels(self._levels.sort(), self._kind.ordered)
        if not self._kind.ordered:
            return CategoryLevels(self._levels, False)
        sorter = TopologicalSorter[Any](dict.fromkeys(self._levels.to_pylist(), ()))
        for lower, higher in self._steps:
            sorter.add(higher, lower)
        try:
            order = list(sorter.static_order())
        except CycleError:
            return CategoryLevels(self._levels, False)
        if not self._steps.issuperset(pairwise(order)):
            return CategoryLevels(self._levels, False)
        return CategoryLevels(pa.array(order, self._levels.type), True)


@dataclass(frozen=True)
class CategoryLevels:
    """The categories of a column, which all its batches share."""

    values: pa.Array
    is_ordered: bool

    def encode(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """The column, plain or dictionary-encoded, re-encoded with these categories."""
        if pa.types.is_dictionary(column.type):
            chunks = [pc.index_in(c.dictionary, self.values).take(c.indices) for c in column.chunks]
        else:
            chunks = pc.index_in(column, self.values).chunks
        codes = pa.chunked_array(chunks, pa.int32()).combine_chunks()
        return pa.chunked_array(
            [pa.DictionaryArray.from_arrays(codes, self.values, ordered=self.is_ordered)]
        )
