"""Find the pairs of columns that may tell together what neither tells alone."""

import numpy as np
from scipy import special

from hetmix._space import Space
from hetmix._table import Table, TrainingData
from hetmix._utils import FloatMatrix, IntVector, sampled_positions
from hetmix.linear import PairBlock, Screen, Side, can_pair, directions, product, rows_to_screen

_MAX_COLUMNS, _MAX_PAIRS = 500, 10
# A pair is tested in full if fewer than so many of all pairs would score as high by chance.
_LIKELY = 0.02


def likely_pairs(
    rows: TrainingData, space: Space, ranked: IntVector, table: Table, errors: FloatMatrix, seed: int
) -> dict[tuple[int, int], PairBlock]:
    """By the positions of their two blocks. `errors` are an additive fit's, in the `table`."""
    blocks = np.sort([b for b in ranked if can_pair(space.blocks[b])][:_MAX_COLUMNS])
    used = sampled_positions(table.n_rows, rows_to_screen(len(blocks), errors.shape[1]), seed)
    sample, sides = table.take(used), {}
    for index in blocks:
        seen = rows.distributions[space.blocks[index].column]
        if (block := directions(space.blocks[index], seen)).width:
            sides[int(index)] = Side.of(block, seen, sample)
    if len(sides) < 2:
        return {}
    weights, places = sample.row_weights() / sample.row_weights().sum(), list(sides)
    screen = Screen.of(list(sides.values()))
    freedom = np.outer(screen.freedom, screen.freedom) * errors.shape[1]
    scores = screen.scores(errors[used], weights)
    chances = special.chdtrc(freedom, scores * freedom) * len(sides) * (len(sides) - 1) / 2
    first, second = np.nonzero(np.triu(chances < _LIKELY, 1))
    best = np.lexsort((-scores[first, second], chances[first, second]))[:_MAX_PAIRS]
    pairs = [(places[first[at]], places[second[at]]) for at in best]
    return {(a, b): product(sides[a], sides[b], weights) for a, b in pairs}
