"""`hetmix cluster`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from hetmix._cli.analyze import describe_clusters
from hetmix._cli.console import say, show
from hetmix._cli.options import Clusters, HeldOut, Out, Save, Seed, parse_count
from hetmix._cli.results import prepared, say_written
from hetmix._cli.scheduler import Scheduler
from hetmix._cli.source import Source, takes_source


class ClusterMethod(StrEnum):
    kmeans = "kmeans"
    embedded_kmedoids = "embedded-kmedoids"
    agglomerative = "agglomerative"
    kmedoids = "kmedoids"
    kprototypes = "kprototypes"
    wkm = "wkm"
    ewkm = "ewkm"
    ocil = "ocil"


Method = Annotated[
    ClusterMethod,
    typer.Option(
        metavar="M",
        help="In the graph spectral embedding: `kmeans`, `embedded-kmedoids` or `agglomerative` "
        "(Ward). On the columns themselves: `kmedoids` (Gower distance), `kprototypes`, `wkm` and "
        "`ewkm` (weighted and entropy-weighted k-means) or `ocil`.",
    ),
]


@takes_source
def cluster(
    source: Source,
    out: Out,
    clusters: Clusters = "auto",
    method: Method = ClusterMethod.kmeans,
    target: HeldOut = None,
    save: Save = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Put each row in a cluster.

    The methods that work in the embedding also write each row's coordinates and a confidence.

    Example: `hetmix cluster visits.csv -o clusters.csv --clusters 4`
    """
    from hetmix._analysis import cluster_and_write

    model = _new_model(method, parse_count("--clusters", clusters))
    with prepared(model, source, target, seed, out, save, scheduler) as (table, outputs):
        found = cluster_and_write(model, table, outputs)
    say_written(table.n_rows, outputs)
    say(describe_clusters(found.sizes, found.stability))
    show(found.notes)


def _new_model(method: ClusterMethod, n_clusters: int | str) -> Any:
    from hetmix import cluster

    on_columns = {
        ClusterMethod.kmedoids: cluster.KMedoids,
        ClusterMethod.kprototypes: cluster.KPrototypes,
        ClusterMethod.wkm: cluster.WeightedKMeans,
        ClusterMethod.ewkm: cluster.EntropyWeightedKMeans,
        ClusterMethod.ocil: cluster.OCIL,
    }
    if method in on_columns:
        return on_columns[method](n_clusters)
    return cluster.EmbeddingClustering(n_clusters, algorithm=method.removeprefix("embedded-"))
