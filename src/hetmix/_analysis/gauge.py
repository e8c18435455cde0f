"""The figure in which a report gives each kind of target: a share, a mean, a rate or a risk."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from hetmix._evaluation import observed_risk, risks_by
from hetmix._table import OrdinalOutcome, Study, Table, until_first_event
from hetmix._utils import FloatMatrix, FloatVector

# Probabilities and rates are kept this far from their limits, so that their logs are finite.
_MARGIN = 1e-12


@dataclass(frozen=True)
class Gauge:
    """How the target of some rows is summed up, in one figure or in one for each of the `labels`.

    A "share" is that of the rows in a class, and a "share from" that in a class or any higher one.
    `members` has a column for each label, which marks the classes that count. A "rate" is a total
    over the total exposure, and a "risk" the cumulative incidence by the `horizon`.
    """

    kind: Literal["share", "share from", "mean", "rate", "risk"]
    labels: tuple[str, ...] = ("",)
    members: FloatMatrix | None = None
    horizon: float = np.nan
    has_log_link: bool = False

    @classmethod
    def of(cls, study: Study, horizon: float | None, *, has_log_link: bool) -> "Gauge":
        """A rating is cut where it halves the rows best. The default horizon is the median time."""
        outcome = study.outcome
        if outcome.is_censored:
            times = outcome.values["time"]
            median = float(f"{np.median(times):.2g}")
            return cls("risk", horizon=min(horizon or median, times.max()))
        if outcome.is_numeric:
            return cls("mean" if outcome.exposure is None else "rate", has_log_link=has_log_link)
        labels = tuple(map(str, outcome.classes))
        if isinstance(outcome, OrdinalOutcome):
            is_from = 1.0 * (outcome.ranks[:, None] >= outcome.ranks)
            from_half = np.abs(outcome.average(study.weights) @ is_from - 0.5)
            cut = int(np.where(outcome.ranks > 0, from_half, np.inf).argmin())
            is_highest = outcome.ranks[cut] == outcome.ranks.max()
            return cls("share" if is_highest else "share from", (labels[cut],), is_from[:, [cut]])
        members = np.eye(len(labels))
        if outcome.is_binary:
            return cls("share", (labels[outcome.positive],), members[:, [outcome.positive]])
        return cls("share", labels, members)

    @property
    def is_probability(self) -> bool:
        return self.kind not in ("mean", "rate")

    def sizes(self, study: Study) -> FloatVector:
        """How much each row counts in a figure: its weight, times any exposure."""
        exposure = study.outcome.exposure
        return study.weights if exposure is None else np.asarray(study.weights * exposure)

    def observed(self, study: Study) -> FloatVector:
        """The figures of these rows. A risk is NaN if their follow-up ends before the horizon."""
        if self.kind != "risk":
            average = study.outcome.average(study.weights)
            return average if self.members is None else average @ self.members
        is_first = until_first_event(study.outcome.values, study.units)
        y = study.outcome.values[is_first]
        last = y["time"].argmax()
        if y["time"][last] < self.horizon and not y["event"][last]:
            return np.array([np.nan])
        return np.array([observed_risk(y, self.horizon, study.weights[is_first])])

    def predicted(self, model: Any, table: Table) -> FloatMatrix:
        """Each row's predicted figures."""
        if self.kind == "risk":
            return np.asarray(risks_by(model, table, [self.horizon]))
        if self.members is not None:
            return np.asarray(model.predict_proba(table) @ self.members)
        exposure = table.exposure if self.kind == "rate" else 1.0
        return np.asarray(model.predict(table) / exposure)[:, None]

    def shifted(self, figures: FloatMatrix, effects: FloatMatrix) -> FloatMatrix:
        """The figures with `effects` added on the model's scale. The last axis is of labels."""
        if not self.is_probability:
            return np.asarray(figures * np.exp(effects) if self.has_log_link else figures + effects)
        figures = figures.clip(_MARGIN, 1 - _MARGIN)
        if self.kind == "risk":
            return np.asarray(-np.expm1(np.log1p(-figures) * np.exp(effects)))
        # The effects of several classes sum to zero, so the others fall as one rises.
        n_labels = len(self.labels)
        against_others = effects * n_labels / max(n_labels - 1, 1)
        return np.asarray(special.expit(special.logit(figures) + against_others))
