"""Follow a greedy search, and find where to stop by scoring its prefixes on held-out rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, track
from hetmix.select._base import reached
from hetmix.select._fuzzy.criteria import Steps
from hetmix.select._fuzzy.relations import Relations
from hetmix.select._fuzzy.sums import row_sums

# Shrinkage: with this many neighbours, a prediction moves by half of the change among them.
_PRIOR_ROWS = 10.0
# The search ends after this many features in a row that do not improve the score.
_PATIENCE = 2
# The ranking has seen the held-out rows, so one standard error would let noise in.
_STANDARD_ERRORS = 2.0


class Scorer:
    """The log score of predicting `targets` from each row's neighbours in the other folds.

    Where the targets are the features themselves, a feature counts only until it is chosen.
    """

    def __init__(
        self, relations: Relations, targets: Relations, folds: IntVector, *, are_features: bool
    ) -> None:
        # Under Wang's relation every row is a near neighbour, so only full matches are used.
        self._relations = replace(relations.joined(targets), top=1, groups=folds)
        self._targets = range(relations.n_features, self._relations.n_features)
        self._are_features = are_features
        n_neighbors, self._agreement = self._neighbors([])
        self._probabilities = (n_neighbors * self._agreement + 0.5) / (n_neighbors + 1)
        self._scores = np.zeros(relations.n_rows)

    def extend(self, chosen: list[int]) -> FloatVector:
        """Each row's score, in bits above that of no feature, once `chosen` has grown by one.

        The prediction moves by what the new feature changes among the neighbours, and the less
        the fewer they are. So a feature that changes nothing scores nothing.
        """
        n_neighbors, agreement = self._neighbors(chosen)
        trust = n_neighbors / (n_neighbors + _PRIOR_ROWS)
        before = self._probabilities
        moved = np.maximum(before + trust * (agreement - self._agreement), (1 - trust) * before)
        self._probabilities = np.clip(moved, 1e-30, 1)
        self._agreement = agreement
        change = np.log2(self._probabilities / before)
        if self._are_features:
            change[:, chosen] = 0
        self._scores = self._scores + change.mean(1, dtype=np.float64)
        return self._scores

    def _neighbors(self, chosen: list[int]) -> tuple[FloatMatrix, FloatMatrix]:
        """Each row's number of neighbours, and the share of them that agree in each target."""
        others = np.maximum(row_sums(self._relations, chosen, self._targets)[..., 0] - 1, 0)
        return others[:, :1], others[:, 1:] / np.maximum(others[:, :1], 1e-6)


@dataclass
class GreedyPath:
    """Features in order of choice, with the gain and the held-out score after each."""

    features: list[int] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    n_chosen: int = 0
    reason: str = "No feature is left."

    @property
    def score(self) -> float:
        return self.scores[self.n_chosen - 1]


def follow_to_count(steps: Steps, wanted: int, scorer: Scorer | None) -> GreedyPath:
    """The path of the first `wanted` steps, scored if there is a scorer."""
    path = GreedyPath(n_chosen=wanted)
    for _ in track(range(wanted), "Choosing columns", wanted):
        feature, gain = next(steps)
        path.features.append(feature)
        path.gains.append(gain)
        if scorer is not None:
            path.scores.append(float(scorer.extend(path.features).mean()))
    path.reason = reached(wanted)
    n_idle = sum(gain <= 0 for gain in path.gains)
    if n_idle:
        path.reason += f" {n_idle} of them brought no gain."
    return path


def follow_to_best(steps: Steps, least: int, scorer: Scorer) -> GreedyPath:
    """Keep the last prefix, of `least` features or more, that clearly beats the best before it."""
    path = GreedyPath()
    best = np.zeros(0)
    for feature, gain in track(steps, "Choosing columns", None):
        if gain <= 0 and len(path.features) >= least:
            path.reason = "No other feature brings a gain."
            break
        path.features.append(feature)
        path.gains.append(gain)
        scores = scorer.extend(path.features)
        path.scores.append(float(scores.mean()))
        if len(path.features) <= least or _is_clear(scores - best):
            path.n_chosen = len(path.features)
            best = scores
        elif len(path.features) - path.n_chosen >= _PATIENCE:
            break
    if len(path.features) > path.n_chosen:
        path.reason = "More features do not clearly improve the cross-validated score."
    return path


def _is_clear(improvements: FloatVector) -> bool:
    """Whether the mean improvement exceeds `_STANDARD_ERRORS` standard errors."""
    error = improvements.std() / np.sqrt(len(improvements))
    return bool(improvements.mean() > _STANDARD_ERRORS * error + 1e-6)
