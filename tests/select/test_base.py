"""What every selector derives from its order of choice."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._parse.frame import as_frame
from hetmix.select._base import Selector, candidates, wanted_count


class Backwards(Selector):
    """Ranks the features from last to first, and leaves the first unranked."""

    def __init__(self, n_features_to_select=2, *, schema=None):
        self.n_features_to_select = n_features_to_select
        self.schema = schema

    def fit(self, X, y=None):
        features = candidates(self._fit_rows(X))
        wanted = wanted_count(self.n_features_to_select, len(features))
        self._choose(features[:0:-1], wanted or 0, "Because.")
        return self


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "a": [1.5, 2, 3],
            "b": [3, 1, 2],
            "c": ["x", "y", None],
            "same": 1,
            "d": pd.array([1, None, 3], dtype="Int8"),
            "e": pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True),
        },
        index=[7, 5, 9],
    )


def test_everything_follows_from_the_order(table):
    model = Backwards().fit(table)
    assert model.order_.tolist() == ["e", "d"]
    assert model.ranking_.tolist() == [4, 3, 2, 4, 1, 1]
    assert model.get_support(indices=True).tolist() == [4, 5]
    assert model.get_feature_names_out().tolist() == ["d", "e"]


def test_transform_leaves_cells_and_types_alone(table):
    model, names = Backwards(3).fit(table), ["c", "d", "e"]
    assert_frame_equal(model.transform(table), table[names])
    assert_frame_equal(model.transform(table[names[::-1]]), table[names])
    assert model.transform(pl.from_pandas(table)).equals(pl.from_pandas(table[names]))
    assert model.transform(pa.table(table)).equals(pa.table(table).select(names))
    assert model.transform(as_frame(table))["e"].tolist() == table["e"].tolist()
    rows = [[1, 2, "x", 1, 3, "low"]]
    assert model.transform(rows).tolist() == [["x", 3, "low"]]
    numbers = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert Backwards().fit_transform(numbers).dtype == np.float32


def test_set_output_keeps_types_across_libraries(table):
    model = Backwards().fit(table)
    assert model.set_output(transform="polars").transform(table)["d"].dtype == pl.Int8
    output = model.set_output(transform="pandas").transform(pa.table(table))
    assert_frame_equal(output, table[["d", "e"]].reset_index(drop=True), check_index_type=False)


def test_a_vector_is_kept_or_dropped_whole(table):
    schema = Schema(vectors={"scan": ["b", "same", "d"]})
    assert Backwards(2, schema=schema).fit(table).ranking_.tolist() == [3, 2, 1, 2, 2, 1]
    assert Backwards(3, schema=schema).fit(table).order_.tolist() == ["e", "c", "b", "same", "d"]


def test_the_count():
    assert [wanted_count(n, 10) for n in ("auto", np.int8(3), 0.3, 0.01, 1.0)] == [
        None,
        3,
        3,
        1,
        10,
    ]
    with pytest.warns(HetmixWarning, match="only 10 features"):
        assert wanted_count(11, 10) == 10
    for wrong in (0, -1, 1.5, 0.0, True, None, "all", np.nan):
        with pytest.raises(HetmixError, match="n_features_to_select"):
            wanted_count(wrong, 10)


def test_nothing_chosen_and_nothing_to_choose(table):
    with pytest.warns(HetmixWarning, match="No column was chosen. Because."):
        model = Backwards("auto").fit(table)
    assert model.transform(table).shape == (3, 0)
    with pytest.raises(HetmixError, match="No column varies"):
        Backwards().fit(table[["same"]])
