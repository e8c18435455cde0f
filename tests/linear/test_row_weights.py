import numpy as np
import pytest
from numpy.testing import assert_allclose

from hetmix.linear import OccurrenceRegressor
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def test_with_straight_lines_a_weight_is_a_repeat():
    table, group = planted()
    weights = np.random.default_rng(0).integers(4, size=len(table))
    rows = np.arange(len(table)).repeat(weights)
    model = OccurrenceRegressor(alpha=0.01, n_bins=1, interactions=0, tol=1e-9)
    weighted = model.fit(table, group * 1.0, weights).predict(table)
    assert_allclose(
        weighted, model.fit(table.iloc[rows], group[rows] * 1.0).predict(table), atol=1e-4
    )
