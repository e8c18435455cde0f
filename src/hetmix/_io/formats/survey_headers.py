"""The headers of two or three lines that survey tools export."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from hetmix._io.formats.line_kinds import Sample
from hetmix._parse import is_value

_IMPORT_ID = re.compile(r"""\{\s*['"]*ImportId""")
_CODE = re.compile(r"(?i)(?:[QV]|QID)\d+\w*(?:[.#]\w+)*|Response_?ID|StartDate|EndDate")
_QUESTION = re.compile(r".*\w ?[?？](?:\W.*)?|¿.*", re.DOTALL)
# What SurveyMonkey writes under a question that has one column.
_PLACEHOLDERS = ("Response", "Open-Ended Response")

Line = Sequence[str]


class SurveyHeader(NamedTuple):
    names: Line
    labels: Line
    n_lines: int


def survey_header(lines: Sequence[Line]) -> SurveyHeader | None:
    """The multi-line header that these equally wide lines start with, or None."""
    if len(lines) < 2:
        return None
    upper, lower, *rows = lines
    for index in (1, 2):
        if index < len(lines) and 2 * sum(map(bool, map(_IMPORT_ID.match, lines[index]))) > len(
            upper
        ):
            return SurveyHeader(upper, lower if index == 2 else (), index + 1)
    if not rows:
        return None
    if _are_options(upper, lower, rows):
        return SurveyHeader(_joined(upper, lower), (), 2)
    return SurveyHeader(upper, lower, 2) if _are_wordings(upper, lower, rows) else None


def _are_options(upper: Line, lower: Line, rows: Sequence[Line]) -> bool:
    """Whether questions stand over their options, each question once."""
    below = [{cell for cell in column if cell} for column in zip(*rows, strict=True)]
    triples = list(zip(upper, lower, below, strict=True))
    if not upper[0] or any(
        is_value(low) and up and not answers <= {low} for up, low, answers in triples
    ):
        return False
    if "Open-Ended Response" in lower or (
        _key(upper[0]) == "respondentid" and not lower[0] and "" in upper
    ):
        return True
    is_sparse = "" in upper or "" in lower
    if any(low == "Response" and low not in answers for _, low, answers in triples):
        return is_sparse or Sample(rows, len(upper)).stands_out(lower)
    for (up, low, answers), (next_up, next_low, next_answers) in pairwise(triples):
        if up and low and next_low and not next_up:
            are_ticks = (
                answers <= {low} and next_answers <= {next_low} and (answers or next_answers)
            )
            has_gaps = any("" in row for row in rows)
            if (are_ticks and has_gaps) or _QUESTION.fullmatch(up):
                return True
    return False


def _joined(upper: Line, lower: Line) -> list[str]:
    names = []
    question = ""
    for above, below in zip(upper, lower, strict=True):
        question = above or (question if below else "")
        is_alone = below in ("", above, *_PLACEHOLDERS)
        names.append(question if is_alone else f"{question} - {below}")
    return names


def _are_wordings(upper: Line, lower: Line, rows: Sequence[Line]) -> bool:
    """Whether the questions' wordings stand under their short codes."""
    columns = list(zip(*rows, strict=True))
    pairs = [(cell, column) for cell, column in zip(lower, columns, strict=True) if cell]
    if not all(upper) or 2 * len(pairs) <= len(upper):
        return False
    if any(is_value(cell) or cell in column for cell, column in pairs):
        return False
    if Sample(rows, len(upper)).score(lower) > 0:
        return False
    n_questions = sum(
        bool(_QUESTION.fullmatch(cell)) and not any(map(_QUESTION.fullmatch, column))
        for cell, column in pairs
    )
    n_longer = sum(len(c.split()) > 1 + max(len(o.split()) for o in column) for c, column in pairs)
    n_names = sum(_key(up) == _key(low) for up, low in zip(upper, lower, strict=True))
    has_codes = 2 * sum(map(bool, map(_CODE.fullmatch, upper))) >= len(upper)
    has_own_names = n_names or any(_key(cell) == "responseid" for cell in lower)
    if has_codes and (n_questions or has_own_names or 2 * n_longer >= len(pairs)):
        return True
    return n_questions > 1 or bool(
        n_questions and (n_names or Sample(rows, len(upper)).score(lower) < 0)
    )


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()
