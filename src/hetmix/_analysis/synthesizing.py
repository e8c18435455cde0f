"""Draw a synthetic table from a file, and say how far to trust it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hetmix._analysis.imputing import split_rows
from hetmix._analysis.synthesis_quality import N_NEAREST, detection, nearer, taught_score
from hetmix._io import write_tables
from hetmix._parse import Frame, as_frame
from hetmix._persist import write_model
from hetmix._report import Figure, KeyFigures, Listing, Note, Panels, Report, Section
from hetmix._table import Table, training_table
from hetmix._utils import (
    HetmixError,
    Outputs,
    collected_warnings,
    count,
    listing,
    quote,
    silenced,
    stage,
)
from hetmix.impute import as_matrix, with_values
from hetmix.plot import real_and_drawn

# Up to this many rows, the check has a fit of its own on half of them, and the table comes from a
# fit on all. A larger table can spare the held-out rows, so one fit serves both.
_REFITTED_ROWS, _HELD_OUT_ROWS = 5000, 4000
_MIN_ROWS = 40
_TEACHING_ROWS = 20_000
_N_TARGETS, _MAX_CLASSES = 4, 10
_MAX_FIGURES = 48
_NO_COPIES = "Copies: checked, and no drawn row equals a real one that under five people share."
_NOT_PRIVATE = (
    "This is not differential privacy: the table keeps the real one's patterns, and nothing bounds "
    "what those tell of one person."
)


@dataclass(frozen=True)
class Trust:
    """`scores` has each target's `real` and `drawn` score."""

    n_held_out: int
    detection: float
    nearer: float
    nearer_error: float
    scores: pd.DataFrame

    @property
    def lost(self) -> float:
        return float((self.scores["real"] - self.scores["drawn"]).mean())

    def findings(self) -> list[str]:
        # Twice the standard errors that the held-out rows leave, when nothing differs.
        doubt, near_doubt = 2 * np.sqrt(1 / 6 / self.n_held_out), 2 * self.nearer_error
        if self.detection <= 0.5 + doubt:
            told = "could not be told"
        else:
            told = "are hard to tell" if self.detection < 0.7 else "are easy to tell"
        lines = [
            f"Detection {self.detection:.2f} ± {doubt:.2f}: drawn rows {told} from real ones "
            "(0.5 is best, 1 is worst)."
        ]
        if len(self.scores):
            names = self.scores.index
            what = quote(names[0]) if len(names) == 1 else f"each of {len(names)} columns in turn"
            real, drawn = self.scores[["real", "drawn"]].mean()
            lines.append(
                f"Lost score {self.lost:z.3f}: a model that predicts {what} scores {drawn:.3f} "
                f"on real rows if it learns from drawn ones, and {real:.3f} if from real ones "
                "(0 lost is best)."
            )
        lean = "lean towards" if self.nearer > 0.5 + near_doubt else "show no clear lean towards"
        lines.append(
            f"Nearer {self.nearer:.2f} ± {near_doubt:.2f}: drawn rows {lean} the rows that the "
            "model learned from (0.5 is best, 1 is copying)."
        )
        return [*lines, _NO_COPIES, _NOT_PRIVATE]


def synthesize_and_write(
    model: Any, frame: Frame, n_rows: int, given: Mapping[str, Any] | None, outputs: Outputs
) -> list[str]:
    """Write the table, the page and any model, in that order, and give the findings."""
    if frame.n_rows < _MIN_ROWS:
        raise HetmixError(
            f"{frame.title} has {count(frame.n_rows, 'row')}. Drawing a table and checking it on "
            f"held-out rows takes at least {_MIN_ROWS}."
        )
    is_small = frame.n_rows <= _REFITTED_ROWS
    size = frame.n_rows // 2 if is_small else min(frame.n_rows // 5, _HELD_OUT_ROWS)
    training, held_out = map(frame.take, split_rows(model, frame, size))
    with collected_warnings() as warnings:
        with stage("Fitting"):
            model.fit(frame if is_small else training)
        real = model._with_people(training_table(model._layout, frame))
        model._release = model._release.avoiding(real, as_matrix(real, model._columns))
        with stage("Drawing"):
            values = model._drawn_values(n_rows, given, model._random(None))
    output = model._release.table(values, model)
    with stage("Checking on held-out rows"), silenced():
        _check_copies(model, output)
        trust = _trust(clone(model).fit(training) if is_small else model, training, held_out)
    drawn = with_values(Table((), {}, n_rows), model._columns, values)
    sections = [_overview(model, trust, is_small, given), _distributions(model, real, drawn, given)]
    title = f"A synthetic stand-in for {frame.title}"
    page = Report(title, sections, warnings, count(n_rows, "drawn row"))
    html = page.html()
    with stage("Writing"), outputs.drafts() as (rows, report, *saved):
        write_tables([output], rows, outputs.paths[0].suffix)
        report.write_text(html, "utf-8")
        for draft in saved:
            write_model(model, draft)
    return trust.findings()


def _check_copies(model: Any, output: pd.DataFrame) -> None:
    """Read the table as it will be written, and refuse if it holds a real person's row."""
    layout = model._layout.select([c.name for c in model._columns if c.name not in model.withheld_])
    written = as_matrix(layout.read(as_frame(output), are_new=False), model._columns)
    if n_copies := int(model._release.are_copies(written).sum()):
        raise HetmixError(
            f"Nothing is written, since {count(n_copies, 'drawn row')} would equal a real one that "
            "fewer than five people share. Try another --seed, or more columns."
        )


def _trust(model: Any, training: Frame, held_out: Frame) -> Trust:
    names, seed = [column.name for column in model._columns], model.random_state
    columns = [c for c in model._columns if c.name not in model.withheld_]
    n_taught = min(training.n_rows, _TEACHING_ROWS)
    values = [as_matrix(model._read(rows), model._columns) for rows in (training, held_out)]
    values.append(
        model._drawn_values(
            max(n_taught, held_out.n_rows, N_NEAREST), None, model._random(seed + 1)
        )
    )
    fitted, real, drawn = (
        pd.DataFrame(own, columns=names)[[c.name for c in columns]] for own in values
    )
    labels = [column.name for column in columns if column.is_nominal]
    able = [c for c in columns if len(c.levels) <= _MAX_CLASSES and len(columns) > 1]
    targets = [c for c in able if c.name == model.schema.target]
    scores = {}
    for target in targets or able[:: max(len(able) // _N_TARGETS, 1)][:_N_TARGETS]:
        score = partial(
            taught_score,
            real=real,
            target=target.name,
            labels=labels,
            is_class=target.has_levels,
            seed=seed,
        )
        measure = "ROC-AUC" if target.has_levels else "R²"
        scores[target.name] = (measure, score(fitted[:n_taught]), score(drawn[:n_taught]))
    return Trust(
        len(real),
        detection(real, drawn[: len(real)], labels, seed),
        *nearer(fitted, real, drawn, labels),
        pd.DataFrame.from_dict(scores, "index", columns=["measure", "real", "drawn"]).dropna(),
    )


def _overview(
    model: Any, trust: Trust, is_refitted: bool, given: Mapping[str, Any] | None
) -> Section:
    figures = [
        (f"{trust.detection:.2f}", "detection (0.5 is best)"),
        (f"{trust.nearer:.2f}", "nearer (0.5 is best)"),
    ]
    parts: list[Any] = [KeyFigures(figures)]
    if len(trust.scores):
        figures.insert(1, (f"{trust.lost:z.3f}", "lost score (0 is best)"))
        scores = trust.scores.rename_axis("column").reset_index()
        shown = scores.assign(
            **{key: scores[key].map("{:.3f}".format) for key in ("real", "drawn")}
        )
        shown.columns = ["Predicted", "Score", "From real", "From drawn"]
        parts.append(Listing("scores", scores, shown, "What a model learns, scored on real rows"))
    if model.withheld_:
        withheld = pd.DataFrame(model.withheld_.items(), columns=["Column", "Why"])
        parts.append(Listing("withheld", withheld, withheld, "Columns whose values are not drawn"))
    if given:
        parts.append(Note("These measures are of rows drawn freely, with no column held fixed."))
    source = (
        "a second fit, on the others"
        if is_refitted
        else "the model, which was fitted on the others"
    )
    method = [
        "The rows come from a masked diffusion model. Levels that fewer than five people share are "
        "never drawn, numbers stop where five people remain, and a draw that equals a real row is "
        "drawn again unless five people share that row.",
        f"The measures compare {count(trust.n_held_out, 'held-out row')} with draws from {source}. "
        "Detection is the 3-fold ROC-AUC of boosted trees at telling the two apart. Nearer is the "
        "share of drawn rows whose nearest real row, by Gower's distance, is a fitted one and not "
        "a held-out one, among equally many of each. ± gives about two standard errors.",
    ]
    return Section("trust", "How far to trust it", trust.findings(), parts, method)


def _distributions(
    model: Any, real: Table, drawn: Table, given: Mapping[str, Any] | None
) -> Section:
    names = [name for name in model._layout.names if name not in model.withheld_]
    figures = [
        Figure(name, partial(real_and_drawn, model, real, drawn, name), size=(3.0, 2.2))
        for name in names[:_MAX_FIGURES]
    ]
    notes, release = ["Each bar is a share of all rows."], model._release
    if given:
        notes.append(f"The drawn rows have {listing(given)} held fixed, and the real ones do not.")
    columns = zip(model._columns, release.rare, release.is_drawn, strict=True)
    if thinned := [
        c.name for c, rare, is_drawn in columns if is_drawn and np.isin(real[c.name], rare).any()
    ]:
        notes.append(
            f"The rare levels of {listing(thinned)} are never drawn, so others gain their share."
        )
    parts: list[Any] = [Note(" ".join(notes)), Panels(figures)]
    if len(names) > _MAX_FIGURES:
        parts.append(Note(f"These are the first {_MAX_FIGURES} of {len(names):,} columns."))
    return Section("columns", "Real against drawn", (), parts)
