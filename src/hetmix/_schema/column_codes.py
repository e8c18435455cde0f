"""Apply the rule of `missing_codes` to a table's columns: note the codes, or ask about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame, Labels, is_missing_word
from hetmix._schema.by_values import Guess
from hetmix._schema.missing_codes import (
    TEN_YEARS,
    Codes,
    as_date_level,
    is_placeholder_date,
    is_strong_code,
    judge_codes,
    may_hold_codes,
    placeholder_dates,
)
from hetmix._schema.queries import format_of, levels_of, missing_of, scales_of, without_guessed
from hetmix._schema.scales import SCALES
from hetmix._schema.scales.base import Numbers
from hetmix._stream import Distribution
from hetmix._utils import BoolArray, FloatVector, HetmixError, Level, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# In new rows, one cell is all the evidence, so only codes such as -99 and below count.
_HIGHEST_NEW_CODE = -99


def codes_in_frame(frame: Frame, schema: Schema, guesses: Mapping[str, Guess]) -> dict[str, Codes]:
    """The codes of the columns in `guesses`, beyond those that the schema lists.

    Columns whose scale the schema declares have no doubtful codes, and nor have labels.
    """
    declared = scales_of(schema)
    exempt = (*schema.keep, schema.treatment, schema.group, schema.weight)
    numbers: dict[str, Distribution] = {}
    codes: dict[str, Codes] = {}
    for name, guess in guesses.items():
        scale = SCALES.get(guess.scale)
        missing = missing_of(schema, name)
        if scale is None or name in exempt:
            continue
        if isinstance(scale, Numbers):
            cells = scale.read(frame[name], missing, guess.format or format_of(schema, name))
        elif scale.has_levels and frame[name].kind == "number":
            cells = frame[name].numbers(missing)
        else:
            continue
        if not may_hold_codes(cells, are_dates=scale.is_date):
            continue
        if scale.is_date:
            codes[name] = Codes(certain=placeholder_dates(Distribution.of(cells)))
        else:
            numbers[name] = Distribution.of(cells)

    # Ranks have no negative values either, unless the schema lists those.
    scales = {name: "ratio" if scale == "ordinal" else scale for name, scale in declared.items()}
    times = [schema.target] if schema.event is not None else []
    for name, judged in judge_codes(numbers, scales=scales, times=times).items():
        levels = levels_of(schema, name) or ()
        certain = tuple(code for code in judged.certain if code not in levels)
        is_open = name not in declared and SCALES[guesses[name].scale].is_ordered
        codes[name] = Codes(certain, judged.doubtful if is_open else ())
    return {name: codes[name] for name in guesses if codes.get(name, Codes()) != Codes()}


def codes_in_file(frame: Frame, schema: Schema) -> dict[str, list[Level]]:
    """The codes that `read_table` took out, which later rows may hold again."""
    removed = frame.origin.get("missing", {})
    return {name: removed[name] for name in removed if name in frame and name not in schema.keep}


def is_declared_missing(frame: Frame, schema: Schema, name: str, scale: str) -> BoolArray:
    """Which cells are empty, or spelled or declared as missing, and so hold no guessed code."""
    cells = SCALES[scale].read(frame[name], without_guessed(schema, name), format_of(schema, name))
    if isinstance(cells, Labels):
        return np.asarray(
            cells.spread([is_missing_word(value) for value in cells.values], True), bool
        )
    return np.isnan(cells)


def note_on_codes(name: str, codes: Sequence[Level]) -> str:
    verb = "is" if len(codes) == 1 else "are"
    return (
        f"In {quote(name)}, {_listed(codes)} {verb} taken as missing, being far from its other "
        f"values. --keep {quote(name)} (in a schema: keep) takes them as they are."
    )


def note_on_doubt(name: str, codes: Sequence[Level]) -> str:
    return (
        f"In {quote(name)}, {_listed(codes)} may be a true value or a code for a missing one. It "
        "stays a number, with a coordinate of its own, but is clustered as a blank. If it is a "
        f"code, pass {missing_flags({name: codes})} (in a schema: missing)."
    )


def ask_about_codes(doubtful: Mapping[str, Sequence[Level]]) -> None:
    """Raise one error for all the columns in which a doubtful code would change the answer."""
    if not doubtful:
        return
    findings = "; ".join(
        f"{quote(name)} holds {_listed(codes)}" for name, codes in doubtful.items()
    )
    keep_flags = " ".join(f"--keep {quote(name)}" for name in doubtful)
    raise HetmixError(
        f"Column {findings}. Such a number stands apart from the other values, and may be a true "
        "value or a code for a missing one. The result depends on which.\n"
        f"For codes, pass {missing_flags(doubtful)}. For true values, pass {keep_flags} (in a "
        "schema: missing, keep)."
    )


def missing_flags(codes: Mapping[str, Sequence[Level]]) -> str:
    """The options that declare these codes."""
    pairs = (f"{name}={code}" for name, listed in codes.items() for code in listed)
    return " ".join(f"--missing {quote(pair)}" for pair in pairs)


def new_codes(cells: FloatVector, low: float, high: float, *, are_dates: bool) -> FloatVector:
    """The codes in new cells that are beyond doubt, given the fitted range from `low` to `high`."""
    if are_dates:
        far = np.unique(cells[(cells < low - TEN_YEARS) | (cells > high + TEN_YEARS)])
        return far[is_placeholder_date(far)]
    negative = np.unique(cells[cells <= _HIGHEST_NEW_CODE]) if low >= 0 else np.empty(0)
    return np.array([code for code in negative.tolist() if is_strong_code(code)])


def without_new_codes(
    cells: FloatVector, name: str, codes: FloatVector, *, are_dates: bool
) -> FloatVector:
    """New cells with NaN for these codes, and a warning if there are any."""
    if not len(codes):
        return cells
    shown = [as_date_level(code) if are_dates else f"{code:.15g}" for code in codes.tolist()]
    warn(
        f"Column {quote(name)} has {_listed(shown)}, far outside the fitted range and so taken as "
        "missing."
    )
    return np.where(np.isin(cells, codes), np.nan, cells)


def _listed(codes: Sequence[Level]) -> str:
    return ", ".join(map(str, codes))
