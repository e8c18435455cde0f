"""A trained network as plain values, which a model file can hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hetmix._table import Table
from hetmix._utils import FloatMatrix, spans
from hetmix.nn._devices import CPU, find_device, isolated, on_cpu
from hetmix.nn._modules.attention import FTNetwork, TabNetwork
from hetmix.nn._modules.denoiser import Denoiser
from hetmix.nn._modules.mlp import GatedMLP, PlainMLP
from hetmix.nn._modules.network import Network
from hetmix.nn._modules.reconstruction import Autoencoder

# Model files hold these names, the classes' arguments and the names of their weights.
_NETWORKS: dict[str, Callable[..., Network]] = {
    "autoencoder": Autoencoder,
    "denoiser": Denoiser,
    "ft_transformer": FTNetwork,
    "gated": GatedMLP,
    "plain": PlainMLP,
    "tab_transformer": TabNetwork,
}
# The batch size in prediction, to bound memory.
_BATCH_ROWS = 512


@dataclass(frozen=True)
class Design:
    """A kind of network, and the arguments of its class."""

    kind: str
    arguments: dict[str, Any]

    def build(self) -> Network:
        return _NETWORKS[self.kind](**self.arguments)


@dataclass(frozen=True)
class Trained:
    """A network's design and its trained weights, as NumPy arrays."""

    design: Design
    weights: dict[str, Any]

    def network(self) -> Network:
        """Rebuild the network for prediction, in double precision.

        In single precision, a row's result would vary with the size of its batch.
        """
        with isolated(0):
            network = self.design.build()
        network.load_state_dict(
            {name: torch.tensor(v, device=CPU) for name, v in self.weights.items()}
        )
        return network.double().eval().requires_grad_(False)

    def results(self, table: Table, device: Any) -> FloatMatrix:
        """The network's results for each row, computed on the CPU if `device` is absent."""
        where = find_device(device) or CPU
        network = self.network().to(where)
        parts = []
        for rows in spans(table.n_rows, _BATCH_ROWS) or [slice(0)]:
            inputs = torch.from_numpy(network.space.transform(table.take(rows))).to(where)
            with on_cpu(), torch.autocast(where.type, enabled=False):
                parts.append(network.results(inputs).cpu().numpy())
        return np.concatenate(parts)
