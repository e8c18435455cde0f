"""Row embeddings."""

from hetmix.embed._base import Embedding as Embedding
from hetmix.embed._spectral import GraphSpectralEmbedding

__all__ = ["GraphSpectralEmbedding"]
