"""The tables and plots of Sahoo and Chakraborty

This remakes the results in their talk (the paper is arXiv 2005.02817) on its four tables, with at
most 5,000 rows and two clusters. A pair of figures is the Rand index, then the NMI, against the
class.

**Their protocol** lets the labels pick the best setting, so it is optimistic and not what a user
gets. Here it picks among four graphs (`MarkovGraph`, `WassersteinGraph`, and `FactorizedGraph`
with each similarity), both methods of the embedding, and their dimensions plus 1, 2, 3, 4, 6, 8,
12, 16, 24, 32 and all. That is some 400 settings a table, where they print 12, so luck favours us.
All are screened at seed 0, and each clusterer's best two are refitted as a mean of seeds 0 to 2.

**The defaults** see no labels, and are a mean of the same seeds. These four tables were among
those on which [the default's constants](../methods/graphs.md#how-the-constants-were-chosen) were
chosen. The talk gives neither its number of clusters nor its rows of Adult, and our graph and
indices [depart from it](../methods/graphs.md).
"""

from collections.abc import Iterator

import pandas as pd

from benchmarks._data import Public, load
from benchmarks._page import PAGES, table
from benchmarks._slides_plots import curves, draw
from benchmarks._slides_published import ALGORITHMS, BY_DIMENSION, BY_METHOD, TABLES
from benchmarks._slides_search import confirm, mean_agreement, screen
from hetmix.cluster import (
    OCIL,
    EmbeddingClustering,
    EntropyWeightedKMeans,
    KMedoids,
    KPrototypes,
    WeightedKMeans,
)
from hetmix.nn import AutoencoderEmbedding

PEERS = ("matplotlib", "torch")
_CLUSTERERS = {name: EmbeddingClustering(2, algorithm=kind) for name, kind in ALGORITHMS.items()}
_CLUSTERERS |= {
    "k-medoids": KMedoids(2),
    "k-prototypes": KPrototypes(2),
    "WKM": WeightedKMeans(2),
    "EWKM": EntropyWeightedKMeans(2),
    "OCIL": OCIL(2),
    "AE-KMeans": EmbeddingClustering(2, embedding=AutoencoderEmbedding()),
}


def _pair(rand: float, nmi: float) -> str:
    return f"{rand:.3f}, {nmi:.3f}"


def _own_pipeline(screened: pd.DataFrame) -> pd.DataFrame:
    return screened[
        screened["graph"].str.startswith("factorized") & (screened["method"] == "laplacian")
    ]


def _summary(
    name: str, public: Public, screened: pd.DataFrame, chosen: pd.DataFrame
) -> list[object]:
    published = max(nmi for line in BY_DIMENSION[name] for *_, nmi in line)
    best = chosen.loc[chosen["nmi"].idxmax()]
    setting = f"{best.name}, {best['graph']}, {best['method']}, {best['dimension']} dimensions"
    defaults = (mean_agreement(public, EmbeddingClustering(k))[1] for k in (2, "auto"))
    return [name, published, best["nmi"], setting, _own_pipeline(screened)["nmi"].max(), *defaults]


def _by_dimension(name: str, screened: pd.DataFrame) -> Iterator[list[object]]:
    for clusterer, line in zip(ALGORITHMS, BY_DIMENSION[name], strict=True):
        for dimension, *published in line:
            near = screened[(screened["name"] == clusterer) & (screened["dimension"] <= dimension)]
            same = near.groupby(["graph", "method"]).tail(1)
            ours = (
                part.loc[part["nmi"].idxmax(), ["rand", "nmi"]]
                for part in (_own_pipeline(same), same)
            )
            yield [name, clusterer, dimension, *(_pair(*scores) for scores in (published, *ours))]


def _by_method(name: str, public: Public, chosen: pd.DataFrame) -> Iterator[list[object]]:
    for method, model in _CLUSTERERS.items():
        published = _pair(*BY_METHOD[method][TABLES.index(name)])
        best = _pair(*chosen.loc[method, ["rand", "nmi"]]) if method in ALGORITHMS else ""
        yield [name, method, published, best, _pair(*mean_agreement(public, model))]


def run() -> Iterator[str]:
    tables = {name: load(name, 5000) for name in TABLES}
    screened = {
        name: screen(public, (setting[0] for line in BY_DIMENSION[name] for setting in line))
        for name, public in tables.items()
    }
    chosen = {name: confirm(public, screened[name]) for name, public in tables.items()}

    yield (
        '## The best NMI\n\n"Their pipeline" is the best screened setting with `FactorizedGraph` '
        'and `method="laplacian"`. On German Credit no clustering says much about the class.'
    )
    header = ["table", "published", "their protocol", "its setting", "their pipeline alone"]
    yield table(
        [*header, "default, k = 2", "default, k left open"],
        (_summary(name, tables[name], screened[name], chosen[name]) for name in TABLES),
    )
    yield (
        "## Their first table: by dimension\n\nOurs are at seed 0. An embedding with fewer "
        "dimensions than they name is used whole."
    )
    yield table(
        ["table", "clusterer", "dimension", "published", "their pipeline", "best graph and method"],
        (line for name in TABLES for line in _by_dimension(name, screened[name])),
    )
    yield "## Their second table: by method\n\nThe rivals run with their defaults."
    yield table(
        ["table", "method", "published", "their protocol", "defaults"],
        (line for name in TABLES for line in _by_method(name, tables[name], chosen[name])),
    )

    diffusion, separability = zip(*map(curves, tables.values()), strict=True)
    file = PAGES / "slides_diffusion.svg"
    draw(dict(zip(TABLES, diffusion, strict=True)), "dimension", "eigen diffusion", "linear", file)
    yield (
        "## Their first plot: eigen diffusion\n\nThe index is 1 if all dimensions have the same "
        "variance. The default embedding weights its components, so it scores low by design. The "
        "principal components are those of one-hot levels and z-scored numbers.\n\n"
        f"![Eigen diffusion against the dimension]({file.name})"
    )
    file = PAGES / "slides_separability.svg"
    draw(dict(zip(TABLES, separability, strict=True)), "clusters", "separability", "log", file)
    yield (
        "## Their second plot: cluster separability\n\nEach curve scores k-means in its own "
        "space, where the slides' embedding has 16 dimensions. The index is huge if the clusters "
        "have no spread in some direction, as when they follow one column's levels. So it shows "
        "clean cuts, not useful ones.\n\n"
        f"![Cluster separability against the number of clusters]({file.name})"
    )
