"""Every public estimator, with what the contract must know about it.

An estimator that its package's `tests/<package>/contract*.py` does not list in `CASES` is held
to the whole contract with its default parameters.
"""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_regressor

from hetmix._parse import as_frame

PACKAGES = (
    "encode",
    "graph",
    "embed",
    "linear",
    "ensemble",
    "cluster",
    "select",
    "impute",
    "nn",
    "survival",
    "trial",
)
METHODS = ("predict", "predict_proba", "transform")


@dataclass
class Case:
    """`exempt` maps a contract test's name, and `sklearn_failures` a check's, to the reason.

    `columns` limits the test table to those that the estimator is for.
    """

    estimator: BaseEstimator
    label: str = ""
    columns: tuple[str, ...] | None = None
    exempt: dict[str, str] = field(default_factory=dict)
    sklearn_failures: dict[str, str] = field(default_factory=dict)
    tolerance: float = 1e-7
    # An optional package without which it is left out.
    needs: str | None = None
    # More than one piece of a kernel's work, where that is quick.
    n_rows_in_threads: int = 17_000

    @property
    def name(self):
        return "-".join(filter(None, [type(self.estimator).__name__, self.label]))

    def new(self, **params):
        estimator = clone(self.estimator).set_params(**params)
        seeds = {key: 0 for key in estimator.get_params() if key.endswith("random_state")}
        return estimator.set_params(**seeds)

    def target(self, group):
        if getattr(self.estimator, "_task", None) == "survival":
            rows = np.arange(len(group))
            return np.rec.fromarrays([rows % 4 > 0, np.exp(group + np.cos(rows))], names="died,day")
        return (
            group * 1.5 + np.cos(np.arange(len(group))) if is_regressor(self.estimator) else group
        )


def all_cases():
    cases = []
    for package in filter(lambda name: name != "nn" or find_spec("torch"), PACKAGES):
        module, listed = import_module(f"hetmix.{package}"), []
        for file in sorted((Path(__file__).parents[1] / package).glob("contract*.py")):
            listed += import_module(f"tests.{package}.{file.stem}").CASES
        covered = {type(case.estimator) for case in listed}
        public = [getattr(module, name) for name in module.__all__]
        estimators = [c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)]
        cases += [*listed, *(Case(cls()) for cls in estimators if cls not in covered)]
    return [case for case in cases if case.needs is None or find_spec(case.needs)]


def results(model, table):
    """All that a fitted model says of some rows, as a frame of numbers with named columns."""
    if hasattr(model, "get_support"):
        chosen = pd.Series(model.get_support() * 1.0, model._layout.names)
        assert model.transform(table).shape == (len(table), chosen.sum())
        return pd.DataFrame([chosen] * len(table))
    if hasattr(model, "draw"):
        return _completed(model, table)
    parts = []
    for method in filter(lambda name: hasattr(model, name), METHODS):
        values = getattr(model, method)(table)
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        frame = pd.DataFrame(values.astype(float)).add_prefix(method)
        parts.append(
            frame.set_axis(model.get_feature_names_out(), axis=1)
            if method == "transform"
            else frame
        )
    if parts:
        return pd.concat(parts, axis=1)
    graph = model.graph_
    return pd.DataFrame([dict(zip(graph.columns, graph.weights.sum(1), strict=True))] * len(table))


def _completed(imputer, table):
    """The completed table in standard scores, and each level as its position."""
    rows = imputer._read(as_frame(imputer.transform(table)))
    numbers = {
        c.name: rows[c.name] * 1.0 if c.has_levels else (rows[c.name] - c.mean) / (c.sd or 1)
        for c in rows.columns
        if c.missing_share < 1 and not c.has_items
    }
    return pd.DataFrame(numbers)
