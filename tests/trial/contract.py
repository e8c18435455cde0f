from hetmix.linear import OccurrenceRegressor
from hetmix.trial import TrialModel
from tests.contract.cases import Case

QUICK = OccurrenceRegressor(alpha=0.01, interactions=0, cv=None)
CASES = [
    Case(
        TrialModel(QUICK, treatment="smoker", effect_estimator=QUICK, cv=2),
        tolerance=1e-4,  # the solver's
        exempt={
            "sklearn_checks": "scikit-learn's test tables have no treatment column",
            "tables_of_one_kind": "it needs the treatment and one more column",
            "spelling_does_not_matter": "the arms' names tell which is the control",
        },
    )
]
