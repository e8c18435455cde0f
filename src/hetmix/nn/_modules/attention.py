"""FT-Transformer and TabTransformer as torch modules."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetmix.nn._embedding import Occurrences, Tokens
from hetmix.nn._inputs import Inputs
from hetmix.nn._modules.network import ALL, Network, Perceptrons

# The hidden layers of TabTransformer's final perceptron.
_HEAD_WIDTHS = (128, 64)


class Layer(nn.Module):
    """Self-attention and a ReGLU feed-forward step, each normalised first and added on."""

    def __init__(self, d_token: int, n_heads: int, dropout: float, *, is_first: bool) -> None:
        super().__init__()
        self.n_heads = n_heads
        # Normalising a token that is a number times a vector would erase the number's size.
        self.attention_norm = nn.Identity() if is_first else nn.LayerNorm(d_token)
        self.queries, self.keys, self.values, self.mix = (
            nn.Linear(d_token, d_token) for _ in range(4)
        )
        self.feed_norm = nn.LayerNorm(d_token)
        self.widen = nn.Linear(d_token, 2 * d_token)
        self.narrow = nn.Linear(d_token, d_token)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, n_kept: int | None = None) -> Tensor:
        """(n_rows, n_tokens, d_token) to the same, or to its first `n_kept` tokens."""
        normed = self.attention_norm(tokens)
        heads = (
            part.unflatten(2, (self.n_heads, -1)).transpose(1, 2)
            for part in (self.queries(normed[:, :n_kept]), self.keys(normed), self.values(normed))
        )
        attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        tokens = tokens[:, :n_kept] + self.mix(attended)
        signal, gate = self.widen(self.feed_norm(tokens)).chunk(2, 2)
        return tokens + self.narrow(self.dropout(signal * gate.relu()))


def _layers(n_layers: int, d_token: int, n_heads: int, dropout: float) -> nn.ModuleList:
    return nn.ModuleList(Layer(d_token, n_heads, dropout, is_first=i == 0) for i in range(n_layers))


class FTNetwork(Network):
    """Attention over a token for each feature and a summary token, which alone is read out."""

    def __init__(
        self, inputs: Inputs, d_token: int, n_layers: int, n_heads: int, d_out: int, dropout: float
    ) -> None:
        super().__init__()
        self.embedding = Occurrences(inputs, d_token)
        self.space = self.embedding._space
        self.summary = nn.Parameter(torch.randn(1, 1, d_token) * d_token**-0.5)
        self.layers = _layers(n_layers, d_token, n_heads, dropout)
        self.head = nn.Sequential(nn.LayerNorm(d_token), nn.ReLU(), nn.Linear(d_token, d_out))

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        tokens = torch.cat([self.summary.expand(len(inputs), -1, -1), self.embedding(inputs)], 1)
        *early, last = self.layers
        for layer in early:
            tokens = layer(tokens)
        return self.head(last(tokens, 1)[:, 0])[None]


class TabNetwork(Network):
    """Attention over the columns with levels. The other features join them in a perceptron."""

    attended: Tensor
    direct: Tensor

    def __init__(
        self, inputs: Inputs, d_token: int, n_layers: int, n_heads: int, d_out: int, dropout: float
    ) -> None:
        super().__init__()
        self.embedding = Occurrences(inputs)
        self.space = self.embedding._space
        widths = np.array(self.embedding.widths)
        has_levels = np.array([b.has_levels for b in inputs.occurrences.blocks])
        for name, chosen in (("attended", has_levels), ("direct", ~has_levels)):
            positions = torch.tensor(np.flatnonzero(np.repeat(chosen, widths)))
            self.register_buffer(name, positions, persistent=False)
        self.tokens = Tokens(widths[has_levels].tolist(), d_token)
        self.layers = _layers(n_layers if has_levels.any() else 0, d_token, n_heads, dropout)
        d_joined = int(has_levels.sum()) * d_token + len(self.direct)
        self.head = Perceptrons([d_joined, *_HEAD_WIDTHS, d_out], dropout)

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        occurrences = self.embedding(inputs)
        joined = occurrences.index_select(1, self.direct)
        if self.layers:
            tokens = self.tokens(occurrences.index_select(1, self.attended))
            for layer in self.layers:
                tokens = layer(tokens)
            joined = torch.cat([tokens.flatten(1), joined], 1)
        return self.head(joined)
