"""A number is missing only if that is declared or beyond doubt. In doubt, hetmix asks."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hetmix
from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._schema import Codes, judge_codes
from hetmix._stream import Distribution
from hetmix.linear import OccurrenceRegressor
from tests.tables import in_batches, penguins

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RANDOM = np.random.default_rng(0)
AGES, SCORES = RANDOM.integers(18, 91, 300), RANDOM.normal(size=300)
LIKERT, INCOMES = RANDOM.integers(1, 6, 300), RANDOM.lognormal(10, 0.8, 300).round()


def judged(values):
    return judge_codes({"x": Distribution.of(np.asarray(values, float))}).get("x", Codes())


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
def test_codes_are_found_or_doubted(values, codes):
    found = judged(np.append(values, codes))
    assert sorted([*found.certain, *found.doubtful]) == sorted(set(codes))
    assert all(code < 0 <= min(values) for code in found.certain)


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
    assert judged(np.append(values, extremes)).certain == ()


@given(st.integers(0, 10_000), st.sampled_from(["normal", "lognormal", "poisson", "geometric"]))
def test_a_clean_column_has_none(seed, law):
    random = np.random.default_rng(seed)
    draws = getattr(random, law)(0.2 if law == "geometric" else 3, size=random.integers(20, 500))
    assert judged(draws.round()).certain == ()


def test_files_frames_and_batches_agree():
    table = pd.DataFrame(
        {"x": np.append(AGES + SCORES, [-99, -99]), "y": np.append(SCORES, [0, 0])}
    )
    read = hetmix.read_table(io.StringIO(table.to_csv(index=False)))
    assert read["x"].isna().sum() == 2 and '"x", -99 is' in read.attrs["hetmix"]["notes"][0]
    with pytest.warns(HetmixWarning, match='"x", -99 is taken as missing'):
        assert Schema.infer(table) == Schema.infer(read)
    assert Schema.infer(table, schema={"ratio": ["x"]}).missing == {"x": [-99]}
    assert Schema.infer(table, schema={"interval": ["x"]}).missing == []
    assert Schema.infer(table, schema={"keep": ["x"]}).missing == []
    batched = OccurrenceRegressor().fit(in_batches(table[["x"]], [0, 100, 301]), table["y"])
    assert batched.schema_.missing == {"x": [-99]}


def test_a_rating_with_a_code_is_still_a_rating():
    schema = Schema.infer(pd.DataFrame({"pain": np.append(LIKERT, [-9, -9])}))
    assert (schema.ordinal, schema.missing) == ({"pain": [1, 2, 3, 4, 5]}, {"pain": [-9]})


def test_a_placeholder_date_is_missing_with_its_time():
    days = np.datetime64("2020-01-01T00:00:00") + np.arange(30) * 86_400
    table = pd.DataFrame({"end": np.append(days, np.datetime64("9999-12-31T23:59:59"))})
    assert hetmix.analyze(table).summary["n_missing"] == {"end": 1}


def test_a_code_that_only_new_rows_hold_is_missing():
    model = OccurrenceRegressor().fit(pd.DataFrame({"age": AGES}), AGES + SCORES)
    with pytest.warns(HetmixWarning, match="-99, far outside .* missing"):
        found = model.predict(pd.DataFrame({"age": [-99, np.nan]}))
    assert_allclose(found, found[1])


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


@pytest.mark.parametrize("seed", range(100))
def test_numbers_that_run_on_from_the_others_are_no_codes(seed):
    random = np.random.default_rng(seed)
    assert judged(random.normal(10, 6, 365).round()) == Codes()
    assert judged(np.append(random.poisson(3, 200), [-1] * 4)) == Codes()


def test_a_code_far_out_in_several_columns_is_missing():
    table = pd.DataFrame(
        {name: np.append(SCORES * n, [999] * 3) for n, name in enumerate("abc", 1)}
    )
    assert Schema.infer(table).missing == {name: [999] for name in "abc"}
    assert Schema.infer(table[["a", "b"]]).missing == []


def trial(**columns):
    return pd.DataFrame({"arm": ["placebo", "drug"] * 150, "age": AGES, **columns})


def test_a_complete_response_is_asked_about_and_then_kept():
    change = np.random.default_rng(1).integers(-9, 40, 300)
    change[1:90:2] = -100
    table = trial(change=change)
    with pytest.raises(HetmixError, match=r'"change" holds -100.*\n.*--keep "change"'):
        hetmix.analyze(table, target="change", treatment="arm")
    analysis = hetmix.analyze(table, target="change", treatment="arm", keep="change")
    expected = change[1::2].mean() - change[::2].mean()
    assert analysis.summary["trial"]["effects"][0]["effect"] == pytest.approx(expected)


def test_the_last_day_of_a_study_is_asked_about():
    days = np.append(np.linspace(5, 400, 60).round(), [999] * 140)
    table = pd.DataFrame({"days": days, "died": days < 999, "age": AGES[:200]})
    with pytest.raises(HetmixError, match='"days" holds 999'):
        hetmix.analyze(table, target="days", event="died")
    figures = hetmix.analyze(table, target="days", event="died", keep="days").summary["survival"]
    assert (figures["events"], figures["n"]) == (60, 200)


def test_one_question_covers_the_outcome_and_the_baseline_table():
    is_lost = np.arange(300) % 8 < 3
    score = np.where(is_lost, -99, np.append(SCORES[:-1] * 3, -20))
    table = trial(score=score, other=np.where(is_lost, -99, SCORES[::-1]))
    with pytest.raises(HetmixError, match='--missing "score=-99" --missing "other=-99"'):
        hetmix.analyze(table, target="score", treatment="arm")
    with pytest.raises(HetmixError, match='"other" holds -99'):
        hetmix.describe(table, by="arm", columns=["other"])
    assert len(hetmix.describe(table, by="arm", columns=["age"])) == 2


def test_a_doubtful_feature_is_right_either_way():
    is_coded = np.arange(300) % 10 == 0
    X = pd.DataFrame({"age": np.where(is_coded, 999, AGES)})
    y = np.where(is_coded, 20, AGES) + SCORES / 10
    predictions = OccurrenceRegressor().fit(X, y).predict(pd.DataFrame({"age": [30, 80, 999]}))
    assert_allclose(predictions, [30, 80, 20], atol=1)
