import numpy as np
import pandas as pd
import pytest

import hetmix
from tests.tables import planted


@pytest.fixture
def table(tmp_path):
    X, group = planted()
    table = X.assign(kind=np.array(["x", "y", "z"])[group], cost=X["age"] * 3.1)
    table.loc[:6, ["kind", "cost"]] = None
    table.to_csv(tmp_path / "t.csv", index=False)
    return table


def test_classes(hetmix_command, table):
    said = hetmix_command("train", "t.csv", "--target", "kind", "--save", "m.hetmix").stdout
    assert 'Trained on 233 rows to predict "kind", one of "x", "y", "z".' in said
    assert 'Left out 7 rows without a value of "kind".' in said
    table.drop(columns="kind").to_csv("new.csv", index=False)
    hetmix_command("apply", "m.hetmix", "new.csv", "-o", "out.csv")
    out = pd.read_csv("out.csv")
    assert list(out) == ["row", "prediction", "proba_x", "proba_y", "proba_z"]
    assert (out["prediction"] == table["kind"])[7:].all()


def test_a_number_with_the_schemas_target_and_missing_code(hetmix_command, table, tmp_path):
    table.fillna({"cost": -99}).to_csv("t.csv", index=False)
    (tmp_path / "s.json").write_text('{"target": "cost", "missing": [-99], "keep": ["age"]}')
    said = hetmix_command("train", "t.csv", "--schema", "s.json", "--save", "m.hetmix").stdout
    assert "Left out 7 rows" in said
    assert 'effects: "age"' in said
    hetmix_command("apply", "m.hetmix", "t.csv", "-o", "out.csv")
    assert np.abs(pd.read_csv("out.csv")["prediction"] - table["age"] * 3.1).mean() < 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--save", "m.hetmix"], "--target"),
        (["--target", "kinds", "--save", "m.hetmix"], 'Did you mean "kind"'),
        (["--target", "kind", "--save", "t.csv"], "t.csv"),
    ],
)
def test_bad_arguments_write_nothing(hetmix_command, table, tmp_path, arguments, message):
    assert message in hetmix_command("train", "t.csv", *arguments, status=2).stderr
    assert not (tmp_path / "m.hetmix").exists()


@pytest.mark.parametrize("command", ["train", "select"])
def test_what_analyze_leaves_out_is_left_out(hetmix_command, command):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.normal(40, 9, 300).round(1), "fare": random.random(300)})
    table["survived"] = table["age"] + random.normal(0, 9, 300) < 36
    table["boat"] = np.where(table["survived"], random.choice(list("ABC"), 300), None)
    table.to_csv("t.csv", index=False)
    arguments = (command, "t.csv", "--target", "survived", "--save", "m.hetmix")
    assert 'Left out "boat"' in hetmix_command(*arguments).stderr
    assert "boat" in hetmix.load("m.hetmix").schema_.ignore
    assert '"boat"' not in hetmix_command(*arguments, "--keep", "boat").stderr
    assert "boat" not in hetmix.load("m.hetmix").schema_.ignore
