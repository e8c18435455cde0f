"""A compiled scan that finds where chosen cells lie in delimited text."""

import numpy as np

from hetmix._utils import IntMatrix, IntVector, bare_kernel, subroutine

_SPACE, _TAB, _CR, _LF, _BACKSLASH = b" \t\r\n\\"


@bare_kernel
def find_cells(
    text: np.ndarray,
    row_starts: IntVector,
    places: IntVector,
    separator: int,
    quote: int,
    has_escapes: bool,
    joins_words: bool,
    bounds: IntMatrix,
) -> None:
    """Find the cells at `places` of the rows that begin at the bytes `row_starts`, in file order.

    Each row of `bounds` gets a cell's start and stop, without padding, and the separators to add
    before it. A cell beyond its line's end needs some, and lies at the end of the line's last one.

    A `separator` that is a space stands for any run of spaces and tabs, but not for a single space
    if that `joins_words`.
    """
    is_spaced = separator == _SPACE
    place = start = stop = following = 0
    for index in range(len(places)):
        if index == 0 or row_starts[index] != row_starts[index - 1]:
            place = -1
            following = row_starts[index]
        while place < places[index] and following >= 0:
            start = _after_padding(text, following, is_spaced)
            stop = _after_quotes(text, start, quote, has_escapes)
            if is_spaced:
                stop = _end_of_words(text, stop, joins_words)
            else:
                stop = _end_of_cell(text, stop, separator, has_escapes)
            following = _after_padding(text, stop, is_spaced)
            if is_spaced:
                following = following if following > stop else -1
            else:
                has_next = following < len(text) and text[following] == separator
                following = following + 1 if has_next else -1
            place += 1
        n_lacking = places[index] - place
        place = places[index]
        bounds[index, 0] = stop if n_lacking else start
        bounds[index, 1] = stop
        bounds[index, 2] = n_lacking


@subroutine
def _after_padding(text: np.ndarray, position: int, with_tabs: bool) -> int:
    while position < len(text):
        if text[position] != _SPACE and not (with_tabs and text[position] == _TAB):
            break
        position += 1
    return position


@subroutine
def _after_quotes(text: np.ndarray, start: int, quote: int, has_escapes: bool) -> int:
    """The position after the closing quote, or `start` if no quoted text begins there."""
    if start == len(text) or text[start] != quote:
        return start
    position = start + 1
    while position < len(text):
        if text[position] == quote:
            if position + 1 == len(text) or text[position + 1] != quote:
                return position + 1
            position += 1
        elif has_escapes and text[position] == _BACKSLASH:
            position += 1
        position += 1
    return start


@subroutine
def _end_of_cell(text: np.ndarray, position: int, separator: int, has_escapes: bool) -> int:
    """The position after the last byte before a separator or a line's end that is no space."""
    stop = position
    while position < len(text):
        byte = text[position]
        if byte in (separator, _LF, _CR):
            break
        is_escape = has_escapes and byte == _BACKSLASH and position + 1 < len(text)
        position += 2 if is_escape else 1
        if byte != _SPACE:
            stop = position
    return stop


@subroutine
def _end_of_words(text: np.ndarray, position: int, joins_words: bool) -> int:
    """The position after a word or, if one space `joins_words`, after several."""
    while position < len(text):
        is_joint = joins_words and text[position] == _SPACE and position + 1 < len(text)
        byte = text[position + 1] if is_joint else text[position]
        if byte in (_SPACE, _TAB, _LF, _CR):
            break
        position += 1
    return position
