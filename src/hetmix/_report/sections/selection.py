"""Without a target: the columns that say most."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hetmix._report.section import (
    Listing,
    Note,
    Paragraph,
    Part,
    Section,
)
from hetmix._utils import (
    count,
    format_percent,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.selection import Selection

MAX_LISTED = 20


def sections(result: Selection) -> list[Section]:
    chosen = result.chosen
    parts: list[Part] = [Paragraph("No column was selected.")]
    if len(chosen):
        shown = {
            "Selected, best first": chosen["column"],
            "Chosen in resamples": chosen["frequency"].map(format_percent),
        }
        parts = [
            Paragraph("These columns best reproduce what all the columns share."),
            Listing("selection", chosen, pd.DataFrame(shown)[:MAX_LISTED]),
        ]
    note = f"{result.stop_reason} A column that is left out may only repeat a chosen one."
    parts.append(Note(unlisted(len(chosen)) + note))
    return [Section("selection", "The columns that say most", [], parts)]


def unlisted(n_selected: int) -> str:
    """Where to find the selected columns that the page has no room for."""
    n_more = n_selected - MAX_LISTED
    return f"tables/selection.csv has {count(n_more, 'more column')}. " if n_more > 0 else ""
