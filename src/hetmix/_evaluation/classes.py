"""The measures of predicted classes."""

import numpy as np
from scipy import special

from hetmix._evaluation.measure import Measure, Range, mean_of
from hetmix._evaluation.ranking import Ranking, top_measures
from hetmix._evaluation.reading import ScoredRows
from hetmix._evaluation.recalibration import glm_calibration, logistic
from hetmix._table import MIN_PEOPLE
from hetmix._utils import BoolArray, FloatVector

# Probabilities are kept this far from 0 and 1, so that their logs are finite.
_LEAST_PROBABILITY = 1e-12


def headline(rows: ScoredRows) -> list[Measure]:
    """The ROC-AUC, and then the PR-AUC of two classes or the accuracy of more."""
    y = rows.study.outcome.values
    present = np.unique(y)
    n_rarest = min(rows.n_trials(y == code) for code in present)
    if rows.study.outcome.is_binary:
        ranking = Ranking.of(rows.predicted[:, 1], y)
        return [
            Measure("roc_auc", ranking.roc_auc, Range.SHARE, n_rarest),
            Measure("pr_auc", ranking.average_precision, Range.SHARE, n_rarest),
            mean_of("observed_share", ranking.y, Range.SHARE, rows.n_trials()),
            *top_measures(ranking, rows, has_precision=True),
        ]
    rankings = [Ranking.of(rows.predicted[:, code], y == code) for code in present]

    def mean_auc(weights: FloatVector) -> float:
        areas = np.array([ranking.roc_auc(weights) for ranking in rankings])
        is_defined = ~np.isnan(areas)  # a jackknife replicate may lack a rare class
        return float(areas[is_defined].sum() / is_defined.sum())

    return [Measure("roc_auc", mean_auc, Range.SHARE, n_rarest), *accuracies(rows)]


def details(rows: ScoredRows) -> list[Measure]:
    """The errors beside those of the classes' shares, and the calibration."""
    y = rows.study.outcome.values
    predicted = rows.predicted
    is_binary = rows.study.outcome.is_binary
    of_truth = predicted[np.arange(len(y)), y]
    losses = -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))
    # By convention, the Brier score of two classes counts only one of them.
    n_counted = 2 if is_binary else 1
    squares = ((predicted**2).sum(1) - 2 * of_truth + 1) / n_counted

    def shares(weights: FloatVector) -> FloatVector:
        return np.asarray(np.bincount(y, weights) / weights.sum())

    measures = [
        *(accuracies(rows) if is_binary else ()),
        mean_of("log_loss", losses, Range.POSITIVE),
        Measure("log_loss_of_mean", lambda w: special.entr(shares(w)).sum(), Range.POSITIVE),
        mean_of("brier", squares, Range.POSITIVE),
        Measure(
            "brier_of_mean", lambda w: (1 - (shares(w) ** 2).sum()) / n_counted, Range.POSITIVE
        ),
    ]
    chances = predicted[:, 1] if is_binary else predicted.max(1)
    happened = y if is_binary else predicted.argmax(1) == y
    log_odds = special.logit(chances.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    measures += glm_calibration(logistic, log_odds, happened, rows.study.weights, np.zeros(len(y)))
    if is_binary:
        measures.append(mean_of("predicted_share", chances, Range.SHARE))
    return measures


def at_threshold(rows: ScoredRows, threshold: float) -> list[Measure]:
    """What follows if rows are flagged from this probability on."""
    is_event = rows.study.outcome.values == 1
    is_flagged = rows.predicted[:, 1] >= threshold

    def share(name: str, is_hit: BoolArray, among: BoolArray) -> Measure:
        is_shown = rows.study.n_people(among) >= MIN_PEOPLE
        hits = (is_hit & among) * 1.0

        def value(weights: FloatVector) -> float:
            return float(weights @ hits / (weights @ among)) if is_shown else np.nan

        return Measure(name, value, Range.SHARE, rows.n_trials(among))

    return [
        share("flagged", is_flagged, np.ones_like(is_event)),
        share("precision", is_event, is_flagged),
        share("recall", is_flagged, is_event),
        share("specificity", ~is_flagged, ~is_event),
    ]


def accuracies(rows: ScoredRows) -> list[Measure]:
    """How often the likeliest class is right, and how often the commonest one is."""
    y = rows.study.outcome.values
    commonest = np.bincount(y, rows.study.weights).argmax()
    n_trials = rows.n_trials()
    return [
        mean_of("accuracy", (rows.predicted.argmax(1) == y) * 1.0, Range.SHARE, n_trials),
        mean_of("accuracy_of_mean", (y == commonest) * 1.0, Range.SHARE, n_trials),
    ]
