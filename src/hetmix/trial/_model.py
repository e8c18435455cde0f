"""Predict each person's outcome under each arm of a randomised trial."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.table._checks import check_int, check_real, seed_from, shared_seed
from hetmix.table._errors import HetmixError, count, listing, quote, warn
from hetmix.table._estimator import TableEstimator
from hetmix.table._folds import fold_numbers
from hetmix.table._outcome import Outcome, read_outcome
from hetmix.table._progress import track
from hetmix.table._schema import Schema, with_scales
from hetmix.table._table import Table
from hetmix.table._types import FloatVector, IntVector
from hetmix.trial._arms import arm_codes, warn_of_imbalance
from hetmix.trial._effects import THIRDS, TwoArms, compare
from hetmix.trial._leaks import warn_of_leaks
from hetmix.trial._learners import expected, fit_learner, task_of, with_baseline


class TrialModel(TableEstimator):
    """Each person's outcome under each arm of a randomised trial, and the evidence for it.

    The outcome under arm a is m(x) + τ_a(x) - Σ_b p_b τ_b(x). Here m is `estimator`, fitted on
    the pre-treatment columns, p_b is an arm's share of the rows, and τ_a is the effect against
    the control. That effect is the same for everyone unless held-out rows show that it varies.

    For classes, the outcome is the probability of the schema's `positive_class`, or of the
    second of two. Every row must have had the same chance of each arm. Rows without an arm are
    left out. Censored outcomes and row weights are not supported.

    Parameters
    ----------
    estimator : classifier or regressor, optional
        By default `OccurrenceClassifier` or `OccurrenceRegressor`, as `y` requires. One from
        another library gets the pre-treatment columns as a pandas frame.
    treatment : str, optional
        The column of X that holds the arm; by default the schema's `treatment`.
    effect_estimator : regressor, default OccurrenceRegressor()
        Learns how the effect varies, from the same columns and "expected_outcome", which is m(x).
    cv : int, default 5
        The number of folds. The schema's `group` stays together.
    significance : float, default 0.05
        The rate of false claims for the average effect, and again for its variation, each over
        all arms together (Bonferroni). Intervals and p-values are adjusted likewise.
    schema : Schema, dict or path, optional
        It names the `control` arm and the `post_treatment` columns, which are not used.
    random_state : int, default 0
        It cuts the folds, and seeds the estimators inside whose own is None or 0.

    Attributes
    ----------
    arms_ : list
        The control first.
    positive_class_ : label or None
        The class whose probability is the outcome.
    effects_ : DataFrame
        For each arm against the control: `n_rows`, the average `effect`, its interval `low` to
        `high` and `p_value`; whether it `varies` between people, and that test's `p_varies`.
    subgroups_ : DataFrame
        The effect that was observed in held-out rows, by third of their predicted effect.
    estimator_ : classifier or regressor
        The fitted m.
    effect_estimators_ : dict
        The fitted `effect_estimator` of each arm whose effect varies.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": random.uniform(20, 90, 800), "arm": ["placebo", "drug"] * 400})
    >>> pain = random.normal(6, 1, 800) - 2 * ((X["arm"] == "drug") & (X["age"] > 55))
    >>> model = TrialModel(treatment="arm").fit(X, pain)
    >>> model.effects_[["effect", "varies"]].round().to_dict("index")
    {'drug': {'effect': -1.0, 'varies': True}}
    >>> model.predict(pd.DataFrame({"age": [30, 80]})).round()
       placebo  drug
    0      6.0   6.0
    1      6.0   4.0
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        treatment: str | None = None,
        effect_estimator: Any = None,
        cv: int = 5,
        significance: float = 0.05,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.treatment = treatment
        self.effect_estimator = effect_estimator
        self.cv = cv
        self.significance = significance
        self.schema = schema
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> "TrialModel":
        """Learn from a trial's rows. X holds the treatment and the pre-treatment columns."""
        check_int("cv", self.cv, 2)
        if self.effect_estimator is not None and task_of(self.effect_estimator) != "regression":
            raise HetmixError("effect_estimator must be a regressor, even for classes.")
        check_real("significance", self.significance, 0, 0.5, above=True)
        seed = shared_seed(self.random_state)
        table = self._fit_rows(X).tables.whole()
        if table.weights is not None:
            raise HetmixError("TrialModel cannot honour row weights. Remove the schema's weight.")
        estimator, outcome = self._outcome(y, table.n_rows)
        table, arms, kept = self._fit_arms(table)
        outcome = replace(outcome, values=outcome.values[kept])
        warn_of_imbalance(table, arms)
        warn_of_leaks(self._layout, table, outcome.values)

        # Folds ignore the arms, so that under no effect the arms are independent of m.
        folds = fold_numbers(self.cv, table.n_rows, seed_from(seed), outcome, table.groups)
        baseline = np.empty(table.n_rows)
        for fold in track(range(folds.max() + 1), "Predicting the outcome", folds.max() + 1):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if len(train) == 0 or (outcome.task == "binary" and np.ptp(outcome.values[train]) == 0):
                raise HetmixError("There are too few events, or groups, to hold any rows out.")
            model = fit_learner(
                estimator, self._layout, table.take(train), outcome.values[train], seed
            )
            baseline[test] = expected(model, table.take(test))
        self.estimator_ = fit_learner(estimator, self._layout, table, outcome.values, seed)

        units = np.arange(table.n_rows) if table.groups is None else pd.factorize(table.groups)[0]
        data = TwoArms(outcome.values - baseline, arms > 0, units, folds)
        self._fit_effects(with_baseline(table, baseline), data, arms, seed)
        return self

    def _given_schema(self) -> Schema:
        schema = super()._given_schema()
        name = schema.treatment if self.treatment is None else self.treatment
        if name is None:
            raise HetmixError(
                'TrialModel needs the column that holds the arm. Pass treatment="NAME", or name '
                "it in the schema."
            )
        if schema.treatment not in (None, name):
            raise HetmixError(
                f"treatment is {quote(name)}, but the schema's is {quote(schema.treatment)}."
            )
        scale = "ordinal" if name in schema.ordinal else "nominal"
        return with_scales(schema, {name: scale}, treatment=name)

    def _outcome(self, y: Any, n_rows: int) -> tuple[Any, Outcome]:
        """The estimator for m, and `y` as numbers or as 0 and 1."""
        estimator, schema, task = self.estimator, self._layout.schema, None
        if estimator is not None:
            task = task_of(estimator)
        outcome, self.positive_class_ = read_outcome(y, n_rows, schema, task), None
        if outcome.task == "regression":
            return OccurrenceRegressor() if estimator is None else estimator, outcome
        if outcome.task == "multiclass" and schema.positive_class is None:
            raise HetmixError(
                f"The outcome has the classes {listing(outcome.classes)}. Name the event of "
                "interest as the schema's positive_class or, for a score, set its task to "
                "regression."
            )
        self.positive_class_ = outcome.classes.tolist()[outcome.positive]
        events = Outcome("binary", (outcome.values == outcome.positive).astype(np.int64))
        return OccurrenceClassifier() if estimator is None else estimator, events

    def _fit_arms(self, table: Table) -> tuple[Table, IntVector, IntVector]:
        """The rows that have an arm, without that column; their arms; and their positions."""
        schema = self._layout.schema
        name = str(schema.treatment)
        column = self._layout.select([name]).columns[0]
        self._layout = self._layout.select([n for n in self._layout.features if n != name])
        if not self._layout.columns:
            raise HetmixError("TrialModel needs at least one column beside the treatment.")
        if not column.has_levels:
            raise HetmixError(f"The treatment {quote(name)} must be nominal or ordinal.")
        codes = arm_codes(column, table[name], schema.control)
        self.arms_ = [column.levels[code] for code in codes]
        arms = np.select([table[name] == code for code in codes], range(len(codes)), -1)
        kept = np.flatnonzero(arms >= 0)
        if len(kept) < len(arms):
            warn(f"{quote(name)} is missing in {count(len(arms) - len(kept), 'row')}, left out.")
        self._shares = np.bincount(arms[kept]) / len(kept)
        return table.select(self._layout.features).take(kept), arms[kept], kept

    def _fit_effects(self, table: Table, data: TwoArms, arms: IntVector, seed: int) -> None:
        learner = OccurrenceRegressor() if self.effect_estimator is None else self.effect_estimator
        self._comparisons, self._centres, self.effect_estimators_ = [], {}, {}
        n_others = len(self.arms_) - 1
        for index, arm in track(enumerate(self.arms_[1:], 1), "Testing the effect", n_others):
            is_in = np.isin(arms, (0, index))
            rows, pair = table.take(np.flatnonzero(is_in)), data.take(is_in)

            def predict(
                train: IntVector, scores: FloatVector, test: IntVector, rows: Table = rows
            ) -> FloatVector:
                model = fit_learner(learner, self._layout, rows.take(train), scores, seed)
                return expected(model, rows.take(test))

            self._comparisons.append(compare(pair, predict, self.significance, n_others))
            if self._comparisons[-1].slope > 0:
                model = fit_learner(learner, self._layout, rows, pair.scores(), seed)
                self.effect_estimators_[arm] = model
                self._centres[arm] = float(expected(model, table).mean())

    @property
    def effects_(self) -> pd.DataFrame:
        check_is_fitted(self)
        lines = [
            asdict(found.average) | {"varies": found.slope > 0, "p_varies": found.p_varies}
            for found in self._comparisons
        ]
        return pd.DataFrame(lines, pd.Index(self.arms_[1:], name="arm"))

    @property
    def subgroups_(self) -> pd.DataFrame:
        check_is_fitted(self)
        lines = [
            (arm, third, part.n_rows, part.effect, part.low, part.high)
            for arm, found in zip(self.arms_[1:], self._comparisons, strict=True)
            for third, part in zip(THIRDS, found.thirds, strict=False)
        ]
        return pd.DataFrame(lines, columns=["arm", "third", "n_rows", "effect", "low", "high"])

    def predict(self, X: Any) -> pd.DataFrame:
        """Each row's expected outcome, with a column for each arm. X needs no treatment."""
        table = self._read(X)
        baseline = expected(self.estimator_, table)
        table = with_baseline(table, baseline)
        effects = np.zeros((table.n_rows, len(self.arms_)))
        for index, (arm, found) in enumerate(zip(self.arms_[1:], self._comparisons, strict=True)):
            effects[:, index + 1] = found.average.effect
            if (model := self.effect_estimators_.get(arm)) is not None:
                effects[:, index + 1] += found.slope * (expected(model, table) - self._centres[arm])
        outcomes = (baseline - effects @ self._shares)[:, None] + effects
        if self.positive_class_ is not None:
            # Moving all arms together into [0, 1] keeps the effects.
            outcomes -= np.minimum(outcomes.min(1), 0)[:, None]
            outcomes -= np.maximum(outcomes.max(1) - 1, 0)[:, None]
            outcomes = outcomes.clip(0, 1)
        labels = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(outcomes, labels, self.arms_)

    def _results(self, table: Table) -> pd.DataFrame:
        return self.predict(table).add_prefix("outcome_")

    def predict_effect(self, X: Any) -> pd.DataFrame:
        """Each row's outcome under each other arm, less that under the control."""
        outcomes = self.predict(X)
        return outcomes.iloc[:, 1:].sub(outcomes.iloc[:, 0], axis=0)
