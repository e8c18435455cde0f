"""Let a fitted model's methods take a Dask DataFrame or array, and give a lazy result."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetmix._parse import is_dask_table
from hetmix._table.layout import as_units
from hetmix._utils import HetmixError


def make_lazy(cls: type, names: Iterable[str]) -> None:
    """Wrap those of the named methods that the class itself defines."""
    for name in names:
        if name in vars(cls):
            setattr(cls, name, _lazy(name, vars(cls)[name]))


def _lazy(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapped(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if name != "fit_transform":
            X = as_units(self, X)  # before the partitions, which would cut a unit in two
        if not is_dask_table(X):
            return method(self, X, *args, **kwargs)
        if name == "fit_transform":
            return self._fit_transform_lazily(X, *args, **kwargs)
        return _by_partition(self._without_rows(), name, X, *args, **kwargs)

    return wrapped


def _by_partition(model: Any, name: str, data: Any) -> Any:
    """The result on no rows gives the types, and shows an absent column at once."""
    import dask

    from hetmix._stream import no_rows, partitions, stacked

    if hasattr(model, "set_output"):
        model._sklearn_output_config = {"transform": "default"}
    empty = _result(no_rows(data), model, name)
    held = dask.delayed(model, traverse=False)
    if isinstance(data._meta, pd.DataFrame) and not sparse.issparse(empty):
        return data.map_partitions(_apply, held, name, meta=empty, enforce_metadata=False)
    blocks = [dask.delayed(_apply_to_block)(part, held, name) for part in partitions(data)]
    return stacked(blocks, _unlabelled(empty), data)


def _apply_to_block(part: Any, model: Any, name: str) -> Any:
    from hetmix._stream import as_rows

    return _unlabelled(_apply(as_rows(part), model, name))


def _unlabelled(values: Any) -> Any:
    return values if sparse.issparse(values) else np.asarray(values)


def _apply(part: pd.DataFrame, model: Any, name: str) -> Any:
    try:
        return _result(part, model, name)
    except HetmixError as error:
        raise HetmixError(f"Within a partition: {error}") from None


def _result(part: pd.DataFrame, model: Any, name: str) -> Any:
    """Names are strings and classes are typed, as Parquet needs."""
    values = getattr(model, name)(part)
    if isinstance(values, pd.DataFrame):
        return values if name == "transform" else values.rename(columns=str)
    if sparse.issparse(values):
        return values
    if values.ndim == 1:
        dtype = "string" if values.dtype == object else None
        return pd.Series(
            values, part.index, dtype, "score" if name == "score_samples" else model._result_name
        )
    if name == "transform":
        return pd.DataFrame(values, part.index, model.get_feature_names_out(), copy=False)
    stem = "proba" if name == "predict_proba" else "logit"
    names = [f"{stem}_{label}" for label in getattr(model, "classes_", range(values.shape[1]))]
    return pd.DataFrame(values, part.index, names, copy=False)
