"""The baseline table of a paper."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix._report.section import (
    Listing,
    Note,
    Part,
    Section,
)
from hetmix._report.values import format_values
from hetmix._stats import MAX_KURTOSIS, MAX_SKEWNESS
from hetmix._table import NO_VALUE, Column
from hetmix._utils import (
    count,
    format_number,
    format_p,
    unique_names,
)

if TYPE_CHECKING:
    from hetmix._analysis.paper_tables.baseline import Baseline
    from hetmix._report.page import Report

_FIGURES = ["mean", "sd", "median", "q1", "q3"]
_METHOD = (
    "In the baseline table, a number is given by its mean and SD or, if it is a date, its skewness "
    f"exceeds {MAX_SKEWNESS} in size or its kurtosis {MAX_KURTOSIS}, by its median and quartiles."
)


def sections(result: Baseline) -> list[Section]:
    values, shown = baseline_frames(result)
    notes = baseline_notes(result)
    if result.n_omitted:
        n_shown = len(result.characteristics)
        notes.append(f"These are the first {n_shown} columns. hetmix describe gives all.")
    if result.has_unnamed:
        notes.append("A column from after assignment belongs under --post-treatment, not here.")
    return [_section(values, without_repeats(shown), notes)]


def baseline_page(result: Baseline, table: pd.DataFrame, title: str, by: str | None) -> Report:
    """A page that holds nothing but one of the `baseline_frames`."""
    from hetmix._report.page import Report  # it imports matplotlib

    subtitle = count(result.table.n_rows, "row") + (f", by {by}" if result.n_arms else "")
    section = _section(table, table.fillna(""), baseline_notes(result))
    return Report(title, [section], subtitle=subtitle)


def _section(values: pd.DataFrame, shown: pd.DataFrame, notes: list[str]) -> Section:
    parts: list[Part] = [Listing("baseline", values, shown), Note(" ".join(notes))]
    return Section("baseline", "Baseline characteristics", [], parts, [_METHOD])


def baseline_notes(result: Baseline) -> list[str]:
    """How to read the table."""
    notes = ["Levels are given as n (%), out of the rows that have a value."]
    if result.is_of_first_rows:
        notes.append("Each person counts once, with their first row.")
    if result.table.weights is not None:
        notes.append("Percentages and statistics use the row weights, and counts do not.")
    if result.n_arms > 1:
        notes.append(
            f"SMD is the standardised difference from {next(iter(result.parts))}: that of the "
            "means in standard deviations, or its counterpart for shares."
        )
    if _has_p_values(result):
        notes.append(
            "p is that of Welch's test or an analysis of variance for a mean, the Kruskal-Wallis "
            "test for a median, and the χ² or an exact test for levels."
        )
    return notes


def baseline_frames(result: Baseline) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The unrounded figures, with a line for each column, level and arm; and the printed table."""
    parts = list(result.parts)
    has_p_values = _has_p_values(result)
    values: list[dict[str, Any]] = []
    shown = [["n", "", *(f"{rows.sum():,}" for rows in result.parts.values())]]
    if (groups := result.table.groups) is not None:
        shown.append(
            ["groups", "", *(f"{len(set(groups[rows])):,}" for rows in result.parts.values())]
        )
    for line in result.characteristics:
        name = line.column.name
        label = result.labels.get(name, name)
        sizes = pd.DataFrame(
            {"column": name, "arm": parts, "n": line.n_known, "missing": line.n_missing}
        ).to_dict("records")
        for index, block in enumerate(line.blocks):
            differences = block.differences(result.n_arms)
            p_value = np.nan if line.p_values is None else line.p_values[index]
            tests = [format_number(abs(difference), 2) for difference in differences]
            tests += [format_p(p_value, is_bare=True)] * has_p_values
            smds = dict(enumerate(differences, 1))
            for figures, cells in _lines(line.column, block):
                for part in range(len(parts)):
                    values.append(
                        sizes[part] | figures[part] | {"smd": smds.get(part), "p_value": p_value}
                    )
                shown.append([label, *cells, *tests])
                tests = []  # only a block's first line has them
        if line.n_missing[-1]:
            shown.append([label, NO_VALUE, *(f"{n_missing:,}" for n_missing in line.n_missing)])

    others = parts[1 : result.n_arms]
    compared = ["SMD"] if len(others) == 1 else [f"SMD, {arm}" for arm in others]
    headings = [*parts, *compared, *["p"] * has_p_values]
    *headings, first, second = unique_names([*headings, "Characteristic", "Level"])
    keys = ["column", "level", "arm", "n", "missing", "count", "share", *_FIGURES, "smd"]
    padded = [cells + [""] * (len(headings) + 2 - len(cells)) for cells in shown]
    return (
        pd.DataFrame(values, columns=keys + ["p_value"] * has_p_values),
        pd.DataFrame(padded, columns=[first, second, *headings]),
    )


def without_repeats(shown: pd.DataFrame) -> pd.DataFrame:
    """The table with each characteristic named on its first line only, as on a printed page."""
    names = shown.iloc[:, 0]
    return shown.assign(**{names.name: names.mask(names == names.shift(), "")})


def _has_p_values(result: Baseline) -> bool:
    return any(line.p_values is not None for line in result.characteristics)


def _lines(column: Column, block: Any) -> Iterator[tuple[list[dict[str, Any]], list[str]]]:
    """For each printed line of a block: its figures in each part, and its cells."""
    if hasattr(block, "has_median"):
        figures = [dict(zip(_FIGURES, part, strict=True)) for part in block.figures]
        yield figures, _number_cells(column, block.figures, block.has_median)
        return
    for level, counts, shares in zip(block.names, block.counts.T, block.shares.T, strict=True):
        if level is not None:
            pairs = list(zip(counts, shares, strict=True))
            figures = [{"level": level, "count": n_rows, "share": share} for n_rows, share in pairs]
            yield figures, [level, *(_count_and_share(*pair) for pair in pairs)]


def _number_cells(column: Column, figures: np.ndarray, has_median: bool) -> list[str]:
    wanted = figures[:, 2:] if has_median else figures[:, :2]
    is_known = ~np.isnan(wanted)
    texts = np.full(wanted.shape, "–", object)
    if is_known.any():
        texts[is_known] = format_values(column, wanted[is_known])
    title, pattern = ("median [Q1, Q3]", "{} [{}, {}]") if has_median else ("mean (SD)", "{} ({})")
    parts = zip(texts, is_known[:, 0], strict=True)
    return [title, *(pattern.format(*part) if has_figures else "–" for part, has_figures in parts)]


def _count_and_share(n_rows: float, share: float) -> str:
    return "–" if np.isnan(n_rows) else f"{n_rows:,.0f} ({format_number(100 * share, 1)})"
