"""`hetmix cluster`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from hetmix._cli.aggregate import Per
from hetmix._cli.console import say, show
from hetmix._cli.options import (
    Clusters,
    ColumnWeights,
    HeldOut,
    MinClusters,
    Out,
    Save,
    Seed,
    parse_count,
    parse_weights,
)
from hetmix._cli.results import prepared, say_written
from hetmix._cli.scheduler import Scheduler
from hetmix._cli.source import Source, takes_source
from hetmix._utils import count, warn


class ClusterMethod(StrEnum):
    kmeans = "kmeans"
    auto = "auto"
    embedded_kmedoids = "embedded-kmedoids"
    agglomerative = "agglomerative"
    kmedoids = "kmedoids"
    kprototypes = "kprototypes"
    wkm = "wkm"
    ewkm = "ewkm"
    ocil = "ocil"
    mixture = "mixture"


Method = Annotated[
    ClusterMethod,
    typer.Option(
        metavar="M",
        help="`auto` is what `analyze` uses: `kmeans`, and then a mixture where that fits. "
        "In the graph spectral embedding: `kmeans`, `embedded-kmedoids` or `agglomerative` "
        "(Ward). On the columns themselves: `mixture` (latent classes), `kmedoids` (Gower "
        "distance), `kprototypes`, `wkm` and `ewkm` (weighted and entropy-weighted k-means) or "
        "`ocil`.",
    ),
]


@takes_source
def cluster(
    source: Source,
    out: Out,
    per: Per = None,
    clusters: Clusters = "auto",
    min_clusters: MinClusters = 2,
    column_weight: ColumnWeights = None,
    method: Method = ClusterMethod.kmeans,
    target: HeldOut = None,
    save: Save = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Put each row in a cluster.

    OUT has each row's cluster, its name, and how typical the row is. The mixture adds a
    confidence, and the methods in the embedding add that and the coordinates.

    Example: `hetmix cluster visits.csv -o clusters.csv --clusters 4`
    """
    n_clusters = parse_count("--clusters", clusters)
    settings = {"min_clusters": min_clusters, "column_weights": parse_weights(column_weight)}

    def new_model() -> Any:
        return _new_model(method, n_clusters).set_params(**settings)

    arguments = (source, target, seed, out, save, scheduler, per)
    with prepared(new_model, *arguments) as (model, table, outputs):
        from hetmix._analysis import cluster_and_write, offer_of_per

        sizes = cluster_and_write(model, table, outputs)
    offer = offer_of_per(model, table.sample)
    if offer is not None:
        warn(offer)
    say_written(table.n_rows, outputs)
    listed = ", ".join(f"{size:,}" for size in sizes[:12]) + ", ..." * (len(sizes) > 12)
    stability = f" Stability: {model.stability_:.2f}." if _has_stability(model) else ""
    word = "segment" if getattr(model, "has_clusters_", None) is False else "cluster"
    say(f"{count(len(sizes), word)} of {listed} rows.{stability}")
    for label, name in enumerate(model.names_[:12]):
        say(f"  {label}: {name}")
    show(sampling_notes(model, table.n_rows))


def sampling_notes(model: Any, n_rows: int) -> list[str]:
    """What a clusterer estimates from a sample without a warning, since its labels use all rows."""
    from hetmix.cluster import SCORED_ROWS

    estimates = ["The number of clusters"] * (model.n_clusters == "auto")
    if _has_stability(model):
        estimates.append("their stability" if estimates else "Stability")
    if not estimates or n_rows <= SCORED_ROWS:
        return []
    verb = "come" if len(estimates) > 1 else "comes"
    return [f"{' and '.join(estimates)} {verb} from a sample, drawn from the whole table."]


def _has_stability(model: Any) -> bool:
    """Only the embedding's clusterer measures it, and without clusters it is no evidence."""
    return hasattr(model, "embedding_") and model.has_clusters_


def _new_model(method: ClusterMethod, n_clusters: int | str) -> Any:
    from hetmix import cluster

    on_columns = {
        ClusterMethod.kmedoids: cluster.KMedoids,
        ClusterMethod.kprototypes: cluster.KPrototypes,
        ClusterMethod.wkm: cluster.WeightedKMeans,
        ClusterMethod.ewkm: cluster.EntropyWeightedKMeans,
        ClusterMethod.ocil: cluster.OCIL,
        ClusterMethod.mixture: cluster.MixtureClustering,
    }
    if method in on_columns:
        return on_columns[method](n_clusters)
    return cluster.EmbeddingClustering(n_clusters, algorithm=method.removeprefix("embedded-"))
