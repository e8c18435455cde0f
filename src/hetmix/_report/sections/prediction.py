"""What predicts the target, and how well."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.scores import in_practice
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
from hetmix._report.sections import drivers, effects, later_rows
from hetmix._report.sections.selection import MAX_LISTED, unlisted
from hetmix._utils import (
    count,
    format_number,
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
# From this share of the way from chance to a perfect score, a leak is the likelier cause.
_TOO_GOOD = 0.95


def sections(result: Prediction) -> list[Section]:
    parts: list[Part] = []
    if result.drivers is not None:
        has_gaps = any(gap.column.name in result.drivers.breakdowns for gap in result.gaps)
        parts += drivers.parts(result.drivers, has_gaps)
        parts += effects.parts(result.drivers, result.schema, has_pair=_has_pair(result))
        parts.append(Heading("How well it predicts"))
    parts.append(_key_figures(result))
    if result.later is not None and result.selected:
        parts += later_rows.parts(result.later, result.study.outcome)
    if result.selected:
        parts += [*_thresholds(result), *_checks(result), Heading("The selected columns")]
    parts += _columns(result)
    if singles := {name: frame for name, frame in result.effects.items() if "value" in frame}:
        parts.append(Listing("effects", effects.effects_table(singles), None))
    title = f"What predicts {result.schema.target}"
    return [Section("selection", title, _findings(result), parts, [_method(result)])]


def _key_figures(result: Prediction) -> KeyFigures:
    outcome = result.study.outcome
    label = f"{outcome.metric} on later rows" if result.later else f"held-out {outcome.metric}"
    spread = f" (±\N{NO-BREAK SPACE}{result.sd:.2f})" if result.sd >= _VISIBLE else ""
    figures = [(format_number(result.score, 2), label + spread)]
    if result.later is not None:
        figures.append((format_number(result.later.same_period_score, 2), "within the same period"))
    if result.later is not None and outcome.is_numeric:
        figures.append((format_number(result.later.naive_score, 2), "for a naive forecast"))
    else:
        figures.append((f"{outcome.chance:.2f}", f"{outcome.metric} by chance"))
    if outcome.is_binary:
        area, by_chance = result.precision_recall_areas()
        figures += [(f"{area:.2f}", "held-out PR-AUC"), (f"{by_chance:.2f}", "PR-AUC by chance")]
    if outcome.is_nonnegative:
        explained, ratio = result.rate_figures()
        pooled = ", over all periods" * (result.later is not None)
        of_rates = [
            (_percent(explained), f"of the deviance explained{pooled}"),
            (f"{ratio:.0%}", "of the total predicted"),
        ]
        figures = of_rates + figures if _leads_with_deviance(result) else figures + of_rates
    return KeyFigures(figures)


def _leads_with_deviance(result: Prediction) -> bool:
    """R² says little of counts, or of amounts that are mostly 0, as a few rows decide it."""
    outcome = result.study.outcome
    return outcome.is_nonnegative and (outcome.task == "count" or np.median(outcome.values) == 0)


def _percent(share: float) -> str:
    return format_number(100 * share, 1) + "%"


def _findings(result: Prediction) -> list[str]:
    """How the target goes with the main columns, and then what the model is worth."""
    target = quote(result.schema.target)
    if result.drivers is None:
        return [f"No column tells more about {target} than chance would."]
    findings = drivers.findings(result.drivers, result.schema)
    if _has_pair(result):
        first, second = map(quote, result.interactions[0])
        findings.append(f"The effect of {first} depends on {second}.")
    worth = [_tested(result), *_in_practice(result)]
    findings += [" ".join(worth), " ".join(_scored(result))]
    if result.later is not None:
        bar = max(result.later.naive_score, result.study.outcome.chance)
        if max(result.score, result.later.periods["score"].median()) < bar + _VISIBLE:
            poorly = f"Later rows are predicted poorly: do not forecast {target} with this model."
            findings.insert(0, poorly)
    return findings


def _tested(result: Prediction) -> str:
    """The rows on which the model was measured."""
    model = f"A model that uses {count(result.n_predictor_features, 'column')} was tested on"
    n_tested = len(result.validation.tested)
    if result.later is not None:
        rows = count(n_tested, "later row")
        return (
            f"{model} {rows} ({later_rows.span(result.later)}), each predicted from earlier ones."
        )
    sample = "a sample of " if result.study.n_rows < result.n_labelled else ""
    group = result.schema.group
    unseen = "that it had not seen" if group is None else f"whose {quote(group)} it had not seen"
    return f"{model} {sample}{count(n_tested, 'row')} {unseen}."


def _in_practice(result: Prediction) -> list[str]:
    if result.evaluation is not None:
        has_forecast = result.later is not None and result.study.outcome.is_numeric
        plain = "the mean of the period before" if has_forecast else None
        return in_practice(result.evaluation, plain, "95% interval: ")
    if result.drivers is None or result.top_tenth is None or result.top_tenth.empty:
        return []
    gauge = result.drivers.gauge
    line = result.top_tenth.iloc[0]
    risk, of_all = drivers.format_figures(gauge, line[["risk", "risk_of_all"]])
    return [
        f"In the {format_percent(line['share'])} of rows that it ranks highest, the risk is "
        f"{risk}, against {of_all} in all rows."
    ]


def _scored(result: Prediction) -> Iterator[str]:
    """The score, and what it is to be compared with."""
    outcome = result.study.outcome
    target = quote(result.schema.target)
    if _leads_with_deviance(result):
        yield _deviance(result)
    if result.later is not None:
        yield later_rows.finding(result.later, outcome)
        yield from _capped(result)
    elif not _leads_with_deviance(result):
        score = format_number(result.score, 2)
        if result.sd >= _VISIBLE:
            score += f" (give or take {result.sd:.2f})"
        yield f"Its {outcome.metric} is {score}, where guessing gives {outcome.chance:g}."
        yield from _capped(result)
    boosted = result.boosted
    if boosted is not None and boosted.is_clearly_better:
        before, after = (format_number(s, 2) for s in (boosted.additive_score, boosted.score))
        yield (
            f"A readable model costs some accuracy here: boosted trees raise the {outcome.metric} "
            f"from {before} to {after} in a quick check. `hetmix train --method ensemble` fits a "
            "model that uses them."
        )
    if result.score - outcome.chance >= _TOO_GOOD * (1 - outcome.chance):
        yield f"That is nearly perfect, so check that every column is known before {target} is."


def _deviance(result: Prediction) -> str:
    explained = result.rate_figures()[0]
    plain = "the mean" if result.study.outcome.exposure is None else "one rate for all rows"
    if explained <= 0:
        return f"It explains none of the deviance ({_percent(explained)}), so {plain} does as well."
    return f"It explains {_percent(explained)} of the deviance, where {plain} explains none."


def _capped(result: Prediction) -> Iterator[str]:
    capped = result.capped
    if capped is not None and capped.score - result.score >= _NOTABLE:
        yield (
            f"The {count(capped.n_values, 'most extreme value')} of {quote(result.schema.target)} "
            f"weigh heavily on that. With those capped, it would be "
            f"{format_number(capped.score, 2)}."
        )


def _has_pair(result: Prediction) -> bool:
    """The largest pair is shown if the pairs make a visible difference to the score."""
    return bool(result.interactions) and result.pair_gain >= _VISIBLE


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
    caption = (
        "The diamond is the model that was tested. The dashed line is a model without columns."
    )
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
            " The score is that of a model of all columns, which did better on those folds and is "
            "the saved predictor. The effects are those of the selected columns' model."
        )
    if result.n_refitted and result.predictor is not None:
        text += (
            f" Afterwards the saved predictor was fitted to {count(result.n_refitted, 'row')} and "
            f"{count(len(result.predictor.features_), 'column')}, so it is likely to score higher."
        )
    return text
