"""Mix a network's outputs with an additive model's, in the shares that held-out rows favour."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from hetmix._table import Layout, Table, rows_of
from hetmix._utils import FloatMatrix, silenced
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.nn._examples import SET_ASIDE, Examples
from hetmix.nn._loop import Epoch, Loss

# The grid on which the additive model's share is chosen.
_SHARES = np.linspace(0, 1, 21)
# The standard deviation of the Gaussian prior on the share, which is centred on a half.
_PRIOR_SD = 0.15


@dataclass(frozen=True)
class Blend:
    """A weighted mean of a network's outputs and an additive `model`'s, which gets `share`."""

    model: Any
    share: float

    @classmethod
    def of(
        cls, layout: Layout, examples: Examples, best: Epoch, loss: Loss, seed: int
    ) -> tuple["Blend | None", Epoch]:
        """Fit the additive model, and return the blend with the updated best epoch.

        The blend is None if the additive model gets no share. The epoch holds the rows that both
        models held out, and their blended outputs.
        """
        targets: Any = examples.targets
        has_classes = targets.dtype.kind != "f"
        training = np.flatnonzero(examples.folds != SET_ASIDE)
        if has_classes and len(np.unique(targets[training])) < max(best.outputs.shape[1], 2):
            return None, best
        model: Any = (OccurrenceClassifier if has_classes else OccurrenceRegressor)(
            tol=1e-4, random_state=seed
        )
        y = targets[training]
        if examples.outcome is not None:
            y = replace(examples.outcome, values=y)
        # The targets are codes or standardised numbers, of which the user's schema says nothing.
        unset: dict[str, Any] = {
            "target": None,
            "positive_class": None,
            "exposure": None,
            "missing": (),
        }
        schema = replace(layout.schema, task=None if has_classes else "regression", **unset)
        table = replace(examples.table, weights=examples.weights).take(training)
        with silenced():
            held_out = model._fit(rows_of(replace(layout, schema=schema), table), y, None)
        scores = np.full((len(targets), best.outputs.shape[1]), np.nan)
        if len(training) < len(targets):
            scores[best.rows] = model._scores(examples.table.take(best.rows))
        else:
            scores[held_out.rows] = held_out.scores()
        is_tested = ~np.isnan(scores[best.rows, 0])
        if not is_tested.any():
            return None, best
        rows = best.rows[is_tested]
        outputs = best.outputs[is_tested]
        mixed = outputs + _SHARES[:, None, None] * (scores[rows] - outputs)
        weights = examples.weights[rows]
        row_losses = loss(torch.from_numpy(mixed), torch.from_numpy(targets[rows])).numpy()
        mean_losses = row_losses @ weights / weights.sum()
        effective_n_rows = weights.sum() ** 2 / (weights @ weights)
        costs = effective_n_rows * (
            mean_losses if has_classes else np.log(mean_losses + 1e-300) / 2
        )
        chosen = int(np.argmin(costs + ((_SHARES - 0.5) / _PRIOR_SD) ** 2 / 2))
        blend = cls(model, float(_SHARES[chosen])) if chosen else None
        return blend, replace(best, rows=rows, outputs=mixed[chosen])

    def __call__(self, table: Table, outputs: FloatMatrix) -> FloatMatrix:
        return np.asarray(outputs + self.share * (self.model._scores(table) - outputs))
