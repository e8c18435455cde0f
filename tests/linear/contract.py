from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from tests.contract.cases import Case

# Results agree as far as the solver's tolerance, not as far as rounding.
CASES = [
    Case(OccurrenceClassifier(cv=2), tolerance=1e-4),
    Case(OccurrenceRegressor(cv=2), tolerance=1e-4),
]
