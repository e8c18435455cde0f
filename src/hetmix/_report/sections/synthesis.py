"""The page of a synthetic table: how far to trust it, and each column beside the real one."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.page import Report
from hetmix._report.section import (
    Figure,
    KeyFigures,
    Listing,
    Note,
    Panels,
    Part,
    Section,
)
from hetmix._utils import (
    count,
    listing,
    quote,
)

if TYPE_CHECKING:
    from hetmix._analysis.synthesizing import Synthesis
    from hetmix.impute import SynthesisQuality

_MAX_FIGURES = 48
# From this ROC-AUC, drawn rows are called easy to tell from real ones.
_EASY = 0.7
# A column is named as a giveaway if shuffling it takes this share of the detection above 0.5.
_GIVEAWAY_SHARE = 0.2
# The most columns, rules or terms that one finding names.
_MAX_NAMED = 3
_NO_COPIES = "Copies: checked, and no drawn row equals a real one that under five people share."
_NOT_PRIVATE = (
    "This is not differential privacy: the table keeps the real one's patterns, and nothing bounds "
    "what those tell of one person."
)


def synthesis_report(result: Synthesis, source: str, warnings: list[str]) -> Report:
    sections = [_overview(result), _distributions(result)]
    title = f"A synthetic stand-in for {source}"
    return Report(title, sections, warnings, count(result.drawn.n_rows, "drawn row"))


def _findings(quality: SynthesisQuality) -> list[str]:
    # Twice the standard error of the ROC-AUC, when nothing differs.
    margin = 2 * np.sqrt(1 / 6 / quality.n_people)
    is_broken = (quality.broken_rules > 0).any()
    is_detected = quality.detection > 0.5 + margin
    if is_detected:
        verdict = "are hard to tell" if quality.detection < _EASY else "are easy to tell"
    else:
        verdict = "could not be told"
    by_whom = " by boosted trees, which missed the broken rules" * bool(
        is_broken and not is_detected
    )
    lines = [
        f"Detection {quality.detection:.2f} ± {margin:.2f}: drawn rows {verdict} from real ones"
        f"{by_whom} (0.5 is best, 1 is worst)."
    ]
    telling = quality.giveaways[quality.giveaways >= _GIVEAWAY_SHARE * (quality.detection - 0.5)]
    if is_detected and len(telling):
        lines[0] += f" They are given away most by {listing(telling.index[:_MAX_NAMED])}."
    lines += _rule_findings(quality.broken_rules)
    if len(quality.scores):
        names = quality.scores.index
        what = quote(names[0]) if len(names) == 1 else f"each of {len(names)} columns in turn"
        real, drawn = quality.scores[["real", "drawn"]].mean()
        lines.append(
            f"Lost score {quality.lost:z.3f}: a model that predicts {what} scores {drawn:.3f} on "
            f"real rows if it learns from drawn ones, and {real:.3f} if from real ones (0 lost is "
            "best)."
        )
    lines += _coefficient_findings(quality.coefficients)
    margin = 2 * quality.nearer_error
    verdict = "a sign of copying" if quality.nearer > 0.5 + margin else "no sign of copying"
    lines.append(
        f"Distance to the closest record: {quality.nearer:.0%} ± {margin:.0%} of the drawn rows "
        f"are nearest to a training row, which is {verdict} (50% means none)."
    )
    return [*lines, _NO_COPIES, _NOT_PRIVATE]


def _rule_findings(shares: pd.Series) -> list[str]:
    if not len(shares):
        return []
    start = f"Rules: the real rows keep {count(len(shares), 'rule')}"
    broken = shares[shares > 0].sort_values(ascending=False)
    if not len(broken):
        return [f"{start}, and no drawn row breaks one."]
    worst = (f"{rule} ({_percent(share)} of them)" for rule, share in broken[:_MAX_NAMED].items())
    return [f"{start}, and drawn rows break {len(broken)}: {'; '.join(worst)}."]


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _coefficient_findings(lines: pd.DataFrame) -> list[str]:
    if not len(lines):
        return []
    finding = (
        f"Regression: {lines['is_inside'].sum()} of {count(len(lines), 'coefficient')} from the "
        "drawn rows lie within the real rows' 95% intervals."
    )
    outside = lines[~lines["is_inside"]]
    if len(outside):
        misses = (outside["drawn"] - outside["real"]).abs() / (outside["high"] - outside["low"])
        worst = outside.iloc[misses.to_numpy().argmax()]
        target, term = worst.name
        finding += (
            f" Furthest off is that of {quote(term)} for {quote(target)}: {worst['drawn']:.3g}, "
            f"against {worst['real']:.3g} ({worst['low']:.3g} to {worst['high']:.3g})."
        )
    return [finding]


def _checks(quality: SynthesisQuality) -> list[Part]:
    parts: list[Part] = []
    if len(quality.broken_rules):
        rules = quality.broken_rules.rename_axis("rule").reset_index(name="broken")
        shown = pd.DataFrame(
            {"Rule": rules["rule"], "Drawn rows that break it": rules["broken"].map(_percent)}
        )
        parts.append(Listing("rules", rules, shown, "Rules that the real rows keep"))
    outside = quality.coefficients[~quality.coefficients["is_inside"]].reset_index()
    if len(outside):
        figures = outside[["real", "low", "high", "drawn"]].map("{:.3g}".format)
        shown = pd.DataFrame(
            {
                "Predicted": outside["target"],
                "Term": outside["term"],
                "Real (95% interval)": ["{} ({} to {})".format(*row) for row in figures.to_numpy()],
                "Drawn": figures["drawn"],
            }
        )
        parts.append(
            Listing("coefficients", outside, shown, "Coefficients that the drawn rows miss")
        )
    return parts


def _overview(result: Synthesis) -> Section:
    quality = result.quality
    figures = [
        (f"{quality.detection:.2f}", "detection (0.5 is best)"),
        (f"{quality.nearer:.0%}", "nearest to a training row (50% is best)"),
    ]
    parts: list[Part] = [KeyFigures(figures)]
    if len(quality.scores):
        figures.insert(1, (f"{quality.lost:z.3f}", "lost score (0 is best)"))
        scores = quality.scores.rename_axis("column").reset_index()
        shown = scores.assign(
            **{key: scores[key].map("{:.3f}".format) for key in ("real", "drawn")}
        )
        shown.columns = ["Predicted", "Score", "From real", "From drawn"]
        parts.append(Listing("scores", scores, shown, "What a model learns, scored on real rows"))
    parts += _checks(quality)
    if result.model.withheld_:
        withheld = pd.DataFrame(result.model.withheld_.items(), columns=["Column", "Why"])
        parts.append(Listing("withheld", withheld, withheld, "Columns whose values are not drawn"))
    if result.given:
        parts.append(Note("These measures are of rows drawn freely, with no column held fixed."))
    source = "a second fit, on" if result.is_refitted else "the model, which was fitted on"
    method = [
        "The rows come from a masked diffusion model. Levels that fewer than five people share are "
        "never named, numbers stop where five people remain, and a draw that equals a real row is "
        "drawn again unless five people share that row.",
        f"The measures compare {count(quality.n_held_out, 'held-out row')} with draws from "
        f"{source} the others. Detection is the 3-fold ROC-AUC of boosted trees at telling the two "
        "apart. The closest record is sought by Gower's distance, among equally many training and "
        "held-out rows. ± gives about two standard errors. A column gives the drawn rows away if "
        "shuffling it lowers the detection. The regressions are by least squares, on all other "
        "columns, with a label as 1 or 0.",
    ]
    return Section("trust", "How far to trust it", _findings(quality), parts, method)


def _distributions(result: Synthesis) -> Section:
    names = [column.name for column in result.real.columns if not column.has_items]
    draw = partial(plot.real_and_drawn, result.model, result.real, result.drawn)
    figures = [Figure(name, partial(draw, name), size=(3.0, 2.2)) for name in names[:_MAX_FIGURES]]
    notes = ["Each bar is a share of all rows."]
    if result.given:
        notes.append(
            f"The drawn rows have {listing(result.given)} held fixed, and the real ones do not."
        )
    if thinned := result.model.rare_levels_:
        notes.append(
            f"The rare levels of {listing(thinned)} are never named. Where five people have one, "
            'they are drawn as "(other)", or as an empty cell among numbers.'
        )
    parts: list[Part] = [Note(" ".join(notes)), Panels(figures)]
    if len(names) > _MAX_FIGURES:
        parts.append(Note(f"These are the first {_MAX_FIGURES} of {len(names):,} columns."))
    return Section("columns", "Real against drawn", (), parts)
