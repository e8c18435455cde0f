"""Trials: coverage of the intervals

Made-up trials of two equal arms, with a known effect: a shift of a skewed number, or a risk ratio
or hazard ratio of 0.6. Unless a line says otherwise, 40% of the control arm have the event. A cell
is the share of runs in which `TrialModel`'s 95% interval holds the truth. The number needed to
treat covers whenever the risk difference does. Groups differ in size and in outcome, and are either
assigned whole or split between the arms. A censored time without any event is refused, and such a
run is not counted.

The subgroups are three columns, of 2 levels, 4 levels and a number. Two of them change the outcome,
and none changes the effect on the scale that is tested.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from benchmarks._page import table
from benchmarks._planted_trials import covers as line_covers
from benchmarks._planted_trials import trial_lines
from hetmix._table import Column, Table, censored_times
from hetmix.survival._hazard_ratio import hazard_ratio
from hetmix.trial._endpoints import Endpoint, Event
from hetmix.trial._follow_up import Survival
from hetmix.trial._subgroups import subgroup_lines

Columns = dict[str, np.ndarray]
N_RUNS, N_SLOW_RUNS = 2000, 500
RATIO, SHIFT, HORIZON = 0.6, 0.5, 0.7
SUBGROUPS = ["sex", "stage", "age"]
MEASURES = {
    "number": ["mean difference"],
    "event": ["risk difference", "risk ratio", "odds ratio"],
    "time": ["hazard ratio", "restricted mean difference"],
}


@dataclass(frozen=True)
class Design:
    n_per_arm: int
    risk: float = 0.4
    groups: str | None = None

    def rows(self, random: np.random.Generator) -> tuple[Columns, np.ndarray]:
        """The columns, and how much each row's group multiplies its risk, which is 1 on average."""
        n = 2 * self.n_per_arm
        X = {"arm": np.arange(n) % 2, "sex": random.integers(2, size=n)}
        X |= {"stage": random.integers(4, size=n), "age": random.uniform(-1, 1, n)}
        if self.groups is None:
            return X, np.ones(n)
        shares = np.repeat([1, 1.5, 2, 2.5, 3], 2)
        X["site"] = np.repeat(np.arange(10), np.round(shares / shares.sum() * n).astype(int))
        if self.groups == "whole":
            X["arm"] = random.permutation(np.arange(10) % 2)[X["site"]]
        return X, random.uniform(0.5, 1.5, 10)[X["site"]]


DESIGNS = {
    "200 rows an arm": Design(200),
    "20 rows an arm": Design(20),
    "2% events, 300 rows an arm": Design(300, 0.02),
    "2% events, 20 rows an arm": Design(20, 0.02),
    "10 groups of 20 to 60, assigned whole": Design(200, 0.4, "whole"),
    "10 groups of 20 to 60, split": Design(200, 0.4, "split"),
    "10 groups assigned whole, 2% events": Design(400, 0.02, "whole"),
}
ADJUSTED = [title for title, design in DESIGNS.items() if design.risk > 0.1]


def trial(design: Design, kind: str, seed: int) -> tuple[Columns, Any, dict[str, float]]:
    """The columns, the outcome, and the truth of each measure."""
    random = np.random.default_rng(seed)
    X, of_group = design.rows(random)
    arm, of_row = X["arm"], 1 + 0.4 * X["age"] + 0.2 * (2 * X["sex"] - 1)
    if kind == "number":
        y = SHIFT * arm + 2 * of_row + 1.5 * of_group + random.gamma(4, 0.5, len(X["arm"]))
        return X, y, {"mean difference": SHIFT}
    risk, other = design.risk, design.risk * RATIO
    if kind == "event":
        y = random.random(len(X["arm"])) < risk * of_row * of_group * RATIO**arm
        odds = RATIO * (1 - risk) / (1 - other)
        return X, y, {"risk difference": other - risk, "risk ratio": RATIO, "odds ratio": odds}
    rate = -np.log(1 - risk)
    times = random.exponential(1 / (rate * of_row * of_group * RATIO**arm))
    ends = np.minimum(random.uniform(0.3, 3, len(X["arm"])), 1)
    y = censored_times(times < ends, np.minimum(times, ends))
    return X, y, {"hazard ratio": RATIO, "restricted mean difference": _gained_time(design)}


@cache
def _gained_time(design: Design) -> float:
    """The true difference in restricted means, as an average over a grid of rows and groups."""
    steps = (np.arange(100) + 0.5) / 100
    rates = np.add.outer(0.6 + 0.8 * steps, [-0.2, 0.2]) * -np.log(1 - design.risk)
    rates = np.multiply.outer(rates, 0.5 + steps) if design.groups else rates
    control, treated = (np.mean(-np.expm1(-r * HORIZON) / r) for r in (rates, rates * RATIO))
    return float(treated - control)


def endpoint_of(X: Columns, y: Any, kind: str) -> Endpoint:
    """What `TrialModel` takes its unadjusted intervals and its subgroups from."""
    rows = X["arm"], X["site"] if "site" in X else np.arange(len(X["arm"]))
    if kind == "time":
        return Survival.of(y, *rows, HORIZON)
    return (Event if kind == "event" else Endpoint)(np.asarray(y, float), *rows)


def covers(X: Columns, y: Any, kind: str, truth: dict[str, float]) -> list[bool]:
    contrasts = endpoint_of(X, y, kind).measures()
    estimates = {name: contrast.estimate(0.05) for name, contrast in contrasts.items()}
    return [estimates[name].low <= value <= estimates[name].high for name, value in truth.items()]


def covers_adjusted(X: Columns, y: Any, kind: str, truth: dict[str, float]) -> list[bool]:
    lines = trial_lines(X, y, baseline=SUBGROUPS, horizon=HORIZON if kind == "time" else None)
    return [line_covers(lines, name, value, adjusted=True) for name, value in truth.items()]


def covers_with_dropouts(X: Columns, y: Any, kind: str, truth: dict[str, float]) -> list[bool]:
    """Outcomes are lost for 10% of the control and 30% of the other arm, and more of the old."""
    random = np.random.default_rng(int(1e9 * abs(X["age"][0])))
    is_lost = random.random(len(y)) < (0.1 + 0.2 * X["arm"]) * (1 + 0.5 * X["age"])
    if kind == "time":
        y = censored_times(y["event"], np.where(is_lost, np.nan, y["time"]))
    return covers_adjusted(X, y if kind == "time" else np.where(is_lost, np.nan, y), kind, truth)


def covers_with_ties(X: Columns, y: Any, kind: str, truth: dict[str, float]) -> list[bool]:
    """Numbers are rounded to whole ones, and times up to a tenth of the follow-up."""
    if kind == "time":
        y = censored_times(y["event"], np.ceil(10 * y["time"]) / 10)
    return covers_adjusted(X, y.round() if kind == "number" else y, kind, truth)


def claims(X: Columns, y: Any, kind: str, truth: dict[str, float]) -> list[bool]:
    columns = [Column(name, "interval") for name in SUBGROUPS]
    rows = Table(tuple(columns), {name: X[name] * 1.0 for name in SUBGROUPS}, len(X["arm"]))
    lines = subgroup_lines(endpoint_of(X, y, kind), rows, [0, 1], 0.05)
    return [any(line["p_corrected"] < 0.05 for line in lines)]


def shares(titles: Iterable[str], judge: Any, n_runs: int) -> Iterator[list[str]]:
    """For each design, how often each of the judge's answers is yes, for each kind of outcome."""
    for title in titles:
        line = [title]
        for kind in MEASURES:
            if kind == "number" and DESIGNS[title].risk < 0.1:
                line.append("–")
                continue
            trials = (trial(DESIGNS[title], kind, seed) for seed in range(n_runs))
            runs = [
                judge(X, y, kind, t) for X, y, t in trials if kind != "time" or y["event"].any()
            ]
            line += [f"{share:.1%}" for share in np.mean(runs, 0)]
        yield line


def covers_under_ties(n_groups: int, seed: int) -> bool:
    """Groups of five are assigned to no effect, and events are seen at four visits only."""
    random = np.random.default_rng(seed)
    group = np.arange(n_groups).repeat(5)
    scales = 1.2 * random.lognormal(0, 0.6, n_groups)
    visits = np.ceil(random.exponential(scales[group]))
    y = censored_times(visits <= 4, np.minimum(visits, 4))
    estimate = hazard_ratio(y, group % 2 == 1, group).contrast.estimate(0.05)
    return estimate.low <= 1 <= estimate.high


def run() -> Iterator[str]:
    names = [name for of_kind in MEASURES.values() for name in of_kind]
    yield f"Unadjusted, over {N_RUNS:,} runs, so that one standard error is half a point:"
    yield table(["design", *names], shares(DESIGNS, covers, N_RUNS))
    yield f"False claims of a subgroup, over {N_SLOW_RUNS} runs. One standard error is a point:"
    yield table(
        ["design", *(f"claims for {k}s" for k in MEASURES)], shares(DESIGNS, claims, N_SLOW_RUNS)
    )
    yield (
        f"Adjusted for the three columns, over {N_SLOW_RUNS} runs. With under five events for each "
        "coefficient, the hazard ratio is the unadjusted one. Dropouts are 10% of the control and "
        "30% of the other arm, and more of the old. Ties round a number to a whole one, and a time "
        "up to a tenth of the follow-up:"
    )
    lines = list(shares(ADJUSTED, covers_adjusted, N_SLOW_RUNS))
    for title, judge in (("dropouts", covers_with_dropouts), ("ties", covers_with_ties)):
        (line,) = shares(["200 rows an arm"], judge, N_SLOW_RUNS)
        lines.append([f"{title}, {line[0]}", *line[1:]])
    yield table(["design", *names], lines)
    yield f"Groups of five with nearly all events tied on four visits, over {N_SLOW_RUNS} runs:"
    coverage = {
        n: [covers_under_ties(n, seed) for seed in range(N_SLOW_RUNS)] for n in (20, 60, 200)
    }
    yield table(
        ["groups", "tied hazard ratio"], [[n, f"{np.mean(c):.1%}"] for n, c in coverage.items()]
    )
