"""The Methods paragraph of a trial: its design, and each estimator with its source."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hetmix._report.sections.measures import NUMBER_NEEDED, label_of, name_of, visit_name
from hetmix._report.sections.survival import format_time
from hetmix._utils import __version__

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

# By a part of an estimator's name. The first that fits is taken.
_SOURCES = {
    "augmented": "Robins, Rotnitzky and Zhao, JASA 1994;89:846, with a logistic model of the "
    "propensity and a regression weighted by its inverse, as in Kang and Schafer, Stat Sci "
    "2007;22:523",
    "pseudo-values": "Andersen, Klein and Rosthøj, Biometrika 2003;90:15",
    "weighted difference": "Binder, Int Stat Rev 1983;51:279",
    "difference in means": "Welch, Biometrika 1947;34:28",
    "ANCOVA": "Wang, Ogburn and Rosenblum, Biometrics 2019;75:1391",
    "standardisation": "Ye, Shao, Yi and Zhao, JASA 2023;118:2370",
    "sequential": "Little and Rubin, Statistical Analysis with Missing Data, 2002, 7.4, which "
    "equals a mixed model for repeated measures on the visits before each person's first gap",
    "Miettinen": "Stat Med 1985;4:213",
    "Poisson": "Wedderburn, Biometrika 1974;61:439",
    "propensity-weighted proportional": "McCullagh, JRSS B 1980;42:109, with the inverse of a "
    "logistic model's propensities as weights",
    "propensity-weighted": "Cole and Hernán, Comput Methods Programs Biomed 2004;75:45",
    "proportional-odds": "McCullagh, JRSS B 1980;42:109",
    "Andersen-Gill": "Ann Stat 1982;10:1100",
    "Cox": "Cox, JRSS B 1972;34:187, with Efron's rule for ties",
}
_WITH_ARTICLE = ("difference in", "weighted difference", "Miettinen", "weighted Miettinen")


def methods_paragraph(result: Treatment) -> str:
    sentences = [
        *_design(result),
        *_estimators(result, result.measures),
        *_variance(result),
        *_curves(result),
        *_several(result),
        *_assumptions(result),
        f"Intervals are 95% and tests two-sided, at the 5% level. The software is hetmix "
        f"{__version__}.",
    ]
    return " ".join(sentences)


def _design(result: Treatment) -> list[str]:
    design = result.design
    outcome = label_of(result, result.schema.target)
    if result.schema.event is not None:
        outcome += f", the time to {label_of(result, result.schema.event)}"
    if result.schema.exposure is not None:
        outcome += f" per unit of {label_of(result, result.schema.exposure)}"
    if design["visit"] is not None:
        outcome += f" at {visit_name(result, design['visit'])}"
    sentences = [f"The primary outcome is {outcome}."]
    if design["visit"] is not None:
        sentences.append("Each visit is analysed on its own, in the same way.")
    if len(result.arms) > 2:
        sentences.append(
            f"Each arm is compared with {result.arms[0]} on the rows of those two, and "
            f"Bonferroni's method corrects for the {len(result.arms) - 1} comparisons."
        )
    covariates = [label_of(result, name) for name in result.adjusted_for]
    covariates += ["the period"] * design["is_adjusted_for_period"]
    if covariates:
        sentences.append(
            f"Adjustment is for {_joined(covariates)}, with numbers as straight lines and levels "
            "as indicators."
        )
        table = result.study.table
        if any(table.is_missing(name).any() for name in result.adjusted_for):
            sentences.append(
                "A missing baseline value gets an indicator (White and Thompson, Stat Med "
                "2005;24:993)."
            )
    return sentences


def _estimators(result: Treatment, measures: pd.DataFrame) -> list[str]:
    """A sentence for each estimator, the adjusted ones first."""
    lines = measures[measures["measure"] != NUMBER_NEEDED]
    has_adjusted = lines["adjusted"].any()
    lines = lines.sort_values("adjusted", ascending=False, kind="stable")
    sentences = []
    # Welch's interval is for independent rows. With groups, the variance has its own sentence.
    cited = {_SOURCES["difference in means"]} if _has_grouped_variance(result) else set()
    for (is_adjusted, estimator), of_estimator in lines.groupby(
        ["adjusted", "estimator"], sort=False
    ):
        names = [name_of(result, name) for name in of_estimator["measure"].unique()]
        kind = ("adjusted " if is_adjusted else "unadjusted ") * int(has_adjusted)
        verb = "is" if len(names) == 1 else "are"
        source = "" if _source(estimator) in cited else f" ({_source(estimator)})"
        cited.add(_source(estimator))
        sentences.append(
            f"The {kind}{_joined(names)} {verb} estimated by {_named(estimator)}{source}."
        )
    return sentences


def _named(estimator: str) -> str:
    return "the " * estimator.startswith(_WITH_ARTICLE) + estimator


def _source(estimator: str) -> str:
    return next(source for part, source in _SOURCES.items() if part in estimator)


def _has_grouped_variance(result: Treatment) -> bool:
    design = result.design
    if design["grouping"] == "person":
        return design["is_crossover"] or "n_rows" in result.outcomes
    return design["grouping"] is not None


def _variance(result: Treatment) -> list[str]:
    design = result.design
    sentences = []
    is_weighted = result.study.table.weights is not None
    if is_weighted:
        sentences.append(f"Rows are weighted by {label_of(result, result.schema.weight)}.")
    is_grouped = _has_grouped_variance(result)
    by_regression = result.measures["estimator"].str.contains("ANCOVA|standardis|Poisson|odds")
    if design["difference"] is None:
        sentences += ["The variance is robust if a person has several events."] * is_grouped
    elif is_grouped:
        unit = "cluster" if design["grouping"] == "cluster" else result.schema.group or "person"
        sentences.append(
            f"Variances are a jackknife with each {unit} as one unit (Mancl and DeRouen, "
            "Biometrics 2001;57:126), and tests have one degree of freedom fewer than the smaller "
            "arm has units."
        )
    elif is_weighted or design["is_observational"]:
        sentences.append(
            "Weighted estimates have a jackknife variance (MacKinnon and White, J Econometrics "
            "1985;29:305), which takes the weights as known."
        )
    elif by_regression.any():
        but = " other than Cox's" * (result.schema.event is not None)
        sentences.append(
            f"Regressions{but} have the robust HC2 variance (MacKinnon and White, J Econometrics "
            "1985;29:305)."
        )
    if result.event is not None and (is_grouped or result.measures["adjusted"].any()):
        sentences.append("That variance scales the score test from which the intervals come.")
    if design["grouping"] == "cluster":
        sentences.append("The intracluster correlation is that of an analysis of variance.")
    return sentences


def _curves(result: Treatment) -> list[str]:
    schema = result.schema
    if schema.event is None:
        return []
    sentences = ["Survival curves are Kaplan and Meier's (JASA 1958;53:457)."]
    if schema.competing is not None:
        sentences = [
            f"The competing event is {schema.competing}, and the cumulative incidence is Aalen "
            "and Johansen's (Scand J Stat 1978;5:141)."
        ]
    if schema.entry is not None:
        sentences.append(f"Each row is at risk from {label_of(result, schema.entry)} to its end.")
    if result.horizon is not None:
        name = name_of(result, result.difference)
        sentences.append(f"The horizon of the {name} is {format_time(result.horizon)}.")
    return [
        *sentences,
        "Proportional hazards are checked by Grambsch and Therneau's test (Biometrika "
        "1994;81:515), and censoring is taken as independent of the event.",
    ]


def _several(result: Treatment) -> list[str]:
    if result.several.empty:
        return []
    lines = result.several[~result.several["is_primary"]].drop_duplicates("outcome")
    parts = [
        f"{_joined([label_of(result, name) for name in of_estimator['outcome']])} by "
        f"{_named(str(estimator))} ({_source(str(estimator))})"
        for estimator, of_estimator in lines.groupby("estimator", sort=False)
    ]
    return [
        f"Secondary outcomes are analysed as follows: {'; '.join(parts)}. Holm's method (Scand J "
        "Stat 1979;6:65) corrects their p-values."
    ]


def _assumptions(result: Treatment) -> list[str]:
    sentences = []
    if result.outcomes["n_lost"].any():
        given = " with the same baseline values" * bool(result.adjusted_for)
        sentences.append(
            "People without an outcome are left out, which takes them to be like others in the "
            f"same arm{given}." + " Worst-case bounds test that." * (len(result.bounds) > 0)
        )
    if result.design["is_crossover"] and result.schema.event is None:
        sentences.append("An arm's effect is taken not to carry over into a later period.")
    if result.design["is_observational"]:
        sentences.append(
            "The augmented estimate is an average over both groups, and is consistent if either of "
            "its two models is right. No estimate is causal if a confounder is missing."
        )
    return sentences


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
