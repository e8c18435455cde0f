"""Search a network's parameters within a time budget."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any, TypeVar

from sklearn.base import clone

from hetmix._utils import (
    HetmixError,
    check_int,
    check_real,
    has_open_seed,
    quote,
    seed_from,
    shared_seed,
    silenced,
    stage,
    suggest,
    warn,
)
from hetmix.nn._base import NetworkEstimator
from hetmix.nn._extra import require
from hetmix.nn._loop import DivergedError

N = TypeVar("N", bound=NetworkEstimator)

# These change the loss or the rows on which it is measured, so trials could not be compared.
_NOT_SEARCHABLE = ("class_weight", "column_weights", "random_state", "schema", "time_limit")


def tune(
    estimator: N,
    X: Any,
    y: Any = None,
    *,
    time_limit: float = 60.0,
    n_trials: int | None = None,
    param_distributions: Mapping[str, Any] | None = None,
    random_state: Any = 0,
    **fit_params: Any,
) -> N:
    """Search with Optuna's TPE sampler, and return the fitted network of least validation loss.

    The first trial is `estimator` as it is. All trials have one seed, and so the same validation
    rows. The best one is returned as it was trained, with no refit beyond the budget.

    Parameters
    ----------
    estimator : a classifier, regressor or embedding of `hetmix.nn`
        It is not changed.
    X : table
        The training rows.
    y : array of shape (n_rows,), optional
        Each row's target. An autoencoder needs none.
    time_limit : float, default 60
        The seconds for all trials. The one that is running then stops early.
    n_trials : int, optional
        The most trials, counting the first.
    param_distributions : dict, optional
        For each parameter, a list of choices or a tuple (low, high). A range of floats that
        starts above 0 is searched on a log scale. The default depends on the network.
    random_state : int, default 0
        For the search, and for the networks if `estimator`'s is None or 0.
    **fit_params
        For `fit`, such as `sample_weight`, `X_val` and `y_val`.

    Returns
    -------
    estimator
        With `trials_`: for each trial, a dict of its searched parameters, `loss` and `seconds`.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetmix.nn import HetMLPClassifier
    >>> table = pd.DataFrame({"dose": range(100)})
    >>> network = HetMLPClassifier(max_iter=5)
    >>> model = tune(network, table, table["dose"] % 50 > 24, n_trials=3)
    >>> len(model.trials_), model.best_loss_ <= model.trials_[0]["loss"]
    (3, True)
    """
    if not isinstance(estimator, NetworkEstimator):
        raise HetmixError(f"tune takes an estimator of hetmix.nn, not {estimator!r}.")
    check_real("time_limit", time_limit, 0, above=True)
    check_int("n_trials", n_trials, 1, also=(None,))
    space = estimator._search_space if param_distributions is None else param_distributions
    _check_space(space, estimator)
    seed = seed_from(random_state)
    deadline = time.monotonic() + time_limit
    network_seed = shared_seed(random_state if has_open_seed(estimator) else estimator.random_state)
    trials: list[dict[str, Any]] = []

    def fitted(params: dict[str, Any]) -> Any:
        started = time.monotonic()
        limit = min(max(deadline - started, 1e-3), estimator.time_limit or time_limit)
        model = clone(estimator).set_params(**params, time_limit=limit, random_state=network_seed)
        trials.append({name: getattr(model, name) for name in space} | {"loss": math.inf})
        try:
            trials[-1]["loss"] = model.fit(X, y, **fit_params).best_loss_
        finally:
            trials[-1]["seconds"] = time.monotonic() - started
        return model.set_params(time_limit=estimator.time_limit)

    with _study(seed) as study, stage("Tuning", n_trials) as advance:
        best = fitted({})
        advance()
        while time.monotonic() < deadline and len(trials) != n_trials:
            trial = study.ask()
            with silenced(), suppress(DivergedError):  # the first trial gave the table's warnings
                model = fitted({name: _draw(trial, name, space[name]) for name in space})
                best = model if model.best_loss_ < best.best_loss_ else best
            study.tell(trial, trials[-1]["loss"])
            advance()
    if len(trials) == 1 and n_trials != 1:
        warn("The first fit used all of time_limit, so nothing was searched. Raise it.")
    best.trials_ = trials
    return best


@contextmanager
def _study(seed: int) -> Iterator[Any]:
    """A seeded Optuna study, with Optuna's logging turned down while it is in use."""
    optuna = require("optuna")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    finally:
        optuna.logging.set_verbosity(verbosity)


def _check_space(space: Any, estimator: NetworkEstimator) -> None:
    if not isinstance(space, Mapping) or not space:
        raise HetmixError(
            'param_distributions must map parameters to values, as {"dropout": (0.0, 0.5)} does.'
        )
    searchable = [name for name in estimator.get_params() if name not in _NOT_SEARCHABLE]
    for name, values in space.items():
        if name not in searchable:
            raise HetmixError(f"{quote(name)} cannot be searched. {suggest(name, searchable)}")
        is_pair = isinstance(values, tuple) and len(values) == 2
        is_range = is_pair and all(isinstance(v, Real) for v in values) and values[0] <= values[1]
        if not is_range and not (isinstance(values, list) and values):
            raise HetmixError(
                f"param_distributions[{name!r}] must be a list of choices or a tuple (low, high), "
                f"not {values!r}."
            )


def _draw(trial: Any, name: str, values: Any) -> Any:
    """The trial's suggested value of one parameter."""
    if isinstance(values, list):  # by position, since Optuna's choices must be scalars
        return values[trial.suggest_categorical(name, range(len(values)))]
    if all(isinstance(bound, Integral) for bound in values):
        return trial.suggest_int(name, *values)
    return trial.suggest_float(name, *values, log=values[0] > 0)
