"""The arms of a trial, and which of them is the control."""

import re

import numpy as np

from hetmix._parse import match_levels
from hetmix._table import MIN_PEOPLE, Column
from hetmix._utils import (
    UNSEEN,
    HetmixError,
    IntVector,
    Level,
    count,
    listing,
    quote,
    warn,
)

_CONTROLS = {"0", "false", "no", "none", "control", "placebo", "sham", "untreated"}
_CONTROLS |= {"standard", "standard care", "standard of care", "usual care", "obs"}
_CONTROLS |= {"observation", "no treatment", "waitlist", "ctrl", "pbo", "tau", "soc"}
_MAX_ARMS = 20
_MIN_PER_ARM = 10


def arm_codes(column: Column, codes: IntVector, control: Level | None) -> list[int]:
    """The codes of the treatment's levels that occur, with the control first."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(column.levels))
    found = np.flatnonzero(sizes).tolist()
    arms = [column.levels[code] for code in found]
    if not 2 <= len(arms) <= _MAX_ARMS:
        raise HetmixError(
            f"The treatment {quote(column.name)} has {count(len(arms), 'value')}, but a trial "
            f"needs from 2 to {_MAX_ARMS} arms."
        )
    for arm, size in zip(arms, sizes[found], strict=True):
        if size < _MIN_PER_ARM:
            raise HetmixError(
                f"The arm {quote(arm) if size >= MIN_PEOPLE else 'with the fewest rows'} of "
                f"{quote(column.name)} has {count(size, 'row')}, and each needs "
                f"{_MIN_PER_ARM}. Leave it out, or merge it with another."
            )
    return [found.pop(_control(column, arms, control)), *found]


def _control(column: Column, arms: list[Level], control: Level | None) -> int:
    if control is not None:
        if (index := int(match_levels([control], arms)[0])) == UNSEEN:
            raise HetmixError(
                f"The schema's control, {quote(control)}, is not an arm of "
                f"{quote(column.name)}. Choose from {listing(arms)}."
            )
        return index
    if (likely := likely_control(arms)) is not None:
        return likely
    warn(
        f"The arm {quote(arms[0])} is taken as the control, because it comes first. "
        "Name the right one with --control (in a schema: control)."
    )
    return 0


def likely_control(arms: list[Level]) -> int | None:
    """The position of the one arm that is named like a control, if there is one."""
    names = [" ".join(re.findall(r"[^\W_]+", str(arm).casefold())) for arm in arms]
    # The whole name; the name after a code, as in "0_placebo"; a word, as in "placebo pill".
    for is_control in (
        _CONTROLS.__contains__,
        lambda name: re.sub(r"^\w ", "", name) in _CONTROLS,
        lambda name: not {"placebo", "control", "sham"}.isdisjoint(name.split()),
    ):
        if len(likely := [index for index, name in enumerate(names) if is_control(name)]) == 1:
            return likely[0]
    return None
