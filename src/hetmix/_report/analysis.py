"""The page of the main job, from its stages' results."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from hetmix._report.page import Report
from hetmix._report.section import Note, Paragraph, Points, Section
from hetmix._report.sections.treatment import trial_page
from hetmix._table import MIN_PEOPLE
from hetmix._utils import NoClustersWarning, count, quote


def analysis_report(
    title: str,
    results: Mapping[str, Any],
    summary: Mapping[str, Any],
    warnings: Mapping[str, type],
    first_line: str | None,
    seed: Any,
) -> Report:
    """`results` are by the name of their stage, and so of their module in `sections/`."""
    sections: list[Section] = []
    for name, result in results.items():
        sections += import_module(f"hetmix._report.sections.{name}").sections(result)
    if "treatment" in results:
        sections = trial_page(sections)
    if summary["target"] is None:
        sections.sort(key=lambda section: section.id != "clusters")
    if first_line:
        sections[0] = replace(sections[0], findings=[first_line, *sections[0].findings])
    if summary["per"] is not None:
        sections[0] = replace(sections[0], parts=[_unit_note(summary["per"]), *sections[0].parts])
    sections = [_with_notes(s, summary["notes"]) if s.id == "columns" else s for s in sections]
    # That there are no clusters is a finding of the clusters' section.
    cautions = [text for text, category in warnings.items() if category is not NoClustersWarning]
    return Report(title, sections, cautions, _subtitle(summary), _footer(seed))


def _with_notes(section: Section, notes: list[str]) -> Section:
    advice = "If a column was misunderstood, correct schema.json and pass it back with --schema."
    points = [Points(notes)] if notes else []
    return replace(section, parts=[Paragraph(advice), *points, *section.parts])


def _unit_note(unit: str) -> Note:
    return Note(
        f"A row here sums up the log's rows of one {quote(unit)}. n_rows counts them, and a share "
        "is the part of them that has a level. Any recency and tenure are the time from the last "
        "and the first of them to the end of the log."
    )


def _subtitle(summary: Mapping[str, Any]) -> str:
    unit = "" if summary["per"] is None else f", one for each {quote(summary['per'])},"
    size = f"{count(summary['n_rows'], 'row')}{unit} and {count(summary['n_columns'], 'column')}."
    if summary["n_sampled"] is None:
        return size
    return (
        f"{size} The graph, the clusters, their sizes and the counts of missing values come from "
        f"all rows, and every other figure from a random sample of {summary['n_sampled']:,}."
    )


def _footer(seed: Any) -> str:
    return (f"The seed is {seed}. " if isinstance(seed, int) else "") + (
        f"This page holds no identifiers or free text. Levels that fewer than {MIN_PEOPLE} people "
        "share are pooled, and clusters that small are not described."
    )
