"""The labels of an effect's figure say what is drawn."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from hetmix import plot
from hetmix.linear import OccurrenceRegressor


def drawn(values, width=4.6):
    frame = pd.DataFrame({"value": values, "effect": np.linspace(-0.3, 0.3, len(values))})
    ax = Figure(figsize=(width, 3)).add_subplot()
    return plot.effect({"x": frame.assign(share=1 / len(values))}, "x", ax=ax)


def labels(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


@pytest.mark.parametrize(
    "ends", [(41.99, 42.06), (-93.69, -93.58), (0, 2e5), (1950, 2010), (1e-9, 5e-9), (1500, 1500.4)]
)
def test_a_tick_is_labelled_with_its_own_number(ends):
    ax = drawn(np.linspace(*ends, 9))
    for axis in (ax.xaxis, ax.yaxis):
        numbers = [float(text.replace("−", "-").replace(",", "")) for text in labels(axis)]
        ticks = axis.get_ticklocs()
        assert numbers == pytest.approx(ticks, abs=1e-6 * np.ptp(ticks))
    assert "0" in labels(ax.yaxis)


def test_dates_are_marked_by_years_where_they_span_some():
    ax = drawn(pd.date_range("1985-06-01", "2016-03-01", periods=9))
    assert labels(ax.xaxis) == ["1990", "2000", "2010"]
    assert ax.get_xticks()[1] == pd.Timestamp("2000").timestamp()
    assert labels(drawn(pd.date_range("2020-03-01", periods=11)).xaxis) == [
        "2020-03-03",
        "2020-03-09",
    ]


def test_levels_are_named_in_full_where_there_is_room_and_a_cut_list_says_so():
    titles = [f"Community Health Nurse {n}" for n in range(14)]
    ax = drawn(titles, 5.2)
    assert labels(ax.yaxis) == titles[:12] and ax.get_title("left") == "The 12 commonest"
    assert labels(drawn(titles[:6], 3).yaxis)[0] == "Community…h Nurse 0"
    assert labels(drawn(titles[:2], 3).yaxis)[0] == "Community\nHealth Nurse 0"


def test_the_lines_of_a_pair_have_different_names():
    latitudes = np.linspace(41.99, 42.06, 10)
    pairs = pd.MultiIndex.from_product([np.arange(20.0), latitudes], names=["value_1", "value_2"])
    frames = {"age × latitude": pairs.to_frame(index=False).assign(effect=0.1, share=1 / 200)}
    ax = plot.effect(frames, "age × latitude", ax=Figure().add_subplot())
    names = [float(text.get_text()) for text in ax.get_legend().texts]
    assert len(set(names)) == 3 and names == pytest.approx([41.99, 42.025, 42.06], abs=0.01)


def test_calibration_tells_near_values_apart():
    X, y = {"dose": ["low", "high"] * 20}, [100.1, 100.5] * 20
    ax = plot.calibration(OccurrenceRegressor().fit(X, y), X, y, ax=Figure().add_subplot())
    assert list(map(float, labels(ax.xaxis))) == pytest.approx(ax.get_xticks())
