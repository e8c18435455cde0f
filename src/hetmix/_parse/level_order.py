"""Recognise labels that have an order: numbers, ranges and the common rating words."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

import numpy as np

from hetmix._parse.numbers import parse_numbers
from hetmix._utils import Level

# Each ladder runs from low to high. A slash separates words of the same rank.
_LADDERS = (
    "none/no, very low, low/lo, medium low, medium/med/mid/middle/moderate/normal/average,"
    " medium high, high/hi, very high/vhigh, extreme",
    "none/no/absent/normal, minimal/trace, mild/slight/light/some, moderate/mod,"
    " moderately severe, severe/heavy/marked, very severe, critical/extreme",
    "strongly disagree, disagree, somewhat disagree/slightly disagree,"
    " neutral/neither/undecided/neither agree nor disagree, somewhat agree/slightly agree, agree,"
    " strongly agree",
    "very dissatisfied/very unsatisfied, dissatisfied/unsatisfied, somewhat dissatisfied, neutral,"
    " somewhat satisfied, satisfied, very satisfied",
    "very unlikely, unlikely, neutral, likely, very likely",
    "never, rarely/seldom, occasionally, sometimes, often/frequently, usually/very often, always",
    "never, yearly, monthly, weekly, daily",
    "not at all, slightly/a little, somewhat, moderately, quite a bit, very/very much, extremely",
    "very poor/very bad/terrible, poor/bad, fair, average/ok/typical, good, very good, excellent",
    "xs/tiny/extra small, s/small, m/medium, l/large/big, xl/extra large/huge, xxl",
    "negative, neutral, positive",
    "underweight, normal/healthy, overweight, obese",
    "none, primary, secondary/high school, college/some college/tertiary, bachelor/bachelors,"
    " master/masters, phd/doctorate",
    "first/1st, second/2nd, third/3rd, fourth/4th, fifth/5th",
    "0, i, ii, iii, iv, v, vi",
)
_RANKS = [
    {word: rank for rank, step in enumerate(ladder.split(",")) for word in step.strip().split("/")}
    for ladder in _LADDERS
]
_NUMBER_LIKE = re.compile(r"(?i)[^a-z]*(\d|inf|true$|false$)")
_KIND_OF_RANK = re.compile("^(stage|grade|class) ")
_AMOUNT = r"(\d+(?:\.\d+)?)"
_BETWEEN = re.compile(rf"[\[(]?{_AMOUNT} ?(?:-|–|to|, |<=? ?[a-z]+ ?<=?) ?{_AMOUNT}[\])]?")
_BELOW = re.compile(rf"(?:<=?|≤|under|below|less than|up to) ?{_AMOUNT}")
_ABOVE = re.compile(rf"(?:>=?|≥|over|above|more than) ?{_AMOUNT}|{_AMOUNT} ?(?:\+|or more)")


def find_order(levels: Sequence[Level]) -> list[Level] | None:
    """The levels from low to high, or None unless all of them fit one known order."""
    may_be_numbers = all(_NUMBER_LIKE.match(str(level)) for level in levels)
    if may_be_numbers:
        numbers = parse_numbers(levels, None)
        if not np.isnan(numbers).any():
            return [levels[index] for index in np.argsort(numbers, kind="stable")]
    texts = [" ".join(str(level).casefold().replace("_", " ").split()) for level in levels]
    words = [_KIND_OF_RANK.sub("", text.replace("-", " ")) for text in texts]
    for ranks in _RANKS:
        word_ranks = [ranks[word] for word in takewhile(ranks.__contains__, words)]
        if len(set(word_ranks)) == len(words):
            return [levels[index] for index in np.argsort(word_ranks)]
    ranges = [span for span in takewhile(bool, map(_range, texts)) if span]
    if len(ranges) == len(levels):
        order = sorted(range(len(levels)), key=ranges.__getitem__)
        if all(ranges[a][1] <= ranges[b][0] for a, b in pairwise(order)):
            return [levels[index] for index in order]
    return None


def _range(text: str) -> tuple[float, float] | None:
    """The bounds of a label such as "18-24", "under 5" or "65+", or None."""
    text = re.sub(r"[$€£%]| (?:years?|yrs?|months?|weeks?|days?|hours?)$", "", text)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    if match := _BETWEEN.fullmatch(text):
        low, high = float(match[1]), float(match[2])
        return (low, high) if low < high else None
    if match := _BELOW.fullmatch(text):
        return -np.inf, float(match[1])
    if match := _ABOVE.fullmatch(text):
        return float(match[1] or match[2]), np.inf
    return (float(text), float(text)) if re.fullmatch(_AMOUNT, text) else None
