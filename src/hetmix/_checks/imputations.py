"""Recognise a table that stacks several imputations of the same rows."""

from dataclasses import dataclass

import numpy as np

from hetmix._parse import Frame, name_heuristics
from hetmix._schema import Schema, roles_of
from hetmix._utils import IntVector

# The column that numbers stacked imputations, and the one that numbers their rows, as written by
# `hetmix impute`, R's mice, Stata, SAS and SPSS. The number 0 marks the table with its gaps.
_ROW_COLUMNS = {
    "imputation": "row",
    ".imp": ".id",
    "_mi_m": "_mi_id",
    "_Imputation_": None,
    "Imputation_": None,
}
# Another name with one of these words numbers imputations only if its copies are alike.
_WORDS = name_heuristics.WORD_LISTS["trial"]["imputation"]
# A column agrees between two copies if it is nearer to full agreement than to chance.
_MIN_KAPPA = 0.5


@dataclass(frozen=True)
class ImputationStack:
    """The `rows` of each imputation. The first of the `columns` numbers those, and any other rows.

    It `is_doubtful` if the imputations differ in length, and no column numbers their rows.
    """

    columns: tuple[str, ...]
    rows: list[IntVector]
    is_doubtful: bool


def stacked_imputations(frame: Frame, schema: Schema) -> ImputationStack | None:
    """The imputations, if a column that has no role numbers them."""
    roles = roles_of(schema)
    for name in frame.names:
        is_named = name in _ROW_COLUMNS or name_heuristics.words_in(name) & _WORDS
        is_free = roles.get(name, "ignore") == "ignore" and name not in schema.keep
        if not is_named or not is_free or frame[name].kind not in ("number", "label"):
            continue
        labels = frame[name].labels()
        is_imputed = np.array([_numbers_an_imputation(value) for value in labels.values], bool)
        sizes = labels.counts()[:-1] * is_imputed
        codes = np.flatnonzero(sizes)
        if len(codes) < 2:
            continue
        are_even = np.ptp(sizes[codes]) == 0
        if name not in _ROW_COLUMNS or frame[name].kind == "label":
            first, second = (np.flatnonzero(labels.codes == code) for code in codes[:2])
            if not (are_even and _are_alike(frame, name, first, second)):
                continue
        columns = tuple(str(n) for n in (name, _ROW_COLUMNS.get(name)) if n in frame)
        rows = [np.flatnonzero(labels.codes == code) for code in codes]
        return ImputationStack(columns, rows, is_doubtful=not are_even and len(columns) == 1)
    return None


def _numbers_an_imputation(label: object) -> bool:
    return label > 0 if isinstance(label, int | float) else label != "0"


def _are_alike(frame: Frame, numbering: str, first: IntVector, second: IntVector) -> bool:
    """Whether most columns agree between two copies: row by row, or in how often each value occurs.

    Two rows agree by chance in a column of few values, so their agreement is Cohen's kappa.
    """
    agreements = []
    for name in frame.names:
        if name == numbering or frame[name].kind == "other":
            continue
        codes = frame[name].labels().codes
        shares = np.unique(codes[first], return_counts=True)[1] / len(first)
        chance = shares @ shares
        if len(shares) > 1:
            kappa = (np.mean(codes[first] == codes[second]) - chance) / (1 - chance)
            are_shuffled = (np.sort(codes[first]) == np.sort(codes[second])).all()
            agreements.append(kappa > _MIN_KAPPA or are_shuffled)
    return 2 * sum(agreements) > len(agreements)
