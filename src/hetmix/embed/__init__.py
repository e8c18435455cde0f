"""Row embeddings."""

from hetmix.embed._base import Embedding as Embedding
from hetmix.embed._prorating import column_shares as column_shares
from hetmix.embed._prorating import prorated as prorated
from hetmix.embed._spectral import GraphSpectralEmbedding
from hetmix.embed._spectral import Learned as Learned

__all__ = ["GraphSpectralEmbedding"]
