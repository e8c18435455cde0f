"""Turn a fitted model into JSON and plain arrays, and back, without pickle."""

import dataclasses
import datetime
import inspect
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import sparse

from hetmix._parse import as_frame, is_dask
from hetmix._persist.stored_names import FIELDS, class_of, name_of
from hetmix._utils import HetmixError, quote

# scikit-learn's routing requests configure a session's pipeline, not the fitted model.
_NOT_STORED = ("_metadata_request",)
_FIELD_OF = {stored: name for name, stored in FIELDS.items()}


def encode(value: Any, arrays: list[Any], place: str = "model", *, is_given: bool = False) -> Any:
    """The value as JSON, with its numeric arrays appended to `arrays` and named by position.

    `is_given` marks a constructor parameter, which may be stored in a simpler, equivalent form.
    """

    def inner(part: Any, name: str = "") -> Any:
        given = _is_parameter(name) if _is_estimator(type(value)) else is_given
        return encode(part, arrays, f"{place}.{name}" if name else place, is_given=given)

    value = _plain(value) if is_given else value
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": [inner(item) for item in value]}
    if isinstance(value, Mapping):
        return {"dict": [[inner(key), inner(item, str(key))] for key, item in value.items()]}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray) and value.dtype.kind != "V":
        if value.dtype.kind == "O":
            return {"objects": inner(value.ravel().tolist()), "shape": list(value.shape)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if is_dask(value):
        return None  # the lazy labels of training rows
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return {"sparse": inner([rows.data, rows.indices, rows.indptr]), "shape": list(rows.shape)}
    if isinstance(value, np.random.RandomState | np.random.Generator) or _is_splitter(value):
        return None  # only fitting uses these
    name = name_of(type(value))
    if name is not None:
        state = {key: item for key, item in _state(value).items() if key not in _NOT_STORED}
        return {
            "class": name,
            "state": {FIELDS.get(key, key): inner(item, key) for key, item in state.items()},
        }
    kind = f"{type(value).__module__.partition('.')[0]}'s {type(value).__name__}"
    raise HetmixError(
        f"Cannot save {place}: it is {kind}, and a model file holds only hetmix's own classes. "
        "Use joblib.dump for other objects."
    )


def _is_estimator(cls: type) -> bool:
    return hasattr(cls, "get_params")


def _is_parameter(attribute: str) -> bool:
    """Whether an estimator's attribute is a parameter: neither private nor fitted (`x_`)."""
    return "_" not in (attribute[0], attribute[-1])


def _plain(value: Any) -> Any:
    """The value in plain types: a table as a dict, a column as a list, a date as ISO text."""
    if isinstance(value, pd.Index | pd.Series | ExtensionArray):
        return [None if cell is pd.NA or cell is pd.NaT else cell for cell in value.tolist()]
    if hasattr(value, "__arrow_c_stream__") and len(getattr(value, "shape", ())) == 2:
        frame = as_frame(value)
        keys = value.columns if isinstance(value, pd.DataFrame) else frame.names
        return {key: frame[name].to_pandas() for key, name in zip(keys, frame.names, strict=True)}
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, datetime.date) else value


def _is_splitter(value: Any) -> bool:
    """Whether the value is a cross-validation splitter, or an iterator of splits."""
    return isinstance(value, Iterator) or (
        hasattr(value, "get_n_splits") and hasattr(value, "split")
    )


def _state(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return dict(vars(value))


def decode(node: Any, array: Callable[[int], Any]) -> Any:
    """The value that `encode` turned into `node`. Only registered classes are built."""
    if isinstance(node, list):
        return [decode(item, array) for item in node]
    if not isinstance(node, dict):
        return node
    match node:
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, array))
        case {"dict": list(pairs)}:
            return dict(decode(pairs, array))
        case {"array": int(index)}:
            return array(index)
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(decode(items, array), object, len(items)).reshape(shape)
        case {"sparse": list(parts), "shape": list(shape)}:
            matrix = sparse.csr_array(tuple(decode(parts, array)), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        case {"class": str(name), "state": dict(state)}:
            return _build(
                class_of(name),
                {_FIELD_OF.get(str(key), str(key)): decode(v, array) for key, v in state.items()},
            )
    raise HetmixError("it holds a value of an unknown kind")


def _build(cls: Any, state: dict[str, Any]) -> Any:
    """An instance of `cls` with this state. Parameters that the file lacks get their defaults."""
    parameters = inspect.signature(cls).parameters
    is_dataclass = dataclasses.is_dataclass(cls)
    for key in state:
        is_setting = _is_estimator(cls) and _is_parameter(key)
        if key not in parameters and (is_dataclass or is_setting or key.startswith("__")):
            raise HetmixError(
                f"its {cls.__name__} has {quote(key)}, which this version of hetmix does not "
                "know. Upgrade hetmix"
            )
    if is_dataclass:
        return cls(**state)
    built = cls.__new__(cls)
    state = {p.name: p.default for p in parameters.values() if p.default is not p.empty} | state
    # As for pickle, `__setstate__` is where a class brings older state up to date.
    getattr(built, "__setstate__", vars(built).update)(state)
    return built
