"""Levels as statistics of the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._space import Code
from hetmix._stream import Whole
from hetmix._table import Column, Folds, Study, Table
from hetmix._utils import (
    MISSING,
    FloatMatrix,
    HetmixError,
    check_choice,
    check_int,
    check_memory,
    check_real,
    in_threads,
    seed_from,
)
from hetmix.encode._base import Encoder, FitInputs
from hetmix.encode._levels import ForLevels
from hetmix.encode._lookup import LevelCode, compact, with_special_rows
from hetmix.encode._target.held_out import HeldOutStatistics, numbered, out_of_fold
from hetmix.encode._target_sums import TARGET_TYPES, Smoother, TargetSums

_METHODS = ("out_of_fold", "ordered", "leave_one_out", "greedy")


class TakesGroups(Encoder):
    """An encoder whose training rows may be coded from other rows' targets."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn each column's code from all rows. `groups` matters to `fit_transform` only.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target. Only target statistics and tree bins need it.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        groups : array of shape (n_rows,), optional
            A label for each row, shared by the rows of one subject. By default the schema's
            `group`.
        """
        self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit, and code the training rows without their own targets, or their groups'.

        `groups` has a label for each row, and defaults to the schema's `group`. For target
        statistics the result differs from `fit(X, y).transform(X)`, which leaks.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target. Only target statistics and tree bins need it.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        groups : array of shape (n_rows,), optional
            A label for each row, shared by the rows of one subject. By default the schema's
            `group`.
        """
        return self._fit_transform(X, y, sample_weight, groups)


class TargetEncoder(TakesGroups, ForLevels):
    """Replace each level by a smoothed mean of the target (Micci-Barreca 2001).

        (Σ y + a p) / (n + a)

    The sum is over the level's n rows, p is the overall mean, and a is `smooth`. For classes, y
    is an indicator: one for a binary target, and otherwise one for each class. `transform` uses
    all training rows, and `method` says which of them `fit_transform` uses.

    An unseen level gets p. Missing values are one more level, if fitting saw any. Numbers are
    levels too, unless the schema says otherwise. Other scales get the default code of
    `TableEncoder`.

    Parameters
    ----------
    method : {"out_of_fold", "ordered", "leave_one_out", "greedy"}, default "out_of_fold"
        The other folds; the earlier rows (Prokhorenkova et al. 2018); all other rows; or all
        rows. The last two leak: a model can read a row's target from its code.
    smooth : float or "auto", default "auto"
        "auto" is the target's variance within levels over its variance between them.
    cv : int, splitter or list of (train, test), default 5
        A number of folds keeps groups together and classes in proportion.
    shuffle : bool, default True
        If False, "ordered" takes the rows as they come, as for a time series.
    target_type : {"auto", "binary", "multiclass", "continuous"}, default "auto"
        "auto" is the schema's task or else, for labels or up to ten whole numbers, classes.
    handle_unknown : {"auto", "error"}, default "auto"
        Whether an unseen level gets the target's overall mean, or is an error.
    handle_missing, schema
        As for `OneHotEncoder`.
    random_state : int, default 0
        The seed of the folds, and of the ordered method's shuffle.

    Attributes
    ----------
    encodings_ : dict of str to DataFrame
        For each column, the statistics of its levels.
    smooth_ : dict of str to float
        Each column's a.
    blocks_ : dict of str to slice

    See Also
    --------
    CountEncoder : One output for a column, without a target.

    Examples
    --------
    >>> X, y = [["a"], ["a"], ["b"], ["b"]], [1, 1, 1, 0]
    >>> TargetEncoder(smooth=2).fit(X, y).transform([["a"], ["b"], ["new"]]).tolist()
    [[0.875], [0.625], [0.75]]
    """

    def __init__(
        self,
        method: str = "out_of_fold",
        *,
        smooth: float | str = "auto",
        cv: Any = 5,
        shuffle: bool = True,
        target_type: str = "auto",
        handle_unknown: str = "auto",
        handle_missing: str = "auto",
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.method = method
        self.smooth = smooth
        self.cv = cv
        self.shuffle = shuffle
        self.target_type = target_type
        self.handle_unknown = handle_unknown
        self.handle_missing = handle_missing
        self.random_state = random_state
        self.schema = schema

    @property
    def encodings_(self) -> dict[str, pd.DataFrame]:
        check_is_fitted(self)
        levels = {column.name: list(column.levels) for column in self._layout.columns}
        return {
            code.column: pd.DataFrame(
                code.codebook[:-2].toarray(),
                levels[code.column],
                [code.column + suffix for suffix in code.suffixes],
            )
            for code in self._fitted
            if isinstance(code, TargetCode)
        }

    @property
    def smooth_(self) -> dict[str, float]:
        check_is_fitted(self)
        return {code.column: code.smooth for code in self._fitted if isinstance(code, TargetCode)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check(self) -> None:
        check_choice("handle_unknown", self.handle_unknown, ("auto", "error"))
        super()._check()
        check_choice("method", self.method, _METHODS)
        check_choice("target_type", self.target_type, TARGET_TYPES)
        if not (isinstance(self.smooth, str) and self.smooth == "auto"):
            check_real('smooth, unless it is "auto",', self.smooth, 0)
        is_splits = hasattr(self.cv, "split") or hasattr(self.cv, "__iter__")
        if isinstance(self.cv, str) or not is_splits:
            check_int("cv", self.cv, 2)
        if self.method == "out_of_fold" and not self.shuffle:
            raise HetmixError('shuffle=False is for method="ordered". For folds, use cv=KFold().')

    def _smoother(self, training: FitInputs) -> Smoother:
        return Smoother(None if self.smooth == "auto" else float(self.smooth), training.rows.count)

    def _codes(self, columns: Sequence[Column], training: FitInputs) -> list[Code]:
        rows, rule = training.labelled(self.target_type)
        smoother = self._smoother(training)
        n_cells = sum(len(column.levels) + 2 for column in columns)
        n_held = rows.count.n_rows * isinstance(rows.tables, Whole)
        check_memory(
            8 * rule.n_outputs * (6 * n_cells + 2 * len(columns) * n_held),
            f"Statistics for {rule.n_outputs:,} outputs of the target",
            'If y is a quantity, pass target_type="continuous".',
        )

        def summarize(table: Table) -> TargetSums:
            targets = rule.of(table)

            def column_sums(column: Column) -> FloatMatrix:
                return targets.sums(table[column.name], len(column.levels) + 2)

            sums = in_threads(column_sums, columns, worth=table.is_large)
            return TargetSums(tuple(sums), float(targets.squares().sum()))

        total = rows.tables.reduce(summarize)
        suffixes = tuple(f"_target={label}" for label in rule.outcome.classes)
        suffixes = suffixes if rule.n_outputs > 1 else ("_target",)
        codes: list[Code] = []
        for column, sums in zip(columns, total.columns, strict=True):
            means = smoother.means(sums, total.squares) * rule.unit + rule.origin
            has_statistic = sums[MISSING, 0] > 0 or self.handle_missing == "impute"
            if self.handle_missing == "nan" or not has_statistic:
                means[MISSING] = np.nan
            slots = with_special_rows(np.arange(len(column.levels)), len(column.levels))
            smooth = smoother.strength(sums, total.squares)
            codes.append(TargetCode(column.name, suffixes, compact(means), slots, None, smooth))
        return codes

    def _training_codes(self, codes: Sequence[Any], training: FitInputs) -> Sequence[Code]:
        if self.method == "greedy":
            return codes
        rows, rule = training.labelled(self.target_type)
        smoother = self._smoother(training)
        seed = seed_from(self.random_state)
        tables = rows.tables.pinned()
        is_by_folds = self.method == "out_of_fold" and isinstance(self.cv, Integral)
        if isinstance(tables, Whole):
            groups = tables.value.groups if training.groups is None else training.groups
            tables = Whole(replace(tables.value, groups=numbered(groups, tables.value.n_rows)))
        elif not is_by_folds or training.groups is not None:
            raise HetmixError(
                'Training rows in batches or on Dask are coded by method="out_of_fold" only, '
                "with cv as a number and any groups named in the schema."
            )

        times = rows.times()
        is_in_order = is_by_folds or self.method == "ordered"
        follows_time = times is not None and isinstance(tables, Whole) and is_in_order
        if is_by_folds and not follows_time:
            folds = Folds.of(tables, self.cv, seed, rule.outcome)
            if times is not None and rows.layout.schema.group is None:
                folds = Folds.in_blocks(times, folds.n_folds)
            books = out_of_fold(tables, rule, smoother, codes, folds)
            if self.handle_missing == "nan":
                for book in books:
                    book[:, MISSING] = np.nan
            pairs = zip(codes, books, strict=True)
            return [_ByFold(code.column, code.suffixes, code, folds, book) for code, book in pairs]
        table = tables.whole()
        held_out = HeldOutStatistics(rule.of(table), Study(table, rule.outcome), smoother)
        if follows_time:
            statistics = held_out.from_the_past()
        elif self.method == "out_of_fold":
            statistics = held_out.out_of_splits(self.cv, seed)
        elif self.method == "ordered":
            statistics = held_out.ordered(seed if self.shuffle else None)
        else:
            statistics = held_out.leave_one_out()

        def precomputed(code: TargetCode) -> Code:
            values = statistics(code.rows(table), len(code.slots)) * rule.unit + rule.origin
            if self.handle_missing == "nan":
                values[table.is_missing(code.column)] = np.nan
            return _Precomputed(code.column, code.suffixes, values)

        return list(in_threads(precomputed, codes, worth=table.is_large))


@dataclass(frozen=True)
class TargetCode(LevelCode):
    smooth: float


@dataclass(frozen=True)
class _ByFold(Code):
    """The out-of-fold code of training rows. `means` has shape (folds, levels, outputs)."""

    fitted: TargetCode
    folds: Folds
    means: np.ndarray

    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        cells = self.folds.numbers(table) * self.means.shape[1] + self.fitted.rows(table)
        out[:, start : start + self.width] += self.means.reshape(-1, self.width).take(cells, axis=0)


@dataclass(frozen=True)
class _Precomputed(Code):
    """A code whose `values` are already computed for each training row."""

    values: FloatMatrix

    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        out[:, start : start + self.width] += self.values[table.offset :][: table.n_rows]
