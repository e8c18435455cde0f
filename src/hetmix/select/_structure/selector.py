"""The default selector, which learns the structure that it uses."""

from dataclasses import replace
from functools import cache, reduce
from typing import Any, Self

import numpy as np

from hetmix._space import Space, model_space
from hetmix._table import ONE_FOLD, Folds, TrainingData, with_outcome
from hetmix._utils import (
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    check_memory,
    check_real,
    seed_from,
    stage,
)
from hetmix.graph import FeatureGraph, WassersteinGraph
from hetmix.linear import Structure, Sums, Training
from hetmix.select._base import Selector, block_features, reached, wanted_count
from hetmix.select._structure.inflation import Inflation
from hetmix.select._structure.problem import (
    block_weights,
    in_memory,
    pool_of,
    pool_size,
    selection_bins,
    smooth_penalties,
    spectral_map,
    squared_training,
    with_targets,
)
from hetmix.select._structure.search import (
    FALSE_DISCOVERY,
    MIN_GAIN,
    Order,
    Search,
    Shortlist,
    frequencies_of,
)

_MAX_LEVELS = 64
# A resample is half of this many parts of the rows, whose sums are gathered once.
_N_PARTS = 10
# Without a target, columns are added until they explain this share of the spectral coordinates.
_ENOUGH = 0.9


class StructureSelector(Selector):
    """Choose whole columns, with or without a target, guided by a graph learned from the table.

    With w_j the weights of column j's levels or bins, it follows the path of

        mean ‖Y - Xw‖² / 2 + α Σ_j ‖w_j‖ + (10 ‖w‖² + β Σ (w_j,b+1 - w_j,b)² + γ wᵀΔw) / 2n

    down to the strength at which noise enters. The second sum runs over neighbouring bins, and Δ
    is the graph's signed Laplacian. The columns on the path are then refitted without the α term
    and added one at a time, so that a column that repeats an earlier one comes late.

    Y is the target or its classes' indicators. Without one, Y is the rows' leading spectral
    coordinates in the graph, and a column without an edge comes last. This is our answer to the
    problem in section 4 of Yan's survey.

    Parameters
    ----------
    n_features_to_select : "auto", int or float, default "auto"
        How many, or what share, to keep. "auto" goes on while a column adds more than chance
        would, at a false discovery rate of 5%, and at least 0.2% to what is explained. Without a
        target it also ends at 90% explained. It may choose none, with a warning.
    graph : graph estimator or FeatureGraph, optional
        By default `WassersteinGraph()`.
    smoothness, graph_weight : float, default 10
        β and γ, in rows' worth of evidence.
    n_resamples : int, default 20
        The random halves of the rows on which the choice is repeated for `frequencies_`. 0 saves
        that work, and changes no choice.
    random_state : int, default 0
        It draws the halves.
    schema : Schema, dict or path, optional
        The rows of its `group` stay together in the halves, and count as dependent in the tests.

    Attributes
    ----------
    order_, ranking_, stop_reason_
        The chosen columns, best first; every column's rank; and why no more were chosen.
    frequencies_ : ndarray of shape (n_features_in_,) or None
        The share of the halves in which each column was among as many as were chosen. The halves
        share the graph, the bins and, in a very wide table, the pool of likely columns.
    graph_ : FeatureGraph
        With a target and a very wide table, it covers only that pool.

    See Also
    --------
    PenalizedSelector : For known groups, trees or graphs of columns.
    FuzzyRoughSelector : For columns that matter only together.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> dose, age, noise, error = np.random.default_rng(0).normal(size=(4, 400))
    >>> table = pd.DataFrame({"noise": noise, "age": age, "dose": dose, "old": age > 1})
    >>> StructureSelector().fit(table, 2 * dose**2 + age + error).order_.tolist()
    ['dose', 'age']
    >>> sorted(StructureSelector(2).fit(table).order_)
    ['age', 'old']
    """

    _fits_on_dask = True
    _evidence = ("frequencies_", "chosen in resamples", ".0%")

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        graph: Any = None,
        smoothness: float = 10.0,
        graph_weight: float = 10.0,
        n_resamples: int = 20,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.graph = graph
        self.smoothness = smoothness
        self.graph_weight = graph_weight
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the columns that best predict `y` or, without it, best stand for the table.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target: a class or a number.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        check_real("smoothness", self.smoothness, 0)
        check_real("graph_weight", self.graph_weight, 0)
        check_int("n_resamples", self.n_resamples, 0)
        seed, rows = seed_from(self.random_state), self._fit_rows(X, sample_weight, y=y)
        space = model_space(rows, selection_bins(rows), max_levels=_MAX_LEVELS)
        features = block_features(space, rows)
        wanted = wanted_count(self.n_features_to_select, len(features))

        with stage("Choosing columns"):
            screen = self._screen_by_graph if y is None else self._screen_by_target
            training, ranked, pool = screen(rows, space, y, wanted or 1)
            order, frequencies = Order(pool, 0, 0.0, False), np.zeros(len(features))
            if len(pool):
                order, frequencies[pool] = self._search(training, space, pool, wanted, seed)
        ranked = np.append(pool[order.ranked], ranked[~np.isin(ranked, pool)])
        reason = _reason(order, wanted, len(features), len(pool), has_target=y is not None)
        self._choose([features[block] for block in ranked], wanted or order.n_passed, reason)
        self.frequencies_ = self._by_column(features, frequencies, 0) if self.n_resamples else None
        return self

    def _screen_by_target(
        self, rows: TrainingData, space: Space, y: Any, fewest: int
    ) -> tuple[Training, IntVector, IntVector]:
        """The loss, all blocks in a first order, and the pool: those that get a full search."""
        training = squared_training(*with_outcome(rows, y))
        ranked, most = np.arange(len(space.blocks)), pool_size(rows)
        if space.width > most:
            held = in_memory(training)
            n_rows = held.rows.count.effective
            ranked = Shortlist.of(held.objectives(space)[0], space, None, n_rows).ranked
        pool = pool_of(space, ranked, most, fewest)
        names = [name for block in pool for name in space.blocks[block].inputs]
        self._learn_graph(rows.select(names), space)
        return training, ranked, pool

    def _screen_by_graph(
        self, rows: TrainingData, space: Space, y: None, fewest: int
    ) -> tuple[Training, IntVector, IntVector]:
        self._learn_graph(rows, space)
        degrees = block_weights(space, self.graph_).sum(1)
        ranked = np.argsort(-degrees, kind="stable")
        joined, most = ranked[degrees[ranked] > 0], pool_size(rows)
        training = Training(rows, None, lambda table: np.zeros((table.n_rows, 1)))
        return training, ranked, pool_of(space, joined, most, fewest)

    def _learn_graph(self, rows: TrainingData, space: Space) -> None:
        source = WassersteinGraph() if self.graph is None else self.graph
        if (graph := Structure(rows, space).graph(source)) is None:
            raise HetmixError(
                f"graph must be an estimator of hetmix.graph or a FeatureGraph, not {source!r}."
            )
        self.graph_: FeatureGraph = graph

    def _search(
        self, training: Training, whole: Space, pool: IntVector, wanted: int | None, seed: int
    ) -> tuple[Order, FloatVector]:
        """The order of the pool's blocks, and how often each is chosen."""
        space, rows = Space(tuple(whole.blocks[block] for block in pool)), training.rows
        n_rows, n_parts = rows.count.effective, _N_PARTS if self.n_resamples else 1
        check_memory(
            8 * (10 + n_parts) * space.width**2,
            f"Refitting {len(pool):,} columns",
            "Lower n_features_to_select, or use PenalizedSelector.",
        )
        folds = Folds.of(rows.tables, n_parts, seed, training.outcome) if n_parts > 1 else ONE_FOLD
        parts = [part for part in training.sums(space, folds.rows) if part.weight > 0]
        sums = reduce(Sums.merge, parts)
        smooth = smooth_penalties(
            Structure(rows, space), self.graph_, self.smoothness, self.graph_weight
        )
        search = Search(space, smooth, len(whole.blocks), 1.0, lambda block: 1.0)
        if training.outcome is None:
            theta = spectral_map(space, sums, block_weights(space, self.graph_).toarray())
            sums, *parts = (with_targets(part, theta) for part in (sums, *parts))
            search = replace(search, enough=_ENOUGH)
        shortlist = search.shortlist(sums, n_rows)
        if training.outcome is not None:
            search = replace(
                search, inflation=cache(Inflation.of(training, space, shortlist.theta))
            )
        order = search.order(sums, n_rows, shortlist, wanted)
        n_chosen = wanted or order.n_passed

        def choose(half: Sums) -> IntVector:
            n_half = n_rows * half.weight / sums.weight
            return search.order(half, n_half, search.shortlist(half, n_half), n_chosen).ranked[
                :n_chosen
            ]

        return order, frequencies_of(
            choose, parts, self.n_resamples * (n_chosen > 0), len(pool), seed
        )


def _reason(order: Order, wanted: int | None, n_all: int, n_pool: int, *, has_target: bool) -> str:
    if wanted is not None:
        reason = reached(wanted)
        if wanted > n_pool:
            reason += f" Only {n_pool:,} depend on another; the rest are in the table's order."
        return reason
    if order.n_passed == n_all:
        return "Every column adds to those before it."
    if order.is_negligible:
        return f"The next column adds less than {MIN_GAIN:.1%} to what the chosen ones explain."
    if has_target:
        return (
            f"No {'further ' * bool(order.n_passed)}column tells more about the target than chance "
            f"would, at a false discovery rate of {FALSE_DISCOVERY:.0%}."
        )
    if n_pool == 0:
        return "No two columns depend on each other, so none stands for another."
    return f"The chosen columns explain {order.explained:.0%} of the structure that columns share."
