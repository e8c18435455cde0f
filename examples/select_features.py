"""
Select features
===============

Find the few columns that predict churn, score the choice honestly, and read the effects.

The table is synthetic. Four of its 30 columns drive churn, one repeats a driver with errors, and
the rest are noise.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from hetmix.linear import OccurrenceClassifier
from hetmix.select import StructureSelector


def make_subscribers(n: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """A telephone company's subscribers, and whether each has left."""
    random = np.random.default_rng(seed)
    ratings = pd.CategoricalDtype(["poor", "fair", "good", "excellent"], ordered=True)
    X = pd.DataFrame(
        {
            "contract": random.choice(["monthly", "one year", "two years"], n),
            "rating": pd.Categorical.from_codes(random.integers(4, size=n), dtype=ratings),
            "age": random.integers(18, 83, n),
            "support_calls": random.poisson(2, n),
            "town": [f"town {number}" for number in random.integers(60, size=n)],
            "paperless": random.random(n) < 0.5,
            "handset": random.choice(["basic", "smart", "own"], n),
        }
        | {f"usage_{number:02}": random.lognormal(size=n).round(2) for number in range(22)}
    )
    X["support_minutes"] = (X["support_calls"] * random.gamma(4, 2, n)).round()
    log_odds = (
        -2
        + 1.4 * (X["contract"] == "monthly")
        - 0.5 * X["rating"].cat.codes
        + 0.45 * X["support_calls"]
        + 1.8 * ((X["age"] - 50) / 32) ** 2  # a U shape, which has no correlation with churn
    )
    X.loc[random.random(n) < 0.1, "rating"] = np.nan
    return X, pd.Series(np.where(log_odds > random.logistic(size=n), "yes", "no"), name="left")


X, y = make_subscribers(3000, seed=0)

# %%
# It keeps or drops whole columns, and decides how many.
selector = StructureSelector().fit(X, y)
frequencies = pd.Series(selector.frequencies_, X.columns)
print("The chosen columns, best first, and the share of resamples that chose each:")
print(frequencies[selector.order_].to_string())
print(selector.stop_reason_)

# %%
# In a pipeline, each fold makes its own choice, so the score includes the luck of choosing.
pipeline = make_pipeline(StructureSelector(n_resamples=0), OccurrenceClassifier())
auc_chosen = cross_val_score(pipeline, X, y, cv=3, scoring="roc_auc").mean()
auc_all = cross_val_score(OccurrenceClassifier(), X, y, cv=3, scoring="roc_auc").mean()
print(f"\nHeld-out ROC-AUC: {auc_chosen:.3f} with the chosen columns, {auc_all:.3f} with all.")

# %%
# An additive model on the chosen columns shows what each does.
model = OccurrenceClassifier().fit(selector.transform(X), y)
for column in ("contract", "age"):
    print(f"\nWhat {column} adds to the log-odds of leaving:")
    print(model.effects_[column].round(2).to_string(index=False))
