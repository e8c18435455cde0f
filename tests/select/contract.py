from hetmix.select import FuzzyRoughSelector, MultiSourceSelector, MultiViewSelector
from tests.contract.cases import Case

# Samples keep the contract's one large table quick.
CASES = [
    Case(FuzzyRoughSelector(max_samples=1200)),
    Case(FuzzyRoughSelector(2, criterion="dependency", max_samples=1200), "dependency"),
    Case(FuzzyRoughSelector(criterion="mutual_information", max_samples=1200), "unsupervised"),
    Case(MultiSourceSelector(max_samples=1200)),
    Case(MultiViewSelector(method="aumfs", max_samples=1200), "aumfs"),
    Case(MultiViewSelector(2, method="sparse_group", alpha=0.02), "sparse-group"),
]
