from sklearn.base import is_classifier

from hetmix import nn
from tests.contract.cases import Case

QUICK = {
    "max_iter": 10,
    "n_iter_no_change": 30,
    "batch_size": 30_000,
    "learning_rate": 0.05,
    "device": "cpu",
}
START = "the random start goes by the position of each coordinate"


def case(kind, size, **params):
    estimator = kind(size, **QUICK | params)
    failures = {"check_sample_weight_equivalence_on_dense_data": "repeats change the held-out rows"}
    if is_classifier(estimator):
        failures["check_class_weight_classifiers"] = "predictions are corrected for class weights"
    return Case(
        estimator,
        exempt={"spelling_does_not_matter": START, "column_order_does_not_matter": START},
        sklearn_failures=failures,
        n_rows_in_threads=3000,
        tolerance=1e-4,  # training is in single precision
    )


CASES = [
    case(nn.HetMLPClassifier, (8,), n_estimators=2, blend=False, learning_rate=0.02),
    case(nn.HetMLPRegressor, (8,), n_estimators=2, learning_rate=0.02, max_iter=20),
    case(nn.VanillaMLPClassifier, (16,), n_frequencies=4),
    case(nn.VanillaMLPRegressor, (16,), numeric="linear"),
    case(nn.FTTransformerClassifier, 8, n_layers=1, n_heads=1, learning_rate=0.02, max_iter=20),
    case(nn.FTTransformerRegressor, 8, n_layers=1, n_heads=1, tokenizer="original", max_iter=30),
    case(nn.TabTransformerClassifier, 4, n_layers=1, n_heads=1, n_bins=4, learning_rate=0.01),
    case(nn.TabTransformerRegressor, 4, n_layers=1, n_heads=1, n_bins=4, learning_rate=0.01),
    case(nn.AutoencoderEmbedding, 2, hidden_layer_sizes=(8,), max_iter=2),
]
