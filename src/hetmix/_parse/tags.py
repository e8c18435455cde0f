"""Several labels in one cell, as a survey writes the options that were ticked."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from hetmix._parse.level_matching import label_key

# Ends each item of a cell that was a list, whose items may hold any other separator.
LIST_END = "\x1f"
# In order of preference. The comma is last, as it is likeliest to occur inside a tag.
_SEPARATORS = "|;\n,"
_ITEMS = {mark: re.compile(rf"(?:\([^()]{{0,200}}\)|[^{mark}])+") for mark in _SEPARATORS}
_PRINTED_LIST = re.compile(r"""(?s)[\[{] ?(?:['"].*['"])? ?[\]}]""")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_CODES = re.compile(r"[1-9][0-9]?(?:,[1-9][0-9]?)*")
# The most distinct cells that `are_tags` examines.
_N_PROBED = 2000
# An item of more characters than this is taken for prose.
_LONGEST_TAG = 200


def separator_of(texts: Sequence[str]) -> str:
    """The separator between the tags of these distinct cells.

    A mark that is under a tenth as common as the commonest is taken for part of a tag.
    """
    counts = {mark: sum(mark in text for text in texts) for mark in _SEPARATORS}
    most = max(counts.values())
    return next(mark for mark, n in counts.items() if 10 * n >= most) if most else ","


def split_tags(text: str, separator: str) -> list[str]:
    """Split a cell into tags, but not inside brackets, as in "Rail (tram, metro)"."""
    if text.endswith(LIST_END):
        items = text.split(LIST_END)
    elif _PRINTED_LIST.fullmatch(text):
        items = [single or double for single, double in _QUOTED.findall(text)]
    else:
        items = _ITEMS[separator].findall(text)
    return [tag for tag in map(str.strip, items) if tag]


def are_tags(texts: Sequence[str]) -> bool:
    """Whether these distinct cells combine a few labels freely.

    Names, places and phrases have commas too, but each of their parts keeps to one position.
    """
    texts = texts[:_N_PROBED]
    joined = "".join(texts)
    if not any(mark in joined for mark in (LIST_END, *_SEPARATORS, "['", '["')):
        return False
    if all(re.fullmatch(r"[-+\d.,' ]+", text) and ", " not in text for text in texts):
        return are_ticked_codes(texts)
    separator = separator_of(texts)
    cells = [split_tags(text, separator) for text in texts]
    keys = [[label_key(tag) for tag in cell] for cell in cells]
    uses = Counter(key for cell in keys for key in cell)
    if not uses or max(map(len, uses)) > _LONGEST_TAG:
        return False
    has_few_tags = len(uses) <= 12 or sum(n for n in uses.values() if n > 1) >= 0.6 * uses.total()
    if all(text.endswith(LIST_END) or _PRINTED_LIST.fullmatch(text) for text in texts):
        return has_few_tags and max(uses.values()) > 1
    several = [cell for cell in keys if len(cell) > 1]
    repeats = sum(len({*cell}) < len(cell) for cell in several)
    if not (several and has_few_tags) or 20 * repeats > len(several):
        return False
    if separator == "\n" and len(several) == 1:  # a slip of the hand, or a label with a remark
        return False
    firsts = {cell[0] for cell in keys if cell}
    lasts = {cell[-1] for cell in keys if cell}
    movable = (firsts & lasts) | {key for cell in several for key in cell[1:-1] if key in firsts}
    n_movable = sum(key in movable for cell in several for key in cell)
    n_all = sum(map(len, several))
    needs_majority = len(several) > 6 or separator == "\n"
    if n_movable < (0.6 if needs_majority else 0.5) * n_all:
        return False
    return separator != "," or not _are_phrases(cells)


def _are_phrases(cells: Sequence[Sequence[str]]) -> bool:
    """Whether cells are like "Yes, always": capitalised, but mostly lower case after commas."""
    later = [tag for cell in cells for tag in cell[1:]]
    is_capitalised = not any(cell[0][0].islower() for cell in cells if cell)
    return is_capitalised and 2 * sum(tag[0].islower() for tag in later) > len(later)


def are_ticked_codes(texts: Sequence[str]) -> bool:
    """Whether cells such as "1,3" are ascending lists of option numbers, not decimals."""
    if not all(_CODES.fullmatch(text) for text in texts):
        return False
    cells = [[int(code) for code in text.split(",")] for text in texts]
    if any(len(cell) > 2 for cell in cells):
        return True
    pairs = [cell for cell in cells if len(cell) == 2]
    codes = {c for cell in cells for c in cell}
    if not all(a < b for cell in pairs for a, b in pairwise(cell)):
        return False
    are_halves = {second for _, second in pairs} <= {5, 25, 75}
    is_dense = sum(code <= 2 * len(codes) for code in codes) >= len(codes) - (len(codes) > 4)
    is_telling = len(pairs) < len(cells) or len(pairs) >= 6
    return is_dense and is_telling and not are_halves and len(codes) < sum(map(len, cells))
