"""Recognise people's names, telephone numbers, e-mail addresses and personal numbers."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from importlib import resources

import numpy as np

from hetmix._parse import name_heuristics as heuristics
from hetmix._utils import FloatVector


class PersonalData(StrEnum):
    """A kind of value that points to single people. Its text describes it in messages."""

    NAMES = "people's names"
    EMAILS = "e-mail addresses"
    NUMBERS = "telephone or personal numbers"


_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[a-zA-Z]+")
# Seven or more digits, as telephone and card numbers are grouped; national and bank numbers.
_LONG_NUMBER = re.compile(
    r"(?:(?i:tel|ph)\.?:? ?)?\+?(?:[ ()./-]*\d){9,}(?: ?(?i:x|ext\.?) ?\d+| ?\(\w+\))?"
    r"|\d{3}[ -]\d{4}|\+(?:[ ().-]*\d){7,}|\d\d(?: \d\d){3}"
    r"|\d{8}-?[A-Z]|[A-Z]{2}(?: ?\d\d){3} ?[A-D]|[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}"
)
_RANGE = re.compile(r"\d+00 ?- ?\d+(?:00|99)")
_TITLE = re.compile(
    r"\b(?:Mrs?|Ms|Miss|Dr|Prof|Herr|Frau|Mme|Mlle|Sra?)\.? [^\W\d]|\w{3} \w\. ?\w\.$"
)
_NO_PERSON = re.compile(r"(?i)\b(?:san|santa|são|st|saint|fort|ltd|inc|llc|co|corp|gmbh|sons)\b")
# About this many labels are tested, which bounds the time.
_N_PROBED = 200
# The fewest digits of a telephone or personal number that is stored as a number.
_MIN_DIGITS = 9
# Seconds since 1970 from 1998 to 2039, which have ten digits.
_EPOCH = (0.9e9, 2.2e9)


def is_contact(text: str) -> bool:
    """Whether a label is an e-mail address or a long number."""
    text = text.strip()
    return bool(
        _EMAIL.fullmatch(text) or (_LONG_NUMBER.fullmatch(text) and not _RANGE.fullmatch(text))
    )


def may_be_personal(text: str) -> bool:
    """Whether a label is unsafe to show: a contact, or any text with an @ or a run of 7 digits."""
    digits = re.sub(r"\d{4}-\d\d-\d\d|\d+[05]0 ?- ?\d+[09]{2}\b", "", text)  # dates and ranges
    return is_contact(text) or re.search(r"\w@\w|(?:\d[ ()-]?){7}", digits) is not None


def personal_labels(name: str, labels: Sequence[str]) -> PersonalData | None:
    """The kind of personal data that a column's distinct labels are, if any."""
    sample = labels[:: max(len(labels) // _N_PROBED, 1)]
    if 2 * sum(map(is_contact, sample)) > len(sample):
        return PersonalData.EMAILS if "@" in "".join(sample) else PersonalData.NUMBERS
    if heuristics.names_persons_name(name):
        return PersonalData.NAMES
    if heuristics.names_thing(name):
        return None
    words = [re.findall(r"[^\W\d_]+", text) for text in sample]
    if np.mean([len(parts) for parts in words]) > 5:
        return None
    is_known = [
        not _NO_PERSON.search(text) and (bool(_TITLE.search(text)) or _has_known_name(parts))
        for text, parts in zip(sample, words, strict=True)
    ]
    is_short = np.mean([0 < len(parts) <= 3 for parts in words]) > 0.8
    if heuristics.names_name(name) or heuristics.names_people(name):
        min_share = 0.15
    else:
        min_share = 0.25 if is_short else 0.6
    if sum(is_known) >= max(min_share * len(sample), 3):
        return PersonalData.NAMES
    # The words of titles and products recur, and are not all capitalised.
    are_proper = np.mean([not any(word.islower() for word in parts) for parts in words]) > 0.8
    # Under a heading such as "client", labels with digits are codes.
    are_words = not any(map(str.isdigit, "".join(sample)))
    is_bare = heuristics.names_name(name) or (heuristics.names_people(name) and are_words)
    n_words = np.mean([len(parts) for parts in words])
    are_names = is_bare and len(labels) >= 10 and are_proper and 0 < n_words < 2.6
    return PersonalData.NAMES if are_names else None


def are_personal_numbers(name: str, distinct: FloatVector) -> bool:
    """Whether sorted whole numbers are all long, and neither amounts nor moments."""
    if distinct[0] < 10 ** (_MIN_DIGITS - 2) or heuristics.names_amount(name) or len(distinct) < 3:
        return False
    digits = np.floor(np.log10(distinct)) + 1
    # Amounts of this size spread over more than one power of ten.
    is_even = np.median(digits) >= _MIN_DIGITS and np.mean(digits == np.median(digits)) > 0.98
    are_moments = any(
        _EPOCH[0] * unit < distinct[0] and distinct[-1] < _EPOCH[1] * unit for unit in (1, 1e3, 1e6)
    )
    return bool(is_even and not are_moments and np.mean(distinct % 100 == 0) < 0.5)


def _has_known_name(words: Sequence[str]) -> bool:
    known = _known_names()
    for word in words:
        plain = unicodedata.normalize("NFKD", word.casefold())
        plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", plain))
        # Chinese, Japanese and Korean names start with the family's, and have no space.
        starts = [plain[:1], plain[:2]] if plain >= "\u3040" and 2 <= len(plain) <= 4 else []
        if plain in known or not known.isdisjoint(starts):
            return True
    return False


@cache
def _known_names() -> frozenset[str]:
    text = resources.files(__package__).joinpath("common_names.txt").read_text("utf-8")
    return frozenset(re.sub("#.*", "", text).split())
