"""Let a fitted model's methods take a Dask DataFrame, and give a lazy result."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetmix.table._errors import HetmixError
from hetmix.table._frame import is_dask_frame
from hetmix.table._stream import Stream


def make_lazy(cls: type, names: Iterable[str]) -> None:
    """Wrap those of the named methods that the class itself defines."""
    for name in names:
        if name in vars(cls):
            setattr(cls, name, _lazy(name, vars(cls)[name]))


def _lazy(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapped(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dask_frame(X):
            return method(self, X, *args, **kwargs)
        if name == "fit_transform":
            return self._fit_transform_lazily(X, *args, **kwargs)
        return _by_partition(self._without_rows(), name, X)

    return wrapped


def _by_partition(model: Any, name: str, data: Any) -> Any:
    """The result on no rows gives the types, and shows an absent column at once."""
    import dask

    if hasattr(model, "set_output"):
        model._sklearn_output_config = {"transform": "default"}
    empty = _apply(data._meta, model, name)
    held = dask.delayed(model, traverse=False)
    if sparse.issparse(empty):
        parts = [dask.delayed(_apply)(part, held, name) for part in data.to_delayed()]
        return _sparse_array(parts, empty)
    return data.map_partitions(_apply, held, name, meta=empty, enforce_metadata=False)


def _apply(part: pd.DataFrame, model: Any, name: str, partition_info: Any = None) -> Any:
    try:
        values = getattr(model, name)(part)
    except HetmixError as error:
        if partition_info is None:
            raise
        raise HetmixError(f"In partition {partition_info['number']:,}: {error}") from None
    if isinstance(values, pd.DataFrame) or sparse.issparse(values):
        return values
    values = np.asarray(values)
    if values.ndim == 1:
        return pd.Series(values, part.index, name=model._result_name)
    if name == "transform":
        return pd.DataFrame(values, part.index, model.get_feature_names_out(), copy=False)
    return pd.DataFrame(values, part.index, getattr(model, "classes_", None), copy=False)


def _sparse_array(parts: list[Any], empty: Any) -> Any:
    import dask.array as da

    shape = (np.nan, empty.shape[1])
    blocks = [da.from_delayed(part, shape, meta=empty) for part in parts]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def lazy_result(results: Stream[Any], data: Any, like: Any) -> Any:
    """A matrix for each partition of `data` as one lazy value, of the kind that `like` is."""
    import dask
    import dask.dataframe as dd

    parts = results.tasks(next)  # type: ignore[attr-defined]
    if not hasattr(like, "columns"):
        return _sparse_array(parts, like._meta)
    indices = data.index.to_delayed(optimize_graph=False)
    as_frame = dask.delayed(functools.partial(pd.DataFrame, columns=like.columns, copy=False))
    frames = [as_frame(part, index) for part, index in zip(parts, indices, strict=True)]
    return dd.from_delayed(frames, like._meta, data.divisions if data.known_divisions else None)
