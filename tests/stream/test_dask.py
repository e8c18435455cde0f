"""Fits and lazy results on Dask, computed in this process. test_cluster.py has real workers."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import hetmix
from hetmix import HetmixError, HetmixWarning, Schema
from hetmix.cluster import EmbeddingClustering, KPrototypes
from hetmix.embed import GraphSpectralEmbedding
from hetmix.encode import DatetimeEncoder, OneHotEncoder, TableEncoder, TargetEncoder, TextEncoder
from hetmix.graph import FactorizedGraph
from hetmix.linear import OccurrenceClassifier
from hetmix.metrics import pairwise_distances
from hetmix.select._penalized import PenalizedSelector
from hetmix.select._structure import problem as _structure_problem
from hetmix.select._structure.selector import StructureSelector
from tests.stream.tables import awkward, partitioned
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
X, GROUP = awkward()


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def with_target(table, y):
    whole = partitioned(table.assign(y=y))
    return whole.drop(columns="y"), whole["y"]


def test_results_are_lazy_and_can_be_assigned_to_the_frame():
    model, lazy = EmbeddingClustering(3).fit(X), partitioned(X)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
        labelled = lazy.assign(cluster=model.predict(lazy))
        distances = model.set_output(transform="pandas").transform(lazy)
    expected = model.labels_
    model.set_params(n_clusters=2).fit(X)  # a later fit must not reach back
    assert_array_equal(labelled.compute()["cluster"], expected)
    assert_array_equal(distances.compute().to_numpy().argmin(1), expected)


@pytest.mark.parametrize("kind", [EmbeddingClustering, KPrototypes])
def test_training_labels_are_lazy_and_left_out_of_the_model_file(kind, tmp_path):
    model, expected = kind(3), kind(3).fit(X)
    labels = model.fit_predict(partitioned(X))
    assert isinstance(labels, dd.Series)
    assert_array_equal(labels.compute(), expected.labels_)
    if kind is EmbeddingClustering:
        assert_allclose(model.confidence_.compute(), expected.confidence_, atol=1e-9)
    hetmix.save(model, tmp_path / "m.hetmix")
    loaded = hetmix.load(tmp_path / "m.hetmix")
    assert loaded.labels_ is None and pickle.loads(pickle.dumps(model)).labels_ is None
    assert_array_equal(loaded.predict(X), expected.labels_)


def test_a_pipeline_stays_lazy():
    steps = make_pipeline(StructureSelector(3), GraphSpectralEmbedding(2), KPrototypes(3))
    lazy, y = with_target(X, GROUP)
    labels = clone(steps).fit(lazy, y).predict(lazy)
    assert_array_equal(labels.compute(), steps.fit(X, GROUP).predict(X))


def test_a_pipeline_goes_on_from_out_of_fold_codes():
    lazy, y = with_target(X.assign(ward=GROUP.astype(str))[["size", "ward"]], 10.0 * GROUP + 0.5)
    steps = make_pipeline(TargetEncoder(), StructureSelector(1), KPrototypes(3)).fit(lazy, y)
    assert steps[1].get_support().tolist() == [False, True]
    assert adjusted_rand_score(GROUP, steps.predict(lazy).compute()) == 1
    # A Series would be matched to the frame by an index that the array has lost.
    assert isinstance(steps[-1].labels_, da.Array)
    assert adjusted_rand_score(GROUP, lazy.assign(found=steps[-1].labels_)["found"].compute()) == 1


def test_an_array_gives_arrays_of_known_size_however_it_is_chunked():
    values = np.random.default_rng(0).normal(size=(600, 4)) + 4 * GROUP[:, None]
    lazy = da.from_array(values, ((0, 1, 299, 300), (3, 1)))
    on_dask, expected = EmbeddingClustering(3).fit(lazy), EmbeddingClustering(3).fit(values)
    assert not hasattr(on_dask, "feature_names_in_")
    assert on_dask.labels_.shape == (600,) and on_dask.transform(lazy).shape == (600, 3)
    assert_array_equal(on_dask.labels_.compute(), expected.labels_)
    assert_allclose(on_dask.confidence_.compute(), expected.confidence_, atol=1e-9)
    model = OccurrenceClassifier().fit(values, np.array([*"abc"])[GROUP])
    assert model.predict(lazy).compute().tolist() == model.predict(values).tolist()


@pytest.mark.parametrize("form", ["lazy", "in memory"])
def test_y_and_weights_may_be_lazy_or_in_memory(form):
    y, weights = X["age"].fillna(40).to_numpy(), np.arange(len(X)) % 3
    whole = partitioned(X.assign(y=y, w=weights))
    given = (whole["y"], whole["w"]) if form == "lazy" else (y, weights)
    on_dask = TargetEncoder().fit(whole[["city", "size"]], *given)
    expected = TargetEncoder().fit(X[["city", "size"]], y, weights)
    assert_allclose(on_dask.transform(X), expected.transform(X))


def test_x_and_y_of_one_parquet_folder_stay_in_step(tmp_path):
    """Dask would read the one column of y in fewer, larger partitions than X."""
    wide = X.assign(y=GROUP, **{f"c{i}": GROUP * i for i in range(8)})
    dd.from_pandas(wide, npartitions=8).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    on_dask = TargetEncoder().fit(lazy.drop(columns="y"), lazy["y"])
    expected = TargetEncoder().fit(wide.drop(columns="y"), GROUP)
    assert_allclose(on_dask.transform(wide), expected.transform(wide))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_training_codes_leave_out_a_row_s_own_group(is_sparse):
    random = np.random.default_rng(0)
    patient = random.integers(60, size=600)
    table = pd.DataFrame({"patient": patient, "twin": patient.astype(str), "ward": GROUP})
    y = random.normal(size=60)[patient] + 10 * GROUP
    target = TargetEncoder(smooth=0)
    model = TableEncoder({"twin": target, "ward": target}, schema=Schema(group="patient"))
    model.set_params(sparse_output=is_sparse)
    codes = model.fit_transform(*with_target(table, y)).compute()
    codes = codes.toarray() if is_sparse else codes
    # A patient's rows are all in one fold, so no other fold knows the patient.
    assert len(np.unique(codes[:, 0].round(9))) == 5
    for fold in np.unique(codes[:, 0].round(9)):
        inside = codes[:, 0].round(9) == fold
        means = pd.Series(y[~inside]).groupby(GROUP[~inside]).mean()
        assert_allclose(codes[inside, 1], means[GROUP[inside]])


def test_fit_transform_can_be_assigned_to_a_frame_whose_index_repeats():
    lazy = partitioned(X[["age", "city"]].assign(y=GROUP))
    plain = TableEncoder().fit_transform(lazy)["age"]
    target = TargetEncoder(smooth=0, target_type="continuous")
    by_fold = target.fit_transform(lazy[["y"]], lazy["y"])[:, 0]
    joined = lazy.assign(plain=plain, by_fold=by_fold).compute().dropna()
    assert joined["plain"].corr(joined["age"]) == pytest.approx(1)
    assert_allclose(joined["by_fold"], joined["y"], atol=1e-12)


def test_rows_that_change_places_are_refused_where_places_matter():
    def shuffled(part):
        return part.sample(frac=1, random_state=next(seeds))

    seeds, lazy = iter(range(10**6)), partitioned(X.assign(y=GROUP))
    lazy = lazy.map_partitions(lambda part: shuffled(part), meta=lazy._meta)
    table, y = lazy[["city"]], lazy["y"]
    expected = TargetEncoder().fit(X[["city"]], GROUP).transform(X)
    assert_allclose(TargetEncoder().fit(table, y).transform(X), expected)
    with pytest.raises(HetmixError, match="another order"):
        TargetEncoder().fit_transform(table, y)
    with pytest.raises(HetmixError, match="another order"):
        TargetEncoder().fit(table, GROUP)


def test_predictions_can_be_written_to_parquet(tmp_path):
    model, lazy = OccurrenceClassifier().fit(X, np.array([*"abc"])[GROUP]), partitioned(X)
    model.predict_proba(lazy).assign(label=model.predict(lazy)).to_parquet(tmp_path)
    written = pd.read_parquet(tmp_path)
    assert written.columns.tolist() == ["proba_a", "proba_b", "proba_c", "label"]
    assert written["label"].tolist() == model.predict(X).tolist()


def test_a_wide_table_is_screened_on_a_sample(monkeypatch):
    monkeypatch.setattr(_structure_problem, "_POOL", (20, 20))
    monkeypatch.setattr(_structure_problem, "_SCREENED_CELLS", 0)
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(1500, 30))).add_prefix("c")
    with pytest.warns(HetmixWarning, match="screened on a sample of 1,000"):
        on_dask = StructureSelector(2).fit(*with_target(table, 2 * table["c23"] + table["c6"]))
    assert on_dask.order_.tolist() == ["c23", "c6"]


def test_cross_validation_finds_the_planted_columns():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(900, 8))).add_prefix("c")
    y = 2 * table["c3"] + table["c6"] + random.normal(size=900)
    assert PenalizedSelector().fit(*with_target(table, y)).order_.tolist() == ["c3", "c6"]


def test_a_column_s_type_is_taken_from_where_it_has_values():
    table = pd.DataFrame({"kg": [None] * 300 + list(np.arange(300.0))}, dtype=object)
    table["note"] = [None] * 300 + ["chest pain", "broken ankle", "mild fever"] * 100
    with dask.config.set({"dataframe.convert-string": False}):
        model = TextEncoder().fit(partitioned(table))
    assert model.schema_ == TextEncoder().fit(table).schema_
    assert model.schema_.interval == ["kg"] and model.schema_.text == ["note"]
    days = pd.DataFrame({"day": ["NA"] * 300 + ["2024-01-05", "2024-03-07"] * 150})
    assert DatetimeEncoder().fit(partitioned(days, [0, 200])).schema_.datetime == ["day"]


def test_many_distinct_numbers_agree_within_the_stated_tolerance():
    table = planted(40_000)[0].sort_values("age", ignore_index=True)
    on_dask = EmbeddingClustering(3).fit(partitioned(table, list(range(0, 40_000, 2000))))
    expected = EmbeddingClustering(3).fit(table)
    coordinates = expected.embedding_.transform(table)
    errors = on_dask.embedding_.transform(table) - coordinates
    assert np.sqrt((errors**2).sum(1).mean()) < 0.01 * np.sqrt(coordinates.var(0).sum())
    assert (on_dask.predict(table) == expected.labels_).mean() > 0.999


def test_errors_name_the_row_in_the_whole_table_or_the_partition():
    table = X.assign(age=X["age"].where(X.index != 425, np.inf))
    with pytest.raises(HetmixError, match=r'Row 425 .*"age": the value is infinite'):
        KPrototypes(3).fit(partitioned(table))
    with pytest.raises(HetmixError, match=r"Within a partition: Row 5 "):
        KPrototypes(3).fit(X).predict(partitioned(table)).compute()
    with pytest.raises(HetmixError, match='no column "age"'):
        KPrototypes(3).fit(X).predict(partitioned(X.drop(columns="age")))


def ordered(levels):
    return {"size": pd.Categorical([*levels], [*levels], True)}


def in_two(*columns):
    parts = list(map(pd.DataFrame, columns))
    return dd.from_map(
        lambda index: parts[index], [0, 1], meta=parts[0][:0], enforce_metadata=False
    )


LAZY, Y = with_target(X, GROUP)
REFUSED = {
    "agglomerative.*does not fit": lambda: EmbeddingClustering(algorithm="agglomerative").fit(LAZY),
    "FactorizedGraph does not": lambda: GraphSpectralEmbedding(graph=FactorizedGraph()).fit(LAZY),
    "log loss": lambda: PenalizedSelector().fit(LAZY, Y),
    "cv as a number": lambda: PenalizedSelector(cv=KFold()).fit(LAZY, Y * 0.5),
    'method="out_of_fold" only': lambda: TargetEncoder("ordered").fit_transform(LAZY, Y),
    "y is not cut": lambda: TargetEncoder().fit(LAZY, Y.repartition(npartitions=2)),
    "y is not cut into": lambda: TargetEncoder().fit(LAZY, Y[Y > 0]),
    "y has 599 values": lambda: TargetEncoder().fit(LAZY, GROUP[1:]),
    "y is missing.*first in row 599": lambda: TargetEncoder().fit(LAZY, [*GROUP[1:], np.nan]),
    "y is on Dask": lambda: TargetEncoder().fit(X, Y),
    "sample_weight is on Dask": lambda: OneHotEncoder().fit(X, sample_weight=Y),
    "no rows": lambda: OneHotEncoder().fit(LAZY[LAZY["age"] > 999]),
    'ordered categories of "size"': lambda: TableEncoder().fit(in_two(*map(ordered, ["ab", "ba"]))),
    'type or .* of "size"': lambda: OneHotEncoder().fit(in_two({"size": [1]}, {"size": ["1"]})),
    "takes rows in memory": lambda: GraphSpectralEmbedding(2).fit(X).inverse_transform(LAZY),
    "not a Dask DataFrame. Call compute": lambda: pairwise_distances(LAZY),
    "not a Dask DataFrame": lambda: hetmix.analyze(LAZY),
    "not a Dask Array": lambda: OneHotEncoder().fit(LAZY["age"].values),
    "Sparse input": lambda: KPrototypes(3).fit(
        OneHotEncoder(sparse_output=True).fit_transform(LAZY)
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_done_is_refused(message):
    with pytest.raises(HetmixError, match=message):
        REFUSED[message]()
