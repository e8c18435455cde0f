"""Find the header and the first and last lines of data, in text files and sheets alike."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hetmix._io.cells import lines_are, tidy_name
from hetmix._io.formats.line_kinds import Sample
from hetmix._io.formats.survey_headers import survey_header
from hetmix._io.options import Options
from hetmix._parse import is_value
from hetmix._utils import HetmixError

# The header lies within this many lines of the top, and remarks within as many of the end.
N_EDGE_LINES = 200
_COMMENT = re.compile(r"#[\s#]|#$|//|```|%\s|sep=.?$")


class Record(NamedTuple):
    """A row's trimmed cells, and the line on which it starts."""

    line: int
    cells: Sequence[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))

    def is_comment(self, width: int | None = None) -> bool:
        first = self.cells[0] if self.cells else ""
        if first == "#" and self.n_filled == len(self.cells) == width:
            return False  # the name of a column of row numbers
        is_short = width is not None and len(self.cells) != width
        return bool(_COMMENT.match(first)) or (is_short and first.startswith("#"))


@dataclass(frozen=True)
class Outline:
    """The top of a table. `sample` is some of its rows, for judging the lines at its end.

    `labels` are the questions or descriptions under the names.
    """

    width: int
    header: Sequence[str] | None
    first_line: int
    sample: Sample
    notes: Sequence[str]
    labels: Sequence[str] = ()


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of cells; in a tie, that of the upper line with several."""
    widths = Counter(len(r.cells) for r in records if r.n_filled and not r.is_comment())
    return max(widths, key=lambda width: (widths[width], width > 1), default=1)


def find_outline(
    records: Sequence[Record], options: Options, expected: Collection[str], source: str
) -> Outline:
    """The header and the start of the data. `expected` are column names from a schema."""
    filled = [r for r in records if r.n_filled and r.line <= (options.last_line or r.line)]
    if not filled:
        raise HetmixError(f"{source} is empty.")
    start = max(options.header or 0, options.first_line or 0)
    width = _width([r for r in filled if r.line >= start] or filled)
    survey = _survey_outline(filled, width, options)
    if survey is not None:
        return survey
    if options.header:
        header = next((r for r in filled if r.line == options.header), None)
        if header is None:
            raise HetmixError(f"{source} has no names on line {options.header}, given as --header.")
        top = header
    else:
        header, top = _find_header(filled, width, options, expected)
    below = [r for r in filled if r.line > top.line or (r is top and header is None)]
    notes = []
    labels = list[str]()
    if skipped := [r.line for r in records if r.line < top.line and r.cells != ["sep="]]:
        notes.append(
            f"{lines_are(skipped)} left out, as standing above the table. --header LINE names "
            "the header's line."
        )
    if header is None and options.header is None:
        notes.append(
            f"Line {top.line} looks like data, so the columns are called column_1, column_2, ... "
            f"If it holds their names, pass --header {top.line}."
        )
    elif options.header is None and 2 * sum(map(is_value, top.cells)) >= top.n_filled:
        notes.append(
            f"Line {top.line} is taken as the header, although it holds numbers. If it is data, "
            "pass --header 0."
        )
    following = [r.line for r in records if r.line > top.line]
    first_line = top.line if header is None else (following or [top.line + 1])[0]
    if options.first_line is not None:
        first_line = options.first_line
    elif header is not None:
        n_annotations = 0
        while n_annotations < min(2, len(below) - 1):
            line, *rest = below[n_annotations:]
            sample = _sample(rest, width, line)
            if not sample.is_annotation(line.cells):
                break
            if not labels and sample.is_description(line.cells):
                labels = list(line.cells)
            n_annotations = n_annotations + 1
            first_line = rest[0].line
        if n_annotations:
            notes.append(
                f"{lines_are(r.line for r in below[:n_annotations])} left out, as units or a "
                f"second header. If the data start there, pass --first-line {below[0].line}."
            )
    rows = [r for r in below if r.line >= first_line]
    names = None if header is None else _names(header, filled, width)
    return Outline(width, names, first_line, _sample(rows[:-3] or rows[:1], width), notes, labels)


def _survey_outline(filled: Sequence[Record], width: int, options: Options) -> Outline | None:
    """The outline if the file starts with a survey tool's multi-line header, or else None."""
    top = [r for r in filled if r.line >= (options.header or 0)][:62]
    if options.header == 0 or not top or top[0].line != (options.header or 1) or width < 2:
        return None
    # Some tools leave out the empty cells at the end of a header's line.
    lines = [[*r.cells, *[""] * (width - len(r.cells))] for r in top if len(r.cells) <= width]
    if len(lines) < len(top) or (survey := survey_header(lines)) is None:
        return None
    last = top[survey.n_lines - 1]
    rows = top[survey.n_lines :]
    first_line = rows[0].line if rows else last.line + 1
    if options.first_line is not None and options.first_line < first_line:
        return None
    use = "with the columns' labels" if survey.labels else "as in a survey"
    first, second = top[0].line, top[1].line
    note = (
        f"{lines_are(r.line for r in top[1 : survey.n_lines])} part of the header, {use}. If the "
        f"data start on line {second}, pass --header {first} --first-line {second}."
    )
    sample = _sample(rows[:-3] or rows[:1], width)
    return Outline(
        width, survey.names, options.first_line or first_line, sample, [note], survey.labels
    )


def _width(filled: Sequence[Record]) -> int:
    """The table's width. A long preamble may outnumber a short table, but is narrower."""
    usual = usual_width(filled)
    last = usual_width(filled[-3:])
    is_table = sum(len(r.cells) == last for r in filled[-3:]) >= 2
    return last if usual <= 2 < last and is_table else usual


def _sample(rows: Sequence[Record], width: int, judged: Record | None = None) -> Sample:
    others = [r.cells for r in rows if judged is None or r.cells != judged.cells]
    return Sample(others[:60], width)


def _find_header(
    filled: Sequence[Record], width: int, options: Options, expected: Collection[str]
) -> tuple[Record | None, Record]:
    """The header, if there is one, and the table's top line."""
    upper = [r for r in filled if options.first_line is None or r.line < options.first_line]
    if options.header is None and expected:
        for record in upper[:50]:
            n_known = sum(tidy_name(cell) in expected for cell in record.cells)
            if 2 * n_known > max(record.n_filled, width):
                return record, record
    index = _after_preamble(upper, filled, width) or _first_full(filled, width)
    top = filled[index]
    sample = _sample(filled[index + 1 :], width, filled[index])
    if options.header is None and top in upper and sample.score(top.cells) <= 0:
        # Names of groups, each repeated over its columns, may stand above the real names.
        for lower in upper[index + 1 : index + 2]:
            is_finer = len({*lower.cells} - {""}) > len({*top.cells} - {""})
            if is_finer and _sample(filled[index + 2 :], width).is_annotation(lower.cells):
                return lower, lower
        return top, top
    while index > 0 and filled[index - 1].line == filled[index].line - 1:
        above = filled[index - 1]
        if sample.score(above.cells) > 0 and not above.is_comment() and above.n_filled > 1:
            index -= 1  # a row of data with missing values, or a ragged one
        elif options.header is None and _may_name(above, width):
            return above, above
        else:
            break
    return None, filled[index]


def _after_preamble(upper: Sequence[Record], filled: Sequence[Record], width: int) -> int:
    """The position of a full line of names under an empty line, or 0 if there is none.

    The preamble above that line may be as wide as the table.
    """
    for index, (above, record) in enumerate(pairwise(upper[:30]), 1):
        is_apart = record.line > above.line + 1 and record.n_filled == len(record.cells) == width
        is_new = all(record.cells != other.cells for other in upper[:index])
        if is_apart and is_new and len(filled) > 2 * index:
            sample = _sample(filled[index + 1 :], width)
            if sample.stands_out(record.cells) and not sample.is_units(record.cells):
                n_like_data = sum(sample.score(r.cells) > 0 for r in upper[1:index])
                return index if n_like_data <= index / 2 else 0
    return 0


def _first_full(filled: Sequence[Record], width: int) -> int:
    """The position of the first line that fills nearly all used columns, as no title does."""
    rows = [r for r in filled if len(r.cells) == width and not r.is_comment(width)]
    used = {index for r in rows[len(rows) // 2 :] for index, cell in enumerate(r.cells) if cell}
    needed = len(used) if len(used) <= 3 else 0.75 * len(used)
    counts = [0 if r.is_comment(width) else r.n_filled for r in filled]
    needed = min(needed, max(counts))
    for index, record in enumerate(filled):
        is_open_corner = len(record.cells) == width and not record.cells[0]
        if counts[index] and counts[index] + is_open_corner >= needed:
            is_prose = len(record.cells) != width and any(
                len(r.cells) == width and _sample(filled[index + 2 :], width).stands_out(r.cells)
                for r in filled[index + 1 : index + 2]
            )
            if not is_prose:
                return index
    return 0


def _may_name(record: Record, width: int) -> bool:
    """Whether a sparse or commented line just above the data can be its header."""
    if record.is_comment(width):
        return len(_uncommented(record.cells, width)) == width and width > 1
    return record.n_filled > 1 or not record.cells[0]


def _uncommented(cells: Sequence[str], width: int) -> Sequence[str]:
    if cells[0] == "#" and len(cells) > width:
        return cells[1:]
    return [re.sub(r"^#+ +(?!of )", "", cells[0]), *cells[1:]]


def _names(header: Record, filled: Sequence[Record], width: int) -> Sequence[str]:
    """The column names in the header, with gaps filled from a line of group names above it."""
    names = _uncommented(header.cells, width)
    above = next((r for r in filled if r.line == header.line - 1), None)
    if above is None or above.n_filled < 2 or len(above.cells) != len(names):
        return names
    # Under a line of group names, a column outside all groups has its name in the upper line.
    used = {
        position
        for r in filled
        if r.line > header.line
        for position, cell in enumerate(r.cells)
        if cell
    }
    return [
        name or (above.cells[position] if position in used else "")
        for position, name in enumerate(names)
    ]


def find_footer(tail: Sequence[Record], outline: Outline) -> list[tuple[int, str]]:
    """The position in `tail` and the kind of each last line that is not data, from the end up."""
    footer = []
    for index in reversed(range(len(tail))):
        record = tail[index]
        is_set_apart = any(not r.n_filled for r in tail[max(index - 5, 0) : index])
        if not record.n_filled:
            footer.append((index, "empty"))
        elif record.is_comment(outline.width) and record.n_filled < max(outline.width, 2):
            footer.append((index, "remarks"))
        elif outline.sample.is_total(record.cells):
            footer.append((index, "totals"))
        elif outline.sample.is_remark(record.cells, outline.width, is_set_apart):
            footer.append((index, "remarks"))
        else:
            break
    return footer


def footer_notes(lines: Sequence[tuple[int, str]]) -> list[str]:
    """Notes on the lines at the end that were left out, given with their kinds."""
    notes = []
    for kind in ("empty", "totals", "remarks"):
        if numbers := [line for line, other in lines if other == kind]:
            notes.append(
                f"{lines_are(numbers)} left out, as {kind}. If the data end there, pass "
                f"--last-line {max(numbers)}."
            )
    return notes
