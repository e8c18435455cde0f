"""Reports, warnings and help say what happened, in words that their reader can use."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

import hetmix
from hetmix.cluster import KPrototypes, MixtureClustering
from hetmix.linear import OccurrenceClassifier

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def page_of(analysis):
    """The report's text, without its figures and styles."""
    page = re.sub(r"<(svg|style).*?</\1>", "", analysis._report.html(), flags=re.S)
    return re.sub(r"<[^>]+>", " ", page).replace("&#34;", '"')


def two_arms(difference, scale=1.0, n_each=40):
    """Arms with the same spread, whose means are exactly `difference` standard errors apart."""
    noise = special.ndtri((np.arange(n_each) + 0.5) / n_each)
    error = noise.std(ddof=1) * np.sqrt(2 / n_each)
    y = scale * np.concatenate([noise, noise + difference * error])
    return pd.DataFrame({"arm": np.repeat(["placebo", "drug"], n_each), "y": y})


def test_an_unclear_effect_is_given_as_the_range_that_the_data_allow():
    analysis = hetmix.analyze(two_arms(1.98), target="y", treatment="arm")
    assert re.search(r"95% interval: −0\.\d+ to 0\.\d+; p = 0\.051", analysis.findings[0])
    assert "does not show that the arms are equal" in analysis.findings[0]
    assert "than chance" not in page_of(analysis)


@pytest.mark.parametrize(("difference", "scale"), [(3, 1e-3), (-2.1, 11), (-1.98, 11)])
def test_an_effect_has_digits_enough_for_its_interval(difference, scale):
    analysis = hetmix.analyze(two_arms(difference, scale), target="y", treatment="arm")
    figures = re.search(r"by (\S+) \(95% interval: (\S+) to (\S+);", analysis.findings[0]).groups()
    printed = np.array([float(text.replace("−", "-")) for text in figures])
    (line,) = analysis.summary["trial"]["effects"]
    exact = np.array([line["effect"], line["low"], line["high"]])
    assert printed == pytest.approx(exact, abs=0.05 * np.ptp(exact))
    assert (np.sign(printed) == np.sign(exact)).all()


def payments(base, slope, n_rows):
    random = np.random.default_rng(0)
    amount = random.normal(size=n_rows)
    is_fraud = random.random(n_rows) < special.expit(base + slope * amount)
    return pd.DataFrame({"amount": amount, "fraud": np.where(is_fraud, "yes", "no")})


@pytest.mark.parametrize(
    ("base", "slope", "n_rows", "top"), [(-1, 1.7, 2000, 10), (-7, 1.7, 15_000, 1)]
)
def test_the_score_says_what_the_model_would_do(base, slope, n_rows, top):
    table = payments(base, slope, n_rows)
    text = " ".join(hetmix.analyze(table, target="fraud").findings)
    precision = re.search(rf"Of the {top}% of rows that it ranks highest, ([\d.]+)%", text)[1]
    highest = table.nlargest(n_rows * top // 100, "amount")
    assert float(precision) == pytest.approx(100 * (highest["fraud"] == "yes").mean(), abs=3)
    assert f"tested on {n_rows:,} rows that it had not seen" in text
    assert "well" not in text and "nearly perfect" not in text


def test_a_nearly_perfect_score_is_a_reason_to_check():
    analysis = hetmix.analyze(payments(0, 7, 2000), target="fraud")
    assert analysis.summary["prediction"]["score"] == pytest.approx(0.98, abs=0.01)
    assert 'check that every column is known before "fraud" is' in " ".join(analysis.findings)


def test_a_main_column_comes_with_its_direction_and_size():
    contracts = {"monthly": (400, 172), "one year": (200, 22), "two years": (200, 6)}
    lines = [(name, n < n_left) for name, (size, n_left) in contracts.items() for n in range(size)]
    table = pd.DataFrame(lines, columns=["contract", "left"])
    findings = hetmix.analyze(table, target="left").findings
    assert findings[1] == '43% where "contract" is "monthly", against 3% where it is "two years".'


def test_segments_have_names_for_a_slide():
    random = np.random.default_rng(0)
    is_first = np.arange(300) % 2 == 0
    cases = {
        "hotel": ("Resort Hotel", "City Hotel", {"Resort Hotel", "City Hotel"}),
        "importance": ("not", "very", {"importance: not", "importance: very"}),
    }
    for heading, (first, second, expected) in cases.items():
        table = pd.DataFrame({heading: np.where(is_first, first, second)})
        assert set(KPrototypes(2).fit(table).names_) == expected
    flags = pd.DataFrame({"mens": is_first * 1, "womens": ~is_first * 1})
    assert set(KPrototypes(2).fit(flags).names_) == {"mens, no womens", "womens, no mens"}
    codes = pd.DataFrame({"Company": is_first * 300, "spent": is_first * 9}) + random.random(
        (300, 2)
    )
    assert set(MixtureClustering(2).fit(codes).names_) == {"high spent", "low spent"}
    sizes = pd.DataFrame({"size": np.arange(300) % 3 * 9 + random.normal(size=300)})
    assert set(MixtureClustering(3).fit(sizes).names_) == {"low size", "medium size", "high size"}


def test_segments_of_a_log_are_named_in_words():
    random = np.random.default_rng(0)
    who = np.repeat(
        np.arange(120), np.where(np.arange(120) % 2, 30, 8) + random.integers(4, size=120)
    )
    usual = np.where(who % 2, "WN", "AA")
    carrier = np.where(random.random(len(who)) < 0.8, usual, random.choice(["UA", "DL"], len(who)))
    log = pd.DataFrame({"plane": [f"N{n}" for n in who], "carrier": carrier})
    analysis = hetmix.analyze(log, per="plane", n_clusters=2)
    names = " ".join(analysis.summary["cluster_names"])
    assert "often carrier WN" in names and "_" not in names
    assert "Left out" not in " ".join(analysis.findings)


def test_a_mailing_is_not_described_as_a_clinical_trial():
    random = np.random.default_rng(0)
    group = np.resize(["no mail", "mail"], 1000)
    visit = 1 * (random.random(1000) < np.where(group == "mail", 0.3, 0.1))
    table = pd.DataFrame({"offer": group, "visit": visit})
    page = page_of(hetmix.analyze(table, target="visit", treatment="offer", control="no mail"))
    assert "the probability that visit is 1" in page
    assert not re.search(r"\brisk\b|to treat\b|\bpatients?\b", page, re.I)


def test_a_role_that_was_given_is_not_called_left_out(hetmix_command):
    table = payments(0, 1, 200).assign(weight=np.resize([1.0, 2.5], 200))
    table.to_csv("survey.csv", index=False)
    for command in (["analyze"], ["train", "--save", "m.hetmix"]):
        result = hetmix_command(*command, "survey.csv", "--target", "fraud", "--weight", "weight")
        printed = result.stdout + result.stderr
        assert 'Each row counts as much as its "weight" says.' in printed
        assert "Left out" not in printed


def test_a_fit_that_stops_early_says_what_follows_and_where_the_setting_is():
    table = payments(0, 3, 300)
    with pytest.warns(hetmix.HetmixWarning, match="effects may be a little off.* In Python, "):
        OccurrenceClassifier(max_iter=1).fit(table[["amount"]], table["fraud"])


@pytest.mark.parametrize("command", [[], ["analyze"], ["impute"]])
def test_a_flag_shows_no_type(hetmix_command, command):
    page = hetmix_command(*command, "--help").stdout
    assert "--help" in page and "bool" not in page.lower()


def test_a_segment_without_a_level_is_named_by_what_it_lacks():
    random = np.random.default_rng(0)
    is_first = np.arange(400) % 2 == 0
    home = np.where(is_first, "own", random.choice(["rent", "free", "parents"], 400))
    table = pd.DataFrame({"home": home, "age": random.normal(np.where(is_first, 60, 30), 3)})
    assert any("home other than own" in name for name in KPrototypes(2).fit(table).names_)
