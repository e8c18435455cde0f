"""Missing values, and matching levels across their spellings."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from hetmix._utils import UNSEEN, IntVector, Level

# Stata and SAS tell the reasons for a missing value apart.
SPECIAL_MISSING = tuple(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_")
# What stands for a missing value among numbers or dates. Among labels, most of these are labels.
MISSING_WORDS = frozenset(
    ("", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "missing", "<na>", "\\n", ".",
     "..", "-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
     *SPECIAL_MISSING)
)  # fmt: skip
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_NUMBER = re.compile(NUMBER)
_WORD_END = re.compile(r"[^\W\d]{2}")
_SHORT_WORDS = {"y", "n", "no", "m", "f", "t", "ok", "na", "ja", "si"}


def is_missing_word(value: Level) -> bool:
    return isinstance(value, str) and value.strip().casefold() in MISSING_WORDS


def as_level(text: str) -> Level:
    """The integer that the text spells, or else the text itself."""
    return int(text) if re.fullmatch("0|-?[1-9][0-9]{0,14}", text) else text


def _meaning(value: Level) -> Decimal | str:
    """A level's canonical value, which is the same whether it was stored as text or a number."""
    if not isinstance(value, str):
        return Decimal(repr(value) if isinstance(value, float) else int(value))
    text = value.strip()
    if text.casefold() in ("true", "false"):
        return Decimal(text.casefold() == "true")
    return Decimal(text) if _NUMBER.fullmatch(text) else value


def match_levels(values: Sequence[Level], levels: Sequence[Level]) -> IntVector:
    """The position of each value among the levels, or UNSEEN.

    The same column is text in one file and numbers in the next, so 7 matches "007" and "TRUE"
    matches True, unless two levels would both fit. Text matches other text only exactly.
    """
    position = {level: index for index, level in enumerate(levels)}
    codes = np.array([position.get(value, UNSEEN) for value in values], dtype=np.int32)
    rest = np.flatnonzero(codes == UNSEEN).tolist()
    if len(rest) == 0 or all(isinstance(v, str) for v in (*levels, *(values[i] for i in rest))):
        return codes
    by_meaning: dict[Decimal | str, int] = {}
    for index, meaning in enumerate(map(_meaning, levels)):
        by_meaning[meaning] = UNSEEN if meaning in by_meaning else index
    codes[rest] = [by_meaning.get(_meaning(values[i]), UNSEEN) for i in rest]
    return codes


def match_variants(values: Sequence[Level], levels: Sequence[Level]) -> IntVector:
    """`match_levels`, but text also matches across case and spacing, as when a file is read."""
    codes = match_levels(values, levels)
    unseen = np.flatnonzero(codes == UNSEEN).tolist()
    rest = [position for position in unseen if isinstance(values[position], str)]
    if not rest:
        return codes
    by_key: dict[str, list[int]] = {}
    for index, level in enumerate(levels):
        by_key.setdefault(label_key(str(level)), []).append(index)
    for position in rest:
        text = unicodedata.normalize("NFC", str(values[position])).strip()
        key = label_key(text)
        same = [str(levels[index]) for index in by_key.get(key, ())]
        if text in same:
            codes[position] = by_key[key][same.index(text)]
        elif len(same) == 1 and are_one_label(key, {text: 0, same[0]: 3}, by_key):
            codes[position] = by_key[key][0]
    return codes


def _spaced(text: str) -> str:
    """The text with full-width letters and spacing normalised, and no full stop after a word."""
    if not text.isascii():  # only wide letters are folded: m² is not m2
        text = re.sub("[！-～]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = " ".join(text.split())
    return text[:-1] if text.endswith(".") and _WORD_END.fullmatch(text[-3:-1]) else text


def label_key(text: str) -> str:
    """A key that is equal for spellings that differ in case, spacing or a final full stop."""
    return text.lower() if text.isascii() and text.isalnum() else _spaced(text).casefold()


def are_one_label(key: str, group: Mapping[str, int], groups: Mapping[str, object]) -> bool:
    """Whether the spellings that share a `label_key` are variants of one label.

    `group` maps those spellings to their counts, and `groups` has all the column's keys.
    """
    spellings = set(map(_spaced, group))
    if len(spellings) == 1:
        return True
    letters = re.sub(r"[\W\d_]", "", key)
    if len(letters) > 1 and re.fullmatch(r"(?:(.)\1+)+", letters):
        return False  # genotypes such as Aa or AaBb, and ratings such as Aaa
    if len(letters) > 2:
        return True
    if key in _SHORT_WORDS and all(len(other) > 2 or other in _SHORT_WORDS for other in groups):
        return len(groups) > 1 or len(key) > 1
    # Case may be all that tells short codes apart, unless one spelling is rare.
    *rare, usual = sorted(group.values())
    return len(groups) > 1 and (sum(rare) <= max(1, usual / 20)) and usual >= 3
