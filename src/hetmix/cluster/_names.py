"""A short name for each cluster, from what sets it apart."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from math import isclose, nan
from typing import Any, NamedTuple

from hetmix._parse import name_heuristics
from hetmix._table import Column

# The least difference (in standard deviations, or Cohen's h) at which a trait may enter a name.
_MIN_DIFFERENCE = 0.2
# From this difference, a trait enters even if it does not distinguish the cluster from others.
_STRONG = 0.3
# A cluster is said to lack a level if it has less than this share of it.
_SELDOM = 0.2
# The usual number of traits in a name.
_TRAITS = 2
# The most traits in a name that would otherwise fit another cluster too.
_MAX_TRAITS = 3
# Longer levels are truncated to this many characters, and longer column labels are not used.
_LONGEST = 40
# Columns with these words are called "short" or "long" instead of "low" or "high".
_SPANS = re.compile(r"(?<![a-z])(tenure|term|duration|length|stay|distance|absence)(?![a-z])", re.I)
# The titles of the columns that `aggregate` makes, which always include the first.
_SUMMARY_TITLES = {
    r"n_rows": "frequency",
    r"recency_\w+": "absence",
    r"tenure_\w+": "tenure",
    r"share_(.+?)(?:_(?:yes|Yes|true|True))?": r"\1 share",
    r"((?:mean|total)_.+)": r"\1",
}
_CODE = re.compile(r"^\d+[\W_]+(?=[^\W\d_])")  # as in "1_yes" and "0 = No"
_YES = ("yes", "y", "true", "t")
_NO = ("no", "n", "false", "f")
# Answers that cannot stand before their question, as in "not importance".
_QUALIFIERS = frozenset(
    {"all", "always", "any", "never", "no", "not", "often", "other", "quite", "rarely", "some"}
    | {"sometimes", "somewhat", "very"}
)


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


@dataclass(frozen=True)
class _Phrase:
    """A part of a name, such as "high" and "income". `lead` may be empty."""

    column: str
    lead: str
    rest: str

    @property
    def words(self) -> set[str]:
        return {word for word in name_heuristics.words_in(self.rest) if len(word) > 2}


def cluster_names(
    by_cluster: list[list[Line]], columns: Mapping[str, Column], labels: Mapping[str, str]
) -> list[str]:
    """Names such as "long tenure, Two year contract". All differ.

    `labels` are the columns' full titles. One replaces a column's name if it is short, and no other
    column has it.
    """
    if len(by_cluster) == 1:
        return ["all rows"]
    titles = {name: _summary_title(name) if "n_rows" in columns else name for name in columns}
    for name, label in labels.items():
        if len(label) <= _LONGEST and list(labels.values()).count(label) == 1:
            titles[name] = label.rstrip("?:. ")
    namer = _Namer(by_cluster, columns, titles)
    names = [namer.name(cluster) for cluster in range(len(by_cluster))]
    return [f"{name} ({c})" if names.count(name) > 1 else name for c, name in enumerate(names)]


def _summary_title(name: str) -> str:
    """The plain words for a column that summarises a log, or else its name."""
    for pattern, title in _SUMMARY_TITLES.items():
        match = re.fullmatch(pattern, name)
        if match is not None:
            return match.expand(title).replace("_", " ")
    return name


class _Namer:
    """Names clusters. `strengths[c]` maps the phrases of cluster c to their differences."""

    def __init__(
        self, by_cluster: list[list[Line]], columns: Mapping[str, Column], titles: Mapping[str, str]
    ) -> None:
        self.by_cluster = by_cluster
        self.columns = columns
        self.titles = titles
        self.lines = [
            {line.column: line for line in lines if self._is_nameable(line)} for lines in by_cluster
        ]
        self.strengths: list[dict[_Phrase, float]] = []
        for lines in self.lines:
            phrases = ((self._phrase(line), abs(line.difference)) for line in lines.values())
            self.strengths.append({phrase: size for phrase, size in phrases if phrase is not None})
        self.chosen = [
            _chosen(strengths, self.strengths[:c] + self.strengths[c + 1 :])
            for c, strengths in enumerate(self.strengths)
        ]

    def name(self, cluster: int) -> str:
        """The cluster's strongest traits, and a contrast with each cluster that they fit too."""
        if not self.by_cluster[cluster]:
            return "not described"
        rivals = [c for c, lines in enumerate(self.lines) if c != cluster and lines]
        strengths = self.strengths[cluster]
        chosen = self.chosen[cluster]
        leading = self.by_cluster[cluster][0]
        if not chosen and leading.trait.startswith("differs") and leading.difference >= _STRONG:
            return f"distinct {leading.column}"
        alike = [
            rival
            for rival in rivals
            if all(
                p in self.chosen[rival] or _fits(p, strengths, self.strengths[rival])
                for p in chosen
            )
        ]
        while alike:
            contrasts = [self._contrasts(cluster, rival) for rival in alike]
            merits = dict[_Phrase, float]()
            for phrase, size in chain.from_iterable(map(dict.items, contrasts)):
                merits[phrase] = merits.get(phrase, 0) + size
            named = {phrase.column for phrase in chosen}
            if len(chosen) >= _MAX_TRAITS:  # there is room only to regrade a trait
                merits = {phrase: size for phrase, size in merits.items() if phrase.column in named}
            if not merits:
                break
            best = max(merits, key=lambda phrase: round(merits[phrase], 9))
            chosen = [best if phrase.column == best.column else phrase for phrase in chosen]
            chosen += [best] * (best.column not in named)
            alike = [r for r, told in zip(alike, contrasts, strict=True) if best not in told]
        return _joined(chosen) or "the rest"

    def _contrasts(self, cluster: int, rival: int) -> dict[_Phrase, float]:
        """Phrases that are true of the cluster and not of its rival, and the differences."""
        contrasts = {}
        for name, line in self.lines[cluster].items():
            other = self.lines[rival].get(name)
            for phrase, size in self._contrast(line, other) if other is not None else ():
                if size >= _MIN_DIFFERENCE:
                    contrasts[phrase] = size
        return contrasts

    def _contrast(self, line: Line, other: Line) -> Iterator[tuple[_Phrase, float]]:
        name = line.column
        title = self.titles[name]
        phrase = self._phrase(line)
        other_phrase = self._phrase(other)
        is_graded = line.trait == other.trait == "mean" and not _is_flag(self.columns[name])
        apart = abs(line.difference - other.difference * (line.trait == other.trait))
        if line.trait == "is missing" and line.difference > 0 and line.share > 0.5:
            yield _Phrase(name, "blank", title), apart
        elif phrase is None and other_phrase is not None:
            if is_graded or self.columns[name].has_ranks:
                yield _Phrase(name, "medium", title), apart / 2
            elif not self.columns[name].has_numbers:
                yield self._without_level(line, other), apart / 2
        elif phrase is not None and phrase != other_phrase:
            yield phrase, apart
        elif phrase is not None and is_graded and abs(line.difference) < abs(other.difference):
            lead = "above-average" if line.difference > 0 else "below-average"
            is_of_time = self.columns[name].is_date or phrase.lead in ("often", "seldom")
            lead = f"fairly {phrase.lead}" if is_of_time else lead
            yield replace(phrase, lead=lead), apart

    def _without_level(self, line: Line, other: Line) -> _Phrase:
        """The phrase for a cluster in which no level stands out, beside a rival's level."""
        title = self.titles[line.column]
        if line.trait == other.trait and line.share < _SELDOM:
            words = _level_words(line.trait, self.columns[line.column], title, is_more=False)
            return _Phrase(line.column, *words)
        return _Phrase(line.column, "any", title)

    def _is_nameable(self, line: Line) -> bool:
        """Texts have no phrase, and the mean of a code means nothing."""
        column = self.columns.get(line.column)
        if column is None or line.trait.startswith("differs"):
            return False
        is_quantity = column.is_date or _is_flag(column) or not _names_code(column.name)
        return line.trait != "mean" or is_quantity

    def _phrase(self, line: Line) -> _Phrase | None:
        """A trait in a few words, if it is true of most of the cluster's rows."""
        if abs(line.difference) < _MIN_DIFFERENCE or line.trait == "is missing":
            return None
        column = self.columns[line.column]
        describe = _of_mean if line.trait == "mean" else _of_level
        words = describe(line, column, self.titles[line.column])
        return None if words is None else _Phrase(line.column, *words)


def _fits(phrase: _Phrase, strengths: dict[_Phrase, float], rival: dict[_Phrase, float]) -> bool:
    """Whether a cluster's phrase is true of a rival too, at half of its strength or more."""
    return rival.get(phrase, 0) >= strengths[phrase] / 2


def _chosen(strengths: dict[_Phrase, float], rivals: list[dict[_Phrase, float]]) -> list[_Phrase]:
    """The phrases of a name: the strongest, then those that separate the cluster from `rivals`.

    A phrase that repeats a word is taken only where no other separates it half as well.
    """
    chosen: list[_Phrase] = []
    while len(chosen) < _MAX_TRAITS:
        words = set[str]().union(*(phrase.words for phrase in chosen))
        merits = {}
        for phrase in (phrase for phrase in strengths if phrase not in chosen):
            unlike = [rival for rival in rivals if not _fits(phrase, strengths, rival)]
            merit = sum(strengths[phrase] - rival.get(phrase, 0) for rival in unlike)
            merits[phrase] = merit / 2 if phrase.words & words else merit
        strong = [p for p in merits if strengths[p] >= _STRONG and not p.words & words]
        if chosen and any(merits.values()):
            phrase = max(merits, key=merits.__getitem__)
        elif strong and len(chosen) < _TRAITS:
            phrase = strong[0]
        else:
            break
        chosen.append(phrase)
        rivals = [rival for rival in rivals if _fits(phrase, strengths, rival)]
    return chosen


def _joined(phrases: list[_Phrase]) -> str:
    """The phrases as one name. Those with one lead share it, and a "no" comes last."""
    by_lead = dict[str, list[str]]()
    for phrase in sorted(phrases, key=lambda phrase: phrase.lead == "no"):
        by_lead.setdefault(phrase.lead, []).append(phrase.rest)
    parts = []
    for lead, (*firsts, last) in by_lead.items():
        if not lead:
            parts += [*firsts, last]
        elif firsts:
            parts.append(f"{lead} {', '.join(firsts)} {'or' if lead == 'no' else 'and'} {last}")
        else:
            parts.append(f"{lead} {last}")
    return ", ".join(parts)


def _of_mean(line: Line, column: Column, title: str) -> tuple[str, str] | None:
    is_more = line.difference > 0
    if column.name.startswith("share_") and title == _summary_title(column.name):
        return "often" if is_more else "seldom", title.removesuffix(" share")
    if _is_flag(column):
        if is_more == (line.typical > 0.5):
            return "" if is_more else "no", title
        return ("often", title) if is_more else None
    if column.is_date:
        less, more = "early", "late"
    elif _SPANS.search(title) or column.dtype.startswith("timedelta"):
        less, more = "short", "long"
    else:
        less, more = "low", "high"
    if not {less, more}.isdisjoint(title.casefold().split()):  # not "high high school"
        less, more = "less", "more"
    return more if is_more else less, title


def _of_level(line: Line, column: Column, title: str) -> tuple[str, str] | None:
    is_more = line.difference > 0
    is_common = line.share > max(0.5, line.overall_share + 0.12)
    is_rare = line.share < _SELDOM and line.overall_share > 2 * _SELDOM
    if not (is_common if is_more else is_rare):
        return None
    return _level_words(line.trait, column, title, is_more=is_more)


def _level_words(trait: str, column: Column, title: str, *, is_more: bool) -> tuple[str, str]:
    """The lead and the rest of a phrase which says that most rows have a level, or few."""
    level = trait.partition(" ")[2]
    answer = _answer(level, column) if column.has_levels else None
    if answer is not None:
        return "" if answer == is_more else "no", title
    if level.casefold() in ("no", "none"):
        return "no" if is_more else "", title
    level = _CODE.sub("", level) if not column.has_ranks and level[-1:].isalpha() else level
    if len(level) > _LONGEST:
        level = level[: _LONGEST - 1] + "…"
    words = name_heuristics.words_in(level)
    if any(len(word) > 2 for word in words & name_heuristics.words_in(title)):
        return "" if is_more else "not", level  # "Resort Hotel" needs no "hotel"
    if not is_more:
        return "", f"{title} other than {level}"
    if words & _QUALIFIERS:
        return "", f"{title}: {level}"
    # "Two year contract" reads well, but "A11 status", "paid by card method" and "Driver
    # job_title" do not.
    is_adjective = column.has_levels and re.match(r"[^\W\d_]\D{2,}$", level) is not None
    is_adjective &= level.count(" ") < 2 and level.casefold() not in (*_YES, *_NO)
    is_adjective &= "_" not in title and " " not in title
    return (level, title) if is_adjective else ("", f"{title} {level}")


def _answer(level: str, column: Column) -> bool | None:
    """Whether the level means yes or no, in a column that holds both answers."""
    answer, *levels = (_CODE.sub("", str(value)).casefold() for value in (level, *column.levels))
    for yes, no in (*zip(_YES, _NO, strict=True), ("1", "0"), ("1.0", "0.0")):
        is_whole = {*levels} == {yes, no} or (yes == "yes" and {*levels} > {yes, no})
        if is_whole and answer in (yes, no):
            return answer == yes
    return None


def _is_flag(column: Column) -> bool:
    """Whether a number is always 0 or 1, in which case its variance is p (1 - p)."""
    is_unit = (column.low, column.high) == (0, 1)
    return is_unit and isclose(column.sd**2, column.mean * (1 - column.mean), rel_tol=1e-6)


def _names_code(name: str) -> bool:
    """Whether a number under this heading stands for something, as under "company" or "zip"."""
    words = name_heuristics.words_in(name)
    is_thing = len(words) == 1 and (name_heuristics.names_thing(name) or words == {"agent"})
    rules = (
        name_heuristics.names_no_quantity,
        name_heuristics.names_numbered,
        name_heuristics.names_category,
    )
    return (is_thing and words != {"area"}) or any(rule(name) for rule in rules)
