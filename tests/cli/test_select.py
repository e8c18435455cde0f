"""`hetmix select`."""

import json
from pathlib import Path

import pandas as pd
import pytest

import hetmix
from hetmix._cli.select import SelectMethod
from tests.tables import independent

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.fixture
def table(hetmix_command):
    table = independent(300, 0)[["normal", "flat", "skewed", "two"]].round(3)
    table["twin"] = (table["normal"] + table["flat"] / 10).round(3)
    is_ill = (table["skewed"] > 1) != (table.index % 12 == 0)  # an exact cut would be a leak
    table["ill"] = is_ill.map({True: "yes", False: "no"}).mask(table.index < 7)
    table.insert(0, "patient", [f"P{number:04}" for number in range(300)])
    table.to_csv("visits.csv", index=False)
    return table


def listed(result):
    return [line.split()[1] for line in result.stdout.splitlines() if line[:3].strip().isdigit()]


@pytest.mark.parametrize("method", [m for m in SelectMethod if m != "multi-source"])
def test_every_method_finds_the_cause(hetmix_command, table, method):
    options = ("--target", "ill", "--method", method, "--features", 1, "--save", "model.hetmix")
    result = hetmix_command("select", "visits.csv", *options)
    assert listed(result) == ["skewed"]
    assert 'Chose 1 of 5 columns to predict "ill", from 293 rows.' in result.stdout
    assert 'Left out 7 rows without a value of "ill".' in result.stdout
    assert hetmix.load("model.hetmix").stop_reason_ in result.stdout


@pytest.mark.parametrize("method", ["structure", "fuzzy-rough", "multi-source", "multi-view"])
def test_without_a_target(hetmix_command, table, method):
    options = ("--ignore", "ill,two", "--method", method, "--features", 1)
    result = hetmix_command("select", "visits.csv", *options)
    assert listed(result) in (["normal"], ["twin"])
    assert "without a target, from 300 rows" in result.stdout


def test_the_output_holds_every_row_and_apply_repeats_it(hetmix_command, table):
    options = ("--target", "ill", "--features", 1, "-o", "kept.csv", "--save", "model.hetmix")
    assert "100%" in hetmix_command("select", "visits.csv", *options).stdout
    expected = table[["patient", "skewed"]].reset_index(names="row")
    pd.testing.assert_frame_equal(pd.read_csv("kept.csv"), expected)
    table[["skewed", "patient"]].to_csv("new.csv", index=False)
    hetmix_command("apply", "model.hetmix", "new.csv", "-o", "again.csv")
    assert Path("again.csv").read_text() == Path("kept.csv").read_text()


def test_views_and_vectors_come_from_the_schema(hetmix_command, table):
    schema = {"target": "ill", "views": {"lab": ["normal", "flat"], "ward": ["twin"]}}
    Path("schema.json").write_text(json.dumps(schema))
    given = ("select", "visits.csv", "--schema", "schema.json", "--features", 1, "--method")
    assert listed(hetmix_command(*given, "multi-source", "--view", "lab")) == ["normal"]
    assert (
        "View weights: lab 0.00, ward 0.00, (other) 1.00."
        in hetmix_command(*given, "multi-view").stdout
    )
    Path("schema.json").write_text('{"target": "ill", "vectors": {"scan": ["skewed", "flat"]}}')
    assert listed(hetmix_command(*given, "fuzzy-rough")) == ["scan"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--method", "lasso"), "needs a target"),
        (("--features", "none"), "--features takes a whole number"),
        (("--view", "lab"), "--view goes with"),
        (("--method", "multi-source", "--view", "lab"), "Give the schema views"),
        (("--target", "il"), 'Did you mean "ill"'),
        (("-o", "visits.csv"), "visits.csv"),
        (("-o", "kept.txt"), "kept.txt"),
    ],
)
def test_bad_input(hetmix_command, table, options, message):
    assert message in hetmix_command("select", "visits.csv", *options, status=2).stderr


def test_nothing_is_written_if_nothing_is_chosen(hetmix_command, table):
    result = hetmix_command("select", "visits.csv", "--target", "two", "-o", "kept.csv", status=2)
    assert "nothing is written" in result.stderr
    assert not Path("kept.csv").exists()


@pytest.mark.parametrize("method", ["structure", "fuzzy-rough"])
def test_always_puts_a_column_first(hetmix_command, table, method):
    options = ("--target", "ill", "--method", method, "--features", 2, "--always", "two")
    assert listed(hetmix_command("select", "visits.csv", *options)) == ["two", "skewed"]
