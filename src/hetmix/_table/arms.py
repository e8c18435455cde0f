"""The arms of a trial, and which of them is the control."""

import re
from dataclasses import dataclass

import numpy as np

from hetmix._parse import match_levels
from hetmix._schema import Schema
from hetmix._table.table import Table
from hetmix._utils import UNSEEN, HetmixError, IntVector, Level, count, listing, quote

_CONTROLS = {"0", "false", "no", "none", "control", "placebo", "sham", "untreated"}
_CONTROLS |= {"standard", "standard care", "standard of care", "usual care", "obs"}
_CONTROLS |= {"observation", "no treatment", "waitlist", "ctrl", "pbo", "tau", "soc"}
MAX_ARMS = 20


@dataclass(frozen=True)
class Arms:
    """`codes` are positions in `labels`, where the control comes first. -1 is a row without an arm.

    Unless `is_control_known`, from the schema or from its name, the first arm stands in for it.
    """

    codes: IntVector
    labels: list[Level]
    is_control_known: bool


def read_arms(table: Table, schema: Schema) -> Arms:
    """The arms that occur in the schema's treatment column."""
    name = str(schema.treatment)
    if name not in table.data:
        raise HetmixError(f"The treatment {quote(name)} is listed under ignore.")
    column = table.column(name)
    if not column.has_levels:
        raise HetmixError(
            f"The arms must be nominal or ordinal labels, and {quote(name)} is not. Pass --nominal "
            f"{quote(name)}."
        )
    values = table[name]
    order = np.unique(values[values >= 0]).tolist()
    if not 1 <= len(order) <= MAX_ARMS:
        raise HetmixError(
            f"The treatment {quote(name)} has {count(len(order), 'value')}, but there is room for "
            f"1 to {MAX_ARMS} arms."
        )
    control = _control(name, [column.levels[code] for code in order], schema.control)
    order.insert(0, order.pop(control or 0))
    codes = np.select([values == code for code in order], range(len(order)), -1)
    return Arms(codes, [column.levels[code] for code in order], control is not None)


def _control(name: str, labels: list[Level], declared: Level | None) -> int | None:
    if declared is None:
        return likely_control(labels)
    position = int(match_levels([declared], labels)[0])
    if position == UNSEEN:
        raise HetmixError(
            f"The schema's control, {quote(declared)}, is not an arm of {quote(name)}. Choose from "
            f"{listing(labels)}."
        )
    return position


def likely_control(labels: list[Level]) -> int | None:
    """The position of the one arm that is named like a control, if there is one."""
    names = [" ".join(re.findall(r"[^\W_]+", str(label).casefold())) for label in labels]
    # The whole name; the name after a code, as in "0_placebo"; a word, as in "placebo pill".
    for is_control in (
        _CONTROLS.__contains__,
        lambda name: re.sub(r"^\w ", "", name) in _CONTROLS,
        lambda name: not {"placebo", "control", "sham"}.isdisjoint(name.split()),
    ):
        matches = [position for position, name in enumerate(names) if is_control(name)]
        if len(matches) == 1:
            return matches[0]
    return None
