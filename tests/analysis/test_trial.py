"""A trial's effect is the plain difference, unless baseline columns are named."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from scipy import stats

import hetmix
from benchmarks._planted import trial_with_follow_up
from hetmix import HetmixError
from hetmix._analysis.screening import screened
from hetmix._parse import as_frame
from hetmix._report import Report
from hetmix._utils import collected_warnings
from hetmix.cluster import KPrototypes
from hetmix.trial import TrialModel
from tests.survival.test_curves import study

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
TRIAL = trial_with_follow_up(np.random.default_rng(0))
DRUG, PLACEBO = (TRIAL["week8"][TRIAL["arm"] == arm] for arm in ("drug", "placebo"))
PLAIN = DRUG.mean() - PLACEBO.mean()


def effect_of(table, target="week8", **roles):
    (line,) = hetmix.analyze(table, target=target, treatment="arm", **roles).summary["trial"][
        "effects"
    ]
    return line


def test_a_follow_up_column_does_not_shrink_the_effect():
    wk6, wk28 = [40, 45, 50, 55, 60, 50, 55, 60, 65, 70], [42, 43, 53, 52, 61, 49, 58, 58, 67, 69]
    table = pd.DataFrame({"arm": ([0] * 5 + [1] * 5) * 4, "wk6": wk6 * 4, "wk28": wk28 * 4})
    assert effect_of(table, "wk6")["effect"] == pytest.approx(10)
    model = TrialModel(treatment="arm").fit(table.drop(columns="wk6"), table["wk6"])
    assert model.effects_.loc[1, "effect"] == pytest.approx(10)


@pytest.mark.parametrize("columns", [list(TRIAL), ["arm", "week8"]])
def test_the_default_is_welchs_test(columns, tmp_path):
    analysis = hetmix.analyze(TRIAL[columns], target="week8", treatment="arm")
    (line,), welch = (
        analysis.summary["trial"]["effects"],
        stats.ttest_ind(DRUG, PLACEBO, equal_var=False),
    )
    assert line["effect"] == pytest.approx(PLAIN) and line["adjusted_for"] == []
    assert [line["low"], line["high"]] == pytest.approx(
        list(welch.confidence_interval()), abs=0.004
    )
    assert line["unadjusted"] == {key: line[key] for key in ("effect", "low", "high", "p_value")}
    analysis.write(tmp_path)
    assert "--baseline" in (tmp_path / "report.html").read_text()


def test_baseline_columns_narrow_the_interval_and_are_named(hetmix_command):
    TRIAL.to_csv("t.csv", index=False)
    flags = [
        "--target",
        "week8",
        "--treatment",
        "arm",
        "--baseline",
        "x0,x1",
        "--control",
        "placebo",
    ]
    printed = hetmix_command("analyze", "t.csv", *flags).stdout
    (line,) = json.loads(Path("hetmix-out/summary.json").read_text())["trial"]["effects"]
    assert 'adjusted for "x0", "x1"' in printed and "Unadjusted, it is" in printed
    assert line["adjusted_for"] == ["x0", "x1"]
    assert line["unadjusted"]["effect"] == pytest.approx(PLAIN)
    assert line["high"] - line["low"] < 0.9 * (
        line["unadjusted"]["high"] - line["unadjusted"]["low"]
    )
    residuals = TRIAL["week8"] - 0.7 * TRIAL["x0"]
    oracle = residuals[DRUG.index].mean() - residuals[PLACEBO.index].mean()
    assert line["effect"] == pytest.approx(oracle, abs=0.04)


def test_the_model_adjusts_for_its_baseline_and_predicts_from_all_columns(tmp_path):
    X, y = TRIAL.drop(columns="week8"), TRIAL["week8"]
    model = TrialModel(treatment="arm", baseline=["x0"]).fit(X, y)
    narrow = TrialModel(treatment="arm", baseline=["x0"]).fit(X[["arm", "x0"]], y)
    pd.testing.assert_frame_equal(model.effects_, narrow.effects_)
    assert model.unadjusted_effects_.loc["drug", "effect"] == pytest.approx(PLAIN)
    assert np.corrcoef(model.predict(X)["drug"], y)[0, 1] > 0.9
    hetmix.save(model, tmp_path / "m")
    assert hetmix.load(tmp_path / "m").predict(X).equals(model.predict(X))
    with pytest.raises(HetmixError, match='no column "height"'):
        TrialModel(treatment="arm", baseline=["height"]).fit(X, y)


def test_codes_in_the_outcome_are_missing_once_declared():
    lost = TRIAL.index < 12
    coded, blank = (TRIAL.assign(week8=TRIAL["week8"].mask(lost, code)) for code in (999, None))
    with pytest.raises(hetmix.HetmixError, match="--missing"):
        effect_of(coded)
    assert effect_of(coded, schema={"missing": [999]}) == effect_of(blank)


def test_a_small_trial_and_a_score_have_an_effect():
    table = pd.DataFrame({"arm": ["placebo", "drug"] * 12, "pain": [5, 3, 4, 2, 3, 1] * 4})
    assert effect_of(table, "pain")["effect"] == pytest.approx(-2)


def test_neither_the_arm_nor_what_it_moves_shapes_a_cluster():
    is_drug = TRIAL["arm"] == "drug"
    table = TRIAL.drop(columns="week4").assign(
        level=TRIAL["x0"] + 9 * is_drug, rash=is_drug & (TRIAL.index % 4 > 0)
    )
    analysis = hetmix.analyze(table, target="week8", treatment="arm")
    assert {*analysis.summary["left_out"]} == {"level", "rash"}
    assert analysis.rows.equals(hetmix.analyze(table.filter(regex="^x")).rows)
    labels = KPrototypes(2, schema={"treatment": "arm"}).fit(table[["x0", "x1", "arm"]]).labels_
    assert (labels == KPrototypes(2).fit(table[["x0", "x1"]]).labels_).all()


def test_keywords_override_a_schema_and_must_agree():
    schema = {"ignore": ["x0"], "post_treatment": ["x1"], "nominal": ["x3"]}
    analysis = hetmix.analyze(TRIAL, schema=schema, baseline=["x0", "x1"], ignore="x3")
    assert (analysis.schema.baseline, analysis.schema.ignore) == (["x0", "x1"], ["x3"])
    with pytest.raises(HetmixError, match="both post_treatment and baseline"):
        hetmix.analyze(TRIAL, baseline="x0", post_treatment="x0")
    with pytest.raises(HetmixError, match='no column "x9", which is given as baseline'):
        hetmix.analyze(TRIAL, baseline="x9")


def test_the_indomethacin_trial(data_folder, hetmix_command):
    file = data_folder.parent / "files" / "indomethacin.csv"
    printed = hetmix_command("analyze", file, "--target", "outcome", "--treatment", "rx")
    assert (
        "−7.8 percentage points" in printed.stdout and "taken as the control" not in printed.stderr
    )
    assert "27 of 295 (9.2%) against 52 of 307 (16.9%)" in printed.stdout
    assert "risk ratio is 0.54 (0.35 to 0.83), and the number needed to treat 13" in printed.stdout
    summary = json.loads(Path("hetmix-out/summary.json").read_text())
    figures = summary["prediction"]
    assert "risk" in summary["selected"] and "better than chance" not in printed.stderr
    assert figures["score"] == pytest.approx(
        figures["score_by_count"][str(len(summary["selected"]))]
    )
    assert figures["score"] > max(figures["score_by_count"].values()) - 0.02 > 0.6


def test_the_colon_trial_from_file_to_paper(data_folder, hetmix_command):
    guide = (Path(__file__).parents[2] / "docs" / "trials.md").read_text("utf-8")
    command, shown = re.findall(r"```\w+\n(.*?)```", guide, re.S)[:2]
    shutil.copy(data_folder / "colon.csv", ".")
    printed = hetmix_command(*command.replace("\\", "").split()[1:]).stdout
    assert " ".join(shown.split()) in " ".join(printed.split())
    summary = json.loads(Path("colon/summary.json").read_text())
    assert summary["trial"]["effects"][1]["logrank"] == pytest.approx(9.97, abs=0.005)
    assert summary["prediction"]["metric"] == "concordance" and "status" not in summary["features"]
    line = pd.read_csv("colon/tables/treatment_effects.csv").query("arm == 'Lev+5FU'").iloc[0]
    assert line[["estimate", "low", "high"]].tolist() == pytest.approx(
        [0.689, 0.546, 0.869], abs=5e-4
    )
    book = openpyxl.load_workbook("colon/paper/tables.xlsx")
    assert book.sheetnames == ["baseline", "outcomes", "treatment_effects", "subgroups"]
    assert "0.69 (0.55 to 0.87)" in [cell.value for cell in book["treatment_effects"]["B"]]
    assert "Number at risk" in Path("colon/paper/survival_curves.svg").read_text()
    assert Path("colon/paper/forest_2.pdf").read_bytes().startswith(b"%PDF")


def sections_of(table, **roles):
    """The study's own sections, and the summary."""
    analysis = hetmix.analyze(table, schema=roles, n_clusters=1)
    ids = ("trial", "subgroups", "survival", "baseline")
    sections, figures = [s for s in analysis._report.sections if s.id in ids], analysis.summary
    json.dumps(figures, allow_nan=False)
    return sections, figures


def test_lost_outcomes_that_could_change_the_conclusion_are_a_finding():
    table = pd.DataFrame(
        {"arm": ["placebo", "drug"] * 100, "ill": ["yes", "no"] * 15 + ["no"] * 170}
    )
    table.loc[table.index[-39::2], "ill"] = None
    (section,), figures = sections_of(table, target="ill", treatment="arm")
    assert 'missing for 20 in "drug" and 0 in "placebo", which could change' in section.findings[1]
    assert "between −15.0 and 5.0 percentage points" in section.findings[1]
    assert figures["trial"]["effects"][0]["risk_ratio"] == 0


def test_a_trial_without_events_gets_an_interval():
    table = pd.DataFrame({"arm": ["placebo", "drug"] * 50, "died": 0})
    (line,) = sections_of(table, target="died", treatment="arm")[1]["trial"]["effects"]
    assert line["effect"] == 0 and line["high"] == pytest.approx(0.072, abs=0.001)


def test_a_censored_time_without_arms_gets_its_curves():
    table = study().rename(columns={"arm": "stage"})
    (section,), figures = sections_of(table, target="time", event="died", subgroups=["stage"])
    oracle = KaplanMeierFitter().fit(table["time"], table["died"])
    assert figures["survival"]["median"] == oracle.median_survival_time_
    assert "Survival differs by stage" in Report("", [section]).html()


def test_a_cause_of_death_is_a_leak():
    table = study().assign(months=lambda t: t["time"] / 30)
    table["cause"] = table["arm"].map({0: "heart", 1: "lung"}).where(table["died"])
    schema = hetmix.Schema.infer(table, schema={"target": "time", "event": "died"})
    assert screened(as_frame(table), schema).ignore == ["cause", "months"]
    as_event = hetmix.Schema.infer(table, target="died")
    assert "time" in screened(as_frame(table), as_event).ignore


@pytest.mark.parametrize(
    ("time", "status", "answer"),
    [
        ("futime", "fustat", "error"),
        ("OS_MONTHS", "OS_STATUS", "error"),
        ("survival_days", "outcome", "warning"),
        ("week", "arrest", "warning"),
        ("delivery_time", "marital_status", None),
    ],
)
def test_a_time_beside_its_status_is_not_averaged_in_silence(time, status, answer):
    table = study()
    if time == "week":  # everyone is followed to the same end
        table = table.assign(died=table["time"] < 12, time=table["time"].clip(upper=12))
    table = table.rename(columns={"time": time, "died": status})
    if answer == "error":
        with pytest.raises(HetmixError, match="--event"):
            hetmix.Schema.infer(table, target=time)
    with collected_warnings() as messages:
        hetmix.Schema.infer(table, target=time, schema={"keep": [status] * (answer == "error")})
    assert any("--event" in message for message in messages) == (answer == "warning")


def test_a_mean_of_few_rows_follows_from_nothing_that_is_shared():
    site = np.where(
        TRIAL.groupby("arm").cumcount() < np.where(TRIAL["arm"] == "drug", 2, 6), "b", "a"
    )
    roles = {"target": "week8", "treatment": "arm", "subgroups": ["site"]}
    sections, figures = sections_of(TRIAL[["arm", "week8"]].assign(site=site), **roles)
    large, small = figures["trial"]["subgroups"]
    assert (small["n"], small["n_control"]) == (2, 6)
    assert [small[key] for key in ("mean", "estimate", "low", "high")] == [None] * 4
    assert small["mean_control"] == pytest.approx(PLACEBO[:6].mean())
    assert large["mean"] is None and large["estimate"] is None  # the arm's mean less this one
    assert large["mean_control"] == pytest.approx(PLACEBO[6:].mean())
    assert "is not shown" in Report("", sections[1:2]).html()
