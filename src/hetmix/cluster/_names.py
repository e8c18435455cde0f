"""A short name for each cluster, from what sets it apart."""

import re
from collections.abc import Mapping
from math import isclose, nan
from typing import Any, NamedTuple

from hetmix._table import Column

# A trait leads a name from the second of these differences, and settles a doubt from the first.
_MIN_DIFFERENCE = 0.2
_STRONG = 0.3
# A name has this many traits, and one more if it would otherwise fit another cluster too.
_TRAITS = 2
_MAX_TRAITS = 3
_LONGEST_LEVEL = 30
_SPANS = re.compile(r"(?<![a-z])(tenure|term|duration|length|stay|distance)(?![a-z])", re.I)
_CODE = re.compile(r"^\d+[\W_]+(?=[^\W\d_])")  # as in "1_yes" and "0 = No"
_YES = ("yes", "y", "true", "t")
_NO = ("no", "n", "false", "f")


class Line(NamedTuple):
    """One line of `profiles_`."""

    cluster: int
    column: str
    typical: Any
    overall: Any
    difference: float
    trait: str
    share: float = nan
    overall_share: float = nan


def cluster_names(by_cluster: list[list[Line]], columns: Mapping[str, Column]) -> list[str]:
    """Names such as "long tenure, Two year contract". All differ."""
    if len(by_cluster) == 1:
        return ["all rows"]
    phrases = [
        {
            said: abs(line.difference)
            for line in lines
            if (said := _phrase(line, columns.get(line.column)))
        }
        for lines in by_cluster
    ]
    names = [
        ", ".join(_chosen(own, phrases[:c] + phrases[c + 1 :])) or _nameless(by_cluster[c])
        for c, own in enumerate(phrases)
    ]
    return [f"{name} ({c})" if names.count(name) > 1 else name for c, name in enumerate(names)]


def _nameless(lines: list[Line]) -> str:
    """A text or a vector has no words for how a cluster differs, and so comes last."""
    if not lines:
        return "not described"
    is_distinct = lines[0].trait.startswith("differs") and lines[0].difference >= _STRONG
    return f"distinct {lines[0].column}" if is_distinct else "near the average"


def _chosen(own: dict[str, float], rivals: list[dict[str, float]]) -> list[str]:
    """The strongest trait, and then those that tell the cluster from the others that have it."""
    chosen: list[str] = []
    while len(chosen) < _MAX_TRAITS:
        left = [said for said in own if said not in chosen]
        strong = [said for said in left if own[said] >= _STRONG and len(chosen) < _TRAITS]
        merits = {
            said: sum(
                max(own[said] - other.get(said, 0), 0) * (other.get(said, 0) < own[said] / 2)
                for other in rivals
            )
            for said in left
        }
        telling = [max(merits, key=merits.__getitem__)] if chosen and any(merits.values()) else []
        if not telling + strong:
            break
        chosen.append(said := (telling + strong)[0])
        rivals = [other for other in rivals if other.get(said, 0) >= own[said] / 2]
    return chosen


def _phrase(line: Line, column: Column | None) -> str | None:
    """A trait in a few words, if it is true of most of the cluster's rows."""
    name = line.column
    is_more = line.difference > 0
    if abs(line.difference) < _MIN_DIFFERENCE or line.trait == "is missing":
        return None
    if line.trait.startswith("differs") or column is None:
        return None
    if line.trait == "mean" and (column.low, column.high) == (0, 1) and _is_flag(column):
        if is_more == (line.typical > 0.5):
            return name if is_more else f"no {name}"
        return f"often {name}" if is_more else None
    if line.trait == "mean":
        is_span = _SPANS.search(name) or column.dtype.startswith("timedelta")
        less, more = (
            ("early", "late")
            if column.is_date
            else ("short", "long")
            if is_span
            else ("low", "high")
        )
        return f"{more if is_more else less} {name}"
    share = line.share
    overall = line.overall_share
    if not (share > max(0.5, overall + 0.12) if is_more else share < 0.2 and overall > 0.4):
        return None
    level = line.trait.partition(" ")[2]
    if column.has_levels and (answer := _answer(level, column)) is not None:
        return name if answer == is_more else f"no {name}"
    if is_more and level.casefold() in ("no", "none"):
        return f"no {name}"
    if len(level) > _LONGEST_LEVEL:
        level = level[: _LONGEST_LEVEL - 1] + "…"
    if not is_more:
        return f"{name} not {level}"
    # "Two year contract" reads well, but "A11 status", "paid by card method" and "Driver
    # job_title" do not.
    is_adjective = column.has_levels and re.match(r"[^\W\d_]\D{2,}$", level) is not None
    is_adjective &= level.count(" ") < 2 and level.casefold() not in (*_YES, *_NO)
    is_adjective &= "_" not in name
    return f"{level} {name}" if is_adjective else f"{name} {level}"


def _answer(level: str, column: Column) -> bool | None:
    """Whether the level means yes or no, in a column that holds both answers."""
    said, *levels = (_CODE.sub("", str(own)).casefold() for own in (level, *column.levels))
    for yes, no in (*zip(_YES, _NO, strict=True), ("1", "0"), ("1.0", "0.0")):
        is_whole = {*levels} == {yes, no} or (yes == "yes" and {*levels} > {yes, no})
        if is_whole and said in (yes, no):
            return said == yes
    return None


def _is_flag(column: Column) -> bool:
    """Only a number that is always 0 or 1 has this variance in that range."""
    return isclose(column.sd**2, column.mean * (1 - column.mean), rel_tol=1e-6)
