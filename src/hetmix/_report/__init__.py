"""All of the reports' wording, number formats and pages. It imports no estimator.

The pages are imported on first use, so that a command without one does not wait for matplotlib.
"""

from typing import TYPE_CHECKING

from hetmix._report.findings import in_words
from hetmix._report.section import Bullet, Figure, Listing, Note, Section, tables_of
from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._report.analysis import analysis_report
    from hetmix._report.page import Report
    from hetmix._report.scores import score_sentences, score_table, scored_rows_phrase
    from hetmix._report.sections.baseline import (
        baseline_frames,
        baseline_notes,
        baseline_page,
        without_repeats,
    )
    from hetmix._report.sections.regression import (
        regression_cautions,
        regression_notes,
        regression_page,
        regression_shown,
    )
    from hetmix._report.sections.synthesis import synthesis_report
    from hetmix._report.svg import save_figure
else:
    __getattr__ = import_on_use(__name__, __file__)
