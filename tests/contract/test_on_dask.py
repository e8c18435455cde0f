"""Every estimator fits on Dask as it does in memory, or refuses. All give lazy results."""

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hetmix import HetmixError, encode
from tests.contract.cases import all_cases, results
from tests.stream.tables import awkward, partitioned

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
METHODS = ("transform", "predict", "predict_proba", "predict_effect", "decision_function")
FITTING = {*encode.__all__, "MarkovGraph", "WassersteinGraph", "KPrototypes", "StructureSelector"}


def fits_on_dask(model):
    name = type(model).__name__
    if name == "EmbeddingClustering":
        inner = model.embedding
        return model.algorithm in ("kmeans", "auto") and (inner is None or fits_on_dask(inner))
    if name == "GraphSpectralEmbedding":
        return model.graph is None or fits_on_dask(model.graph)
    return name in FITTING or name in ("PenalizedSelector", "MixtureClustering")


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
@pytest.mark.slow
def test_on_dask(case):
    table, group = awkward()
    X, y = table[list(case.columns or table.columns)], case.target(group)
    params = {}
    if type(case.estimator).__name__ == "PenalizedSelector":
        y, params = group + np.cos(np.arange(len(group))), {"n_features_to_select": 2}
    model, whole = case.new(**params).fit(X, y), partitioned(X.assign(y=y))
    lazy = whole.drop(columns="y")
    with dask.config.set(scheduler="synchronous"):
        for method in (getattr(model, name) for name in METHODS if hasattr(model, name)):
            found, expected = dense(method(lazy).compute()), dense(method(X))
            if expected.dtype.kind == "O":
                found, expected = (
                    pd.DataFrame(a).where(pd.DataFrame(a).notna()).infer_objects()
                    for a in (found, expected)
                )
                pd.testing.assert_frame_equal(found, expected, rtol=case.tolerance)
            else:
                assert_allclose(found, expected, case.tolerance, case.tolerance)
        if fits_on_dask(model):
            fitted = case.new(**params).fit(lazy, whole["y"])
            assert_allclose(results(fitted, X), results(model, X), 1e-6, 1e-6)
        else:
            with pytest.raises(HetmixError, match="does not fit on Dask"):
                case.new().fit(lazy, whole["y"])
