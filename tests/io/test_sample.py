"""A sample with its witnesses is judged as the whole table is, whatever the sample misses."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hetmix import HetmixError, HetmixWarning, Schema, read_table
from hetmix._io.batches import scan as _survey
from hetmix._io.batches.distinct import Distinct
from hetmix._schema import column_rules
from tests.io.batches import assert_agree, frames, joined, saved, scan
from tests.io.files import values, written

N = 2000
ROWS = np.arange(N)
DAYS = [f"{1 + n % 12:02}/{1 + n // 12 % 12:02}/{1990 + n % 29}" for n in range(N)]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "700")
    monkeypatch.setattr(_survey, "_SAMPLE_ROWS", 200)
    monkeypatch.setattr(_survey, "_FEW_VALUES", 60)


def late(cells, *odd):
    """The cells with a few others far down, where the sample has no row."""
    cells = list(cells)
    cells[1777 : 1777 + len(odd)] = odd
    return cells


def text_of(**columns):
    return written([["k", *columns], *zip("ab" * (N // 2), *columns.values(), strict=True)])


CASES = {
    "a rare ordinal level": late(["low", "medium", "high", "low"] * 500, "very high"),
    "a rare whole number": late(ROWS % 4, 4),
    "a third value": late(ROWS % 2, 9),
    "not quite constant": late(["a"] * N, "b"),
    "not quite empty": late([""] * N, 1.5),
    "sparse codes": late([""] * N, *[1, 2, 3] * 5),
    "sparse and distinct": late([""] * N, *(f"code{n}" for n in range(55))),
    "a late fraction": late(ROWS * 3, 0.5),
    "a late negative": late(ROWS * 3, -2),
    "a late missing value word": late(ROWS / 8, "n/a"),
    "a late leading zero": late(ROWS * 3, "007"),
    "a very long number": late(ROWS * 3, "12345678901234567890"),
    "the decimal mark": late([f"{1 + n % 9},{n % 999:03}" for n in ROWS], "2,5"),
    "the decimal point": late([f"{1 + n % 9}.{n % 999:03}" for n in ROWS], "1.234,5"),
    "the day first": late(DAYS, "13/01/2001"),
    "the month first": late(DAYS, "01/13/2001"),
    "a converted date": late(DAYS, "13/01/2001", "2001-02-03"),
    "a stray spelling": late(["Oslo", "Bergen"] * 1000, "OSLO", "?"),
    "the commonest spelling": ["oslo"] * 900 + ["Bergen"] * 199 + ["Oslo"] * 901,
    "a row number": ROWS + 1,
    "a row number with a jump": ROWS + (ROWS > 1500),
    "distinct labels": [f"x{n}" for n in ROWS],
    "phrases that repeat": late([""] * N, *(f"a long phrase {n % 90}" for n in range(200))),
    "free text": [f"seen on day {n} of the stay" for n in ROWS],
}


@pytest.mark.parametrize("case", CASES)
def test_readings_notes_and_scales_are_those_of_the_whole(tmp_path, case):
    large = assert_agree(saved(tmp_path, text_of(x=CASES[case])))
    assert len(large.sample) < N / 4


@pytest.mark.parametrize("case", [*list(CASES)[:9], "a stray spelling", "a row number"])
def test_parquet_is_judged_alike(tmp_path, case):
    file = saved(tmp_path, text_of(x=CASES[case]))
    read_table(file, verbatim=True).to_parquet(file)
    assert_agree(file)


@pytest.mark.parametrize(
    "cells", [late(ROWS * 3, "many"), late(ROWS % 50, "7O"), late(DAYS, "13/01/2001", "soon")]
)
def test_one_cell_that_does_not_fit_is_refused_with_its_line(tmp_path, cells):
    file = saved(tmp_path, text_of(x=cells))
    with pytest.raises(HetmixError, match=r'line 1,7(79|80), column "x"') as whole:
        read_table(file)
    with pytest.raises(HetmixError) as batched:
        scan(file)
    assert str(batched.value).split(", as ")[0] == str(whole.value).split(", as ")[0]
    assert str(batched.value) == str(whole.value) or ", as at least " in str(batched.value)


def test_a_day_that_does_not_exist_is_refused_by_its_batch(tmp_path):
    days = late(pd.date_range("2001-01-01", periods=N).strftime("%Y-%m-%d"), "2005-11-31")
    with pytest.raises(HetmixError, match='line 1,779, column "x": "2005-11-31" is not a date'):
        frames(scan(saved(tmp_path, text_of(x=days))))


def test_the_sample_is_uniform_and_does_not_depend_on_the_batches(tmp_path, monkeypatch):
    file = saved(tmp_path, text_of(x=ROWS, y=np.sin(ROWS).round(3), z=late(DAYS, "13/01/2001")))
    sample = scan(file).sample
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "130")
    pd.testing.assert_frame_equal(scan(file).sample, sample)
    assert sample["x"][:200].is_monotonic_increasing
    assert not {1777, 1778} & set(sample["x"][:200])
    assert np.histogram(sample["x"][:200], 4, (0, N))[0].min() > 35
    assert (sample["y"].min(), sample["y"].max()) == (-1, 1)


def test_inference_names_the_line_of_a_witness(tmp_path):
    sample = scan(saved(tmp_path, text_of(y=ROWS, x=late(["a", "b"] * 1000, "c")))).sample
    with pytest.raises(HetmixError, match='data, line 1,779, column "x": "c" is not among'):
        Schema.infer(sample, schema={"nominal": {"x": ["a", "b"]}})


def test_a_rare_class_of_the_target(tmp_path):
    sample = scan(saved(tmp_path, text_of(y=late(["a", "b"] * 1000, "c")))).sample
    assert Schema.infer(sample, target="y").task == "multiclass"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("spelled", [int, "c{}".format])
def test_an_identifier_may_have_missing_values_but_no_repeats(tmp_path, ending, spelled):
    repeating = [spelled(7 * (n - (n % 20 == 1))) for n in range(N)]
    distinct = [spelled(7 * n) if n < 1800 else None for n in range(N)]
    table = pd.DataFrame({"policy_id": repeating, "claim_id": pd.array(distinct)})
    getattr(table, f"to_{ending}")(file := tmp_path / "data", index=False)
    schema = Schema.infer(assert_agree(file).sample)
    assert (schema.id, list(schema.ignore)) == ("claim_id", ["policy_id"])


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(38)])
def test_an_identifier_has_more_digits_than_a_float(tmp_path, kind):
    cells = pa.array([*range(10**18, 10**18 + N), None], kind)
    pq.write_table(pa.table({"claim_id": cells}), file := tmp_path / "data")
    assert Schema.infer(scan(file).sample).id == Schema.infer(read_table(file)).id == "claim_id"


def test_a_missing_code_hides_no_negative_number(tmp_path):
    pd.DataFrame({"x": late(ROWS / 8, -99, -0.5)}).to_parquet(file := tmp_path / "data")
    assert_agree(file, schema={"missing": [-99]})


def test_uuids_are_spelled_out(tmp_path):
    keys = [uuid.UUID(int=n * 10**34) for n in range(N)]
    cells = pa.array([None, *(key.bytes for key in keys)], pa.binary(16)).cast(pa.uuid())
    pq.write_table(pa.table({"id": cells}), file := tmp_path / "data")
    assert values(joined(assert_agree(file))["id"]) == [None, *map(str, keys)]


@pytest.mark.parametrize("kind", [pa.int64(), pa.float64(), pa.string()])
def test_distinct_values_are_counted_within_the_expected_error(kind):
    numbers = np.random.default_rng(0).integers(0, 30_000, 60_000)
    cells = pa.chunked_array(np.split(numbers, 4)).cast(kind)
    roomy, tight = Distinct(30_000), Distinct(2500)
    for start in range(0, len(cells), 25_000):
        roomy.add(cells[start : start + 25_000])
        tight.add(cells[start : start + 25_000])
    expected = np.unique(numbers[numbers != numbers[0]], return_counts=True)[1]
    assert roomy.share == 1 and sorted(roomy.counts(cells[:1])) == sorted(expected)
    kept = tight.counts(cells[:0])
    assert len(kept) / tight.share == pytest.approx(len(expected), rel=3 / 2500**0.5)
    assert kept.mean() == pytest.approx(expected.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("n_labels", "most", "scale"), [(500, N, "nominal"), (500, 300, "ignore"), (1900, N, "ignore")]
)
def test_labels_that_seldom_repeat_in_the_sample(tmp_path, monkeypatch, n_labels, most, scale):
    monkeypatch.setattr(column_rules, "MAX_LEVELS", most)
    file = saved(tmp_path, text_of(x=[f"k{n % n_labels}" for n in ROWS]))
    for table in (scan(file).sample, read_table(file)):
        assert "x" in getattr(Schema.infer(table), scale)


def test_missing_value_words_among_numbers_in_typed_text_are_no_values(tmp_path):
    pd.DataFrame({"x": ["0", "1", "NA", "1"] * 500}).to_parquet(file := tmp_path / "data")
    assert list(Schema.infer(assert_agree(file).sample).nominal) == ["x"]


def test_what_comes_from_the_sample_says_so(tmp_path):
    labels = [f"town {n % 400}" for n in ROWS]
    large = scan(saved(tmp_path, text_of(x=late(ROWS / 4, -999, -999), y=labels)))
    assert 'so many labels in "y" that some stray spellings may have been missed' in large.notes[0]
    with pytest.warns(HetmixWarning, match="-999 is taken as missing"):
        reasons = Schema.infer(large.sample).reasons
    assert [reasons[name].endswith("(from a sample)") for name in "kxy"] == [False, True, True]


@pytest.mark.parametrize(("excess", "n_rows"), [(0, N), (1000, N + 1)])
def test_a_last_row_of_sums(tmp_path, excess, n_rows):
    text = text_of(x=ROWS % 5, y=ROWS - 900) + f",{4000 + excess},{(ROWS - 900).sum()}\n"
    large = assert_agree(saved(tmp_path, text))
    assert len(joined(large)) == n_rows and large.sample["x"].max() == (5000 if excess else 4)
