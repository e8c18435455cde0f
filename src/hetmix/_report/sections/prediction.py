"""What predicts the target, and how well."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import (
    Figure,
    Heading,
    KeyFigures,
    Listing,
    Note,
    Panels,
    Paragraph,
    Part,
    Section,
)
from hetmix._report.sections import later_rows
from hetmix._report.sections.effects import effect_figures, effects_table
from hetmix._report.sections.selection import MAX_LISTED, unlisted
from hetmix._utils import (
    count,
    format_p,
    format_percent,
    quote,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.prediction import Prediction

_SIZE = (3.0, 2.5)
_MAX_THRESHOLDS = 5
# A difference in the score below this does not show in two decimals.
_VISIBLE = 0.005
# The score on capped values is mentioned if it is higher by this much.
_NOTABLE = 0.05
# By the share of the way from chance to a perfect score.
_HOW_WELL = (
    (0.97, "almost perfectly"),
    (0.65, "well"),
    (0.3, "moderately well"),
    (-np.inf, "only weakly"),
)


def sections(result: Prediction) -> list[Section]:
    parts: list[Part] = [_key_figures(result)]
    if result.later is not None and result.selected:
        parts += later_rows.parts(result.later, result.study.outcome)
    parts += _columns(result)
    if result.selected:
        parts += [*_checks(result), *_thresholds(result), *_effects(result)]
    title = f"What predicts {result.schema.target}"
    return [Section("selection", title, _findings(result), parts, [_method(result)])]


def _key_figures(result: Prediction) -> KeyFigures:
    outcome = result.study.outcome
    spread = f" ± {result.sd:.2f}" if result.sd >= _VISIBLE else ""
    label = f"{outcome.metric} on later rows" if result.later else f"held-out {outcome.metric}"
    figures = [(f"{result.score:z.2f}{spread}", label)]
    if result.later is not None:
        figures.append((f"{result.later.same_period_score:z.2f}", "within the same period"))
    if result.later is not None and outcome.is_numeric:
        figures.append((f"{result.later.naive_score:z.2f}", "for a naive forecast"))
    else:
        figures.append((f"{outcome.chance:.2f}", f"{outcome.metric} by chance"))
    if outcome.is_binary:
        area, by_chance = result.precision_recall_areas()
        figures += [(f"{area:.2f}", "held-out PR-AUC"), (f"{by_chance:.2f}", "PR-AUC by chance")]
    if outcome.is_nonnegative:
        explained, ratio = result.rate_figures()
        figures.append((f"{explained:z.1%}", "of the deviance explained"))
        figures.append((f"{ratio:.0%}", "of the total predicted"))
    return KeyFigures(figures)


def _findings(result: Prediction) -> list[str]:
    outcome = result.study.outcome
    target = quote(result.schema.target)
    if not result.selected:
        return [f"No column tells more about {target} than chance would."]
    progress = (result.score - outcome.chance) / (1 - outcome.chance)
    how_well = next(words for least, words in _HOW_WELL if progress >= least)
    *leading, last = map(quote, result.evidence["column"][:3])
    columns = f"{', '.join(leading)} and {last}" if leading else last
    chiefly = "chiefly " if len(result.evidence) > 3 else ""
    spread = f" (give or take {result.sd:.2f})" if result.sd >= _VISIBLE else ""
    findings = [
        f"{target} can be predicted {how_well}, {chiefly}from {columns}.",
        f"On held-out rows the {outcome.metric} is {result.score:z.2f}{spread}, where guessing "
        f"gives {outcome.chance:g}.",
    ]
    if result.later is not None:
        findings[1] = later_rows.finding(result.later, outcome, f"{result.score:z.2f}{spread}")
        if result.score < max(result.later.naive_score, outcome.chance) + _VISIBLE:
            findings[0] = (
                f"{target} goes {chiefly}with {columns}, but later rows are predicted poorly."
            )
    if outcome.is_nonnegative:
        over = (
            ""
            if outcome.exposure is None
            else f", each a rate times {quote(result.schema.exposure)},"
        )
        ratio = result.rate_figures()[1]
        findings.append(f"The predictions{over} add up to {ratio:.0%} of the true total.")
    capped = result.capped
    if capped is not None and capped.score - result.score >= _NOTABLE:
        findings.append(
            f"The {count(capped.n_values, 'most extreme value')} of {target} weigh heavily on "
            f"that. With those capped, it would be {capped.score:z.2f}."
        )
    for first, second in result.interactions[: _n_pairs_shown(result)]:
        findings.append(f"The effect of {quote(first)} depends on {quote(second)}.")
    boosted = result.boosted
    if boosted is not None and boosted.is_clearly_better:
        findings.append(
            f"A readable model costs some accuracy here: boosted trees raise the {outcome.metric} "
            f"from {boosted.additive_score:z.2f} to {boosted.score:z.2f} in a quick check. "
            "`hetmix train --method ensemble` fits a model that uses them."
        )
    return findings


def _n_pairs_shown(result: Prediction) -> int:
    """The largest pair is shown if the pairs make a visible difference to the score."""
    return int(result.pair_gain >= _VISIBLE)


def _columns(result: Prediction) -> list[Part]:
    if not result.selected:
        return [Paragraph("No column was selected."), Note(result.stop_reason)]
    evidence = result.evidence
    lists = {key: evidence[key].map(", ".join) for key in ("stand_ins", "together_with")}
    values = evidence[["column", "q_value"]].assign(**lists)
    cells = {
        "Selected, best first": values["column"],
        "q-value": [format_p(q_value, is_bare=True) for q_value in values["q_value"]],
        "Stand-ins": [
            ", ".join(names[:4]) + ", …" * (len(names) > 4) for names in evidence["stand_ins"]
        ],
        "Together with": values["together_with"],
    }
    shown = pd.DataFrame({heading: column for heading, column in cells.items() if any(column)})
    note = (
        "A q-value is the expected share of chance findings among the columns that are at least as "
        "sure, each given the others."
    )
    if "Stand-ins" in shown:
        note += " The data cannot tell a column from its stand-ins: any of them may be the one."
    reason = result.stop_reason
    if len(result.evidence) > result.n_significant:
        reason = "Some are too weak to tell from chance alone, but held-out rows bear them out."
    return [
        Listing("selection", values, shown[:MAX_LISTED]),
        Note(f"{unlisted(len(values))}{note} {reason}"),
    ]


def _checks(result: Prediction) -> list[Part]:
    """The score by the number of columns, and the calibration."""
    counts = [*result.validation.counts, result.n_predictor_features]
    by_count = pd.DataFrame(
        {
            "n_columns": counts,
            "metric": result.study.outcome.metric,
            "score": result.validation.scores.mean(0),
            "sd": result.validation.scores.std(0, ddof=1),
            "is_predictor": np.arange(len(counts)) == len(counts) - 1,
        }
    )
    caption = "The diamond is the predictor, with any pairs. The dashed line is chance."
    draw = partial(plot.score_by_count, by_count)
    figures = [Figure("Score by number of columns", draw, caption, _SIZE)]
    tables: list[Part] = [Listing("score_by_count", by_count, None)]
    if result.calibration is not None:
        caption = (
            "Held-out rows in groups of equal size. On the dashed line, predictions mean what they "
            "say."
        )
        draw = partial(plot.calibration, result.calibration)
        figures.append(Figure("Calibration", draw, caption, _SIZE))
        tables.append(Listing("calibration", result.calibration, None))
    return [*tables, Panels(figures)]


def _thresholds(result: Prediction) -> list[Part]:
    if result.thresholds is None or result.thresholds.empty:
        return []
    values = result.thresholds[-_MAX_THRESHOLDS:]
    headings = ["Probability from", "Rows flagged", "Precision", "Recall"]
    shown = values.map(format_percent).set_axis(headings, axis=1)
    event = f"{result.schema.target} is {result.study.outcome.classes[1]}"
    note = (
        f"Precision is the share of the flagged rows in which {event}. Recall is the share of all "
        "such rows that are flagged. Both count held-out rows."
    )
    return [Listing("thresholds", values, shown, "Where to draw the line"), Note(note)]


def _effects(result: Prediction) -> list[Part]:
    n_pairs = _n_pairs_shown(result)
    figures = effect_figures(result.effects, n_pairs)
    if not figures:
        return []
    outcome = result.study.outcome
    scale = outcome.effect_scale(str(result.schema.target))
    if result.multiplies:
        rate = "" if outcome.exposure is None else f" per unit of {result.schema.exposure}"
        scale = f"the log of the predicted {result.schema.target}{rate}"
    note = (
        f"What a value adds to {scale}, with the other columns held fixed; 0 is the average. All "
        "panels share one scale. They show association, not cause."
    )
    if result.multiplies:
        note += " Effects multiply: 0.1 is about 10% more, and 0.7 twice as much."
    if any("low" in frame for frame in result.effects.values()):
        note += " Bands and bars are 95% intervals."
    if n_pairs:
        note += " A pair's panel comes on top of its two columns' own."
    parts: list[Part] = [Heading("The largest effects"), Note(note), Panels(figures)]
    if any("value" in frame for frame in result.effects.values()):
        parts.append(Listing("effects", effects_table(result.effects), None))
    return parts


def _method(result: Prediction) -> str:
    rows = count(result.study.n_rows, "row")
    if result.study.n_rows < result.n_labelled:
        rows = f"a sample of {rows}"
    group = result.schema.group
    together = "" if group is None else f", with each {group} kept in one fold"
    folds = "folds" if result.later is None else "successive periods in the later half"
    text = (
        "Columns were selected at a false discovery rate of 5%, and an additive model was fitted "
        "to them. Its scores are the mean and standard deviation over "
        f"{len(result.validation.tests)} {folds} of {rows}{together}. Each fold chose as many "
        "columns, and any pairs, without the rows that it is scored on."
    )
    if result.uses_all_columns:
        text += (
            " The score and the saved predictor are those of a model of all columns, which did "
            "better on those folds. The effects are those of the selected columns' model."
        )
    return text
