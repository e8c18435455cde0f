"""What a joint Gaussian expects of hidden cells: the start from which the denoiser learns."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hetmix._utils import FloatMatrix, IntVector
from hetmix.impute import conditioned


@dataclass(frozen=True)
class LinearStart:
    """The Gaussian is over the coordinates at `places`, which are known where their `flags` are set.

    `precisions` has its inverse covariance, and in training also that without each fold: a network
    that learned from predictions of the rows that made them would trust them too far. `readout`
    maps the coordinates to the network's outputs.
    """

    places: IntVector
    flags: IntVector
    precisions: tuple[FloatMatrix, ...]
    readout: FloatMatrix

    def completed(self, visible: Tensor, folds: Tensor | None = None) -> Tensor:
        """The rows with their hidden coordinates at the conditional mean."""
        rows = visible.cpu().numpy().copy()
        x, is_unknown = rows[:, self.places].astype(np.float64), rows[:, self.flags] == 0
        choices = np.zeros(len(x), int) if folds is None else folds.cpu().numpy() + 1
        for choice in np.unique(choices):
            own = choices == choice
            x[own] = conditioned(x[own], is_unknown[own], self.precisions[choice])
        rows[:, self.places] = x
        return torch.from_numpy(rows).to(visible)
