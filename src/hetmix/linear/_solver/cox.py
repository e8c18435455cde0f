"""Cox's partial likelihood, with Efron's rule for ties. It is not a sum over rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hetmix._table import CensoredOutcome, RiskSets
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.losses import Loss, loss_of
from hetmix.linear._solver.objectives import Point, RowObjective

# The Hessian treats the risk set as fixed within each of this many periods.
_N_PERIODS = 8


@dataclass(frozen=True)
class Cox(Loss):
    """Σ_t Σ_l<d log(Σ_at risk e^η - l/d Σ_events e^η) - Σ_events η, with d events at time t.

    A row's loss depends on who else is at risk, so the loss holds the rows' `weights`.
    """

    sets: RiskSets
    weights: FloatVector

    def best_constant(self, weights: FloatVector) -> FloatVector:
        return np.zeros(1)

    def evaluate(self, eta: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
        """Each row's loss, and its derivative: the row's expected less its observed events."""
        sets = self.sets
        rows, times, tie_fractions, share = self._ties
        scores = np.maximum(eta[:, 0] - eta.max(), -600)
        risks = np.exp(scores)
        sums = self._risk_sums(risks)
        n_times = len(sets.times)
        every, tie_correction = (
            np.bincount(times, share * part / sums, n_times) for part in (1, tie_fractions)
        )
        losses = np.zeros(len(risks))
        losses[rows] = np.log(sums) * share / self.weights[rows] - scores[rows]
        expected = risks * (sets.accumulated(every) - sets.at_event(tie_correction))
        return losses, (expected - sets.is_event)[:, None]

    def curvature(self, slopes: FloatMatrix) -> FloatVector:
        return np.asarray(np.maximum(slopes[:, 0] + self.sets.is_event, 0))

    def hazards(self, eta: FloatVector) -> FloatVector:
        """The increment of the baseline cumulative hazard (η = 0) at each event time."""
        _, times, _, share = self._ties
        steps = share / self._risk_sums(np.exp(eta))
        return np.bincount(times, steps, len(self.sets.times)) * 1.0

    def risk_set_means(self, eta: FloatVector, X: FloatMatrix) -> tuple[IntVector, FloatMatrix]:
        """The event rows in time order, and the risk-weighted mean of X in each one's risk set."""
        risks = np.exp(np.maximum(eta - eta.max(), -600))
        rows = self._ties[0]
        sums = np.array([self._denominators(risks * column) for column in X.T])
        return rows, (sums.reshape(X.shape[1], len(rows)) / self._risk_sums(risks)).T

    @property
    def event_weights(self) -> FloatVector:
        """For each event in time order, the mean weight of the events at its time."""
        return self._ties[3]

    def score_residuals(self, eta: FloatVector, x: FloatVector) -> FloatVector:
        """Each row's part of the score for the weight of x (Therneau and Grambsch 2000, 4.5)."""
        sets = self.sets
        _, times, tie_fractions, share = self._ties
        n_times = len(sets.times)
        risks = np.exp(np.maximum(eta - eta.max(), -600))
        sums = self._risk_sums(risks)
        means = self._denominators(risks * x) / sums

        def while_at_risk(steps: FloatVector) -> FloatVector:
            """Each row's sum of `steps` while it is at risk, with Efron's correction."""
            every = sets.accumulated(np.bincount(times, steps, n_times))
            return every - sets.at_event(np.bincount(times, steps * tie_fractions, n_times))

        hazards = share / sums
        expected = risks * (x * while_at_risk(hazards) - while_at_risk(hazards * means))
        centres = np.bincount(times, means, n_times) / np.bincount(times, None, n_times).clip(1)
        return np.asarray(x * sets.is_event - sets.at_event(centres) - expected)

    def _risk_sums(self, risks: FloatVector) -> FloatVector:
        """The `_denominators` of positive risks, which stay positive under late entry."""
        sums = self._denominators(risks)
        if self.sets.start is None:
            return sums
        # Late rows are subtracted from a running sum, which rounding can take below the events'.
        _, times, tie_fractions, _ = self._ties
        return np.maximum(sums, (1 - tie_fractions) * self.sets.events(risks * self.weights)[times])

    def _denominators(self, risks: FloatVector) -> FloatVector:
        """For each event, the sum of `risks` over its risk set, with Efron's correction."""
        _, times, tie_fractions, _ = self._ties
        risks = risks * self.weights
        return np.asarray(
            self.sets.at_risk(risks)[times] - tie_fractions * self.sets.events(risks)[times]
        )

    @cached_property
    def _ties(self) -> tuple[IntVector, IntVector, FloatVector, FloatVector]:
        """For each event: its row, its time, its l/d, and the mean weight of its ties."""
        rows = np.flatnonzero(self.sets.is_event & (self.weights > 0))
        rows = rows[np.argsort(self.sets.reach[rows], kind="stable")]
        times = self.sets.reach[rows] - 1
        n_tied = np.bincount(times)[times]
        before = np.searchsorted(times, times)
        share = self.sets.events(self.weights)[times] / n_tied
        return rows, times, (np.arange(len(rows)) - before) / n_tied, share


@loss_of.register
def _(outcome: CensoredOutcome) -> Loss:
    return Cox(RiskSets.of(outcome.values), np.ones(len(outcome.values)))


class CoxObjective(RowObjective):
    """The mean negative log partial likelihood. The intercept stays at 0.

    The held-out loss is what the test rows add to that of the training rows, so that they are
    compared with whole risk sets (Verweij and van Houwelingen 1993).
    """

    def __init__(
        self, design: Design, loss: Cox, weights: FloatVector, test_weights: Any = None
    ) -> None:
        # The solver expects a loss of at least 0, which it is if no weight is below 1.
        self._cox = Cox(loss.sets, weights / weights[weights > 0].min())
        super().__init__(design, self._cox, weights, test_weights)
        if self.test_weight:
            self._both = Cox(loss.sets, (weights + test_weights) / weights[weights > 0].min())
            self._shares = (weights + test_weights) / self.test_weight, weights / self.test_weight

    def at(self, theta: FloatMatrix) -> Point:
        eta = self.design.times(theta)
        losses, slopes = self._cox.evaluate(eta)
        gradient = self.design.transposed_times(slopes * self.weights[:, None])
        gradient[0] = 0
        value = float(self.weights @ losses)
        held_out = 0.0
        if self.test_weight:
            both, train_shares = self._shares
            held_out = float(both @ self._both.evaluate(eta)[0] - train_shares @ losses)
        return Point(theta, value, gradient, held_out, slopes)

    def hessian(self, point: Point, rows: IntVector) -> FloatMatrix:
        """A close upper bound on the Hessian: that of a model with a free hazard per period."""
        sets = self._cox.sets
        eta = self.design.times(point.theta)[:, 0]
        eta = np.maximum(eta - eta.max(), -600)
        events = np.cumsum(sets.events(self.weights))
        hazard = np.append(0, self._cox.hazards(eta).cumsum())
        cuts = np.searchsorted(events, events[-1] * np.arange(1, _N_PERIODS) / _N_PERIODS)
        expected = self._cox.curvature(point.slopes)
        on_entry = 0 if sets.start is None else hazard[sets.start][:, None]
        until = np.clip(np.exp(eta)[:, None] * (hazard[cuts] - on_entry), 0, expected[:, None])
        periods = np.diff(until, prepend=0, append=expected[:, None]) * self.weights[:, None]
        sums = self.design.transposed_times(periods)[rows]
        hessian = super().hessian(point, rows) - sums / np.maximum(sums[0], 1e-300) @ sums.T
        hessian[0] = 0
        hessian[:, 0] = 0
        hessian[0, 0] = 1
        return np.asarray(hessian)
