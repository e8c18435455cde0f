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


def assert_possible(completed, real):
    """Every value of a completed or drawn `clinic` is one that it could have."""
    assert completed.dtypes.to_dict() == real.dtypes.to_dict()
    for name in ("age", "kg", "visits", "debt", "packs", "seen"):
        assert completed[name].dropna().between(real[name].min(), real[name].max()).all(), name
    assert (completed["kg"] == completed["kg"].round(1)).all() and (
        completed["visits"] % 1 == 0
    ).all()
    debt, dates = completed["debt"], completed["seen"]
    assert (debt % 10 == 0).all() and debt[debt > 0].min() >= real["debt"][real["debt"] > 0].min()
    assert (dates == dates.dt.normalize()).all() and (dates.dt.day_of_week < 5).all()
    assert (completed["region"] == completed["city"].map(REGIONS)).all()
    bands = completed["band"].cat.codes.groupby(completed["age"]).agg(["min", "max"])
    assert bands["min"].equals(bands["max"]) and bands["min"].is_monotonic_increasing
    assert (completed["lb"] - completed["kg"] * 2.20462).abs().max() < 0.16
    assert (completed["packs"].notna() == completed["smokes"].astype(bool)).all()


def stays(n_rows=300, seed=0):
    """Each row keeps an order, a product, a ratio, one ward of three, and a pair of blanks."""
    random = np.random.default_rng(seed)
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(700, size=n_rows), "D")
    table = pd.DataFrame(
        {
            "admitted": admitted,
            "discharged": admitted + pd.to_timedelta(random.integers(1, 15, n_rows), "D"),
            "doses": random.integers(1, 9, n_rows),
            "price": random.integers(5, 60, n_rows),
            "height": random.normal(1.7, 0.1, n_rows).round(2),
            "weight": random.normal(75, 12, n_rows).round(1),
        }
    )
    ward = random.integers(3, size=n_rows)
    is_tested = random.random(n_rows) < 0.6
    return table.assign(
        cost=table["doses"] * table["price"],
        bmi=(table["weight"] / table["height"] ** 2).round(1),
        **{f"ward_{number}": (ward == number) * 1 for number in range(3)},
        ldl=np.where(is_tested, random.normal(120, 30, n_rows).round(), np.nan),
        ldl_date=table["admitted"].where(is_tested),
    )


def broken_stays(table):
    """The share of the rows that break each of the five rules."""
    return [
        (table["discharged"] <= table["admitted"]).mean(),
        (table["cost"] != table["doses"] * table["price"]).mean(),
        ((table["weight"] / table["height"] ** 2 - table["bmi"]).abs() > 0.0501).mean(),
        (table.filter(like="ward_").sum(axis=1) != 1).mean(),
        (table["ldl"].isna() != table["ldl_date"].isna()).mean(),
    ]


def nights(table):
    return (table["discharged"] - table["admitted"]).dt.days


def survey(n_rows=300, seed=0):
    """Tags. The young mostly tick "games", the old "garden", and some a hobby of their own."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, n_rows)
    cells = []
    for row in range(n_rows):
        tags = ["games" if age[row] < 50 else "garden"]
        tags += [tag for tag in ("music", "sport") if random.random() < 0.3]
        cells.append("; ".join(tags + [f"hobby{row}"] * (row % 20 == 0)))
    return pd.DataFrame({"age": age, "kg": random.normal(70, 9, n_rows).round(1), "likes": cells})
