"""Shortlist columns by a group lasso path, then order them by refitting."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from hetmix._space import Space
from hetmix._utils import FloatMatrix, FloatVector, IntVector, track
from hetmix.linear import (
    GramObjective,
    GroupNorm,
    Objective,
    Solver,
    Sums,
    Terms,
    Training,
    entry_order,
)
from hetmix.select._structure.problem import in_memory
from hetmix.select._structure.sweep import Gains, Sweep

# A column of noise enters the path at about σ / √n. The path ends at this share of that.
_DEPTH = 0.7
# A table with more columns than this is screened first, and at least so many are shortlisted.
MIN_POOL = 100
# The screening path ends at this multiple of σ / √n.
_SCREEN_DEPTH = 2.0
# Each strength of the path is this share of the one before.
_STEP = 0.6
# The most strengths on a path.
_MAX_STEPS = 14
# At least this many blocks are refitted.
_SHORTEST_LIST = 12
# The path also ends once so many coordinates are in use.
_MAX_LISTED = 400
# Without a target, columns are added until they explain this share of the spectral coordinates.
ENOUGH = 0.9
# Adding also stops when the next column raises the explained share by less than this fraction.
MIN_GAIN = 0.002


@dataclass(frozen=True)
class Shortlist:
    """All blocks from best to worst, how many of them the path took, and its last θ."""

    ranked: IntVector
    n_taken: int
    theta: FloatMatrix

    @classmethod
    def of(
        cls,
        objective: Objective,
        space: Space,
        smooth: sparse.csr_array | None,
        n_rows: float,
        depth: float = _DEPTH,
        most_coordinates: int = _MAX_LISTED,
    ) -> "Shortlist":
        norm = GroupNorm(np.arange(space.width), space.starts, np.ones(len(space.blocks)))
        solver = Solver(objective, Terms(norm, smooth, is_scaled=False), tol=0.02, max_iter=50)
        used = []
        gradient_norms = [norm.norms(solver.point.gradient[1:])]
        for alpha in solver.alpha_max * _STEP ** np.arange(1, _MAX_STEPS + 1):
            noise = depth * np.sqrt(2 * max(solver.point.value, 0) / n_rows)
            point = solver.solve(max(alpha, noise))
            used.append(norm.norms(point.theta[1:]) > 0)
            gradient_norms.append(norm.norms(point.gradient[1:]))
            is_full = np.diff(norm.starts) @ used[-1] >= most_coordinates
            if alpha <= noise or is_full or used[-1].sum() >= max(n_rows / 4, _SHORTEST_LIST):
                break
        return cls(entry_order(used, gradient_norms), int(used[-1].sum()), point.theta)


def screened(training: Training, space: Space, most_coordinates: int) -> tuple[IntVector, int]:
    """All blocks, ranked by a path on the rows; and how many of them are likely to matter."""
    held = in_memory(training)
    objective = held.row_objective(space)
    n_rows = held.rows.count.effective
    shortlist = Shortlist.of(objective, space, None, n_rows, _SCREEN_DEPTH, most_coordinates // 3)
    return shortlist.ranked, max(MIN_POOL, 3 * shortlist.n_taken)


@dataclass(frozen=True)
class BlockSearch:
    """Orders a space's blocks, with the `kept` ones first. `smooth` is divided by the row count."""

    space: Space
    smooth: sparse.csr_array
    kept: list[int]

    def shortlist(self, sums: Sums, n_rows: float) -> Shortlist:
        return Shortlist.of(GramObjective(sums), self.space, self.smooth / n_rows, n_rows)

    def sweep(self, sums: Sums, blocks: Iterable[int], n_rows: float | None = None) -> Sweep:
        """A `Sweep` over some blocks, with the smooth penalties if `n_rows` is given."""
        slices = self.space.slices
        parts = [np.arange(slices[block].start, slices[block].stop) for block in blocks]
        used = np.concatenate(parts)
        penalty = None if n_rows is None else (self.smooth[used][:, used] / n_rows).toarray()
        return Sweep(sums, parts, penalty)

    def listed(self, shortlist: Shortlist, n: int, passed: Sequence[int] = ()) -> IntVector:
        """The blocks among which `order` looks for the first `n`."""
        n_listed = max(shortlist.n_taken, n, _SHORTEST_LIST)
        return np.unique([*shortlist.ranked[:n_listed], *passed, *self.kept])

    def order(
        self, sums: Sums, n_rows: float, shortlist: Shortlist, n: int, passed: Sequence[int] = ()
    ) -> IntVector:
        """All blocks, the first `n` in the order of forward selection on the penalised objective.

        The blocks that `passed` the tests come before the others.
        """
        listed = self.listed(shortlist, n, passed)
        sweep = self.sweep(sums, listed, n_rows)
        plain = self.sweep(sums, listed)
        tiers = 2 - np.isin(listed, [*passed, *self.kept]) - np.isin(listed, self.kept)
        for _ in range(min(max(n, int(np.count_nonzero(tiers < 2))), len(listed))):
            # The penalties leave part of a chosen block's effect, which is no gain for its copy.
            new = Gains.of(plain, sweep.penalty, n_rows)
            gains = np.minimum(sweep.gains(n_rows), (new.observed - new.cumulants[0]) / n_rows)
            # Rounding breaks ties, such as between copies of a column, by the table's order.
            shares = (gains / max(sweep.total, 1e-300)).round(9)
            best = int(np.lexsort((-shares, tiers))[0])
            sweep.take(best)
            plain.take(best)
            tiers[best] = 3
        taken = listed[sweep.taken]
        return np.append(taken, shortlist.ranked[~np.isin(shortlist.ranked, taken)])

    def sufficient(self, sums: Sums, ranked: IntVector) -> tuple[int, float]:
        """How many of the ranked blocks are worth keeping, and the share that they explain."""
        sweep = self.sweep(sums, ranked)
        explained = 0.0
        for place in range(len(ranked)):
            sweep.take(place)
            after = 1 - sweep.residual / max(sweep.total, 1e-300)
            is_idle = explained >= ENOUGH or after - explained <= MIN_GAIN * explained
            if is_idle and place >= len(self.kept):
                return place, explained
            explained = after
        return len(ranked), explained


def frequencies_of(
    choose: Callable[[Sums], IntVector], parts: list[Sums], n_resamples: int, size: int, seed: int
) -> FloatVector:
    """The share of half-samples in which each block is chosen.

    The halves come in complementary pairs (Shah and Samworth 2013).
    """
    random = np.random.default_rng(seed)
    counts = np.zeros(size)
    for draw in track(
        range(n_resamples), "Repeating the choice on halves of the rows", n_resamples
    ):
        if draw % 2 == 0:
            shuffled = random.permutation(len(parts))
        half = shuffled[draw % 2 :: 2] if len(parts) > 1 else shuffled
        counts[choose(reduce(Sums.merge, (parts[index] for index in half)))] += 1
    return counts / max(n_resamples, 1)
