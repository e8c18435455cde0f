"""Put the roles that keywords or flags give on top of a schema."""

from collections.abc import Mapping
from typing import Any

from hetmix._schema.keys import ROLES, SHARED_ROLES, are_compatible
from hetmix._schema.queries import as_dict
from hetmix._schema.scales import SCALES
from hetmix._schema.schema import Schema
from hetmix._utils import HetmixError, quote


def with_roles(schema: Schema, roles: Mapping[str, Any]) -> Schema:
    """A copy with these keys, except those that are None. A list gains the columns named.

    A column gives up whatever its new role contradicts.
    """
    new = {key: value for key, value in roles.items() if value is not None}
    new |= {key: [new[key]] for key in SHARED_ROLES if isinstance(new.get(key), str)}
    given = Schema(**new)
    fields = as_dict(schema)
    reasons = dict(schema.reasons)
    for name in set(given.keep) & set(new.get("ignore", ())):
        raise HetmixError(f"Column {quote(name)} is given to both ignore and keep.")
    for role in (*ROLES, *SHARED_ROLES):
        for name in _columns(as_dict(given), role):
            reasons.pop(name, None)
            for key in (*SCALES, *ROLES, *SHARED_ROLES):
                if name in _columns(fields, key) and _gives_way(key, role):
                    fields[key] = _without(fields[key], name)
    if fields.get("target") is None and schema.target is not None:
        fields |= {"task": None, "positive_class": None, "event": None}
    if "event" in new and "task" not in new and fields.get("task") != "survival":
        fields["task"] = None
    if schema.treatment not in (None, new.get("treatment", fields.get("treatment"))):
        fields["control"] = None
    for key in new.keys() & SHARED_ROLES:
        new[key] = list(dict.fromkeys([*fields.get(key, ()), *getattr(given, key)]))
    if "models" in new:
        new["models"] = {**schema.models, **given.models}
    return Schema(**fields | new, reasons=reasons, guessed_codes=schema.guessed_codes)


def _gives_way(key: str, role: str) -> bool:
    """Whether a column leaves `key` when it is given `role`."""
    if role in ("keep", "baseline", "subgroups"):
        return key in ("ignore", "post_treatment", "id", "group") or not are_compatible(key, role)
    # A group that kept its scale would be a feature too.
    is_undone = (role, key) in (("ignore", "keep"), ("treatment", "ignore"))
    return is_undone or (role == "group" and key in SCALES) or not are_compatible(key, role)


def _columns(fields: Mapping[str, Any], key: str) -> list[str]:
    value = fields.get(key) or ()
    return [value] if isinstance(value, str) else list(value)


def _without(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        return {other: levels for other, levels in value.items() if other != name}
    return None if isinstance(value, str) else [other for other in value if other != name]
