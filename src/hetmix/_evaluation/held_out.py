"""Score the way a model is fitted: fit it again on some rows, and test it on the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from hetmix._evaluation.evaluation import Evaluation, measures_for
from hetmix._evaluation.measure import with_intervals
from hetmix._evaluation.reading import labelled_rows, predictions, scored_rows
from hetmix._parse import Frame
from hetmix._stream import Whole
from hetmix._table import Study, labelled_frames
from hetmix._utils import IntVector, sampled_positions, silenced, track

_N_FOLDS = 5
# No further fold is fitted once this many units are tested. An accuracy is then within 3 points.
_ENOUGH_TESTED = 1_000
# Nor is one fitted after this many rows have been, in all. Both limits keep the score cheap.
_MAX_REFITTED = 50_000
_MAX_TESTED = 50_000
# A refit takes a sample of this many rows, as `analyze` does, or more if events are rare.
_MAX_FITTED = 20_000
_MIN_FITTED_EVENTS = 1_000


@dataclass(frozen=True)
class HeldOutScore:
    """The headline measures. `n_sampled` counts a refit's rows, if they were only a sample."""

    evaluation: Evaluation
    n_sampled: int | None


def held_out_score(model: Any, frame: Frame, seed: int, *, is_slow: bool = False) -> HeldOutScore:
    """The score of clones of a fitted model, each on the rows of `frame` that it has not seen.

    A model that `is_slow` is fitted again only once.
    """
    schema = model.schema_
    with silenced():
        study, positions, _ = labelled_rows(model, frame, frame, schema)
    if schema.weight_kind == "frequency":
        study, lines = study.spread_frequencies()
        positions = positions[lines]
    n_fitted = max(_MAX_FITTED, int(_MIN_FITTED_EVENTS / study.event_share))
    splits = _splits(study, seed)[: 1 if is_slow else None]
    tests = []
    predicted = []
    for train, test in track(splits, "Scoring on held-out rows", len(splits)):
        fitted = _sampled(train, n_fitted, seed)
        X, y = labelled_frames(Whole(frame.take(positions[fitted])), schema)
        weights = None if study.table.weights is None else study.weights[fitted]
        tests.append(_sampled(test, _MAX_TESTED, seed))
        with silenced():
            refitted = clone(model).fit(X, y, sample_weight=weights)
            unseen = frame.take(positions[tests[-1]])
            predicted.append(predictions(refitted, unseen, study.outcome.classes))
    scored = scored_rows(model, study.take(np.concatenate(tests)), np.vstack(predicted), schema)
    measures = with_intervals(measures_for(study.outcome).headline(scored), scored)
    is_sampled = len(splits[0][0]) > n_fitted
    return HeldOutScore(Evaluation(scored, measures, []), n_fitted if is_sampled else None)


def _splits(study: Study, seed: int) -> list[tuple[IntVector, IntVector]]:
    """As many of the study's splits as a score needs, those with the most training rows first."""
    splits = sorted(study.splits(_N_FOLDS, seed), key=lambda split: -len(split[0]))
    units = study.units
    n_tested = np.cumsum([np.count_nonzero(np.bincount(units[test])) for _, test in splits])
    worth = min(1, 5 * study.event_share)  # a row tells less if events are rare
    is_needed = np.append(0, n_tested[:-1]) * worth < _ENOUGH_TESTED
    n_rows_fitted = np.cumsum([len(train) for train, _ in splits])
    is_affordable = np.append(0, n_rows_fitted[:-1]) < _MAX_REFITTED
    return splits[: np.count_nonzero(is_needed & is_affordable)]


def _sampled(rows: IntVector, size: int, seed: int) -> IntVector:
    return rows if len(rows) <= size else rows[sampled_positions(len(rows), size, seed)]
