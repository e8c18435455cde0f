"""A short name for each cluster, from what sets it apart."""

import re
from collections.abc import Mapping
from math import isclose, nan
from typing import Any, NamedTuple

from hetmix._table import Column

# The least difference (in standard deviations, or Cohen's h) at which a trait may enter a name.
_MIN_DIFFERENCE = 0.2
# From this difference, a trait enters even if it does not distinguish the cluster from others.
_STRONG = 0.3
# The usual number of traits in a name.
_TRAITS = 2
# The most traits in a name that would otherwise fit another cluster too.
_MAX_TRAITS = 3
# Longer levels are truncated to this many characters.
_LONGEST_LEVEL = 30
# Columns with these words are called "short" or "long" instead of "low" or "high".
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
    phrases = []
    for lines in by_cluster:
        strengths: dict[str, float] = {}
        for line in lines:
            phrase = _phrase(line, columns.get(line.column))
            if phrase:
                strengths[phrase] = abs(line.difference)
        phrases.append(strengths)
    names = [
        ", ".join(_chosen(strengths, phrases[:c] + phrases[c + 1 :])) or _nameless(by_cluster[c])
        for c, strengths in enumerate(phrases)
    ]
    return [f"{name} ({c})" if names.count(name) > 1 else name for c, name in enumerate(names)]


def _nameless(lines: list[Line]) -> str:
    """The fallback name of a cluster with no usable trait, such as one that differs in a text."""
    if not lines:
        return "not described"
    is_distinct = lines[0].trait.startswith("differs") and lines[0].difference >= _STRONG
    return f"distinct {lines[0].column}" if is_distinct else "near the average"


def _chosen(strengths: dict[str, float], rivals: list[dict[str, float]]) -> list[str]:
    """The phrases of a name: the strongest, then those that separate the cluster from `rivals`.

    `strengths` and each rival map a cluster's phrases to their absolute differences.
    """
    chosen: list[str] = []
    while len(chosen) < _MAX_TRAITS:
        unused = [phrase for phrase in strengths if phrase not in chosen]
        strong = [
            phrase for phrase in unused if strengths[phrase] >= _STRONG and len(chosen) < _TRAITS
        ]
        merits = {
            phrase: sum(
                max(strengths[phrase] - other.get(phrase, 0), 0)
                * (other.get(phrase, 0) < strengths[phrase] / 2)
                for other in rivals
            )
            for phrase in unused
        }
        distinctive = (
            [max(merits, key=merits.__getitem__)] if chosen and any(merits.values()) else []
        )
        if not distinctive + strong:
            break
        phrase = (distinctive + strong)[0]
        chosen.append(phrase)
        rivals = [other for other in rivals if other.get(phrase, 0) >= strengths[phrase] / 2]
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
        if column.is_date:
            less, more = "early", "late"
        elif is_span:
            less, more = "short", "long"
        else:
            less, more = "low", "high"
        return f"{more if is_more else less} {name}"
    share = line.share
    overall = line.overall_share
    is_common = share > max(0.5, overall + 0.12)
    is_rare = share < 0.2 and overall > 0.4
    if not (is_common if is_more else is_rare):
        return None
    level = line.trait.partition(" ")[2]
    answer = _answer(level, column) if column.has_levels else None
    if answer is not None:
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
    answer, *levels = (_CODE.sub("", str(value)).casefold() for value in (level, *column.levels))
    for yes, no in (*zip(_YES, _NO, strict=True), ("1", "0"), ("1.0", "0.0")):
        is_whole = {*levels} == {yes, no} or (yes == "yes" and {*levels} > {yes, no})
        if is_whole and answer in (yes, no):
            return answer == yes
    return None


def _is_flag(column: Column) -> bool:
    """Whether a number in [0, 1] is always 0 or 1, in which case its variance is p (1 - p)."""
    return isclose(column.sd**2, column.mean * (1 - column.mean), rel_tol=1e-6)
