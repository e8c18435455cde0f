"""A scale of numbers needs only to parse one cell."""

import math

import numpy as np
import pandas as pd
import pytest

from hetmix import HetmixError
from hetmix._parse import as_frame
from hetmix._schema import SCALES, Numbers, read_scale


class Tally(Numbers):
    name, what = "tally", "a tally"

    def parse(self, text):
        return len(text) if set(text) == {"|"} else math.nan

    def recognise(self, values):
        return "strokes" if not any(math.isnan(self.parse(text)) for text in values) else None


def test_parse_gets_trimmed_cells_without_the_missing_ones(monkeypatch):
    monkeypatch.setitem(SCALES, "tally", Tally())
    raw = as_frame(pd.DataFrame({"n": ["|", " || ", "NA", None]}))["n"]
    assert read_scale(raw, (), None).scale == "tally"
    np.testing.assert_array_equal(Tally().read(raw, (), None), [1, 2, np.nan, np.nan])
    with pytest.raises(HetmixError, match=r'Row 1 .*"x" is not a tally'):
        Tally().read(as_frame(pd.DataFrame({"n": ["|", "x"]}))["n"], (), None)
