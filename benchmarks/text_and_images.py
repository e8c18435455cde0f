"""Text and images

The default additive model on three splits of 80% for training and 20% for testing (seeds 0 to 2).
The score is ROC-AUC on `clothing_reviews`, and R² on the others. Times are CPU seconds on one
thread for fitting and predicting, as a mean of the splits.

The peers are skrub's `tabular_pipeline`, and a linear model on TF-IDF of words and pairs beside
the other columns, whose penalty is chosen by cross-validation. On `houses`, that model gets the
photographs' embedding in place of TF-IDF.

The method's settings were chosen on other text (Chinese reviews, tweets, film titles and a museum's
catalogue), and on those rows of the first two tables that no split tests.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import hetmix
from benchmarks._data import FOLDER, Public, load, paths
from benchmarks._page import table
from benchmarks._prediction import is_regression, split
from hetmix.encode import PretrainedEncoder
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor

PEERS = ("skrub", "torch", "transformers")
MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
TEXTS = ("clothing_reviews", "employee_salaries")
SEEDS = (0, 1, 2)
_N_TIMED = 64


def measured(data: Public, make: Callable[[Public], Any]) -> tuple[float, float]:
    """The mean score, and the mean seconds."""
    scores, start = [], time.process_time()
    for train, test in (split(data, seed) for seed in SEEDS):
        model = make(train).fit(train.X, train.y)
        if is_regression(data):
            scores.append(r2_score(test.y, model.predict(test.X)))
        else:
            scores.append(roc_auc_score(test.y, model.predict_proba(test.X)[:, 1]))
    return float(np.mean(scores)), (time.process_time() - start) / len(SEEDS)


def additive(train: Public) -> Any:
    kind = OccurrenceRegressor if is_regression(train) else OccurrenceClassifier
    return kind(schema=train.schema)


def skrub(train: Public) -> Any:
    from skrub import tabular_pipeline

    return tabular_pipeline("regressor" if is_regression(train) else "classifier")


def columns_for_peer(train: Public) -> Any:
    schema, logs = train.schema, FunctionTransformer(np.log1p)
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(schema.interval)),
        (make_pipeline(SimpleImputer(), logs, StandardScaler()), list(schema.ratio)),
        (OneHotEncoder(handle_unknown="ignore"), list(schema.nominal)),
        *((_tf_idf(), name) for name in schema.text),
        remainder="passthrough",
    )


def _tf_idf() -> Any:
    filled = FunctionTransformer(lambda texts: texts.fillna(""))
    return make_pipeline(filled, TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True))


def tf_idf(train: Public) -> Any:
    if is_regression(train):
        search = GridSearchCV(Ridge(), {"alpha": [0.1, 0.3, 1, 3]}, cv=3)
    else:
        linear = LogisticRegression(solver="liblinear")
        search = GridSearchCV(linear, {"C": [1, 3, 10, 30]}, cv=3, scoring="roc_auc")
    return make_pipeline(columns_for_peer(train), search)


def ridge(train: Public) -> Any:
    return make_pipeline(columns_for_peer(train), RidgeCV(np.logspace(-2, 2, 9)))


def with_model(data: Public, model: str) -> Public:
    named = dict.fromkeys([*data.schema.text, *data.schema.image], model)
    return replace(data, schema=replace(data.schema, models=named))


def texts() -> str:
    rows = []
    for name in TEXTS:
        data = load(name)
        additive(data).fit(data.X[:500], data.y[:500])  # compiles the kernels
        ours, theirs = measured(data, additive), measured(data, skrub)
        found = {"hetmix": ours, "skrub": theirs, "TF-IDF": measured(data, tf_idf)}
        PretrainedEncoder(MINILM).fit(data.X[list(data.schema.text)])
        found["hetmix with MiniLM, embedded already"] = measured(with_model(data, MINILM), additive)
        rows += [
            [name, method, f"{score:.4f}", f"{seconds:.2f}", f"{seconds / theirs[1]:.2f}"]
            for method, (score, seconds) in found.items()
        ]
    return table(["table", "method", "score", "seconds", "share of skrub's time"], rows)


def houses() -> Public:
    file, schema_file = paths("houses")
    schema = hetmix.Schema.load(schema_file)
    data = hetmix.read_table(file, schema=schema)
    scales = replace(schema, target=None, task=None, ignore=())
    return Public(data.drop(columns=[*schema.ignore, schema.target]), data[schema.target], scales)


def photographs() -> str:
    data = houses()
    plain = Public(data.X.drop(columns="photo"), data.y, replace(data.schema, image=()))
    vectors = (
        PretrainedEncoder(DINO).set_output(transform="pandas").fit_transform(data.X[["photo"]])
    )
    embedded = replace(plain, X=plain.X.join(vectors))
    rows = [
        [
            "additive model",
            measured(plain, additive)[0],
            measured(with_model(data, DINO), additive)[0],
        ],
        ["ridge", measured(plain, ridge)[0], measured(embedded, ridge)[0]],
    ]
    return table(["model on `houses`", "without photographs", "with DINOv2"], rows)


def bare_loops() -> dict[str, Callable[[list[str]], None]]:
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoTokenizer
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    processor = AutoImageProcessor.from_pretrained(DINO, backend="pil")
    inputs = {
        MINILM: lambda cells: tokenizer(cells, padding=True, truncation=True, return_tensors="pt"),
        DINO: lambda cells: processor([Image.open(cell) for cell in cells], return_tensors="pt"),
    }

    def loop_of(name: str) -> Callable[[list[str]], None]:
        model = AutoModel.from_pretrained(name).eval()

        def loop(cells: list[str]) -> None:
            with torch.inference_mode():
                for start in range(0, len(cells), 32):
                    model(**inputs[name](cells[start : start + 32]))

        return loop

    return {name: loop_of(name) for name in inputs}


def cost() -> str:
    """With both models loaded, and a cache that is empty."""
    reviews = load("clothing_reviews").X["Review Text"].dropna().tolist()[: 4 * _N_TIMED]
    photos = [str(FOLDER / cell) for cell in houses().X["photo"][:_N_TIMED]]
    rows, loops = [], bare_loops()
    for name, cells in ((DINO, photos), (MINILM, reviews)):
        X, encoder = pd.DataFrame({"cell": cells}), PretrainedEncoder(name, device="cpu")
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            os.environ["HETMIX_CACHE"] = first
            encoder.fit_transform(X[:2]), loops[name](cells[:2])
            os.environ["HETMIX_CACHE"] = second
            bare = _seconds(loops[name], cells)
            ours, again = (_seconds(encoder.fit_transform, X) for _ in range(2))
        rows.append([name, len(cells), *(f"{x:.2f}" for x in (bare, ours, ours / bare, again))])
    header = ["model", "values", "bare loop (s)", "hetmix (s)", "ratio", "second fit (s)"]
    return table(header, rows)


def _seconds(work: Callable[[Any], object], given: Any) -> float:
    start = time.process_time()
    work(given)
    return time.process_time() - start


COST = (
    "`PretrainedEncoder.fit_transform` with an empty cache, against a loop that passes batches of "
    "32 through the loaded model. hetmix also checks each file, and sorts texts by length."
)


def run() -> Iterator[str]:
    import torch

    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield texts()
        yield photographs()
        yield COST
        yield cost()
