"""Logs with many rows for each customer."""

import numpy as np
import pandas as pd

AISLES = ["baby", "bakery", "drinks", "garden", "pets", "toys"]


def order_log(
    random: np.random.Generator, n_customers: int = 600
) -> tuple[pd.DataFrame, pd.Series]:
    """Two years of orders in the order of time, 14.7 for each customer, and each one's kind.

    The kinds are lapsed customers, those who seldom spend much, and those who often spend little.
    Each has a favourite aisle.
    """
    kinds = random.integers(3, size=n_customers)
    buyers = np.repeat(np.arange(n_customers), 3 + random.poisson(np.array([4, 9, 22])[kinds]))
    days = random.integers(np.array([450, 730, 730])[kinds[buyers]])
    order = np.argsort(days.astype(np.int16), kind="stable")
    buyers = buyers[order]
    kind = kinds[buyers]
    is_favourite = random.random(len(kind)) < 0.45
    aisles = np.where(is_favourite, kind, random.integers(len(AISLES), size=len(kind)))
    names = pd.Index([f"C{number:06}" for number in range(n_customers)])
    log = {
        "customer": names.take(buyers),
        "date": pd.Timestamp("2023-01-01") + pd.to_timedelta(days[order], "D"),
        "aisle": pd.Index(AISLES).take(aisles),
        "amount": random.lognormal(np.array([3, 3.8, 2.7])[kind], 0.8).round(2),
    }
    return pd.DataFrame(log), pd.Series(kinds, names)
