"""A survey's weight shapes no segment, and a body's weight is a feature."""

import numpy as np
import pandas as pd
import pytest

import hetmix
from hetmix import HetmixWarning, Schema

N_ROWS = 1200
RANDOM = np.random.default_rng(0)
ANSWERS = pd.DataFrame(RANDOM.integers(1, 6, (N_ROWS, 3))).add_prefix("q")
RELATIVE = RANDOM.lognormal(-0.18, 0.6, N_ROWS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", RELATIVE),
        ("Final Weight", np.tile([0.2, 1.8], N_ROWS // 2)),
        ("wt", (RELATIVE * 40_000).round()),
        ("sampling_weight", np.tile([1, 9], N_ROWS // 2)),
        ("WTMEC2YR", RELATIVE * 300),
        ("hhwt", RELATIVE * 100),
    ],
)
def test_a_survey_weight_only_describes(name, values):
    table = ANSWERS.assign(**{name: values})
    with pytest.warns(HetmixWarning, match=f'--weight "{name}"'):
        schema = Schema.infer(table)
    assert schema.describe == [name] and schema.weight is None


@pytest.mark.usefixtures("no_warnings")
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", RANDOM.normal(75, 12, N_ROWS)),
        ("weight", RANDOM.normal(3300, 500, N_ROWS).round()),
        ("weight", RANDOM.normal(9000, 1100, N_ROWS).round()),
        ("weight", RANDOM.normal(1, 0.02, N_ROWS)),
        ("final_weight", RANDOM.normal(80, 10, N_ROWS)),
        ("birth_weight", RELATIVE),
        ("weight_kg", RELATIVE),
        ("household_waste_weight", RELATIVE),
    ],
)
def test_the_weight_of_a_thing_is_a_feature(name, values):
    schema = Schema.infer(ANSWERS.assign(**{name: values}))
    assert name in schema.ratio and not schema.describe


@pytest.mark.usefixtures("no_warnings")
@pytest.mark.parametrize("given", [{"keep": ["wt"]}, {"ratio": ["wt"]}, {"weight": "wt"}])
def test_the_user_has_the_last_word(given):
    assert not Schema.infer(ANSWERS.assign(wt=RELATIVE), schema=given).describe


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
def test_no_segment_is_named_after_the_weight():
    is_second = np.arange(300) % 2
    answers = np.random.default_rng(0).normal(2 + 2 * is_second, 0.6, (4, 300)).round().clip(1, 5)
    table = pd.DataFrame(answers.T).add_prefix("q").assign(weight=np.where(is_second, 0.2, 1.8))
    summary = hetmix.analyze(table).summary
    assert "weight" not in " ".join(summary["features"] + summary["cluster_names"])
    assert any('--weight "weight"' in line for line in summary["warnings"])
