"""Imputation by chained equations."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hetmix._space import Space, cells_of, occurrence_space
from hetmix._table import Column, Study, Table, TrainingData
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, check_int, spans, track
from hetmix.impute._base import Imputer
from hetmix.impute._conditional import Conditional, Response, standard_scores
from hetmix.impute._gaussian import conditioned, precisions, standardised
from hetmix.impute._matrix import with_values
from hetmix.impute._trees import Growth, Tree

# The folds for the cross-fitted linear predictions that the trees learn from.
_N_FOLDS = 5
# A time bound: all columns together get about this many coordinates.
_WIDTH = 400
# A time bound: in a table that is wider all the same, a draw's regression uses this many of them.
_WIDE_PREDICTORS = 100
# The most coordinates for one column.
_MAX_AXES = 16
# Trees are trained on rows in which their column was hidden. Wide tables hide several at once.
_MAX_PASSES = 24
# Of the features that a split tries, this share are axes of the linear prediction. It is small for
# best guesses, whose blend gains from trees that differ from that prediction.
_GUESS_LINEAR_SHARE = 0.08
_DRAW_LINEAR_SHARE = 0.3
# The tree from whose leaves a value is drawn. `benchmarks/imputation_quality.py` has its coverage.
_DONOR_GROWTH = Growth(n_tries=6, min_leaf=4)
# A time bound: the most rows for one column's forest.
_FOREST_ROWS = 20_000
# Rows imputed at a time, to bound memory.
_CHUNK_ROWS = 20_000
# A drawn value that this share of the rows have is a point mass, and is not shifted.
_POINT_MASS_SHARE = 0.05
# Among a leaf's five or so rows, a bootstrap gives their mean only two thirds of its variance.
# Weights to this power are uneven enough to restore it.
_DONOR_POWER = 1.4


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
        The trees behind each column's best guess.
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
        is_blank = np.isnan(values)
        self._values = self._rules.deduced(values)
        self._people = Study(table).units
        self._space = self._fit_space(rows, values)
        x, is_unknown = self._coordinates(table, self._values)
        parts = self._space.slices
        n_columns = len(self._columns)
        self._items = x[:, parts[n_columns - 1].stop :].copy()
        self._is_blank = is_blank
        numbers = Study(table).fold_numbers(_N_FOLDS, self._seed)
        folds = [numbers == fold for fold in range(numbers.max() + 1)]
        self._precision, *held_out = precisions(x, is_unknown, self._space, folds)

        axes = _Axes.of(self._space, self._columns, len(self._rules.skipped_columns))
        random = np.random.default_rng(self._seed)
        conditionals = {}
        n_passes = min(n_columns, _MAX_PASSES)
        for first in track(range(n_passes), "Fitting the columns", n_passes):
            hidden = range(first, n_columns, _MAX_PASSES)
            used = np.flatnonzero(~is_blank[:, hidden].all(1))
            used = np.sort(random.permutation(used)[:_FOREST_ROWS])
            is_hidden = is_unknown[used] | np.isin(self._space.owners, self._with_tied(hidden))
            filled = np.empty(is_hidden.shape)
            for fold, precision in zip(folds, held_out, strict=True):
                inside = fold[used]
                filled[inside] = conditioned(x[used[inside]], is_hidden[inside], precision)
            for index in hidden:
                is_observed = ~is_blank[used, index]
                # An ordinary value is a fair guess whether or not a doubtful one is a code.
                is_ordinary = is_observed & ~np.isin(
                    values[used, index], self._columns[index].doubtful
                )
                is_observed = is_ordinary if is_ordinary.any() else is_observed
                observed = used[is_observed]
                predicted = filled[is_observed, parts[index]]
                response = self._response(index, values[observed, index], x[observed, parts[index]])
                features = self._features(filled[is_observed], is_blank[observed])
                conditionals[index] = Conditional.fitted(
                    response,
                    predicted,
                    features,
                    axes.candidates(index, _GUESS_LINEAR_SHARE),
                    1 if index in self._context else self.n_estimators,
                    random,
                )
        self._conditionals = [conditionals[index] for index in range(n_columns)]
        return self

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

    def _fit_space(self, rows: TrainingData, values: FloatMatrix) -> Space:
        """A block for each modelled column, in their order, and then those of the items."""
        table = rows.tables.whole()
        max_axes = int(np.clip(_WIDTH // len(table.columns), 1, _MAX_AXES))
        space = occurrence_space(rows, n_bins=4, max_levels=4 * _MAX_AXES, n_components=8)
        blocks = {block.column: block for block in space.blocks}
        ordered = []
        for column, cells in zip(self._columns, values.T, strict=True):
            observed = np.flatnonzero(~np.isnan(cells))
            scores = standard_scores(cells[observed])[0] if column.kind.is_ordered else None
            part = table.select([column.name]).take(observed)
            n_axes = max_axes if scores is not None else max(max_axes, 4)
            ordered.append(standardised(blocks.pop(column.name), part, scores, n_axes))
        return Space((*ordered, *(standardised(b, table, None, max_axes) for b in blocks.values())))

    def _coordinates(self, table: Table, values: FloatMatrix) -> tuple[FloatMatrix, BoolArray]:
        x = self._space.transform(with_values(table, self._columns, values))
        return x, self._unknown(values)

    def _unknown(self, values: FloatMatrix) -> BoolArray:
        n_items = len(self._space.blocks) - len(self._columns)
        return np.pad(np.isnan(values), ((0, 0), (0, n_items)))[:, self._space.owners]

    def _response(self, index: int, values: FloatVector, coordinates: FloatMatrix) -> Response:
        return Response.of(self._columns[index], values, coordinates, self._rules.possible[index])

    def _features(self, x: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        """A row for each coordinate, and for the blanks of each column that may not apply."""
        return np.ascontiguousarray(np.hstack([x, is_blank[:, self._rules.skipped_columns]]).T)

    def _guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        guesses = values.copy()
        parts = self._space.slices
        incomplete = np.flatnonzero(np.isnan(values).any(1))
        for span in spans(len(incomplete), _CHUNK_ROWS):
            rows = incomplete[span]
            x = conditioned(*self._coordinates(table.take(rows), values[rows]), self._precision)
            for index, model in enumerate(self._conditionals):
                is_open = np.isnan(values[rows, index])
                if is_open.any():
                    predicted = x[is_open, parts[index]]
                    features = self._features(x[is_open], is_blank[rows[is_open]])
                    possible = self._rules.possible[index]
                    guesses[rows[is_open], index] = model.guesses(predicted, features, possible)
        return guesses

    def _draws(
        self, table: Table, values: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> FloatMatrix:
        """One imputation by chained equations.

        The incomplete rows join the chain of the training rows, with no weight in its fits.
        """
        rows = np.flatnonzero(np.isnan(values).any(1))
        n_fitted = len(self._values)
        chain = np.vstack([self._values, values[rows]])
        fitted = [self._cells(index, cells) for index, cells in enumerate(self._values.T)]
        x = np.hstack([*fitted, self._items])
        x = np.vstack([x, self._coordinates(table.take(rows), values[rows])[0]])
        x = conditioned(x, self._unknown(chain), self._precision, random)
        weights = random.exponential(size=self._people.max() + 1)[self._people]
        is_open = np.isnan(chain)
        blanks = np.vstack([self._is_blank, is_blank[rows]])
        axes = _Axes.of(self._space, self._columns, len(self._rules.skipped_columns))
        incomplete = np.flatnonzero(is_open.any(0)).tolist()
        for index in incomplete * (self.n_rounds if len(incomplete) > 1 else 1):
            observed = np.flatnonzero(~is_open[:n_fitted, index])
            missing = np.flatnonzero(is_open[:, index])
            observed = np.sort(random.permutation(observed)[: 5 * _FOREST_ROWS])
            both = np.append(observed, missing)
            drawn = self._drawn(
                index,
                axes,
                chain[observed, index],
                x[both],
                blanks[both],
                weights[observed],
                random,
            )
            chain[missing, index] = drawn
            x[missing, axes.parts[index]] = self._cells(index, drawn)
        values = values.copy()
        values[rows] = chain[n_fitted:]
        return values

    def _cells(self, index: int, values: FloatVector) -> FloatMatrix:
        table = with_values(Table((), {}, len(values)), [self._columns[index]], values[:, None])
        return cells_of(self._space.blocks[index], table)

    def _drawn(
        self,
        index: int,
        axes: "_Axes",
        observed: FloatVector,
        x: FloatMatrix,
        is_blank: BoolArray,
        weights: FloatVector,
        random: np.random.Generator,
    ) -> FloatVector:
        """Draws of one column for the rows of `x` after the `observed` ones, which have weights."""
        part = axes.parts[index]
        n_observed = len(observed)
        possible = self._rules.possible[index]
        if part.start == part.stop:
            return random.choice(observed, len(x) - n_observed, p=weights / weights.sum())
        response = self._response(index, observed, x[:n_observed, part])
        x[:, part] = _ridge_predictions(x, part, weights)
        features = self._features(x, is_blank)
        candidates = axes.candidates(index, _DRAW_LINEAR_SHARE)
        grown = Tree.planned(
            features, response.targets, np.arange(n_observed), candidates, _DONOR_GROWTH, random
        )
        donors = grown().donors(features[:, n_observed:].copy(), weights**_DONOR_POWER, random)
        drawn = observed[donors]
        if len(response.levels):
            return drawn
        predictions = response.linear(x[:, part])[:, 0] * response.scale
        shifted = drawn + predictions[n_observed:] - predictions[donors]
        distinct, counts = np.unique(observed, return_counts=True)
        is_point_mass = np.isin(drawn, distinct[counts >= max(_POINT_MASS_SHARE * n_observed, 5)])
        moved = possible.nearest(shifted)
        is_out_of_range = (shifted < possible.low) | (shifted > possible.high)
        lands_on_spike = (len(possible.spike) > 0) & (moved == 0)
        return np.where(is_point_mass | is_out_of_range | lands_on_spike, drawn, moved)


class _Axes(NamedTuple):
    """Each column's part of the coordinates, and the features on which trees may split.

    `choices` repeats features, so that each column is as likely to be chosen as any other.
    """

    parts: list[slice]
    choices: IntVector
    has_levels: list[bool]

    @classmethod
    def of(cls, space: Space, columns: Sequence[Column], n_skipped: int) -> "_Axes":
        turns = np.arange(8)
        choices = [
            part.start + turns % (1 if block.n_entries and block.is_ordered else block.width)
            for block, part in space
            if block.width
        ]
        blanks = space.width + np.arange(n_skipped).repeat(len(turns))
        has_levels = [column.has_levels for column in columns]
        return cls(space.slices, np.concatenate([*choices, blanks, [0]]), has_levels)

    def candidates(self, index: int, linear_share: float) -> IntVector:
        """The features for one column's trees: the other columns, and its linear prediction."""
        part = self.parts[index]
        others = self.choices[(self.choices < part.start) | (self.choices >= part.stop)]
        linear_axes = np.arange(part.start, part.stop)[: 4 if self.has_levels[index] else 2]
        n_linear = round(len(others) * linear_share / (1 - linear_share)) + 1
        return np.concatenate([others, np.resize(linear_axes, n_linear)]).astype(np.int64)


def _ridge_predictions(x: FloatMatrix, part: slice, weights: FloatVector) -> FloatMatrix:
    """Ridge predictions of the coordinates in `part` from the others.

    The regression is fitted on the first rows, which have `weights`. In a wide table it uses the
    coordinates that are most correlated with those in `part`.
    """
    fitted = x[: len(weights)]
    is_other = np.ones(x.shape[1], bool)
    is_other[part] = False
    mean = weights @ fitted / weights.sum()
    scaled = (fitted - mean) * np.sqrt(weights)[:, None]
    cross = scaled.T @ scaled[:, part]
    if is_other.sum() > _WIDTH:
        strengths = np.where(
            is_other, np.square(cross).sum(1) / np.square(scaled).sum(0).clip(1e-9), -1
        )
        is_other[np.argsort(-strengths, kind="stable")[_WIDE_PREDICTORS:]] = False
    others = scaled[:, is_other]
    ridge = (1 + is_other.sum() / 4) * np.eye(is_other.sum())
    slopes = np.zeros((x.shape[1], part.stop - part.start))
    slopes[is_other] = np.linalg.solve(others.T @ others + ridge, cross[is_other])
    return np.asarray(x @ slopes + (mean[part] - mean @ slopes))
