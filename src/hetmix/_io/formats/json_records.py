"""Read JSON Lines, one array of records, or a table as pandas writes it."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from hetmix._io.cells import Cells, lines_are, named
from hetmix._io.content import Content
from hetmix._io.formats.json_lines import read_regular_lines
from hetmix._io.formats.signatures import JSON_START
from hetmix._io.formats.typed_cells import column_of
from hetmix._utils import HetmixError, check_width, listing, unique_names

# The levels of nested records that are flattened into columns.
_DEEPEST = 10
# The assumed size of a parsed record, for the expansion limit.
_RECORD_BYTES = 200
_COMMENT = (b"//", b"#", b"```")


def read_json(content: Content, verbatim: bool) -> Cells:
    """One row for each record. A record inside a record gives columns such as `address.city`."""
    data = content.data
    source = content.name
    start = JSON_START.match(data)
    assert start is not None
    if not start[1] and (table := read_regular_lines(content)) is not None:
        cells = Cells(source, table, np.arange(1, len(table) + 1))
        return named(cells, table.column_names, verbatim)
    content.check_size(_RECORD_BYTES * data.count(b"{") + 8 * data.count(b","))
    comments: list[int] = []
    whole = _parsed(data[start.start(1) :], source, 1) if start[1] else _one_document(data)
    if whole is not None:
        numbered = [(0, record) for record in whole]
    else:
        numbered = list(_lines(data, source, comments))
    records = []
    for row, (line, record) in enumerate(numbered):
        if not isinstance(record, dict):
            place = f"line {line:,}" if line else f"item {row + 1:,}"
            raise HetmixError(f'{source}, {place}: a row must be a record, such as {{"age": 40}}.')
        records.append(_flat(record, source) if dict in map(type, record.values()) else record)
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(names), source)
    for name in {name.rpartition(".")[0] for name in names}.intersection(names):
        if all(record.get(name) is None for record in records):
            names.remove(name)  # a null in place of an inner record
    content.check_size(16 * len(records) * len(names), "Give its records the same few keys.")
    try:
        table = pa.table(
            [_column([record.get(name) for record in records]) for name in names], names
        )
    except UnicodeError:
        raise HetmixError(f"{source} holds a \\u escape that is only half a character.") from None
    lines = None if whole is not None else np.array([line for line, _ in numbered])
    notes = [f"{lines_are(comments)} left out, as comments."] if comments else []
    return named(Cells(source, table, lines, notes), names, verbatim)


def _one_document(data: bytes) -> list[Any] | None:
    """The records in a text that is one JSON object, or None if it is JSON Lines or invalid."""
    if re.search(rb"\}[ \t]*,?\s*\n\{", data[: 1 << 20]):
        return None
    try:
        whole = json.loads(data)
    except (RecursionError, ValueError):
        return None
    parts = list(whole.values())
    names = whole.get("columns")
    if isinstance(names, list) and isinstance(whole.get("data"), list):
        rows = whole["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(unique_names(map(str, names)), row, strict=True)) for row in rows]
    lists = [part for part in parts if isinstance(part, list) and part]
    tables = [rows for rows in lists if isinstance(rows[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if len(lists) == len(parts) and len({*map(len, lists)}) == 1:
        return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)]
    if parts and all(isinstance(p, dict) and p and p.keys() == parts[0].keys() for p in parts):
        return _of_nested(whole)
    return [whole] if b"\n" in data.strip() else None


def _of_nested(whole: dict[str, dict[str, Any]]) -> list[Any]:
    """The records in a pandas dict of dicts, whether it is keyed by column or by row.

    Numbered keys are taken for rows. Failing that, the orientation with fewer mixed-type columns
    wins.
    """
    inner = list(next(iter(whole.values())))
    turned = {key: {name: part[key] for name, part in whole.items()} for key in inner}

    def n_mixed(columns: dict[str, dict[str, Any]]) -> int:
        return sum(
            len({type(v) is str for v in c.values() if v is not None}) > 1 for c in columns.values()
        )

    are_numbered = [all(key.lstrip("-").isdigit() for key in keys) for keys in (whole, inner)]
    is_by_row = not are_numbered[1] and (are_numbered[0] or n_mixed(whole) > n_mixed(turned))
    rows = whole if is_by_row else turned
    if are_numbered[not is_by_row] or "index" in next(iter(rows.values())):
        return list(rows.values())
    return [{"index": key, **row} for key, row in rows.items()]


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
        line = first_line + error.lineno - 1
        cause = error.msg
    except (RecursionError, ValueError):
        line = first_line
        cause = "nested too deeply, or a number too long"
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
    # Lists of labels are tags. Any others are kept only for the user to look at.
    lists = [value if isinstance(value, list | None) else [value] for value in values]
    return pa.array([items and list(map(str, items)) for items in lists], pa.list_(pa.string()))
