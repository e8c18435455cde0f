"""Read JSON Lines, or one JSON array of records."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from hetmix._io.cells import Cells, lines_are, named
from hetmix._io.formats.typed_cells import column_of
from hetmix._utils import HetmixError, check_memory, check_width, listing

_DEEPEST = 10
_COMMENT = (b"//", b"#", b"```")
_START = re.compile(
    rb'(?:\s|(?://|#|```)[^\r\n]*+)*+(?:(\[)\s*)?\{\s*(?:"(?:[^"\\\n]|\\.)*+"\s*:|\})'
)


def is_json(content: bytes) -> bool:
    return _START.match(content) is not None


def read_json(content: bytes, source: str, verbatim: bool) -> Cells:
    """One row for each record. A record inside a record gives columns such as `address.city`."""
    start = _START.match(content)
    assert start is not None
    comments: list[int] = []
    if start[1]:
        numbered = [(0, record) for record in _parsed(content[start.start(1) :], source, 1)]
    else:
        numbered = list(_lines(content, source, comments))
    records = []
    for row, (line, record) in enumerate(numbered):
        if not isinstance(record, dict):
            place = f"line {line:,}" if line else f"item {row + 1:,}"
            raise HetmixError(f'{source}, {place}: a row must be a record, such as {{"age": 40}}.')
        records.append(_flat(record, source) if dict in map(type, record.values()) else record)
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(names), source)
    check_memory(16 * len(records) * len(names), f"Reading {source}", "Keep fewer keys.")
    try:
        table = pa.table(
            [_column([record.get(name) for record in records]) for name in names], names
        )
    except UnicodeError:
        raise HetmixError(f"{source} holds a \\u escape that is only half a character.") from None
    lines = None if start[1] else np.array([line for line, _ in numbered])
    notes = [f"{lines_are(comments)} left out, as comments."] if comments else []
    return named(Cells(source, table, lines, notes), names, verbatim)


def _lines(content: bytes, source: str, comments: list[int]) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(content.splitlines(), 1):
        if text.lstrip().startswith(_COMMENT):
            comments.append(line)
        elif text := text.strip().removesuffix(b","):
            yield line, _parsed(text, source, line)


def _parsed(text: bytes, source: str, first_line: int) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        line, cause = first_line + error.lineno - 1, error.msg
    except (RecursionError, ValueError):
        line, cause = first_line, "nested too deeply, or a number too long"
    raise HetmixError(
        f"{source}, line {line:,}: not valid JSON ({cause}). The file must hold one record on "
        "each line, or one array of records."
    )


def _flat(record: dict[str, Any], source: str, depth: int = 0) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        parts = {key: value}
        if isinstance(value, dict) and depth < _DEEPEST:
            parts = {
                f"{key}.{name}": part for name, part in _flat(value, source, depth + 1).items()
            }
        if repeated := flat.keys() & parts.keys():
            raise HetmixError(f"{source}: two keys of a record both give {listing(repeated)}.")
        flat |= parts
    return flat


def _column(values: list[Any]) -> pa.Array:
    if not {list, dict} & set(map(type, values)):
        return column_of(values)
    # No scale takes lists, so their items are kept only for the user to look at.
    lists = [value if isinstance(value, list | None) else [value] for value in values]
    return pa.array([items and list(map(str, items)) for items in lists], pa.list_(pa.string()))
