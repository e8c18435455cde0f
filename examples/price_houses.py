"""
Price houses from photographs
=============================

Go from a table with a column of images to a report, and measure what the images add.

The table is the Houses data set of E. Ahmed and M. Moustafa (2016), from the repository
``emanhamed/Houses-dataset``, with a row for each of 535 houses::

    bedrooms,bathrooms,area,zipcode,price,photo,log_price
    4,4.0,4053,85255,869500,houses/1.jpg,13.6757

``photo`` is the front of the house, relative to the file. Install ``hetmix[pretrained]``, and run
``python price_houses.py houses.csv``. The first run downloads a model of 88 MB and embeds the
photographs, which takes a few minutes without a GPU. Every later fit finds them in the cache.
"""

import sys

import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

import hetmix
from hetmix.linear import OccurrenceRegressor

file = sys.argv[1] if sys.argv[1:] else "houses.csv"
models = {"photo": sys.argv[2] if sys.argv[2:] else "facebook/dinov2-small"}

# %%
# Inference finds the images, and naming a model makes them a feature. The same from a shell:
#
# .. code-block:: sh
#
#    hetmix analyze houses.csv --target log_price --ignore price \
#        --pretrained photo=facebook/dinov2-small --out houses-report
result = hetmix.analyze(file, target="log_price", ignore="price", models=models)
result.write("houses-report")
print("Selected:", ", ".join(result.summary["selected"]))

# %%
# To see what the photographs add, score the same model on the same folds, with them and without.
houses = hetmix.read_table(file)
X, y = houses.drop(columns=["price", "log_price"]), houses["log_price"]
plain = OccurrenceRegressor(schema={"nominal": ["zipcode"], "ignore": ["photo"]})
seeing = OccurrenceRegressor(schema={"nominal": ["zipcode"], "models": models})
folds = KFold(5, shuffle=True, random_state=0)
without, with_photos = (cross_val_score(model, X, y, cv=folds) for model in (plain, seeing))
print(f"Held-out R²: {without.mean():.3f} without the photographs, {with_photos.mean():.3f} with.")
print(f"They help in {(with_photos > without).sum()} of {len(without)} folds.")

# %%
# A photograph's part of a prediction is one number. These are the houses whose looks move their
# price most, among those that the model has not seen.
train, test = next(folds.split(X))
parts = seeing.fit(X.iloc[train], y.iloc[train]).explain(X.iloc[test])
looks = pd.DataFrame({"photo": X["photo"].iloc[test], "adds": parts["photo"]}).sort_values("adds")
print(pd.concat([looks.head(3), looks.tail(3)]).round(2).to_string(index=False))

# %%
# Expect warnings that a fold holds a postcode which its training rows lack. What the photographs
# add is measured in ``docs/benchmarks/text_and_images.md``.
