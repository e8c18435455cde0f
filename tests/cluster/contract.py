from hetmix.cluster import (
    OCIL,
    EmbeddingClustering,
    EntropyWeightedKMeans,
    KMedoids,
    KPrototypes,
    MixtureClustering,
    WeightedKMeans,
)
from tests.contract.cases import Case

QUICK = {"max_clusters": 4, "n_init": 3}
ORDER = {
    "check_sample_weight_equivalence_on_dense_data": (
        "the check shuffles the rows, which changes the random starts, as it does for KMeans"
    )
}
PROTOTYPES = (KPrototypes, WeightedKMeans, EntropyWeightedKMeans, OCIL)

CASES = [
    Case(EmbeddingClustering(**QUICK)),
    Case(EmbeddingClustering(algorithm="kmedoids", max_samples=1000, **QUICK), "kmedoids"),
    Case(EmbeddingClustering(algorithm="agglomerative", max_samples=1000, **QUICK), "ward"),
    Case(EmbeddingClustering(algorithm="auto", **QUICK), "auto", n_rows_in_threads=9000),
    Case(MixtureClustering(**QUICK), sklearn_failures=ORDER),
    Case(MixtureClustering(3, covariance="shared", n_init=2), "shared", sklearn_failures=ORDER),
    Case(KMedoids(max_samples=1500, **QUICK), sklearn_failures=ORDER),
    *(Case(cls(**QUICK), sklearn_failures=ORDER) for cls in PROTOTYPES),
]
