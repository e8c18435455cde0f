"""Predict each person's outcome under each arm of a randomised trial."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._schema import Schema, with_roles, with_scales
from hetmix._stats import Estimate, TwoArms, difference
from hetmix._stream import Whole
from hetmix._table import (
    BinaryOutcome,
    Outcome,
    Table,
    TableEstimator,
    codes_in_y,
    fold_numbers,
    read_outcome,
    warn_of_codes,
)
from hetmix._utils import (
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    check_real,
    count,
    listing,
    quote,
    seed_from,
    shared_seed,
    suggest,
    track,
    warn,
)
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.trial._arms import arm_codes, warn_of_imbalance, warn_of_leaks
from hetmix.trial._effects import THIRDS, Comparison, compare
from hetmix.trial._learners import expected, fit_learner, task_of, with_expected


class TrialModel(TableEstimator):
    """Each person's outcome under each arm of a randomised trial, and the evidence for it.

    The average effect is the plain difference between the arms, which randomisation alone
    justifies. It is adjusted only for columns that are named as `baseline`.

    The outcome under arm a is m(x) + τ_a(x) - Σ_b p_b τ_b(x). Here m is `estimator`, fitted on
    the columns of X, p_b is an arm's share of the rows, and τ_a is the effect against
    the control. That effect is the same for everyone unless held-out rows show that it varies.

    For classes, the outcome is the probability of the schema's `positive_class`, or of the
    second of two. Every row must have had the same chance of each arm. Rows without an arm are
    left out. Censored outcomes and row weights are not supported.

    Parameters
    ----------
    estimator : classifier or regressor, optional
        By default `OccurrenceClassifier` or `OccurrenceRegressor`, as `y` requires. One from
        another library gets the columns as a pandas frame.
    treatment : str, optional
        The column of X that holds the arm; by default the schema's `treatment`.
    baseline : list of str, optional
        Columns that were measured before treatment, beside the schema's `baseline`. They narrow
        the average effect's interval, and they alone are then searched for who benefits.
    effect_estimator : regressor, default OccurrenceRegressor()
        Learns how the effect varies, from the columns and the "expected_outcome" that they give.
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
    unadjusted_effects_ : DataFrame
        `n_rows`, `effect`, `low`, `high` and `p_value` without adjustment.
    baseline_ : list of str
        The columns that `effects_` is adjusted for.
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

    _baseline_estimator: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        treatment: str | None = None,
        baseline: Sequence[str] | None = None,
        effect_estimator: Any = None,
        cv: int = 5,
        significance: float = 0.05,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.treatment = treatment
        self.baseline = baseline
        self.effect_estimator = effect_estimator
        self.cv = cv
        self.significance = significance
        self.schema = schema
        self.random_state = random_state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "arms_" in state and "baseline_" not in state:
            # Before baseline columns could be named, a model adjusted for all of its columns.
            self.baseline_, self._baseline_estimator = self._layout.features, None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> "TrialModel":
        """Learn from a trial's rows. X holds the treatment and the pre-treatment columns.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,)
            Each row's outcome: a number, or a class.
        """
        check_int("cv", self.cv, 2)
        if self.effect_estimator is not None and task_of(self.effect_estimator) != "regression":
            raise HetmixError("effect_estimator must be a regressor, even for classes.")
        check_real("significance", self.significance, 0, 0.5, above=True)
        seed = shared_seed(self.random_state)
        table = self._fit_rows(X).tables.whole()
        if table.weights is not None:
            raise HetmixError("TrialModel cannot honour row weights. Remove the schema's weight.")
        estimator, outcome = self._outcome(y, table.n_rows)
        if codes := codes_in_y(outcome, Whole(outcome.values), self._layout.schema):
            warn_of_codes(codes)
            known = np.flatnonzero(~np.isin(outcome.values, codes))
            table, outcome = table.take(known), replace(outcome, values=outcome.values[known])
        table, arms, kept = self._fit_arms(table)
        outcome = replace(outcome, values=outcome.values[kept])
        warn_of_imbalance(table, arms)
        warn_of_leaks(table, outcome.values)
        self.baseline_ = self._named_baseline()
        self.estimator_ = fit_learner(estimator, self._layout, table, outcome.values, seed)
        self._baseline_estimator = None
        if self.baseline_ and len(self.baseline_) < len(table.columns):
            table = table.select(self.baseline_)
            model = fit_learner(estimator, self._layout, table, outcome.values, seed)
            self._baseline_estimator = model

        # Folds ignore the arms, so that under no effect the arms are independent of m.
        folds = fold_numbers(self.cv, table.n_rows, seed_from(seed), outcome, table.groups)
        units = np.arange(table.n_rows) if table.groups is None else pd.factorize(table.groups)[0]
        plain = TwoArms(outcome.values * 1.0, arms > 0, units, folds)
        held_out = self._held_out(estimator, table, outcome, folds, seed)
        self._fit_effects(table, plain, held_out, arms, seed)
        return self

    def _named_baseline(self) -> list[str]:
        named, features = self._layout.schema.baseline, self._layout.features
        return [name for name in features if name in named]

    def _held_out(
        self, estimator: Any, table: Table, outcome: Outcome, folds: IntVector, seed: int
    ) -> FloatVector:
        """Each row's expected outcome, from the other folds."""
        found, n_folds = np.zeros(table.n_rows), folds.max() + 1 if table.columns else 0
        for fold in track(range(n_folds), "Predicting the outcome", n_folds):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if len(train) == 0 or (outcome.is_binary and np.ptp(outcome.values[train]) == 0):
                raise HetmixError("There are too few events, or groups, to hold any rows out.")
            model = fit_learner(
                estimator, self._layout, table.take(train), outcome.values[train], seed
            )
            found[test] = expected(model, table.take(test))
        return found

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
        schema = with_scales(schema, {name: scale}, treatment=name)
        return with_roles(schema, {"baseline": self.baseline})

    def _outcome(self, y: Any, n_rows: int) -> tuple[Any, Outcome]:
        """The estimator for m, and `y` as numbers or as 0 and 1."""
        estimator, schema, task = self.estimator, self._layout.schema, None
        if estimator is not None:
            task = task_of(estimator)
        outcome, self.positive_class_ = read_outcome(y, n_rows, schema, task, keep_codes=True), None
        is_open = task is None and schema.task is None and schema.positive_class is None
        if is_open and _are_measurements(outcome.classes):
            outcome = read_outcome(y, n_rows, schema, "regression", keep_codes=True)
        if outcome.is_numeric:
            return OccurrenceRegressor() if estimator is None else estimator, outcome
        if outcome.n_outputs > 1 and schema.positive_class is None:
            raise HetmixError(
                f"The outcome has the classes {listing(outcome.classes)}. Name the event of "
                "interest as the schema's positive_class or, for a score, set its task to "
                "regression."
            )
        self.positive_class_ = outcome.classes.tolist()[outcome.positive]
        events = BinaryOutcome((outcome.values == outcome.positive).astype(np.int64), np.arange(2))
        return OccurrenceClassifier() if estimator is None else estimator, events

    def _fit_arms(self, table: Table) -> tuple[Table, IntVector, IntVector]:
        """The rows that have an arm, without that column; their arms; and their positions."""
        schema = self._layout.schema
        name = str(schema.treatment)
        for absent in (n for n in (name, *_listed(self.baseline)) if n not in self._layout.names):
            hint = suggest(absent, self._layout.names)
            raise HetmixError(f"The table has no column {quote(absent)}. {hint}")
        if name not in self._layout.features:
            raise HetmixError(f"The treatment {quote(name)} is listed under ignore.")
        column = self._layout.select([name]).columns[0]
        self._layout = self._layout.select([n for n in self._layout.features if n != name])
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

    def _fit_effects(
        self, table: Table, plain: TwoArms, held_out: FloatVector, arms: IntVector, seed: int
    ) -> None:
        learner = OccurrenceRegressor() if self.effect_estimator is None else self.effect_estimator
        self._comparisons, self._centres, self.effect_estimators_ = [], {}, {}
        n_others, has_columns = len(self.arms_) - 1, bool(table.columns)
        table = with_expected(table, held_out)
        data = replace(plain, residuals=plain.residuals - held_out)
        for index, arm in track(enumerate(self.arms_[1:], 1), "Testing the effect", n_others):
            is_in = np.isin(arms, (0, index))
            rows, pair = table.take(np.flatnonzero(is_in)), data.take(is_in)
            unadjusted = difference(plain.take(is_in), self.significance, n_others)

            def predict(
                train: IntVector, scores: FloatVector, test: IntVector, rows: Table = rows
            ) -> FloatVector:
                model = fit_learner(learner, self._layout, rows.take(train), scores, seed)
                return expected(model, rows.take(test))

            found = Comparison(unadjusted, 1.0, 0.0, ())
            if has_columns:
                found = compare(pair, predict, self.significance, n_others)
            average = found.average if self.baseline_ else unadjusted
            self._comparisons.append(replace(found, average=average, unadjusted=unadjusted))
            if found.slope > 0:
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
    def unadjusted_effects_(self) -> pd.DataFrame:
        check_is_fitted(self)
        unknown = Estimate(0, np.nan, np.nan, np.nan, np.nan)
        lines = [asdict(found.unadjusted or unknown) for found in self._comparisons]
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
        """Each row's expected outcome, with a column for each arm. X needs no treatment.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        mean = from_baseline = expected(self.estimator_, table)
        if self._baseline_estimator is not None:
            table = table.select(self.baseline_)
            from_baseline = expected(self._baseline_estimator, table)
        table = with_expected(table, from_baseline)
        effects = np.zeros((table.n_rows, len(self.arms_)))
        for index, (arm, found) in enumerate(zip(self.arms_[1:], self._comparisons, strict=True)):
            effects[:, index + 1] = found.average.effect
            if (model := self.effect_estimators_.get(arm)) is not None:
                effects[:, index + 1] += found.slope * (expected(model, table) - self._centres[arm])
        outcomes = (mean - effects @ self._shares)[:, None] + effects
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
        """Each row's outcome under each other arm, less that under the control.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        outcomes = self.predict(X)
        return outcomes.iloc[:, 1:].sub(outcomes.iloc[:, 0], axis=0)


def _listed(names: Any) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _are_measurements(classes: Any) -> bool:
    """Whether a few whole numbers are not numbered as classes would be."""
    return len(classes) > 2 and classes.dtype.kind in "iu" and bool(np.diff(classes).max() > 1)
