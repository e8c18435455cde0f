"""Small tables with a known structure."""

from dataclasses import replace
from importlib import resources
from itertools import pairwise

import numpy as np
import pandas as pd

from hetmix._parse.frame import as_frame
from hetmix._stream.stream import Batches

SIZES = ["small", "medium", "large"]


def six_rows():
    return pd.DataFrame({"x": [0, 0.1, 0.2, 5, 5.1, 5.2], "c": list("aaabbb")})


def planted(n_rows=240, *, seed=0, missing=0.0):
    """Three well separated groups of unequal size in five mixed columns, and each row's group."""
    random = np.random.default_rng(seed)
    group = random.choice(3, n_rows, p=[0.45, 0.33, 0.22])

    def mostly(levels):
        stray = random.integers(len(levels), size=n_rows)
        return np.array(levels)[np.where(random.random(n_rows) < 0.95, group, stray)]

    table = pd.DataFrame(
        {
            "age": np.array([20.0, 45, 70])[group] + random.normal(0, 3, n_rows),
            "city": mostly(["Oslo", "Lima", "Pune", "Cork"]),
            "income": np.array([5e4, 9e4, 1e4])[group] + random.normal(0, 5e3, n_rows),
            "size": pd.Categorical(mostly(SIZES), SIZES, ordered=True),
            "smoker": mostly(["yes", "no", "no"]),
        }
    )
    return table.mask(random.random(table.shape) < missing), group


def independent(n_rows, seed):
    """Columns of several shapes, none of which depends on another."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "normal": random.normal(size=n_rows),
            "flat": random.random(n_rows),
            "skewed": random.lognormal(size=n_rows),
            "count": random.poisson(2, n_rows),
            "two": random.choice(["a", "b"], n_rows),
            "many": pd.Categorical(random.integers(30, size=n_rows).astype(str)),
            **{f"rare{i}": random.random(n_rows) < 0.01 for i in range(4)},
        }
    )


def in_batches(table, bounds):
    """The table as a stream of batches that start at `bounds`."""

    def read(span):
        yield replace(as_frame(table.iloc[slice(*span)]), offset=span[0])

    return Batches(list(pairwise([*bounds, len(table)])), read)


def penguins():
    return pd.read_csv(resources.files("hetmix._cli") / "demo" / "penguins.csv")
