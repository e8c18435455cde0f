"""The network of a masked diffusion model: the distribution of hidden cells, given the visible."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn
from torch.nn import functional

from hetmix._space import Space
from hetmix._utils import spans
from hetmix.nn._bins import Bins
from hetmix.nn._modules.linear_start import LinearStart
from hetmix.nn._modules.network import ALL, Network, Perceptrons, of_members

# The most columns in one head, whose matrices grow with the square of that number.
_HEAD_COLUMNS = 12
# Logits are clipped here, so that their exponentials cannot overflow in single precision.
_MAX_LOGIT = 60.0
# The least standard deviation of a conditional distribution, as a share of the marginal one.
_NARROWEST = 0.05
# The precision of the Gaussian prior on the layers' weights.
_RIDGE = 2.0
# The L1 penalty on the direct path's weights.
_LASSO = 2.0
# In this share of the rows, cells are hidden as they are while a table is drawn: numbers first.
_AS_DRAWN = 0.6
# The learning rate of the direct path, as a multiple of the layers'.
_DIRECT_RATE = 3.0
# The learning rate has halved after this many steps and this many epochs.
_HALF_STEPS = 500
_HALF_EPOCHS = 12


class Head(nn.Module):
    """From the outputs for some columns to the logits of their bins.

    A column's outputs are a mean μ, the logarithm of a precision τ, and weights w of its shapes:

        logit(b) = log share(b) + z_b² / 2 - τ (z_b - μ)² / 2 + w·shapes_b.

    Zeros give the margin. Whether a cell is missing is one more variable, with two bins.
    """

    means: Tensor
    basis: Tensor
    margins: Tensor
    variables: Tensor
    starts: Tensor

    def __init__(self, columns: Sequence[Bins]) -> None:
        super().__init__()
        linear = []
        gaussians = []
        margins = []
        for bins in columns:
            z = bins.scores
            share = bins.missing_share
            flag = np.eye(2)[1:] if share else np.zeros((0, 0))
            shapes = block_diag(bins.shapes.T, flag)
            linear.append(np.pad(shapes, ((2, 0), (0, 0))))
            gaussian = np.stack([z, z**2, np.full(len(z), z.any())])
            gaussians.append(np.pad(gaussian, ((0, 0), (0, flag.shape[1]))))
            margins += [bins.shares, *([np.array([1 - share, share])] if share else [])]
        self.widths = [len(part) for part in linear]
        sizes = [len(part) for part in margins]
        terms = [block_diag(*(gaussian[k : k + 1] for gaussian in gaussians)) for k in range(3)]
        buffers = {
            "means": np.cumsum([0, *self.widths[:-1]]),
            "basis": np.vstack([block_diag(*linear), *terms]).astype(np.float32),
            "margins": np.log(np.concatenate(margins)).astype(np.float32),
            "variables": np.eye(len(sizes), dtype=np.float32).repeat(sizes, 0),
            "starts": np.cumsum([0, *sizes[:-1]]),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, outputs: Tensor) -> Tensor:
        mean = outputs.index_select(-1, self.means)
        limit = -2 * math.log(_NARROWEST)
        precision = outputs.index_select(-1, self.means + 1).clamp(max=limit).exp()
        slope = precision * mean
        terms = torch.cat([outputs, slope, (1 - precision) / 2, slope * mean / -2], -1)
        return terms @ self.basis + self.margins

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The negative log probability of each variable's bin."""
        logits = self(outputs)
        totals = logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp() @ self.variables
        places = (targets.clamp(min=0) + self.starts).expand(len(logits), -1, -1)
        return totals.log() - logits.gather(2, places).clamp(max=_MAX_LOGIT)


class Denoiser(Network):
    """An ensemble that predicts masked cells, each member by ReLU layers plus a direct path.

    With a `linear` start, the direct path scales each of its outputs, and the layers read its
    conditional means. Without one, the direct path is a learned linear map of the inputs.

    The first blocks of `space` are those of the `columns`. A masked cell's coordinates are zeros.
    `learning` masks cells itself, and appends the mask to its outputs.
    """

    n_averaged_epochs = 4
    owners: Tensor
    column_of: Tensor
    is_label: Tensor

    def __init__(
        self,
        space: Space,
        columns: Sequence[Bins],
        widths: Sequence[int],
        dropout: float,
        n_members: int,
        n_rows: float,
        linear: LinearStart | None,
    ) -> None:
        super().__init__()
        self.space = space
        self.n_members = n_members
        self.dropout = dropout
        self.n_columns = len(columns)
        self.n_cells = n_rows * len(columns)
        self.heads = nn.ModuleList(Head(columns[s]) for s in spans(len(columns), _HEAD_COLUMNS))
        bounds = np.cumsum([0, *(width for head in self.heads for width in head.widths)]).tolist()
        self.parts = [slice(start, stop) for start, stop in pairwise(bounds)]
        column_of = np.repeat(np.arange(len(columns)), [1 + (b.missing_share > 0) for b in columns])
        self.register_buffer("owners", torch.tensor(space.owners), persistent=False)
        self.register_buffer("column_of", torch.tensor(column_of), persistent=False)
        self.layers = Perceptrons([space.width, *widths], dropout, n_members)
        self.last = nn.Parameter(torch.zeros(n_members, widths[-1], bounds[-1]))
        self.linear = linear
        if linear is None:
            self.direct = nn.Parameter(torch.zeros(n_members, space.width, bounds[-1]))
        else:
            self.direct = nn.Parameter(torch.ones(n_members, 1, bounds[-1]))
        is_label = [bins.has_levels for bins in columns] + [0] * (len(space.blocks) - len(columns))
        self.register_buffer("is_label", torch.tensor(is_label).float(), persistent=False)
        self.bias = nn.Parameter(torch.zeros(n_members, 1, bounds[-1]))

    def parameter_groups(self, learning_rate: float, weight_decay: float) -> list[dict]:
        groups = [
            ([*self.layers.weights, self.last], 1.0, weight_decay),
            ([self.direct, self.bias], _DIRECT_RATE, 0.0),
            ([*self.layers.biases], 1.0, 0.0),
        ]
        return [
            {"params": members, "lr": learning_rate * rate, "weight_decay": decay}
            for members, rate, decay in groups
        ]

    def rate_at(self, n_steps: int, n_batches: int) -> float:
        # Averaging noisy weights underestimates rare bins, so the learning rate must decay.
        return 1 / (1 + (n_steps / max(_HALF_STEPS, _HALF_EPOCHS * n_batches)) ** 2)

    def penalty(self, n_rows: int) -> Tensor:
        squares = sum(weights.square().sum() for weights in (*self.layers.weights, self.last))
        sizes = self.direct.abs().sum() if self.linear is None else 0.0
        return (_RIDGE / 2 * squares + _LASSO * sizes) / self.n_cells

    def forward(
        self, inputs: Tensor, members: slice = ALL, part: slice = ALL, folds: Tensor | None = None
    ) -> Tensor:
        """A `part` of the outputs, for inputs whose hidden cells are zeros."""
        inputs, start = (inputs, None) if self.linear is None else self.linear(inputs, folds)
        states = self.layers(inputs, members).relu()
        if self.training and self.dropout:
            states = states * functional.dropout(torch.ones_like(states[0]), self.dropout)
        last, direct, bias = (
            of_members(values, members) if part == ALL else values[members, :, part]
            for values in (self.last, self.direct, self.bias)
        )
        if start is None:
            return bias.baddbmm(inputs.expand(len(last), -1, -1), direct).baddbmm(states, last)
        return bias.addcmul(direct, start[:, part]).baddbmm(states, last)

    def results(self, inputs: Tensor) -> Tensor:
        """The members' last hidden layers, side by side."""
        inputs = inputs if self.linear is None else self.linear(inputs)[0]
        return self.layers(inputs).relu().transpose(0, 1).flatten(1)

    def learning(self, inputs: Tensor, folds: Tensor, members: slice = ALL) -> Tensor:
        # Validation hides the same cells every time, so that its losses can be compared.
        source = None if self.training else torch.Generator().manual_seed(0)
        keys = torch.rand(len(inputs), len(self.space.blocks), generator=source).to(inputs)
        is_as_drawn = torch.rand(len(inputs), 1, generator=source).to(inputs) < _AS_DRAWN
        keys = keys + is_as_drawn * self.is_label
        # Mask the columns whose key is at most a random column's: a uniform count of them.
        chosen = torch.randint(self.n_columns, (len(inputs), 1), generator=source)
        is_hidden = keys <= keys.gather(1, chosen.to(inputs.device))
        outputs = self(inputs * ~is_hidden.index_select(1, self.owners), members, ALL, folds)
        hidden = is_hidden[:, : self.n_columns].to(inputs).expand(len(outputs), -1, -1)
        return torch.cat([outputs, hidden], 2)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean loss of a row's hidden cells. A target of -1, a missing value, adds none."""
        *parts, hidden = outputs.split([*(sum(h.widths) for h in self.heads), self.n_columns], 2)
        head_targets = targets.split([len(head.starts) for head in self.heads], 1)
        head_losses = [
            head.losses(*pair) for head, *pair in zip(self.heads, parts, head_targets, strict=True)
        ]
        hidden = hidden[0].detach()
        weights = hidden.index_select(1, self.column_of) * (targets >= 0)
        return (torch.cat(head_losses, 2) * (weights / hidden.sum(1, keepdim=True))).sum(2)
