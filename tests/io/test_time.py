"""Time as people write it."""

import datetime

import numpy as np
import pandas as pd
import pytest

import hetmix
from hetmix import HetmixError, Schema
from hetmix.encode import DatetimeEncoder, OccurrenceEncoder
from hetmix.metrics import pairwise_distances
from tests.io.files import column, notes, read, values, workbook


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["5:40:00", "14:50:00"], [20400, 53400]),
        (["1:30", "26:05"], [5400, 93900]),
        (["59:30", "1:02:03.5", "0"], [3570, 3723.5, 0]),
        (["1 day, 2:00:00", "0:00:05", "-1 day, 23:00:00"], [93600, 5, -3600]),
        (["0 days 01:30:00", "-1 days +23:00:00", "2 days"], [5400, -3600, 172800]),
        (["1.02:00:00", "-0:00:30"], [93600, -30]),
        (["PT1H30M", "P1DT2S", "PT0.5S"], [5400, 86402, 0.5]),
        (["1h 30m", "45m", "2h05", "10s"], [5400, 2700, 7500, 10]),
        (["1 hr 30 min", "2 hours and 1 minute", "1,5 h"], [5400, 7260, 5400]),
        (["90 min", "2 h", "NA"], [5400, 7200, None]),
    ],
)
def test_durations_are_quantities(cells, seconds):
    durations = column(cells)
    assert values(durations.dt.total_seconds()) == seconds
    for table in (durations.to_frame(), pd.DataFrame({"x": cells})):
        schema = Schema.infer(table)
        assert [*schema.ratio, *schema.interval] == ["x"]


def test_the_name_tells_minutes_from_hours_and_a_duration_from_a_time():
    assert column(["5:30", "6:10"], "pace")[0].total_seconds() == 330
    assert column(["22:30", "6:10"], "duration")[0].total_seconds() == 81000
    assert column(["9:30", "10:15"], "arrival")[0] == datetime.time(9, 30)
    assert column(["5:30"], schema={"formats": {"x": "m:ss"}})[0].total_seconds() == 330
    assert column(["5:30"], schema={"formats": {"x": "time"}})[0] == datetime.time(5, 30)


@pytest.mark.parametrize(
    "cells",
    [
        ["1:16", "1:32", "1:16"],
        ["2:1", "0:0"],
        ["2010-11", "2011-12"],
        ["5m", "3km"],
        ["1B", "2B"],
        ["60:40", "50:50"],
        ["2D", "3D"],
        ["2w", "3m"],
    ],
)
def test_what_only_resembles_time_stays_text(cells):
    assert column(cells).tolist() == cells


def test_a_workbook_s_durations_and_times():
    spans = [datetime.timedelta(hours=30, minutes=5), None, datetime.timedelta(hours=23)]
    times = [datetime.time(23, 5), datetime.time(0, 0), None]
    table = read(workbook([["n", "a", "b"], *zip([1, 2, 3], spans, times, strict=True)]))
    assert (values(table["a"]), values(table["b"])) == (spans, times)


@pytest.mark.parametrize("pattern", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_a_time_of_day_is_a_cycle(pattern):
    cells = pd.date_range("2024-01-01", periods=96, freq="15min").strftime(pattern).tolist()
    for table in (column(cells).to_frame(), pd.DataFrame({"x": cells})):
        encoder = OccurrenceEncoder().fit(table)
        first, noon, last = encoder.transform(table.iloc[[0, 48, 95]])
        assert np.abs(first - last).sum() < np.abs(first - noon).sum() / 4


def test_bedtimes_lie_on_one_line_across_midnight():
    table = column(["22:30", "23:50", "00:10", "01:30", "23:00"]).to_frame()
    assert Schema.infer(table).formats == {"x": "time from 12:00"}
    distances = pairwise_distances(table)[1]
    np.testing.assert_allclose(distances * 180, [80, 0, 20, 100, 50], rtol=1e-5)
    assert Schema.infer(column(["9:00 am", "5:00 pm"]).to_frame()).formats == {"x": "time"}


@pytest.mark.parametrize("pattern", ["%b-%Y", "%B %Y", "%Y-%m", "%m/%Y", "%YM%m", "%b-%y", "%Y %b"])
def test_months_are_dates(pattern):
    months = pd.date_range("2019-01-01", periods=14, freq="MS")
    assert column(months.strftime(pattern)).tolist() == months.tolist()


@pytest.mark.parametrize(("unit", "name"), [(1, "timestamp"), (10**3, "created_at"), (1, "date")])
def test_epoch_seconds_are_dates(unit, name):
    cells = [1_700_000_000 * unit, 1_600_000_001 * unit]
    expected = pd.to_datetime(["2023-11-14 22:13:20", "2020-09-13 12:26:41"]).tolist()
    assert column(cells, name).tolist() == expected
    assert column(cells, "revenue").tolist() == cells
    assert column(cells, name, schema={"formats": {name: "1234.5"}}).tolist() == cells


def test_many_recent_seconds_are_dates_unless_their_name_says_otherwise():
    cells = list(range(1_700_000_000, 1_712_000_000, 1_000_003))
    assert column(cells)[0] == pd.Timestamp("2023-11-14 22:13:20")
    for name in ("revenue", "order_no", "user_id"):
        assert column(cells, name).tolist() == cells


@pytest.mark.parametrize("stray", ["DNF", "soon"])
def test_a_slip_among_durations_or_months_is_an_error(stray):
    for cells in ([f"3:{n}:10" for n in range(20, 40)], [f"Jan-{n}" for n in range(2000, 2020)]):
        with pytest.raises(HetmixError, match=f'line 22, column "x": "{stray}" is not a'):
            column([*cells, stray])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 09:05:00-06:00",
        "2024-01-31T09:05:00.000+0100",
        "2024-01-31 09:05:00 UTC+01:00",
        "2024-01-31 09:05:00 CST",
        "2024-01-31T09:05+01:00[Europe/Paris]",
        "31/01/2024 09:05 +0100",
        "2024/01/31 9:05:00 AM GMT+2",
        "Wed, 31 Jan 2024 09:05:00 -0600",
        "Wed Jan 31 09:05:00 +0000 2024",
        "Wed Jan 31 2024 09:05:00 GMT+0100 (Central European Standard Time)",
        "31/Jan/2024:09:05:00 +0100",
    ],
)
def test_a_stamp_keeps_the_hour_that_is_written(cell):
    assert column([cell, ""])[0] == pd.Timestamp("2024-01-31 09:05")


def test_local_hours_are_the_same_from_a_frame_and_from_its_file():
    moments = pd.to_datetime(["2024-01-15 09:00", "2024-07-15 09:00"])
    frame = pd.DataFrame({"seen": moments.tz_localize("America/Chicago")})
    table = read(text := frame.to_csv(index=False))
    assert table["seen"].tolist() == moments.tolist()
    assert "local clock" in notes(table)
    encoder = DatetimeEncoder(parts=["hour"], periodic=False, schema=Schema.infer(table)).fit(table)
    for rows in (table, frame, frame.astype(str)):
        assert encoder.transform(rows).tolist() == [[9], [9]]
    assert read(text, schema={"formats": "%Y-%m-%d"})["seen"].dt.hour.tolist() == [15, 14]


def test_days_with_several_origins_are_asked_about():
    cells = ["21649", "21700", "22461"]
    with pytest.raises(HetmixError, match=r"9 April 1959 or 10 April 2019(?s:.*)date=stata"):
        column(cells, "consent_date")
    dates = column(cells, "consent_date", schema={"formats": {"consent_date": "sas"}})
    assert dates[0] == pd.Timestamp("1960-01-01") + pd.Timedelta(days=21649)
    assert column(cells, "date", schema={"ignore": ["date"]}).tolist() == list(map(int, cells))


@pytest.mark.parametrize("blanks", [[], [""]])
def test_a_given_format_rules_over_iso(blanks):
    dates = column(["2020-01-05", *blanks], schema={"formats": {"x": "%Y-%d-%m"}})
    assert dates[0] == pd.Timestamp("2020-05-01")


def test_a_model_reads_one_new_row_as_it_read_its_own(hetmix_command, tmp_path):
    header = "run,woke,consent_date,seen,crp,views"
    rows = [
        f"{40 + n}:10,{n}:30,{21600 + n},2024-01-{n + 1:02} 09:00-06:00,{n + 1}.5,{n + 1}.5k"
        for n in range(19)
    ]
    rows.append("1:02:00,23:30,21700,2024-07-01 09:00-05:00,<0.5,80")
    (tmp_path / "all.csv").write_text("\n".join([header, *rows]))
    flags = ["--format", "consent_date=stata", "--limits", "half", "--save", "m.hetmix"]
    hetmix_command("encode", "all.csv", "-o", "all.out.csv", *flags)
    for index in (3, 19):
        (tmp_path / "one.csv").write_text(f"{header}\n{rows[index]}\n")
        hetmix_command("apply", "m.hetmix", "one.csv", "-o", "one.out.csv")
        one, whole = (hetmix.read_table(f"{name}.out.csv") for name in ("one", "all"))
        np.testing.assert_allclose(
            one.iloc[0, 1:].astype(float), whole.iloc[index, 1:].astype(float)
        )
