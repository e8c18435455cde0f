"""Report progress to an optional listener. The library itself prints next to nothing."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")

# Opens a bar from a description and a number of steps, and gives the function that advances it.
Listener: TypeAlias = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stage(description: str, total: int | None = None) -> AbstractContextManager[Callable[[], None]]:
    """A context for a named stage of work. It yields a function to call after each step."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda: None)


def track(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    with stage(description, total) as advance:
        for item in items:
            yield item
            advance()


def track_visibly(items: Sequence[T], description: str) -> Iterable[T]:
    """`track`, for work so slow that a terminal or a notebook gets a bar without a listener."""
    if _listener.get() or len(items) < 2 or threading.current_thread() != threading.main_thread():
        return track(items, description, len(items))
    from rich import console, progress

    screen = console.Console(stderr=True)
    if screen.is_terminal or screen.is_jupyter:
        return progress.track(items, description, console=screen, transient=True)
    return items
