"""The form that each schema key takes, and the rules between keys."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from hetmix._parse import MARKS, is_date_format, split_format
from hetmix._schema.scales import SCALES
from hetmix._utils import HetmixError, Level, quote

ROLES = (
    *("time", "visit", "group", "id", "weight", "exposure"),
    *("treatment", "target", "event", "entry"),
)
# A column with one of these roles is a feature as well.
FEATURE_ROLES = ("time", "visit", "treatment")
# The roles that several columns can have.
SHARED_ROLES = ("ignore", "post_treatment", "baseline", "subgroups", "describe", "keep")
TASKS = ("binary", "multiclass", "ordinal", "regression", "count", "amount", "survival")
WEIGHT_KINDS = ("sampling", "frequency")


def _wrong(key: str, form: str, value: object) -> HetmixError:
    return HetmixError(f"The schema's {key} must be {form}, not {value!r:.80}.")


def _name(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong(key, "a column's name", value)
    return str(value)


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong(key, "text", value)
    return str(value)


def _level(key: str, value: Any) -> Level:
    value = value.item() if isinstance(value, np.generic) else value
    if not (isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))):
        raise _wrong(key, "text, a number, true or false", value)
    return value


def _list(key: str, value: Any, read: Callable[[str, Any], Any]) -> list[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise _wrong(key, "a list", value)
    items = [read(f"entry in {key}", item) for item in value]
    if len(set(items)) < len(items):
        repeated = Counter(items).most_common(1)[0][0]
        raise HetmixError(f"The schema's {key} lists {quote(repeated)} twice.")
    return items


def _names(key: str, value: Any) -> list[str]:
    return _list(key, () if value is None else value, _name)


def _by_name(key: str, value: Any, read: Callable[[str, Any], Any]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _wrong(key, "a map from names", value)
    return {_name(key, name): read(f"{key} {quote(name)}", item) for name, item in value.items()}


def _levels(key: str, value: Any) -> list[Level]:
    return _list(key, () if value is None else value, _level)


def _labelled(key: str, value: Any) -> list[str] | dict[str, list[Level] | None]:
    if not isinstance(value, Mapping):
        return _names(key, value)
    columns = _by_name(key, value, lambda key, levels: _levels(key, levels) or None)
    return columns if any(columns.values()) else list(columns)


def _missing(key: str, value: Any) -> Any:
    return _by_name(key, value, _levels) if isinstance(value, Mapping) else _levels(key, value)


def _format(key: str, value: Any) -> str:
    if not isinstance(value, str) or not (split_format(value) or is_date_format(value)):
        numbers = ", ".join(map(quote, MARKS))
        named = '"excel", "stata", "unix", "time", "h:mm:ss"'
        raise _wrong(key, f'a date pattern such as "%d/%m/%Y", {named}, or one of {numbers}', value)
    return value


def _formats(key: str, value: Any) -> Any:
    return _by_name(key, value, _format) if isinstance(value, Mapping) else _format(key, value)


def _one_of(choices: tuple[str, ...]) -> Callable[[str, Any], str]:
    def read(key: str, value: Any) -> str:
        if value not in choices:
            raise _wrong(key, f"{', '.join(choices[:-1])} or {choices[-1]}", value)
        return str(value)

    return read


def _flag(key: str, value: Any) -> bool | None:
    if not isinstance(value, bool | np.bool_):
        raise _wrong(key, "true or false", value)
    return bool(value) or None


def _time(key: str, value: Any) -> float:
    time = _level(key, value)
    if isinstance(time, str | bool) or time <= 0:
        raise _wrong(key, "a time above 0", value)
    return time


def _model(key: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise _wrong(key, "a pretrained model's name or folder", value)
    return str(os.fspath(value))


def _sets(key: str, value: Any) -> dict[str, Any]:
    return _by_name(key, value or {}, lambda k, v: v if isinstance(v, str) else _names(k, v))


def _optional(read: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda key, value: None if value is None else read(key, value)


KEYS: dict[str, Callable[[str, Any], Any]] = {
    "target": _optional(_name),
    "event": _optional(_name),
    "entry": _optional(_name),
    "competing": _optional(_level),
    "exposure": _optional(_name),
    "task": _optional(_one_of(TASKS)),
    **{name: _labelled if scale.has_levels else _names for name, scale in SCALES.items()},
    "ignore": _names,
    "id": _optional(_name),
    "group": _optional(_name),
    "time": _optional(_name),
    "visit": _optional(_name),
    "weight": _optional(_name),
    "weight_kind": _optional(_one_of(WEIGHT_KINDS)),
    "treatment": _optional(_name),
    "observational": _optional(_flag),
    "baseline": _names,
    "subgroups": _names,
    "post_treatment": _names,
    "describe": _names,
    "keep": _names,
    "positive_class": _optional(_level),
    "control": _optional(_level),
    "horizon": _optional(_time),
    "missing": _missing,
    "formats": _optional(_formats),
    "views": _sets,
    "vectors": _sets,
    "models": lambda key, value: _by_name(key, value or {}, _model),
    "column_labels": lambda key, value: _by_name(key, value or {}, _text),
}

# Pairs of keys that may name the same column. A target's scale says how to read it.
_COMPATIBLE = {
    *(frozenset((role, scale)) for role in ("target", "treatment", "group") for scale in SCALES),
    *(frozenset((role, scale)) for role in ("time", "visit", "entry") for scale in SCALES),
    *(frozenset((role, "ignore")) for role in ROLES if role != "target"),
    *(frozenset(("time", key)) for key in ("id", "visit", "describe", "baseline", "subgroups")),
    *(frozenset(("baseline", scale)) for scale in SCALES),
    *(frozenset((role, scale)) for role in ("event", "subgroups", "describe") for scale in SCALES),
    frozenset(("baseline", "subgroups")),
    frozenset(("event", "post_treatment")),
    frozenset(("id", "group")),
    frozenset(("id", "describe")),
    frozenset(("weight", "ratio")),
    frozenset(("exposure", "ratio")),
    frozenset(("target", "post_treatment")),
}


def are_compatible(key: str, other: str) -> bool:
    """Whether one column may stand under both keys."""
    return key == other or "keep" in (key, other) or frozenset((key, other)) in _COMPATIBLE


def normalized(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields as plain lists and dicts, after checking each and all together."""
    fields = {key: read(key, fields[key]) for key, read in KEYS.items()}
    # Adding a column to `keep` is enough to bring it back into an inferred schema.
    fields["ignore"] = [name for name in fields["ignore"] if name not in fields["keep"]]
    keys_of: dict[str, list[str]] = {}
    for key in (*SCALES, "ignore", "post_treatment", "baseline", "subgroups", "describe", *ROLES):
        names = [fields[key]] if key in ROLES else fields[key]
        for name in (name for name in names if name is not None):
            for other in keys_of.setdefault(name, []):
                if not are_compatible(key, other):
                    raise HetmixError(
                        f"The schema has column {quote(name)} under both {other} and {key}. "
                        "Keep one."
                    )
            keys_of[name].append(key)
    for name in fields["models"]:
        for key in set(keys_of.get(name, ())) & set(SCALES) - {"text", "image"}:
            raise HetmixError(
                f"The schema has a model for column {quote(name)}, which is {key}. A pretrained "
                "model reads text or images: list the column under text or image."
            )
    return fields
