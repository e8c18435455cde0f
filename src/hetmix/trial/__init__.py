"""Trials and cohorts: a treatment's effect, and each person's outcome under each arm."""

from typing import TYPE_CHECKING

from hetmix._utils import import_on_use
from hetmix.trial._design import DesignError as DesignError
from hetmix.trial._design import TrialDesign as TrialDesign
from hetmix.trial._design import with_identified_people as with_identified_people
from hetmix.trial._layouts import check_layout as check_layout
from hetmix.trial._layouts import with_visit as with_visit

# The estimators are imported on first use, as a baseline table needs only the design.
if TYPE_CHECKING:
    from hetmix.trial._model import TrialModel
    from hetmix.trial._reading import read_trial as read_trial
    from hetmix.trial._results import RATIO_KEYS as RATIO_KEYS
    from hetmix.trial._subgroups import subgroup_levels as subgroup_levels
    from hetmix.trial._tables import Trial as Trial
else:
    __getattr__ = import_on_use(__name__, __file__)

    def __dir__() -> list[str]:
        return __all__


__all__ = ["TrialModel"]
