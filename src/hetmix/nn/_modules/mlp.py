"""The plain multilayer perceptron, and HetMLP's gated ensemble."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetmix._space import Space
from hetmix.nn._embedding import Fourier, Occurrences
from hetmix.nn._inputs import Inputs, steps_of
from hetmix.nn._modules.network import ALL, Network, Perceptrons, of_members

# The share of columns that each training step drops from the input of the layers.
_COLUMN_DROPOUT = 0.1
# The scale of the standardised numbers, beside the occurrences, in that input.
_SCORE_SCALE = 0.4
# Learning rates, as multiples of the layers'.
_GATE_RATE = 10.0
_CURVE_RATE = 7.0
_SLOPE_RATE = 3.0
# The slope at 0 of the log penalty on the additive steps, in standard errors of a step's gradient.
_CURVE_PENALTY = 0.6
# The size of a step beyond which that penalty flattens.
_LARGE_STEP = 0.3


class PlainMLP(Network):
    """The survey's backbone: ReLU layers on the occurrences, or on the flattened tokens."""

    is_averaged = False

    def __init__(
        self,
        inputs: Inputs,
        widths: Sequence[int],
        d_out: int,
        dropout: float,
        n_members: int = 1,
        d_token: int | None = None,
    ) -> None:
        super().__init__()
        self.embedding = Occurrences(inputs, d_token)
        self.space = self.embedding._space
        self.n_members = n_members
        self.has_tokens = d_token is not None
        self.layers = Perceptrons([self.embedding.d_out, *widths, d_out], dropout, n_members)

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        if self.has_tokens:
            return self.layers(self.embedding(inputs).relu().flatten(1), members)
        fourier = self.embedding.fourier
        n_fixed = self.embedding._n_fixed
        if not isinstance(fourier, Fourier):
            return self.layers(inputs, members)
        weight = of_members(self.layers.weights[0], members)
        for_fixed, for_waves = weight.split([n_fixed, weight.shape[1] - n_fixed], 1)
        products = inputs[:, :n_fixed] @ for_fixed + fourier.project(inputs[:, n_fixed:], for_waves)
        return self.layers.finish(products, members)


class GatedMLP(Network):
    """Members that each add ReLU layers on gated columns to an additive path.

    `scores` are standardised numbers, which both parts read. `steps` is a finer occurrence space,
    for the additive path alone. `pace` scales that path's learning rates and penalty to the loss.
    """

    centre: Tensor
    scale: Tensor
    owners: Tensor
    step_means: Tensor
    step_sds: Tensor

    def __init__(
        self,
        inputs: Inputs,
        scores: Space,
        steps: Space,
        widths: Sequence[int],
        d_out: int,
        dropout: float,
        n_members: int,
        pace: float,
    ) -> None:
        super().__init__()
        self.embedding = embedding = Occurrences(inputs)
        self.space = Space(embedding._space.blocks + scores.blocks + steps.blocks)
        self.parts = [embedding._space.width, scores.width, steps.width]
        self.n_members = n_members
        self.pace = pace
        owners = np.repeat(np.arange(len(embedding.columns)), embedding.widths).tolist()
        gated = list(dict.fromkeys(embedding.columns + scores.columns))
        owners += [gated.index(name) for name in scores.columns]
        self.register_buffer("owners", torch.tensor(owners), persistent=False)
        self.register_buffer("scale", torch.tensor(_scales(inputs, embedding), dtype=torch.float32))
        self.register_buffer("centre", torch.zeros(embedding.d_out))
        self.register_buffer("step_means", torch.zeros(steps.width))
        self.register_buffer("step_sds", torch.ones(steps.width), persistent=False)
        self.layers = Perceptrons([len(owners), *widths, d_out], dropout, n_members)
        self.gates = nn.Parameter(torch.ones(n_members, len(gated)))
        self.slopes = nn.Parameter(torch.zeros(scores.width, n_members, d_out))
        self.curves = nn.Parameter(torch.zeros(steps.width, n_members, d_out))

    @torch.no_grad()
    def start(self, sample: Tensor, baseline: Tensor) -> None:
        prepared, scores, steps = sample.split(self.parts, 1)
        self.centre.copy_(self.embedding(prepared).mean(0))
        self.step_means.copy_(steps.mean(0))
        self.step_sds.copy_(steps.std(0, correction=0).clamp(min=0.05))
        variance = float(self._features(prepared, scores).square().sum(1).mean()) or 1.0
        for weight, bias in zip(self.layers.weights, self.layers.biases, strict=True):
            weight.normal_(0, variance**-0.5)
            bias.normal_(0, 0.3)
            variance = weight.shape[2]
        weight.zero_()
        bias.copy_(baseline)

    def parameter_groups(self, learning_rate: float, weight_decay: float) -> list[dict[str, Any]]:
        groups = [
            (list(self.layers.weights), 1.0, weight_decay),
            ([*self.layers.biases, *self.embedding.parameters()], 1.0, 0.0),
            ([self.gates], _GATE_RATE, weight_decay),
            ([self.curves], _CURVE_RATE * self.pace, 0.0),
            ([self.slopes], _SLOPE_RATE * self.pace, 0.0),
        ]
        return [
            {"params": members, "lr": learning_rate * rate, "weight_decay": decay}
            for members, rate, decay in groups
        ]

    def penalty(self, n_rows: int) -> Tensor:
        # Like a lasso, it holds the steps that noise would explain at 0. Unlike one, it lets a
        # real jump grow to its full size.
        sizes = torch.log1p(self.curves.abs() / _LARGE_STEP).sum((1, 2)) * _LARGE_STEP
        return self.step_sds @ sizes * (_CURVE_PENALTY * self.pace / math.sqrt(n_rows))

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        prepared, scores, steps = inputs.split(self.parts, 1)
        features = self._features(prepared, scores)
        if self.training:
            kept = features.new_ones(len(features), self.gates.shape[1])
            kept = functional.dropout(kept, _COLUMN_DROPOUT)
            features = features * kept.index_select(1, self.owners)
        # Gating the weights is cheaper than gating a copy of the rows for each member.
        weight = self.layers.weights[0] * self.gates.index_select(1, self.owners)[:, :, None]
        weight = of_members(weight, members)
        deep = self.layers.finish(features.expand(len(weight), -1, -1).bmm(weight), members)
        additive = torch.tensordot(steps - self.step_means, self.curves[:, members], 1)
        additive = additive + torch.tensordot(scores, self.slopes[:, members], 1)
        return deep + additive.transpose(0, 1)

    def _features(self, prepared: Tensor, scores: Tensor) -> Tensor:
        occurrences = (self.embedding(prepared) - self.centre) * self.scale
        return torch.cat([occurrences, scores * _SCORE_SCALE], 1)


def _scales(inputs: Inputs, embedding: Occurrences) -> list[float]:
    """Shrink the m coordinates of one ordered scale by √m, since they all move together."""
    scales = []
    for block, width in zip(inputs.occurrences.blocks, embedding.widths, strict=True):
        is_shared = np.append(steps_of(block), np.ones(width - block.width, bool))
        scales += np.where(is_shared, max(is_shared.sum(), 1) ** -0.5, 1.0).tolist()
    return scales
