"""What is public, for the API reference and for the test of its docstrings."""

import inspect
import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import hetmix


def modules() -> list[str]:
    """The public modules that can be imported here: the networks need torch."""
    inside = [each.name for each in pkgutil.iter_modules(hetmix.__path__)]
    usable = [name for name in inside if name != "nn" or find_spec("torch")]
    return ["hetmix", *(f"hetmix.{name}" for name in usable if not name.startswith("_"))]


def public(module: str) -> dict[str, Any]:
    """The classes and functions in a module's `__all__`."""
    found = import_module(module)
    names = sorted(found.__all__, key=str.casefold)
    return {name: getattr(found, name) for name in names if callable(getattr(found, name))}


def methods(cls: type) -> dict[str, Any]:
    """The public methods that hetmix defines. Those of scikit-learn and torch have their docs."""
    found = {}
    for name in dir(cls):
        if not name.startswith("_") and inspect.isroutine(method := getattr(cls, name)):
            method = inspect.unwrap(method)
            is_ours = (getattr(method, "__module__", None) or "").startswith("hetmix")
            if is_ours and name not in ("get_params", "set_params"):
                found[name] = method
    return found
