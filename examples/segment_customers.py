"""
Segment customers
=================

Segment customers, describe each segment, and place new customers in one.

The table is synthetic. It has three planted segments, which the clustering is never shown.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import hetmix
from hetmix.cluster import EmbeddingClustering


def make_customers(n: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """A shop's customers, and the segment that each was drawn from."""
    random = np.random.default_rng(seed)
    segment = random.choice(3, n, p=[0.5, 0.3, 0.2])

    def around(*medians: float, spread: float) -> np.ndarray:
        return np.take(medians, segment) * random.lognormal(0, spread, n)

    def mostly(*levels: str) -> np.ndarray:
        return np.where(random.random(n) < 0.7, np.take(levels, segment), random.choice(levels, n))

    customers = pd.DataFrame(
        {
            "customer_id": [f"C{seed}-{number:05}" for number in range(n)],
            "age": around(42, 25, 60, spread=0.14).round(),
            "orders_per_year": around(22, 9, 4, spread=0.3).round(),
            "basket_eur": around(70, 25, 160, spread=0.3).round(2),
            "channel": mostly("web", "app", "store"),
            "favourite": mostly("groceries", "fashion", "garden"),
            "coupon_use": mostly("sometimes", "often", "never"),
            # These two have nothing to do with the segments.
            "region": random.choice(["north", "east", "south", "west"], n),
            "km_to_store": random.gamma(2, 4, n).round(1),
        }
    )
    customers.loc[random.random(n) < 0.08, "age"] = np.nan
    return customers, pd.Series(np.take(["family", "student", "retired"], segment), name="planted")


customers, planted = make_customers(3000, seed=0)

# %%
# Inference finds the identifier, and the order of never, sometimes, often. Read it before use.
schema = hetmix.Schema.infer(customers)
print("How each column is read:")
for column, reason in schema.reasons.items():
    print(f"  {column}: {reason}")

# %%
# No encoding, scaling or filling of missing values is needed, and it chooses the number of
# segments.
model = EmbeddingClustering(schema=schema).fit(customers)
print(f"\n{model.n_clusters_} segments. Really separate: {model.has_clusters_}.")

# %%
# A stability above 0.75 means that a segment comes back when the customers are resampled.
segments = model.cluster_centers_.assign(
    customers=np.bincount(model.labels_), stability=model.cluster_stability_
)
print(segments.round(1).to_string())

# %%
# The loadings say which columns the segments rest on.
shares = model.embedding_.loadings_[["z1", "z2"]].mean(axis="columns").sort_values(ascending=False)
print("\nEach column's share in the two main directions:")
print(shares.round(2).to_string())

# %%
# A saved model serves ``hetmix apply segments.hetmix new.csv -o placed.csv`` too.
with TemporaryDirectory() as folder:
    hetmix.save(model, Path(folder, "segments.hetmix"))
    loaded = hetmix.load(Path(folder, "segments.hetmix"))
newcomers, planted_new = make_customers(500, seed=1)
placed = loaded.predict(newcomers)
print("\nNew customers, by planted and found segment:")
print(pd.crosstab(planted_new, placed, colnames=["found"]))
