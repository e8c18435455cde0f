import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from hetmix.cluster import EmbeddingClustering, KMedoids, KPrototypes, MixtureClustering

MODELS = [EmbeddingClustering(algorithm="auto"), KMedoids(2), KPrototypes(2), MixtureClustering(2)]


@pytest.mark.filterwarnings("ignore:.*999")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_an_age_of_999_is_clustered_as_a_blank_is(model):
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 600)
    table = pd.DataFrame({"spend": random.normal(4 * group), "visits": random.normal(3 * group)})
    age = pd.Series(random.normal(40 + 12 * group, 9).round().clip(18, 90))
    is_coded = random.random(600) < 0.04
    coded = table.assign(age=age.mask(is_coded, 999))
    blank = table.assign(age=age.mask(is_coded))
    fitted = clone(model).fit(coded)
    assert adjusted_rand_score(group, fitted.labels_) > 0.9
    expected = clone(model).fit(blank)
    pd.testing.assert_frame_equal(fitted.cluster_centers_, expected.cluster_centers_)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(fitted.transform(coded), expected.transform(blank))
