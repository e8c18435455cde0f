"""A denoising autoencoder, and the loss of a reconstructed row, by each feature's scale."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetmix._utils import FloatVector
from hetmix.nn._inputs import Inputs, steps_of
from hetmix.nn._modules.network import ALL, Network, Perceptrons


class ScaleLosses(nn.Module):
    """The negative log-likelihood of a row's inputs, with a distribution that suits each scale.

    A nominal column is categorical, and a missing value in it is one more level. Each threshold of
    an ordinal column is Bernoulli, and the column counts as their mean. A standardised number is
    Gaussian of variance 1, and so is a text, a vector or a date's cycles as a whole. A missing
    value in any of these counts only through its indicator, which is Bernoulli.
    """

    is_binary: Tensor
    weights: Tensor
    indicators: Tensor

    def __init__(self, inputs: Inputs, feature_weights: FloatVector) -> None:
        super().__init__()
        fixed = inputs.occurrences
        width = inputs.space.width
        weight_of = dict(zip(fixed.columns, feature_weights.tolist(), strict=True))
        self.nominal: list[tuple[slice, float]] = []
        is_binary = np.zeros(width, bool)
        weights = np.zeros(width)
        indicators = np.full(width, -1)
        are_missing = {block.column: part.stop - 1 for block, part in fixed if block.has_missing}
        for index, (block, part) in enumerate(inputs.space):
            weight = weight_of[block.column]
            has_levels = block.has_levels
            if has_levels and not block.is_ordered:
                self.nominal.append((part, weight))
                continue
            values = slice(part.start, part.stop - block.has_missing)
            indicators[values] = are_missing.get(block.column, -1)
            is_binary[values] = has_levels
            weights[values] = weight
            if has_levels:
                weights[values] /= max(steps_of(block).sum() - 1, 1)
                weights[part.start] = 0  # every rank reaches the lowest
            elif index < len(fixed.blocks):  # coordinates in [0, 1], of a variance near 1/16
                weights[values] *= 16 / max(block.width - block.has_missing, 1)
            is_binary[values.stop : part.stop] = True
            weights[values.stop : part.stop] = weight
        self.register_buffer("is_binary", torch.tensor(is_binary), persistent=False)
        self.register_buffer("weights", torch.tensor(weights).float(), persistent=False)
        self.register_buffer("indicators", torch.tensor(indicators), persistent=False)

    def forward(self, outputs: Tensor, inputs: Tensor) -> Tensor:
        """(n_members, n_rows, width) and (n_rows, width) to (n_members, n_rows)."""
        is_present = 1 - functional.pad(inputs, (0, 1))[:, self.indicators]
        bernoulli = functional.softplus(outputs) - outputs * inputs
        each = torch.where(self.is_binary, bernoulli, (outputs - inputs).square() / 2)
        total = (each * is_present) @ self.weights
        for part, weight in self.nominal:
            total = total - weight * (outputs[..., part].log_softmax(2) * inputs[:, part]).sum(2)
        return total

    def expected(self, outputs: Tensor) -> Tensor:
        """The mean inputs under the distributions that (n_rows, width) outputs stand for."""
        means = torch.where(self.is_binary, outputs.sigmoid(), outputs)
        for part, _ in self.nominal:
            means[:, part] = outputs[:, part].softmax(1)
        return means


class Autoencoder(Network):
    """Rebuilds whole rows from rows with some features hidden, through `d_code` numbers."""

    owners: Tensor
    scale: Tensor
    centre: Tensor

    def __init__(
        self,
        inputs: Inputs,
        feature_weights: FloatVector,
        widths: Sequence[int],
        d_code: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.space = inputs.space
        self.dropout = dropout
        features = inputs.occurrences.columns
        self.n_features = len(features)
        owners = np.array([features.index(name) for name in self.space.columns])[self.space.owners]
        step_masks = [steps_of(block) for block in self.space.blocks]
        ranks = [np.where(is_step, is_step.sum() / 4, 1).clip(1) for is_step in step_masks]
        scale = np.sqrt(feature_weights[owners] / np.concatenate(ranks))
        self.register_buffer("owners", torch.tensor(owners), persistent=False)
        self.register_buffer("scale", torch.tensor(scale).float(), persistent=False)
        self.register_buffer("centre", torch.zeros(len(owners)))
        self.loss = ScaleLosses(inputs, feature_weights)
        self.encoder = Perceptrons([len(owners), *widths, d_code], 0.0)
        self.decoder = Perceptrons([d_code, *widths[::-1], len(owners)], 0.0)

    def start(self, sample: Tensor, baseline: Tensor) -> None:
        self.centre.copy_(sample.mean(0))

    def results(self, inputs: Tensor) -> Tensor:
        features = (inputs - self.centre) * self.scale
        if self.training:
            kept = functional.dropout(inputs.new_ones(len(inputs), self.n_features), self.dropout)
            features = features * kept.index_select(1, self.owners)
        return self.encoder(features)[0]

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        return self.decoder(self.results(inputs))
