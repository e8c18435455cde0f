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
_SHORT_WORDS = {"y", "n", "no", "m", "f", "t", "ok", "na", "ja", "si"}


def is_missing_word(value: Level) -> bool:
    return isinstance(value, str) and value.strip().casefold() in MISSING_WORDS


def as_level(text: str) -> Level:
    """Typed text as the whole number that it spells, if it does."""
    return int(text) if re.fullmatch("0|-?[1-9][0-9]{0,14}", text) else text


def _meaning(value: Level) -> Decimal | str:
    """What a level stands for, whether a file or a frame made text or a number of it."""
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
    found = np.array([position.get(value, UNSEEN) for value in values], dtype=np.int32)
    rest = np.flatnonzero(found == UNSEEN).tolist()
    if len(rest) == 0 or all(isinstance(v, str) for v in (*levels, *(values[i] for i in rest))):
        return found
    by_meaning: dict[Decimal | str, int] = {}
    for index, meaning in enumerate(map(_meaning, levels)):
        by_meaning[meaning] = UNSEEN if meaning in by_meaning else index
    found[rest] = [by_meaning.get(_meaning(values[i]), UNSEEN) for i in rest]
    return found


def match_variants(values: Sequence[Level], levels: Sequence[Level]) -> IntVector:
    """As `match_levels`, but new text is matched as a file's is: across case and spaces too."""
    found = match_levels(values, levels)
    unseen = np.flatnonzero(found == UNSEEN).tolist()
    if not (rest := [at for at in unseen if isinstance(values[at], str)]):
        return found
    by_key: dict[str, list[int]] = {}
    for index, level in enumerate(levels):
        by_key.setdefault(label_key(str(level)), []).append(index)
    for at in rest:
        text = unicodedata.normalize("NFC", str(values[at])).strip()
        key = label_key(text)
        same = [str(levels[index]) for index in by_key.get(key, ())]
        if text in same:
            found[at] = by_key[key][same.index(text)]
        elif len(same) == 1 and are_one_label(key, {text: 0, same[0]: 3}, by_key):
            found[at] = by_key[key][0]
    return found


def _spaced(text: str) -> str:
    # Compatibility forms are folded for wide letters only: m² is not m2.
    text = re.sub("[！-～]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return re.sub(r"(?<=[^\W\d]{2})\.$", "", " ".join(text.split()))


def label_key(text: str) -> str:
    return text.lower() if text.isascii() and text.isalnum() else _spaced(text).casefold()


def are_one_label(key: str, group: Mapping[str, int], groups: Mapping[str, object]) -> bool:
    """Whether the spellings of one key, with their counts, are one label. `groups` has all keys."""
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
