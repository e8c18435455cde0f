from hetmix.survival import OccurrenceCox
from tests.contract.cases import Case

CASES = [
    Case(
        OccurrenceCox(cv=2, interactions=0),
        exempt={"sklearn_checks": "scikit-learn's test tables have no censored time"},
        tolerance=1e-4,
        n_rows_in_threads=3000,
    )
]
