"""Supervised models see a text's words."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score, r2_score, roc_auc_score

import hetmix
from hetmix._space import ScoredData, TermCounts, Vocabulary
from hetmix._table import fit_rows, with_outcome
from hetmix.cluster import EmbeddingClustering
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor, with_word_scores
from hetmix.linear._words_ridge import N_FOLDS, Covariates, Features, ridge
from hetmix.select import StructureSelector
from tests.tables import in_batches

TEXT = {"text": ["note"]}
LATIN = [
    "".join(word) for word in np.random.default_rng(0).choice([*"bdfgklmnprstaeiou"], (400, 6))
]
HAN = [chr(0x4E00 + 2 * at) + chr(0x4E01 + 2 * at) for at in range(400)]


def notes(n_rows, seed, words=LATIN, space=" "):
    """Ten topics make the leading components. Only words 0 and 1, in any topic, move the target."""
    random = np.random.default_rng(seed)
    codes = 2 + random.integers(10, size=(n_rows, 1)) * 39 + random.integers(39, size=(n_rows, 12))
    codes[:, 5] = np.where(
        random.random(n_rows) < 0.3, random.integers(2, size=n_rows), codes[:, 5]
    )
    X = pd.DataFrame({"note": [space.join(words[code] for code in row) for row in codes]})
    X["x"] = random.normal(size=n_rows)
    truth = 3.0 * (codes[:, 5] == 0) - 3.0 * (codes[:, 5] == 1) + X["x"].to_numpy()
    return X, truth + 0.3 * random.normal(size=n_rows)


@pytest.mark.parametrize(("words", "space"), [(LATIN, " "), (HAN, "")], ids=["latin", "han"])
def test_the_words_that_matter_are_found_and_named(words, space):
    (X, y), (new, truth) = notes(900, 0, words, space), notes(400, 1, words, space)
    model = OccurrenceRegressor(schema=TEXT).fit(X, y)
    assert r2_score(truth, model.predict(new)) > 0.93
    named = model.effects_["note"].set_index("value")
    assert named.loc[words[0], "effect"] > 0.5 and named.loc[words[1], "effect"] < -0.5
    assert all(word in words[0] + words[1] for word in named.index[:2])
    assert named.loc[words[0], "share"] == pytest.approx(X["note"].str.contains(words[0]).mean())


def test_a_words_effect_is_what_it_adds_to_the_prediction():
    X, y = notes(900, 0)
    model = OccurrenceRegressor(schema=TEXT, interactions=0).fit(X, y)
    held = X[X["note"].str.contains(LATIN[0])]
    without = held.assign(note=held["note"].str.replace(LATIN[0], "qqqqq"))
    added = (model.predict(held) - model.predict(without)).mean()
    named = model.effects_["note"].set_index("value")
    assert named.loc[LATIN[0], "effect"] == pytest.approx(added, rel=0.25)


def test_classes_get_an_effect_each():
    (X, y), (new, truth) = notes(700, 0), notes(300, 1)
    y, truth = (np.digitize(v - t["x"], [-1.5, 1.5]) for v, t in ((y, X), (truth, new)))
    model = OccurrenceClassifier(schema=TEXT).fit(X, y)
    assert model.score(new, truth) > 0.95
    assert model.effects_["note"].set_index("value").loc[LATIN[0]].idxmax() == "effect_2"


def test_a_misspelt_word_keeps_some_of_its_effect():
    X, y = notes(900, 0)
    model = OccurrenceRegressor(schema=TEXT).fit(X, y)
    up, down = model.predict(pd.DataFrame({"note": [LATIN[0] + "s", LATIN[1] + "s"], "x": 0.0}))
    assert up - down > 1


def test_repeated_labels_keep_their_identity():
    """Each title has a pay of its own, and the same few words as the others."""
    random = np.random.default_rng(0)
    titles = pd.unique(pd.Series([" ".join(random.permutation(LATIN[:5])) for _ in range(60)]))
    pay, codes = random.normal(size=len(titles)), random.integers(len(titles), size=1200)
    X, y = pd.DataFrame({"note": titles[codes]}), pay[codes] + 0.1 * random.normal(size=1200)
    model = OccurrenceRegressor(schema=TEXT).fit(X, y)
    shouted = pd.DataFrame({"note": [f" {title.upper()}" for title in titles]})
    assert r2_score(pay, model.predict(shouted)) > 0.97


def is_scored(X, y, **schema):
    rows, outcome = with_outcome(fit_rows(X, hetmix.Schema(**TEXT, **schema)), y)
    return isinstance(with_word_scores(rows, outcome, 0), ScoredData)


def test_words_that_tell_nothing_new_are_not_confirmed():
    X = notes(200, 0)[0]
    X["first"] = X["note"].str.contains(LATIN[0]) * 1.0
    noises = np.random.default_rng(0).normal(size=(10, 200))
    assert not any(is_scored(X, noise + 3 * X["first"]) for noise in noises)
    assert is_scored(X.drop(columns="first"), noises[0] + 6 * X["first"])


def test_a_persons_own_words_do_not_pass_for_evidence():
    person = np.arange(400) // 5
    X = pd.DataFrame({"note": np.array(LATIN)[person], "person": person})
    y = np.random.default_rng(0).normal(size=80)[person]
    y += np.linspace(0, 0.01, 400)  # exact copies would be kept together anyway
    assert not is_scored(X, y, group="person")
    assert is_scored(X[["note"]], y)


def test_a_text_is_selected_for_its_words():
    X, y = notes(600, 0)
    X["other"] = notes(600, 5)[0]["note"]
    selector = StructureSelector(schema={"text": ["note", "other"]}).fit(X, y)
    assert sorted(selector.order_) == ["note", "x"]


def test_a_saved_model_answers_alike_and_holds_no_rare_word(tmp_path):
    X, y = notes(400, 0)
    X.loc[:3, "note"], y[:4] = "Wilhelmina", 9
    X.loc[4:40, "note"] = None
    model = OccurrenceClassifier(schema=TEXT).fit(X, y > 0)
    hetmix.save(model, tmp_path / "model.hetmix")
    loaded, new = hetmix.load(tmp_path / "model.hetmix"), notes(200, 1)
    scores = model.decision_function(new[0])
    assert roc_auc_score(new[1] > 0, scores) > 0.9
    assert (loaded.decision_function(new[0]) == scores).all()
    assert_allclose(model.decision_function(new[0][7:8]), scores[7:8], atol=1e-9)
    assert "wilhelmina" not in {*loaded.effects_["note"]["value"]}
    assert np.isfinite(model.decision_function(X.assign(note=[None, "", "?!", "\0"] * 100))).all()


def test_batches_give_the_same_scores():
    X, y = notes(300, 0)
    results = []
    for data in (X, in_batches(X, [0, 70, 200])):
        rows, outcome = with_outcome(fit_rows(data, hetmix.Schema(**TEXT)), y)
        rows = with_word_scores(rows, outcome, 0)
        results.append(
            np.vstack([rows.scores["note"].scores(t, "note") for t in rows.tables.each()])
        )
    assert_allclose(*results, atol=1e-3)


def test_the_report_prints_no_word(tmp_path):
    X, y = notes(150, 0)
    result = hetmix.analyze(X.assign(y=y), target="y", schema=TEXT, n_clusters=2)
    result.write(tmp_path)
    assert "note" in result.summary["selected"]
    for file in (tmp_path / "report.html", tmp_path / "summary.json", *tmp_path.glob("tables/*")):
        assert not set(LATIN) & set(re.findall(r"\w+", file.read_text("utf-8")))


def test_each_fold_is_the_ridge_regression_of_the_formula(monkeypatch):
    monkeypatch.setattr("hetmix.linear._words_ridge._STRENGTHS", np.array([2.0]))
    monkeypatch.setattr("hetmix.linear._words_ridge._STRENGTHS_OF_OTHERS", [0.5])
    monkeypatch.setattr("hetmix.linear._words_ridge._EVEN_SHARE", 1.0)
    monkeypatch.setattr("hetmix.linear._words_ridge._TOLERANCE", 1e-5)
    random = np.random.default_rng(0)
    X, Z, y = (random.normal(size=(60, n)).astype(np.float32) for n in (80, 3, 2))
    X, weights, folds = X / 9, random.uniform(0.5, 2, 60), np.arange(60) % N_FOLDS
    (coefficients,) = ridge([Features([np.eye(60), X])], Covariates(Z, y, weights, folds))
    both, penalty = np.column_stack([X, Z, np.ones(60)]), np.diag([2] * 80 + [0.5] * 3 + [0])
    for fold in range(N_FOLDS + 1):
        pulls = both.T * weights * (folds != fold)
        expected = np.linalg.solve(pulls @ both + penalty, pulls @ y)
        assert_allclose(coefficients[:, fold], expected[:80], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t 'buy' it!", ["don't", "buy", "it", "!"]),
        ("很好abc", ["很", "好", "abc"]),
        ("हिंदी भाषा", ["हिंदी", "भाषा"]),
        ("ＡＢ-12", ["ab", "-", "12"]),
    ],
)
def test_words_are_split_in_any_script(text, words):
    assert TermCounts.of([text]).words == words


def test_the_hashes_that_model_files_hold_never_change():
    assert TermCounts.of(["a b"]).keys.tolist() == [
        3405396810240292928,
        8453121595177857668,
        8064652577661087557,
        68023050173570631,
    ]


@given(st.lists(st.text(max_size=12), min_size=1, max_size=5))
def test_a_texts_features_do_not_depend_on_the_other_texts(texts):
    vocabulary = Vocabulary.fit(TermCounts.of(texts), np.ones(len(texts)))
    together, alone = (vocabulary.factors(TermCounts.of(some)) for some in (texts, texts[-1:]))
    assert abs((together[0] @ together[1])[[-1]] - alone[0] @ alone[1]).max() < 1e-6


@pytest.mark.parametrize(("words", "space"), [(LATIN, " "), (HAN, "")], ids=["latin", "han"])
@pytest.mark.parametrize("length", [4, 20])
def test_topics_are_found_without_a_target_in_labels_and_in_prose(words, space, length):
    random, topic = np.random.default_rng(0), np.arange(240) % 3
    codes = topic[:, None] * 8 + random.integers(8, size=(240, length))
    X = pd.DataFrame({"note": [space.join(words[code] for code in row) for row in codes]})
    model = EmbeddingClustering(3, schema=TEXT).fit(X[:180])
    assert adjusted_rand_score(topic[180:], model.predict(X[180:])) > 0.95
