"""Several labels in a cell: told from other text with commas, and taken by the models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import MultiLabelBinarizer

import hetmix
from hetmix import Schema
from hetmix.cluster import EmbeddingClustering
from hetmix.encode import OccurrenceEncoder
from hetmix.linear import OccurrenceClassifier
from hetmix.select import StructureSelector

MODES = ["Bike", "Bus", "Car", "Rail (tram, metro)", "Walk"]


def ticked(n_rows=300, seed=0):
    draw = np.random.default_rng(seed)
    return [sorted(map(str, draw.choice(MODES, draw.integers(1, 4), False))) for _ in range(n_rows)]


@pytest.mark.parametrize(
    "cells",
    [
        ["Bus, Train", "Bus", "Bike"],
        ["1,3", "2", "2,4"],
        ["1,2,5", "3", "NA"],
        ["Yes, daily;By car", "By car", "Yes, daily"],
        ["Drama|War", "War", "Comedy|Drama"],
        ["Bus\nTrain", "Bus", "Train\nWalk", "Walk"],
        ["['a', 'b']", "[]", "['b']"],
        [["a", "b"], [], ["b"]],
    ],
)
def test_ticked_options_are_tags(cells):
    assert Schema.infer(pd.DataFrame({"q": cells})).tags == ["q"]


@pytest.mark.parametrize(
    "cells",
    [
        ["Smith, John", "Li, Wei", "Smith, Ada"],
        ["Yes, always", "Yes, at times", "Yes", "No"],
        ["Paris, France", "Lyon, France", "Oslo, Norway"],
        ["Married, spouse absent", "Married, spouse present", "Never married"],
        ["1,5", "2", "2,5", "1"],
        ["61,5", "70,2", "61"],
        ["1,3", "3,1", "2"],
        ["1,5", "2,3", "3,7"],
        ["(0, 10]", "(10, 20]"],
        ["$1,000 - $2,000", "$2,000 - $3,000"],
        ["0|1", "1|1", "1|0"],
        ["yes", "no", "yes\nno"],
        ["Placebo", "Drug", "Drug\n(withdrew)"],
        ["East", "West", "West\nside", "East\nside"],
        [[0.5, 1.5], [0.25, 1.0]],
    ],
)
def test_other_text_with_separators_is_not(cells):
    assert Schema.infer(pd.DataFrame({"q": cells})).tags == []


@pytest.mark.parametrize("written", [", ".join, ";".join, "|".join, repr, list])
def test_the_block_is_one_indicator_for_each_tag(written):
    rows = ticked()
    table = pd.DataFrame({"q": list(map(written, rows))})
    encoder = OccurrenceEncoder().fit(table)
    assert list(encoder.get_feature_names_out()) == [f"q={mode}" for mode in MODES]
    np.testing.assert_allclose(encoder.transform(table), MultiLabelBinarizer().fit_transform(rows))


def test_new_rows_match_in_any_order_and_case_and_survive_a_file(tmp_path):
    encoder = OccurrenceEncoder().fit(pl.DataFrame({"q": [*ticked(), None]}))
    hetmix.save(encoder, tmp_path / "m.hetmix")
    new = pd.DataFrame({"q": ["walk,BIKE, Boat", None]})
    coded = hetmix.load(tmp_path / "m.hetmix").transform(new)
    assert coded[0].tolist() == [1, 0, 0, 0, 1, 0]
    assert coded[1, -1] == 1


def test_models_find_what_one_tag_tells():
    rows, draw = ticked(), np.random.default_rng(1)
    table = pd.DataFrame({"q": list(map(", ".join, rows)), "noise": draw.normal(size=len(rows))})
    y = np.array(["Bus" in row for row in rows])
    assert OccurrenceClassifier().fit(table[:200], y[:200]).score(table[200:], y[200:]) == 1
    assert list(StructureSelector().fit(table, y).get_feature_names_out()) == ["q"]
    assert len(EmbeddingClustering(2).fit(table).labels_) == len(rows)
