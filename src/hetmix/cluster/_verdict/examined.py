"""Learn a table's graph with each fact counted once, test it, and embed what has clusters."""

from dataclasses import dataclass
from itertools import compress

from hetmix._space import Space
from hetmix._table import Table, TrainingData
from hetmix._utils import BoolArray, FloatVector
from hetmix.cluster._echoes import Echoes
from hetmix.cluster._mixture.coding import MixtureCoding
from hetmix.cluster._verdict.structure import (
    MIN_ROWS,
    Structure,
    even_sample,
    everything,
    examine,
    focus,
    segment_count,
)
from hetmix.embed import GraphSpectralEmbedding, Learned, column_shares

_NO_CLUSTERS = "The table shows no real clusters"


@dataclass(frozen=True)
class Examined:
    """`embedding` has its graph, and `embed` or `choose` completes it. `sample` was tested."""

    embedding: GraphSpectralEmbedding
    learned: Learned
    echoes: Echoes
    sample: Table
    structure: Structure

    @classmethod
    def of(
        cls,
        embedding: GraphSpectralEmbedding,
        rows: TrainingData,
        sample: Table,
        most: int,
        seed: int,
    ) -> "Examined":
        echoes = Echoes.of(rows, sample, rows.layout.weights(embedding.column_weights))
        once = embedding._fit_rows(echoes.without(rows), None, embedding.column_weights)
        learned = embedding._learn_graph(once)
        sample = echoes(even_sample(rows, sample, seed))
        embedding._hide = echoes if echoes.cells else None
        return cls(
            embedding, learned, echoes, sample, examine(embedding, learned, sample, most, seed)
        )

    def choose(self, counts: list[int]) -> int | None:
        """Complete the embedding, and give the best of `counts`, unless there are too few rows."""
        evidence = self.structure.evidence
        least = counts[0]
        most = counts[-1]
        if evidence is not None:
            k = min(evidence.best_count(max(least, 2)), most)
            self.embed(
                *(focus if k <= evidence.best_count() else everything)(self.structure, self.learned)
            )
            return k
        self.embed(*everything(self.structure, self.learned))
        if least == most or self.sample.n_rows < MIN_ROWS:
            return least if least == most else None
        return segment_count(self.embedding._embed(self.sample), least, most)

    def embed(self, kept: BoolArray | FloatVector, own: FloatVector | None) -> None:
        spectrum = self.embedding._spectrum(self.learned, kept, own)
        nodes = self.learned.nodes
        self.embedding._keep(self.learned, spectrum)
        if nodes.is_indicator.any():
            self.embedding._prorating = column_shares(nodes, spectrum.projection)

    def mixture_coding(self, rows: TrainingData) -> MixtureCoding | None:
        """Of the columns that have clusters. None if the user has weighed any, or one is a text."""
        blocks = list(compress(self.learned.nodes.space.blocks, self.structure.carries))
        composed = Space(tuple(blocks)).composed
        has_words = any(not (block.is_vector or hasattr(block, "tags")) for block in composed)
        if not blocks or has_words or (self.learned.emphasis != 1).any():
            return None
        names = [name for block in blocks for name in block.inputs]
        return MixtureCoding.of(self.echoes.without(rows).select(names), self.sample, composed)

    def doubt(self, k: int) -> str | None:
        """Why the clusters are only parts of one cloud, or None if they are more."""
        if k == 1:
            return f"{_NO_CLUSTERS}: its rows do not differ."
        if self.structure.has_clusters:
            return None
        cause = "its columns do not depend on each other"
        if self.sample.n_rows < MIN_ROWS:
            cause = "there are too few rows to tell clusters from chance"
        elif self.learned.graph.weights.any():
            cause = "one population with the same margins and correlations divides as well"
        return (
            f"{_NO_CLUSTERS}: {cause}. Read the {k} clusters as segments, a way "
            "to divide the rows, not as separate kinds."
        )
