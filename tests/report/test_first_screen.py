"""The first screen and the effects are in the target's units, and true of the table."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special

import hetmix
from hetmix import plot

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
NUMBER = r"(−?[\d,]+\.?\d*)%?"
COMPARISON = (
    rf'{NUMBER}(?: are "\w+")? where "(.+?)" is (.+?), against {NUMBER} where it is (.+?)\.(?: |$)'
)


def customers(n_rows=1500, seed=0):
    """A table, and a score that rises with a monthly plan and falls with the years."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "plan": random.choice(["monthly", "yearly", "lifetime"], n_rows, p=[0.5, 0.3, 0.2]),
            "years": random.uniform(0, 30, n_rows).round(2),
            "noise": random.normal(size=n_rows).round(3),
        }
    )
    score = table["plan"].map({"monthly": 1, "yearly": 0, "lifetime": -1}) - table["years"] / 20
    return table, score.to_numpy(), random


def rows_where(cells, words):
    """Read the report's words for a part of a column back into a mask."""
    if words.startswith('"'):
        return cells == words.strip('"')
    bounds = [float(text.replace("−", "-")) for text in re.findall(r"−?[\d.]+", words)]
    if words.endswith("or less"):
        return cells <= bounds[0]
    if words.startswith("above"):
        return (cells > bounds[0]) & (cells <= (*bounds, np.inf)[1])
    return cells.between(bounds[0], bounds[-1])


def check_comparisons(analysis, table, figure_of):
    """Each printed figure is that of the rows which its words name, to its last digit."""
    matches = list(filter(None, (re.match(COMPARISON, line) for line in analysis.findings)))
    assert {match[2] for match in matches} == {"plan", "years"}
    for match in matches:
        for text, words in ((match[1], match[3]), (match[4], match[5])):
            expected = figure_of(table[rows_where(table[match[2]], words)])
            digits = len(text.partition(".")[2])
            printed = float(text.replace("−", "-").replace(",", ""))
            assert printed == pytest.approx(expected, abs=0.51 * 10**-digits), match[0]


def response(analysis, column):
    return analysis.tables["responses"].query("column == @column").set_index("value")


@pytest.mark.parametrize("event", ["left", "stayed"])
def test_shares_of_an_event_are_weighted_and_effects_are_probabilities(event):
    table, score, random = customers()
    table["y"] = np.where(random.random(len(table)) < special.expit(score), "left", "stayed")
    table["w"] = np.where(table["y"] == "left", 1, 3.0) * random.uniform(0.5, 1.5, len(table))
    analysis = hetmix.analyze(table, target="y", weight="w", positive_class=event)

    def share(rows):
        return 100 * np.average(rows["y"] == event, weights=rows["w"])

    assert analysis.findings[0].startswith(f'"y" is "{event}" in {share(table):.0f}% of the rows')
    check_comparisons(analysis, table, share)
    index = analysis.predictor.classes_.tolist().index(event)
    for plan, line in response(analysis, "plan").iterrows():
        risks = analysis.predictor.predict_proba(table.assign(plan=plan))[:, index]
        expected = np.average(risks, weights=table["w"])
        assert line[f"effect_{event}"] == pytest.approx(expected, abs=0.01)
        assert 0 < line["low"] < line[f"effect_{event}"] < line["high"] < 1
        assert line["share"] == pytest.approx(np.average(table["plan"] == plan, weights=table["w"]))


def test_a_number_has_means_and_an_error_in_its_units():
    table, score, random = customers()
    table["y"] = 100 * score + random.normal(0, 50, len(table))
    analysis = hetmix.analyze(table, target="y")
    check_comparisons(analysis, table, lambda rows: rows["y"].mean())
    error = re.search(r"tested on 1,500 rows .* off by ([\d.]+) ", " ".join(analysis.findings))
    assert float(error[1]) == pytest.approx(50 * np.sqrt(2 / np.pi), rel=0.07)
    plans = response(analysis, "plan")["effect"]
    assert plans.to_dict() == pytest.approx({"monthly": 25, "yearly": -75, "lifetime": -175}, abs=8)
    shares = analysis.tables["importances"].set_index("column")["share"]
    spreads = np.array([np.sqrt(0.7 - 0.3**2), 1.5 / np.sqrt(12)])
    assert shares[["plan", "years"]].tolist() == pytest.approx(spreads / spreads.sum(), abs=0.03)


def test_a_count_is_a_rate_over_its_exposure():
    table, score, random = customers()
    table["months"] = random.uniform(0.1, 1, len(table)) * np.where(table["years"] > 15, 6, 1)
    table["y"] = random.poisson(table["months"] * np.exp(score))
    analysis = hetmix.analyze(table, target="y", exposure="months")
    check_comparisons(analysis, table, lambda rows: rows["y"].sum() / rows["months"].sum())
    monthly = np.average(np.exp(1 - table["years"] / 20), weights=table["months"])
    assert response(analysis, "plan").loc["monthly", "effect"] == pytest.approx(monthly, rel=0.08)


def test_a_rating_is_the_share_from_a_middle_class_up():
    table, score, random = customers()
    table["y"] = np.digitize(1.5 * score + random.logistic(size=len(table)), [-3, -2, -0.7, 1]) + 1
    analysis = hetmix.analyze(table, target="y", task="ordinal")
    assert analysis.findings[0].startswith('"y" is "4" or higher in')
    check_comparisons(analysis, table, lambda rows: 100 * (rows["y"] >= 4).mean())
    truth = special.expit(1.5 * (1 - table["years"] / 20) + 0.7).mean()
    assert response(analysis, "plan").loc["monthly", "effect"] == pytest.approx(truth, abs=0.04)


def test_of_several_classes_each_line_names_one():
    table, score, random = customers()
    utilities = np.column_stack([score, 0 * score, -score]) + random.gumbel(size=(len(table), 3))
    table["y"] = np.array(["bus", "car", "tram"])[utilities.argmax(1)]
    analysis = hetmix.analyze(table, target="y")
    for line in analysis.findings[1:3]:
        figure, label, column, words = re.match(
            r'(\d+)% are "(\w+)" where "(\w+)" is (.+?),', line
        ).groups()
        rows = table[rows_where(table[column], words)]
        assert int(figure) == round(100 * (rows["y"] == label).mean())
    assert np.allclose(response(analysis, "years").filter(regex="^effect").sum(axis=1), 1)


@pytest.mark.parametrize("has_competing", [False, True])
def test_a_censored_time_is_a_risk_by_the_horizon(has_competing):
    """Nobody is censored before the horizon, so the risk is a plain share."""
    table, score, random = customers(800)
    time = random.exponential(10 * np.exp(-score))
    other = random.exponential(200 / (1 + table["years"])) if has_competing else np.inf
    table["y"] = np.minimum(np.minimum(time, other), 12)
    table["event"] = np.select([time == table["y"], other == table["y"]], [1, 2], 0)
    roles = {"competing": 2, "positive_class": 1} if has_competing else {}
    analysis = hetmix.analyze(table, target="y", event="event", horizon=8, **roles)

    def risk(rows):
        return 100 * ((rows["event"] == 1) & (rows["y"] <= 8)).mean()

    assert f'The risk of the event by 8 in "y" is {risk(table):.0f}%. It is:' in analysis.findings
    check_comparisons(analysis, table, risk)
    expected = 1 - analysis.predictor.predict_survival(table.assign(plan="monthly"), 8).mean()
    assert response(analysis, "plan").loc["monthly", "effect"] == pytest.approx(expected, abs=0.01)
    assert re.search(
        r"In the 10% of rows that it ranks highest, the risk is", str(analysis.findings)
    )


def test_in_time_the_error_stands_beside_a_naive_forecasts_and_weekdays_are_named():
    random = np.random.default_rng(0)
    days = pd.Series(pd.date_range("2023-01-02", periods=560))
    sales = 100.0 * (days.dt.day_name() == "Saturday") + random.normal(-20, 5, len(days))
    analysis = hetmix.analyze(pd.DataFrame({"day": days, "y": sales}), target="y", time="day")
    assert re.match(r'(79|80|81) where "day \(weekday\)" is "Saturday"', analysis.findings[1])
    periods = analysis.tables["periods"]
    naive_errors = []
    for first, last in zip(periods["first"], periods["last"], strict=True):
        rows = np.flatnonzero(days.between(first, last))
        naive_errors += list(np.abs(sales[rows] - sales[rows - len(rows)].mean()))
    text = " ".join(analysis.findings)
    assert f'{len(naive_errors)} later rows ("day" from {periods["first"][0]:%Y-%m-%d} to' in text
    printed = re.search(r"against ([\d.]+) for guessing the mean of the period before", text)[1]
    assert float(printed) == pytest.approx(np.mean(naive_errors), abs=0.06)
    weekdays = response(analysis, "day (weekday)")["effect"]
    predicted = pd.Series(analysis.predictor.predict(days.to_frame("day")))
    expected = predicted.groupby(days.dt.day_name()).mean()
    assert weekdays.to_dict() == pytest.approx(expected.to_dict(), abs=0.5)


def test_a_difference_that_other_columns_reverse_says_so():
    random = np.random.default_rng(0)
    age = random.normal(size=1500)
    is_treated = age + random.normal(0, 0.6, 1500) > 0
    y = 30 * age - 12 * is_treated + random.normal(0, 15, 1500)
    table = pd.DataFrame({"age": age, "diet": np.where(is_treated, "strict", "free"), "y": y})
    (line,) = (line for line in hetmix.analyze(table, target="y").findings if '"diet"' in line)
    assert 'where "diet" is "strict", against' in line
    strict, free = re.search(rf"would be {NUMBER} against {NUMBER}\.$", line).groups()
    assert float(strict.replace("−", "-")) - float(free.replace("−", "-")) == pytest.approx(
        -12, abs=3
    )


@pytest.mark.parametrize("n_few", [1, 4])
def test_nothing_is_said_of_a_few_people_however_many_rows_they_have(n_few):
    table, score, random = customers(300)
    is_few = table.index < n_few
    table = table.assign(person=table.index, y=score + random.normal(size=300) + 7 * is_few)
    table["plan"] = table["plan"].mask(is_few, "Secretia")
    table["years"] = table["years"].mask(is_few, 7531.0)
    table = table.loc[table.index.repeat(np.where(is_few, 200 // n_few, 1))]
    analysis = hetmix.analyze(table, target="y", group="person", keep=["years", "plan"])
    lines = analysis.tables["target_by_column"]
    texts = [*analysis.findings, lines.to_csv(), analysis.tables["responses"].round(2).to_csv()]
    assert not re.search(r"Secretia|7,?531", " ".join(texts))
    # Nor may their mean follow by subtraction, so one more part is hidden.
    assert (lines["column"] == "plan").sum() in (0, 2)


def test_beside_a_target_the_segments_take_one_line():
    table, score, random = customers(400)
    analysis = hetmix.analyze(table.assign(y=score + random.normal(size=400)), target="y")
    (line,) = (line for line in analysis.findings if "segments" in line or "clusters" in line)
    assert line.count(". ") == 0 and "They are" not in " ".join(analysis.findings)


def test_the_segments_line_gives_the_range_of_the_target():
    table, score, random = customers()
    table["y"] = np.where(random.random(len(table)) < special.expit(2 * score), "yes", "no")
    analysis = hetmix.analyze(table, target="y")
    shares = (table["y"] == "yes").groupby(analysis.rows["cluster"]).mean()
    span = f'in which "y" is "yes" in {shares.min():.0%} to {shares.max():.0%} of the rows.'
    assert any(line.endswith(span) for line in analysis.findings)


def test_without_a_target_each_cluster_has_a_line_with_its_figures():
    random = np.random.default_rng(0)
    is_dog = np.arange(300) % 3 == 0
    kg = random.normal(np.where(is_dog, 30, 4), 1).round(1)
    table = pd.DataFrame({"kg": kg, "cm": random.normal(np.where(is_dog, 60, 25), 3).round()})
    _, cats, dogs = hetmix.analyze(table).findings[:3]
    for line, rows in ((cats, ~is_dog), (dogs, is_dog)):
        assert f"({rows.mean():.0%}): " in line
        figures = re.search(r"kg averages ([\d.]+) \(overall ([\d.]+)\)", line).groups()
        assert list(map(float, figures)) == pytest.approx([kg[rows].mean(), kg.mean()], abs=0.06)


def test_a_count_is_scored_by_its_deviance():
    table, score, random = customers()
    table["y"] = random.poisson(0.3 * np.exp(score))
    analysis = hetmix.analyze(table, target="y", task="count")
    explained = 100 * analysis.summary["prediction"]["deviance_explained"]
    text = " ".join(analysis.findings)
    assert f"It explains {explained:.1f}% of the deviance" in text and "R²" not in text


def test_in_time_the_calibration_is_of_the_tested_rows_alone():
    table, score, random = customers(600)
    table["date"] = pd.date_range("2024-01-01", periods=600)
    table["y"] = 50 + 5 * score + random.normal(size=600)
    lines = hetmix.analyze(table, target="y", time="date").tables["calibration"]
    assert lines.iloc[:, 0].to_numpy() == pytest.approx(lines.iloc[:, 1], abs=1)


def test_one_poor_period_is_named_and_does_not_condemn_the_model():
    table, score, random = customers(800)
    table["date"] = pd.date_range("2024-01-01", periods=800)
    table["y"] = 50 + 5 * score + random.normal(size=800)
    table.loc[700:, "y"] = 50 + random.normal(0, 0.5, 100)
    analysis = hetmix.analyze(table, target="y", time="date")
    text = " ".join(analysis.findings)
    scores = analysis.tables["periods"]["score"]
    assert scores.mean() < 0 < scores.median()
    assert f"of 100 rows, weighs heavily on that: the median is {scores.median():.2f}" in text
    assert "do not forecast" not in text


def test_a_doubtful_code_is_in_no_range_mean_or_curve():
    table, score, random = customers()
    table["y"] = 10 * score + random.normal(size=len(table))
    table.loc[(table["plan"] == "monthly") & (table.index % 5 == 0), "years"] = 999
    analysis = hetmix.analyze(table, target="y", n_clusters=4)
    parts = analysis.tables["target_by_column"].query("column == 'years'").set_index("where")
    assert parts.loc["999", "observed"] == pytest.approx(table["y"][table["years"] == 999].mean())
    (top,) = parts.index[parts.index.str.fullmatch(r"above [\d.]+")]
    is_top = rows_where(table["years"], top) & (table["years"] < 999)
    assert parts.loc[top, "observed"] == pytest.approx(table["y"][is_top].mean())
    means = analysis.profiles.query("column == 'years'")["typical"].astype(float)
    assert means.max() < 30
    assert (table["years"] == 999).groupby(analysis.rows["cluster"]).mean().max() < 0.5
    ax = plot.effect(analysis.predictor, "years", ax=Figure().add_subplot())
    assert ax.get_xlim()[1] < 40 and ax.get_title("right").startswith("If 999: ")
