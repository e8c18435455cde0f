from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from tests.contract.cases import Case

REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": "bins and their prior follow the effective "
    "number of rows, which repeats raise and weights do not"
}
# Results agree as far as the solver's tolerance, not as far as rounding.
CASES = [
    Case(kind(cv=2), sklearn_failures=REPEATS, tolerance=1e-4, n_rows_in_threads=9000)
    for kind in (OccurrenceClassifier, OccurrenceRegressor)
]
