"""A frame of one row takes a shorter way, to the same answer and the same warnings."""

import warnings

import numpy as np
import pandas as pd
import pytest

from hetmix import HetmixError
from hetmix.encode import HashingEncoder
from hetmix.linear import OccurrenceRegressor

CELLS = {
    "kg": [70.5, 71, np.float32(70.1), None, np.nan, pd.NA, 500.0, -999, "70.5", True, np.inf, "x"],
    "ward": ["a", "A", "z", None, "", "?", 1],
    "stage": [1, 2.0, "3", 4, True, None, 1.5],
    "seen": [pd.Timestamp("2020-02-01"), "2020-02-01", None],
    "score": [3.0, -1, 9],
}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    columns = {
        "kg": random.uniform(50, 90, 200),
        "ward": random.choice(["a", "b", None], 200),
        "stage": random.integers(1, 4, 200),
        "seen": pd.date_range("2020-01-01", periods=200),
        "score": random.integers(0, 20, 200) * 1.0,
    }
    return pd.DataFrame(columns)


def answer(method, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = np.asarray(method(X))[0].tolist()
        except HetmixError as error:
            return str(error)
    return result, [str(warning.message).split()[:4] for warning in caught]


def test_every_kind_of_cell_is_read_as_in_two_rows(table):
    y = table["kg"] + 5 * (table["ward"] == "a") + 5 * table["stage"] + table["score"]
    schema = {"ordinal": {"stage": [1, 2, 3]}, "missing": {"score": [9]}}
    model = OccurrenceRegressor(alpha=0.01, interactions=0, schema=schema).fit(table, y)
    for name, cells in CELLS.items():
        for cell in cells:
            row = table[:1].assign(**{name: pd.Series([cell])})[table.columns[::-1]]
            twice = pd.concat([row, row])
            one, two = answer(model.predict, row), answer(model.predict, twice)
            if isinstance(two, str):
                assert one == two
            else:
                assert one[0] == two[0], (name, cell)
                assert len(one[1]) == len(two[1]), (name, cell)


def test_labels_reach_an_encoder_that_reads_them(table):
    labels = table[["ward"]]
    encoder = HashingEncoder().fit(labels)
    by_row = [encoder.transform(labels[row : row + 1]) for row in range(10)]
    assert (np.vstack(by_row) == np.asarray(encoder.transform(labels[:10]))).all()


def test_a_missing_or_repeated_column_is_still_an_error(table):
    model = OccurrenceRegressor(alpha=0.1, interactions=0).fit(table, table["kg"])
    with pytest.raises(HetmixError, match='no column "kg"'):
        model.predict(table[:1].drop(columns="kg"))
    with pytest.raises(HetmixError, match="Several columns"):
        model.predict(table[:1][[*table, "kg"]])
