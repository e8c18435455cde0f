"""Predict each person's outcome under each arm of a randomised trial."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import Frame
from hetmix._schema import Schema, with_roles, with_scales
from hetmix._stats import Estimate
from hetmix._stream import Stream, frames_of
from hetmix._table import Table, TableEstimator, TrainingData, with_follow_up
from hetmix._utils import (
    FloatVector,
    HetmixError,
    IntVector,
    Level,
    check_int,
    check_real,
    quote,
    seed_from,
    shared_seed,
    suggest,
    track,
    warn,
)
from hetmix.linear import OccurrenceRegressor
from hetmix.trial._cautions import warn_of_columns, warn_of_results
from hetmix.trial._effects import Comparison, TwoArms, compare
from hetmix.trial._follow_up import Survival
from hetmix.trial._layouts import with_visit
from hetmix.trial._learners import (
    expected,
    expected_held_out,
    fit_learner,
    learner_for,
    task_of,
    with_expected,
)
from hetmix.trial._reading import read_trial
from hetmix.trial._results import TrialResults
from hetmix.trial._tables import Trial, TrialPair


class TrialModel(TrialResults, TableEstimator):
    """Each person's outcome under each arm of a randomised trial, and the evidence for it.

    The average effect is the plain difference between the arms, which randomisation alone
    justifies. Columns that are named as `baseline` adjust it by a regression: ANCOVA for a number,
    and otherwise standardisation. No seed and no order of the rows changes it.

    The outcome under arm a is m(x) + τ_a(x) - Σ_b p_b τ_b(x). Here m is `estimator`, fitted on
    the columns of X, p_b is an arm's share of the rows, and τ_a is the effect against
    the control. That effect is the same for everyone unless held-out rows show that it varies.

    For classes, the outcome is the probability of the schema's `positive_class`, or of the
    second of two. For ordered classes it is their number or rank, and for a count with an
    `exposure` the rate. For a censored time, it is the restricted mean: the time without the event,
    up to a horizon. With a `competing` event, it is the cumulative incidence at the horizon. With a
    `visit`, it is the outcome at the last one. Rows without an arm are left out, and people without
    an outcome are counted as lost.

    Every row must have had the same chance of each arm, unless the schema says `observational`.
    The estimate is then doubly robust. Such a model, and one with an `entry`, predicts nothing.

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
        time at which every arm has a tenth of its rows at risk. With visits, it names the primary
        one.
    effect_estimator : regressor, default OccurrenceRegressor(interactions=0)
        Learns how the effect varies, from the columns and the "expected_outcome" that they give.
    cv : int, default 5
        The number of folds. The schema's `group` stays together.
    significance : float, default 0.05
        The rate of false claims for the average effect, and again for its variation, each over
        all arms together (Bonferroni). `low`, `high` and `p_value` of `effects_` are adjusted
        likewise. Every other interval is that of one comparison.
    schema : Schema, dict or path, optional
        It names the `control` arm, the `post_treatment` columns, which are not used, and the
        design: `group`, `visit`, `weight`, `exposure`, `entry`, `competing` and `observational`.
    random_state : int, default 0
        It cuts the folds of the search for who benefits, and seeds the inner estimators whose
        `random_state` is None or 0.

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
        hazard ratio is the same at all times. A count or an amount adds `rate_ratio`, and ordered
        classes their common `odds_ratio`, each also with `_low` and `_high`.
    unadjusted_effects_ : DataFrame
        `n_rows`, `effect`, `low`, `high` and `p_value` without adjustment.
    outcomes_ : DataFrame
        For each arm: the people in `n_randomised`, `n_analysed` and `n_lost`, and its events or its
        mean. Where they apply, `n_rows` and `n_clusters`.
    measures_ : DataFrame
        For each `arm` and `measure`, `adjusted` or not: `estimate`, `low`, `high`, `p_value`,
        `p_corrected` for the number of arms, and the name of the `estimator`. An event has the risk
        difference, risk ratio, odds ratio and number needed to treat; a number the mean difference;
        a count the rate ratio; ordered classes the common odds ratio; and a censored time the
        hazard ratio and restricted mean difference. If people miss the last visit, a number also
        has the mean difference allowing for dropout.
    visits_ : DataFrame
        For each `visit` and `arm`: the first measure, beside the size and outcome of both arms.
    levels_ : DataFrame
        For ordered classes, the rows `n` and the `share` of each `level` in each `arm`.
    balance_, overlap_ : DataFrame
        For a cohort: each baseline column's standardised difference `before` and `after`
        weighting, and the histogram of the propensities.
    design_ : dict
        `n_people`; the `grouping` ("person", "cluster", "block" or None) with `n_groups` and the
        `intracluster_correlation`; `is_crossover`, `is_adjusted_for_period` and
        `is_observational`; the primary `visit`; and the measure that is the `difference` in
        `effects_`.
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
        if "arms_" in state and "_limits" not in state:
            highest = self.horizon_ if self.positive_class_ is None else 1.0
            self._limits = (-np.inf, np.inf) if highest is None else (0.0, highest)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "TrialModel":
        """Learn from a trial's rows. X holds the treatment and the pre-treatment columns.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), record array or frame
            Each row's outcome: a number, a class, or an event and a time as for `OccurrenceCox`.
        sample_weight : array of shape (n_rows,), optional
            A survey's weights, or frequencies if the schema's `weight_kind` says so.
        """
        check_int("cv", self.cv, 2)
        if self.effect_estimator is not None and task_of(self.effect_estimator) != "regression":
            raise HetmixError("effect_estimator must be a regressor, even for classes.")
        check_real("significance", self.significance, 0, 0.5, above=True)
        if self.horizon is not None:
            check_real("horizon", self.horizon, 0, above=True)
        seed = shared_seed(self.random_state)
        trial, by_visit = self._fit_trial(X, y, sample_weight)
        self._tables = trial.tables(self._subgroup_columns(trial))
        self._tables["visits"] = [
            {"visit": label, **line}
            for label, at_visit in by_visit.items()
            for line in at_visit.leading_lines()
        ]
        self._tables["design"] = trial.described_design()
        self._comparisons = [self._average_effect(pair) for pair in trial.pairs]
        self.estimator_ = self._baseline_estimator = None
        self._centres: dict[Level, float] = {}
        self.effect_estimators_: dict[Level, Any] = {}
        if not trial.is_observational and trial.endpoint.difference_measure is not None:
            self._fit_learners(trial, seed)
        warn_of_results(trial, self._tables)
        return self

    def _fit_trial(self, X: Any, y: Any, sample_weight: Any) -> tuple[Trial, dict[Level, Trial]]:
        table = self._fit_rows(X, sample_weight, y=y).tables.whole()
        schema = self._layout.schema
        named = (str(schema.treatment), *_listed(self.baseline), *_listed(self.subgroups))
        for absent in (n for n in named if n not in self._layout.names):
            hint = suggest(absent, self._layout.names)
            raise HetmixError(f"The table has no column {quote(absent)}. {hint}")
        task = None if self.estimator is None else task_of(self.estimator)
        schema = replace(schema, horizon=self.horizon or schema.horizon)
        frame = None if isinstance(X, TrainingData) else frames_of(X).whole()
        y = with_follow_up(y, X, schema)
        trial, by_visit = read_trial(table, y, schema, task, self.significance, frame)
        self._layout = self._layout.select(list(trial.table.data))
        endpoint = trial.endpoint
        self.arms_ = trial.arms
        self.positive_class_ = trial.event
        self.baseline_ = list(trial.baseline)
        self.horizon_ = endpoint.horizon if isinstance(endpoint, Survival) else None
        sizes = np.bincount(endpoint.arms, trial.table.row_weights())
        self._shares = sizes / sizes.sum()
        self._limits = endpoint.limits
        return trial, by_visit

    def _schema_for(self, frames: Stream[Frame]) -> Schema:
        return with_visit(frames.whole(), super()._schema_for(frames))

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

    def _subgroup_columns(self, trial: Trial) -> Table:
        names = self._layout.schema.subgroups
        if names and trial.is_observational:
            warn(
                "A cohort gets no subgroups, as each needs its own adjustment. Analyse each alone."
            )
            names = ()
        columns = [
            column for name in names for column in trial.table.columns if column.name == name
        ]
        return replace(trial.table, columns=tuple(columns))

    def _average_effect(self, pair: TrialPair) -> Comparison:
        """The difference in the outcome's own unit, corrected for the number of arms."""
        name = pair.endpoint.difference_measure
        estimates = [Estimate(len(pair.rows), np.nan, np.nan, np.nan, np.nan)]
        if name is not None:
            level = (self.significance, len(self.arms_) - 1)
            estimates = [measures[name].estimate(*level) for measures in pair.measures.values()]
        return Comparison(estimates[-1], 1.0, 0.0, (), unadjusted=estimates[0])

    def _fit_learners(self, trial: Trial, seed: int) -> None:
        """Fit the expected outcome, and each arm's effect if held-out rows show that it varies."""
        estimator, outcome = learner_for(trial.endpoint, self.estimator)
        study = replace(trial.study(), outcome=outcome)
        warn_of_columns(study)
        table = trial.table
        self.estimator_ = fit_learner(estimator, self._layout, table, outcome.values, seed)
        if self.baseline_ and len(self.baseline_) < len(table.columns):
            table = table.select(self.baseline_)
            model = fit_learner(estimator, self._layout, table, outcome.values, seed)
            self._baseline_estimator = model
        is_named = any(name in self._layout.schema.baseline for name in table.data)
        if not table.columns or not trial.endpoint.can_be_modelled:
            return
        if is_named and not self.baseline_:  # too few rows for those columns
            return
        # Folds ignore the arms, so that under no effect the arms are independent of m.
        folds = study.fold_numbers(self.cv, seed_from(seed))
        held_out = expected_held_out(estimator, self._layout, table, outcome, folds, seed)
        table = with_expected(table, held_out)
        for pair in track(trial.pairs, "Testing the effect", len(trial.pairs)):
            residuals = pair.endpoint.values - held_out[pair.rows]
            data = TwoArms(residuals, pair.endpoint.treated, pair.endpoint.units, folds[pair.rows])
            self._fit_variation(pair, data, table, seed)

    def _fit_variation(self, pair: TrialPair, data: TwoArms, table: Table, seed: int) -> None:
        learner = self.effect_estimator
        learner = OccurrenceRegressor(interactions=0) if learner is None else learner
        rows = table.take(pair.rows)

        def predict(train: IntVector, scores: FloatVector, test: IntVector) -> FloatVector:
            model = fit_learner(learner, self._layout, rows.take(train), scores, seed)
            return expected(model, rows.take(test))

        variation = compare(data, predict, self.significance, len(self.arms_) - 1)
        average = self._comparisons[pair.index - 1]
        self._comparisons[pair.index - 1] = replace(
            variation, average=average.average, unadjusted=average.unadjusted
        )
        if variation.slope > 0:
            arm = self.arms_[pair.index]
            model = fit_learner(learner, self._layout, rows, data.scores(), seed)
            self.effect_estimators_[arm] = model
            self._centres[arm] = float(np.average(expected(model, table), weights=table.weights))

    def predict(self, X: Any) -> pd.DataFrame:
        """Each row's expected outcome, with a column for each arm. X needs no treatment.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        check_is_fitted(self)
        if self.estimator_ is None:
            raise HetmixError(
                "A model of a cohort, or of rows with an entry, has average effects only. To "
                "predict, fit OccurrenceRegressor, OccurrenceClassifier or OccurrenceCox."
            )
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
        lowest, highest = self._limits
        # Moving all arms together into the outcome's range keeps the effects.
        outcomes -= np.minimum(outcomes.min(1) - lowest, 0)[:, None]
        outcomes -= np.maximum(outcomes.max(1) - highest, 0)[:, None]
        outcomes = outcomes.clip(lowest, highest)
        labels = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(outcomes, labels, self.arms_)

    def _results(self, table: Table) -> pd.DataFrame:
        outcomes = self.predict(table)
        return outcomes.add_prefix("outcome_").join(_less_control(outcomes).add_prefix("effect_"))

    def predict_effect(self, X: Any) -> pd.DataFrame:
        """Each row's outcome under each other arm, less that under the control.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return _less_control(self.predict(X))


def _less_control(outcomes: pd.DataFrame) -> pd.DataFrame:
    return outcomes.iloc[:, 1:].sub(outcomes.iloc[:, 0], axis=0)


def _listed(names: Any) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)
