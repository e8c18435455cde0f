"""A study's tables, figures and methods as files for a paper."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hetmix._io import write_workbook
from hetmix._report import Figure, Listing, Note, Section, save_figure
from hetmix._utils import unique_names

_SECTIONS = ("baseline", "trial", "survival", "subgroups")


def paper_files(sections: Sequence[Section]) -> dict[str, Callable[[Path], None]]:
    """Each file's name, and what writes it. A table that is no study has none."""
    sheets: dict[str, list[Any]] = {}
    figures = []
    sheet = list[Any]()
    sections = [section for id in _SECTIONS for section in sections if section.id == id]
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Listing) and part.shown is not None:
            sheet = sheets.setdefault(part.name, [])
            sheet += [part.caption] * bool(part.caption) + [part.shown]
        elif isinstance(part, Note):
            sheet.append(part.text)
        elif isinstance(part, Figure):
            figures.append(part)
    names = unique_names(figure.file_name for figure in figures)
    files: dict[str, Callable[[Path], None]] = {
        f"paper/{name}.{format}": partial(save_figure, figure, format=format)
        for name, figure in zip(names, figures, strict=True)
        for format in ("pdf", "svg")
    }
    if sheets:
        files["paper/tables.xlsx"] = partial(write_workbook, sheets)
    in_order = sorted(sections, key=lambda section: section.id == "baseline")
    methods = [text for section in in_order for text in section.method]
    if methods:
        files["paper/methods.txt"] = partial(_write_paragraphs, methods)
    return files


def _write_paragraphs(paragraphs: Sequence[str], path: Path) -> None:
    path.write_text("\n\n".join(paragraphs) + "\n", "utf-8")
