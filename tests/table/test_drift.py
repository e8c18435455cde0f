"""New rows that differ from the fitted ones are warned of, and like ones are not."""

import pandas as pd
import pytest

from hetmix import Schema
from hetmix._parse.frame import as_frame
from hetmix._table.drift import Drift
from hetmix._table.training_data import fit_rows
from tests.tables import planted


def warnings_for(new, fitted=None):
    layout = fit_rows(planted(missing=0.05)[0] if fitted is None else fitted, Schema()).layout
    return Drift.of(layout.read(as_frame(new))).warnings()


NEW = planted(seed=1, missing=0.05)[0]


def test_rows_from_the_same_source_give_no_warning():
    assert warnings_for(NEW) == []
    assert all(warnings_for(NEW[at : at + 1]) == [] for at in range(10))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (NEW[:2].assign(city="Rome"), '"city" has unseen levels in 2 rows: "Rome"'),
        (NEW[:1].assign(age=840.0), '"age" has 1 value far outside the fitted range'),
        (NEW[NEW["age"] > 60].assign(income=5e4), '"age" has moved'),
        (NEW.assign(income=None), '"income" is missing in 100% of the rows'),
    ],
    ids=range(4),
)
def test_each_kind_of_change(new, message):
    (found,) = warnings_for(new)
    assert message in found


def test_dates_are_shown_as_dates():
    days = pd.DataFrame({"seen": pd.to_datetime(["2020-01-01", "2020-12-31", "2030-01-01"])})
    assert "2020-01-01 to 2020-12-31" in warnings_for(days[2:], days[:2])[0]


def test_the_next_dates_have_not_moved():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=440)})
    assert warnings_for(days[400:], days[:400]) == []
    assert "has moved" in warnings_for(days[:40], days[40:])[0]
