"""`hetmix encode`, and `hetmix apply` on what it saves."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from hetmix import Schema
from hetmix._cli.encode import _HELP, _METHODS
from hetmix.encode import TargetEncoder
from tests.encode.tables import rich
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.fixture
def visits(hetmix_command):
    X, group = planted(missing=0.03)
    X = X.join(rich(240)[0][["note", "when"]]).assign(died=np.where(group == 0, "yes", "no"))
    X.insert(0, "patient_id", [f"P{number:03}" for number in range(len(X))])
    X.to_csv("visits.csv", index=False)
    return X


@pytest.fixture
def encode(hetmix_command, visits):
    def run(*options, status=0):
        result = hetmix_command("encode", "visits.csv", "-o", "out.csv", *options, status=status)
        return result.output if status else pd.read_csv("out.csv")

    return run


@pytest.mark.parametrize("method", [*_METHODS, "base-3"])
def test_every_method_writes_numbers_and_its_model_applies(encode, hetmix_command, method):
    written = encode("--method", method, "--target", "died", "--save", "model.hetmix")
    assert list(written)[:2] == ["row", "patient_id"]
    assert np.isfinite(written.iloc[:, 2:]).all(axis=None) == (method != "passthrough")
    assert not any(name.startswith("died") for name in written)
    hetmix_command("apply", "model.hetmix", "visits.csv", "-o", "again.csv")
    again = pd.read_csv("again.csv")
    assert list(again) == list(written)
    is_same = np.allclose(again.iloc[:, 2:], written.iloc[:, 2:], equal_nan=True)
    assert is_same == ("target" not in method)


def test_the_help_lists_every_method():
    assert [name for name in _METHODS if name not in _HELP] == ["auto"]


def test_methods_go_by_scale_and_by_column(encode, visits):
    options = ["count", "RankHot", "passthrough", "smoker=dummy"]
    written = encode(*(part for option in options for part in ("--method", option)))
    assert {"city_count", "size>=medium", "smoker=no", "note_pc1", "when_hour_sin"} <= {*written}
    assert "smoker=yes" not in written
    assert_allclose(written["age"], visits["age"])


def test_target_rows_are_the_held_out_ones(encode, visits):
    written = encode("--method", "target", "--target", "died", "--seed", 3)
    expected = TargetEncoder(random_state=3).fit_transform(visits[["city"]], visits["died"])
    assert_allclose(written[["city_target"]], expected)


def test_rows_without_a_target_are_coded_but_not_fitted(encode, visits, hetmix_command):
    visits["died"] = visits["died"].mask(visits.index % 10 == 0)
    visits.to_csv("visits.csv", index=False)
    arguments = ("visits.csv", "-o", "out.csv", "--method", "target", "--target", "died")
    assert "24 rows without a target" in hetmix_command("encode", *arguments).output
    known, found = visits["died"].notna(), pd.read_csv("out.csv")[["city_target"]]
    encoder = TargetEncoder(random_state=0)
    assert_allclose(
        found[known], encoder.fit_transform(visits[known][["city"]], visits["died"][known])
    )
    assert_allclose(found[~known], encoder.transform(visits[~known]))


def test_the_schemas_group_does_not_leak(encode):
    subjects = np.repeat(np.arange(200), 5)
    y = np.random.default_rng(0).integers(2, size=200)[subjects]
    pd.DataFrame({"s": subjects, "y": y}).to_csv("visits.csv", index=False)
    Schema(nominal=["s"], group="s", target="y").save("schema.json")
    written = encode("--method", "target", "--schema", "schema.json")
    assert roc_auc_score(y, written["s_target"]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "one-hut"], 'Did you mean "one-hot"'),
        (["--method", "target"], "--target COL"),
        (["--method", "count", "--method", "binary"], "Two methods"),
        (["--method", "occurrence", "--method", "bins"], "alone"),
        (["--method", "town=count"], '"town", which is not a column'),
        (["--method", "city=bins"], "is not a number"),
        (["--save", "visits.csv"], "overwritten"),
    ],
)
def test_bad_options_exit_with_a_message_and_write_nothing(encode, options, message):
    assert message in encode(*options, status=2)
    assert not Path("out.csv").exists()
