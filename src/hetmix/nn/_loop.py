"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from hetmix._utils import FloatMatrix, HetmixError, IntVector, count, spans, stage, warn
from hetmix.nn._examples import N_FOLDS, DeviceExamples, Examples
from hetmix.nn._modules.network import Network

# From outputs of shape (n_members, n_rows, d_out) and the rows' targets, to (n_members, n_rows).
Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]

# Rows passed to `Network.start`, for its data-dependent initialisation.
_START_ROWS = 4096
# The batch size in validation, to bound memory.
_VALIDATION_ROWS = 512
# A smaller fall of the validation loss does not count as progress.
_TOLERANCE = 1e-4


class DivergedError(HetmixError):
    """No epoch had a finite loss."""


@dataclass(frozen=True)
class Schedule:
    """The checked training parameters.

    `deadline` is on the clock of `time.monotonic`.
    """

    learning_rate: float
    weight_decay: float
    batch_size: int | str
    max_iter: int
    n_iter_no_change: int
    deadline: float
    device: torch.device
    seed: int

    def n_batches(self, n_rows: int) -> int:
        """The number of batches in an epoch. They are of equal size, so none has a single row."""
        if isinstance(self.batch_size, str):
            return math.ceil(n_rows / min(max(n_rows / 16, 32), 512))
        return math.ceil(n_rows / self.batch_size)


@dataclass(frozen=True)
class Epoch:
    """The weights after an epoch, and their outputs on held-out `rows`."""

    loss: float
    weights: dict[str, Any]
    rows: IntVector
    outputs: FloatMatrix


def train(
    network: Network, examples: Examples, loss: Loss, baseline: FloatMatrix, schedule: Schedule
) -> tuple[Epoch, list[float]]:
    """The epoch of the least validation loss, and that loss at every epoch."""
    random = np.random.default_rng(schedule.seed)
    batches = DeviceExamples(examples, network.space, schedule.device)
    training = examples.training(network.n_members)
    held_out = examples.held_out(network.n_members)
    sample = batches.take(random.permutation(training)[:_START_ROWS])[0]
    network.to(schedule.device).start(sample, torch.tensor(baseline).to(sample))
    learner = _Learner(network, loss, schedule, len(training))
    best = None
    losses = []
    last_improved_loss = math.inf
    last_improved_epoch = 0
    with stage("Training", schedule.max_iter) as advance:
        for epoch in range(1, schedule.max_iter + 1):
            for rows in np.array_split(random.permutation(training), learner.n_batches):
                learner.step(*batches.take(rows))
                is_late = time.monotonic() >= schedule.deadline
                if is_late:
                    break
            validation_loss, outputs = _validate(learner.kept, batches, held_out, loss)
            losses.append(validation_loss)
            advance()
            if not math.isfinite(validation_loss):
                break
            if best is None or validation_loss < best.loss:
                weights = {k: v.cpu().numpy().copy() for k, v in learner.kept.state_dict().items()}
                best = Epoch(
                    validation_loss, weights, np.concatenate([r for _, r in held_out]), outputs
                )
            if validation_loss < last_improved_loss - _TOLERANCE:
                last_improved_loss = validation_loss
                last_improved_epoch = epoch
            if epoch - last_improved_epoch >= schedule.n_iter_no_change:
                return best, losses
            if is_late:
                break
    if best is None:
        raise DivergedError("Training diverged in its first epoch. Lower learning_rate.")
    _warn_of_stop(losses, is_late)
    return best, losses


class _Learner:
    """A network with its optimiser.

    `kept` is the network to validate and save: a moving average of the weights, if the network
    `is_averaged`.
    """

    def __init__(self, network: Network, loss: Loss, schedule: Schedule, n_rows: int) -> None:
        self.n_batches = schedule.n_batches(n_rows)
        self.kept = copy.deepcopy(network) if network.is_averaged else network
        self._network = network
        self._loss = loss
        self._n_rows = n_rows
        self._n_steps = 0
        groups = network.parameter_groups(schedule.learning_rate, schedule.weight_decay)
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        rate_at = partial(network.rate_at, n_batches=self.n_batches)
        self._rates = torch.optim.lr_scheduler.LambdaLR(self._optimiser, rate_at)
        self._held_out_folds = (
            torch.arange(network.n_members, device=schedule.device)[:, None] % N_FOLDS
        )
        self._means = [values.detach() for values in self.kept.parameters()]
        self._latest = [values.detach() for values in network.parameters()]

    def step(self, inputs: Tensor, targets: Tensor, weights: Tensor, folds: Tensor) -> None:
        if not self._network.training:
            self._network.train()
        outputs = self._network.learning(inputs, folds)
        losses = self._loss(outputs, targets) * weights * (folds != self._held_out_folds)
        self._optimiser.zero_grad()
        (losses.sum() / len(inputs) + self._network.penalty(self._n_rows)).backward()
        self._optimiser.step()
        self._rates.step()
        if self.kept is not self._network:
            # The averaging window starts short, so the random initial weights soon drop out.
            share = 1 / min(self.kept.n_averaged_epochs * self.n_batches, 1 + self._n_steps / 4)
            for mean, latest in zip(self._means, self._latest, strict=True):
                mean.lerp_(latest, share)
        self._n_steps += 1


@torch.no_grad()
def _validate(
    network: Network, batches: DeviceExamples, held_out: list[tuple[slice, IntVector]], loss: Loss
) -> tuple[float, FloatMatrix]:
    """The weighted mean loss and the outputs, each row's from the members that never saw it."""
    network.eval()
    total = 0.0
    weight = 0.0
    parts = []
    for members, rows in held_out:
        for span in spans(len(rows), _VALIDATION_ROWS):
            inputs, targets, weights, folds = batches.take(rows[span])
            outputs = network.learning(inputs, folds, members).mean(0, keepdim=True)
            total += float(loss(outputs, targets)[0] @ weights)
            weight += float(weights.sum())
            if targets is not inputs:  # a reconstruction is as large as the table
                parts.append(outputs[0].cpu().numpy())
    return total / weight, np.concatenate(parts, dtype=np.float64) if parts else np.zeros((0, 0))


def _warn_of_stop(losses: list[float], is_late: bool) -> None:
    epochs = count(len(losses), "epoch")
    if not math.isfinite(losses[-1]):
        warn(f"Training diverged after {epochs}, so an earlier one is kept. Lower learning_rate.")
    elif is_late:
        warn(f"Training reached time_limit within {epochs}, before it had converged.")
    else:
        warn(
            f"Training did not converge in {epochs}, so the model may be weaker than it could be. "
            "In Python, a higher max_iter lets it go on."
        )
