import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hetmix
from hetmix.embed import GraphSpectralEmbedding
from hetmix.graph import FactorizedGraph, MarkovGraph, WassersteinGraph
from tests.tables import planted


@pytest.fixture
def table(hetmix_command):
    table = planted(missing=0.03)[0].drop(columns="size")
    table.to_csv("table.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ("", {"graph": MarkovGraph()}),
        ("--graph wasserstein --components 3", {"graph": WassersteinGraph(), "n_components": 3}),
        (
            "--graph factorized --method laplacian",
            {"graph": FactorizedGraph(), "method": "laplacian"},
        ),
    ],
)
def test_it_writes_and_saves_what_the_library_gives(hetmix_command, table, options, params):
    hetmix_command("embed", "table.csv", "-o", "out.csv", "--save", "m.hetmix", *options.split())
    expected = GraphSpectralEmbedding(**params).set_output(transform="pandas").fit_transform(table)
    written = pd.read_csv("out.csv")
    assert list(written) == ["row", *expected]
    assert_allclose(written[list(expected)], expected, atol=1e-5)
    assert type(hetmix.load("m.hetmix").graph) is type(params["graph"])
    hetmix_command("apply", "m.hetmix", "table.csv", "-o", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), written)


def test_a_target_is_left_out(hetmix_command, table):
    hetmix_command("embed", "table.csv", "-o", "out.csv", "--target", "city", "--save", "m.hetmix")
    assert hetmix.load("m.hetmix").graph_.columns == ["age", "income", "smoker"]


@pytest.mark.parametrize("option", ["--graph", "--method", "--components"])
def test_a_bad_option_is_named(hetmix_command, table, option):
    result = hetmix_command("embed", "table.csv", "-o", "out.csv", option, "other", status=2)
    assert option.removeprefix("--") in result.stderr
