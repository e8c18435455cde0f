"""The base class of the ensemble's classifier and regressor."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._space import features_of
from hetmix._table import (
    Column,
    Outcome,
    Splits,
    Study,
    Table,
    TableEstimator,
    TrainingData,
    as_units,
    with_date_gaps,
    with_gaps,
    with_outcome,
)
from hetmix._utils import (
    FloatMatrix,
    check_choice,
    check_memory,
    check_real,
    in_threads,
    seed_from,
    silenced,
    spans,
    warn,
)
from hetmix.ensemble._boosting import boosted_trees, import_lightgbm
from hetmix.ensemble._explain import contributions, typical_row
from hetmix.ensemble._features import FeatureSet
from hetmix.ensemble._links import ScoreLink, link_for
from hetmix.ensemble._members import Candidate, EnsembleMember, SharedFolds
from hetmix.ensemble._neighbours import nearby_rows
from hetmix.ensemble._proposals import proposed_features
from hetmix.ensemble._weighing import member_weights
from hetmix.ensemble._wrapped import AdditiveScores, additive_by_split, networks, unit_predictions
from hetmix.linear import HeldOut, Training, explanation_frame, reasons_frame, with_word_scores

_N_FOLDS = 5
# Under a time the additive model is fitted anew in each split, so there are fewer.
_N_PERIODS = 3
# A large table is cut into folds of about this many rows, and uses as many of them as take its
# rows this many times in all. So the time hardly grows from 30,000 rows to 150,000.
_FOLD_ROWS = 20_000
_ROWS_IN_ALL = 150_000
# With fewer rows or groups, held-out rows cannot tell members apart. The additive model is alone.
_MIN_UNITS = 40
# The bytes that a fit holds for each row and feature, and for each row and class.
_BYTES_PER_CELL = 32
_BYTES_PER_SCORE = 400
_ROWS_AT_ONCE = 16_384
_CUT_SHORT = (
    "The fit reached time_limit, so the ensemble may be weaker than it could be. members_ lists "
    "the members that there was time for."
)


@dataclass(frozen=True)
class _InputFeature:
    """A feature of the input, and the columns that it consists of."""

    column: str
    inputs: tuple[str, ...]


class TableEnsemble(TableEstimator):
    """A weighted sum of the scores of an additive model, boosted trees and neighbours."""

    _task: str
    _link: ScoreLink
    _members: dict[str, EnsembleMember]

    def __init__(
        self,
        *,
        neighbours: bool = True,
        graph: bool = True,
        network: bool = False,
        time_limit: float | None = None,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.neighbours = neighbours
        self.graph = graph
        self.network = network
        self.time_limit = time_limit
        self.random_state = random_state
        self.schema = schema

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit every member on the same folds, and weigh them by their held-out rows.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,)
            Each row's target: a class or a number.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        deadline = time.monotonic() + self._checked_seconds()
        seed = seed_from(self.random_state)
        rows, outcome = with_outcome(self._fit_rows(X, sample_weight), y, self._task)
        rows, outcome = _with_weight(rows, outcome)
        self._typical = typical_row(rows)
        rows = with_word_scores(rows, outcome, seed)
        splits = _splits(Study(rows.tables.whole(), outcome), seed)
        shares_splits = len(splits) == _N_FOLDS
        self._additive = self._new_additive(cv=splits if shares_splits else "auto", seed=seed)
        held = self._additive._fit(rows, outcome, None)
        self._additive.set_params(cv="auto")  # the splits are not worth their room in a file
        self._take_outcome(outcome)

        with silenced():  # the additive model has warned of any outliers
            training = Training.of(rows, outcome)
        self._link = link_for(training, getattr(self._additive, "loss_", "squared") != "squared")
        self._features = self._fit_features(training.rows, seed) if splits else FeatureSet((), ())
        is_late = bool(self._features.inputs) and time.monotonic() > deadline
        if is_late:
            warn(_CUT_SHORT)
        if is_late or not self._features.inputs:
            self._keep_additive_alone()
            self._calibrate(held, None)
            return self
        by_split = additive_by_split(
            self._additive, held if shares_splits else None, rows, outcome, splits
        )
        folds = self._shared_folds(training, splits, by_split, seed)
        folds = replace(folds, deadline=deadline)
        candidates = dict(self._candidates(folds, partial(networks, folds, rows, outcome)))
        if folds.is_late:
            warn(_CUT_SHORT)
        self._calibrate(held, self._weigh(folds, candidates))
        return self

    def _checked_seconds(self) -> float:
        """Check the parameters and the libraries before any work, and give the time limit."""
        for name in ("neighbours", "graph", "network"):
            check_choice(name, getattr(self, name), (True, False))
        if self.time_limit is not None:
            check_real("time_limit", self.time_limit, 0, above=True)
        import_lightgbm()
        if self.network:
            import_module("hetmix.nn").HetMLPClassifier  # noqa: B018
        return np.inf if self.time_limit is None else self.time_limit

    def _fit_features(self, rows: TrainingData, seed: int) -> FeatureSet:
        proposals = (
            proposed_features(rows, self._additive.importances_.to_dict()) if self.graph else []
        )
        return FeatureSet.of(with_date_gaps(rows)[0], proposals, seed)

    def _shared_folds(
        self, training: Training, splits: Splits, by_split: list[FloatMatrix], seed: int
    ) -> SharedFolds:
        assert training.outcome is not None
        table = training.rows.tables.whole()
        inputs = self._features.inputs
        check_memory(
            table.n_rows
            * (_BYTES_PER_CELL * len(inputs) + _BYTES_PER_SCORE * by_split[0].shape[1]),
            f"An ensemble of {table.n_rows:,} rows by {len(inputs):,} features",
            "Fit it on a sample of the rows, or select columns first.",
        )
        return SharedFolds(
            # With an exposure, the outcome is the rate, and the weights include the exposure.
            study=Study(table, replace(training.outcome, values=table.outcome, exposure=None)),
            splits=splits,
            link=self._link,
            targets=self._link.targets(table.outcome),
            features=self._matrix(table),
            n_levels=self._features.n_levels,
            importances=self._features.importances(self._additive.importances_.to_dict()),
            additive=self._additive_scores(table),
            additive_by_split=list(map(self._link.scores, by_split)),
            seed=seed,
        )

    def _candidates(
        self, folds: SharedFolds, fit_networks: Callable[[], Candidate | None]
    ) -> Iterator[tuple[str, Candidate]]:
        """The members that there is time for, those that add most first."""
        fits: dict[str, Callable[[], Candidate | None]] = {
            "trees": partial(boosted_trees, folds, corrects=False),
            "additive + trees": partial(boosted_trees, folds, corrects=True),
        }
        # Neighbours alone follow no trend, and do badly on later rows (Rubachev et al. 2025).
        if self.neighbours and folds.study.table.times is None:
            fits["neighbours"] = partial(nearby_rows, folds, corrects=False)
        if self.neighbours:
            fits["additive + neighbours"] = partial(nearby_rows, folds, corrects=True)
        if self.network:
            fits["network"] = fit_networks
        yield "additive", Candidate(AdditiveScores(), folds.additive_held_out)
        # A member fits its splits in threads. With one split, the members run side by side instead.
        fitted = in_threads(
            lambda fit: None if folds.is_late else fit(),
            fits.values(),
            worth=len(folds.splits) == 1,
        )
        for name, candidate in zip(fits, fitted, strict=True):
            if candidate is not None:
                yield name, candidate

    def _weigh(self, folds: SharedFolds, candidates: dict[str, Candidate]) -> FloatMatrix:
        """Set the members and their weights, and return each row's held-out scores, or NaN."""
        held_out = [candidate.held_out for candidate in candidates.values()]
        weights = member_weights(folds, held_out)
        combined = folds.baseline + np.tensordot(weights, held_out - folds.baseline, 1)
        tested = folds.study.take(folds.tested)
        self._baseline = folds.baseline
        self._weights = dict(zip(candidates, weights.tolist(), strict=True))
        self._members = {
            name: candidates[name].member for name in candidates if self._weights[name]
        }
        scores = [float(tested.score(self._link.predictions(s))) for s in (*held_out, combined)]
        self._held_out_scores = dict(zip([*candidates, "ensemble"], scores, strict=True))
        by_row = np.full_like(folds.additive, np.nan)
        by_row[folds.tested] = combined
        return by_row

    def _keep_additive_alone(self) -> None:
        self._features = FeatureSet((), ())
        self._baseline = np.zeros(1)
        self._weights = {"additive": 1.0}
        self._members = {"additive": AdditiveScores()}
        self._held_out_scores = dict.fromkeys(["additive", "ensemble"], np.nan)

    def _new_additive(self, cv: Any, seed: int) -> Any:
        raise NotImplementedError

    def _take_outcome(self, outcome: Outcome) -> None:
        """Keep what predictions need to know of the outcome."""

    def _calibrate(self, held: HeldOut | None, held_out: FloatMatrix | None) -> None:
        """Fit what needs held-out scores: the ensemble's or, if None, the additive model's."""

    @property
    def members_(self) -> pd.DataFrame:
        check_is_fitted(self)
        weights = self._weights | {"ensemble": sum(self._weights.values())}
        frame = pd.DataFrame({"weight": weights, "score": self._held_out_scores})
        return frame.rename_axis("member")

    @property
    def derived_features_(self) -> list[str]:
        check_is_fitted(self)
        return self._features.derived_names

    @property
    def n_stored_rows_(self) -> int:
        check_is_fitted(self)
        return max((member.n_stored_rows for member in self._members.values()), default=0)

    def explain(self, X: Any, by: str = "column") -> pd.DataFrame:
        """What each column, or each member, adds to each row's prediction.

        A row adds up to the prediction or, for classes, to the log-odds of the second class, or of
        the schema's `positive_class`.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        by : {"column", "member"}, default "column"
            By column, "intercept" is the prediction for a typical row, which has each column's
            median or commonest level. A column's part is how far the prediction moves when it takes
            the row's value instead. That costs two predictions for each column. By member,
            "intercept" is what is predicted from no columns.

        Returns
        -------
        DataFrame
            A column for each feature or member, and last "intercept". For more than two classes
            those stand under each class, so that `explain(X)[label]` adds up to that class's logit.
            It has a pandas input's index.
        """
        check_choice("by", by, ("column", "member"))
        X = as_units(self, X)
        table = self._read(X)
        if by == "member":
            names = list(self._members)
            parts = self._explained_by_member(table)
        else:
            names = [term.column for term in self._terms]
            parts = self._explained_by_column(table)
        return explanation_frame(self, X, names, parts)

    def reasons(self, X: Any, n_reasons: int = 3) -> pd.DataFrame:
        """The columns that add most to each row's prediction, or take most from it.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        n_reasons : int, default 3
            How many to give for each row.

        Returns
        -------
        DataFrame
            `reason_1` names the largest part of `explain`, `value_1` is the row's cell in that
            column, and `effect_1` is the part itself; then the same for the second, and so on.
            With more than two classes, they are those of the predicted class.
        """
        X = as_units(self, X)
        table = self._read(X)
        parts = self._explained_by_column(table)
        return reasons_frame(self, X, table, self._terms, parts, n_reasons)

    @property
    def _terms(self) -> list[_InputFeature]:
        return [
            _InputFeature(
                name, (name,) if isinstance(part, Column) else tuple(c.name for c in part)
            )
            for name, part in features_of(self._layout)
        ]

    def _explained_by_column(self, table: Table) -> Any:
        """The columns' parts and the intercept, of shape (n_rows, n_terms + 1, n_outputs)."""
        inputs = [term.inputs for term in self._terms]
        return contributions(self._explained, table, self._typical, inputs)

    def _explained_by_member(self, table: Table) -> Any:
        raise NotImplementedError

    def _explained(self, table: Table) -> FloatMatrix:
        """What the parts of `explain` add up to."""
        raise NotImplementedError

    def _member_parts(self, table: Table) -> Any:
        """The members' parts of the scores and the baseline, in the shape of an explanation."""
        additive = self._additive_scores(table)
        features = self._matrix(table)
        parts = [
            self._weights[name] * (member.scores(table, features, additive) - self._baseline)
            for name, member in self._members.items()
        ]
        return np.stack([*parts, np.broadcast_to(self._baseline, additive.shape)], axis=1)

    def _scores(self, table: Table) -> FloatMatrix:
        pieces = spans(table.n_rows, _ROWS_AT_ONCE) or [slice(0, 0)]

        def scores_of(rows: slice) -> FloatMatrix:
            return np.asarray(self._member_parts(table.take(rows)).sum(1))

        return np.vstack(list(in_threads(scores_of, pieces)))

    def _additive_scores(self, table: Table) -> FloatMatrix:
        return self._link.scores(unit_predictions(self._additive, table))

    def _matrix(self, table: Table) -> FloatMatrix:
        return self._features(with_gaps(table, self._additive._gaps))


def _with_weight(rows: TrainingData, outcome: Outcome) -> tuple[TrainingData, Outcome]:
    """The rows whose weight is above 0, and their outcome."""
    table = rows.tables.whole()
    outcome = replace(outcome, values=table.outcome)
    used = np.flatnonzero(table.row_weights())
    if len(used) == table.n_rows:
        return rows, outcome
    return replace(rows.fold(table.take(used)), whole=None), outcome.take(used)


def _splits(study: Study, seed: int) -> Splits:
    """The splits that the members share, or none if the rows are too few to compare members."""
    if study.n_units() < _MIN_UNITS:
        return []
    if study.table.times is None:
        n_used = -(-_ROWS_IN_ALL // study.n_rows)
        splits = study.splits(max(_N_FOLDS, study.n_rows // _FOLD_ROWS), seed)[:n_used]
    else:
        splits = study.splits(_N_PERIODS, seed)
    values = study.outcome.values
    if study.outcome.has_classes:
        # Every member misses a class that it has not seen, which says nothing of the final fit.
        splits = [(train, test[np.isin(values[test], values[train])]) for train, test in splits]
    return [(train, test) for train, test in splits if len(test) and np.ptp(values[train])]
