from hetmix.ensemble import TableClassifier, TableRegressor
from tests.contract.cases import Case

REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": "bins and their prior follow the effective "
    "number of rows, which repeats raise and weights do not"
}
EXEMPT = {"column_order_does_not_matter": "each tree draws its columns by their positions"}
# The neighbours are fitted in single precision.
CASES = [
    Case(kind(), exempt=EXEMPT, sklearn_failures=REPEATS, tolerance=1e-3, n_rows_in_threads=2500)
    for kind in (TableClassifier, TableRegressor)
]
