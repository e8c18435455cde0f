"""Select the columns that predict the target, fit a predictor, and score both on held-out rows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.best_predictor import (
    BoostedCheck,
    boosted_check,
    boosted_trees,
    is_quick_to_compare,
    may_be_bettered,
    validated_if_better,
)
from hetmix._analysis.cross_validation import (
    CrossValidation,
    counts_to_try,
    cross_validate,
    new_model,
    ranked_features,
    supported_count,
)
from hetmix._analysis.drivers import Drivers, drivers_of
from hetmix._analysis.gauge import Gauge
from hetmix._analysis.job import Job
from hetmix._analysis.later_rows import LaterRows, later_rows, ordered_by
from hetmix._analysis.predictor import ExplainedPredictor, Predictor
from hetmix._checks import Finding, learnable_rows, likely_time, suspiciously_strong
from hetmix._evaluation import Evaluation, Ranking, ScoredRows, measures_for, with_intervals
from hetmix._schema import Schema, with_scales
from hetmix._space import features_of
from hetmix._stats import calibration_table, caps_for_tail
from hetmix._stream import Distribution
from hetmix._table import AmountOutcome, BinaryOutcome, DateGap, Study, rows_of, with_date_gaps
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, silenced, stage
from hetmix.plot import effect_frames
from hetmix.select import StructureSelector

# Selection and its score use a sample of this many rows, which keeps the main job quick.
_MAX_ROWS = 20_000
# Rare events carry the information, so the sample grows until it has this many, or this many cells.
_ENOUGH_EVENTS = 4000
_MAX_CELLS = 2_000_000
# The predictor is fitted to this many times the sample's rows. With 200,000 rows for a thousand
# weights, its error is within half a percent of what any number would give.
_REFITTED_PER_SAMPLED = 10
_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
# A threshold that flags more than this share of the rows sorts nothing out.
_MAX_FLAGGED = 0.9
# The first screen takes these from the folds, with no interval, so they skip the jackknife.
_SCORES = ("roc_auc", "pr_auc", "r2", "concordance", "deviance_explained")
# The model of all columns has the settings of `hetmix train`, not the report's coarser ones.
_AS_IN_TRAIN = {"n_bins": "auto", "interactions": "auto", "min_pair_gain": 0.0}


@dataclass(frozen=True)
class CappedScore:
    """The `score` with the target's `n_values` most extreme values capped, and the predictions."""

    n_values: int
    score: float


@dataclass(frozen=True)
class Prediction:
    """What predicts the target, and how well.

    `study` holds the rows that were scored, which may be a sample of `n_labelled`. In it, a binary
    event has the code 1, and `capped` is None unless the target has a long tail. `evidence` has a
    line for each selected column; a vector's columns are one of the `n_features`, and
    `n_significant` columns passed their own test. `effects` and `interactions` are those of
    `explained`, a model of the selected columns. That is the `predictor` too, unless one that
    `uses_all_columns` scores higher. `pair_gain` is what its pairs add to its score. The
    predictor is fitted again, to `n_refitted` rows, if the study is a sample.
    `gaps` are the differences between dates that were offered as columns. `later` is None unless
    the rows were split in time. A model of a number `multiplies` if it has a log link.

    With a predictor, `drivers` say how the target goes with its columns, and `evaluation` what its
    held-out predictions are worth. For a censored time, `top_tenth` has one line instead: the
    `risk` of the held-out rows that rank highest, and the `risk_of_all`.
    """

    schema: Schema
    study: Study
    n_labelled: int
    capped: CappedScore | None
    evidence: pd.DataFrame
    n_features: int
    n_significant: int
    stop_reason: str
    validation: CrossValidation
    effects: dict[str, pd.DataFrame]
    interactions: list[tuple[str, ...]]
    calibration: pd.DataFrame | None
    thresholds: pd.DataFrame | None
    predictor: Predictor | None
    multiplies: bool
    gaps: tuple[DateGap, ...]
    later: LaterRows | None
    uses_all_columns: bool
    n_predictor_features: int
    pair_gain: float
    boosted: BoostedCheck | None
    explained: ExplainedPredictor | None
    n_refitted: int | None = None
    drivers: Drivers | None = None
    evaluation: Evaluation | None = None
    top_tenth: pd.DataFrame | None = None

    @property
    def selected(self) -> list[str]:
        """The selected input columns, among them both dates of a selected gap."""
        return _input_columns(self.evidence["column"], self.gaps)

    @property
    def split(self) -> str:
        if self.later is not None:
            return "time"
        return "random" if self.schema.group is None else "group"

    @property
    def score(self) -> float:
        return float(self.validation.scores[:, -1].mean())

    @property
    def sd(self) -> float:
        """The standard deviation of the score between the folds."""
        return float(self.validation.scores[:, -1].std(ddof=1))

    def held_out(self) -> tuple[Study, FloatMatrix]:
        """The scored rows, without their columns, and their predictions.

        A split in time scores only the later rows.
        """
        rows = self.validation.tested
        study = replace(self.study, table=self.study.table.select([]))
        return study.take(rows), self.validation.predictions[-1][rows]

    def precision_recall_areas(self) -> tuple[float, float]:
        """For two classes, the mean held-out PR-AUC, and that of chance."""
        y = self.study.outcome.values
        weights = self.study.weights
        risks = self.validation.predictions[-1][:, 1]
        areas = [
            Ranking.of(risks[test], y[test]).average_precision(weights[test])
            for test in self.validation.tests
        ]
        tested = self.validation.tested
        return float(np.mean(areas)), float(np.average(y[tested], weights=weights[tested]))

    def rate_figures(self) -> tuple[float, float]:
        """For a count or an amount, the held-out D², and the predicted total over the true one."""
        tested, predicted = self.held_out()
        assert isinstance(tested.outcome, AmountOutcome)
        ratio = (
            tested.weights @ predicted[:, 0] / (tested.weights @ tested.outcome.values or np.nan)
        )
        return tested.outcome.deviance_explained(predicted, tested.weights), float(ratio)

    def summary(self) -> dict[str, Any]:
        outcome = self.study.outcome
        means = self.validation.scores.mean(0).tolist()
        by_count = dict(zip(map(str, self.validation.counts), means, strict=False))
        by_count[str(self.n_predictor_features)] = self.score
        del by_count["0"]
        figures = {
            "metric": outcome.metric_key,
            "score": self.score,
            "sd": self.sd,
            "chance": outcome.chance,
            "n_rows": self.study.n_rows,
            "split": self.split,
            "n_folds": len(self.validation.tests),
            "task": outcome.task,
            "n_capped": self.capped.n_values if self.capped else 0,
            "score_by_count": by_count if self.selected else {},
            "interactions": list(map(list, self.interactions)),
            "uses_all_columns": self.uses_all_columns,
            "n_fitted_rows": self.n_refitted or self.study.n_rows,
            "boosted_score": self.boosted and self.boosted.score,
        }
        if outcome.is_binary:
            figures["pr_auc"], figures["pr_auc_chance"] = self.precision_recall_areas()
        if self.capped is not None:
            figures["capped_score"] = self.capped.score
        if outcome.is_nonnegative:
            figures["deviance_explained"], figures["total_ratio"] = self.rate_figures()
        if self.later is not None:
            figures["same_period_score"] = self.later.same_period_score
            figures["naive_score"] = self.later.naive_score
        time = self.schema.time
        return {"selected": self.selected, "prediction": figures, "time": time}


def run(job: Job) -> Prediction | None:
    if job.schema.target is None:
        return None
    labelled = job.labelled[0]
    if job.schema.weight_kind == "frequency":
        labelled = labelled.spread_frequencies()[0]
    features = labelled.table.select(job.layout.features)
    study, findings = learnable_rows(replace(labelled, table=features))
    for finding in findings:
        job.warn(finding)
    if study is None:
        return None
    try:
        with silenced():
            prediction = _in_readers_terms(job, study, _predicted_for_its_use(job, study))
    except HetmixError as error:
        job.warn(Finding("no prediction", figures={"error": error}))
        return None
    for finding in _doubts(prediction, job.seed):
        job.warn(finding)
    return prediction


def _predicted_for_its_use(job: Job, study: Study) -> Prediction:
    """Unasked, the rows are split in time by a date that sorts them, or that the model uses."""
    if job.schema.time is not None or job.schema.treatment is not None:
        return _refitted(job, study, _predicted(job, study, job.schema.time is not None))
    at_random = None
    time = likely_time(study.table)
    if time is None:
        at_random = _predicted(job, study)
        time = likely_time(study.table, list(at_random.evidence["column"]))
    if time is not None:
        layout = replace(job.layout, schema=replace(job.layout.schema, time=time))
        in_time = replace(job, schema=replace(job.schema, time=time), layout=layout)
        ordered = ordered_by(study, time)
        with suppress(HetmixError):  # too few of its periods can be scored
            return _refitted(in_time, ordered, _predicted(in_time, ordered))
    return _refitted(job, study, at_random or _predicted(job, study))


def _refitted(job: Job, labelled: Study, prediction: Prediction) -> Prediction:
    """If the scores come from a sample, the predictor is fitted to more rows, as by `hetmix train`.

    More rows support more columns than the sample did, so it gets all, unless they are very many.
    """
    if prediction.predictor is None or prediction.study.n_rows == labelled.n_rows:
        return prediction
    takes_all = is_quick_to_compare(labelled, job.layout)
    names = job.layout.features if takes_all else prediction.selected
    fitted = labelled.sample(_REFITTED_PER_SAMPLED * prediction.study.n_rows, job.seed)
    with stage("Fitting the predictor"):
        predictor = _fitted(job, fitted, names, **_AS_IN_TRAIN)
    return replace(prediction, predictor=predictor, n_refitted=fitted.n_rows)


def _predicted(job: Job, labelled: Study, is_time_given: bool = False) -> Prediction:
    as_given = labelled.sample(_sample_size(labelled), job.seed)
    study = _with_event_last(as_given)
    outcome = study.outcome
    rows, gaps = with_date_gaps(job.training_rows(study.table))
    study = replace(study, table=rows.tables.whole())
    layout = rows.layout
    with stage("Selecting columns"):
        selector = StructureSelector(n_resamples=0, random_state=job.seed).fit(rows, outcome)
    ranked = ranked_features(selector, layout)
    selected = list(selector.order_)
    n_features = len(features_of(layout.select(selected)))

    # With no column selected, this fit only sets the penalty for the folds.
    runners_up = list(chain(*ranked[: counts_to_try(outcome, layout, 0)[-1]]))
    model = _fitted(job, as_given, _input_columns(selected or runners_up, gaps))
    validation = cross_validate(study, rows, selector, model, job.seed)
    n_supported = supported_count(study, validation, n_features)
    if n_supported > n_features:
        n_features = n_supported
        selected = list(chain(*ranked[:n_supported]))
        model = _fitted(job, as_given, _input_columns(selected, gaps), interactions=0)
        validation = validation.with_count(n_supported)

    means = validation.scores.mean(0)
    pair_gain = float(means[-1] - means[validation.counts.index(n_features)])

    predictor = model if selected else None
    boosted = None
    if selected and is_quick_to_compare(study, job.layout):
        trees = boosted_trees(study, rows, validation, job.seed)
        if may_be_bettered(study, model, boosted_check(study, validation, trees)):
            of_all = _fitted(job, as_given, job.layout.features, **_AS_IN_TRAIN)
            better = validated_if_better(study, job.layout, validation, of_all)
            if better is not None:
                predictor = of_all
                validation = better
        boosted = boosted_check(study, validation, trees)

    uses_all_columns = predictor is not None and predictor is not model
    explained: ExplainedPredictor = model
    tested = study.take(validation.tested)
    predicted = validation.predictions[-1][validation.tested]
    calibration = None
    if not outcome.is_censored:
        calibration = calibration_table(predicted, tested.outcome.values, tested.weights)
    later = None
    if study.table.times is not None:
        later = later_rows(study, job.layout, validation, predictor, is_time_given, job.seed)
    return Prediction(
        schema=job.schema,
        study=study,
        n_labelled=labelled.n_rows,
        capped=_capped_score(study, validation),
        evidence=selector.evidence_.loc[selected].reset_index(),
        n_features=n_features,
        n_significant=len(selector.order_),
        stop_reason=selector.stop_reason_,
        validation=validation,
        effects=effect_frames(explained) if selected else {},
        interactions=explained.interactions_ if selected else [],
        calibration=calibration,
        thresholds=_thresholds(tested, predicted[:, 1]) if outcome.is_binary else None,
        predictor=predictor,
        multiplies=outcome.is_numeric and model.loss_ != "squared",
        gaps=gaps,
        later=later,
        uses_all_columns=uses_all_columns,
        n_predictor_features=len(features_of(job.layout)) if uses_all_columns else n_features,
        pair_gain=pair_gain,
        boosted=boosted,
        explained=explained if selected else None,
    )


def _sample_size(study: Study) -> int:
    for_events = min(_ENOUGH_EVENTS / study.event_share, _MAX_CELLS / len(study.table.columns))
    return max(_MAX_ROWS, int(round(for_events, -4)))


def _in_readers_terms(job: Job, labelled: Study, prediction: Prediction) -> Prediction:
    """The prediction with its figures in the target's units. A trial's page shows none."""
    if prediction.explained is None or "treatment" in job.results:
        return prediction
    gauge = Gauge.of(labelled, job.schema.horizon, has_log_link=prediction.multiplies)
    drivers = drivers_of(
        prediction.explained, prediction.effects, labelled, gauge, job.layout, prediction.gaps
    )
    tested, predicted = prediction.held_out()
    if tested.outcome.is_censored:
        return replace(prediction, drivers=drivers, top_tenth=_top_tenth(tested, predicted, gauge))
    scored = ScoredRows(tested, predicted, job.schema.weight_kind == "frequency")
    headline = measures_for(tested.outcome).headline(scored)
    measures = with_intervals([one for one in headline if one.name not in _SCORES], scored)
    if prediction.later is not None and tested.outcome.is_numeric:
        measures.loc["mae_of_mean"] = [prediction.later.naive_error, np.nan, np.nan]
    return replace(prediction, drivers=drivers, evaluation=Evaluation(scored, measures, []))


def _top_tenth(tested: Study, predicted: FloatMatrix, gauge: Gauge) -> pd.DataFrame:
    """The observed risk of the rows with the highest hazards. Tied rows go in together."""
    ranking = Ranking.of(predicted[:, 0], tested.outcome.values["event"])
    shares = np.bincount(ranking.ranks, tested.weights).cumsum() / tested.weights.sum()
    last_rank = np.searchsorted(shares, 0.1 - 1e-9)
    top = tested.take(np.flatnonzero(ranking.ranks <= last_rank))
    risks = {"risk": gauge.observed(top), "risk_of_all": gauge.observed(tested)}
    return pd.DataFrame({**risks, "share": shares[last_rank], "n_people": top.n_people()}).dropna()


def _input_columns(names: Iterable[str], gaps: Sequence[DateGap]) -> list[str]:
    dates = {gap.column.name: gap.dates for gap in gaps}
    return list(dict.fromkeys(chain(*(dates.get(name, (name,)) for name in names))))


def _capped_score(study: Study, validation: CrossValidation) -> CappedScore | None:
    """The score without the target's long tail, if it has one, whose few rows decide the R²."""
    y = study.outcome.values
    caps = study.outcome.is_numeric and caps_for_tail(Distribution.of(y, study.table.weights))
    if not caps:
        return None
    capped = Study(study.table.select([]), replace(study.outcome, values=caps(y)))
    predicted = caps(validation.predictions[-1])
    scores = [capped.take(test).score(predicted[test]) for test in validation.tests]
    return CappedScore(int((caps(y) != y).sum()), float(np.mean(scores)))


def _with_event_last(study: Study) -> Study:
    outcome = study.outcome
    if isinstance(outcome, BinaryOutcome) and outcome.positive == 0:
        return replace(study, outcome=outcome.with_classes(np.array([1, 0])))
    return study


def _fitted(job: Job, study: Study, names: Sequence[str], **settings: Any) -> Any:
    """A model of the named columns. Its parameters say so, so that a clone refits alike."""
    outcome = study.outcome
    schema = replace(job.layout.schema, task=outcome.task)
    if outcome.has_classes:
        event = outcome.classes.tolist()[outcome.positive] if outcome.is_binary else None
        schema = replace(schema, positive_class=event)
    rows = rows_of(replace(job.layout, schema=schema), study.table.select(names))
    unused = dict.fromkeys((name for name in job.layout.features if name not in names), "ignore")
    model = new_model(outcome, rows, job.seed, schema=with_scales(schema, unused), **settings)
    return model.fit(rows, outcome)


def _thresholds(study: Study, risks: FloatVector) -> pd.DataFrame:
    """The share of rows flagged, the precision and the recall, from each round probability on."""
    y = study.outcome.values
    lines = []
    for threshold in _THRESHOLDS:
        flagged = study.weights * (risks >= threshold)
        share = flagged.sum() / study.weights.sum()
        if 0 < share < _MAX_FLAGGED:
            hits = flagged @ y
            lines.append([threshold, share, hits / flagged.sum(), hits / (study.weights @ y)])
    return pd.DataFrame(lines, columns=["threshold", "flagged", "precision", "recall"])


def _doubts(prediction: Prediction, seed: int) -> list[Finding]:
    """Columns that predict too well, and a score that is hardly above chance."""
    if not prediction.selected:
        return [Finding("no better than chance")]
    schema = prediction.schema
    vouched = (*schema.keep, *schema.baseline, schema.treatment, schema.time)
    table = prediction.study.table.select([n for n in prediction.selected if n not in vouched])
    findings = suspiciously_strong(replace(prediction.study, table=table).without_times(), seed)
    error = prediction.sd / np.sqrt(len(prediction.validation.tests))
    if prediction.score - prediction.study.outcome.chance <= 2 * error:
        findings.append(Finding("barely predicted"))
    return findings
