"""A table with every kind of value and rule that an imputer must respect."""

import numpy as np
import pandas as pd

REGIONS = {"Oslo": "north", "Bergen": "north", "Rome": "south", "Bari": "south"}


def clinic(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    age, city = random.integers(18, 90, n_rows), random.choice(list(REGIONS), n_rows)
    kg = (55 + 0.3 * age + random.normal(0, 6, n_rows)).round(1)
    smokes = random.random(n_rows) < 0.4
    table = pd.DataFrame(
        {
            "age": pd.array(age, "Int64"),
            "band": pd.cut(age, [0, 39, 64, 99], labels=["young", "middle", "old"]),
            "kg": kg,
            "lb": (kg * 2.20462).round(1),
            "city": city,
            "region": [REGIONS[name] for name in city],
            "visits": random.poisson(age / 20).astype(np.float32),
            "debt": (random.lognormal(7, 0.5, n_rows) * (random.random(n_rows) < 0.3)).round(-1),
            "smokes": pd.array(smokes, "boolean"),
            "packs": np.where(smokes, random.integers(1, 40, n_rows), np.nan),
            "seen": pd.bdate_range("2021-01-01", periods=500)[random.integers(500, size=n_rows)],
        }
    )
    return table.set_axis(table.index[::-1] * 3 + 7)


def with_holes(table, share=0.12, seed=1):
    return table.mask(np.random.default_rng(seed).random(table.shape) < share)


def assert_possible(found, real):
    """Every value of a completed or drawn `clinic` is one that it could have."""
    assert found.dtypes.to_dict() == real.dtypes.to_dict()
    for name in ("age", "kg", "visits", "debt", "packs", "seen"):
        assert found[name].dropna().between(real[name].min(), real[name].max()).all(), name
    assert (found["kg"] == found["kg"].round(1)).all() and (found["visits"] % 1 == 0).all()
    debt, seen = found["debt"], found["seen"]
    assert (debt % 10 == 0).all() and debt[debt > 0].min() >= real["debt"][real["debt"] > 0].min()
    assert (seen == seen.dt.normalize()).all() and (seen.dt.day_of_week < 5).all()
    assert (found["region"] == found["city"].map(REGIONS)).all()
    bands = found["band"].cat.codes.groupby(found["age"]).agg(["min", "max"])
    assert bands["min"].equals(bands["max"]) and bands["min"].is_monotonic_increasing
    assert (found["lb"] - found["kg"] * 2.20462).abs().max() < 0.16
    assert (found["packs"].notna() == found["smokes"].astype(bool)).all()
