"""A fitted trial's results, as frames."""

import copy
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._stats import Estimate
from hetmix._utils import Level
from hetmix.trial._effects import THIRDS, Comparison

# The ratios that `effects_` holds beside the difference, and their columns.
RATIO_KEYS = {
    "hazard ratio": "hazard_ratio",
    "rate ratio": "rate_ratio",
    "ratio of means": "rate_ratio",
    "common odds ratio": "odds_ratio",
}


class TrialResults:
    """The result tables of a fitted `TrialModel`, as data frames.

    `_tables` holds each table as a list of rows or a dict of columns. Early model files have none.
    """

    arms_: list[Level]
    _comparisons: list[Comparison]
    _tables: dict[str, Any]

    @property
    def effects_(self) -> pd.DataFrame:
        check_is_fitted(self)
        lines = [
            asdict(comparison.average)
            | {"varies": comparison.slope > 0, "p_varies": comparison.p_varies}
            for comparison in self._comparisons
        ]
        effects = pd.DataFrame(lines, pd.Index(self.arms_[1:], name="arm"))
        # An adjusted line, if there is one, comes last.
        measures = self.measures_
        for name, key in RATIO_KEYS.items() if len(measures) else ():
            ratios = measures[measures["measure"] == name].drop_duplicates("arm", keep="last")
            if len(ratios):
                columns = [key, f"{key}_low", f"{key}_high"]
                effects[columns] = ratios[["estimate", "low", "high"]].to_numpy()
        tests = self._table("tests")
        return effects if tests.empty else effects.join(tests.set_index("arm"))

    @property
    def unadjusted_effects_(self) -> pd.DataFrame:
        check_is_fitted(self)
        unknown = Estimate(0, np.nan, np.nan, np.nan, np.nan)
        lines = [asdict(comparison.unadjusted or unknown) for comparison in self._comparisons]
        return pd.DataFrame(lines, pd.Index(self.arms_[1:], name="arm"))

    @property
    def subgroups_(self) -> pd.DataFrame:
        check_is_fitted(self)
        lines = [
            (arm, third, part.n_rows, part.effect, part.low, part.high)
            for arm, comparison in zip(self.arms_[1:], self._comparisons, strict=True)
            for third, part in zip(THIRDS, comparison.thirds, strict=False)
        ]
        return pd.DataFrame(lines, columns=["arm", "third", "n_rows", "effect", "low", "high"])

    @property
    def outcomes_(self) -> pd.DataFrame:
        return self._by_arm("outcomes")

    @property
    def measures_(self) -> pd.DataFrame:
        return self._table("measures")

    @property
    def subgroup_effects_(self) -> pd.DataFrame:
        return self._table("subgroups")

    @property
    def bounds_(self) -> pd.DataFrame:
        return self._by_arm("bounds")

    @property
    def visits_(self) -> pd.DataFrame:
        return self._table("visits")

    @property
    def levels_(self) -> pd.DataFrame:
        return self._table("levels")

    @property
    def balance_(self) -> pd.DataFrame:
        return self._table("balance")

    @property
    def overlap_(self) -> pd.DataFrame:
        return self._table("overlap")

    @property
    def design_(self) -> dict[str, Any]:
        check_is_fitted(self)
        return dict(self._tables.get("design", {}))

    @property
    def curves_(self) -> pd.DataFrame:
        curves = self._table("curves")
        if curves.empty:
            return curves
        labels = pd.Series(self.arms_).to_numpy()
        return curves.assign(group=labels[curves["group"]])

    def with_limited_tables(self, **tables: pd.DataFrame) -> Self:
        """A copy to share, in which some result tables have been replaced. It predicts the same.

        Parameters
        ----------
        **tables
            The frames that stand in for `subgroups`, `visits` or `levels`.
        """
        model = copy.copy(self)
        lines = {name: frame.to_dict("records") for name, frame in tables.items()}
        model._tables = self._tables | lines
        return model

    def _table(self, name: str) -> pd.DataFrame:
        check_is_fitted(self)
        return pd.DataFrame(self._tables.get(name))

    def _by_arm(self, name: str) -> pd.DataFrame:
        table = self._table(name)
        return table if table.empty else table.set_index("arm")
