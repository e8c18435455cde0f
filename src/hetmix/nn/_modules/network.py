"""What the training loop asks of a network, and the layers that several share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from hetmix._space import Space

ALL = slice(None)


class Network(nn.Module):
    """One or more members that read the coordinates in `space`.

    `forward` gives shape (n_members, n_rows, d_out), for all members or for a slice of them.
    """

    # Whether to keep a running mean of the weights, in place of their last values.
    is_averaged: ClassVar[bool] = True
    # The window of that running mean, in epochs.
    n_averaged_epochs = 2

    space: Space
    # Only for a network whose loss follows from its inputs.
    loss: Any
    n_members = 1

    def start(self, sample: Tensor, baseline: Tensor) -> None:
        """Adapt the starting weights to some training rows, and to the best constant output."""

    def parameter_groups(self, learning_rate: float, weight_decay: float) -> list[dict[str, Any]]:
        """The optimiser's groups. Only the layers' matrices decay."""
        groups: dict[bool, list[Tensor]] = {True: [], False: []}
        for name, values in self.named_parameters():
            groups["weight" in name and values.ndim > 1].append(values)
        return [
            {"params": members, "lr": learning_rate, "weight_decay": weight_decay * decays}
            for decays, members in groups.items()
        ]

    def rate_at(self, n_steps: int, n_batches: int) -> float:
        """The share of the learning rate that is left after so many steps."""
        return 1.0

    def penalty(self, n_rows: int) -> Tensor | float:
        """The regularisation term, which is added to the sum of the members' mean losses."""
        return 0.0

    def learning(self, inputs: Tensor, folds: Tensor, members: slice = ALL) -> Tensor:
        """The outputs in training and validation, where a network may need each row's fold."""
        return self(inputs, members)

    def results(self, inputs: Tensor) -> Tensor:
        """The fitted model's output for these rows: by default, the mean over the members."""
        return self(inputs).mean(0)

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        raise NotImplementedError


class Perceptrons(nn.Module):
    """Several ReLU networks of one shape, run as one batched product per layer."""

    def __init__(self, widths: Sequence[int], dropout: float, n_members: int = 1) -> None:
        super().__init__()
        self.dropout = dropout
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for d_in, d_out in pairwise(widths):
            bound = d_in**-0.5  # as torch.nn.Linear starts
            self.weights.append(torch.empty(n_members, d_in, d_out).uniform_(-bound, bound))
            self.biases.append(torch.empty(n_members, 1, d_out).uniform_(-bound, bound))

    def forward(self, inputs: Tensor, members: slice = ALL) -> Tensor:
        """(n_rows, d_in) to (n_members, n_rows, d_out)."""
        weight = of_members(self.weights[0], members)
        return self.finish(inputs.expand(len(weight), -1, -1).bmm(weight), members)

    def finish(self, products: Tensor, members: slice) -> Tensor:
        """The outputs, given the inputs' products with the first weights."""
        hidden = products + of_members(self.biases[0], members)
        for depth in range(1, len(self.weights)):
            weight, bias = (of_members(v[depth], members) for v in (self.weights, self.biases))
            hidden = torch.baddbmm(bias, self._activate(hidden), weight)
        return hidden

    def _activate(self, hidden: Tensor) -> Tensor:
        hidden = hidden.relu_()
        if not self.training or self.dropout == 0:
            return hidden
        # The members are independent, so they lose nothing by sharing a mask, and on a CPU the
        # random numbers would otherwise cost as much as the products.
        return hidden * functional.dropout(torch.ones_like(hidden[0]), self.dropout)


def of_members(values: Tensor, members: slice) -> Tensor:
    """The slice of a parameter that belongs to these ensemble members."""
    # Even a slice of everything would copy the gradient.
    return values if members == ALL else values[members]
