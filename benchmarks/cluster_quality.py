"""Clustering quality

`analyze` beside four peers, on the 26 public tables of the suite whose label is a natural kind,
such as a species or a diagnosis. k is the number of classes, and the score is the adjusted mutual
information (AMI) with them, at seed 0. Columns get the types that a table's schema gives, and
`analyze` gets neither the schema nor the label. The peers get z-scored numbers and ordinal ranks,
medians in missing values, and a level for a missing label. FAMD keeps eight components.
k-prototypes and StepMix take three starts.

The default was developed on every other table in this list, from the first. The other half is a
check ([how it was used](../methods/clustering.md#how-the-default-was-chosen)).
"""

import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import prince
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from stepmix.stepmix import StepMix
from stepmix.utils import get_mixed_descriptor

from benchmarks._data import FOLDER, Public, for_peers, with_shuffled_copies
from benchmarks._page import table
from hetmix import Analysis, Schema, analyze
from hetmix.cluster import EmbeddingClustering

PEERS = ("prince", "kmodes", "stepmix")
CLASSES = FOLDER.parent / "suite" / "classes"
# A table counts as a clear loss from this difference in AMI.
_BEHIND = 0.05


def load(schema_file: Path) -> Public:
    keys = json.loads(schema_file.read_text("utf-8"))
    file = schema_file.with_name(schema_file.name.replace(".schema.json", ".csv.gz"))
    data = pd.read_csv(file, keep_default_na=False, na_values=[""])
    y = data.pop(keys.pop("target"))
    del keys["task"]
    data = data.astype(dict.fromkeys(keys["nominal"], "category"))
    for name, order in keys["ordinal"].items():
        data[name] = pd.Categorical(data[name], order, ordered=True)
    data = data.astype(dict.fromkeys([*keys["interval"], *keys["ratio"]], float))
    return Public(data, y, Schema(**keys))


def one_hot(data: Public, k: int) -> np.ndarray:
    numbers, labels = for_peers(data)
    points = numbers.join(pd.get_dummies(labels, dtype=float)) if labels.shape[1] else numbers
    return KMeans(k, n_init=10, random_state=0).fit_predict(points)


def famd(data: Public, k: int) -> np.ndarray:
    """FAMD is PCA on numbers alone, and MCA on labels alone."""
    numbers, labels = for_peers(data)
    kind = prince.PCA if labels.empty else prince.MCA if numbers.empty else prince.FAMD
    points = kind(n_components=8, random_state=0).fit_transform(numbers.join(labels))
    return KMeans(k, n_init=10, random_state=0).fit_predict(points)


def prototypes(data: Public, k: int) -> np.ndarray:
    """k-prototypes is k-means on numbers alone, and k-modes on labels alone."""
    numbers, labels = for_peers(data)
    if labels.empty:
        return one_hot(data, k)
    if numbers.empty:
        return KModes(k, n_init=3, random_state=0).fit_predict(labels)
    model = KPrototypes(k, n_init=3, random_state=0)
    cells = labels.join(numbers).to_numpy()
    return model.fit(cells, categorical=list(range(labels.shape[1]))).labels_


def latent_classes(data: Public, k: int) -> np.ndarray:
    numbers, labels = for_peers(data)
    codes = pd.DataFrame({name: pd.factorize(values)[0] for name, values in labels.items()})
    kinds = {"continuous": list(numbers), "categorical": list(labels)}
    kinds = {kind: names for kind, names in kinds.items() if names}
    cells, measurement = get_mixed_descriptor(numbers.join(codes), **kinds)
    model = StepMix(k, measurement=measurement, n_init=3, random_state=0, progress_bar=0)
    return model.fit(cells).predict(cells)


OTHERS: dict[str, Callable[[Public, int], np.ndarray]] = {
    "embedding alone": lambda data, k: EmbeddingClustering(k).fit_predict(data.X),
    "one-hot + k-means": one_hot,
    "FAMD + k-means": famd,
    "k-prototypes": prototypes,
    "StepMix": latent_classes,
}


def _scores(data: Public, analysis: Analysis) -> dict[str, float]:
    k = data.y.nunique()
    labels = {name: method(data, k) for name, method in OTHERS.items()}
    labels = {"hetmix": analysis.rows["cluster"], **labels}
    return {name: adjusted_mutual_info_score(data.y, each) for name, each in labels.items()}


def _summary(scores: pd.DataFrame) -> Iterator[list[object]]:
    yield ["**mean**", *scores.mean()]
    yield ["median", *scores.median()]
    yield ["development half", *scores.iloc[::2].mean()]
    yield ["check half", *scores.iloc[1::2].mean()]
    leads = scores.rsub(scores["hetmix"], axis=0).iloc[:, 1:].round(3)
    yield ["hetmix wins", "", *(leads > 0).sum()]
    yield ["hetmix loses", "", *(leads < 0).sum()]
    yield [f"by over {_BEHIND}", "", *(leads < -_BEHIND).sum()]


def _further(data: Public, analysis: Analysis) -> dict[str, object]:
    k = data.y.nunique()
    unasked = analyze(data.X)
    noisy = analyze(with_shuffled_copies(data, 0).X, n_clusters=k)
    by_type = EmbeddingClustering(k, algorithm="auto").fit_predict(data.X)
    inferred = EmbeddingClustering(k, algorithm="auto", schema="infer").fit_predict(data.X)
    second = unasked.summary["second_division"]
    return {
        "classes": k,
        "k": unasked.summary["n_clusters"],
        "has clusters": unasked.summary["has_clusters"],
        "AMI": adjusted_mutual_info_score(data.y, unasked.rows["cluster"]),
        "second division": second["column"] if second else "",
        "under noise": adjusted_rand_score(analysis.rows["cluster"], noisy.rows["cluster"]),
        "estimator": adjusted_rand_score(analysis.rows["cluster"], by_type),
        "with inference": adjusted_rand_score(analysis.rows["cluster"], inferred),
    }


def _further_summary(lines: pd.DataFrame) -> Iterator[list[object]]:
    for name, part in (("all", lines), *lines.groupby("has clusters")):
        errors = (part["k"] - part["classes"]).abs()
        title = {True: "with clusters", False: "without"}.get(name, name)
        yield [title, len(part), (errors == 0).sum(), (errors <= 1).sum(), part["AMI"].mean()]


def run() -> Iterator[str]:
    warnings.simplefilter("ignore")
    files = sorted(CLASSES.glob("*.schema.json"))
    if not files:
        raise SystemExit(
            f"There are no tables in {CLASSES}. Set HETMIX_DATA to a folder beside it."
        )
    tables = {file.name.split(".")[0]: load(file) for file in files}
    analyses = {name: analyze(data.X, n_clusters=data.y.nunique()) for name, data in tables.items()}
    scores = pd.DataFrame({name: _scores(tables[name], analyses[name]) for name in tables}).T
    yield table(["table", *scores], [*scores.itertuples(), *_summary(scores)])

    further = [_further(tables[name], analyses[name]) for name in tables]
    lines = pd.DataFrame(further, index=list(tables))
    yield (
        "## With the count left open\n\nWhere the test finds no clusters, the rows are cut into "
        "three segments. That is near the truth only because most tables have two or three classes."
    )
    header = ["verdict", "tables", "right k", "within one", "mean AMI"]
    yield table(header, _further_summary(lines))
    yield (
        "## Each table\n\n*Under noise* is the adjusted Rand index between the clusters with and "
        "without three shuffled copies of every column, with k given. The last two compare "
        '`analyze` with `EmbeddingClustering(algorithm="auto")` in the same way. The estimator '
        'takes a scale from a column\'s type, unless it is given `schema="infer"`.'
    )
    means = ["**mean**", *[""] * 3, lines["AMI"].mean(), "", *lines.iloc[:, -3:].mean()]
    yield table(["table", *lines], [*lines.itertuples(), means])
