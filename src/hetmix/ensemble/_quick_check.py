"""Boosted trees alone, as a quick check of what an additive model leaves unexplained."""

from dataclasses import replace

import numpy as np

from hetmix._table import Outcome, Splits, Study, TrainingData, with_outcome
from hetmix._utils import FloatMatrix
from hetmix.ensemble._boosting import quick_held_out
from hetmix.ensemble._features import FeatureSet
from hetmix.ensemble._links import link_for
from hetmix.ensemble._members import SharedFolds
from hetmix.linear import Training, with_word_scores


def boosted_predictions(
    rows: TrainingData, outcome: Outcome, splits: Splits, seed: int
) -> list[FloatMatrix]:
    """For each split's test rows, a probability for each class or one column of numbers.

    The test rows choose the number of trees. It is a `HetmixError` if LightGBM does not load.
    """
    rows, outcome = with_outcome(rows, outcome)
    training = Training.of(with_word_scores(rows, outcome, seed), outcome)
    table = training.rows.tables.whole()
    link = link_for(training, outcome.is_nonnegative and training.centre > 0)
    features = FeatureSet.of(training.rows, (), seed)
    folds = SharedFolds(
        study=Study(table, replace(outcome, values=table.outcome, exposure=None)),
        splits=splits,
        link=link,
        targets=link.targets(table.outcome),
        features=features(table),
        n_levels=features.n_levels,
        importances=np.zeros(0),
        additive=np.zeros((0, 0)),
        additive_by_split=(),
        seed=seed,
    )
    exposure = np.ones(table.n_rows) if outcome.exposure is None else outcome.exposure
    return [
        link.predictions(scores) * exposure[test, None]
        for scores, (_, test) in zip(quick_held_out(folds), splits, strict=True)
    ]
