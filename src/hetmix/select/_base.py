"""The base class of the selectors. All of a selector's results derive from one ranking.

A subclass's `fit` calls `_fit_rows`, ranks some or all of `candidates` or `block_features`, and
ends with `_choose`. `wanted_count` reads `n_features_to_select`, and `kept_positions` `keep`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import Frame, as_frame
from hetmix._space import Space, features_of
from hetmix._table import Column, Table, TableTransformer, TrainingData, read_new_rows
from hetmix._utils import FloatVector, HetmixError, count, quote, suggest, warn


@dataclass(frozen=True)
class Feature:
    """What is kept or dropped as a whole: one column, or those of one of the schema's vectors."""

    name: str
    columns: tuple[str, ...]


def candidates(rows: TrainingData) -> list[Feature]:
    """The features that can be chosen: those with a column that varies."""
    features = []
    for name, held in features_of(rows.layout):
        columns = held if isinstance(held, tuple) else (held,)
        if any(_varies(column, rows) for column in columns):
            features.append(Feature(name, tuple(column.name for column in columns)))
    return _at_least_one(features, rows)


def block_features(space: Space, rows: TrainingData) -> list[Feature]:
    """The candidates of a selector that fits a model, which has a block for each."""
    return _at_least_one([Feature(block.column, block.inputs) for block in space.blocks], rows)


def _at_least_one(features: list[Feature], rows: TrainingData) -> list[Feature]:
    if not features:
        raise HetmixError(
            f"No column varies over the {count(rows.count.n_rows, 'sample')}, so there is nothing "
            "to choose from."
        )
    return features


def _varies(column: Column, rows: TrainingData) -> bool:
    """Whether a column has more than one value, counting missing as a value.

    Fitting keeps no count of distinct texts, so any text varies.
    """
    distribution = rows.distributions[column.name]
    if column.has_items:
        return column.missing_share < 1
    return bool(np.count_nonzero(distribution.weights) + (distribution.missing > 0) > 1)


def wanted_count(value: Any, n_candidates: int) -> int | None:
    """`n_features_to_select` as a number of features, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1:
        if int(value) > n_candidates:
            warn(
                f"n_features_to_select is {value}, but there are only "
                f"{count(n_candidates, 'feature')} to choose from."
            )
        return min(int(value), n_candidates)
    if isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1:
        return max(1, int(float(value) * n_candidates + 1e-9))
    raise HetmixError(
        "n_features_to_select must be a whole number from 1 up, a share above 0.0 and at most "
        f"1.0 or 'auto', not {value!r}."
    )


def kept_positions(
    keep: Any, features: Sequence[Feature], rows: TrainingData, wanted: int | None
) -> list[int]:
    """The features that `keep` names, by their own names or by a column's, in its order."""
    if isinstance(keep, set | frozenset):
        raise HetmixError("keep must be a list of columns, not a set.")
    positions = {name: index for index, f in enumerate(features) for name in (f.name, *f.columns)}
    names: list[Any] = []
    if keep is not None:
        names = list(keep) if pd.api.types.is_list_like(keep) else [keep]
    for name in (name for name in names if not isinstance(name, str) or name not in positions):
        why = "does not vary or is no feature." if name in rows.layout.names else "is not a column."
        raise HetmixError(
            f"keep names {quote(name)}, which {why} {suggest(str(name), positions)}".strip()
        )
    kept = list(dict.fromkeys(positions[name] for name in names))
    if wanted is not None and wanted < len(kept):
        raise HetmixError(
            f"keep names {len(kept)} features, but n_features_to_select, which counts them, "
            f"is {wanted}."
        )
    return kept


def reached(wanted: int) -> str:
    """The `stop_reason_` of a given count."""
    return f"Reached the {count(wanted, 'feature')} asked for."


class Selector(TableTransformer):
    """Keeps or drops whole input columns.

    Attributes
    ----------
    order_ : array of str
        The chosen columns, best first.
    ranking_ : array of shape (n_features_in_,)
        1 for a chosen column, then 2, 3, ... for the runners-up. Columns that were not ranked
        share the last place.
    stop_reason_ : str
        Why no more were chosen, as a sentence.
    evidence_ : DataFrame
        By column name: `selected`, `rank` (as in `ranking_`), and what the method measured.
    """

    @property
    def evidence_(self) -> pd.DataFrame:
        check_is_fitted(self, "ranking_")
        names = pd.Index(self._layout.names, name="column")
        return pd.DataFrame(
            {"selected": self.get_support(), "rank": self.ranking_, **self._evidence()}, names
        )

    def _evidence(self) -> dict[str, Any]:
        """The method's own columns of `evidence_`, the most informative first."""
        raise NotImplementedError

    def _results_by_span(self, frame: Frame, table: Table) -> Callable[[slice], pd.DataFrame]:
        """The chosen cells, as they are."""
        columns = [frame[name] for name in self.get_feature_names_out()]

        def chosen(rows: slice) -> pd.DataFrame:
            cells = {column.name: column.to_pandas(rows) for column in columns}
            return pd.DataFrame(cells, pd.RangeIndex(rows.stop - rows.start), copy=False)

        return chosen

    def _choose(self, ranked: Sequence[Feature], n_chosen: int, reason: str) -> None:
        """Keep the first `n_chosen` of `ranked`, which need not hold every feature."""
        chosen = ranked[:n_chosen]
        rest = ranked[n_chosen:]
        places = [1] * len(chosen) + list(range(2, len(rest) + 2))
        self.ranking_ = self._by_column(ranked, places, len(rest) + 2).astype(np.int64)
        self.order_ = np.array([name for f in chosen for name in f.columns], dtype=object)
        self.stop_reason_ = reason
        if not chosen:
            warn(f"No column was chosen. {reason}")

    def _by_column(self, features: Sequence[Feature], values: Any, fill: float) -> FloatVector:
        """One value per input column: that of its feature, or `fill`."""
        value_of = {name: v for f, v in zip(features, values, strict=True) for name in f.columns}
        return np.array([value_of.get(name, fill) for name in self._layout.names], dtype=np.float64)

    def get_support(self, indices: bool = False) -> Any:
        """A mask of the chosen input columns or, with `indices`, their positions.

        Parameters
        ----------
        indices : bool, default False
            Give positions in place of a mask.
        """
        check_is_fitted(self, "ranking_")
        mask = self.ranking_ == 1
        return np.flatnonzero(mask) if indices else mask

    def transform(self, X: Any) -> Any:
        """The chosen columns, in their fitted order, with cells and types untouched.

        The result is the same kind of table as `X`, unless `set_output` names another. Where
        columns have names, those that were dropped may be absent.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)  # an unreadable cell is an error here, as everywhere
        if isinstance(X, Table):
            return table
        position = {name: index for index, name in enumerate(self._aligned(X).names)}
        kept = _take_columns(X, [position[name] for name in self._output_names({})])
        configured = getattr(self, "_sklearn_output_config", {}).get("transform")
        # scikit-learn would convert between libraries through NumPy, and so lose the types.
        library = configured or get_config()["transform_output"]
        if library != "default":
            return _converted(kept, library)
        return kept

    def _read(self, X: Any) -> Table:
        """The chosen columns only."""
        check_is_fitted(self, "ranking_")
        if isinstance(X, Table):
            return X.select(self.order_.tolist())
        return read_new_rows(self._layout.select(self.order_.tolist()), self._aligned(X), X)

    def _aligned(self, X: Any) -> Frame:
        frame = as_frame(X)
        layout = self._layout
        if frame.is_named and layout.is_named:
            layout = layout.select(self.order_.tolist())
        return layout.align(frame, type(self).__name__)

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        names = self._layout.names
        return [rename.get(names[index], names[index]) for index in self.get_support(True)]


def _take_columns(X: Any, positions: list[int]) -> Any:
    """The columns of X at these positions, in the same kind of table where possible."""
    if isinstance(X, Frame):
        columns = {X.names[index]: X[X.names[index]].to_pandas() for index in positions}
        return pd.DataFrame(columns, index=pd.RangeIndex(X.n_rows))
    if isinstance(X, Mapping) or getattr(getattr(X, "dtype", None), "names", None):
        X = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame):  # with no column chosen, narwhals would drop the index
        return X.iloc[:, positions]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame[:, positions].to_native()
    array = np.asanyarray(X)
    if isinstance(X, list | tuple) and array.dtype.kind not in "biuf":
        array = np.asarray(X, dtype=object)  # numbers beside strings stay numbers
    return array[:, positions]


def _converted(table: Any, library: str) -> Any:
    frame = nw.from_native(table, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return table
    return frame.to_pandas() if library == "pandas" else frame.to_polars()
