"""Codes for a missing value are missing, and true extremes and caps are not."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hetmix
from hetmix import HetmixWarning, Schema
from hetmix._schema.missing_codes import codes_among
from hetmix.linear import OccurrenceRegressor
from tests.tables import in_batches, penguins

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RANDOM = np.random.default_rng(0)
AGES, SCORES = RANDOM.integers(18, 91, 300), RANDOM.normal(size=300)
LIKERT, INCOMES = RANDOM.integers(1, 6, 300), RANDOM.lognormal(10, 0.8, 300).round()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 1, 2, 1, 2, 1], [-100, -100]),
        (AGES, [-99]),
        (AGES, [999]),
        (AGES, [-1, -1, 998, 999]),
        (AGES[AGES < 45], [99, 99]),
        (SCORES, [999] * 12),
        (SCORES, [-999.9]),
        (INCOMES * 548 / INCOMES.max(), [999] * 12),
        (SCORES, [-9999, 9999]),
        (SCORES.astype(np.float32), [float(np.float32(-999.9))]),
        (LIKERT, [9, 9, 9]),
        (LIKERT, [-9, -8, -8, 97, 98, 99]),
        (LIKERT > 3, [9, 9]),
        (INCOMES, [-9, -9, 9_999_999]),
        (RANDOM.integers(0, 400, 300), [-1] * 60),
    ],
)
def test_codes_are_found(values, codes):
    assert codes_among(np.append(values, codes).astype(float)) == sorted(set(codes))


@pytest.mark.parametrize(
    ("values", "extremes"),
    [
        (AGES, [99] * 20),
        (RANDOM.uniform(0, 900, 300), [999] * 30),
        (INCOMES[INCOMES < 45_000] * (LIKERT[INCOMES < 45_000] == 1), [99_999] * 5),
        (RANDOM.poisson(1, 300), [9]),
        (LIKERT - 1, [-1] * 50),
        ([1] * 50, [-1] * 50),
        (SCORES * 40, [-99, -100]),
        (INCOMES, [-100]),
        (AGES, [-5, -3]),
        (AGES, [-2, -2, -3]),
        ([0, 15, 30] * 50, [99] * 40),
        (SCORES * 9, [-100] * 4),
        ([19, 29, 49, 79, 99] * 9, [999]),
        (SCORES, [1000, 1234]),
    ],
)
def test_extremes_and_caps_are_no_codes(values, extremes):
    assert codes_among(np.append(values, extremes).astype(float)) == []


@given(st.integers(0, 10_000), st.sampled_from(["normal", "lognormal", "poisson", "geometric"]))
def test_a_clean_column_has_none(seed, law):
    random = np.random.default_rng(seed)
    draws = getattr(random, law)(0.2 if law == "geometric" else 3, size=random.integers(20, 500))
    assert codes_among(draws.round() * 1.0) == []


def test_files_frames_and_batches_agree():
    table = pd.DataFrame({"x": np.append(SCORES, [-99, -99]), "y": np.append(SCORES, [0, 0])})
    read = hetmix.read_table(io.StringIO(table.to_csv(index=False)))
    assert read["x"].isna().sum() == 2 and '"x", -99 is' in read.attrs["hetmix"]["notes"][0]
    with pytest.warns(HetmixWarning, match='"x", -99 is taken as missing'):
        assert Schema.infer(table) == Schema.infer(read)
    assert Schema.infer(table, schema={"interval": ["x"]}).missing == {"x": [-99]}
    assert Schema.infer(table, schema={"keep": ["x"]}).missing == []
    batched = OccurrenceRegressor().fit(in_batches(table[["x"]], [0, 100, 301]), table["y"])
    assert batched.schema_.missing == {"x": [-99]}


def test_a_rating_with_a_code_is_still_a_rating():
    schema = Schema.infer(pd.DataFrame({"pain": np.append(LIKERT, [99, 99])}))
    assert (schema.ordinal, schema.missing) == ({"pain": [1, 2, 3, 4, 5]}, {"pain": [99]})


def test_a_placeholder_date_is_missing_with_its_time():
    days = np.datetime64("2020-01-01T00:00:00") + np.arange(30) * 86_400
    table = pd.DataFrame({"end": np.append(days, np.datetime64("9999-12-31T23:59:59"))})
    assert hetmix.analyze(table).summary["n_missing"] == {"end": 1}


def test_a_code_that_only_new_rows_hold_is_missing():
    model = OccurrenceRegressor().fit(pd.DataFrame({"age": AGES}), AGES + SCORES)
    with pytest.warns(HetmixWarning, match="-99, 999, far outside .* missing"):
        found = model.predict(pd.DataFrame({"age": [-99, 999, np.nan]}))
    assert_allclose(found, found[2])


def test_penguins_with_codes_give_the_clusters_of_penguins_with_blanks():
    table = penguins()
    rows = table.index % 20 == 7
    blank, coded = (
        table.assign(bill_depth_mm=table.bill_depth_mm.mask(rows, v)) for v in (None, -99)
    )
    analysis = hetmix.analyze(coded)
    assert analysis.rows["cluster"].equals(hetmix.analyze(blank).rows["cluster"])
    assert any("-99 is taken as missing" in note for note in analysis.summary["notes"])


def test_adults_caps_stay(data_folder):
    table = hetmix.read_table(data_folder / "adult.csv")
    assert (table["capital-gain"].max(), table["hours-per-week"].max()) == (99_999, 99)
