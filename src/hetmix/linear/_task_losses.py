"""How well classes, an order and a count each predict a target of few values, by one measure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from hetmix._table import (
    ClassOutcome,
    CountOutcome,
    OrdinalOutcome,
    Outcome,
    TrainingData,
    with_outcome,
)
from hetmix._utils import FloatVector
from hetmix.linear._additive import DEFAULT_PENALTY
from hetmix.linear._curves import smooth_space
from hetmix.linear._link import Search
from hetmix.linear._path import Path
from hetmix.linear._training import Training

# These models are only compared, so they are coarse: their bins, folds and steps along the path.
_N_BINS = 4
_N_FOLDS = 3
_STEP = 0.4
# The sizes of the negative binomial that are tried. The last is as good as Poisson's.
_SIZES = np.geomspace(0.05, 1e4, 25)


@dataclass(frozen=True)
class TaskLosses:
    """The mean of -log P(the observed value) over held-out rows, under each reading of the target.

    `nothing` is that of the classes' shares alone. `count` is infinite if the values are no counts.
    """

    nothing: float
    classes: float
    order: float
    count: float

    @classmethod
    def of(cls, rows: TrainingData, outcome: OrdinalOutcome, seed: int) -> "TaskLosses":
        """Cross-validate an additive model for each reading, on the same folds."""
        space = smooth_space(rows, _N_BINS)
        unordered = ClassOutcome(outcome.values, outcome.classes)
        splits = Training.of(*with_outcome(rows, unordered)).splits(_N_FOLDS, seed)

        def search(reading: Outcome) -> Search:
            training = Training.of(*with_outcome(rows, reading))
            training = training.with_loss("poisson") if reading.is_numeric else training
            path = Path(training, space, DEFAULT_PENALTY, splits, 0.01, 50)
            return Search(space, path, path.validate(path.strengths(_STEP), may_stop=True))

        classes = search(unordered)
        by_strength = classes.validation.losses
        losses = cls(
            by_strength[0], by_strength.min(), search(outcome).validation.losses.min(), np.inf
        )
        if outcome.classes.dtype.kind not in "iuf" or outcome.classes.min() < 0:
            return losses
        counts = outcome.classes[outcome.values] * 1.0
        poisson = search(CountOutcome(counts))
        weights = sum((test for _, test in classes.path.sides), np.zeros(len(counts)))
        tested = np.flatnonzero(weights)
        if not len(tested):
            return losses
        means = poisson.path.training.means(poisson.held_out_scores(tested))
        return replace(losses, count=_negative_binomial(counts[tested], means, weights[tested]))


def _negative_binomial(counts: FloatVector, means: FloatVector, weights: FloatVector) -> float:
    """The mean loss at the best dispersion."""
    sizes = _SIZES[:, None]
    logs = special.gammaln(counts + sizes) - special.gammaln(sizes) - special.gammaln(counts + 1)
    logs += special.xlogy(counts, means / (means + sizes)) - sizes * np.log1p(means / sizes)
    return float(-(logs @ weights).max() / weights.sum())
