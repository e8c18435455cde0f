"""Refuse pandas arguments whose rows would be paired by position, against their own labels."""

import functools
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, ParamSpec, TypeVar

import pandas as pd

from hetmix._utils import HetmixError

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def in_one_order(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Check the function's arguments before each call. Those for validation are other rows."""

    @functools.wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        _check_order([*args, *(kwargs[name] for name in kwargs if not name.endswith("_val"))])
        _check_order([kwargs[name] for name in kwargs if name.endswith("_val")])
        return function(*args, **kwargs)

    return checked


def _check_order(arguments: Sequence[Any]) -> None:
    indexes = [given.index for given in arguments if isinstance(given, pd.Series | pd.DataFrame)]
    for first, second in combinations(indexes, 2):
        if len(first) != len(second) or first.equals(second):
            continue
        if first.isin(second).all() and second.isin(first).all():
            raise HetmixError(
                "Two arguments have the same index labels in another order, and rows are paired "
                "by position. Align them, as with y.loc[X.index]. If the positions are right, "
                "reset both indexes."
            )
