"""Calendar parts, and dates in the occurrence space."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hetmix import HetmixError, Schema
from hetmix.embed import GraphSpectralEmbedding
from hetmix.encode import DatetimeEncoder, OccurrenceEncoder
from hetmix.graph import MarkovGraph
from tests.tables import planted


def dates(*arguments, **options):
    return pd.DataFrame({"d": pd.date_range(*arguments, **options)})


def named(encoder, X):
    return encoder.set_output(transform="pandas").fit_transform(X)


@given(
    st.lists(st.integers(-(2**32), 2**32), min_size=1, max_size=9),
    st.sampled_from([None, "UTC", "America/New_York", "Asia/Kolkata", "+09:00"]),
)
def test_parts_are_those_of_pandas(seconds, zone):
    moments = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.tz_convert(zone)
    encoder = DatetimeEncoder(["year", "month", "day", "weekday", "hour"], periodic=False)
    t = moments.dt
    expected = [t.year, t.month, t.day, t.day_of_week, t.hour + t.minute / 60 + t.second / 3600]
    assert_allclose(encoder.fit_transform(moments.to_frame("d")), np.transpose(expected))


@pytest.mark.parametrize(
    ("part", "step"), [("month", "MS"), ("weekday", "D"), ("hour", "h"), ("day", "D")]
)
def test_wrapped_parts_have_no_seam(part, step):
    codes = DatetimeEncoder([part]).fit_transform(dates("2023-12-01", periods=40, freq=step))
    steps = np.linalg.norm(np.diff(codes, axis=0), axis=1)
    assert_allclose(steps, steps[0])


@pytest.mark.parametrize(
    ("step", "periods", "parts"),
    [
        ("h", 100, {"hour"}),
        ("D", 20, {"weekday"}),
        ("D", 400, {"month", "day", "weekday"}),
        ("W", 100, {"month", "day"}),
        ("MS", 30, {"month"}),
        ("YS", 30, set()),
    ],
)
def test_only_cycles_that_the_rows_show_are_used(step, periods, parts):
    names = named(DatetimeEncoder(), dates("2020-01-01", periods=periods, freq=step))
    assert {name.split("_")[1] for name in names} == {"time", *parts}


def test_strings_are_read_as_dates_or_refused():
    expected = DatetimeEncoder().fit_transform(dates("2024-01-13", periods=2))
    assert_allclose(DatetimeEncoder().fit_transform([["2024-01-13"], ["2024-01-14"]]), expected)
    day_first = DatetimeEncoder(schema=Schema(formats="%d/%m/%Y"))
    assert_allclose(day_first.fit_transform([["13/01/2024"], ["14/01/2024"]]), expected)
    with pytest.raises(HetmixError, match='"soon" is not a date'):
        DatetimeEncoder().fit([["2024-01-13"], ["2024-01-14"], ["soon"]])


@pytest.mark.parametrize(
    "model", [DatetimeEncoder(), OccurrenceEncoder(), GraphSpectralEmbedding(None)], ids=repr
)
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_dates_come_back(model, zone):
    X = dates("2020-01-01", periods=300, freq="53h", tz=zone).mask(lambda X: X["d"].dt.day == 3)
    X["weekend"] = X["d"].dt.day_of_week > 4
    pd.testing.assert_frame_equal(model.inverse_transform(model.fit_transform(X)), X)


def test_occurrences_of_a_date():
    X = dates("2021-01-01", "2022-12-31", freq="5h")
    encoder = OccurrenceEncoder().set_output(transform="pandas").fit(X)
    row = encoder.transform(pd.DataFrame({"d": pd.to_datetime(["2022-01-01 23:30"])})).iloc[0]
    cycles = row.filter(like="=")
    january = 0.5 + 0.5 / 31
    expected = {"d_month=Jan": january, "d_month=Dec": 1 - january, "d_weekday=Sat": 1}
    assert dict(cycles[cycles > 0]) == pytest.approx(
        expected | {"d_hour=0": 0.75, "d_hour=22": 0.25}
    )
    assert_allclose(encoder.occurrence_, encoder.transform(X).mean())


def test_the_graph_sees_a_weekly_pattern():
    X = dates("2020-01-01", periods=700)
    X["busy"] = (X["d"].dt.day_of_week < 5) ^ (np.random.default_rng(0).random(700) < 0.2)
    graph = MarkovGraph().fit(X).graph_
    assert graph.connected_components() == [["d", "busy"]]
    assert {node.split("=")[0] for node in graph.nodes if "=" in node} == {"d_weekday", "busy"}


def test_cycles_that_only_dates_share_leave_the_embedding_as_for_numbers():
    X = planted()[0]
    days = (X.pop("age") * -365).round()
    numbers = X.assign(born=days, registered=days + np.arange(len(X)) % 2)
    moments = {name: pd.to_datetime(numbers[name], unit="D") for name in ("born", "registered")}
    embedding = GraphSpectralEmbedding().fit_transform(numbers.assign(**moments))
    assert_allclose(embedding, GraphSpectralEmbedding().fit_transform(numbers), atol=1e-8)


def test_a_zone_is_honoured_in_any_kind_of_table():
    X = dates("2020-01-01", periods=99, freq="5h", tz="Asia/Tokyo")
    assert_allclose(
        DatetimeEncoder().fit_transform(pa.table(X)), DatetimeEncoder().fit_transform(X)
    )
