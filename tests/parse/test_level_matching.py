"""Numbers and dates as text, and levels across their spellings."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetmix._parse.dates import parse_dates
from hetmix._parse.level_matching import match_levels
from hetmix._parse.numbers import MARKS, parse_numbers
from hetmix._utils.types import UNSEEN


@given(st.integers(-(10**13), 10**13), st.sampled_from(list(MARKS)))
def test_a_number_is_read_back_in_each_spelling(cents, text_format):
    thousands, decimal = MARKS[text_format]
    text = f"{cents / 100:,.2f}".translate({ord(","): thousands, ord("."): decimal})
    assert parse_numbers([text], text_format) == cents / 100


@pytest.mark.parametrize(
    "text", ["1,23", "12,34,5", "0,123", "1.2.3", "--1", "(-1)", "1_0", "²", ""]
)
def test_a_misplaced_mark_makes_no_number(text):
    assert np.isnan(parse_numbers([text], "1,234.5")[0])


@given(
    st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m-%d-%Y", "%d %B %Y", "%Y-%m-%d"]),
    st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_a_date_is_read_back_with_any_time_after_it(moment, pattern, time):
    expected = moment.replace(microsecond=0, tzinfo=UTC).timestamp()
    for text_format in (pattern, pattern + time):
        assert parse_dates([moment.strftime(pattern + time)], text_format) == expected


def test_what_is_no_date():
    texts = ["31/02/2024", "now", "01/02/2024 25:00", "01/02/2024 13:00 PM", "2024-13-01", ""]
    assert np.isnan(parse_dates(texts, "%d/%m/%Y")).all()


@given(st.lists(st.text(), max_size=4), st.sampled_from([None, "1.234,5 €", "%d.%m.%y", "excel"]))
def test_any_text_parses_without_an_error(texts, text_format):
    assert (
        len(parse_numbers(texts, text_format)) == len(parse_dates(texts, text_format)) == len(texts)
    )


def test_levels_match_by_meaning_only_across_types():
    assert match_levels([7, 1.0, True], ["007", "TRUE"]).tolist() == [0, 1, 1]
    assert match_levels(["7", "7.0", "x"], [7, 8]).tolist() == [0, 0, UNSEEN]
    assert match_levels(["7"], ["007"]).tolist() == [UNSEEN]
    assert match_levels([7], ["007", "07"]).tolist() == [UNSEEN]
