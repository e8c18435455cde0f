"""The base of every estimator: reading input, names and tags live here once."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import Frame, as_frame, in_one_order
from hetmix._schema import Schema, as_schema, inferred_for_fit, is_inferred
from hetmix._stream import Stream, frames_of, is_on_dask, not_on_dask
from hetmix._table.censored import censored_columns
from hetmix._table.dask_methods import make_lazy
from hetmix._table.drift import Drift
from hetmix._table.layout import Layout, as_units, weights_by_column
from hetmix._table.one_row import plain_cells, with_other_columns
from hetmix._table.table import Table
from hetmix._table.training_data import TrainingData, fit_rows
from hetmix._utils import HetmixError, check_real, quote, suggest, unique_names, warn


class TableEstimator(BaseEstimator):
    """An estimator on typed tables.

    `fit` starts with `_fit_rows`, and everything after it with `_read`. Both pass typed input
    through, so an estimator can hand its rows to the estimators inside it. The methods that
    give a result for each row are wrapped here, to take a Dask DataFrame lazily.
    """

    schema: Any
    _layout: Layout
    _fits_on_dask = False
    # Whether a trial's arm is among its features.
    _uses_treatment = True
    # Whether `_fit_rows` also reads the columns that only describe.
    _describes = False
    _gives_results = True
    # The name of a lazy Series of results, and the attributes that have a value for each row.
    _result_name = "prediction"
    _per_row: tuple[str, ...] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        make_lazy(cls, ("predict", "predict_proba", "predict_effect", "decision_function"))
        make_lazy(cls, ("score_samples",))
        for name in ("fit", "fit_predict", "score"):
            method = getattr(cls, name, None)
            # scikit-learn's mixins bring some of these.
            if name in vars(cls) or (method and not hasattr(method, "__wrapped__")):
                setattr(cls, name, in_one_order(getattr(cls, name)))

    @property
    def schema_(self) -> Schema:
        """The schema as fitted, with a scale for every feature."""
        check_is_fitted(self)
        return self._layout.schema

    @property
    def features_(self) -> list[str]:
        """The input columns that the model reads."""
        check_is_fitted(self)
        return self._layout.features

    def results(self, X: Any) -> pd.DataFrame:
        """All that the model says of each row, under the names that `hetmix apply` writes.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        check_gives_results(self)
        X = as_units(self, X)
        table = self._read(X)
        results = self._results_by_span(as_frame(X), table)(slice(0, table.n_rows))
        return results.set_axis(X.index) if isinstance(X, pd.DataFrame) else results

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _fit_rows(
        self,
        X: Any,
        sample_weight: Any = None,
        column_weights: Mapping[str, float] | None = None,
        *,
        y: Any = None,
    ) -> TrainingData:
        """Fit the layout. A column of weight 0 is left out unread, as are those of a censored y."""
        if isinstance(X, TrainingData):
            self._check_driver(X.tables)
            exclude = self._excluded(column_weights, X.layout.names, X.layout.schema)
            rows = X.select([n for n in X.layout.features if n not in exclude]) if exclude else X
        else:
            self._check_driver(X)
            frames = frames_of(X)
            names = frames.map(lambda frame: frame.names).first() if column_weights else ()
            schema = self._schema_for(frames)
            exclude = self._excluded(column_weights, names, schema)
            exclude.update(censored_columns(y, schema))
            described = schema.describe if self._describes else ()
            rows = fit_rows(frames, schema, sample_weight, exclude, also=described)
        for name in self._per_row:
            self.__dict__.pop(name, None)
        self._layout = rows.layout
        self.n_features_in_ = len(rows.layout.names)
        if rows.layout.is_named:
            self.feature_names_in_ = np.array(rows.layout.names, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        return rows

    def _excluded(self, column_weights: Any, names: tuple[str, ...], schema: Schema) -> set[str]:
        arm = () if self._uses_treatment or schema.treatment is None else (schema.treatment,)
        return _weightless(column_weights, names, schema).union(arm)

    def _check_driver(self, X: Any) -> None:
        if not self._fits_on_dask and is_on_dask(X):
            raise not_on_dask(type(self).__name__)

    def _without_rows(self) -> Self:
        """A copy to send to workers, which a later fit leaves alone."""
        check_is_fitted(self)
        model = copy.copy(self)
        for name in self._per_row:
            model.__dict__.pop(name, None)
        return model

    def _results_by_span(self, frame: Frame, table: Table) -> Callable[[slice], pd.DataFrame]:
        """The `_results` of any span of a batch, which is given as it came and as it is read."""
        return lambda rows: self._results(table.take(rows))

    def _results(self, table: Table) -> pd.DataFrame:
        """What the commands write for these rows."""
        if not is_classifier(self):
            return pd.DataFrame({self._result_name: self.predict(table)})
        probabilities = self.predict_proba(table)
        results = pd.DataFrame(probabilities, columns=[f"proba_{c}" for c in self.classes_])
        likeliest = pd.Series(self.classes_).array.take(probabilities.argmax(1))
        results.insert(0, self._result_name, likeliest)
        return results

    def _schema_for(self, frames: Stream[Frame]) -> Schema:
        given = self._given_schema()
        return inferred_for_fit(frames, given) if any(map(is_inferred, self._schemas())) else given

    def _schemas(self) -> list[Any]:
        params = self.get_params(deep=True)
        return [v for k, v in params.items() if k.split("__")[-1] == "schema" and v is not None]

    def _given_schema(self) -> Schema:
        """The one schema of this estimator and of those inside it."""
        schemas = [as_schema(schema) for schema in self._schemas()] or [Schema()]
        if any(schema != schemas[0] for schema in schemas):
            raise HetmixError(
                f"{type(self).__name__} and an estimator inside it have different schemas. "
                "Give the schema to the outer one only."
            )
        return schemas[0]

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        if isinstance(X, Table):
            return X
        X = as_units(self, X)
        layout = self._layout
        plain = plain_cells(layout, X)
        if plain is None:
            return read_new_rows(layout, layout.align(as_frame(X), type(self).__name__), X)
        others = [name for name in layout.features if name not in plain.data]
        if not others and layout.schema.exposure is None:
            return plain
        rest = read_new_rows(layout.select(others), as_frame(X), X)
        return with_other_columns(plain, rest, layout)


def check_gives_results(model: TableEstimator) -> None:
    if not model._gives_results:
        raise HetmixError(f"A {type(model).__name__} gives no results for rows.")


def read_new_rows(layout: Layout, frame: Frame, X: Any) -> Table:
    """Warn of drift in a user's table X. Whoever passes frames sums it over all batches."""
    table = layout.read(frame)
    if not isinstance(X, Frame):
        for message in Drift.of(table).warnings():
            warn(message)
    return table


class TableTransformer(TransformerMixin, TableEstimator):
    """A table estimator with named output columns."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # Outside scikit-learn's wrappers for `set_output`, which would compute a lazy result.
        super().__init_subclass__(**kwargs)
        make_lazy(cls, ("transform", "fit_transform"))
        if "fit_transform" in vars(cls):
            cls.fit_transform = in_one_order(cls.fit_transform)  # type: ignore[method-assign]

    def fit_transform(self, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Passed on to `fit`.
        *args
            Passed on to `fit`.
        **kwargs
            Passed on to `fit`.
        """
        return self.fit(X, y, *args, **kwargs).transform(X)

    def _fit_transform_lazily(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        return self.fit(X, *args, **kwargs).transform(X)

    def _results(self, table: Table) -> pd.DataFrame:
        values = self.transform(table)
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        return pd.DataFrame(values, columns=self.get_feature_names_out(), copy=False)

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        """The output names, where input column `name` is to be called `rename[name]`."""
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the output columns, all different.

        Parameters
        ----------
        input_features : sequence of str, optional
            The input's column names, as scikit-learn's pipelines pass them.
        """
        check_is_fitted(self)
        names = self._layout.names
        given = names if input_features is None else tuple(map(str, input_features))
        if len(given) != len(names):
            raise HetmixError(
                f"input_features should have length equal to the {len(names)} input columns."
            )
        if self._layout.is_named and given != names:
            raise HetmixError("input_features is not equal to feature_names_in_.")
        outputs = self._output_names(dict(zip(names, given, strict=True)))
        return np.array(unique_names(outputs), dtype=object)


make_lazy(TableTransformer, ("fit_transform",))


def _weightless(column_weights: Any, names: tuple[str, ...], schema: Schema) -> set[str]:
    if column_weights is None:
        return set()
    if not isinstance(column_weights, Mapping):
        raise HetmixError('column_weights must map column names to numbers, as {"age": 2} does.')
    for name, weight in column_weights.items():
        if name not in names and name not in schema.vectors:
            raise HetmixError(
                f"column_weights names {quote(name)}, which is not a column. {suggest(name, names)}"
            )
        check_real(f"The weight of column {quote(name)}", weight, 0)
    weights = weights_by_column(column_weights, names, schema)
    return {name for name, weight in weights.items() if weight == 0}
