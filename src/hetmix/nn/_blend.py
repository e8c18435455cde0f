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

_SHARES = np.linspace(0, 1, 21)
# The prior on the share is centred on a half, with this standard deviation.
_DOUBT = 0.15


@dataclass(frozen=True)
class Blend:
    """`share` of the outputs come from the additive `model`."""

    model: Any
    share: float

    @classmethod
    def of(
        cls, layout: Layout, examples: Examples, best: Epoch, loss: Loss, seed: int
    ) -> tuple["Blend | None", Epoch]:
        """With it comes the epoch, as the rows that neither model saw and their mixed outputs."""
        targets: Any = examples.targets
        has_classes = targets.dtype.kind != "f"
        own = np.flatnonzero(examples.folds != SET_ASIDE)
        if has_classes and len(np.unique(targets[own])) < max(best.outputs.shape[1], 2):
            return None, best
        model: Any = (OccurrenceClassifier if has_classes else OccurrenceRegressor)(
            tol=1e-4, random_state=seed
        )
        model._gives_intervals = False
        # The targets are codes or standardised numbers, of which the user's schema says nothing.
        unset: dict[str, Any] = {"target": None, "positive_class": None, "missing": ()}
        schema = replace(layout.schema, task=None if has_classes else "regression", **unset)
        table = replace(examples.table, weights=examples.weights).take(own)
        with silenced():
            held = model._fit(rows_of(replace(layout, schema=schema), table), targets[own], None)
        scores = np.full((len(targets), best.outputs.shape[1]), np.nan)
        if len(own) < len(targets):
            scores[best.rows] = model._scores(examples.table.take(best.rows))
        else:
            scores[held.rows] = held.scores()
        is_tested = ~np.isnan(scores[best.rows, 0])
        if not is_tested.any():
            return None, best
        rows = best.rows[is_tested]
        outputs = best.outputs[is_tested]
        mixed = outputs + _SHARES[:, None, None] * (scores[rows] - outputs)
        weights = examples.weights[rows]
        means = (
            loss(torch.from_numpy(mixed), torch.from_numpy(targets[rows])).numpy()
            @ weights
            / weights.sum()
        )
        n_rows = weights.sum() ** 2 / (weights @ weights)
        costs = n_rows * (means if has_classes else np.log(means + 1e-300) / 2)
        at = int(np.argmin(costs + ((_SHARES - 0.5) / _DOUBT) ** 2 / 2))
        blend = cls(model, float(_SHARES[at])) if at else None
        return blend, replace(best, rows=rows, outputs=mixed[at])

    def __call__(self, table: Table, outputs: FloatMatrix) -> FloatMatrix:
        return np.asarray(outputs + self.share * (self.model._scores(table) - outputs))
