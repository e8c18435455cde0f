"""Learn a table's graph without its redundancy, test for clusters, and embed the columns."""

from dataclasses import dataclass

from hetmix._table import Table, TrainingData
from hetmix._utils import BoolArray, FloatVector
from hetmix.cluster._echoes import Echoes
from hetmix.cluster._verdict.structure import (
    MIN_ROWS,
    ClusterStructure,
    even_sample,
    everything,
    examine,
    focus,
)
from hetmix.embed import GraphSpectralEmbedding, Learned, column_shares

_NO_CLUSTERS = "The table shows no real clusters"
# The segments of a table without clusters. On public tables whose classes the test misses, three
# agree with them better than four or five.
_N_SEGMENTS = 3


@dataclass(frozen=True)
class Examined:
    """The test for clusters on `sample`, with the embedding that it used.

    `embedding` has learned only its graph. `embed` or `choose` completes its fit.
    """

    embedding: GraphSpectralEmbedding
    learned: Learned
    echoes: Echoes
    sample: Table
    structure: ClusterStructure

    @classmethod
    def of(
        cls,
        embedding: GraphSpectralEmbedding,
        rows: TrainingData,
        sample: Table,
        most: int,
        seed: int,
        n_allowed: int | None = None,
    ) -> "Examined":
        """Test each k up to `most`. `n_allowed` is the most clusters that the result may have."""
        echoes = Echoes.of(rows, sample, rows.layout.weights(embedding.column_weights))
        deduplicated = embedding._fit_rows(echoes.without(rows), None, embedding.column_weights)
        learned = embedding._learn_graph(deduplicated)
        sample = echoes(even_sample(rows, sample, seed))
        embedding._hide = echoes if echoes.cells else None
        structure = examine(embedding, learned, sample, most, n_allowed or most, seed)
        return cls(embedding, learned, echoes, sample, structure)

    def choose(self, counts: list[int]) -> int | None:
        """Complete the embedding, and return the best k in `counts`, or None on too few rows."""
        evidence = self.structure.evidence
        least = counts[0]
        most = counts[-1]
        if evidence is not None:
            k = min(evidence.best_count(max(least, 2)), most)
            select = focus if k <= evidence.best_count() else everything
            self.embed(*select(self.structure, self.learned))
            return k
        self.embed(*everything(self.structure, self.learned))
        if least == most or self.sample.n_rows < MIN_ROWS:
            return least if least == most else None
        return min(max(_N_SEGMENTS, least), most)

    def embed(self, kept: BoolArray | FloatVector, axis_shares: FloatVector | None) -> None:
        """Complete the embedding, with column weights as `focus` or `everything` returns them."""
        spectrum = self.embedding._spectrum(self.learned, kept, axis_shares)
        nodes = self.learned.nodes
        self.embedding._keep(self.learned, spectrum)
        if nodes.is_indicator.any():
            self.embedding._prorating = column_shares(nodes, spectrum.projection)

    def doubt(self, k: int) -> str | None:
        """The warning that the k clusters are only segments, or None if they are real."""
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
