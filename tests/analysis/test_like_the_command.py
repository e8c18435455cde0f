"""Python gives what the command gives, and nothing is dropped in silence."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import hetmix
from benchmarks._planted import homes, visits
from hetmix import HetmixWarning, Schema
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.select import StructureSelector
from tests.tables import independent, planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def test_review_text_is_text(data_folder):
    table = pd.read_csv(data_folder / "clothing_reviews.csv", nrows=1500)
    X, y = table[["Review Text"]], table["Recommended IND"]
    models = (OccurrenceClassifier(schema=schema) for schema in (None, {"text": ["Review Text"]}))
    plain, declared = (m.fit(X[:1000], y[:1000]).decision_function(X[1000:]) for m in models)
    assert_allclose(plain, declared)
    assert roc_auc_score(y[1000:], plain) > 0.75


@pytest.mark.parametrize("schemas", [("infer", None), ("one", "one"), (None, None)])
def test_the_steps_of_a_pipeline_read_numbers_alike(schemas):
    table = homes(np.random.default_rng(0), 400, 8)
    X, y = table.drop(columns="rent").assign(age=table["age"].astype(str)), table["age"] > 40
    first, second = (Schema.infer(X) if schema == "one" else schema for schema in schemas)
    steps = StructureSelector(1, schema=first), OccurrenceClassifier(schema=second)
    pipeline = make_pipeline(*steps).fit(X, y)
    assert pipeline.predict(X[:2].assign(age=["12.34", "67.89"])).tolist() == [False, True]


def test_a_step_without_its_group_or_weight_says_so():
    table = visits(np.random.default_rng(0))
    for role in ("group", "weight"):
        with pytest.warns(HetmixWarning, match=f'{role} "who" is not in this table'):
            OccurrenceClassifier(schema={role: "who"}).fit(table[["x0"]], table["outcome"])


def test_rows_keep_the_index_of_a_filtered_frame():
    table = planted()[0].query("age > 30").sort_values("income")
    table["segment"] = (analysis := hetmix.analyze(table)).rows["cluster"]
    assert table["segment"].tolist() == analysis.model.predict(table).tolist()


def test_labels_are_matched_across_case_and_strangers_warn(recwarn):
    X = pd.DataFrame({"smokes": ["Yes", "No"] * 30, "type": ["AA", "Aa", "aa"] * 20})
    model = OccurrenceClassifier().fit(X, X["smokes"] == "Yes")
    assert model.predict(X.assign(smokes=X["smokes"].str.lower())).tolist() == [True, False] * 30
    with pytest.warns(HetmixWarning, match='"type" has unseen levels in 60 rows: "aA"'):
        model.predict(X.assign(type="aA"))


@pytest.mark.parametrize("first", [0, 1])
def test_a_larger_count_is_no_stranger(first, no_warnings):
    X = pd.DataFrame({"x": np.arange(90) % 3 + first})
    model = OccurrenceRegressor(schema="infer").fit(X, 10.0 * X["x"])
    top, beyond = model.predict(pd.DataFrame({"x": [first + 2, first + 3]}))
    assert beyond >= top > 10 * first + 19


def test_names_of_things_are_features_and_what_is_left_out_is_named(hetmix_command):
    random, n = np.random.default_rng(0), 300
    kinds = random.choice(["Sunny loft", "Cozy Room", "Quiet flat"], n)
    table = pd.DataFrame(
        {
            "product_name": [f"Widget {number}" for number in random.integers(900, size=n)],
            "city_name": [f"Town{chr(65 + number)}" for number in random.integers(25, size=n)],
            "name": [f"{kind} near stop {number}" for number, kind in enumerate(kinds)],
            "store_id": random.integers(39, size=n) + 100,
            "host_name": random.choice(["Ana", "Bo", "Cy"], n),
            "order_id": np.arange(n) + 5000,
            "empty": [[1]] * n,
            "price": random.lognormal(size=n),
        }
    )
    table.to_parquet("t.parquet")
    printed = hetmix_command("analyze", "t.parquet").stdout
    summary = json.loads(Path("hetmix-out/summary.json").read_text())
    assert summary["features"] == ["product_name", "city_name", "name", "store_id", "price"]
    assert [*summary["left_out"]] == ["host_name", "order_id", "empty"]
    noted = hetmix_command("cluster", "t.parquet", "-o", "c.csv").stderr
    for name, reason in summary["left_out"].items():
        assert f'"{name}": {reason}' in printed and f'"{name}": {reason}' in noted


def test_codes_with_a_telling_name_are_no_quantities():
    pids = [10056, 10059, 10089, 20093, 30124, 30140]
    table = pd.DataFrame({"pidnum": pids, "Site Number": [1, 7, 7, 12, 12, 1]})
    table = table.assign(age=[50, 61, 47, 55, 70, 66], **{"Number of sites": [1, 7, 7, 12, 12, 1]})
    assert Schema.infer(table) == Schema(
        id="pidnum", nominal=["Site Number"], ratio=["age", "Number of sites"]
    )


def test_without_any_link_every_column_is_unlinked():
    table = independent(300, 1).iloc[:, :5]
    assert hetmix.analyze(table).summary["unlinked"] == list(table)
