"""Predict each person's outcome under each arm of a randomised trial."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._schema import Schema, with_roles, with_scales
from hetmix._table import Arms, Study, Table, TableEstimator
from hetmix._utils import (
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    check_real,
    count,
    quote,
    seed_from,
    shared_seed,
    suggest,
    track,
    warn,
)
from hetmix.linear import OccurrenceRegressor
from hetmix.trial._effects import Comparison, TwoArms, compare
from hetmix.trial._endpoints import Survival
from hetmix.trial._learners import (
    expected,
    expected_held_out,
    fit_learner,
    learner_for,
    task_of,
    with_expected,
)
from hetmix.trial._reading import read_trial, warn_of_columns
from hetmix.trial._results import TrialResults
from hetmix.trial._tables import Trial


class TrialModel(TrialResults, TableEstimator):
    """Each person's outcome under each arm of a randomised trial, and the evidence for it.

    The average effect is the plain difference between the arms, which randomisation alone
    justifies. It is adjusted only for columns that are named as `baseline`.

    The outcome under arm a is m(x) + τ_a(x) - Σ_b p_b τ_b(x). Here m is `estimator`, fitted on
    the columns of X, p_b is an arm's share of the rows, and τ_a is the effect against
    the control. That effect is the same for everyone unless held-out rows show that it varies.

    For classes, the outcome is the probability of the schema's `positive_class`, or of the
    second of two. For a censored time, it is the restricted mean: the time without the event, up
    to a horizon. Every row must have had the same chance of each arm. Rows without an arm are left
    out, and those without an outcome are counted as lost. Row weights are not supported.

    Parameters
    ----------
    estimator : classifier or regressor, optional
        By default `OccurrenceClassifier` or `OccurrenceRegressor` without pairs, as `y` requires.
        A censored time takes a regressor. One from another library gets a pandas frame.
    treatment : str, optional
        The column of X that holds the arm; by default the schema's `treatment`.
    baseline : list of str, optional
        Columns that were measured before treatment, beside the schema's `baseline`. They narrow
        the average effect's interval, and they alone are then searched for who benefits.
    subgroups : list of str, optional
        Columns from before treatment, beside the schema's `subgroups`, within whose levels the
        effect is estimated. A number is cut at its median.
    horizon : float, optional
        The end of a restricted mean. By default the schema's `horizon`, or else the last round
        time at which every arm has a tenth of its rows at risk.
    effect_estimator : regressor, default OccurrenceRegressor(interactions=0)
        Learns how the effect varies, from the columns and the "expected_outcome" that they give.
    cv : int, default 5
        The number of folds. The schema's `group` stays together.
    significance : float, default 0.05
        The rate of false claims for the average effect, and again for its variation, each over
        all arms together (Bonferroni). `low`, `high` and `p_value` of `effects_` are adjusted
        likewise. Every other interval is that of one comparison.
    schema : Schema, dict or path, optional
        It names the `control` arm and the `post_treatment` columns, which are not used.
    random_state : int, default 0
        It cuts the folds, and seeds the inner estimators whose `random_state` is None or 0.

    Attributes
    ----------
    arms_ : list
        The control first.
    positive_class_ : label or None
        The class whose probability is the outcome.
    effects_ : DataFrame
        For each arm against the control: `n_rows`, the average `effect`, its interval `low` to
        `high` and `p_value`; whether it `varies` between people, and that test's `p_varies`.
        A censored time adds `hazard_ratio`, `hazard_ratio_low`, `hazard_ratio_high`, the
        statistic `logrank` with `p_logrank`, and `p_proportional`, which tests whether the
        hazard ratio is the same at all times.
    unadjusted_effects_ : DataFrame
        `n_rows`, `effect`, `low`, `high` and `p_value` without adjustment.
    outcomes_ : DataFrame
        For each arm: `n_randomised`, `n_analysed`, `n_lost`, and its events or its mean.
    measures_ : DataFrame
        For each `arm` and `measure`, `adjusted` or not: `estimate`, `low`, `high`, `p_value`, and
        `p_corrected` for the number of arms. An event has the risk difference, risk ratio, odds
        ratio and number needed to treat; a number the mean difference; and a censored time the
        hazard ratio and restricted mean difference.
    subgroup_effects_ : DataFrame
        For each `arm`, `column` and `level` of the `subgroups`: the unadjusted `estimate`, `low`,
        `high`, the column's `p_interaction`, and `p_corrected` for the number of such tests.
    bounds_ : DataFrame
        For each comparison with lost outcomes: the `lowest` and `highest` effect that they allow,
        an interval `low` to `high` around both, and whether the conclusion `could_change`.
    curves_ : DataFrame
        For a censored time, `kaplan_meier` by arm.
    horizon_ : float or None
    baseline_ : list of str
        The columns that `effects_` is adjusted for.
    subgroups_ : DataFrame
        The effect that was observed in held-out rows, by third of their predicted effect. The
        named `subgroups` are in `subgroup_effects_`.
    estimator_ : classifier or regressor
        The fitted m.
    effect_estimators_ : dict
        The fitted `effect_estimator` of each arm whose effect varies.

    See Also
    --------
    hetmix.describe : The baseline table.
    hetmix.plot.forest, hetmix.plot.survival_curves : The figures.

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
    horizon_: float | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        treatment: str | None = None,
        baseline: Sequence[str] | None = None,
        subgroups: Sequence[str] | None = None,
        horizon: float | None = None,
        effect_estimator: Any = None,
        cv: int = 5,
        significance: float = 0.05,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.treatment = treatment
        self.baseline = baseline
        self.subgroups = subgroups
        self.horizon = horizon
        self.effect_estimator = effect_estimator
        self.cv = cv
        self.significance = significance
        self.schema = schema
        self.random_state = random_state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "arms_" in state and "baseline_" not in state:
            # Before baseline columns could be named, a model adjusted for all of its columns.
            self.baseline_ = self._layout.features
            self._baseline_estimator = None
        if "arms_" in state and "_tables" not in state:
            self._tables = {}
            self.horizon_ = None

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
        y : array of shape (n_rows,), record array or frame
            Each row's outcome: a number, a class, or an event and a time as for `OccurrenceCox`.
        """
        check_int("cv", self.cv, 2)
        if self.effect_estimator is not None and task_of(self.effect_estimator) != "regression":
            raise HetmixError("effect_estimator must be a regressor, even for classes.")
        check_real("significance", self.significance, 0, 0.5, above=True)
        if self.horizon is not None:
            check_real("horizon", self.horizon, 0, above=True)
        seed = shared_seed(self.random_state)
        table, trial = self._fit_trial(X, y)
        endpoint = trial.endpoint
        schema = self._layout.schema
        estimator, outcome = learner_for(endpoint, self.estimator)
        study = Study(table, outcome, Arms(endpoint.arms, trial.arms, is_control_known=True))
        warn_of_columns(study)
        subgroups = [c for name in schema.subgroups for c in table.columns if c.name == name]
        named = replace(table, columns=tuple(subgroups))
        self.baseline_ = [name for name in self._layout.features if name in schema.baseline]
        if self.baseline_ and not endpoint.can_be_modelled:
            warn("The effect is not adjusted, as there are too few events or groups to learn from.")
            self.baseline_ = []
        self.estimator_ = fit_learner(estimator, self._layout, table, outcome.values, seed)
        self._baseline_estimator = None
        if self.baseline_ and len(self.baseline_) < len(table.columns):
            table = table.select(self.baseline_)
            model = fit_learner(estimator, self._layout, table, outcome.values, seed)
            self._baseline_estimator = model
        table = table if endpoint.can_be_modelled else table.select([])

        # Folds ignore the arms, so that under no effect the arms are independent of m.
        folds = study.fold_numbers(self.cv, seed_from(seed))
        held_out = expected_held_out(estimator, self._layout, table, outcome, folds, seed)
        if self.baseline_:
            trial = replace(trial, expected=held_out, baseline=table)
        self._fit_effects(table, trial, held_out, folds, seed)
        self._tables = trial.tables(named)
        if any(line["could_change"] for line in self._tables["bounds"]):
            warn(
                f"The outcome is missing in {count(len(trial.lost_arms), 'row')}, enough to change "
                "the conclusion if those differ from the rest of their arms."
            )
        return self

    def _fit_trial(self, X: Any, y: Any) -> tuple[Table, Trial]:
        table = self._fit_rows(X, y=y).tables.whole()
        schema = self._layout.schema
        named = (str(schema.treatment), *_listed(self.baseline), *_listed(self.subgroups))
        for absent in (n for n in named if n not in self._layout.names):
            hint = suggest(absent, self._layout.names)
            raise HetmixError(f"The table has no column {quote(absent)}. {hint}")
        task = None if self.estimator is None else task_of(self.estimator)
        schema = replace(schema, horizon=self.horizon or schema.horizon)
        table, trial, self.positive_class_ = read_trial(table, y, schema, task, self.significance)
        self._layout = self._layout.select(list(table.data))
        self.arms_ = trial.arms
        self._shares = np.bincount(trial.endpoint.arms) / table.n_rows
        self.horizon_ = trial.endpoint.horizon if isinstance(trial.endpoint, Survival) else None
        return table, trial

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
        return with_roles(schema, {"baseline": self.baseline, "subgroups": self.subgroups})

    def _fit_effects(
        self, table: Table, trial: Trial, held_out: FloatVector, folds: IntVector, seed: int
    ) -> None:
        """Compare each arm with the control, and model its effect if that varies."""
        learner = self.effect_estimator
        learner = OccurrenceRegressor(interactions=0) if learner is None else learner
        self._comparisons = []
        self._centres = {}
        self.effect_estimators_ = {}
        n_others = len(self.arms_) - 1
        has_columns = bool(table.columns)
        table = with_expected(table, held_out)
        for index, pair_rows in track(trial.pairs(), "Testing the effect", n_others):
            arm = self.arms_[index]
            rows = table.take(pair_rows)
            endpoint = trial.endpoint.take(pair_rows)
            residuals = endpoint.values - held_out[pair_rows]
            pair = TwoArms(residuals, endpoint.treated, endpoint.units, folds[pair_rows])
            unadjusted, average = (
                endpoint.difference(offset).estimate(self.significance, n_others)
                for offset in (None, trial.expected_of(pair_rows))
            )

            def predict(
                train: IntVector, scores: FloatVector, test: IntVector, rows: Table = rows
            ) -> FloatVector:
                model = fit_learner(learner, self._layout, rows.take(train), scores, seed)
                return expected(model, rows.take(test))

            comparison = Comparison(unadjusted, 1.0, 0.0, ())
            if has_columns:
                comparison = compare(pair, predict, self.significance, n_others)
            self._comparisons.append(replace(comparison, average=average, unadjusted=unadjusted))
            if comparison.slope > 0:
                model = fit_learner(learner, self._layout, rows, pair.scores(), seed)
                self.effect_estimators_[arm] = model
                self._centres[arm] = float(expected(model, table).mean())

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
        for index, (arm, comparison) in enumerate(
            zip(self.arms_[1:], self._comparisons, strict=True)
        ):
            effects[:, index + 1] = comparison.average.effect
            model = self.effect_estimators_.get(arm)
            if model is not None:
                effects[:, index + 1] += comparison.slope * (
                    expected(model, table) - self._centres[arm]
                )
        outcomes = (mean - effects @ self._shares)[:, None] + effects
        upper_limit = self.horizon_ if self.positive_class_ is None else 1
        if upper_limit is not None:
            # Moving all arms together into the outcome's range keeps the effects.
            outcomes -= np.minimum(outcomes.min(1), 0)[:, None]
            outcomes -= np.maximum(outcomes.max(1) - upper_limit, 0)[:, None]
            outcomes = outcomes.clip(0, upper_limit)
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
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)
