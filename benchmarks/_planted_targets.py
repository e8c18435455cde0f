"""Made-up targets whose true columns are known."""

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz

from benchmarks._planted import as_labels, mixed


def sparse_target(
    random: np.random.Generator, n_rows: int = 500, n_columns: int = 30, rho: float = 0.5
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Columns k apart correlate by rho**k. Five of them, five apart, each have a slope of 0.3."""
    root = np.linalg.cholesky(toeplitz(rho ** np.arange(n_columns)))
    X, true = mixed(random.normal(size=(n_rows, n_columns)) @ root.T), [2, 7, 12, 17, 22]
    thirds = {"teal": -1.22, "amber": 0.0, "rust": 1.22}
    signal = sum(X[f"x{j}"].map(thirds) if j % 2 else X[f"x{j}"] for j in true)
    return X, random.normal(0.3 * np.asarray(signal, float)), [f"x{j}" for j in true]


def exclusive_or(random: np.random.Generator, n_rows: int = 500) -> tuple[pd.DataFrame, np.ndarray]:
    """Four numbers and four labels. x0 and x4 settle the class together, but for 5% of the rows."""
    X = pd.DataFrame(random.normal(size=(n_rows, 8))).add_prefix("x")
    X = X.assign(**{f"x{4 + j}": as_labels(X[f"x{4 + j}"].to_numpy(), 2 + j % 3) for j in range(4)})
    is_flipped = random.random(n_rows) < 0.05
    return X, ((X["x0"] > 0) ^ (X["x4"] == "teal") ^ is_flipped).to_numpy(int)


def judged(evidence: pd.DataFrame, true: list[str]) -> dict[str, float]:
    """The false share of a selection and the share of the truth that it finds.

    A column counts with its stand-ins, except in the two strict figures.
    """
    chosen = evidence.loc[evidence["selected"], "stand_ins"]
    sets, size = [{name, *others} for name, others in chosen.items()], max(len(chosen), 1)
    return {
        "false": sum(own.isdisjoint(true) for own in sets) / size,
        "found": len(set().union(*sets) & set(true)) / len(true),
        "stand-ins": sum(map(len, chosen)) / size,
        "false, strictly": len(set(chosen.index) - set(true)) / size,
        "found, strictly": len(set(chosen.index) & set(true)) / len(true),
    }
