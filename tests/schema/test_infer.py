"""Inference gives sensible scales, and keeps and checks those that are given."""

import json
import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hetmix
from hetmix import HetmixError, Schema
from hetmix._schema.queries import held_out, roles_of, scales_of
from hetmix._schema.scales import SCALES
from hetmix._table.training_data import fit_rows
from hetmix.embed import GraphSpectralEmbedding

RANDOM = np.random.default_rng(0)
N = 120


def taken_as(name, cells):
    schema = Schema.infer(
        pd.DataFrame({name: np.resize(np.array(cells, object), N)}).infer_objects()
    )
    assert schema.reasons[name]
    return (scales_of(schema) | roles_of(schema))[name]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("kg", RANDOM.uniform(50, 90, N), "ratio"),
        ("change", RANDOM.normal(size=N), "interval"),
        ("year", range(1990, 2020), "interval"),
        ("smoker", [0, 1], "nominal"),
        ("smoker", [True, False], "nominal"),
        ("rating", [1, 2, 3, 4, 5], "ordinal"),
        ("hospital", [1, 2, 3, 4, 5], "nominal"),
        ("zip code", [10115, 80331, 20095], "nominal"),
        ("postal_area_km2", [10115, 80331, 20095], "ratio"),
        ("x", ["007", "012", "120"], "nominal"),
        ("x", range(1, N + 1), "id"),
        ("Unnamed: 0", range(N, 0, -1), "id"),
        ("x", [f"K{n}" for n in range(N)], "id"),
        ("UPC", [f"0360002914{n:02}" for n in range(12)], "nominal"),
        ("product_name", [f"Widget {n}" for n in range(100)], "text"),
        ("address", [f"{n} Elm Row" for n in range(100)], "ignore"),
        ("PatientID", RANDOM.permutation(N) * 7, "id"),
        ("patient number", range(500, 540), "group"),
        ("customer_order_number", [3, 9, 14, 2], "ratio"),
        ("3Ssn Porch", [0, 0, 0, *range(100, 130)], "ratio"),
        ("phone", RANDOM.integers(10**8, 10**9, N), "ignore"),
        ("name", [f"Name {n}" for n in range(60)], "ignore"),
        ("x", [f"the {n}th remark of all" for n in range(N)], "text"),
        ("x", ["2024-01-31", "2024-02-01"], "datetime"),
        ("x", ["1.5", "2.5", "NA"], "ratio"),
        ("x", ["NA", "None", "-"], "nominal"),
        ("x", [None], "ignore"),
        ("days_in_hospital", range(1, 30), "ratio"),
        ("Umsatz", RANDOM.lognormal(20, 0.45, N).round(), "ratio"),
        ("x", ["San José", "San Juan", "Smith Ltd", "Miller Inc", "Lima"], "nominal"),
    ],
)
def test_scales_of_columns(name, cells, expected):
    assert taken_as(name, list(cells)) == expected


@pytest.mark.parametrize(
    "order",
    [
        ["low", "medium", "high"],
        ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["none", "mild", "moderate", "severe"],
        ["<1", "1-4", ">=7"],
        ["<100", "100<=X<500", ">=1000"],
        ["18-24", "25-34", "65+"],
        ["0", "1", "2", "3+"],
        ["Stage I", "Stage II", "Stage IV"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
    ],
)
def test_ordered_labels_get_their_order(order):
    assert Schema.infer(pd.DataFrame({"x": sorted(order)[::-1] * 3})).ordinal == {"x": order}


def test_text_in_a_frame_is_judged_as_in_a_file():
    table = pd.DataFrame(
        {"cost": ["1.234,5", "80,25", "7"], "seen": ["31/01/2024", "01/02/2024", ""]}
    )
    schema = Schema.infer(table)
    assert schema.formats == {"cost": "1.234,5", "seen": "%d/%m/%Y"}
    model = GraphSpectralEmbedding(1, schema=schema).fit(table)
    typed = pd.DataFrame({"cost": [80.25], "seen": pd.to_datetime(["2024-02-01"])})
    np.testing.assert_allclose(model.transform(table[1:2]), model.transform(typed))
    with pytest.raises(HetmixError, match=r'Row 3 .*"72 kg" is not a number'):
        Schema.infer(pd.DataFrame({"kg": ["61.5", "80", "77", "72 kg"]}))
    with pytest.raises(HetmixError, match="day first"):
        Schema.infer(pd.DataFrame({"seen": ["01/02/2024", "03/04/2024"]}))


TABLE = pd.DataFrame({"kg": [61.5, 80, 72], "sex": ["f", "m", "x"]})


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"ratio": ["kgs"]}, 'no column "kgs".*Did you mean "kg"'),
        ({"missing": {"age": [0]}}, 'no column "age"'),
        ({"ratio": ["sex"]}, '"f" is not a number'),
        ({"datetime": ["sex"]}, '"f" is not a date'),
        ({"nominal": {"sex": ["f", "m"]}}, '"x" is not among'),
        ({"ordinal": ["sex"]}, "order .* is not known"),
        ({"target": "sex", "task": "binary"}, "has 3 values"),
        ({"target": "sex", "positive_class": "y"}, 'positive_class is "y"'),
        ({"views": {"labs": "lab_"}}, "No column belongs"),
    ],
)
def test_a_schema_that_contradicts_the_data(schema, message):
    with pytest.raises(HetmixError, match=message):
        Schema.infer(TABLE, schema=schema)


def test_what_is_given_is_kept_and_inference_is_idempotent():
    schema = Schema.infer(TABLE, target="sex", schema={"interval": ["kg"]})
    assert schema == Schema(target="sex", task="multiclass", nominal=["sex"], interval=["kg"])
    assert Schema.infer(TABLE, schema=schema) == schema
    assert Schema.infer(TABLE, target="kg", schema=schema).ignore == ["sex"]


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
def test_adult_and_the_trial_without_their_schema_files(data_folder):
    adult = Schema.infer(hetmix.read_table(data_folder / "adult.csv"), target="income")
    assert {"age", "fnlwgt", "capital-gain", "capital-loss", "hours-per-week"} <= {*adult.ratio}
    assert {"workclass", "occupation", "race", "sex", "native-country"} <= {*adult.nominal}
    assert (adult.task, held_out(adult)) == ("binary", {"income", "fnlwgt"})
    assert held_out(Schema.infer(hetmix.read_table(data_folder / "aki_alert.csv"))) == {"id"}


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
@pytest.mark.slow
def test_nine_in_ten_features_of_each_public_table_get_their_kind(data_folder):
    for schema_file in data_folder.glob("*.schema.json"):
        keys = json.loads(schema_file.read_text())
        labelled = Schema(**{key: keys[key] for key in SCALES if key in keys})
        data = hetmix.read_table(next(data_folder.glob(schema_file.name.split(".")[0] + ".csv*")))
        inferred = scales_of(Schema.infer(data))
        right = []
        for name, scale in scales_of(labelled).items():
            is_either = data[name].dtype.kind in "if" and "ordinal" in (scale, inferred.get(name))
            kinds = {s in ("interval", "ratio") for s in (scale, inferred.get(name))}
            right.append(name in inferred and (is_either or len(kinds) == 1))
        assert np.mean(right) >= 0.9, schema_file.name


@pytest.mark.parametrize(
    "name",
    ["id", "mrn", "USUBJID", "patientid", "patient_nbr", "NHS number", "Medical Record Number"],
)
@pytest.mark.parametrize("cells", [range(1001, 1013), [f"A{n}" for n in range(12)]])
def test_a_few_people_with_many_rows_each_are_the_group(name, cells):
    assert taken_as(name, list(cells)) == "group"


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("patient_name", ["Ada", "Bo", "Cy"], "ignore"),
        ("LastName", ["Ada", "Bo", "Cy"], "ignore"),
        ("contact", ["a@example.org", "b@example.org"], "ignore"),
        ("drug_name", ["aspirin", "heparin", "insulin"], "nominal"),
        ("site_id", [11, 12, 17], "nominal"),
        ("ICD-9", ["250.00", "250.0", "008.45", "401.9"], "nominal"),
        ("diag_1", range(400, 500), "nominal"),
        ("dx", [0.5, 1.25, 3.0], "ratio"),
        ("icd_shocks", [0, 4, 17], "ratio"),
    ],
)
def test_people_and_clinical_codes(name, cells, expected):
    assert taken_as(name, list(cells)) == expected


def test_a_target_is_one_columns_name():
    with pytest.raises(HetmixError, match="name of one column, not a Series"):
        Schema.infer(TABLE, target=TABLE["sex"])
    with pytest.raises(HetmixError, match="name of one column, not a list"):
        Schema.infer(TABLE, target=["sex"])
    assert Schema.infer(TABLE.set_axis([0, 1], axis=1), target=1).target == "x1"


def test_uuids_in_memory_are_labels():
    keys = [uuid.UUID(int=number % 3) for number in range(60)]
    column = pa.array([key.bytes for key in keys], pa.uuid())
    for table in (pa.table({"key": column}), pd.DataFrame({"key": keys})):
        assert fit_rows(table, Schema()).layout.columns[0].levels == tuple(map(str, keys[:3]))


def test_a_model_replaces_the_reason_why_images_were_left_out(tmp_path):
    from PIL import Image

    Image.new("RGB", (2, 2)).save(path := tmp_path / "scan.png")
    table = pd.DataFrame({"scan": [str(path)] * 3, "kg": [61.5, 80.0, 72.3]})
    before = Schema.infer(table)
    assert "need a pretrained model" in before.reasons["scan"]
    after = Schema.infer(table, schema=replace(before, models={"scan": "some/model"}))
    assert after.reasons["scan"] == "given a model"
