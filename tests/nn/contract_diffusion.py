from hetmix import nn
from tests.contract.cases import Case
from tests.impute.contract import EXEMPT
from tests.nn.contract import START

QUICK = {"hidden_layer_sizes": (8,), "n_estimators": 1, "max_iter": 1, "batch_size": 30_000}
REPEATS = {"check_sample_weight_equivalence_on_dense_data": "repeats change the held-out rows"}

CASES = [
    Case(
        nn.TableDiffusion(**QUICK, n_critic_trees=0),
        exempt=EXEMPT,
        n_rows_in_threads=3000,
        tolerance=1e-4,
    ),
    Case(
        nn.DiffusionEmbedding(2, **QUICK),
        exempt={"spelling_does_not_matter": START},
        sklearn_failures=REPEATS,
        n_rows_in_threads=3000,
        tolerance=1e-4,  # training is in single precision
    ),
]
