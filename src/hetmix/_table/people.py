"""Count the people behind a level, and say which levels may be passed on."""

import numpy as np
import pandas as pd

from hetmix._schema import may_be_personal, personal_labels
from hetmix._table.table import Column, Table
from hetmix._utils import BoolArray, IntVector

# No level, cluster or statistic of fewer people than this is shown. A group is one person.
MIN_PEOPLE = 5


def people_by_code(table: Table, codes: IntVector, n_codes: int) -> IntVector:
    """How many people have each of the codes from 0."""
    known = codes >= 0
    if table.groups is None:
        return np.bincount(codes[known], minlength=n_codes)
    pairs = pd.unique(pd.factorize(table.groups)[0][known] * n_codes + codes[known])
    return np.bincount(pairs % n_codes, minlength=n_codes)


def may_be_shown(table: Table, column: Column) -> BoolArray:
    """For each level, whether enough people share it and it names none of them."""
    is_shared = people_by_code(table, table[column.name], len(column.levels)) >= MIN_PEOPLE
    if not is_shared.any() or personal_labels(column.name, list(map(str, column.levels))):
        return np.zeros_like(is_shared)
    shared = np.flatnonzero(is_shared)
    is_shared[shared] = [not may_be_personal(str(column.levels[code])) for code in shared]
    return is_shared
