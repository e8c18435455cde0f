"""Fit a penalty along falling strengths, and choose one by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hetmix._space import Space
from hetmix._table import Folds, Splits
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    check_real,
    in_threads,
    track,
    warn,
)
from hetmix.linear._penalties import Penalty
from hetmix.linear._solver.newton import Solver, Terms
from hetmix.linear._solver.norms import GroupNorm
from hetmix.linear._structure import Structure, is_list
from hetmix.linear._training import Training

# The path ends at this share of the least strength that keeps no column, times `Terms.unit`.
_MIN_ALPHA_RATIO = 1e-4
# The folds' tolerance: enough to compare held-out losses, and to start the next fit from.
_FOLD_TOLERANCE = 0.01
# Early stopping looks at the improvement over this many strengths.
_PATIENCE = 2
# It stops if that is below this share of the total improvement, and below ten times this share of
# the loss.
_MIN_GAIN = 3e-3
# From this many rows times columns, the folds run in threads and the path stops sooner.
_CELLS_WORTH_THREADS = 200_000


def check_solver(penalty: Any, tol: Any, max_iter: Any) -> None:
    if not isinstance(penalty, Penalty | None):
        raise HetmixError(
            f"penalty must be one of hetmix.linear's, such as GroupPenalty(), not {penalty!r}."
        )
    check_real("tol", tol, 0, 1, above=True)
    check_int("max_iter", max_iter, 1)


def given_strengths(alpha: Any) -> FloatVector | None:
    """`alpha` as falling strengths, or None for "auto"."""
    if isinstance(alpha, str) and alpha == "auto":
        return None
    values = list(alpha) if is_list(alpha) and len(alpha) else [alpha]
    for value in values:
        check_real('alpha, unless it is "auto" or a list of strengths,', value, 0)
    return np.unique(np.array(values, dtype=np.float64))[::-1]


def _should_stop(losses: FloatVector, *, is_large: bool) -> bool:
    """Whether the held-out losses along the path have stopped improving."""
    # Below the best strength many noise columns enter, and a step costs more than all before it.
    if is_large and len(losses) > _PATIENCE and losses[-1] > losses[-2] == losses.min() < losses[0]:
        return True
    if len(losses) <= 2 * _PATIENCE:
        return False
    best = np.minimum.accumulate(losses)
    recent_gain = best[-1 - _PATIENCE] - best[-1]
    total_gain = best[0] - best[-1]
    return bool(recent_gain <= _MIN_GAIN * min(total_gain, 10 * abs(best[-1])))


@dataclass(frozen=True)
class Validation:
    """For each strength tried, the mean held-out loss and its standard error over the folds.

    A numeric target counts in its standard deviations.
    """

    alphas: FloatVector
    losses: FloatVector
    errors: FloatVector

    def best(self, n_errors: float = 0) -> float:
        """The largest strength whose loss is within some standard errors of the least."""
        least = self.losses.argmin()
        allowed = self.losses[least] + n_errors * self.errors[least] + 1e-12
        return float(self.alphas[np.argmax(self.losses <= allowed)])


class Path:
    """A penalised problem on all rows and in folds. Strengths and weights are in y's units."""

    def __init__(
        self,
        training: Training,
        space: Space,
        penalty: Penalty,
        splits: Splits | Folds,
        tol: float,
        max_iter: int,
    ) -> None:
        self.training = training
        self._space = space
        self._penalty = penalty
        self._splits = splits
        nothing = GroupNorm(np.zeros(0, np.intp), np.zeros(1, np.intp), np.zeros(0))
        terms = penalty._terms(Structure(training.rows, space)) if space.width else Terms(nothing)
        whole, *folds = training.objectives(space, splits)
        if splits and not folds:
            warn(
                "No split has test rows whose class is also among its training rows, with a weight "
                "above 0, so the strongest penalty is used. Give alpha, or another cv or group."
            )
        self.solver = Solver(whole, terms, tol, max_iter)
        self._folds = [Solver(fold, terms, max(tol, _FOLD_TOLERANCE), max_iter) for fold in folds]
        self._starts: dict[float, FloatMatrix] = {}
        # At each strength that was validated, the folds' θ in the loss's units.
        self.in_folds: dict[float, list[FloatMatrix]] = {}
        self._is_large = training.rows.count.n_rows * len(space.blocks) >= _CELLS_WORTH_THREADS

    @cached_property
    def sides(self) -> list[tuple[FloatVector, FloatVector]]:
        """The weights of each fold's training and test rows, which must be in memory."""
        assert not isinstance(self._splits, Folds)
        return self.training.sides(self._splits)

    def strengths(self, ratio: float) -> FloatVector:
        """From the least strength that keeps no column, each `ratio` times the one before."""
        depth = np.log(_MIN_ALPHA_RATIO * self.solver.terms.unit)
        n_steps = int(depth / np.log(ratio)) if self.solver.alpha_max > 1e-12 else 0
        return np.asarray(self._largest * ratio ** np.arange(n_steps + 1))

    @property
    def _largest(self) -> float:
        return self.solver.alpha_max * self.training.scale

    def validate(self, alphas: FloatVector, *, may_stop: bool) -> Validation:
        """Cross-validate the strengths in falling order. `may_stop` allows early stopping."""
        if not self._folds:
            return Validation(alphas[:1], np.zeros(1), np.zeros(1))
        weights = np.array([fold.objective.test_weight for fold in self._folds])
        shares = weights / weights.sum()
        fold_losses = []
        solutions = list[list[FloatMatrix]]()
        for alpha in track(alphas, "Choosing the strength of the penalty", None):
            if may_stop and len(solutions) > 1:
                self._extrapolate(*solutions[-2:])
            fold_losses.append(self._held_out(alpha))
            solutions = [*solutions[-1:], [fold.solution for fold in self._folds]]
            self.in_folds[alpha] = [fold.point.theta for fold in self._folds]
            # Where zero is the answer, starting from it keeps it exact.
            if alpha < self._largest:
                self._starts[alpha] = self._folds[0].solution
            # Higher up, a penalty that is nearly all ridge keeps the loss flat.
            is_low = may_stop and alpha <= self._largest * self.solver.terms.unit
            if is_low and _should_stop(np.array(fold_losses) @ shares, is_large=self._is_large):
                break
        losses = np.array(fold_losses)
        means = losses @ shares
        variances = (losses - means[:, None]) ** 2 @ shares / max(len(shares) - 1, 1)
        return Validation(alphas[: len(means)], means, np.sqrt(variances))

    def _extrapolate(self, before: list[FloatMatrix], last: list[FloatMatrix]) -> None:
        """Start each fold one step further along its path, which saves about one Newton step."""
        for fold, earlier, latest in zip(self._folds, before, last, strict=True):
            if not fold.objective.is_quadratic:
                fold.start_from(latest + (latest - earlier) * (latest != 0))

    def _held_out(self, alpha: float) -> list[float]:
        def loss(fold: Solver) -> float:
            return fold.solve(alpha / self.training.scale).held_out

        return list(in_threads(loss, self._folds, worth=self._is_large))

    def on_more_rows(self, training: Training, alpha: float) -> tuple["Path", float]:
        """The path on the rows of which these are a sample, and what `alpha` becomes there.

        The strength falls with the root of the number of rows, as does the noise in the gradient.
        """
        solver = self.solver
        share = self.training.rows.count.total / training.rows.count.total
        lower = max(alpha * share**0.5, _MIN_ALPHA_RATIO * solver.terms.unit * self._largest)
        path = Path(training, self._space, self._penalty, (), solver.tol, solver.max_iter)
        path._starts[lower] = self._starts.get(alpha, solver.solution)
        return path, float(lower)

    def fits(self, alphas: Sequence[float] | FloatVector) -> Iterator[FloatMatrix]:
        """θ at each strength: the intercepts above the weights, with a column for each logit."""
        if alphas[0] in self._starts:
            self.solver.start_from(self._starts[alphas[0]])
        elif alphas[0] < 0.2 * self.solver.alpha_max * self.training.scale:
            # Larger strengths on the way keep Newton's steps few and the working sets small.
            ladder = self.strengths(0.3)
            for alpha in ladder[ladder > 2 * alphas[0]]:
                self.solver.solve(alpha / self.training.scale, 10 * _FOLD_TOLERANCE)
            self.solver.has_converged = True
        for alpha in alphas:
            theta = self.solver.solve(alpha / self.training.scale).theta
            yield self.training.in_units(theta, has_intercept=True)

    def warn_if_unfinished(self, owner: object) -> None:
        if not all(solver.has_converged for solver in (self.solver, *self._folds)):
            warn(
                f"{type(owner).__name__} has not converged in max_iter={self.solver.max_iter} "
                "steps at every strength, so its effects may be a little off. Columns that nearly "
                "decide the target often cause this. In Python, a higher max_iter lets it go on."
            )


def entry_order(used: list[BoolArray], gradient_norms: list[FloatVector]) -> IntVector:
    """The blocks that are active at the end of a path, in order of entry, and then the rest.

    `used` has a mask for each strength. `gradient_norms` has one more item in front, and orders the
    blocks that enter together or never.
    """
    entry = np.where(used[-1], np.argmax(used, axis=0), len(used))
    norms_at_entry = np.array(gradient_norms)[entry, np.arange(len(entry))]
    return np.lexsort((-norms_at_entry, entry))
