"""The main job is made of public parts, and every stage's result passes one filter."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hetmix
from hetmix._analysis.disclosure import disclose
from hetmix._report.section import Figure, Panels

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def patients(seed, n_people=150):
    random = np.random.default_rng(seed)
    age = random.uniform(20, 90, n_people).round(1)
    ward = random.choice(["east", "west", "north"], n_people)
    risk = (age - 55) / 15 + (ward == "east") + random.normal(size=n_people)
    return pd.DataFrame(
        {
            "age": age,
            "ward": ward,
            "noise": random.normal(size=n_people).round(3),
            "arm": np.resize(["placebo", "drug"], n_people),
            "score": risk.round(3),
            "state": np.where(risk > 0, "bad", "good"),
            "months": (random.exponential(size=n_people) * np.exp(-risk)).round(3),
            "died": random.random(n_people) < 0.8,
        }
    )


OUTCOMES = {
    "number": {"target": "score", "ignore": ["state", "months", "died"]},
    "class": {"target": "state", "positive_class": "bad", "ignore": ["score", "months", "died"]},
    "time": {"target": "months", "event": "died", "ignore": ["score", "state"]},
}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_clone_of_the_predictor_refits_alike(outcome):
    table, roles = patients(0, 400), OUTCOMES[outcome]
    predictor = hetmix.analyze(table, **roles).predictor
    y = table[["died", "months"]] if outcome == "time" else table[roles["target"]]
    again = clone(predictor).fit(table, y)
    assert "noise" not in again.features_
    pd.testing.assert_frame_equal(again.results(table), predictor.results(table))


def drawn(section):
    """The labels and the texts of every figure of a section."""
    from matplotlib.figure import Figure as Canvas
    from matplotlib.text import Text

    for part in section.parts:
        for figure in part.figures if isinstance(part, Panels) else [part]:
            if isinstance(figure, Figure):
                figure.draw(ax=(canvas := Canvas()).add_subplot())
                yield from (text.get_text() for text in canvas.findobj(Text))


@pytest.mark.parametrize("seed", range(6))
def test_no_table_or_figure_tells_of_fewer_than_five_people(seed):
    """Up to four people, with many rows each, have a label and values that nobody else has."""
    random = np.random.default_rng(seed)
    table, n_few = patients(seed), 1 + seed % 4
    is_few = table.index < n_few
    table = table.assign(person=table.index, ward=table["ward"].mask(is_few, "Secretia"))
    table["age"] = table["age"].mask(is_few, 7531 + table.index)
    table["score"] = table["score"].mask(is_few, 8642)
    table = table.loc[table.index.repeat(np.where(is_few, 8, random.integers(1, 3, len(table))))]
    roles = dict(list(OUTCOMES.values())[seed % 3], treatment="arm", subgroups="ward")
    if seed % 2:
        table = table.drop(columns="person")  # the same rows as copies
    else:
        roles["group"] = "person"
    analysis = hetmix.analyze(
        table, n_clusters=3, keep=["age", "score"][: 2 - bool(seed % 3)], **roles
    )

    texts = [text for section in analysis._report.sections for text in drawn(section)]
    texts += [frame.round(1).to_csv() for frame in analysis.tables.values()]
    texts += [*analysis.findings, str(analysis.summary["cluster_names"])]
    assert {"baseline", "subgroups", "profiles", "columns"} <= set(analysis.tables)
    assert not [text for text in texts if re.search(r"Secretia|(?<![\d.])(7,?53\d|8,?642)\b", text)]
    few_clusters = analysis.rows.groupby("cluster").apply(lambda rows: rows.index.nunique() < 5)
    assert not set(analysis.profiles["cluster"]) & set(few_clusters.index[few_clusters])


@dataclass(frozen=True)
class NewResult:
    lines: pd.DataFrame


def test_a_new_stages_lines_are_filtered_without_a_rule_of_their_own():
    lines = pd.DataFrame({"n_people": [40, 3, 9, 20]})
    assert disclose(NewResult(lines), None).lines["n_people"].tolist() == [40, 20]
    with pytest.raises(TypeError, match="n_people"):
        disclose(NewResult(pd.DataFrame({"mean": [1.0]})), None)


def test_leaks_from_python_are_those_that_analyze_leaves_out():
    table = patients(0)[["age", "ward", "score"]]
    table["band"] = pd.cut(table["score"], [-9, 0, 1, 9]).astype(str)
    leaks = hetmix.find_leaks(table, "score")
    assert leaks["kind"].to_dict() == {"band": "restates outcome"}
    assert list(hetmix.analyze(table, target="score").summary["left_out"]) == ["band"]
