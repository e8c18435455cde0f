"""The default selector, which learns the structure that it uses."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from hetmix._space import Space
from hetmix._table import TrainingData, with_outcome
from hetmix._utils import (
    HetmixError,
    IntVector,
    check_int,
    check_real,
    seed_from,
    stage,
)
from hetmix.graph import FeatureGraph, WassersteinGraph
from hetmix.linear import Structure, Training, with_word_scores
from hetmix.select._base import (
    Selector,
    block_features,
    kept_positions,
    reached,
    wanted_count,
)
from hetmix.select._structure.discovery import FALSE_DISCOVERY
from hetmix.select._structure.pool import Pool, PoolRanking, Settings, find
from hetmix.select._structure.problem import (
    block_weights,
    pool_of,
    pool_size,
    selection_space,
    squared_training,
)
from hetmix.select._structure.search import ENOUGH, MIN_GAIN, MIN_POOL, screened


class StructureSelector(Selector):
    """Choose whole columns, with or without a target, guided by a graph learned from the table.

    With w_j the weights of column j's levels or bins, it follows the path of

        mean ‖Y - Xw‖² / 2 + α Σ_j ‖w_j‖ + (10 ‖w‖² + β Σ (w_j,b+1 - w_j,b)² + γ wᵀΔw) / 2n

    down to the strength at which noise enters. The second sum runs over neighbouring bins, and Δ
    is the graph's signed Laplacian. The columns on the path are then refitted without the α term
    and added one at a time, so that a column that repeats an earlier one comes late.

    With a target, each column is tested given the other chosen ones, alone and in pairs. The
    graph says which columns may take each other's place.

    Y is the target or its classes' indicators. Without one, Y is the rows' leading spectral
    coordinates in the graph, and a column without an edge comes last. This is our answer to the
    problem in section 4 of Yan's survey.

    Parameters
    ----------
    n_features_to_select : "auto", int or float, default "auto"
        How many, or what share, to keep. "auto" keeps those that pass a false discovery rate of
        5%. Without a target it ends at 90% explained. It may choose none, with a warning.
    keep : str or list of str, optional
        Columns that are chosen whatever they add. They come first and count towards the number,
        and the others are judged given them.
    graph : graph estimator or FeatureGraph, optional
        By default `WassersteinGraph()`.
    smoothness, graph_weight : float, default 10
        β and γ, in rows' worth of evidence.
    n_resamples : int, default 20
        The random halves of the rows on which the choice is repeated for `frequencies_`. 0 saves
        that work, and changes no choice.
    tests : bool, default True
        With a given number of features, False skips the tests, and with them the q-values, the
        stand-ins and the columns that matter only in pairs.
    random_state : int, default 0
        It draws the halves.
    schema : Schema, dict or path, optional
        The rows of its `group` stay together in the halves, and count as dependent in the tests.

    Attributes
    ----------
    order_, ranking_, stop_reason_
        The chosen columns, best first; every column's rank; and why no more were chosen.
    evidence_ : DataFrame
        By column: `selected` and `rank`; `q_value`, the least false discovery rate at which it
        passes given the other chosen columns (NaN without a target); `stand_ins`, the columns near
        it in the graph that the data cannot tell from it; `together_with`, the partners of a
        column that was chosen in a pair; and `frequency`, as in `frequencies_`.
    frequencies_ : ndarray of shape (n_features_in_,) or None
        The share of the halves in which each column was among as many as were chosen. The halves
        share the graph, the bins and, in a very wide table, the pool of likely columns.
    graph_ : FeatureGraph
        With a target and over 100 columns, it covers only that pool.

    See Also
    --------
    PenalizedSelector : For known groups, trees or graphs of columns.
    FuzzyRoughSelector : For three or more columns that matter only together.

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
    # Files from before there were tests have no such evidence.
    _q_values: Any = np.nan
    _stand_ins: Mapping[str, list[str]] = MappingProxyType({})
    _partners: Mapping[str, list[str]] = MappingProxyType({})

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        keep: Any = None,
        graph: Any = None,
        smoothness: float = 10.0,
        graph_weight: float = 10.0,
        n_resamples: int = 20,
        tests: bool = True,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.keep = keep
        self.graph = graph
        self.smoothness = smoothness
        self.graph_weight = graph_weight
        self.n_resamples = n_resamples
        self.tests = tests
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
        seed = seed_from(self.random_state)
        rows = self._fit_rows(X, sample_weight, y=y)
        outcome = None
        if y is not None:
            rows, outcome = with_outcome(rows, y)
            rows = with_word_scores(rows, outcome, seed)
        space = selection_space(rows)
        features = block_features(space, rows)
        wanted = wanted_count(self.n_features_to_select, len(features))
        kept = sorted(kept_positions(self.keep, features, rows, wanted))

        with stage("Choosing columns"):
            if outcome is None:
                training, ranked, pool = self._screen_by_graph(rows, space, wanted or 1, kept)
            else:
                training = squared_training(rows, outcome)
                ranked, pool = self._screen_by_target(training, space, wanted or 1, kept)
            ranking = PoolRanking.nothing(len(features))
            if len(pool):
                settings = Settings(
                    self.smoothness,
                    self.graph_weight,
                    self.n_resamples,
                    seed,
                    self.tests or wanted is None,
                )
                ranking = find(
                    Pool(training, space, pool, self.graph_, settings), ranked, kept, wanted
                )
        ranked = np.append(ranking.ranked, ranked[~np.isin(ranked, ranking.ranked)])
        reason = _reason(ranking, wanted, len(features), len(pool), has_target=y is not None)
        self._choose([features[block] for block in ranked], wanted or ranking.n_passed, reason)
        self.frequencies_ = (
            self._by_column(features, ranking.frequencies, 0) if self.n_resamples else None
        )
        self._q_values = self._by_column(features, ranking.q_values, np.nan)
        self._stand_ins, self._partners = (
            {
                name: [other for block in others for other in features[block].columns]
                for block, others in lists.items()
                for name in features[block].columns
            }
            for lists in (ranking.stand_ins, ranking.partners)
        )
        return self

    def _evidence(self) -> dict[str, Any]:
        names = self._layout.names
        evidence = {
            "q_value": self._q_values,
            "stand_ins": [list(self._stand_ins.get(name, ())) for name in names],
            "together_with": [list(self._partners.get(name, ())) for name in names],
        }
        return evidence | {"frequency": np.nan if self.frequencies_ is None else self.frequencies_}

    def _screen_by_target(
        self, training: Training, space: Space, fewest: int, kept: list[int]
    ) -> tuple[IntVector, IntVector]:
        """All blocks in a first order, and the pool: those that get a full search."""
        rows = training.rows
        ranked = np.arange(len(space.blocks))
        most = pool_size(rows)
        n_likely = len(ranked)
        if space.width > most or len(ranked) > MIN_POOL:
            ranked, n_likely = screened(training, space, most)
        pool = np.union1d(pool_of(space, ranked[: max(n_likely, fewest)], most, fewest), kept)
        pool = pool.astype(np.intp)
        names = [name for block in pool for name in space.blocks[block].inputs]
        self._learn_graph(rows.select(names), space)
        return ranked, pool

    def _screen_by_graph(
        self, rows: TrainingData, space: Space, fewest: int, kept: list[int]
    ) -> tuple[Training, IntVector, IntVector]:
        """Training data with a placeholder target, all blocks by weighted degree, and the pool."""
        self._learn_graph(rows, space)
        degrees = block_weights(space, self.graph_).sum(1)
        ranked = np.argsort(-degrees, kind="stable")
        joined = ranked[degrees[ranked] > 0]
        most = pool_size(rows)
        training = Training(rows, None, lambda table: np.zeros((table.n_rows, 1)))
        pool = np.union1d(pool_of(space, joined, most, fewest), kept).astype(np.intp)
        return training, ranked, pool

    def _learn_graph(self, rows: TrainingData, space: Space) -> None:
        source = WassersteinGraph() if self.graph is None else self.graph
        graph = Structure(rows, space).graph(source)
        if graph is None:
            raise HetmixError(
                f"graph must be an estimator of hetmix.graph or a FeatureGraph, not {source!r}."
            )
        self.graph_: FeatureGraph = graph


def _reason(
    ranking: PoolRanking, wanted: int | None, n_all: int, n_pool: int, *, has_target: bool
) -> str:
    """The sentence for `stop_reason_`."""
    if wanted is not None:
        reason = reached(wanted)
        if wanted > n_pool:
            reason += f" Only {n_pool:,} depend on another; the rest are in the table's order."
        return reason
    if ranking.n_passed == n_all:
        return "Every column adds to those before it."
    if has_target:
        further = "further " if ranking.n_passed else ""
        return (
            f"No {further}column tells more about the target than chance "
            f"would, at a false discovery rate of {FALSE_DISCOVERY:.0%}."
        )
    if n_pool == 0:
        return "No two columns depend on each other, so none stands for another."
    if ranking.explained < ENOUGH:
        return f"The next column adds less than {MIN_GAIN:.1%} to what the chosen ones explain."
    return (
        f"The chosen columns explain {ranking.explained:.0%} of the structure that columns share."
    )
