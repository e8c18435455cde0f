"""Numbers that are written as text.

A number format is a spelling of 1234.5, optionally followed by a space and a unit that cells may
carry: "1.234,5", "1234.5 kg", "1,234.5 $". The unit "k" stands for any of k, M and B. Last may
come a rule for values past a detection limit: "1234.5 <half". A duration's format is one too.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse.durations import HOURS, MINUTES, read_durations
from hetmix._utils import FloatVector, Level

PLAIN = "1234.5"
# Each spelling, with its thousands mark and its decimal mark.
MARKS = {
    PLAIN: ("", "."),
    "1,234.5": (",", "."),
    "1 234.5": (" ", "."),
    "1'234.5": ("'", "."),
    "1.234,5": (".", ","),
    "1 234,5": (" ", ","),
    "1234,5": ("", ","),
}
CURRENCY = r"(?:(?:US|R|C|A)?\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|kr|zł)"
_MEASURE = (
    r"(?:[kmcdnµμu]?(?:g|m|l|L|mol|s|Pa|Hz|W|Wh|J|V)[23²³]?|lbs?|oz|ft|in|mi|mmHg|bpm|mph|k?cal"
    r"|mEq|m?I?U|h|hrs?|min|sec|yrs?|(?:year|month|week|day|hour|minute|second)s?|[KMG]B)"
)
UNIT = rf"(?:%|‰|°[CF]?|℃|{_MEASURE}(?:/{_MEASURE})*)"
# A number in any spelling, or something that a person would take for one, such as "<0.1".
QUANTITY = (
    rf"(?:(?:[<>≤≥~≈]=?|ca\.?|approx\.?|about) ?)?[-+(]?(?:{CURRENCY} ?)?[-+(]?[.,]?[0-9]+"
    rf"(?:[.,][0-9]+|[' ][0-9]{{3}})*\.?(?:[eE][-+]?[0-9]+)?(?: ?(?:{UNIT}|{CURRENCY}))?[-)*+?]?"
)
DURATIONS = (HOURS, MINUTES)
# A value below a detection limit becomes this fraction of it. A value above one becomes the limit.
LIMIT_RULES = {"limit": 1.0, "half": 0.5}
PAST_LIMIT = r"[<>≤≥]=? ?"
ABBREVIATED = rf"[-+(]?(?:{CURRENCY} ?)?[-+]?[0-9][0-9.,]* ?(?:[kKMB]|bn|mn)(?: ?{CURRENCY})?\)?"
_POWERS = {"[kK]": "e3", "M|mn": "e6", "B|bn": "e9"}
LOOKALIKES = str.maketrans(
    {"−": "-", "–": "-", "’": "'", "\u00a0": " ", "\u202f": " ", "\u2009": " "}
    | {chr(ord(character) + 0xFEE0): character for character in "0123456789+-.,%$()"}
)


def split_format(text_format: str | None) -> tuple[str, str] | None:
    """The spelling of 1234.5 and the unit, or None if this is not a number format."""
    if text_format in DURATIONS:
        return PLAIN, str(text_format)
    spelling = (text_format or "").removesuffix(f" <{limit_rule(text_format)}")
    for marks in MARKS:
        if spelling == marks or spelling.startswith(marks + " "):
            return marks, spelling[len(marks) :].strip()
    return None


def limit_rule(text_format: str | None) -> str | None:
    """The key of `LIMIT_RULES` that ends the format, or None."""
    return next((rule for rule in LIMIT_RULES if (text_format or "").endswith(f" <{rule}")), None)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Whether the whole of each text fits a pattern."""
    is_match = pc.match_substring_regex(texts, f"^(?:{pattern})$")
    return np.asarray(is_match.fill_null(False))


def with_non_ascii(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Change the texts that are not ASCII, which are usually few."""
    is_other = pc.invert(pc.string_is_ascii(texts))
    if not is_other.true_count:
        return texts
    changed = [change(text) for text in texts.filter(is_other).to_pylist()]
    return pc.replace_with_mask(texts, is_other, pa.array(changed, texts.type))


def in_ascii(texts: pa.Array) -> pa.Array:
    """The texts with typographic signs, special spaces and full-width digits made plain."""
    return with_non_ascii(texts, lambda text: text.translate(LOOKALIKES))


def read_numbers(texts: pa.Array, text_format: str | None) -> FloatVector:
    """Each trimmed text as a number, or NaN where it is not one in that format."""
    return numbers_by_format(texts, [text_format])[0]


def numbers_by_format(texts: pa.Array, formats: Sequence[str | None]) -> list[FloatVector]:
    """`read_numbers` for each of some formats that differ only in their marks."""
    spellings, units = zip(*(split_format(one) or (PLAIN, "") for one in formats), strict=True)
    texts = in_ascii(texts)
    if units[0] in DURATIONS:
        return [read_durations(texts, unit) for unit in units]
    shares = None
    rule = limit_rule(formats[0])
    if rule:
        shares = np.where(matches(texts, "[<≤][^-]*"), LIMIT_RULES[rule], 1)
        texts = pc.replace_substring_regex(texts, f"^{PAST_LIMIT}", "")
    texts = _without_unit(texts, units[0])
    readings = [_under_marks(texts, *MARKS[spelling]) for spelling in spellings]
    return readings if shares is None else [numbers * shares for numbers in readings]


def _without_unit(texts: pa.Array, unit: str) -> pa.Array:
    """The texts without their unit, and with the sign in front."""
    if re.fullmatch(f"{CURRENCY}?k", unit):
        unit = unit.removesuffix("k")
        for letters, power in _POWERS.items():
            texts = pc.replace_substring_regex(texts, rf"([0-9]) ?(?:{letters})\b", rf"\1{power}")
    if unit:
        sign = re.escape(unit)
        before = rf"^([-+(]?){sign} ?|" if re.fullmatch(CURRENCY, unit) else "()$^|"
        texts = pc.replace_substring_regex(texts, rf"{before} ?{sign}([-)]?)$", r"\1\2")
    # Accountants write -35 as (35) or 35-.
    return pc.replace_substring_regex(texts, r"^\(([0-9.,].*)\)$|^([0-9].*)-$", r"-\1\2")


def _under_marks(texts: pa.Array, thousands: str, decimal: str) -> FloatVector:
    whole = "[0-9]+"
    if thousands:
        whole += rf"|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+"
    if thousands == ",":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    number = rf"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    fits = matches(texts, rf"[+-]?(?:(?:{number})(?:[eE][+-]?[0-9]{{1,3}})?|(?i:inf|infinity))")
    texts = pc.if_else(fits, texts, None)
    if thousands:
        texts = pc.replace_substring(texts, thousands, "")
    if decimal != ".":
        texts = pc.replace_substring(texts, decimal, ".")
    return np.asarray(texts.cast(pa.float64()))


def parse_numbers(values: Sequence[Level], text_format: str | None) -> FloatVector:
    """Each value as a number, or NaN where it is not one in that format."""
    numbers = np.array([np.nan if isinstance(v, str) else v for v in values], dtype=np.float64)
    if not np.isnan(numbers).any():
        return numbers
    texts = pa.array([v.strip() if isinstance(v, str) else "" for v in values], pa.large_string())
    return np.where(np.isnan(numbers), read_numbers(texts, text_format), numbers)


def common_unit(texts: pa.Array, counts: FloatVector) -> str:
    """The column's currency, or the unit that its cells carry if all but the zeros carry one."""
    pattern = rf"^[-+(]?(?P<before>{CURRENCY})|[0-9] ?(?P<after>{UNIT}|{CURRENCY})[-)]?$"
    captures = pc.extract_regex(texts, pattern)
    if captures.null_count == len(captures):
        return ""
    before, after = (part.cast(pa.string()) for part in captures.flatten())
    units = pc.binary_join_element_wise(before, after, "").dictionary_encode()
    has_unit = np.asarray(captures.is_valid())
    totals = np.bincount(np.asarray(units.indices.drop_null()), counts[has_unit])
    unit = str(units.dictionary[int(totals.argmax())].as_py())
    is_bare = ~has_unit & matches(texts, QUANTITY) & ~matches(texts, r"0+(?:[.,]0*)?")
    return unit if re.fullmatch(CURRENCY, unit) or not is_bare.any() else ""
