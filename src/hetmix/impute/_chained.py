"""Imputation by chained equations."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from hetmix._space import Block, Space, cells_of, occurrence_space, rows_in_cache
from hetmix._table import Study, Table, TrainingData
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
    check_int,
    in_threads,
    run_in_threads,
    single_blas_thread,
    spans,
    track,
)
from hetmix.impute._base import Imputer
from hetmix.impute._conditional import Conditional, ObservedRows, Response
from hetmix.impute._donors import drawn_cells
from hetmix.impute._gaussian import by_pattern, fill_unknown, standardised
from hetmix.impute._learning_rows import MAX_ROWS, LearningOrder, LinearPredictor
from hetmix.impute._matrix import standard_scores, with_values
from hetmix.impute._trees import TreeFeatures, as_features

# The folds for the cross-fitted linear predictions that the trees learn from.
_N_FOLDS = 5
# A time bound: all columns together get about this many coordinates.
_WIDTH = 400
# The most coordinates for one column.
_MAX_AXES = 16
# Trees are trained on rows in which their column was hidden. Wide tables hide several at once.
_MAX_PASSES = 24
# Of the features that a split tries, this share are axes of the linear prediction. It is small for
# best guesses, whose blend gains from trees that differ from that prediction.
_GUESS_LINEAR_SHARE = 0.08
_DRAW_LINEAR_SHARE = 0.3
# A time bound: the most rows from which one column's cells are drawn.
_MAX_DONORS = 100_000
# A memory bound: the coordinates of the rows that are imputed at a time.
_CHUNK_CELLS = 3_000_000
# From this many rows, a tree's work takes longer than handing the interpreter to another thread.
_THREAD_ROWS = 500


class ChainedImputer(Imputer):
    """Fill in missing values from a model of each column given the others.

    Each model is a ridge regression on the occurrence space, followed by extremely randomised trees
    that may split on its prediction. `transform` blends the two, by their errors on rows that they
    did not see.

    `draw` gives proper multiple imputations. For each table it weights the people anew (a Bayesian
    bootstrap) and goes round the incomplete columns, refitting each one's regression and one tree.
    A missing cell takes the value of a random row in its leaf, shifted by the difference between
    their predictions. The fitted model therefore holds its training rows.

    Parameters
    ----------
    n_estimators : int, default 50
        The trees behind each column's best guess. A column with 10,000 values or more gets half as
        many, which see more rows each, or a sixth as many if it is noisy.
    n_rounds : int, default 5
        How often `draw` goes round the columns, from a start that is drawn from a joint Gaussian.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        The seed of the trees and the draws.

    Attributes
    ----------
    rules_ : list of str
        The rules between columns that were found in the rows, and that filled cells keep.
    schema_ : Schema
        As fitted. Outcomes are columns like any other in it.

    See Also
    --------
    pool : Combine the analyses of several completed tables.
    hetmix.nn.TableDiffusion : A network that also draws synthetic tables.

    References
    ----------
    S. van Buuren, "Flexible Imputation of Missing Data", 2018.

    P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [8, 9, 70, 80] * 10, "ward": list("aabb") * 10})
    >>> imputer = ChainedImputer().fit(table)
    >>> imputer.transform(pd.DataFrame({"age": [7, 75], "ward": [None, None]}))
       age ward
    0    7    a
    1   75    b
    """

    _min_rows: ClassVar = 5

    def __init__(
        self,
        n_estimators: int = 50,
        *,
        n_rounds: int = 5,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_rounds = n_rounds
        self.schema = schema
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_conditionals")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how each column depends on the others, and which values are possible.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale and missing values anywhere.
        y : ignored
            Accepted so that the imputer fits in a pipeline, whose target it must not see.
        """
        check_int("n_estimators", self.n_estimators, 1)
        check_int("n_rounds", self.n_rounds, 1)
        rows, values, _ = self._prepare(X)
        table = rows.tables.whole()
        study = Study(table)
        self._is_blank = np.isnan(values)
        self._values = self._rules.deduced(values)
        self._people = study.units
        order = LearningOrder.of(study, self._is_blank, self._seed)
        self._spare_rows = order.spare
        with single_blas_thread():
            self._space = self._fit_space(rows, values, order)
            self._items = Space(self._space.blocks[len(self._columns) :]).transform(table)
            self._conditionals = self._fit_conditionals(study, order)
        return self

    def _fit_conditionals(self, study: Study, order: LearningOrder) -> list[Conditional]:
        """Fit the Gaussian, and then each column's trees on rows in which that column is hidden."""
        n_columns = len(self._columns)
        passes = [range(first, n_columns, _MAX_PASSES) for first in range(n_columns)[:_MAX_PASSES]]
        samples = [order.observing(hidden) for hidden in passes]
        linear, rows = self._fit_linear(study, order, samples)
        self._precision = linear.precision
        inputs = TreeFeatures.of(self._space, self._columns, self._rules.skipped_columns)
        randoms = np.random.default_rng([self._seed, n_columns]).spawn(len(passes))

        def fit_pass(number: int) -> dict[int, Conditional]:
            places = np.flatnonzero(np.isin(rows, samples[number], kind="table"))
            used = rows[places]
            is_hidden = np.isin(self._space.owners, self._with_tied(passes[number]))
            blanks = self._is_blank[used[:, None], inputs.skipped]
            features = linear.features(places, is_hidden, blanks)
            conditionals = {}
            for index in passes[number]:
                column = self._columns[index]
                part = inputs.parts[index]
                kept = self._ordinary(used, index)
                cells = self._values[used[kept], index]
                possible = self._rules.possible[index]
                observed = ObservedRows(
                    Response.of(column, cells, linear.x[places[kept], part], possible),
                    features[kept, part],
                    features[kept],
                    inputs.candidates(index, _GUESS_LINEAR_SHARE),
                    randoms[number],
                )
                n_trees = 1 if index in self._context else self.n_estimators
                conditionals[index] = observed.conditional(n_trees)
            return conditionals

        fitted = in_threads(fit_pass, range(len(passes)), worth=len(rows) >= _THREAD_ROWS)
        by_column: dict[int, Conditional] = {}
        for conditionals in track(fitted, "Fitting the columns", len(passes)):
            by_column |= conditionals
        return [by_column[index] for index in range(n_columns)]

    def _fit_linear(
        self, study: Study, order: LearningOrder, samples: Sequence[IntVector]
    ) -> tuple[LinearPredictor, IntVector]:
        """The Gaussians, and the rows that they can predict: their own, and the `samples`."""
        fitted_rows, are_enough = order.for_gaussian(self._space.width)
        rows = np.flatnonzero(np.bincount(np.concatenate([fitted_rows, *samples])))
        is_open = np.isnan(self._values)
        rows = rows[by_pattern(is_open[rows])]
        folds = None if are_enough else study.fold_numbers(_N_FOLDS, self._seed)[rows]
        is_fitted = np.isin(rows, fitted_rows, kind="table")
        x = self._fitted_coordinates(rows)
        is_unknown = self._unknown(is_open[rows])
        return LinearPredictor.fitted(x, is_unknown, self._space, is_fitted, folds), rows

    def _ordinary(self, rows: IntVector, index: int) -> BoolArray | slice:
        """Those of the rows whose value is observed and, unless none is left, not doubtful.

        An ordinary value is a fair guess whether or not a doubtful one is a missing-value code.
        """
        is_observed = ~self._is_blank[rows, index]
        is_doubtful = np.isin(self._values[rows, index], self._columns[index].doubtful)
        is_ordinary = is_observed & ~is_doubtful
        if is_ordinary.all():
            return slice(None)
        return is_ordinary if is_ordinary.any() else is_observed

    def _with_tied(self, hidden: Sequence[int]) -> list[int]:
        """These columns, and those that are unknown whenever one of them is."""
        tied = list(hidden)
        for order in self._rules.orders:
            if order.gap_column is not None and (order.first in hidden or order.second in hidden):
                tied.append(order.gap_column)
            elif order.gap_column in hidden:
                tied.append(order.second)
        for tags in self._tags:
            indicators = range(tags.part.start, tags.part.stop)
            if any(index in indicators for index in hidden):
                tied += indicators
        return tied

    def _fit_space(self, rows: TrainingData, values: FloatMatrix, order: LearningOrder) -> Space:
        """A block for each modelled column, in their order, and then those of the items."""
        table = rows.tables.whole()
        max_axes = int(np.clip(_WIDTH // len(table.columns), 1, _MAX_AXES))
        space = occurrence_space(rows, n_bins=4, max_levels=4 * _MAX_AXES, n_components=8)
        blocks = {block.column: block for block in space.blocks}

        def column_block(index: int) -> Block:
            column = self._columns[index]
            observed = order.observing([index])
            scores = standard_scores(values[observed, index])[0] if column.kind.is_ordered else None
            part = table.select([column.name]).take(observed)
            n_axes = max_axes if scores is not None else max(max_axes, 4)
            return standardised(blocks[column.name], part, scores, n_axes)

        modelled = list(in_threads(column_block, range(len(self._columns)), worth=table.is_large))
        names = {column.name for column in self._columns}
        sample = table.take(np.sort(order.rows[:MAX_ROWS]))
        items = (
            standardised(b, sample, None, max_axes) for b in space.blocks if b.column not in names
        )
        return Space((*modelled, *items))

    def _fitted_coordinates(self, rows: IntVector | slice) -> FloatMatrix:
        values = self._values[rows]
        modelled = Space(self._space.blocks[: len(self._columns)])
        x = modelled.transform(with_values(Table((), {}, len(values)), self._columns, values))
        return np.hstack([x, self._items[rows]]) if self._items.size else x

    def _coordinates(self, table: Table, rows: IntVector, values: FloatMatrix) -> FloatMatrix:
        """The coordinates of some rows, from their `values` and the table's items."""
        items = table.select([column.name for column in table.columns if column.has_items])
        return self._space.transform(with_values(items.take(rows), self._columns, values))

    def _unknown(self, is_open: BoolArray) -> BoolArray:
        """The coordinates of the cells that are open."""
        n_items = len(self._space.blocks) - len(self._columns)
        return np.pad(is_open, ((0, 0), (0, n_items))).take(self._space.owners, axis=1)

    def _guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        guesses = values.copy()
        is_open = np.isnan(values)
        incomplete = np.flatnonzero(is_open.any(1))
        incomplete = incomplete[by_pattern(is_open[incomplete])]
        for span in spans(len(incomplete), _CHUNK_CELLS // (self._space.width + 1) + 1):
            rows = incomplete[span]
            cells = values.take(rows, axis=0)
            blanks = is_blank[rows[:, None], self._rules.skipped_columns]
            self._guess(cells, self._coordinates(table, rows, cells), blanks)
            guesses[rows] = cells
        return guesses

    def _guess(self, cells: FloatMatrix, x: FloatMatrix, blanks: BoolArray) -> None:
        """Fill in the NaNs of some rows, whose coordinates are `x`."""
        parts = self._space.slices
        features = np.empty((len(x), x.shape[1] + blanks.shape[1]), np.float32)
        is_open = np.isnan(cells)

        def predict_linearly(rows: slice) -> None:
            fill_unknown(x[rows], self._unknown(is_open[rows]), self._precision)
            features[rows] = as_features(x[rows], blanks[rows])

        def guess_column(index: int) -> None:
            rows = np.flatnonzero(is_open[:, index])
            predicted = x[rows, parts[index]]
            possible = self._rules.possible[index]
            model = self._conditionals[index]
            cells[rows, index] = model.guesses(predicted, features, rows, possible)

        run_in_threads(predict_linearly, spans(len(x), rows_in_cache(x.shape[1])))
        columns = np.flatnonzero(is_open.any(0)).tolist()
        run_in_threads(guess_column, columns, worth=is_open.sum() >= _THREAD_ROWS * len(columns))

    def _draws(
        self, table: Table, values: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> FloatMatrix:
        """One imputation by chained equations.

        The incomplete rows join the chain of the training rows, with no weight in its fits.
        """
        rows = np.flatnonzero(np.isnan(values).any(1))
        n_fitted = len(self._values)
        chain = np.vstack([self._values, values[rows]])
        x = np.vstack(
            [self._fitted_coordinates(slice(None)), self._coordinates(table, rows, values[rows])]
        )
        is_open = np.isnan(chain)
        fill_unknown(x, self._unknown(is_open), self._precision, random)
        weights = random.exponential(size=self._people.max() + 1)[self._people]
        inputs = TreeFeatures.of(self._space, self._columns, self._rules.skipped_columns)
        blanks = np.vstack([self._is_blank, is_blank[rows]])[:, inputs.skipped]
        incomplete = np.flatnonzero(is_open.any(0)).tolist()
        for index in incomplete * (self.n_rounds if len(incomplete) > 1 else 1):
            observed = np.flatnonzero(~is_open[:n_fitted, index])
            missing = np.flatnonzero(is_open[:, index])
            observed = np.sort(random.permutation(observed)[:_MAX_DONORS])
            both = np.append(observed, missing)
            drawn = drawn_cells(
                self._columns[index],
                self._rules.possible[index],
                chain[observed, index],
                weights[observed],
                x[both],
                inputs.parts[index],
                blanks[both],
                inputs.candidates(index, _DRAW_LINEAR_SHARE),
                random,
            )
            chain[missing, index] = drawn
            x[missing, inputs.parts[index]] = self._cells(index, drawn)
        values = values.copy()
        values[rows] = chain[n_fitted:]
        return values

    def _cells(self, index: int, values: FloatVector) -> FloatMatrix:
        table = with_values(Table((), {}, len(values)), [self._columns[index]], values[:, None])
        return cells_of(self._space.blocks[index], table)
