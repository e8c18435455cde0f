"""Which columns, and which of their blanks, enter the mixture that refines an embedding."""

from itertools import compress

import numpy as np

from hetmix._space import Block, Space
from hetmix._table import Table, TrainingData
from hetmix._utils import BoolArray
from hetmix.cluster._echoes import SAME_ROWS
from hetmix.cluster._mixture.coding import MixtureCoding
from hetmix.cluster._verdict.examined import Examined
from hetmix.cluster._verdict.structure import everything
from hetmix.graph import NODE_BINS, pair_p_values

# The chance that an independent column joins the mixture. It is the graph's default level.
_LEVEL = 0.01
# Being blank counts where another column's values explain this share of its variance, beyond
# chance. That is Cohen's "medium" correlation of 0.3.
_MIN_EXPLAINED = 0.1
# Chance explains 1 / n of a variance on average, and this many times that once in 100,000 tries.
_CHANCE = 20


def mixture_coding(examined: Examined, rows: TrainingData, sample: Table) -> MixtureCoding | None:
    """The coding of the columns that have clusters or, if none has, of those that are embedded.

    Columns that depend on one of those join them. The graph's own test is stricter in a wider
    table, so without this, columns of noise would push real ones out.

    None if a mixture cannot represent one of them, or if the user has set column weights.
    """
    learned = examined.learned
    is_used = examined.structure.carries
    if not is_used.any():
        axis_shares = np.asarray(everything(examined.structure, learned)[1])
        is_used = np.asarray(learned.graph.weights.any(1) | (axis_shares > 0))
    deduplicated = examined.echoes.without(rows)
    if is_used.any() and not examined.structure.is_in_lone_numbers:
        p_values = pair_p_values(learned.nodes, deduplicated)[is_used]
        is_used = is_used | (p_values.min(0) * len(p_values) < _LEVEL)
    blocks = list(compress(learned.nodes.space.blocks, is_used))
    dates = {column.name for column in rows.layout.columns if column.is_date}
    composed = Space(tuple(blocks)).composed
    has_words = any(not (block.is_vector or hasattr(block, "tags")) for block in composed)
    has_cycles = any(_n_value_nodes(block) > NODE_BINS for block in blocks if block.column in dates)
    if not blocks or has_words or has_cycles or (learned.emphasis != 1).any():
        return None
    names = [name for block in blocks for name in block.inputs]
    return MixtureCoding.of(
        deduplicated.select(names),
        examined.echoes(sample),
        composed,
        # On one number, the rows at a limit would make a class.
        winsorise=not examined.structure.is_in_lone_numbers,
        blanks=_informative_blanks(examined, is_used),
    )


def _n_value_nodes(block: Block) -> int:
    return block.width - block.has_missing


def _informative_blanks(examined: Examined, is_used: BoolArray) -> list[str]:
    """The columns whose being blank depends on the values of another column that `is_used`.

    Of columns that are blank in the same rows, only one is listed. None is if one other column
    says which those rows are, as the filter question of a skip pattern does.
    """
    nodes = examined.learned.nodes
    space = nodes.space
    indicators = np.flatnonzero(nodes.is_indicator)
    owners = space.owners[indicators]
    spreads = np.sqrt(nodes.covariance.diagonal()[indicators])
    covariances = nodes.covariance[:, indicators] / spreads
    explained = np.zeros(len(indicators))
    for j in np.flatnonzero(is_used):
        is_value = (space.owners == j) & ~nodes.is_indicator
        shared = covariances[is_value]
        slopes = np.linalg.pinv(nodes.covariance[np.ix_(is_value, is_value)], 1e-9) @ shared
        beyond_chance = (slopes * shared).sum(0) - (_CHANCE + len(shared)) / examined.sample.n_rows
        explained = np.maximum(explained, beyond_chance * (owners != j))
        is_repeated = (slopes * shared).sum(0) >= SAME_ROWS**2
        explained[is_repeated & (owners != j)] = np.inf

    correlations = covariances[indicators] / spreads[:, None]
    chosen: list[int] = []
    for index in np.argsort(-explained, kind="stable"):
        block = space.blocks[owners[index]]
        is_plain = (
            list(block.inputs) == [block.column] and block.column not in examined.echoes.cells
        )
        is_new = (abs(correlations[index, chosen]) < SAME_ROWS).all()
        if is_plain and is_new and _MIN_EXPLAINED <= explained[index] < np.inf:
            chosen.append(int(index))
    return [space.blocks[owners[index]].column for index in sorted(chosen)]
