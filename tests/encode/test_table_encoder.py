"""Routing columns to encoders."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hetmix
from hetmix import HetmixError, HetmixWarning, Schema, encode
from hetmix.encode import TableEncoder
from tests.encode.tables import RICH, rich
from tests.tables import in_batches, planted


def parts(encoder, X, y=None):
    codes = encoder.fit_transform(X, y)
    return {name: codes[:, part] for name, part in encoder.blocks_.items()}


def test_each_scale_gets_its_default(no_warnings):
    X = planted(300)[0].join(rich()[0])
    encoded = parts(TableEncoder(schema=RICH), X)
    assert list(encoded) == [*X.columns[:8], "scan"]
    assert_allclose(encoded["age"][:, 0], stats.zscore(X["age"]))
    assert_array_equal(encoded["city"], pd.get_dummies(X["city"]))
    assert_array_equal(encoded["size"][:, 0], X["size"].cat.codes + 1)
    assert_allclose(encoded["note"], encode.TextEncoder().fit_transform(X[["note"]]))
    assert_allclose(encoded["when"], encode.DatetimeEncoder().fit_transform(X[["when"]]))


def test_a_column_overrides_its_scale_and_is_read_as_its_encoder_needs():
    X, y = planted()
    X = X.assign(zip=np.arange(240) % 7, dose=(np.arange(240) % 9).astype(str), junk=[[1]] * 240)
    columns = {"zip": encode.TargetEncoder(), "dose": encode.BinEncoder(3), "junk": "drop"}
    columns |= {"age": "passthrough", "smoker": "auto"}
    encoder = TableEncoder(
        columns, nominal=encode.BinaryEncoder(), ordinal="drop", numeric="drop", random_state=4
    )
    encoded = parts(encoder, X, y)
    widths = {name: codes.shape[1] for name, codes in encoded.items()}
    assert widths == {"age": 1, "city": 2, "smoker": 2, "zip": 3, "dose": 3}
    assert_array_equal(encoded["age"], X[["age"]])
    assert_allclose(
        encoded["zip"], encode.TargetEncoder(random_state=4).fit_transform(X[["zip"]], y)
    )
    assert columns["zip"].random_state == 0
    assert encoder.transform(X[list(widths)]).shape == (240, 11)


def test_an_ordered_category_keeps_its_order_under_an_override():
    X = planted()[0]
    encoded = parts(TableEncoder({"size": encode.RankHotEncoder()}), X)
    assert_array_equal(encoded["size"].sum(1), X["size"].cat.codes + 1)


def test_a_vector_is_one_block_unless_it_is_named():
    X = rich()[0]
    assert "scan" in TableEncoder(numeric=encode.BinEncoder(), schema=RICH).fit(X).blocks_
    kept = TableEncoder({"scan": "passthrough"}, schema=RICH).fit_transform(X)
    assert_array_equal(kept[:, -24:], X.filter(like="scan"))
    assert list(TableEncoder({"scan": "drop"}, schema=RICH).fit(X).blocks_) == list(X)[:3]


def test_very_many_levels_are_pooled_and_a_useless_pool_warns(no_warnings):
    X = pd.DataFrame({"c": [f"v{level}" for level in range(100) for _ in range(level + 1)]})
    assert TableEncoder().fit_transform(X).shape[1] == 64
    with pytest.warns(HetmixWarning, match='"c" has 100 levels, and most'):
        TableEncoder().fit(X.drop_duplicates())


def test_sparse_equals_dense_across_pieces():
    X, y = planted(9000, missing=0.05)
    columns = {"smoker": encode.TargetEncoder(), "age": encode.PiecewiseLinearEncoder()}
    dense = TableEncoder(columns, random_state=0).fit_transform(X, y)
    encoded = TableEncoder(columns, random_state=0, sparse_output=True).fit_transform(X, y)
    assert_array_equal(encoded.toarray(), dense)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("handle_missing", ["auto", "nan"])
def test_the_table_comes_back(is_sparse, handle_missing, no_warnings):
    X = planted(missing=0.05)[0]
    encoder = TableEncoder(sparse_output=is_sparse, handle_missing=handle_missing)
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoder.fit_transform(X)), X)


def test_a_code_without_an_inverse_gives_missing_values_and_says_so():
    encoder = TableEncoder({"city": encode.HashingEncoder(), "age": encode.PeriodicEncoder()})
    codes = encoder.fit_transform(planted()[0])
    with pytest.warns(HetmixWarning, match='"age", "city" have no inverse'):
        restored = encoder.inverse_transform(codes)
    assert restored.isna().all().tolist() == [True, True, False, False, False]


def test_strictness_reaches_the_encoders_inside():
    X = planted()[0]
    for encoder in (
        TableEncoder(nominal=encode.BinaryEncoder(), handle_unknown="error"),
        TableEncoder({"city": encode.BinaryEncoder(handle_unknown="error")}),
    ):
        with pytest.raises(HetmixError, match="Atlantis"):
            encoder.fit(X).transform(X.assign(city="Atlantis"))


def test_supervised_fits_in_batches_and_after_saving(tmp_path):
    X, y = planted(missing=0.05)
    columns = {"age": encode.OneBlobEncoder(strategy="tree"), "city": encode.TargetEncoder()}
    expected = TableEncoder(columns).fit(X, y).transform(X)
    hetmix.save(TableEncoder(columns).fit(in_batches(X, [0, 50, 51]), y), tmp_path / "m.hetmix")
    assert_allclose(hetmix.load(tmp_path / "m.hetmix").transform(X), expected)


def test_inner_parameters_can_be_searched():
    X, y = planted(missing=0.02)
    encoder = TableEncoder(numeric=encode.BinEncoder(), nominal="drop", ordinal="drop")
    pipeline = make_pipeline(
        encoder.set_params(numeric__handle_missing="impute"), LogisticRegression()
    )
    search = GridSearchCV(pipeline, {"tableencoder__numeric__n_bins": [1, 6]}, cv=2).fit(X, y)
    assert search.best_params_ == {"tableencoder__numeric__n_bins": 6}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"cty": "drop"}}, 'Did you mean "city"'),
        ({"columns": ["city"]}, "must map"),
        ({"columns": {"city": "passthrough"}}, "is not a number"),
        ({"columns": {"age": "auto"}, "schema": Schema(target="age")}, "out of the features"),
        ({"columns": {"age": encode.BinEncoder(schema=Schema())}}, "schema to TableEncoder"),
        ({"numeric": StandardScaler()}, "ColumnTransformer"),
        ({"numeric": encode.OneHotEncoder()}, "is for nominal or ordinal"),
        ({"numeric": encode.BinEncoder(0)}, "n_bins"),
        ({"nominal": "drop", "ordinal": "drop", "numeric": "drop"}, "Every column is dropped"),
    ],
)
def test_bad_choices_are_named(settings, message):
    with pytest.raises(HetmixError, match=message):
        TableEncoder(**settings).fit(planted()[0])
