"""`hetmix embed`."""

from enum import StrEnum
from functools import partial
from typing import Annotated, Any

import typer

from hetmix._cli.options import HeldOut, Out, Save, Seed, parse_count
from hetmix._cli.results import run_unsupervised
from hetmix._cli.scheduler import Scheduler
from hetmix._cli.source import Source, takes_source


class EmbedMethod(StrEnum):
    adjacency = "adjacency"
    laplacian = "laplacian"
    autoencoder = "autoencoder"
    diffusion = "diffusion"


class GraphKind(StrEnum):
    markov = "markov"
    wasserstein = "wasserstein"
    factorized = "factorized"


@takes_source
def embed(
    source: Source,
    out: Out,
    method: Annotated[
        EmbedMethod,
        typer.Option(
            help="`laplacian` is the original, unweighted transform. `autoencoder` and "
            "`diffusion` need the nn extra, and use no graph."
        ),
    ] = EmbedMethod.adjacency,
    graph: Annotated[
        GraphKind,
        typer.Option(
            help="How columns are linked: `markov` given all the others, `wasserstein` pair by "
            "pair, `factorized` by the original, slower model."
        ),
    ] = GraphKind.markov,
    components: Annotated[
        str, typer.Option(metavar="N", help="How many coordinates, or `auto` for up to 16.")
    ] = "auto",
    target: HeldOut = None,
    save: Save = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Give each row a few numbers, z1, z2, ..., that keep similar rows close.

    Example: `hetmix embed visits.csv -o coordinates.csv --save embedding.hetmix`
    """
    n_components = parse_count("--components", components)
    if method in (EmbedMethod.autoencoder, EmbedMethod.diffusion):
        from hetmix.nn import AutoencoderEmbedding, DiffusionEmbedding

        size = {} if n_components == "auto" else {"n_components": n_components}
        kind = DiffusionEmbedding if method is EmbedMethod.diffusion else AutoencoderEmbedding
        network = kind().set_params(**size)
        run_unsupervised(lambda: network, source, target, seed, out, save, scheduler)
        return
    new_model = partial(_spectral_embedding, n_components, method, graph, seed)
    run_unsupervised(new_model, source, target, seed, out, save, scheduler)


def _spectral_embedding(
    n_components: int | str, method: EmbedMethod, graph: GraphKind, seed: int
) -> Any:
    from hetmix.embed import GraphSpectralEmbedding
    from hetmix.graph import FactorizedGraph, MarkovGraph, WassersteinGraph

    learner = {
        GraphKind.markov: MarkovGraph(),
        GraphKind.wasserstein: WassersteinGraph(),
        GraphKind.factorized: FactorizedGraph(random_state=seed),
    }[graph]
    return GraphSpectralEmbedding(n_components, graph=learner, method=method.value)
