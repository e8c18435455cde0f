"""Embed, cluster, select and predict on tables of mixed column types."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hetmix._utils import HetmixError, HetmixWarning, __version__, import_on_use

if TYPE_CHECKING:
    from hetmix._analysis import (
        Analysis,
        aggregate,
        analyze,
        describe,
        find_leaks,
        regression_table,
    )
    from hetmix._evaluation import evaluate
    from hetmix._io import read_table
    from hetmix._persist import load, save
    from hetmix._schema import Schema

__all__ = [
    "Analysis",
    "HetmixError",
    "HetmixWarning",
    "Schema",
    "__version__",
    "aggregate",
    "analyze",
    "describe",
    "evaluate",
    "find_leaks",
    "load",
    "read_table",
    "regression_table",
    "save",
]

# Imported on first use, so that `hetmix --help` does not wait for scikit-learn and numba.
_named_above = import_on_use(__name__, __file__)
_MODULES = (
    "cluster",
    "embed",
    "encode",
    "ensemble",
    "graph",
    "impute",
    "linear",
    "metrics",
    "nn",
    "plot",
    "select",
    "survival",
    "trial",
)


def __getattr__(name: str) -> Any:
    return import_module(f"hetmix.{name}") if name in _MODULES else _named_above(name)


def __dir__() -> list[str]:
    # Tools that fetch every listed name would fail on `nn` where torch is not installed.
    return [*__all__, *(name for name in _MODULES if name != "nn")]
