"""Regression tables and survival with late entry or competing events: coverage

The share of 1,000 runs in which a 95% interval holds the truth. Its standard error is 0.7 points.

The first table is for the model and the variance that `regression_table` takes, and a binary column
with an effect of 0.5 beside one number. Counts are overdispersed, and 60% of the amounts with zeros
are 0. A group of 10 or 3 rows shares its label and, by a Gaussian copula with a correlation of 0.3,
part of its noise, so that the true effect is the same. The sampling weights are lognormal. The
share is among the runs that gave an interval: any number in brackets were refused for separation.

The second table is for `hetmix.survival`. In "start and stop", a treatment without effect begins at
a random time. In "recurrent", each patient has a rate of their own. Tied times are rounded up to
whole years.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy import special

from benchmarks._page import table
from hetmix._regression import Family, SeparationError, fit_regression
from hetmix._table import censored_times
from hetmix.survival import cumulative_incidence, hazard_ratio, kaplan_meier

N_RUNS = 1000
EFFECT = 0.5
FAMILIES: dict[str, Family] = {
    "number": "linear",
    "binary": "logistic",
    "count": "poisson",
    "amount": "gamma",
    "amount with zeros": "poisson",
    "ordinal": "ordinal",
    "censored": "cox",
}
# The numbers of groups and of rows in each, and whether the rows have weights.
DESIGNS = {
    "40 rows": (40, 1, False),
    "400 rows": (400, 1, False),
    "400, weighted": (400, 1, True),
    "10 groups": (10, 10, False),
    "100 groups": (100, 3, False),
}


def outcome(kind: str, eta: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The outcome at the quantiles `u`."""
    mean = np.exp(eta)
    time = -np.log(u) / mean
    draws = {
        "number": lambda: eta + special.ndtri(u),
        "binary": lambda: (eta + special.logit(u) > 0) * 1,
        "count": lambda: np.floor(np.log(u) / np.log(mean / (1 + mean))),  # geometric
        "amount": lambda: -mean * np.log(u),
        "amount with zeros": lambda: -mean * np.log(u / 0.4).clip(max=0),
        "ordinal": lambda: np.digitize(eta + special.logit(u), [-1, 0, 1.5]),
        "censored": lambda: censored_times(time < 1.5, time.clip(max=1.5)),
    }
    return draws[kind]()


def regression(kind: str, n_groups: int, size: int, has_weights: bool) -> str:
    family = FAMILIES[kind]
    is_robust = size > 1 or has_weights or family in ("poisson", "gamma")
    group = np.repeat(np.arange(n_groups), size)
    hits = []
    for seed in range(N_RUNS):
        random = np.random.default_rng(seed)
        X = np.column_stack([group % 2, random.normal(size=len(group))])
        shared = random.normal(size=n_groups)[group]
        u = special.ndtr(0.3**0.5 * shared + 0.7**0.5 * random.normal(size=len(group)))
        y = outcome(kind, X @ [EFFECT, 0.3], u)
        weights = random.lognormal(0, 0.5, len(group)) if has_weights else None
        with suppress(SeparationError):
            fit = fit_regression(family, X, y, weights=weights, units=group)
            errors, df = fit.errors("robust" if is_robust else "model")
            hits.append(
                abs(fit.coefficients[0] - EFFECT) <= special.stdtrit(df[0], 0.975) * errors[0]
            )
    return f"{np.mean(hits):.1%}" + f" ({N_RUNS - len(hits)})" * (len(hits) < N_RUNS)


def incidence(random: np.random.Generator, n: int, is_tied: bool) -> bool:
    times = random.exponential([8, 8, 20], (n, 3))
    time = np.ceil(times.min(1)) if is_tied else times.min(1)
    is_event = times.argmin(1) == 0
    is_competing = times.argmin(1) == 1
    if is_tied:  # censoring follows a year's events, as the estimate assumes
        is_seen = np.ceil(times[:, :2].min(1)) <= np.ceil(times[:, 2])
        is_event = is_seen & (times[:, 0] < times[:, 1])
        is_competing = is_seen & ~is_event
    lines = cumulative_incidence(censored_times(is_event, time, None, is_competing))
    line = lines[lines["time"] <= 5].iloc[-1]
    return bool(line["low"] <= -np.expm1(-5 / 4) / 2 <= line["high"])


def late_entry(random: np.random.Generator, n: int, is_tied: bool) -> bool:
    entry = random.integers(0, 4, n) * (np.arange(n) % 2)
    time = entry + random.exponential(8, n)
    lines = kaplan_meier(censored_times(np.ones(n), np.ceil(time) if is_tied else time, entry))
    line = lines[lines["time"] <= 5].iloc[-1]
    return bool(line["low"] <= np.exp(-5 / 8) <= line["high"])


def covers(y: np.ndarray, treated: np.ndarray, units: np.ndarray, truth: float) -> bool:
    estimate = hazard_ratio(y, treated, units).contrast.estimate(0.05)
    return estimate.low <= truth <= estimate.high


def start_and_stop(random: np.random.Generator, n: int, is_tied: bool) -> bool:
    end, switch = random.exponential(8, (2, n))
    if is_tied:
        end, switch = np.ceil([end, switch])
    later = np.flatnonzero(switch < end)
    y = np.append(
        censored_times(end <= switch, np.minimum(end, switch), np.zeros(n)),
        censored_times(np.ones(len(later)), end[later], switch[later]),
    )
    return covers(y, np.arange(len(y)) >= n, np.append(np.arange(n), later), 1.0)


def recurrent(random: np.random.Generator, n: int, is_tied: bool) -> bool:
    rates = 0.1 * random.gamma(2, 0.5, n) * np.exp(-EFFECT * (np.arange(n) % 2))
    gaps = random.exponential(1 / rates[:, None], (n, 60))
    if is_tied:
        gaps = random.geometric(rates[:, None].clip(1e-9, 1), (n, 60))
    ends = gaps.cumsum(1)
    starts = np.column_stack([np.zeros(n), ends[:, :-1]])
    units = np.nonzero(starts < 20)[0]
    y = censored_times(ends[starts < 20] <= 20, ends[starts < 20].clip(max=20), starts[starts < 20])
    return covers(y, units % 2 == 1, units, np.exp(-EFFECT))


def cause_specific(random: np.random.Generator, n: int, is_tied: bool) -> bool:
    treated = np.arange(n) % 2 == 1
    event = random.exponential(8 * np.exp(EFFECT * treated))
    other = random.exponential(np.where(treated, 8, 16))
    time = np.minimum(event, other)
    y = censored_times(event < other, np.ceil(time) if is_tied else time, None, other < event)
    return covers(y, treated, np.arange(n), np.exp(-EFFECT))


SURVIVAL: dict[str, Callable[[np.random.Generator, int, bool], bool]] = {
    "cumulative incidence": incidence,
    "survival with late entry": late_entry,
    "hazard ratio, start and stop": start_and_stop,
    "hazard ratio, recurrent": recurrent,
    "hazard ratio, cause-specific": cause_specific,
}


def run() -> Iterator[str]:
    lines = [[kind, *(regression(kind, *d) for d in DESIGNS.values())] for kind in FAMILIES]
    yield table(["outcome", *DESIGNS], lines)
    lines = []
    for name, is_covered in SURVIVAL.items():
        lines.append([name])
        for n, is_tied in ((40, False), (400, False), (400, True)):
            hits = [is_covered(np.random.default_rng(seed), n, is_tied) for seed in range(N_RUNS)]
            lines[-1].append(f"{np.mean(hits):.1%}")
    yield table(["interval", "40 patients", "400 patients", "400, tied times"], lines)
