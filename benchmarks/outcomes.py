"""Counts, amounts and ratings

Every model has its default settings. The made-up tables are those of
`benchmarks/_planted_outcomes.py`. The prior under a log link, and that of the bands, were chosen on
other seeds of the same tables.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy import special
from sklearn.linear_model import PoissonRegressor, TweedieRegressor
from sklearn.metrics import mean_poisson_deviance, r2_score
from sklearn.model_selection import train_test_split

import hetmix
from benchmarks._data import FOLDER, paths
from benchmarks._page import table
from benchmarks._planted_outcomes import claims, customers, rating, spending
from hetmix._analysis import with_chosen_task
from hetmix._parse import as_frame
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.select import StructureSelector

PEERS = ("lightgbm",)
N_RUNS = 200
N_FITS = 30
FIRST_SEED = 100


def run() -> Iterator[str]:
    warnings.simplefilter("ignore")
    for part in (_motor_claims, _spending, _selection, _bands, _class_codes, _real_amounts):
        yield from part()


def _randoms(n: int) -> Iterator[np.random.Generator]:
    return map(np.random.default_rng, range(FIRST_SEED, FIRST_SEED + n))


def _motor_claims() -> Iterator[str]:
    policies = pd.read_csv(paths("motor_claims")[0]).drop(columns=["clm", "claimcst0"])
    y = policies.pop("numclaims")
    years = policies["exposure"]
    coded = pd.get_dummies(policies.drop(columns="exposure"), dtype=float)
    figures: dict[str, list[tuple[float, float]]] = {}
    for seed in range(3):
        train, test = train_test_split(policies.index, test_size=1 / 3, random_state=seed)
        ours = OccurrenceRegressor(schema={"exposure": "exposure"})
        ours.fit(policies.loc[train], y[train])
        predictions = {
            "hetmix": ours.predict(policies.loc[test]),
            "one rate": years[test] * y[train].sum() / years[train].sum(),
        }
        peers = {
            "Poisson regression": PoissonRegressor(alpha=1e-6, solver="newton-cholesky"),
            "LightGBM, Poisson loss": LGBMRegressor(objective="poisson", verbose=-1),
        }
        for name, peer in peers.items():
            peer.fit(coded.loc[train], (y / years)[train], sample_weight=years[train])
            predictions[name] = peer.predict(coded.loc[test]) * years[test]
        for name, predicted in predictions.items():
            deviance = mean_poisson_deviance(y[test], predicted)
            figures.setdefault(name, []).append((deviance, predicted.sum() / y[test].sum()))
    yield "## Motor claims\n\nA third of the 67,856 policies is held out, with the seeds 0 to 2."
    lines = []
    for name, by_seed in figures.items():
        deviance, ratio = np.mean(by_seed, 0)
        each = ", ".join(f"{total:.1%}" for _, total in by_seed)
        lines.append([name, f"{deviance:.4f}", f"{ratio:.1%}", each])
    yield table(["model", "Poisson deviance", "predicted total", "by seed"], lines)


def _spending() -> Iterator[str]:
    scores: dict[str, list[float]] = {}
    coverages = []
    for random in _randoms(N_FITS):
        X, y, _ = spending(random)
        new, new_y, means = spending(random)
        model = OccurrenceRegressor().fit(X, y)
        low, high = model.predict_interval(new).T
        coverages.append(np.mean((low <= new_y) & (new_y <= high)))
        peer = TweedieRegressor(power=1.5, alpha=0, max_iter=500)
        peer.fit(pd.get_dummies(X, drop_first=True), y)
        predictions = {
            "default": model.predict(new),
            "squared error": OccurrenceRegressor(loss="squared").fit(X, y).predict(new),
            "Tweedie regression": peer.predict(pd.get_dummies(new, drop_first=True)),
        }
        for name, predicted in predictions.items():
            scores.setdefault(name, []).append(r2_score(means, predicted))
    yield (
        f"## Spending\n\nR² against the true means of 4,000 new rows, over {N_FITS} seeds. The "
        "Tweedie regression has the true form. The default's 90% intervals hold "
        f"{np.mean(coverages):.1%} of the new amounts ({min(coverages):.1%} at the least)."
    )
    lines = [[name, np.mean(r2), np.median(r2), float(min(r2))] for name, r2 in scores.items()]
    yield table(["model", "mean R²", "median", "least"], lines)


def _selection() -> Iterator[str]:
    def overdispersed(random: np.random.Generator, means: Any) -> np.ndarray:
        return random.poisson(means * random.gamma(0.3, 1 / 0.3, len(means)))

    noises: dict[str, tuple[dict[str, str], Callable[..., np.ndarray]]] = {
        "count": ({"task": "count"}, lambda r, years: r.poisson(2, len(years))),
        "rare count with an exposure": ({"exposure": "years"}, lambda r, e: r.poisson(0.2 * e)),
        "overdispersed count": ({"task": "count"}, lambda r, e: overdispersed(r, 3 + 0 * e)),
        "overdispersed, with an exposure": ({"exposure": "years"}, overdispersed),
        "amount": (
            {"task": "amount"},
            lambda r, e: (r.random(len(e)) < 0.3) * r.lognormal(3, 1.2, len(e)),
        ),
        "rating": ({"task": "ordinal"}, lambda r, years: rating(r, 0 * years + 1)),
    }
    lines = []
    for name, (schema, draw) in noises.items():
        n_wrong = 0
        for random in _randoms(N_RUNS):
            X = customers(random, 1000)
            years = special.expit(X["x0"] + random.normal(size=len(X))).to_numpy()
            X = X.assign(years=years) if "exposure" in schema else X
            selector = StructureSelector(n_resamples=0, schema=schema)
            n_wrong += len(selector.fit(X, draw(random, years)).order_) > 0
        lines.append([name, f"{n_wrong / N_RUNS:.1%}"])
    n_found = 0
    for random in _randoms(N_FITS):
        X = claims(random)
        selector = StructureSelector(n_resamples=0, schema={"exposure": "years"})
        n_found += "age" in selector.fit(X.drop(columns="claims"), X["claims"]).order_
    yield (
        f"## Selection\n\n`StructureSelector` on noise, over {N_RUNS} seeds of 1,000 rows. The "
        "exposure goes with one of the columns. In `claims`, where the rate falls by 0.7% for each "
        f"year of age, it selects `age` in {n_found} of {N_FITS} seeds."
    )
    yield table(["target", "runs with any column"], lines)


def _bands() -> Iterator[str]:
    def curve(x: Any) -> Any:
        return 0.6 * np.sin(1.5 * x) + 0.15 * x**2

    def in_groups(random: np.random.Generator, scores: np.ndarray) -> np.ndarray:
        return scores + random.normal(size=len(scores) // 5).repeat(5) + random.normal(size=1000)

    kinds: dict[str, tuple[Any, Callable[..., np.ndarray]]] = {
        "number": (OccurrenceRegressor(), lambda r, s: r.normal(s)),
        "number, five rows a group": (OccurrenceRegressor(schema={"group": "id"}), in_groups),
        "count": (OccurrenceRegressor(loss="poisson"), lambda r, s: r.poisson(np.exp(s))),
        "amount": (
            OccurrenceRegressor(schema={"task": "amount"}),
            lambda r, s: r.gamma(2 * r.poisson(np.exp(s / 2)), np.exp(s / 2)),
        ),
        "two classes": (OccurrenceClassifier(), lambda r, s: s + r.logistic(size=len(s)) > 0),
        "rating": (OccurrenceClassifier(schema={"task": "ordinal"}), rating),
    }
    lines = []
    for name, (model, draw) in kinds.items():
        shares = []
        widths = []
        for random in _randoms(N_FITS):
            X = customers(random, 1000)
            if draw is in_groups:
                X = X.assign(id=np.arange(1000) // 5, x0=X["x0"][:200].to_numpy().repeat(5))
            scores = (curve(X["x0"]) + 0.5 * X["x1"]).to_numpy()
            band = model.fit(X, draw(random, scores)).effects_["x0"]
            truth = curve(band["value"]) - curve(X["x0"]).mean()
            shares.append(truth.between(band["low"], band["high"]).mean())
            widths.append((band["high"] - band["low"]).median())
        lines.append([name, f"{np.mean(shares):.1%}", f"{min(shares):.0%}", np.mean(widths)])
    yield (
        "## Bands\n\nThe share of the knots at which the 95% band of `effects_` holds a planted "
        f"curve, 0.6 sin(1.5x) + 0.15x², over {N_FITS} seeds of 1,000 rows."
    )
    yield table(["target", "covered", "in the worst seed", "median width"], lines)


def _suite(task: str) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    for path in sorted((FOLDER.parent / "suite" / "prediction").glob("*.schema.json")):
        schema = json.loads(path.read_text())
        name = path.name.removesuffix(".schema.json")
        if schema["task"] == task:
            file = path.with_name(f"{name}.csv.gz")
            yield name, pd.read_csv(file, keep_default_na=False, na_values=[""]), schema


def _task_of(rows: pd.DataFrame, target: str) -> str:
    given = hetmix.Schema(keep=[target])
    inferred = hetmix.Schema.infer(rows, target=target, schema=given)
    return str(with_chosen_task(as_frame(rows), inferred, given).task)


def _class_codes() -> Iterator[str]:
    lines = []
    for name, rows, schema in _suite("multiclass"):
        codes, classes = pd.factorize(rows.pop(schema["target"]))
        tasks = [
            _task_of(rows.assign(y=random.permutation(len(classes))[codes]), "y")
            for random in _randoms(4)
        ]
        counts = [tasks.count(task) for task in ("multiclass", "ordinal", "count")]
        lines.append([name, len(classes), *counts])
    yield (
        "## Class codes\n\nThe task that `analyze` chooses for each table with more than two "
        "classes, coded 0, 1, 2 and so on in four shuffled orders. Two classes are never a count."
    )
    yield table(["table", "classes", "as classes", "as an order", "as a count"], lines)


def _real_amounts() -> Iterator[str]:
    lines = []
    for name, rows, schema in _suite("regression"):
        task = _task_of(rows, schema["target"])
        X = rows.sample(min(len(rows), 9000), random_state=1)
        y = X.pop(schema["target"])
        train, test = train_test_split(X.index, test_size=1 / 3, random_state=1)
        scores = []
        for loss in ("squared", "auto"):
            model = OccurrenceRegressor(loss=loss, intervals=False, schema=schema)
            scores.append(model.fit(X.loc[train], y[train]).score(X.loc[test], y[test]))
        lines.append([name, task, model.loss_, *scores])
    yield (
        "## Real numeric targets\n\nThe task that `analyze` chooses without a schema, the loss "
        'that `loss="auto"` takes, and R² on a third of at most 9,000 rows.'
    )
    yield table(["table", "task", "loss", "squared error", "auto"], lines)
