"""Find pairwise interactions in an additive model's residuals, and cross-validate them.

Each fold screens and fits pairs on its training rows, so its held-out loss also accounts for the
search.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hetmix._space import Block, Space, cells_of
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
from hetmix.linear._held_out import FittedScores, HeldOut
from hetmix.linear._pairs import PairBlock, Side, contrast, flat_pair, located, product
from hetmix.linear._screen import (
    MAX_SCREENED,
    Screen,
    rows_to_screen,
    weighted_errors_and_variances,
)
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.newton import Solver, Terms
from hetmix.linear._solver.norms import GroupNorm
from hetmix.linear._solver.surfaces import CONSTANT, boost_surfaces
from hetmix.linear._structure import is_list
from hetmix.linear._training import on_rows

# The positions of two columns, and the sign of their contrast or 0 for their product.
Key: TypeAlias = tuple[int, int, int]

# The most pairs that interactions="auto" looks for, and of those the most that get products.
_MAX_PAIRS = 120
_MAX_WITH_PRODUCTS = 20
# Beyond those, a large table gets only as many surfaces as make this many rows times pairs.
_MAX_SURFACE_CELLS = 1_000_000
# The surfaces must remove this share of the held-out loss, to be worth a reader's attention.
_MIN_SURFACE_GAIN = 0.003
# Classes are separated if this share of the loss is left. Surfaces would then only sharpen certain
# answers, by amounts that depend on where the folds' solvers stopped.
_SEPARATED_LOSS = 0.01
# A surface with less than this share of all surfaces' variance is left out.
_MIN_SURFACE_SHARE = 0.003
# The most pairs of correlated numbers whose difference is a candidate.
_MAX_CONTRASTS = 16
# A product with less variance than this beyond the main effects is no candidate, as it would need
# huge weights. That is checked only for narrow products, such as those of two flags.
_MIN_PRODUCT_VARIANCE = 1e-5
_MAX_CHECKED_WIDTH = 4
# Smaller tables are not searched.
_MIN_ROWS = 50
# Pairs seldom remove more than this share of the held-out loss. The search is skipped if
# `min_pair_gain` asks for more.
_MAX_LOSS_REDUCTION = 0.35
# The least absolute correlation at which two numbers get a contrast.
_MIN_CORRELATION = 0.6
# From this correlation up, two numbers are duplicates and get no contrast.
_DUPLICATE_CORRELATION = 0.9999
# Added to each column's relative importance, so that one without a main effect can still pair.
_IMPORTANCE_FLOOR = 0.05
# A pair's prior grows with this power of its columns' importances (weak heredity).
_HEREDITY = 0.25
# The group lasso's share of the elastic net on the pairs.
_L1_RATIO = 0.25
# Newton's steps need only a rough Hessian: this is over ten rows for each product of a fit.
_HESSIAN_ROWS = 4000
# The ratio of each penalty strength to the one before.
_STEP = 0.5
# The most strengths that are tried.
_MAX_STEPS = 12
# A pair's prior grows with this power of its score, so that strong pairs are shrunk least.
_ADAPTIVE_POWER = 0.25
# The pairs together must lower the held-out loss by this many standard errors.
_MIN_STANDARD_ERRORS = 0.5


def check_interactions(value: Any, names: Sequence[str]) -> int | list[tuple[str, str]]:
    """Validate `interactions`, and return the most pairs to look for or the pairs to fit."""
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
    held: HeldOut,
    wanted: int | list[tuple[str, str]],
    min_gain: float = 0.0,
    adjustable: Collection[str] = (),
) -> tuple[list[Block], Any, HeldOut]:
    """Fit pairs on top of the additive model.

    Returns a block of effects for each pair, the change of the intercept, and `held` with the pairs
    added to its scores. The blocks include any changes to the `adjustable` columns' own effects.
    """
    if isinstance(wanted, list):
        pairable = {block.column for block in held.directions}
        for first, second in (pair for pair in wanted if not pairable.issuperset(pair)):
            warn(
                f"The pair of {quote(first)} and {quote(second)} is left out. Both columns must "
                "vary, and hold levels, numbers or dates."
            )
    if not wanted or not held.folds or len(held.directions) < 2:
        return [], 0.0, held
    best_loss = held.validation.losses.min()
    needed_gain = min_gain * (held.validation.losses[0] - best_loss)
    if isinstance(wanted, int):
        if held.table.n_rows < _MIN_ROWS or _MAX_LOSS_REDUCTION * best_loss < needed_gain:
            return [], 0.0, held
        candidates = _Candidates(held, np.sort(_largest(held.importances, MAX_SCREENED // 2)))
        divisor = 1 if held.whole.scores.shape[1] < 3 else 2
        most = min(wanted, max(_MAX_SURFACE_CELLS // held.table.n_rows, _MAX_WITH_PRODUCTS))
        ranked = [candidates.best(fit, -(-most // divisor)) for fit in (held.whole, *held.folds)]
        chosen = [dict(islice(keys.items(), _MAX_WITH_PRODUCTS // divisor)) for keys in ranked]
    else:
        candidates = _Candidates(held, np.arange(len(held.directions)))
        ranked = chosen = [candidates.named(wanted)] * (1 + len(held.folds))
    if not all(chosen):
        return [], 0.0, held
    keys = sorted({key for priors in chosen for key in priors})
    space = Space(tuple(map(candidates.block, keys)))
    design = replace(Design.of(space, held.table), n_sketched=_HESSIAN_ROWS)
    problem = _Problem(held, design)
    scales, *in_folds = (np.array([priors.get(key, 0.0) for key in keys]) for priors in chosen)
    alpha, thetas, gain = problem.validate(in_folds, must_fit=not isinstance(wanted, int))
    if not thetas or (isinstance(wanted, int) and gain < needed_gain):
        return [], 0.0, held
    if isinstance(wanted, int):
        scales = scales * problem.confirmed(thetas, gain)
    if not scales.any():
        return [], 0.0, held
    theta = problem.solver(held.whole, scales).solve(alpha).theta
    folds = [
        problem.added(fit, fold_theta) for fit, fold_theta in zip(held.folds, thetas, strict=True)
    ]
    paired = replace(held, whole=problem.added(held.whole, theta), folds=folds)
    effects = [
        block.with_codebook(block.codebook @ theta[1:][part])
        for block, part in space
        if theta[1:][part].any()
    ]
    surfaces, paired = _with_surfaces(paired, candidates, ranked, adjustable)
    shift = theta[0]
    if held.training.targets is not None:  # the predictions keep the target's mean
        excess = np.average(paired.whole.scores - held.whole.scores, 0, held.whole.weights)
        shift = shift - excess
        paired = replace(paired, whole=replace(paired.whole, scores=paired.whole.scores - excess))
    return _merged([*effects, *surfaces]), shift, paired


def _with_surfaces(
    held: HeldOut,
    candidates: "_Candidates",
    ranked: list[dict[Key, float]],
    adjustable: Collection[str],
) -> tuple[list[Block], HeldOut]:
    """Finer surfaces over each fit's `ranked` pairs, and `held` with them added to its scores.

    The `adjustable` columns' curves move too, as they were fitted with the pairs still in the
    noise.
    """
    losses = held.validation.losses
    outcome = held.training.outcome
    if outcome is not None and outcome.has_classes and losses.min() < _SEPARATED_LOSS * losses[0]:
        return [], held
    by_fit = [{key[:2] for key in keys} for keys in ranked]
    ends = sorted(set().union(*by_fit))
    sides = [(candidates.sides[first], candidates.sides[second]) for first, second in ends]
    pairs = [flat_pair(*pair) for pair in sides]
    blocks = list[Block](pairs)
    cells = [pair.values(held.table) for pair in pairs]
    waves = [(first.waves, second.waves) for first, second in sides]
    priors = [[candidates.priors[end] * (end in keys) for keys in by_fit] for end in ends]
    for index, side in enumerate(candidates.sides):
        if side.block.column in adjustable:
            places, shares = located(side.block, held.table)
            blocks.append(side.block)
            cells.append((places.T, shares.T))
            waves.append((side.waves, CONSTANT))
            priors.append([candidates.priors[index, index]] * len(by_fit))
    starts = np.cumsum([0, *(len(block.codebook) for block in blocks)], dtype=np.uint32)
    all_places = np.hstack([part[0] + start for part, start in zip(cells, starts, strict=False)])
    all_shares = np.hstack([part[1] for part in cells])
    fits = [held.whole, *held.folds]
    boosted = boost_surfaces(
        held.loss,
        np.stack([fit.scores for fit in fits], axis=1),
        np.column_stack([fit.weights for fit in fits]),
        np.column_stack([fit.test_weights for fit in held.folds]),
        (np.ascontiguousarray(all_places), np.ascontiguousarray(all_shares)),
        waves,
        np.array(priors),
    )
    if boosted.gain < _MIN_SURFACE_GAIN:
        return [], held
    grids = np.split(boosted.grids, starts[1:-1])
    suffixes = [""] * boosted.grids.shape[1]
    blocks = [
        block.with_codebook(grid, suffixes) for block, grid in zip(blocks, grids, strict=True)
    ]
    effects = [cells_of(block, held.table) for block in blocks]
    variances = np.array([held.whole.weights @ (effect**2).sum(1) for effect in effects])
    kept = np.flatnonzero(variances > _MIN_SURFACE_SHARE * variances.sum())
    whole = replace(held.whole, scores=held.whole.scores + sum(effects[index] for index in kept))
    folds = [
        replace(fit, scores=boosted.scores[:, index].copy())
        for index, fit in enumerate(held.folds, 1)
    ]
    return [blocks[index] for index in kept], replace(held, whole=whole, folds=folds)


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
        distributions = held.training.rows.distributions
        blocks = (held.directions[index] for index in columns)
        self.sides = [Side.of(block, distributions[block.column], self._sample) for block in blocks]
        curvature = held.loss.curvature(slopes)[self._rows]
        weights = self._sample.row_weights() * (curvature + 0.1 * curvature.mean() + 1e-12)
        self._weights = weights / weights.sum()
        self._blocks = dict[Key, PairBlock]()
        sizes = held.importances[columns]
        sizes = (sizes / (sizes.max() or 1) + _IMPORTANCE_FLOOR) ** _HEREDITY
        # Columns with large main effects are the likeliest to interact.
        self.priors = np.outer(sizes, sizes) / sizes.max() ** 2

    def block(self, key: Key) -> PairBlock:
        if key not in self._blocks:
            first = self.sides[key[0]]
            second = self.sides[key[1]]
            sign = key[2]
            self._blocks[key] = (
                contrast(first, second, sign, self._sample, self._weights)
                if sign
                else product(first, second, self._weights)
            )
        return self._blocks[key]

    def named(self, pairs: list[tuple[str, str]]) -> dict[Key, float]:
        """The product and any contrast of each pair that the user named, with a prior of 1."""
        places = {side.block.column: index for index, side in enumerate(self.sides)}
        ends = [sorted(places[name] for name in pair) for pair in pairs if set(pair) <= set(places)]
        keys = [(first, second, 0) for first, second in ends]
        return dict.fromkeys([*keys, *(k for k in self._contrasts if list(k[:2]) in ends)], 1.0)

    def best(self, fit: FittedScores, max_pairs: int) -> dict[Key, float]:
        """The top pairs on the fit's training rows, best first, each with its prior's scale."""
        errors = self._held.slopes(fit)[self._rows]
        weights = fit.weights[self._rows]
        scores = self._screen.scores(errors, weights)
        # A score this far above chance gets the full prior, even without main effects.
        significant = 4 * np.log(len(scores)) + 4
        priors = np.maximum(self.priors, np.minimum(scores / significant, 1) ** 2)
        top = zip(
            *np.unravel_index(_largest(scores * priors**2, max_pairs), scores.shape), strict=True
        )
        scored = {(int(i), int(j), 0): (scores[i, j], priors[i, j]) for i, j in top}
        weighted_errors, variances = weighted_errors_and_variances(errors, weights)
        for key, cells in self._contrasts.items():
            score = ((cells.T @ weighted_errors) ** 2).sum() / (variances @ (cells**2).sum(1) + 0.1)
            scored[key] = score, max(self.priors[key[:2]], min(score / significant, 1) ** 2)
        ranks = {key: -score * prior**2 for key, (score, prior) in scored.items()}
        scales = {}
        for key in sorted(ranks, key=ranks.__getitem__)[:max_pairs]:
            score, prior = scored[key]
            if score > 1e-9 and not self._is_additive(key):
                scales[key] = prior * score**_ADAPTIVE_POWER
        return scales

    def _is_additive(self, key: Key) -> bool:
        """Whether main effects explain the pair, as with two flags that are never both set."""
        first, second = (self.sides[index] for index in key[:2])
        if first.block.width * second.block.width > _MAX_CHECKED_WIDTH:
            return False
        cells = cells_of(self.block(key), self._sample)
        return bool(self._weights @ (cells**2).sum(1) < _MIN_PRODUCT_VARIANCE)

    @cached_property
    def _screen(self) -> Screen:
        return Screen.of(self.sides)

    @cached_property
    def _contrasts(self) -> dict[Key, FloatMatrix]:
        """The contrasts of the most correlated numbers, evaluated on the sample."""
        numbers = [i for i, s in enumerate(self.sides) if s.block.has_knots and s.block.width > 3]
        if len(numbers) < 2:
            return {}
        scores = np.hstack([cells_of(self.sides[i].scores(), self._sample) for i in numbers])
        scores = (scores - self._weights @ scores) * np.sqrt(self._weights)[:, None]
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
        correlations = np.triu(scores.T @ scores, 1).round(7)
        sizes = np.abs(correlations) * (np.abs(correlations) < _DUPLICATE_CORRELATION)
        sizes *= (sizes >= _MIN_CORRELATION) * self.priors[np.ix_(numbers, numbers)]
        top = zip(*np.unravel_index(_largest(sizes, _MAX_CONTRASTS), sizes.shape), strict=True)
        keys = [
            (numbers[i], numbers[j], int(np.sign(correlations[i, j])))
            for i, j in top
            if sizes[i, j]
        ]
        return {key: cells_of(self.block(key), self._sample) for key in keys}


@dataclass(frozen=True)
class _Problem:
    """A group elastic net on all folds' pairs, with each fold's additive scores as offset."""

    held: HeldOut
    design: Design

    def solver(self, fit: FittedScores, scales: FloatVector) -> Solver:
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
        largest = max(solver.alpha_max for solver in solvers)
        # On a fixed grid, the strengths do not depend on where the folds' solvers stopped.
        alpha = _STEP ** np.ceil(np.log(largest) / np.log(_STEP)) if largest > 1e-9 else 0.0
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
        """A mask of the pairs whose removal would raise the held-out loss.

        It is all false unless the pairs' joint `gain` is large enough against its standard error.
        """
        held = self.held
        space = self.design.space
        gains = np.zeros(len(space.blocks))
        loss_changes = np.zeros(held.table.n_rows)
        for fit, theta in zip(held.folds, thetas, strict=True):
            rows = np.flatnonzero(fit.test_weights)
            after = self.added(fit, theta)
            slopes = held.slopes(after)
            weights = fit.test_weights[rows]
            loss_changes[rows] += weights * (held.slopes(fit) * (after.scores - fit.scores))[
                rows
            ].sum(1)
            curvature = held.loss.curvature(slopes)[rows]
            cells = self.design.plain[1:, rows]
            for index, part in enumerate(space.slices):
                if theta[1:][part].any():
                    effect = cells[part].T @ theta[1:][part]
                    # The rise of the loss without this pair, to second order.
                    rise = effect * (curvature[:, None] * effect / 2 - slopes[rows])
                    gains[index] += weights @ rise.sum(1)
        total = sum(fit.test_weights.sum() for fit in held.folds)
        loss_changes = np.asarray(np.bincount(held.units, loss_changes), np.float64)
        centred = loss_changes - loss_changes.sum() * (loss_changes != 0) / max(
            np.count_nonzero(loss_changes), 1
        )
        standard_error = np.sqrt((centred**2).sum()) / total
        return np.asarray((gain > _MIN_STANDARD_ERRORS * standard_error) & (gains > 0))

    def added(self, fit: FittedScores, theta: FloatMatrix) -> FittedScores:
        return replace(fit, scores=fit.scores + self.design.times(theta))


def _merged(effects: Sequence[Block]) -> list[Block]:
    """One block for each pair or column, from its product, its contrast and its surface."""
    by_columns: dict[tuple[str, ...], Block] = {}
    for block in effects:
        other = by_columns.get(block.inputs)
        total = block.codebook + (0 if other is None else other.codebook)
        by_columns[block.inputs] = block.with_codebook(total, [""] * block.width)
    return list(by_columns.values())
