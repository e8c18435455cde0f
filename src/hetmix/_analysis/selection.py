"""The report's section on the selected columns and what they predict."""

from typing import Any

import numpy as np

from hetmix._analysis.effect_charts import effect_charts
from hetmix._analysis.labelled import Labelled
from hetmix._analysis.prediction import HeldOut, fit_model
from hetmix._analysis.privacy import MIN_PEOPLE
from hetmix._report import Axis, Chart, PredictionView, SelectionView, Series
from hetmix._utils import FloatMatrix, count, quote, warn
from hetmix.select import StructureSelector

_MAX_LISTED = 20


def selection_view(selector: StructureSelector) -> SelectionView:
    shares = dict(
        zip(selector._layout.names, np.asarray(selector.frequencies_).tolist(), strict=True)
    )
    listed = [(name, shares[name]) for name in selector.order_[:_MAX_LISTED]]
    reason = selector.stop_reason_
    if selector.n_features_to_select != "auto":
        reason = "Some are too weak to tell from chance alone, but held-out rows bear them out."
    return SelectionView(listed, len(selector.order_) - len(listed), reason)


def describe_prediction(
    data: Labelled, selected: list[str], found: HeldOut, n_features: int, n_labelled: int, seed: int
) -> tuple[PredictionView, dict[str, Any]]:
    """The section, and the figures for `summary.json`. `data` may be a sample of `n_labelled`.

    The headline is the chart's point at `n_features`, in which a vector's columns count once.
    """
    metric, chance = data.outcome.metric, data.outcome.chance
    at, n_folds = found.counts.index(n_features), len(found.scores)
    score, sd = float(found.scores[:, at].mean()), float(found.scores[:, at].std(ddof=1))
    by_count = dict(zip(map(str, found.counts[1:]), found.scores.mean(0)[1:].tolist(), strict=True))
    tiles = [
        (f"{score:z.2f} ± {sd:.2f}", f"held-out {metric}"),
        (f"{chance:.2f}", f"{metric} by chance"),
    ]
    figures: dict[str, Any] = {
        **{"metric": data.outcome.metric_key, "score": score, "sd": sd},
        **{"chance": chance, "n_rows": data.table.n_rows, "n_folds": n_folds},
        "n_capped": data.n_capped,
        "score_by_count": by_count if selected else {},
    }
    if data.outcome.is_binary:
        precision = float(found.precisions[:, at].mean())
        share = float(np.average(data.y, weights=data.table.weights))
        tiles += [(f"{precision:.2f}", "held-out PR-AUC"), (f"{share:.2f}", "PR-AUC by chance")]
        figures |= {"pr_auc": precision, "pr_auc_chance": share}
    if not selected:
        warn(f"The columns predict {quote(data.target.name)} no better than chance.")
    elif score - chance <= 2 * sd / np.sqrt(n_folds):
        warn(f"The selected columns go with {quote(data.target.name)}, but barely predict it.")

    shown = [name for name in selected if name != data.layout.schema.group]
    effects = effect_charts(fit_model(data, selected, seed), data.table, shown) if shown else []
    checks = []
    if selected:
        checks = [_by_count(found, at, metric, chance), _calibration(data, found.predicted[at])]
    classes = [] if data.outcome.n_outputs == 1 else list(map(str, data.outcome.classes))
    method = _method(data, n_folds, n_labelled)
    return PredictionView(tiles, method, checks, effects, _meaning(data), classes), figures


def _method(data: Labelled, n_folds: int, n_labelled: int) -> str:
    rows = count(data.table.n_rows, "row")
    rows = f"a sample of {rows}" if data.table.n_rows < n_labelled else rows
    group = data.layout.schema.group
    together = "" if group is None else f", with each {group} kept in one fold"
    capped = (
        f" The {count(data.n_capped, 'most extreme value')} of {data.target.name} would decide the "
        "score alone, so the model is fitted and scored with those capped."
    )
    return (
        f"Scores are the mean and standard deviation over {n_folds} folds of {rows}{together}. "
        "Each fold chose as many columns anew, so neither the selection nor the additive "
        "model saw the rows that it is scored on."
    ) + capped * bool(data.n_capped)


def _meaning(data: Labelled) -> str:
    what = data.outcome.effect_scale(data.target.name)
    return f"What a value adds to {what}, with the other columns held fixed; 0 is the average."


def _by_count(found: HeldOut, at: int, metric: str, chance: float) -> Chart:
    counts, scores = found.counts[1:], found.scores[:, 1:]
    means, spreads, places = scores.mean(0), scores.std(0, ddof=1), np.sqrt(counts).tolist()
    points = list(zip(places, means.tolist(), strict=True))
    ranges = [((x, y - sd), (x, y + sd)) for (x, y), sd in zip(points, spreads, strict=True)]
    # Of two counts that lie close, only the first is named.
    ticks = [(x, str(n)) for x, n in zip(places, counts, strict=True)]
    ticks = [
        t
        for t, step in zip(ticks, np.diff(places, prepend=-9), strict=True)
        if step > places[-1] / 25
    ]
    x = Axis(1, places[-1], "Columns, best first", ticks)
    y = Axis(min(chance, *(means - spreads)), max(chance, *(means + spreads)), f"Held-out {metric}")
    guide = ((x.low, chance), (x.high, chance))
    return Chart(
        "Score by number of columns",
        x,
        y,
        [Series(points, points, ranges), Series(dots=[points[at - 1]])],
        guide,
        "The orange dot is the score above. The dashed line is chance.",
    )


def _calibration(data: Labelled, held_out: FloatMatrix) -> Chart:
    """Mean predicted against mean observed, in up to ten groups of equal size."""
    predicted, observed = held_out[:, -1], data.y
    titles = ("Predicted", "Observed")
    if data.outcome.n_outputs > 1:
        predicted, observed = held_out.max(1), held_out.argmax(1) == data.y
        titles = ("Probability of the predicted class", "Share correct")
    weights = data.table.row_weights()
    parts = np.array_split(np.argsort(predicted), min(10, len(observed) // (3 * MIN_PEOPLE)))
    points = [
        (
            float(np.average(predicted[p], weights=weights[p])),
            float(np.average(observed[p], weights=weights[p])),
        )
        for p in parts
    ]
    low, high = float(np.min(points)), float(np.max(points))
    x, y = (Axis(low, high, title, is_percent=not data.is_numeric) for title in titles)
    note = (
        "Held-out rows in groups of equal size. On the dashed line, predictions mean what they say."
    )
    return Chart("Calibration", x, y, [Series(points, points)], ((low, low), (high, high)), note)
