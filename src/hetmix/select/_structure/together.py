"""Screen pairs of columns for interactions."""

import numpy as np
from scipy import special

from hetmix._space import Space
from hetmix._table import TrainingData
from hetmix._utils import FloatVector, IntVector, sampled_positions
from hetmix.linear import PairBlock, Screen, Side, can_pair, directions, product, rows_to_screen
from hetmix.select._structure.inflation import Inflation

# Only the best so many columns are paired, since the time is quadratic in them.
_MAX_COLUMNS = 500
# The most pairs that get a full test.
_MAX_PAIRS = 10
# A pair is tested in full if fewer than so many of all pairs would score as high by chance.
_LIKELY = 0.02
# A column that depends on the chosen ones picks up their interactions: about this share of what
# they explain.
_MISFIT = 3e-3
# A column is not paired if the chosen ones explain at least this share of it.
_MAX_REDUNDANCY = 0.5


def likely_pairs(
    rows: TrainingData,
    space: Space,
    ranked: IntVector,
    chosen: IntVector,
    fit: Inflation,
    seed: int,
) -> dict[tuple[int, int], PairBlock]:
    """The interactions that are worth a full test, keyed by the positions of their two blocks.

    `fit` supplies a sample of the rows and their residuals.
    """
    table = fit.table
    targets, errors = fit.errors
    blocks = np.sort([b for b in ranked if can_pair(space.blocks[b])][:_MAX_COLUMNS])
    if np.isin(blocks, chosen).all():
        return {}
    used = sampled_positions(table.n_rows, rows_to_screen(len(blocks), errors.shape[1]), seed)
    sample = table.take(used)
    sides = {}
    for index in blocks:
        distribution = rows.distributions[space.blocks[index].column]
        block = directions(space.blocks[index], distribution)
        if block.width:
            sides[int(index)] = Side.of(block, distribution, sample)
    weights = sample.row_weights() / sample.row_weights().sum()
    dependence = _dependence(sides, chosen, weights)
    sides = {index: side for index, side in sides.items() if dependence[index] < _MAX_REDUNDANCY}
    if len(sides) < 2 or set(sides) <= set(chosen):
        return {}
    places = list(sides)
    shares = np.array([dependence[index] for index in sides])
    screen = Screen.of(list(sides.values()))
    freedom = np.outer(screen.freedom, screen.freedom) * errors.shape[1]
    signal = max(targets.var(0).sum() / max(errors.var(0).sum(), 1e-9) - 1, 0)
    dispersion = 1 + _MISFIT * len(used) * signal * np.maximum.outer(shares, shares)
    scores = screen.scores(errors[used], weights) / dispersion
    expected_by_chance = (
        special.chdtrc(freedom, scores * freedom) * len(sides) * (len(sides) - 1) / 2
    )
    first, second = np.nonzero(np.triu(expected_by_chance < _LIKELY, 1))
    best = np.lexsort((-scores[first, second], expected_by_chance[first, second]))[:_MAX_PAIRS]
    pairs = [(places[first[pair]], places[second[pair]]) for pair in best]
    return {(a, b): product(sides[a], sides[b], weights) for a, b in pairs}


def _dependence(
    sides: dict[int, Side], chosen: IntVector, weights: FloatVector
) -> dict[int, float]:
    """The share of each other column that the chosen ones explain, beyond chance."""
    roots = np.sqrt(weights)[:, None]
    given = np.hstack([roots, *(roots * sides[block].cells for block in chosen if block in sides)])
    basis = np.linalg.qr(given)[0]
    chance = min(basis.shape[1] * (weights @ weights), 0.99)
    shares = dict.fromkeys(sides, 0.0)
    for index in sides.keys() - set(chosen):
        cells = roots * sides[index].cells
        explained = ((basis.T @ cells) ** 2).sum() / max((cells**2).sum(), 1e-12)
        shares[index] = max((explained - chance) / (1 - chance), 0)
    return shares
