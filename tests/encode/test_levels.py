"""The encoders of levels: the survey's table, the peers, missing values, pooling and size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.feature_extraction import FeatureHasher

from hetmix import HetmixError, HetmixWarning, Schema, encode
from tests.tables import SIZES, planted

INVERTIBLE = [
    encode.OneHotEncoder(),
    encode.DummyEncoder(),
    encode.SimpleEncoder(),
    encode.BinaryEncoder(),
    encode.BaseNEncoder(3),
    encode.OrdinalEncoder(),
    encode.RankHotEncoder(),
    encode.GrayEncoder(),
]
EVERY = [*INVERTIBLE, encode.CountEncoder(), encode.HashingEncoder(), encode.TargetEncoder()]


def column(*cells):
    return pd.DataFrame({"c": cells})


@pytest.fixture
def labels():
    random = np.random.default_rng(0)
    return pd.DataFrame({f"c{n}": random.integers(n, size=300) for n in (2, 5, 23)}).map(
        "v{:02}".format
    )


@pytest.mark.parametrize(
    ("encoder", "values", "expected"),
    [
        (encode.OneHotEncoder(), [1, 2, 3], [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        (encode.BinaryEncoder(), [1, 2, 3], [[0, 0], [0, 1], [1, 0]]),
        (encode.DummyEncoder(), [1, 2, 3], [[1, 0], [0, 1], [0, 0]]),
        (encode.CountEncoder(), [1, 1, 3], [[2], [2], [1]]),
        (encode.SimpleEncoder(), [1, 2, 3], np.array([[2, -1, -1], [-1, 2, -1], [-1, -1, 2]]) / 3),
        (encode.OrdinalEncoder(), [1, 2, 3], [[1], [2], [3]]),
        (encode.RankHotEncoder(), [1, 2, 3], [[1, 0, 0], [1, 1, 0], [1, 1, 1]]),
        (encode.GrayEncoder(), [1, 2, 3], [[0, 0], [0, 1], [1, 1]]),
        (encode.BinEncoder(3), [0.11, 0.22, 0.31], [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        (
            encode.PiecewiseLinearEncoder(edges=[0.1, 0.2, 0.3, 0.4]),
            [0.11, 0.22, 0.31],
            [[0.1, 0, 0], [1, 0.2, 0], [1, 1, 0.1]],
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_surveys_table(encoder, values, expected, no_warnings):
    assert_allclose(encoder.fit_transform(column(*values)), expected, atol=1e-12)


def test_bases_one_two_and_n(labels):
    def base(n):
        return encode.BaseNEncoder(n).fit_transform(labels)

    assert_array_equal(base(1), encode.OneHotEncoder().fit_transform(labels))
    assert_array_equal(base(2), encode.BinaryEncoder().fit_transform(labels))
    for large in (23, 10**30):
        assert_array_equal(base(large) + 1, encode.OrdinalEncoder().fit_transform(labels))


@given(st.integers(2, 70))
def test_gray_neighbours_differ_in_one_bit(n):
    codes = encode.GrayEncoder().fit_transform(column(*range(n)))
    assert codes.shape == (n, int(np.ceil(np.log2(n))))
    assert (np.abs(np.diff(codes, axis=0)).sum(1) == 1).all()
    assert len(np.unique(codes, axis=0)) == n


def test_agreement_with_scikit_learn(labels):
    ours = encode.OneHotEncoder(sparse_output=True).fit_transform(labels)
    assert ours.has_canonical_format
    assert (ours != preprocessing.OneHotEncoder().fit_transform(labels)).nnz == 0
    ranks = preprocessing.OrdinalEncoder().fit_transform(labels)
    assert_array_equal(encode.OrdinalEncoder().fit_transform(labels), ranks + 1)
    dummy = preprocessing.OneHotEncoder(drop=labels.max().tolist(), sparse_output=False)
    assert_array_equal(encode.DummyEncoder().fit_transform(labels), dummy.fit_transform(labels))


@pytest.mark.parametrize("pooling", [{"min_frequency": 13}, {"min_frequency": 0.04}])
def test_pooling_agrees_with_scikit_learn(labels, pooling):
    peer = preprocessing.OneHotEncoder(**pooling, handle_unknown="infrequent_if_exist")
    X, new = labels[["c23"]], pd.DataFrame({"c23": ["new", *labels["c23"]]})
    ours = encode.OneHotEncoder(**pooling).fit(X)
    assert ours.get_feature_names_out()[-1] == "c23=(other)"
    assert_array_equal(ours.transform(new), peer.fit(X).transform(new).toarray())


def test_agreement_with_category_encoders(labels):
    peers = pytest.importorskip("category_encoders")
    for normalize in (False, True):
        expected = peers.CountEncoder(normalize=normalize).fit_transform(labels)
        assert_allclose(encode.CountEncoder(normalize).fit_transform(labels), expected)
    # The peer numbers levels as they appear, and from 1, so our level 0 has no counterpart.
    X = column(*"abcdefgh")
    for ours, peer in [
        (encode.BinaryEncoder(), peers.BinaryEncoder()),
        (encode.BaseNEncoder(3), peers.BaseNEncoder(base=3)),
        (encode.GrayEncoder(), peers.GrayEncoder()),
    ]:
        assert_array_equal(ours.fit_transform(X)[1:], peer.fit_transform(X[1:]))
    thermometer = peers.RankHotEncoder().fit_transform(X)
    assert_array_equal(encode.RankHotEncoder().fit_transform(X), thermometer)


def test_hashing_agrees_with_scikit_learn_on_seen_and_new_levels():
    cells = ["Oslo", "Łódź", "東京", "", "new"]
    peer = FeatureHasher(64, input_type="string", alternate_sign=False)
    ours = encode.HashingEncoder(64).fit(column(*cells[:2])).transform(column(*cells))
    assert_array_equal(ours, peer.transform([[cell] for cell in cells]).toarray())


def test_hashing_depends_on_no_process_or_machine():
    bucket = encode.HashingEncoder(999).fit_transform(column("a")).argmax()
    assert bucket == 0x3C2569B2 % 999  # the 32-bit MurmurHash3 of "a"


@pytest.mark.parametrize("encoder", EVERY, ids=repr)
def test_a_missing_value_and_an_unseen_level_differ(encoder):
    fitted = clone(encoder).fit(column(0, 1, 1), [0, 1, 0])
    blank, unseen = fitted.transform(column(None, 7))
    assert np.isnan(blank).all()
    assert np.isfinite(unseen).all()


@pytest.mark.parametrize("encoder", INVERTIBLE, ids=repr)
def test_stand_ins_are_the_mean_code(encoder):
    X = column(*"aaabbc")
    fitted = clone(encoder).set_params(handle_missing="impute").fit(X)
    assert_allclose(
        fitted.transform(column("z", None)), [fitted.transform(X).mean(0)] * 2, 0, 1e-15
    )
    ignoring = clone(encoder).set_params(handle_unknown="ignore").fit(X)
    assert not ignoring.transform(column("z")).any()


def test_every_kind_of_missing_value_gets_one_indicator():
    X = pd.DataFrame({"c": pd.Series(["a", "b", None, np.nan, pd.NA], dtype=object)})
    encoder = encode.OneHotEncoder()
    assert_array_equal(encoder.fit_transform(X), np.eye(3)[[0, 1, 2, 2, 2]])
    assert encoder.get_feature_names_out().tolist() == ["c=a", "c=b", "c=(missing)"]
    assert_array_equal(encode.OrdinalEncoder().fit_transform(X)[2], [1.5, 1])
    plain = encode.OrdinalEncoder(handle_missing="nan").fit_transform(X)
    assert_array_equal(plain[:, 0], [1, 2, np.nan, np.nan, np.nan])


def test_strict_modes_name_the_place():
    strict = encode.OneHotEncoder(handle_unknown="error", handle_missing="error")
    with pytest.raises(HetmixError, match=r'Row 1 .*"c": the value is missing'):
        strict.fit(column("a", None))
    strict.fit(column("a", "b"))
    with pytest.raises(HetmixError, match=r'Row 2 .*"c": "Atlantis" is not among .*"a", "b"'):
        strict.transform(column("a", "b", "Atlantis"))
    with pytest.raises(HetmixError, match="missing"):
        strict.transform(column("a", None))


@given(
    st.sampled_from(INVERTIBLE),
    st.lists(st.sampled_from([*"abcdefghijk", None]), min_size=1, max_size=25),
    st.sampled_from(["auto", "nan", "impute"]),
    st.booleans(),
)
def test_sparse_equals_dense_and_both_invert(encoder, cells, handle_missing, is_sparse):
    X = pd.DataFrame({"c": pd.Series(cells, dtype=object), "d": "same"})
    dense = clone(encoder).set_params(handle_missing=handle_missing)
    fitted = clone(dense).set_params(sparse_output=is_sparse)
    codes = fitted.fit_transform(X)
    assert_array_equal(codes.toarray() if is_sparse else codes, dense.fit_transform(X))
    assert codes.shape[1] == len(fitted.get_feature_names_out())
    pd.testing.assert_frame_equal(fitted.inverse_transform(codes), X)


@pytest.mark.parametrize("encoder", INVERTIBLE, ids=repr)
def test_inverse_of_noisy_and_unseen_codes(encoder):
    X = planted()[0][["city", "size"]]
    fitted = clone(encoder).fit(X)
    codes = fitted.transform(X)
    noisy = codes + np.random.default_rng(0).uniform(-0.2, 0.2, codes.shape)
    pd.testing.assert_frame_equal(fitted.inverse_transform(noisy), X)
    unseen = fitted.transform(X[:1].assign(city="Atlantis"))
    assert fitted.inverse_transform(unseen)["city"].isna().all()


def test_the_schema_orders_levels_and_spares_quantities(no_warnings):
    X = pd.DataFrame({"c": ["b", "a", "c"], "kg": [1.5, 2.5, 3.5]})
    encoder = encode.DummyEncoder(schema=Schema(nominal={"c": ["c", "b", "a"]}, ratio=["kg"]))
    assert encoder.fit(X).get_feature_names_out().tolist() == ["c=c", "c=b", "kg"]


def test_doubtful_readings_warn():
    with pytest.warns(HetmixWarning, match='"c" holds fractions'):
        encode.OneHotEncoder().fit(column(0.5, 1.5))
    with pytest.warns(HetmixWarning, match='ranked by its spelling.*"low", "medium", "high"'):
        encode.RankHotEncoder(schema={"nominal": ["c"]}).fit(column("low", "high", "medium"))


def test_known_words_are_ranked_by_their_meaning():
    ranks = encode.OrdinalEncoder().fit_transform(column("low", "high", "medium"))
    assert ranks.ravel().tolist() == [1, 3, 2]


def test_rare_ranks_join_their_neighbours():
    X = column(1, 1, 1, 2, 3, 3, 4, 4, 4, 5)
    encoder = encode.OrdinalEncoder(min_frequency=3)
    assert encoder.fit_transform(X).ravel().tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]
    named = encode.OneHotEncoder(min_frequency=3, schema=Schema(ordinal=["c"])).fit(X)
    assert named.get_feature_names_out().tolist() == ["c=1", "c=2..3", "c=4..5"]


def test_max_categories_counts_the_pool():
    encoder = encode.OneHotEncoder(max_categories=3).fit(column(*"aaaabbbccd"))
    assert encoder.get_feature_names_out().tolist() == ["c=a", "c=b", "c=(other)"]


def test_counts_honour_weights_and_are_zero_for_a_new_level():
    encoder = encode.CountEncoder().fit(column("a", "b", "a"), sample_weight=[2, 0.5, 3])
    assert encoder.transform(column("a", "b", "z")).ravel().tolist() == [5, 0.5, 0]


def test_declared_ranks_keep_their_places_when_absent():
    encoder = encode.OrdinalEncoder(schema=Schema(ordinal={"c": SIZES})).fit(column("large"))
    assert encoder.transform(column(*SIZES)).ravel().tolist() == [1, 2, 3]


def test_memory_is_linear_in_rows_of_distinct_levels():
    n = 50_000
    X = column(*(f"key{number}" for number in range(n)))
    strangers = column(*(["new", None] * (n // 2)))
    encoder = encode.OneHotEncoder(sparse_output=True)
    encoder.fit_transform(X[:9])
    tracemalloc.start()
    codes, others = encoder.fit_transform(X), encoder.transform(strangers)
    restored = encoder.inverse_transform(codes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert codes.shape == (n, n)
    assert codes.nnz == others.nnz == n
    assert restored.equals(X)
    assert peak < 600 * n


@pytest.mark.parametrize(
    ("encoder", "way_out"),
    [(encode.OneHotEncoder(), "sparse_output=True"), (encode.RankHotEncoder(), "max_categories")],
)
def test_what_cannot_fit_is_refused_with_the_alternative(encoder, way_out, monkeypatch):
    monkeypatch.setattr("hetmix._utils.checks.memory_limit", lambda: 10**9)
    with pytest.raises(HetmixError, match=f'"c".*GB.*{way_out}'):
        encoder.fit_transform(column(*(f"key{number}" for number in range(20_000))))


@pytest.mark.parametrize(
    "settings",
    [{"base": 0}, {"min_frequency": 1.5}, {"max_categories": 1}, {"handle_unknown": "value"}],
)
def test_bad_parameters_are_named(settings):
    with pytest.raises(HetmixError, match=next(iter(settings))):
        encode.BaseNEncoder(**settings).fit(column("a"))
