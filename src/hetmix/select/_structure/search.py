"""Shortlist columns by a group lasso path, then order them by refitting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse

from hetmix._space import Space
from hetmix._utils import FloatMatrix, FloatVector, IntVector, track
from hetmix.linear import GramObjective, GroupNorm, Objective, Solver, Sums, Terms, entry_order
from hetmix.select._structure.sweep import Sweep, p_value

# A column of noise enters the path at about σ / √n. The path ends at this share of that.
_DEPTH = 0.7
_STEP, _MAX_STEPS = 0.6, 14
_SHORTEST_LIST = 12
# The expected share of chance findings among the columns that pass.
FALSE_DISCOVERY = 0.05
# Up to this many columns may pass together where none does alone (Benjamini and Hochberg 1995).
# Picking them greedily makes that rule a little liberal, so the tests spend only part of the rate.
_STEP_UP, _SPENT = 5, 0.8
# A column must add this share to the variance that those before it explain.
MIN_GAIN = 0.002


@dataclass(frozen=True)
class Shortlist:
    """All blocks from best to worst, how many of them the path took, and its last θ."""

    ranked: IntVector
    n_taken: int
    theta: FloatMatrix

    @classmethod
    def of(
        cls, objective: Objective, space: Space, smooth: sparse.csr_array | None, n_rows: float
    ) -> "Shortlist":
        starts = np.cumsum([0, *(block.width for block in space.blocks)])
        norm = GroupNorm(np.arange(space.width), starts, np.ones(len(space.blocks)))
        solver = Solver(objective, Terms(norm, smooth, is_scaled=False), tol=1e-3, max_iter=50)
        used, pulls = [], [norm.norms(solver.point.gradient[1:])]
        for alpha in solver.alpha_max * _STEP ** np.arange(1, _MAX_STEPS + 1):
            noise = _DEPTH * np.sqrt(2 * max(solver.point.value, 0) / n_rows)
            point = solver.solve(max(alpha, noise))
            used.append(norm.norms(point.theta[1:]) > 0)
            pulls.append(norm.norms(point.gradient[1:]))
            if alpha <= noise or used[-1].sum() >= max(n_rows / 4, _SHORTEST_LIST):
                break
        return cls(entry_order(used, pulls), int(used[-1].sum()), point.theta)


@dataclass(frozen=True)
class Order:
    """All blocks from best to worst. The first `n_passed` earned their places.

    `explained` is the share of the targets' variance that those account for. `is_negligible`:
    another column was more than chance, but added too little.
    """

    ranked: IntVector
    n_passed: int
    explained: float
    is_negligible: bool


@dataclass(frozen=True)
class Search:
    """`smooth` is in rows' worth. `n_tests` counts the columns that could have been chosen.

    `inflation(block)` is how much more its covariance with the targets varies by chance than
    independent, equally noisy rows would let it. Nothing passes once `enough` is explained.
    """

    space: Space
    smooth: sparse.csr_array
    n_tests: int
    enough: float
    inflation: Callable[[int], float]

    def shortlist(self, sums: Sums, n_rows: float) -> Shortlist:
        return Shortlist.of(GramObjective(sums), self.space, self.smooth / n_rows, n_rows)

    def order(self, sums: Sums, n_rows: float, shortlist: Shortlist, wanted: int | None) -> Order:
        """Add, each time, the column that most lowers the objective among those that pass.

        Once none passes, the objective alone orders as many as are `wanted`.
        """
        listed = shortlist.ranked[: max(shortlist.n_taken, wanted or 0, _SHORTEST_LIST)]
        slices = self.space.slices
        parts = [np.arange(slices[block].start, slices[block].stop) for block in listed]
        used = np.concatenate(parts)
        smooth = (self.smooth[used][:, used] / n_rows).toarray()
        plain, penalised = Sweep(sums, parts), Sweep(sums, parts, smooth)
        total = max(plain.residual, 1e-300)
        left, taken = list(range(len(listed))), list[int]()
        n_passed, explained, is_open, is_negligible = 0, 0.0, True, False
        pending: list[float] = []
        # With a given count, the tests only put the columns in order.
        n_together, rate = (1, FALSE_DISCOVERY) if wanted else (_STEP_UP, _SPENT * FALSE_DISCOVERY)
        step = rate / self.n_tests
        while left and (is_open or len(taken) < (wanted or _SHORTEST_LIST)):
            gains = penalised.gains(n_rows)[left] / total
            # Rounding settles ties, such as between copies of a column, by the table's order.
            by_gain = [left[place] for place in np.lexsort((listed[left], -gains.round(9)))]
            best = None
            if is_open and explained < self.enough and len(pending) < n_together:
                chance = partial(self._p_value, plain, smooth, listed, n_rows)
                best, p = _next(
                    by_gain, chance, step * (len(taken) + 1), step * (n_passed + n_together)
                )
                least = MIN_GAIN * explained * total
                is_negligible = best is not None and plain.gain(best) < least
                is_open = best is not None and not is_negligible
                is_negligible = is_negligible and p <= step * (n_passed + 1)
            is_open = is_open and best is not None
            taken.append(by_gain[0] if best is None else best)
            left.remove(taken[-1])
            penalised.take(taken[-1])
            if is_open:
                plain.take(taken[-1])
                pending.append(p)
                if max(pending) <= step * len(taken):
                    n_passed, explained, pending = len(taken), 1 - plain.residual / total, []
            if len(taken) == wanted:
                break
        ranked = np.concatenate([listed[taken], listed[left], shortlist.ranked[len(listed) :]])
        return Order(ranked, n_passed, explained, is_negligible)

    def _p_value(
        self,
        plain: Sweep,
        smooth: FloatMatrix,
        listed: IntVector,
        n_rows: float,
        place: int,
        level: float,
    ) -> float:
        # The inflation takes a pass over rows, so it waits until it could matter.
        if (p := p_value(plain, smooth, place, n_rows, 1.0)) > level:
            return p
        return p_value(plain, smooth, place, n_rows, self.inflation(int(listed[place])))


def _next(
    by_gain: list[int], chance: Callable[[int, float], float], *levels: float
) -> tuple[int | None, float]:
    """The best that passes now or else may with those to come, and its p-value."""
    for level in levels:
        for place in by_gain:
            if (p := chance(place, level)) <= level:
                return place, p
    return None, 1.0


def frequencies_of(
    choose: Callable[[Sums], IntVector], parts: list[Sums], n_resamples: int, size: int, seed: int
) -> FloatVector:
    """Halves come in complementary pairs (Shah and Samworth 2013)."""
    random, parts = np.random.default_rng(seed), [part for part in parts if part.weight > 0]
    counts = np.zeros(size)
    for draw in track(
        range(n_resamples), "Repeating the choice on halves of the rows", n_resamples
    ):
        if draw % 2 == 0:
            shuffled = random.permutation(len(parts))
        half = shuffled[draw % 2 :: 2] if len(parts) > 1 else shuffled
        counts[choose(reduce(Sums.merge, (parts[index] for index in half)))] += 1
    return counts / max(n_resamples, 1)
