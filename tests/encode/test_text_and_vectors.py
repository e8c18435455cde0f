"""Free text and vectors: their components, and their place in the graph and the main job."""

import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

import hetmix
from hetmix import HetmixError, Schema
from hetmix._schema import as_schema
from hetmix._space.axes import principal_axes
from hetmix._space.text import N_BUCKETS
from hetmix._space.words import gram_counts
from hetmix.cluster import EmbeddingClustering
from hetmix.embed import GraphSpectralEmbedding
from hetmix.encode import OccurrenceEncoder, TableEncoder, TextEncoder
from hetmix.graph import MarkovGraph
from tests.encode.tables import RICH, TOPICS, notes, rich
from tests.tables import in_batches

VECTOR = Schema(vectors={"v": "v"})
MODELS = [TableEncoder, OccurrenceEncoder, GraphSpectralEmbedding]


def vectors(n_rows=60, size=5):
    random = np.random.default_rng(0)
    cells = random.normal(size=(n_rows, size)) @ random.normal(size=(size, size))
    return pd.DataFrame(cells).add_prefix("v")


def bucket(gram):
    state = 0xCBF29CE484222325
    for character in gram:
        state = (state ^ ord(character)) * 0x100000001B3 % 2**64
    return (state ^ state >> 32) % N_BUCKETS


def test_counts_are_those_of_plain_python():
    texts = ["banana banana", "", "a", "東京 😀 tower"]
    counts = gram_counts(texts, (2, 4), N_BUCKETS)
    for row, text in zip(counts.toarray(), texts, strict=True):
        text = f" {text} "
        grams = (text[i : i + n] for n in (2, 3, 4) for i in range(len(text) - n + 1))
        assert {place: row[place] for place in np.flatnonzero(row)} == Counter(map(bucket, grams))


def test_text_codes_are_principal_components_of_tf_idf():
    texts = rich(80)[0]["note"].tolist() * 2
    counts = gram_counts(texts, (3, 4), N_BUCKETS).toarray()
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, counts.any(0)])
    expected = PCA(5, svd_solver="full").fit_transform(weighted.toarray())
    scores = TextEncoder(5).fit_transform(pd.DataFrame({"t": texts}))
    assert_allclose(np.abs(scores), np.abs(expected), atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "rank"), [((50, 8), 8), ((9, 50), 8), ((1030, 1040), 9), ((1030, 1040), 3)]
)
def test_each_solver_finds_the_principal_axes(shape, rank):
    random = np.random.default_rng(0)
    left, right = random.normal(size=(shape[0], rank)), random.normal(size=(rank, shape[1]))
    matrix, weights = left @ right / np.sqrt(right.size), random.integers(1, 3, shape[0])
    peer = PCA(min(rank, 5), svd_solver="randomized", random_state=0)
    peer.fit(matrix.repeat(weights, axis=0))
    for given in (matrix, sparse.csr_array(matrix)):
        mean, axes = principal_axes(given, weights * 1.0, 5)
        assert_allclose(mean, peer.mean_, atol=1e-12)
        assert_allclose(np.abs(peer.components_ @ axes), np.eye(min(rank, 5)), atol=1e-6)


def test_case_spacing_and_composed_letters_do_not_matter():
    encoder = TextEncoder().fit([["café au lait"], ["tea"], ["black coffee"]])
    first, second = encoder.transform([["café au lait"], ["  CAFE\u0301\tau \n lait"]])
    assert_array_equal(first, second)


def test_new_texts_with_typing_errors_keep_their_topic():
    (X, group), (new, truth) = rich(), rich(seed=1)
    new["note"] = new["note"].str.replace("e", "", n=2).str.replace("s", "z", n=1)
    encoder = TextEncoder().fit(X[["note"]])
    model = LogisticRegression().fit(encoder.transform(X), group)
    assert model.score(encoder.transform(new), truth) > 0.97


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cells", [[None] * 3, ["same"] * 3, ["", " ", None], ["one", None, "two"]])
def test_degenerate_texts_and_vectors_are_harmless(model, cells):
    numbers = [np.nan if cell is None else len(cell) for cell in cells]
    X = pd.DataFrame({"t": cells, "v1": numbers, "v2": np.nan, "v3": 1.0, "x": [1, 2, 4]})
    for members in (["v1", "v2"], ["v2"], ["v1", "v3"]):
        fitted = model(schema=Schema(text=["t"], vectors={"v": members}))
        codes = fitted.fit_transform(X)
        assert np.isfinite(codes).all()
        assert list(fitted.inverse_transform(codes)) == list(X)
        assert np.isfinite(fitted.transform(X.assign(t="new", v1=9, v2=9))).all()


def test_a_vector_keeps_the_distances_between_its_standardised_rows():
    X = vectors()
    encoder = OccurrenceEncoder(schema=VECTOR)
    codes = encoder.fit_transform(X)
    assert encoder.blocks_ == {"v": slice(0, 5)}
    assert encoder.get_feature_names_out()[0] == "v_pc1"
    ratios = pdist(codes) / pdist(stats.zscore(X))
    assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize("model", [OccurrenceEncoder(), GraphSpectralEmbedding(None)], ids=repr)
def test_a_vector_comes_back_in_its_own_columns(model):
    X = vectors().assign(label=list("ab") * 30)
    X.iloc[3, :5] = np.nan
    codes = model.set_params(schema=VECTOR).fit_transform(X)
    pd.testing.assert_frame_equal(model.inverse_transform(codes), X)


def test_fewer_components_give_the_best_reconstruction():
    X = stats.zscore(vectors())
    encoder = OccurrenceEncoder(n_components=2, schema=Schema(vectors={"v": "x"}))
    peer = PCA(2).fit(X)
    expected = peer.inverse_transform(peer.transform(X))
    assert_allclose(encoder.inverse_transform(encoder.fit_transform(np.asarray(X))), expected)


def test_one_missing_cell_counts_as_its_mean():
    X = vectors()
    encoder = OccurrenceEncoder(schema=VECTOR).fit(X)
    expected = encoder.transform(X.assign(v2=X["v2"].mean()))
    assert_allclose(encoder.transform(X.assign(v2=np.nan)), expected)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"v": ["v0", "label"]}, '"label" is nominal'),
        ({"v": ["v0", "v1"], "w": ["v1", "v2"]}, '"v1" is in the vectors'),
        ({"label": "v"}, "has a column's name"),
    ],
)
def test_impossible_vectors_are_refused(declared, message):
    with pytest.raises(HetmixError, match=message):
        OccurrenceEncoder(schema=Schema(vectors=declared)).fit(vectors().assign(label="a"))


def test_occurrences_stay_between_zero_and_one():
    X, far = rich(missing=0.05)[0], rich(seed=1)[0]
    far[list(far.filter(like="scan"))] *= 50
    encoder = OccurrenceEncoder(schema=RICH).fit(X)
    codes = encoder.transform(pd.concat([X, far]))
    assert 0 <= codes.min() <= codes.max() <= 1
    assert_allclose(encoder.occurrence_, codes[: len(X)].mean(0))


@pytest.mark.parametrize("model", MODELS)
def test_the_contract_holds_for_dates_text_and_vectors(model, tmp_path):
    X = rich(missing=0.05)[0]
    fitted = model(schema=RICH).fit(X)
    expected = fitted.transform(X)

    def check(other, rows=X):
        order = pd.Index(other.get_feature_names_out()).get_indexer(fitted.get_feature_names_out())
        assert_allclose(other.transform(rows)[:, order], expected[: len(rows)], atol=1e-7)

    check(fitted, X[:1])
    check(model(schema=RICH).fit(in_batches(X, [0, 7, 150])))
    check(model(schema=RICH).fit(X[X.columns[::-1]]))
    rescaled = X.assign(scan_3=X["scan_3"] * 1e4 - 7)
    check(model(schema=RICH).fit(rescaled), rescaled)
    hetmix.save(fitted, tmp_path / "model.hetmix")
    assert_array_equal(hetmix.load(tmp_path / "model.hetmix").transform(X), expected)
    assert fitted.transform(X[:0]).shape == (0, expected.shape[1])
    assert not any(word.encode() in pickle.dumps(fitted) for word in TOPICS[0])


def test_weights_count_as_repeated_rows():
    X, weights = rich(120, missing=0.05)[0], np.arange(120) % 3
    counted = replace(as_schema(RICH), weight_kind="frequency")
    weighted = OccurrenceEncoder(schema=counted).fit(X, sample_weight=weights)
    repeated = OccurrenceEncoder(schema=RICH).fit(X.loc[X.index.repeat(weights)])
    assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-7)


def test_a_text_that_few_rows_have_is_fitted_on_all_of_those(monkeypatch):
    monkeypatch.setattr("hetmix._space.sampled.SAMPLE_ROWS", 50)
    X = rich(40)[0][["note"]]
    among_missing = TextEncoder().fit(X.reindex(range(5000)))
    assert_allclose(among_missing.transform(X)[:, :-1], TextEncoder().fit_transform(X), atol=1e-9)


def test_the_graph_joins_whole_features_and_leaves_noise_out():
    X, random = rich(missing=0.03)[0], np.random.default_rng(5)
    noise = pd.DataFrame(random.normal(size=(len(X), 30))).add_prefix("noise_")
    X = X.join(noise).assign(chat=notes(random.integers(3, size=len(X)), random))
    schema = Schema(text=["note", "chat"], vectors={"scan": "scan_", "noise": "noise_"})
    components = MarkovGraph(schema=schema).fit(X).graph_.connected_components()
    assert components == [["note", "when", "ward", "scan"], ["noise"], ["chat"]]


def test_clusters_come_from_text_and_their_centres_can_be_read_again():
    X, group = rich()
    schema = Schema(text=["note"])
    alone = EmbeddingClustering(3, schema=schema, random_state=0)
    assert adjusted_rand_score(group, alone.fit_predict(X[["note"]])) > 0.95
    model = EmbeddingClustering(schema=RICH, random_state=0).fit(X)
    assert adjusted_rand_score(group, model.labels_) > 0.95
    assert list(model.cluster_centers_) == list(X)
    assert model.cluster_centers_["note"].isna().all()
    assert model.predict(model.cluster_centers_).tolist() == [0, 1, 2]


def test_the_main_job_uses_text_and_shows_none_of_it(tmp_path):
    analysis = hetmix.analyze(rich()[0], schema={"vectors": {"scan": "scan_"}})
    assert analysis.summary["scales"]["note"] == "text"
    assert analysis.summary["unlinked"] == []
    analysis.write(tmp_path)
    for name in ("report.html", "summary.json", "schema.json", "rows.csv"):
        content = (tmp_path / name).read_text("utf-8")
        assert not any(word in content for word in ("palpitations", "fracture", "shivering"))


def test_the_main_job_on_text_and_a_vector_alone():
    X, schema = rich()[0].drop(columns=["when", "ward"]), {"vectors": {"scan": "scan_"}}
    assert hetmix.analyze(X, schema=schema).summary["has_clusters"]
    two = hetmix.analyze(
        X.drop(columns="note"), schema={"vectors": {"a": list(X)[1:13], "b": list(X)[13:]}}
    )
    assert two.summary["n_clusters"] == 3


def test_clusters_that_only_the_text_tells_apart_are_kept():
    X, group = rich()
    X = X[["note"]].assign(flag=(group == 0) ^ (np.random.default_rng(1).random(len(X)) < 0.1))
    model = EmbeddingClustering(3, schema=Schema(text=["note"]), random_state=0)
    assert adjusted_rand_score(group, model.fit_predict(X)) > 0.8


def test_each_text_is_scored_once_however_many_passes_a_fit_makes(monkeypatch):
    from hetmix._space import text
    from hetmix.cluster import EmbeddingClustering

    random = np.random.default_rng(0)
    words = random.choice(["pain", "chest", "ankle", "broken", "fever", "cough"], (600, 5))
    table = pd.DataFrame({"note": list(map(" ".join, words)), "n": (words == "pain").sum(1)})
    model = EmbeddingClustering(2, schema={"text": ["note"]})
    with monkeypatch.context() as patch:
        patch.setattr(text, "_MAX_CACHED", 0)
        uncached = model.fit(table).transform(table)
    scored = []
    project = text.TextAxes.project
    monkeypatch.setattr(
        text.TextAxes, "project", lambda self, cells: scored.extend(cells) or project(self, cells)
    )
    model.fit(table)
    # Once in the table, and once in each of the samples for the axes and for the clusters.
    assert len(scored) <= 3 * table["note"].nunique()
    np.testing.assert_allclose(model.transform(table), uncached, atol=1e-9)
