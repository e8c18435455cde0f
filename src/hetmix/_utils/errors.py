"""The one error, the one warning, and the wording that their messages share."""

import difflib
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any


class HetmixError(ValueError):
    """Bad input. The message gives the place, the cause and the way out."""

    def __init__(self, message: str = "") -> None:
        super().__init__(printable(message))


class HetmixWarning(UserWarning):
    """A result that needs care, or a guess that the user should check."""


class NoClustersWarning(HetmixWarning):
    """The rows form one population, so their clusters are only segments."""


_collected: ContextVar[dict[str, type] | None] = ContextVar("collected", default=None)
_notes_to: ContextVar[Callable[[str], None] | None] = ContextVar("notes_to", default=None)
_is_silenced = ContextVar("is_silenced", default=False)
_filters_lock = threading.RLock()


@contextmanager
def _set(variable: ContextVar[Any], value: Any) -> Iterator[Any]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def collected_warnings() -> AbstractContextManager[dict[str, type]]:
    """Keep the text and category of each warning given inside, whatever the filters say."""
    return _set(_collected, {})


def sending_notes(take: Callable[[str], None]) -> AbstractContextManager[object]:
    """Send the notes given inside to a function that shows or keeps them."""
    return _set(_notes_to, take)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the warnings and notes of work that the user never sees."""
    with collected_warnings(), sending_notes(lambda message: None), _set(_is_silenced, True):
        yield


@contextmanager
def ignoring_warnings(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Ignore another library's warnings. All threads share the filters, so they take turns."""
    with _filters_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield


def note(message: str) -> None:
    """Report a guess to the function set by `sending_notes`, or as a warning if there is none."""
    (_notes_to.get() or warn)(message)


def warn(message: str, category: type[HetmixWarning] = HetmixWarning) -> None:
    """Warn at the first caller outside hetmix."""
    message = printable(message)
    messages = _collected.get()
    if messages is not None:
        if message in messages:
            return
        messages[message] = category
    if _is_silenced.get():
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("hetmix.", "sklearn.")):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


def printable(text: str) -> str:
    """The text with unprintable characters, other than newlines, escaped for a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def quote(value: object) -> str:
    """A user's name or value, short and safe to print on a terminal."""
    text = str(value)
    text = text if len(text) <= 60 else text[:57] + "..."
    return '"' + printable(text).replace("\n", "\\n") + '"'


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, and a count of the rest."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest


def count(number: float, noun: str) -> str:
    """A number with its noun, such as `1 row` or `1,200 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    by_folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {quote(by_folded[close[0]])}?"
    return f"Choose from {listing(by_folded.values(), 12)}."
