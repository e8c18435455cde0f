"""Training rows as tensors, and which of them each member may learn from."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hetmix._space import Space
from hetmix._table import NoOutcome, Outcome, Study, Table
from hetmix._utils import FloatVector, HetmixError, IntVector, spans

N_FOLDS = 10
# The fold number of the user's validation rows, or the latest. All other rows are then in fold
# N_FOLDS, which no member holds out.
SET_ASIDE = -1
# A memory bound: larger inputs are not cached, but encoded again for each batch.
_MAX_KEPT_BYTES = 2**30
# Rows encoded at a time, to bound memory.
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Examples:
    """The training rows of an ensemble, with their targets, weights and folds.

    Member m learns from all rows but those of fold m % N_FOLDS, and is validated on those.

    If some rows are SET_ASIDE, all members are validated on them instead. Without `targets`, a
    row's target is its own input. `outcome` says what kind of values the targets are, if they are
    ranks, or rates under a log link.
    """

    table: Table
    targets: FloatVector | None
    weights: FloatVector
    folds: IntVector
    outcome: Outcome | None = None

    def held_out(self, n_members: int) -> list[tuple[slice, IntVector]]:
        """Pairs of a slice of ensemble members and the rows that validate them."""
        rows = np.flatnonzero(self.folds == SET_ASIDE)
        if rows.size:
            return [(slice(None), rows)]
        folds = range(min(n_members, self.folds.max() + 1))
        return [(slice(f, None, N_FOLDS), np.flatnonzero(self.folds == f)) for f in folds]

    def training(self, n_members: int) -> IntVector:
        """The rows from which some member learns."""
        return np.flatnonzero(self.folds > (0 if n_members == 1 else SET_ASIDE))


def in_folds(table: Table, outcome: Outcome | None, seed: int) -> IntVector:
    """Each row's fold number, keeping groups together. With a time, the last rows validate."""
    study = Study(table, outcome or NoOutcome())
    if table.times is not None and outcome is not None:
        train, test = study.splits(N_FOLDS // 2, seed)[0]
        # A unit that spans both sides would have to be left out, so such rows get whole folds.
        if len(train) + len(test) >= np.count_nonzero(~np.isnan(table.times)):
            return np.where(np.isin(np.arange(table.n_rows), test), SET_ASIDE, N_FOLDS)
    folds = study.fold_numbers(N_FOLDS, seed)
    if folds.max() == 0:
        raise HetmixError(
            "A network holds out some rows to know when to stop, and keeps each group together, "
            "but there is one group only. Remove the schema's group."
        )
    return folds


class DeviceExamples:
    """The examples as tensors on the training device, from which batches are taken."""

    def __init__(self, examples: Examples, space: Space, device: torch.device) -> None:
        self._examples = examples
        self._space = space
        self._device = device
        self._weights = torch.tensor(examples.weights, dtype=torch.float32, device=device)
        self._folds = torch.tensor(examples.folds, device=device)
        self._targets = self._inputs = None
        targets = examples.targets
        if targets is not None:
            dtype = torch.float32 if targets.dtype.kind == "f" else torch.int64
            self._targets = torch.tensor(targets, dtype=dtype, device=device)
        if 4 * examples.table.n_rows * space.width <= _MAX_KEPT_BYTES:
            self._inputs = torch.empty(examples.table.n_rows, space.width, device=device)
            for rows in spans(examples.table.n_rows, _CHUNK_ROWS):
                self._inputs[rows] = self._encode(rows)

    def take(self, rows: IntVector) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Some rows' inputs, targets, weights and folds."""
        index = torch.from_numpy(rows).to(self._device)
        inputs = self._encode(rows) if self._inputs is None else self._inputs.index_select(0, index)
        targets = inputs if self._targets is None else self._targets[index]
        return inputs, targets, self._weights[index], self._folds[index]

    def _encode(self, rows: slice | IntVector) -> Tensor:
        coordinates = self._space.transform(self._examples.table.take(rows))
        return torch.from_numpy(coordinates).to(self._device, torch.float32)
