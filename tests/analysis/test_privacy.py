"""The report is meant to be shared."""

import html

import numpy as np
import pandas as pd
import pytest

import hetmix
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def clinic():
    table, group = planted()
    rows = np.arange(len(table))
    table.loc[table.index[group == 2][:4], "city"] = "SECRET-village"
    table.loc[0, "income"] = 987_654
    return table.assign(
        patient_id=[f"SECRET{row:04}" for row in rows],
        family=[f"SECRETfamily{row // 6}" for row in rows],
        notes=[f"The patient told SECRET{row} about the pain on day {row} here" for row in rows],
        outcome=np.where(rows < 4, "SECRET-outcome", np.where(group == 1, "well", "ill")),
    )


@pytest.mark.parametrize(
    ("from_file", "schema"),
    [
        (True, {"group": "family"}),
        (False, {"group": "family", "nominal": ["family", "patient_id", "notes"]}),
        (
            True,
            {
                "ignore": ["family"],
                "ordinal": {"city": ["Oslo", "SECRET-village", "Lima", "Pune", "Cork"]},
            },
        ),
    ],
)
def test_no_identifier_text_or_rare_level_is_shown(tmp_path, schema, from_file):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    data = tmp_path / "clinic.csv" if from_file else clinic()
    hetmix.analyze(data, target="outcome", schema=schema, n_clusters=3).write(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Oslo" in page
    assert "secret" not in page.lower()
    assert "987,654" not in page and "987654" not in page
    assert str(tmp_path) not in page


def test_a_notebook_shows_the_report_in_a_sandbox(tmp_path):
    analysis = hetmix.analyze(planted()[0])
    analysis.write(tmp_path)
    frame = analysis._repr_html_()
    assert frame.startswith("<iframe") and " sandbox " in frame
    assert html.escape((tmp_path / "report.html").read_text()) in frame


def people(n_people=60):
    """Ten rows each. Everything but `reading` is the person's own."""
    random, person = np.random.default_rng(0), np.arange(n_people).repeat(10)
    made_up = ["".join(random.choice(list("aeioulmnrst"), 9)).title() for _ in range(n_people)]
    own = {
        "Nachname": made_up,
        "contact": [f"+49 171 {number}" for number in random.integers(10**6, 10**7, n_people)],
        "nhs": random.integers(4 * 10**9, 7 * 10**9, n_people),
        "illness": ["Rarewort"] * 4 + ["Commonitis", "Usualosis"] * (n_people // 2 - 2),
        "height": random.normal(170, 9, n_people).round(1),
    }
    table = pd.DataFrame(own).iloc[person].reset_index(drop=True)
    return table.assign(reading=random.normal(table["height"] + 30 * (person < 4), 2))


@pytest.mark.parametrize(
    "personal",
    [["Nachname", "contact", "nhs"], ["Nachname"], ["contact"], ["nhs"]],
    ids=lambda names: "+".join(names),
)
@pytest.mark.parametrize("headings", [str, lambda name: f"c{len(name)}"], ids=["own", "neutral"])
def test_a_label_is_shown_only_if_five_people_share_it(personal, headings):
    table = people()[[*personal, "illness", "height", "reading"]]
    renamed = table.rename(columns={name: headings(name) for name in personal})
    page = hetmix.analyze(renamed, target="reading")._repr_html_().replace(",", "")
    # One common level is pooled with the rare one, whose count would follow by subtraction.
    assert "Usualosis" in page and "Rarewort" not in page
    assert not [cell for name in personal for cell in table[name].astype(str) if cell in page]


@pytest.mark.parametrize(
    "cells",
    [
        ["Müller", "Schmidt", "Schneider", "Fischer", "Obermoser", "Weber"],
        ["Иванов", "Петрова", "Смирнов", "Жуковский"],
        ["王芳", "李娜", "张伟", "欧阳明"],
        ["(555) 010-2233", "555-010-9911", "020 7946 0018"],
        ["30477095T", "QQ 46 93 92 C", "DE89370400440532013000", "ring 0171 2345678 at noon"],
        [4_857_773_456, 4_857_773_457, 9_434_765_919],
    ],
)
@pytest.mark.parametrize("schema", [None, {"nominal": ["x"]}])
def test_names_and_numbers_stay_out_under_any_heading(cells, schema):
    column = np.resize(cells, 240)
    table = pd.DataFrame({"x": column, "y": pd.factorize(column)[0] + np.cos(np.arange(240))})
    page = hetmix.analyze(table.assign(z=table["y"] > 2), schema=schema)._repr_html_()
    assert not [cell for cell in cells if str(cell) in page]
