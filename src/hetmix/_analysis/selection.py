"""The report's section on the selected columns and what they predict."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._analysis.effect_charts import effect_figures, effects_table, shareable_effects
from hetmix._analysis.labelled import Labelled
from hetmix._analysis.prediction import HeldOut
from hetmix._analysis.privacy import has_enough_people
from hetmix._report import (
    Figure,
    Heading,
    KeyFigures,
    Listing,
    Note,
    Panels,
    Paragraph,
    Part,
    Section,
    percent,
)
from hetmix._table import people_of
from hetmix._utils import FloatVector, count, quote, warn
from hetmix.select import StructureSelector

_MAX_LISTED = 20
_THRESHOLDS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
_SIZE = (3.0, 2.5)
# By the share of the way from chance to a perfect score.
_HOW_WELL = (
    (0.97, "almost perfectly"),
    (0.65, "well"),
    (0.3, "moderately well"),
    (-np.inf, "only weakly"),
)


def representative_section(selector: StructureSelector) -> Section:
    """Without a target."""
    chosen = selector.evidence_.loc[selector.order_, ["frequency"]].reset_index()
    shown = {
        "Selected, best first": chosen["column"],
        "Chosen in resamples": chosen["frequency"].map(percent),
    }
    parts: list[Part] = [Paragraph("No column was selected.")]
    if len(chosen):
        parts = [
            Paragraph("These columns best reproduce what all the columns share."),
            Listing("selection", chosen, pd.DataFrame(shown)[:_MAX_LISTED]),
        ]
    parts.append(
        Note(
            f"{_more(len(chosen))}{selector.stop_reason_} A column that is left out "
            "may only repeat a chosen one."
        )
    )
    return Section("selection", "The columns that say most", [], parts)


@dataclass(frozen=True)
class Prediction:
    """The `selected` columns are `n_features` features. `data` may be a sample of `n_labelled`."""

    data: Labelled
    selector: StructureSelector
    selected: list[str]
    n_features: int
    found: HeldOut
    model: Any
    n_labelled: int

    def figures(self) -> dict[str, Any]:
        """Those for `summary.json`."""
        data, found, scores = self.data, self.found, self.found.scores[:, -1]
        by_count = dict(zip(map(str, found.counts), found.scores.mean(0).tolist(), strict=False))
        by_count[str(self.n_features)] = float(scores.mean())
        del by_count["0"]
        figures = {
            **{"metric": data.outcome.metric_key, "score": float(scores.mean())},
            **{"sd": float(scores.std(ddof=1)), "chance": data.outcome.chance},
            **{"n_rows": data.table.n_rows, "n_folds": len(scores), "n_capped": data.n_capped},
            "score_by_count": by_count if self.selected else {},
            "interactions": list(map(list, self.model.interactions_)) if self.selected else [],
        }
        if data.outcome.is_binary:
            y, weights, risks = data.y, data.table.row_weights(), found.predicted[-1][:, 1]
            areas = [average_precision(y[f], risks[f], weights[f]) for f in found.folds]
            figures["pr_auc"] = float(np.mean(areas))
            figures["pr_auc_chance"] = float(np.average(y, weights=data.table.weights))
        return figures

    def section(self, figures: dict[str, Any]) -> Section:
        outcome, name = self.data.outcome, self.data.target.name
        spread = f" ± {figures['sd']:.2f}" if figures["sd"] >= 0.005 else ""
        tiles = [
            (f"{figures['score']:z.2f}{spread}", f"held-out {outcome.metric}"),
            (f"{outcome.chance:.2f}", f"{outcome.metric} by chance"),
        ]
        if outcome.is_binary:
            tiles.append((f"{figures['pr_auc']:.2f}", "held-out PR-AUC"))
            tiles.append((f"{figures['pr_auc_chance']:.2f}", "PR-AUC by chance"))
        parts: list[Part] = [KeyFigures(tiles), *self._columns()]
        if self.selected:
            parts += [*self._checks(), *self._effects()]
        return Section(
            "selection", f"What predicts {name}", self._findings(figures), parts, self._method()
        )

    def _findings(self, figures: dict[str, Any]) -> list[str]:
        outcome, name = self.data.outcome, quote(self.data.target.name)
        if not self.selected:
            warn(f"The columns predict {name} no better than chance.")
            return [f"No column tells more about {name} than chance would."]
        if figures["score"] - outcome.chance <= 2 * figures["sd"] / np.sqrt(figures["n_folds"]):
            warn(f"The selected columns go with {name}, but barely predict it.")
        reach = (figures["score"] - outcome.chance) / (1 - outcome.chance)
        how = next(words for least, words in _HOW_WELL if reach >= least)
        chief = list(map(quote, self.selected[:3]))
        chief_columns = " and ".join(filter(None, [", ".join(chief[:-1]), chief[-1]]))
        spread = f" (give or take {figures['sd']:.2f})" if figures["sd"] >= 0.005 else ""
        found = [
            f"{name} can be predicted {how}, {'chiefly ' * (len(self.selected) > 3)}"
            f"from {chief_columns}.",
            f"On held-out rows the {outcome.metric} is {figures['score']:z.2f}{spread}, where "
            f"guessing gives {outcome.chance:g}.",
        ]
        for first, second in self.model.interactions_[: self._n_telling_pairs()]:
            found.append(f"The effect of {quote(first)} depends on {quote(second)}.")
        return found

    def _n_telling_pairs(self) -> int:
        """The largest pair is told of if the pairs make a visible difference to the score."""
        means = self.found.scores.mean(0)
        return int(means[-1] - means[self.found.counts.index(self.n_features)] >= 0.005)

    def _columns(self) -> list[Part]:
        if not self.selected:
            return [Paragraph("No column was selected."), Note(self.selector.stop_reason_)]
        evidence = self.selector.evidence_.loc[self.selected].reset_index()
        values = evidence[["column", "q_value"]].assign(
            **{key: evidence[key].map(", ".join) for key in ("stand_ins", "together_with")}
        )
        shown = {
            "Selected, best first": values["column"],
            "q-value": [f"{q:.3f}" if q >= 0.001 else "<0.001" for q in values["q_value"]],
            "Stand-ins": [
                ", ".join(names[:4]) + ", …" * (len(names) > 4) for names in evidence["stand_ins"]
            ],
            "Together with": values["together_with"],
        }
        table = pd.DataFrame({key: cells for key, cells in shown.items() if any(cells)})
        note = (
            "A q-value is the expected share of chance findings among the columns that are at "
            "least as sure, each given the others."
        )
        if "Stand-ins" in table:
            note += " The data cannot tell a column from its stand-ins: any of them may be the one."
        reason = self.selector.stop_reason_
        if len(self.selected) > len(self.selector.order_):
            reason = "Some are too weak to tell from chance alone, but held-out rows bear them out."
        return [
            Listing("selection", values, table[:_MAX_LISTED]),
            Note(f"{_more(len(values))}{note} {reason}"),
        ]

    def _checks(self) -> list[Part]:
        data, found, weights = self.data, self.found, self.data.table.row_weights()
        by_count = pd.DataFrame(
            {
                "n_columns": [*found.counts, self.n_features],
                "metric": data.outcome.metric,
                "score": found.scores.mean(0),
                "sd": found.scores.std(0, ddof=1),
                "is_predictor": np.arange(len(found.counts) + 1) == len(found.counts),
            }
        )
        caption = "The diamond is the predictor, with any pairs. The dashed line is chance."
        figures = [
            Figure(
                "Score by number of columns", partial(plot.score_by_count, by_count), caption, _SIZE
            )
        ]
        parts: list[Part] = [Listing("score_by_count", by_count, None)]
        if not data.outcome.is_censored:
            groups = plot.calibration_table(
                found.predicted[-1], data.y, weights, people_of(data.table)
            )
            caption = (
                "Held-out rows in groups of equal size. On the dashed line, predictions mean "
                "what they say."
            )
            figures.append(Figure("Calibration", partial(plot.calibration, groups), caption, _SIZE))
            parts.append(Listing("calibration", groups, None))
        parts.append(Panels(figures))
        if data.outcome.is_binary and len(values := _thresholds(data, found.predicted[-1][:, 1])):
            headings = ["Probability from", "Rows flagged", "Precision", "Recall"]
            event = f"{data.target.name} is {data.outcome.classes[1]}"
            parts += [
                Listing(
                    "thresholds",
                    values,
                    values.map(percent).set_axis(headings, axis=1),
                    "Where to draw the line",
                ),
                Note(
                    f"Precision is the share of the flagged rows in which {event}. Recall is "
                    "the share of all such rows that are flagged. Both count held-out rows."
                ),
            ]
        return parts

    def _effects(self) -> list[Part]:
        data = self.data
        frames = shareable_effects(self.model, data.table, data.layout.schema.group)
        if not (figures := effect_figures(frames, self._n_telling_pairs())):
            return []
        note = (
            f"What a value adds to {data.outcome.effect_scale(data.target.name)}, with the other "
            "columns held fixed; 0 is the average. All panels share one scale. They show "
            "association, not cause."
        )
        if self._n_telling_pairs():
            note += " A pair's panel comes on top of its two columns' own."
        parts: list[Part] = [Heading("The largest effects"), Note(note), Panels(figures)]
        if any("value" in frame for frame in frames.values()):
            parts.append(Listing("effects", effects_table(frames), None))
        return parts

    def _method(self) -> list[str]:
        data, group = self.data, self.data.layout.schema.group
        rows = count(data.table.n_rows, "row")
        rows = f"a sample of {rows}" if data.table.n_rows < self.n_labelled else rows
        together = "" if group is None else f", with each {group} kept in one fold"
        capped = (
            f" The {count(data.n_capped, 'most extreme value')} of {data.target.name} would decide "
            "the score alone, so the model is fitted and scored with those capped. The saved "
            "predictor is fitted to the values as they are."
        )
        return [
            f"Columns were selected at a false discovery rate of 5%, and an additive model was "
            f"fitted to them. Its scores are the mean and standard deviation over "
            f"{len(self.found.folds)} folds of {rows}{together}. Each fold chose as many columns, "
            "and any pairs, without the rows that it is scored on." + capped * bool(data.n_capped)
        ]


def _more(n_selected: int) -> str:
    n_more = n_selected - _MAX_LISTED
    return f"tables/selection.csv has {count(n_more, 'more column')}. " if n_more > 0 else ""


def _thresholds(data: Labelled, risks: FloatVector) -> pd.DataFrame:
    """At up to five round probabilities, each of which flags other rows than the one before."""
    weights, lines = data.table.row_weights(), list[list[float]]()
    for threshold in _THRESHOLDS:
        flagged = weights * (risks >= threshold)
        share, hits = flagged.sum() / weights.sum(), flagged @ data.y
        # The difference between two lines tells of the rows between their thresholds.
        between = weights * (risks < threshold) * (risks >= (lines[-1][0] if lines else 0))
        if has_enough_people(data.table, flagged, between) and share < (
            lines[-1][1] if lines else 0.9
        ):
            lines.append([threshold, share, hits / flagged.sum(), hits / (weights @ data.y)])
    return pd.DataFrame(lines[-5:], columns=["threshold", "flagged", "precision", "recall"])


def average_precision(is_event: Any, risks: FloatVector, weights: FloatVector) -> float:
    place = np.unique(-risks, return_inverse=True)[1]
    events, every = np.bincount(place, weights * is_event), np.bincount(place, weights)
    return float(events @ (events.cumsum() / every.cumsum()) / events.sum())
