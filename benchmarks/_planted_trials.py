"""A made-up trial's measures, as `TrialModel` gives them, without its search for who benefits."""

from typing import Any

import numpy as np

from hetmix import Schema
from hetmix._table import Column, Table
from hetmix._utils import silenced
from hetmix.trial import read_trial


def trial_lines(
    X: dict[str, np.ndarray],
    y: Any,
    weights: np.ndarray | None = None,
    exposure: np.ndarray | None = None,
    **roles: Any,
) -> list[dict[str, Any]]:
    """The lines of `measures_`. X has the numbers, the `arm`, and any `site` or `patient`."""
    group = next((name for name in ("site", "patient") if name in X), None)
    names = [name for name in X if name not in ("arm", group)]
    columns = (Column("arm", "nominal", (0, 1)), *(Column(name, "interval") for name in names))
    data = {"arm": X["arm"].astype(np.int32), **{name: X[name] * 1.0 for name in names}}
    groups = None if group is None else X[group]
    table = Table(columns, data, len(X["arm"]), weights=weights, groups=groups, exposure=exposure)
    # The arms are random by construction, so `keep` spares the test of their balance.
    schema = Schema(treatment="arm", group=group, keep=roles.get("baseline", ()), **roles)
    with silenced():
        return list(read_trial(table, y, schema)[0].measures())


def covers(lines: list[dict[str, Any]], measure: str, truth: float, adjusted: bool) -> bool:
    """Whether the interval holds the truth. What could not be adjusted is judged unadjusted."""
    of_measure = [line for line in lines if line["measure"] == measure]
    line = of_measure[-1 if adjusted else 0]
    return bool(line["low"] <= truth <= line["high"])
