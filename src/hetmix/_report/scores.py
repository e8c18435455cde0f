"""A predictor's scores in words: a few sentences, and a table of every measure."""

import math
from typing import TYPE_CHECKING

import pandas as pd

from hetmix._utils import count, digits_for, format_number, quote

if TYPE_CHECKING:
    from hetmix._evaluation import Evaluation

_TOP_PERCENTS = (1, 5, 10)
_SHARES = {
    "observed_share": "Observed share",
    "predicted_share": "Predicted share",
    "observed_risk": "Observed risk by {horizon:g}",
    "predicted_risk": "Predicted risk by {horizon:g}",
    "accuracy": "Accuracy",
    "deviance_explained": "Deviance explained",
    "total_ratio": "Predicted total over the true one",
    "interval_coverage": "Rows within the 90% intervals",
    "flagged": "Flagged from {threshold:g}",
    "precision": "Precision from {threshold:g}",
    "recall": "Recall from {threshold:g}",
    "specificity": "Specificity from {threshold:g}",
    **{f"precision_top_{n}": f"Precision in the top {n}%" for n in _TOP_PERCENTS},
}
_NUMBERS = {
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "concordance": "Concordance",
    "r2": "R²",
    "mae": "Mean absolute error",
    "rmse": "Root mean square error",
    "deviance": "Mean deviance",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope (ideal: 1)",
    "calibration_intercept": "Calibration intercept (ideal: 0)",
    "interval_width": "Mean width of those intervals",
    **{f"lift_top_{n}": f"Lift in the top {n}%" for n in _TOP_PERCENTS},
}
_BY_CHANCE = {"roc_auc": "0.5", "concordance": "0.5", "r2": "0", "deviance_explained": "0%"}
# Below this share of events, a reader's question is how many of the top rows have one.
_RARE_SHARE = 0.05


def score_table(evaluation: "Evaluation") -> pd.DataFrame:
    """A line of text for each measure, with its interval and the score without a model."""
    measures = evaluation.measures
    lines = []
    for name in measures.index[~measures.index.str.endswith("_of_mean")]:
        label = (_SHARES | _NUMBERS)[name].format(
            horizon=evaluation.rows.horizon, threshold=evaluation.threshold
        )
        estimate, interval = _parts(measures, name)
        lines.append([label, estimate, interval, _without_model(measures, name)])
    return pd.DataFrame(lines, columns=["Measure", "Score", "95% interval", "Without a model"])


def score_sentences(evaluation: "Evaluation", rows: str) -> list[str]:
    """The headline score on some `rows`, and what it means in the target's own terms."""
    measures = evaluation.measures
    name = measures.index[0]
    label = _NUMBERS.get(name, "deviance explained")
    label = label.lower() if name == "concordance" else label
    if math.isnan(measures["estimate"].iloc[0]):
        return [f"There is no score on {rows}, as the target does not vary there."]
    reference = "chance gives" if _BY_CHANCE[name] == "0.5" else "the mean gives"
    first = f"On {rows}: {label} {_shown(measures, name)}, where {reference} {_BY_CHANCE[name]}."
    return [first, *in_practice(evaluation), *_at_threshold(evaluation)]


def scored_rows_phrase(evaluation: "Evaluation", kind: str = "") -> str:
    """Such as `1,200 held-out rows`."""
    return count(evaluation.rows.study.n_rows, f"{kind} row".strip())


def in_practice(
    evaluation: "Evaluation", plain: str | None = None, interval_name: str = ""
) -> list[str]:
    """What the model does for a reader. `plain` names what made the error `mae_of_mean`.

    `interval_name` opens the first interval.
    """
    measures = evaluation.measures
    outcome = evaluation.rows.study.outcome
    if outcome.is_censored:
        return []
    if outcome.is_binary:
        is_rare = measures.loc["observed_share", "estimate"] < _RARE_SHARE
        top = _top_percent(measures, (1, 5, 10) if is_rare else (10,))
        if top is None:
            return []
        precision = _shown(measures, f"precision_top_{top}", interval_name)
        lift = _parts(measures, f"lift_top_{top}")[0]
        return [
            f"Of the {top}% of rows that it ranks highest, {precision} are "
            f"{quote(outcome.classes[1])}, against {_parts(measures, 'observed_share')[0]} of all "
            f"rows: a lift of {lift}."
        ]
    if outcome.is_nonnegative:
        total = f"Its predictions add up to {_shown(measures, 'total_ratio')} of the true total."
        # Where most rows have nothing, predicting nothing has the least absolute error.
        if (outcome.values == 0).mean() <= 0.5:
            return [_mean_error(evaluation, plain, interval_name), total]
        if _top_percent(measures, (10,)) is None:
            return [total]
        lift = _shown(measures, "lift_top_10", interval_name)
        return [f"The 10% of rows that it ranks highest have {lift} times the average.", total]
    if "mae" not in measures.index:
        accuracy = _shown(measures, "accuracy", interval_name)
        commonest = _without_model(measures, "accuracy")
        return [
            f"It is right in {accuracy} of the rows, against {commonest} for always guessing the "
            "commonest class."
        ]
    return [_mean_error(evaluation, plain, interval_name)]


def _mean_error(evaluation: "Evaluation", plain: str | None, interval_name: str) -> str:
    measures = evaluation.measures
    is_ordinal = evaluation.rows.study.outcome.is_ordinal
    error = _shown(measures, "mae", interval_name) + " steps" * is_ordinal
    plain = plain or ("the middle class" if is_ordinal else "the mean")
    without = _without_model(measures, "mae")
    return f"It is off by {error} on average, against {without} for guessing {plain}."


def _at_threshold(evaluation: "Evaluation") -> list[str]:
    measures = evaluation.measures
    if (
        evaluation.threshold is None
        or measures.loc[["precision", "recall"], "estimate"].isna().any()
    ):
        return []
    flagged, precision, recall = (
        _parts(measures, n)[0] for n in ("flagged", "precision", "recall")
    )
    event = quote(evaluation.rows.study.outcome.classes[1])
    return [
        f"From a probability of {evaluation.threshold:g}, it flags {flagged} of the rows. Of "
        f"those, {precision} are {event}, which is {recall} of all that are."
    ]


def _top_percent(measures: pd.DataFrame, percents: tuple[int, ...]) -> int | None:
    """The first of these top shares that has a lift."""
    defined = measures["estimate"].dropna().index
    return next((percent for percent in percents if f"lift_top_{percent}" in defined), None)


def _without_model(measures: pd.DataFrame, name: str) -> str:
    reference = f"{name}_of_mean"
    if name == "pr_auc" or name.startswith("precision"):
        reference = "observed_share"
    if reference not in measures.index:
        return "1" if name.startswith("lift") else _BY_CHANCE.get(name, "")
    like = reference if name.startswith("precision") else name
    return _formatted(measures, like, measures.loc[reference, "estimate"])


def _shown(measures: pd.DataFrame, name: str, interval_name: str = "") -> str:
    estimate, interval = _parts(measures, name)
    return f"{estimate} ({interval_name}{interval})" if interval else estimate


def _parts(measures: pd.DataFrame, name: str) -> tuple[str, str]:
    """A measure's estimate and its interval, which is empty if it has none."""
    estimate, low, high = (_formatted(measures, name, value) for value in measures.loc[name])
    return estimate, "" if math.isnan(measures.loc[name, "low"]) else f"{low} to {high}"


def _formatted(measures: pd.DataFrame, name: str, value: float) -> str:
    """A value with the decimals that show the width of this measure's interval."""
    estimate, low, high = measures.loc[name]
    width = high - low if high - low > 1e-9 * abs(estimate) else abs(estimate) / 10
    if name in _SHARES and not math.isnan(value):
        return format_number(100 * value, min(digits_for(100 * width), 4)) + "%"
    digits = digits_for(width)
    if name in (*_BY_CHANCE, "pr_auc"):
        digits = min(max(digits, 2), 4)
    elif name.startswith("lift"):
        digits = min(digits, 2)
    return format_number(value, digits)
