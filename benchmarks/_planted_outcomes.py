"""Made-up tables whose target is a count, an amount or a rating."""

import numpy as np
import pandas as pd


def customers(random: np.random.Generator, n_rows: int) -> pd.DataFrame:
    """Four numbers and two columns of two labels, from normals whose correlations are all 0.5."""
    normals = (random.normal(size=(n_rows, 1)) + random.normal(size=(n_rows, 6))) / np.sqrt(2)
    table = pd.DataFrame(normals, columns=[f"x{index}" for index in range(6)])
    for name in ("x4", "x5"):
        table[name] = np.where(table[name] < 0, "k", "q")
    return table


def claims(random: np.random.Generator, n_rows: int = 15_000) -> pd.DataFrame:
    """A rare count over each policy's `years`, at a rate that falls slowly with `age`."""
    table = pd.DataFrame({"age": random.integers(18, 80, n_rows)})
    table["area"] = random.choice(list("ABCD"), n_rows)
    table["value"] = random.lognormal(size=n_rows)
    table["years"] = random.uniform(0.003, 1, n_rows)
    rates = 0.15 * np.exp(-0.007 * (table["age"] - 50))
    return table.assign(claims=random.poisson(table["years"] * rates))


def spending(
    random: np.random.Generator, n_rows: int = 4000
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The columns, an amount that is mostly zero and whose effects multiply, and its true mean."""
    X = customers(random, n_rows)
    visits = np.exp(-1.7 + 0.6 * X["x0"] + 0.5 * (X["x4"] == "k")).to_numpy()
    basket = np.exp(4 + 0.5 * X["x1"]).to_numpy()
    return X, random.gamma(2 * random.poisson(visits), basket / 2).round(2), visits * basket


def rating(random: np.random.Generator, scores: np.ndarray, n_levels: int = 5) -> np.ndarray:
    """Ratings from 0 that follow a cumulative logit in the `scores`."""
    thresholds = np.linspace(-2.5, 2.5, n_levels - 1)
    return np.digitize(scores + random.logistic(size=len(scores)), thresholds)
