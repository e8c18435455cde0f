"""Find pairs of columns in an additive model's errors, and keep what held-out rows confirm.

Each fold screens and fits pairs by its own rows alone, so its held-out loss judges the search too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hetmix._space import Space, cells_of
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    in_threads,
    quote,
    sampled_positions,
    suggest,
    warn,
)
from hetmix.linear._held_out import Fit, HeldOut
from hetmix.linear._pairs import PairBlock, Side, contrast, product
from hetmix.linear._screen import MAX_SCREENED, Screen, pulls_and_noise, rows_to_screen
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.newton import Solver, Terms
from hetmix.linear._solver.norms import GroupNorm
from hetmix.linear._structure import is_list
from hetmix.linear._training import on_rows

# Two sides, and the sign of their contrast or 0 for their product.
Key: TypeAlias = tuple[int, int, int]

_MAX_PAIRS = 20
_MAX_CONTRASTS = 16
_MIN_ROWS = 50
# Pairs seldom take more than this share off the held-out loss.
_MOST_CUT = 0.35
_CORRELATED = 0.6
_REPEATED = 0.9999
# A column without an effect counts as one with this share of the largest.
_LEAST_EFFECT = 0.05
_HEREDITY = 0.25
_L1_RATIO = 0.5
_STEP = 0.5
_MAX_STEPS = 12
# A pair's prior grows with this power of its score, so that the strong are shrunk least.
_ADAPT = 0.25
# The pairs together must lower the held-out loss by this many standard errors.
_SURE = 0.5


def check_interactions(value: Any, names: Sequence[str]) -> int | list[tuple[str, str]]:
    """The most pairs to look for, or those to fit."""
    if not is_list(value):
        check_int("interactions, unless it is a list of pairs,", value, 0, also=("auto",))
        return _MAX_PAIRS if value == "auto" else int(value)
    for pair in value:
        if not is_list(pair) or len(pair) != 2 or pair[0] == pair[1]:
            raise HetmixError(
                f'interactions must list pairs of columns, such as [("age", "sex")], not {pair!r}.'
            )
        for name in (name for name in pair if name not in list(names)):
            raise HetmixError(
                f"interactions names {quote(name)}, which is not a feature. "
                f"{suggest(str(name), names)}"
            )
    return [(first, second) for first, second in value]


def with_pairs(
    held: HeldOut, wanted: int | list[tuple[str, str]], min_gain: float = 0.0
) -> tuple[list[PairBlock], Any, HeldOut]:
    """Blocks whose coordinates are each pair's effects, their intercept, and the fits with them."""
    if isinstance(wanted, list):
        able = {block.column for block in held.directions}
        for first, second in (pair for pair in wanted if not able.issuperset(pair)):
            warn(
                f"The pair of {quote(first)} and {quote(second)} is left out. Both columns must "
                "vary, and hold levels, numbers or dates."
            )
    if not wanted or not held.folds or len(held.directions) < 2:
        return [], 0.0, held
    left = held.validation.losses.min()
    least = min_gain * (held.validation.losses[0] - left)
    if isinstance(wanted, int):
        if held.table.n_rows < _MIN_ROWS or _MOST_CUT * left < least:
            return [], 0.0, held
        candidates = _Candidates(held, np.sort(_largest(held.importances, MAX_SCREENED // 2)))
        most = wanted if held.whole.scores.shape[1] < 3 else -(-wanted // 2)
        chosen = [candidates.best(fit, most) for fit in (held.whole, *held.folds)]
    else:
        candidates = _Candidates(held, np.arange(len(held.directions)))
        chosen = [candidates.named(wanted)] * (1 + len(held.folds))
    if not all(chosen):
        return [], 0.0, held
    keys = sorted({key for own in chosen for key in own})
    problem = _Problem(held, Design.of(Space(tuple(map(candidates.block, keys))), held.table))
    scales, *in_folds = (np.array([own.get(key, 0.0) for key in keys]) for own in chosen)
    alpha, thetas, gain = problem.validate(in_folds, must_fit=not isinstance(wanted, int))
    if not thetas or (isinstance(wanted, int) and gain < least):
        return [], 0.0, held
    if isinstance(wanted, int):
        scales = scales * problem.confirmed(thetas, gain)
    if not scales.any():
        return [], 0.0, held
    theta = problem.solver(held.whole, scales).solve(alpha).theta
    if held.training.targets is not None:  # the predictions keep the target's mean
        theta[0] -= np.average(problem.design.times(theta), 0, held.whole.weights)
    folds = [problem.added(fit, own) for fit, own in zip(held.folds, thetas, strict=True)]
    held = replace(held, whole=problem.added(held.whole, theta), folds=folds)
    return _merged(problem.design.space, theta[1:]), theta[0], held


def _largest(values: FloatVector, n: int) -> IntVector:
    return np.argsort(-values, axis=None, kind="stable")[:n]


class _Candidates:
    """The pairs among some of the columns, each built when it is first asked for."""

    def __init__(self, held: HeldOut, columns: IntVector) -> None:
        n_rows = held.table.n_rows
        slopes = held.slopes(held.whole)
        size = rows_to_screen(len(columns), slopes.shape[1])
        self._held = held
        self._rows = sampled_positions(n_rows, min(size, n_rows), held.seed)
        self._sample = held.table.take(self._rows)
        seen = held.training.rows.distributions
        blocks = (held.directions[index] for index in columns)
        self._sides = [Side.of(block, seen[block.column], self._sample) for block in blocks]
        curvature = held.loss.curvature(slopes)[self._rows]
        weights = self._sample.row_weights() * (curvature + 0.1 * curvature.mean() + 1e-12)
        self._weights = weights / weights.sum()
        self._blocks = dict[Key, PairBlock]()
        sizes = held.importances[columns]
        sizes = (sizes / (sizes.max() or 1) + _LEAST_EFFECT) ** _HEREDITY
        # Columns with large effects of their own are the likeliest to act together.
        self._priors = np.outer(sizes, sizes) / sizes.max() ** 2

    def block(self, key: Key) -> PairBlock:
        if key not in self._blocks:
            first = self._sides[key[0]]
            second = self._sides[key[1]]
            sign = key[2]
            self._blocks[key] = (
                contrast(first, second, sign, self._sample, self._weights)
                if sign
                else product(first, second, self._weights)
            )
        return self._blocks[key]

    def named(self, pairs: list[tuple[str, str]]) -> dict[Key, float]:
        places = {side.block.column: index for index, side in enumerate(self._sides)}
        ends = [sorted(places[name] for name in pair) for pair in pairs if set(pair) <= set(places)]
        keys = [(first, second, 0) for first, second in ends]
        return dict.fromkeys([*keys, *(k for k in self._contrasts if list(k[:2]) in ends)], 1.0)

    def best(self, fit: Fit, most: int) -> dict[Key, float]:
        """The likeliest pairs by the fit's own rows, each with the scale of its prior."""
        errors = self._held.slopes(fit)[self._rows]
        weights = fit.weights[self._rows]
        scores = self._screen.scores(errors, weights)
        # A score that chance would give to none of the pairs needs no effect to speak for it.
        clear = 4 * np.log(len(scores)) + 4
        priors = np.maximum(self._priors, np.minimum(scores / clear, 1) ** 2)
        top = zip(*np.unravel_index(_largest(scores * priors**2, most), scores.shape), strict=True)
        found = {(int(i), int(j), 0): (scores[i, j], priors[i, j]) for i, j in top}
        pulls, noise = pulls_and_noise(errors, weights)
        for key, cells in self._contrasts.items():
            score = ((cells.T @ pulls) ** 2).sum() / (noise @ (cells**2).sum(1) + 0.1)
            found[key] = score, max(self._priors[key[:2]], min(score / clear, 1) ** 2)
        keys = sorted(found, key=lambda key: -found[key][0] * found[key][1] ** 2)[:most]
        return {k: found[k][1] * found[k][0] ** _ADAPT for k in keys if found[k][0] > 1e-9}

    @cached_property
    def _screen(self) -> Screen:
        return Screen.of(self._sides)

    @cached_property
    def _contrasts(self) -> dict[Key, FloatMatrix]:
        """The sampled cells of the most correlated numbers' contrasts."""
        numbers = [i for i, s in enumerate(self._sides) if s.block.has_knots and s.block.width > 3]
        if len(numbers) < 2:
            return {}
        scores = np.hstack([cells_of(self._sides[i].scores(), self._sample) for i in numbers])
        scores = (scores - self._weights @ scores) * np.sqrt(self._weights)[:, None]
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
        correlations = np.triu(scores.T @ scores, 1).round(7)
        sizes = np.abs(correlations) * (np.abs(correlations) < _REPEATED)
        sizes *= (sizes >= _CORRELATED) * self._priors[np.ix_(numbers, numbers)]
        top = zip(*np.unravel_index(_largest(sizes, _MAX_CONTRASTS), sizes.shape), strict=True)
        keys = [
            (numbers[i], numbers[j], int(np.sign(correlations[i, j])))
            for i, j in top
            if sizes[i, j]
        ]
        return {key: cells_of(self.block(key), self._sample) for key in keys}


@dataclass(frozen=True)
class _Problem:
    """A group elastic net on the pairs of all the folds, above each fold's additive scores."""

    held: HeldOut
    design: Design

    def solver(self, fit: Fit, scales: FloatVector) -> Solver:
        space = self.design.space
        widths = [block.width for block, scale in zip(space.blocks, scales, strict=True) if scale]
        coordinates = np.flatnonzero(scales[space.owners])
        used = scales[scales > 0]
        norm = GroupNorm(coordinates, np.cumsum([0, *widths]), _L1_RATIO / used)
        ridge = np.zeros(space.width)
        ridge[coordinates] = (1 - _L1_RATIO) / used.repeat(widths) ** 2
        objective = on_rows(
            replace(self.design, offset=fit.scores), self.held.loss, fit.weights, fit.test_weights
        )
        terms = Terms(norm, sparse.diags_array(ridge, format="csr"))
        return Solver(objective, terms, 1e-5 if fit.test_weights is None else 0.03, 50)

    def validate(
        self, scales: list[FloatVector], *, must_fit: bool
    ) -> tuple[float, list[FloatMatrix], float]:
        """The best strength, each fold's θ there, and how far that lowers the held-out loss."""
        solvers = list(map(self.solver, self.held.folds, scales))
        shares = np.array([solver.objective.test_weight for solver in solvers])
        shares = shares / shares.sum()
        alpha = max(solver.alpha_max for solver in solvers)
        first = shares @ [solver.point.held_out for solver in solvers]
        best: tuple[float, list[FloatMatrix], float] = (alpha, [], -np.inf if must_fit else 0.0)
        for step in range(_MAX_STEPS * (alpha > 1e-9)):
            alpha *= _STEP
            solve = partial(Solver.solve, alpha=alpha)
            points = list(in_threads(solve, solvers, worth=self.held.table.is_large))
            gain = float(first - shares @ [point.held_out for point in points])
            rise = gain - best[2]
            if rise > 0:
                best = alpha, [point.theta for point in points], gain
            if step > 0 and rise < 0.01 * best[2] + 1e-12:
                break
        return best

    def confirmed(self, thetas: list[FloatMatrix], gain: float) -> BoolArray:
        """The pairs without which held-out rows would fit worse, if together they clearly help."""
        held = self.held
        space = self.design.space
        gains = np.zeros(len(space.blocks))
        noise = np.zeros(held.table.n_rows)
        for fit, theta in zip(held.folds, thetas, strict=True):
            rows = np.flatnonzero(fit.test_weights)
            after = self.added(fit, theta)
            slopes = held.slopes(after)
            weights = fit.test_weights[rows]
            noise[rows] += weights * (held.slopes(fit) * (after.scores - fit.scores))[rows].sum(1)
            curvature = held.loss.curvature(slopes)[rows]
            cells = self.design.plain[1:, rows]
            for index, part in enumerate(space.slices):
                if theta[1:][part].any():
                    own = cells[part].T @ theta[1:][part]
                    gains[index] += weights @ (
                        own * (curvature[:, None] * own / 2 - slopes[rows])
                    ).sum(1)
        total = sum(fit.test_weights.sum() for fit in held.folds)
        noise = np.asarray(np.bincount(held.units, noise), np.float64)
        error = (
            np.sqrt(
                ((noise - noise.sum() * (noise != 0) / max(np.count_nonzero(noise), 1)) ** 2).sum()
            )
            / total
        )
        return np.asarray((gain > _SURE * error) & (gains > 0))

    def added(self, fit: Fit, theta: FloatMatrix) -> Fit:
        return replace(fit, scores=fit.scores + self.design.times(theta))


def _merged(space: Space, weights: FloatMatrix) -> list[PairBlock]:
    """One table for each pair, from its product and its contrast."""
    found: dict[tuple[str, ...], PairBlock] = {}
    for block, part in space:
        if weights[part].any():
            assert isinstance(block, PairBlock)
            other = found.get(block.inputs)
            effects = block.codebook @ weights[part] + (0 if other is None else other.codebook)
            found[block.inputs] = block.with_codebook(effects, [""] * weights.shape[1])
    return list(found.values())
