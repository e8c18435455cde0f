"""The jobs that are set against their floors, each with the work that it cannot avoid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import hetmix
from benchmarks._data import one_factor, planted
from hetmix._io.write import write_tables
from hetmix._stream.stream import Whole
from hetmix.cluster import KMedoids, KPrototypes
from hetmix.cluster._embedding.kmeans import WeightedPoints, lloyd
from hetmix.embed import GraphSpectralEmbedding
from hetmix.encode import OneHotEncoder, TargetEncoder
from hetmix.graph import WassersteinGraph
from hetmix.linear import GroupPenalty
from hetmix.metrics import nearest_neighbors, pairwise_distances
from hetmix.select import FuzzyRoughSelector, PenalizedSelector, StructureSelector


@dataclass(frozen=True)
class Floor:
    """What cannot be avoided, in words and as formulas that the page both shows and evaluates."""

    reason: str
    moved: str = "T"
    operations: str = "0"


@dataclass(frozen=True)
class Job:
    """`facts` reads off the work's result those letters of the floor that `table` does not give."""

    name: str
    table: pd.DataFrame
    work: Callable[[], Any]
    floor: Floor
    facts: Callable[[Any], dict[str, float]] = lambda result: {}


_GRAM = Floor("multiply and add each pair of a row's entries", operations="n * e**2")
_ALL_PAIRS = "3 * c * n**2 / 2"


def main_jobs() -> Iterator[Job]:
    tall, group = planted(100_000)
    wide, y = one_factor(200, 2000)
    for table in (tall.assign(y=group % 2 == 0), wide.assign(y=y)):
        yield Job("`analyze`", table, partial(hetmix.analyze, table, target="y"), _GRAM)


def kernels() -> Iterator[Job]:
    yield from _on_a_million_rows()
    yield from _on_pairs_of_rows()
    yield from _on_pairs_of_columns()


def _on_a_million_rows() -> Iterator[Job]:
    X, group = planted()
    embedding, labels = GraphSpectralEmbedding(8), X.filter(like="label")
    yield Job("embedding, `fit`", X, partial(embedding.fit, X), _GRAM)
    floor = Floor("add each entry to eight components", "T + 64 * n", "16 * n * e")
    yield Job("embedding, `transform`", X, partial(embedding.transform, X), floor)

    work = partial(OneHotEncoder(sparse_output=True).fit_transform, labels)
    floor = Floor("write a value and an index for each cell", "T + 12 * n * c")
    yield Job("sparse one-hot encoding", labels, work, floor)
    work = partial(TargetEncoder().fit_transform, labels, group % 2)
    floor = Floor("write a value for each cell", "T + 8 * n * c")
    yield Job("target encoding", labels, work, floor)

    points = WeightedPoints(embedding.transform(X), np.ones(len(X)))
    work = partial(lloyd, Whole(points), points.coordinates[:4], 20, 1e-6)
    floor = Floor("compare each row with four centres, i times", "i * T", "i * 8 * n * c")
    table = pd.DataFrame(points.coordinates)
    yield Job("k-means in the embedding", table, work, floor, lambda found: {"i": found.n_iter})
    floor = Floor("compare each row with four centres, once", operations="8 * n * c")
    yield Job("`KPrototypes(4, n_init=1)`", X, partial(KPrototypes(4, n_init=1).fit, X), floor)

    with TemporaryDirectory() as folder:
        file, table = Path(folder) / "table.csv", X.head(250_000)
        write_tables([table], file)
        work = partial(hetmix.read_table, file)
        floor = Floor("read the file and write the table", "F + T")
        yield Job("`read_table`, CSV", table, work, floor, lambda _: {"F": file.stat().st_size})


def _on_pairs_of_rows() -> Iterator[Job]:
    few, many = planted(5000)[0], planted(20_000)[0]
    floor = Floor("subtract, take the size and add, for each pair", "8 * n**2", _ALL_PAIRS)
    yield Job("Gower distances", few, partial(pairwise_distances, few), floor)
    floor = Floor("compare all pairs, though a search may skip some", operations=_ALL_PAIRS)
    yield Job("`nearest_neighbors`", many, partial(nearest_neighbors, many), floor)
    floor = Floor("write the distances, and read them in ten starts", "11 * 8 * n**2", _ALL_PAIRS)
    yield Job("`KMedoids(4)`", few, partial(KMedoids(4).fit, few), floor)

    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(2000, 20)))
    y = X[0] + X[1] * X[2] + X[3] + 0.5 * random.normal(size=len(X)) > 0
    for criterion, reason, operations in (
        ("entropy", "relate all pairs in each column", "3 * c * n**2 / 4"),
        (
            "mutual_information",
            "a minimum and a sum for all pairs of rows and of columns",
            "c**2 * n**2 / 4",
        ),
    ):
        work = partial(FuzzyRoughSelector(5, criterion=criterion).fit, X, y)
        floor = Floor(f"{reason}; single precision counts half", operations=operations)
        yield Job(f"fuzzy `{criterion}`, 5 columns", X, work, floor)


def _on_pairs_of_columns() -> Iterator[Job]:
    random = np.random.default_rng(0)
    cells = random.normal(size=(20_000, 200, 1)) + random.normal(size=(20_000, 200, 5))
    X = pd.DataFrame(cells.reshape(-1, 1000))
    y = X.iloc[:, :50] @ random.normal(size=50) + random.normal(size=len(X))
    groups = GroupPenalty(np.arange(1000).reshape(-1, 5).tolist())
    lasso = PenalizedSelector(groups, alpha=np.geomspace(3, 0.03, 50), cv=None, n_bins=1)
    yield Job(
        "group lasso path, 50 strengths",
        X,
        partial(lasso.fit, X, y),
        Floor("multiply the a columns in use with all", operations="2 * n * c * a"),
        lambda fitted: {"a": np.count_nonzero(fitted.coef_path_[-1])},
    )
    tall, y = one_factor(50_000, 200)
    yield Job("`StructureSelector`", tall, partial(StructureSelector().fit, tall, y), _GRAM)
    floor = Floor("count each row for each pair of columns", operations="n * c**2 / 2")
    for table in (tall, one_factor(200, 2000)[0]):
        yield Job("`WassersteinGraph`", table, partial(WassersteinGraph().fit, table), floor)
