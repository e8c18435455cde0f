"""Every workflow, for Python and the commands alike. Each is imported on first use."""

from typing import TYPE_CHECKING

from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._analysis.labelled_frames import labelled, n_labelled, training_codes
    from hetmix._analysis.main_job import analyze, analyze_opened
    from hetmix._analysis.result import Analysis, analysis_outputs
    from hetmix._analysis.row_results import batch_results, check_applies, result_rows
    from hetmix._analysis.screening import warn_of_leaks
else:
    __getattr__ = import_on_use(__name__, __file__)
