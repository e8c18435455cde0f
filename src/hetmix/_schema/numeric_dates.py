"""Numbers that stand for dates, such as a spreadsheet's days or Unix seconds."""

import re
from contextlib import suppress

import pyarrow as pa

from hetmix._parse import (
    COMPACT_MONTH,
    COUNTS,
    StringColumn,
    are_midnights,
    are_recent,
    floats,
    plausible_counts,
)
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.converters import Converter
from hetmix._schema.queries import format_of
from hetmix._schema.schema import Schema
from hetmix._utils import HetmixError


def may_count_time(column: StringColumn) -> bool:
    """Whether numbers may be dates, by their name or by being as long as Unix timestamps."""
    rules = (heuristics.names_date, heuristics.names_moment, heuristics.names_period)
    if any(rule(column.name) for rule in rules):
        return True
    firsts = column.raw.array.slice(0, 8).drop_null().to_pylist()
    are_long = any(re.fullmatch(r"\d{10,13}(\.\d+)?", str(cell)) for cell in firsts)
    return are_long and not heuristics.names_other_number(column.name)


def reads_as_dates(column: StringColumn, text_format: str) -> bool:
    with suppress(HetmixError):
        return Converter("date", text_format).read(column) is not None
    return False


def count_formats(
    name: str, values: pa.ChunkedArray, fitted: Schema | None, *, are_dates: bool
) -> list[str]:
    """The formats in which numbers may be dates. The format of a `fitted` model wins."""
    fitted_format = format_of(fitted, name) if fitted else None
    if fitted_format in COUNTS:
        return [str(fitted_format)]
    numbers = floats(values)
    are_dates = are_dates or heuristics.names_date(name)
    options = plausible_counts(numbers, name, are_dates=are_dates)
    if are_dates or heuristics.names_moment(name) or options == [COMPACT_MONTH]:
        return options
    return [
        option
        for option in options
        if are_midnights(numbers, option) or are_recent(numbers, option)
    ]
