import numpy as np
import pandas as pd
import pytest

from hetmix import Schema
from hetmix._analysis.contrasts import cluster_contrasts
from hetmix._analysis.privacy import shown_numbers
from hetmix._table.table import Column
from hetmix._table.training_data import fit_rows
from tests.tables import planted


def contrasts(frame, labels, weights=None):
    table = fit_rows(frame, Schema(), weights).tables.first()
    found = cluster_contrasts(table, labels, labels.max() + 1, list(frame))
    return [{line.column: line for line in lines} for lines in found]


def plain_difference(values, inside):
    a, b = values[inside].dropna(), values[~inside].dropna()
    return (a.mean() - b.mean()) / np.sqrt((a.var(ddof=0) + b.var(ddof=0)) / 2)


def test_differences_follow_the_formula():
    frame, group = planted(missing=0.02)
    first = contrasts(frame, group)[0]
    assert first["age"].difference == pytest.approx(plain_difference(frame["age"], group == 0))
    assert float(first["age"].inside) == pytest.approx(frame["age"][group == 0].mean(), abs=0.05)
    is_oslo = frame["city"] == "Oslo"
    assert first["city"].what == "is Oslo"
    assert first["city"].inside == f"{is_oslo[group == 0].mean():.0%}"
    assert first["city"].difference == pytest.approx(plain_difference(is_oslo, group == 0))


def test_weights_count_as_repeats():
    frame, group = planted()
    weights = 1 + np.arange(240) % 3
    repeated = contrasts(frame.loc[frame.index.repeat(weights)], group.repeat(weights))
    for name, line in contrasts(frame, group, weights)[1].items():
        assert line.difference == pytest.approx(repeated[1][name].difference)


def test_missing_values_and_ranks_can_set_a_cluster_apart():
    labels, grades = np.repeat([0, 1], 40), np.r_[np.arange(40) % 2, 2 + np.arange(40) % 2]
    frame = pd.DataFrame(
        {
            "test": np.where(labels, np.arange(80), np.nan),
            "grade": pd.Categorical.from_codes(grades, list("ABCD"), ordered=True),
        }
    )
    first = contrasts(frame, labels)[0]
    assert (first["test"].what, first["test"].inside) == ("is missing", "100%")
    assert (first["grade"].what, first["grade"].outside) == ("is B or lower", "0%")


def test_a_dates_weekday_can_set_a_cluster_apart():
    days = pd.date_range("2024-01-01", periods=140)
    line = contrasts(pd.DataFrame({"seen": days}), (days.day_of_week >= 5).astype(int))[1]["seen"]
    assert (line.what, line.inside, line.outside) == ("is at a weekend", "100%", "0%")


def test_tiny_clusters_are_not_described():
    assert contrasts(planted()[0], (np.arange(240) < 4).astype(int)) == [{}, {}]


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        (Column("x", "ratio", sd=2), [17.62, 17.01], ["17.6", "17.0"]),
        (Column("x", "ratio", sd=13), [28, 37, 48], ["28", "37", "48"]),
        (Column("x", "ratio", sd=800), [3397.4, 4578.2], ["3,397", "4,578"]),
        (Column("x", "interval", sd=0.02), [-0.0123, -1e-9], ["−0.0123", "0.0000"]),
        (Column("x", "interval", low=1872, high=2010, sd=30), [1971.36], ["1971.4"]),
        (Column("x", "ratio", sd=0), [0, 0], ["0", "0"]),
        (Column("x", "ratio", sd=1e-9), [2.345e-9], ["2.35e-09"]),
        (Column("x", "datetime"), [86_400 * 365.2], ["1971-01-01"]),
    ],
)
def test_numbers_are_shown_in_their_units(column, values, expected):
    assert shown_numbers(column, values) == expected
