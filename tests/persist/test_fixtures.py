"""Files of every released format still load, and give the results that they gave."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

import hetmix
from hetmix import Schema
from hetmix._schema.keys import KEYS
from hetmix.embed import GraphSpectralEmbedding
from tests.contract.cases import Case, all_cases, results
from tests.persist.make_fixtures import FIXTURES, checked_rows, make_fixtures, stored_table

MODELS = sorted(Path(os.environ.get("HETMIX_FIXTURES", FIXTURES)).glob("*/*.hetmix"))


def check(file):
    model = hetmix.load(file)
    expected = json.loads(file.with_suffix(".json").read_text("utf-8"))
    found = results(model, checked_rows(stored_table(file.parent)[0], model))
    assert list(found.columns) == expected["columns"]
    # Networks compute in single precision, whose last digits differ between processors.
    tolerance = 1e-4 if re.search(r"hetmix\.nn|_pretrained", type(model).__module__) else 1e-6
    np.testing.assert_allclose(found.to_numpy(float), expected["rows"], tolerance, tolerance)


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
@pytest.mark.parametrize("file", MODELS, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_stored_model_gives_its_stored_results(file):
    if re.search("MLP|Transformer|Autoencoder|Diffusion", file.stem):
        pytest.importorskip("torch")
    if "Pretrained" in file.stem:
        pytest.importorskip("transformers")
    check(file)


@pytest.mark.skipif(
    not MODELS, reason="no format is frozen; run python -m tests.persist.make_fixtures"
)
def test_every_public_estimator_has_a_fixture():
    public = {type(case.estimator).__name__ for case in all_cases()}
    absent = public - {file.stem.partition("-")[0] for file in MODELS}
    assert not absent, "run python -m tests.persist.make_fixtures"


def test_the_generator_writes_what_is_absent_and_nothing_else(tmp_path):
    first, second = Case(GraphSpectralEmbedding(2)), Case(GraphSpectralEmbedding(1), "one")
    assert make_fixtures(tmp_path, [first]) == [first.name]
    before = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    assert make_fixtures(tmp_path, [first, second]) == [second.name]
    assert before == {file: file.stat().st_mtime_ns for file in before}
    check(tmp_path / f"{second.name}.hetmix")


def test_the_format_1_schema_file():
    file = FIXTURES / "format-1" / "every-key.schema.json"
    assert set(json.loads(file.read_text("utf-8"))) <= {"version", *KEYS}
    assert Schema.load(file) == Schema(
        target="died",
        task="binary",
        nominal={"city": ["Zürich", "Oslo"], "smoker": [False, True], "ward": None},
        ordinal={"pain": ["low", "high"], "stage": [1, 2, 2.5]},
        interval=["change"],
        ratio=["cost", "kg"],
        text=["note"],
        datetime=["born", "seen"],
        ignore=["name"],
        id="visit",
        group="patient",
        weight="sampling",
        treatment="arm",
        post_treatment=["stay"],
        positive_class=1,
        control="placebo",
        missing={"cost": [-99, "refused"]},
        formats={"cost": "1.234,5", "kg": "1234.5 kg", "born": "excel", "seen": "%d/%m/%Y"},
        views={"money": ["cost", "change"], "labs": "lab_"},
        vectors={"scan": "pixel_"},
    )
