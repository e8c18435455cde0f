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
    margin = 2 * np.sqrt(1 / 6 / quality.n_held_out)
    if quality.detection <= 0.5 + margin:
        verdict = "could not be told"
    else:
        verdict = "are hard to tell" if quality.detection < _EASY else "are easy to tell"
    lines = [
        f"Detection {quality.detection:.2f} ± {margin:.2f}: drawn rows {verdict} from real ones "
        "(0.5 is best, 1 is worst)."
    ]
    if len(quality.scores):
        names = quality.scores.index
        what = quote(names[0]) if len(names) == 1 else f"each of {len(names)} columns in turn"
        real, drawn = quality.scores[["real", "drawn"]].mean()
        lines.append(
            f"Lost score {quality.lost:z.3f}: a model that predicts {what} scores {drawn:.3f} on "
            f"real rows if it learns from drawn ones, and {real:.3f} if from real ones (0 lost is "
            "best)."
        )
    margin = 2 * quality.nearer_error
    verdict = "a sign of copying" if quality.nearer > 0.5 + margin else "no sign of copying"
    lines.append(
        f"Distance to the closest record: {quality.nearer:.0%} ± {margin:.0%} of the drawn rows "
        f"are nearest to a training row, which is {verdict} (50% means none)."
    )
    return [*lines, _NO_COPIES, _NOT_PRIVATE]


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
    if result.model.withheld_:
        withheld = pd.DataFrame(result.model.withheld_.items(), columns=["Column", "Why"])
        parts.append(Listing("withheld", withheld, withheld, "Columns whose values are not drawn"))
    if result.given:
        parts.append(Note("These measures are of rows drawn freely, with no column held fixed."))
    source = "a second fit, on" if result.is_refitted else "the model, which was fitted on"
    method = [
        "The rows come from a masked diffusion model. Levels that fewer than five people share are "
        "never drawn, numbers stop where five people remain, and a draw that equals a real row is "
        "drawn again unless five people share that row.",
        f"The measures compare {count(quality.n_held_out, 'held-out row')} with draws from "
        f"{source} the others. Detection is the 3-fold ROC-AUC of boosted trees at telling the two "
        "apart. The closest record is sought by Gower's distance, among equally many training and "
        "held-out rows. ± gives about two standard errors.",
    ]
    return Section("trust", "How far to trust it", _findings(quality), parts, method)


def _distributions(result: Synthesis) -> Section:
    names = [column.name for column in result.real.columns]
    draw = partial(plot.real_and_drawn, result.model, result.real, result.drawn)
    figures = [Figure(name, partial(draw, name), size=(3.0, 2.2)) for name in names[:_MAX_FIGURES]]
    notes = ["Each bar is a share of all rows."]
    if result.given:
        notes.append(
            f"The drawn rows have {listing(result.given)} held fixed, and the real ones do not."
        )
    if thinned := result.model.rare_levels_:
        notes.append(
            f"The rare levels of {listing(thinned)} are never drawn, so others gain their share."
        )
    parts: list[Part] = [Note(" ".join(notes)), Panels(figures)]
    if len(names) > _MAX_FIGURES:
        parts.append(Note(f"These are the first {_MAX_FIGURES} of {len(names):,} columns."))
    return Section("columns", "Real against drawn", (), parts)
