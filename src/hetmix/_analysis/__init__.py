"""Every workflow, for Python and the commands alike. Each is imported on first use."""

from typing import TYPE_CHECKING

from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._analysis.fitting import (
        Extras,
        apply_and_write,
        cluster_and_write,
        encode_and_write,
        fit_and_write,
        fit_to_target,
        refit_in_time,
        save_only,
        with_likely_time,
        write_results,
    )
    from hetmix._analysis.imputing import Imputed, impute_and_write
    from hetmix._analysis.main_job import ClusterOptions, analyze, analyze_opened
    from hetmix._analysis.output_folder import analysis_outputs
    from hetmix._analysis.paper_tables.describing import by_column, describe, described
    from hetmix._analysis.paper_tables.regressing import regressed, regression_table
    from hetmix._analysis.per_unit import (
        aggregate,
        aggregate_opened,
        offer_of_per,
        one_row_per_unit,
        open_for_model,
    )
    from hetmix._analysis.result import Analysis
    from hetmix._analysis.scoring import PLOT_ENDINGS, score_in_passing, write_evaluation
    from hetmix._analysis.screening import find_leaks
    from hetmix._analysis.synthesizing import synthesize_and_write
    from hetmix._analysis.task_choice import with_chosen_task
else:
    __getattr__ = import_on_use(__name__, __file__)
