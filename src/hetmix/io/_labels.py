"""Tell stray spellings of one label from labels that differ."""

import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from hetmix.io._cells import GUARDED
from hetmix.table._numbers import with_non_ascii
from hetmix.table._spelling import are_one_label, label_key
from hetmix.table._written import Written

# Columns with more labels than this, most of which stand once, are names, codes or prose.
_MANY = 50


def label_texts(column: Written) -> pa.Array:
    """The distinct cells, with accents joined to their letters and formula guards removed."""
    texts = column.texts
    if pc.starts_with(texts, '="').true_count:  # how exports keep Excel from dropping zeros
        texts = pc.replace_substring_regex(texts, '^="([^"]*)"$', r"\1")
    if pc.starts_with(texts, "'").true_count:
        texts = pc.replace_substring_regex(texts, GUARDED, r"\1")
    return with_non_ascii(texts, lambda t: unicodedata.normalize("NFC", t).replace("\u00a0", " "))


def stray_variants(column: Written, levels: Sequence[str]) -> dict[str, str]:
    """Each stray spelling, with the label that it stands for. `levels` are declared labels."""
    if not levels and len(column.texts) > max(_MANY, column.n_rows / 2):
        return {}
    texts = label_texts(column).to_pylist()
    if len(set(map(label_key, spellings := {*texts, *levels}))) == len(spellings):
        return {}
    totals: dict[str, int] = dict.fromkeys(levels, 0)
    for text, n in zip(texts, column.counts.tolist(), strict=True):
        totals[text] = totals.get(text, 0) + n
    groups: dict[str, dict[str, int]] = {}
    for text, n in totals.items():
        groups.setdefault(label_key(text), {})[text] = n
    declared, merged = set(levels), dict[str, str]()
    for key, group in groups.items():
        standing = [text for text in group if text in declared] or [
            max(group, key=group.__getitem__)
        ]
        if len(group) > 1 and len(standing) == 1 and are_one_label(key, group, groups):
            merged |= {text: standing[0] for text in group if text != standing[0]}
    return merged
