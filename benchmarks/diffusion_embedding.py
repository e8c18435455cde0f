"""The diffusion model's embedding, with few labels

`DiffusionEmbedding` is fitted on 80% of a table's rows, without the target. Then
`HetMLPClassifier` learns the target from 50 of those rows: from their columns, from their 16
coordinates, or from both. The embedding is a fixed start, which the labels do not tune. Scores are
ROC-AUC on the other 20%, as the mean of three draws of the labelled rows.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks._data import load
from benchmarks._page import table
from hetmix.nn import DiffusionEmbedding, HetMLPClassifier

PEERS = ("torch",)
TABLES = ("credit_approval", "german_credit", "heart_disease")


def run() -> Iterator[str]:
    found: dict[int, dict[str, np.ndarray]] = {50: {}}
    for name in TABLES:
        public = load(name)
        X, y = public.X, pd.factorize(public.y)[0]
        train, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
        embedding = DiffusionEmbedding(device="cpu", schema=public.schema).fit(X.iloc[train])
        Z = pd.DataFrame(embedding.transform(X), X.index, embedding.get_feature_names_out())
        inputs = (X, public.schema), (Z, None), (X.join(Z), public.schema)
        for size, own in found.items():
            scores = np.zeros((3, len(inputs)))
            for seed, at in np.ndindex(scores.shape):
                rows = train_test_split(
                    train, train_size=size, stratify=y[train], random_state=seed
                )[0]
                columns, schema = inputs[at]
                model = HetMLPClassifier(device="cpu", schema=schema).fit(
                    columns.iloc[rows], y[rows]
                )
                scores[seed, at] = roc_auc_score(
                    y[test], model.predict_proba(columns.iloc[test])[:, 1]
                )
            own[name] = scores.mean(0)
    yield table(
        ["table", "labels", "columns", "embedding", "both"],
        [
            (name, size, *scores)
            for size, own in found.items()
            for name, scores in (own | {"**mean**": np.mean(list(own.values()), 0)}).items()
        ],
    )
