"""A short name for each cluster, from what sets it apart."""

from collections import Counter
from collections.abc import Mapping
from math import nan
from typing import Any, NamedTuple

from hetmix._table import Column

# A trait is named from this difference, which Cohen calls small to medium.
_MIN_DIFFERENCE = 0.3
# A name has this many traits, and more if it would otherwise be another cluster's too.
_TRAITS, _MAX_TRAITS = 2, 4
_LONGEST_LEVEL = 30
_YES, _NO = ("yes", "y", "true", "t"), ("no", "n", "false", "f")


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
    """Names such as "high tenure, Two year contract". All differ."""
    if len(by_cluster) == 1:
        return ["all rows"]
    phrases = []
    for lines in by_cluster:
        found = (_phrase(line, columns.get(line.column)) for line in lines)
        phrases.append(
            list(filter(None, found)) or ["near the average" if lines else "small group"]
        )
    lengths = [_TRAITS] * len(phrases)
    for _ in range(_TRAITS, _MAX_TRAITS):
        starts = [frozenset(own[:n]) for own, n in zip(phrases, lengths, strict=True)]
        uses = Counter(starts)
        lengths = [n + (uses[start] > 1) for n, start in zip(lengths, starts, strict=True)]
    names = [", ".join(own[:n]) for own, n in zip(phrases, lengths, strict=True)]
    return [f"{name} ({c})" if names.count(name) > 1 else name for c, name in enumerate(names)]


def _phrase(line: Line, column: Column | None) -> str | None:
    """A trait in a few words, if it is true of most of the cluster's rows."""
    name, is_more = line.column, line.difference > 0
    if abs(line.difference) < _MIN_DIFFERENCE or line.trait == "is missing":
        return None
    if line.trait.startswith("differs") or column is None:
        return f"distinct {name}"
    if line.trait == "mean":
        return f"{(('low', 'high'), ('early', 'late'))[column.is_date][int(is_more)]} {name}"
    if not (line.share > 0.5 if is_more else line.share < 0.2 and line.overall_share > 0.4):
        return None
    level = line.trait.partition(" ")[2]
    if column.has_levels and (answer := _answer(level, column)) is not None:
        return name if answer == is_more else f"no {name}"
    if len(level) > _LONGEST_LEVEL:
        level = level[: _LONGEST_LEVEL - 1] + "…"
    if not is_more:
        return f"{name} not {level}"
    # "Two year contract" reads well, but "3 class" and "paid by card method" do not.
    is_adjective = column.has_levels and level[:1].isalpha() and len(level) > 2
    is_adjective &= level.count(" ") < 2 and level.casefold() not in (*_YES, *_NO)
    return f"{level} {name}" if is_adjective else f"{name} {level}"


def _answer(level: str, column: Column) -> bool | None:
    """Whether the level means yes or no, in a column that holds both answers."""
    levels = {str(own).casefold() for own in column.levels}
    for yes, no in (*zip(_YES, _NO, strict=True), ("1", "0"), ("1.0", "0.0")):
        is_whole = levels == {yes, no} or (yes == "yes" and levels > {yes, no})
        if is_whole and level.casefold() in (yes, no):
            return level.casefold() == yes
    return None
