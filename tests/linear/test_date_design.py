import numpy as np
import pandas as pd
import pytest

from hetmix import Schema
from hetmix._space import model_space
from hetmix._table import fit_rows
from hetmix.linear._solver.design import Design


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_date_takes_a_few_entries_a_row_and_gives_the_products_of_its_coordinates(zone):
    random = np.random.default_rng(0)
    moments = pd.Series(pd.to_datetime(random.integers(1.5e9, 1.6e9, 500), unit="s", utc=True))
    moments = moments.dt.tz_convert(zone).mask(random.random(500) < 0.1)
    rows = fit_rows(pd.DataFrame({"x": random.normal(size=500), "when": moments}), Schema())
    space = model_space(rows, 16)
    table = rows.tables.whole()
    design = Design.of(space, table)
    assert design.n_entries.tolist() == [2, 9]
    X = np.column_stack([np.ones(500), space.transform(table)])
    theta = random.normal(size=(X.shape[1], 1))
    weights = random.random(500)
    np.testing.assert_allclose(design.times(theta), X @ theta, atol=1e-9)
    np.testing.assert_allclose(design.gram(weights), X.T * weights @ X, atol=1e-9)
