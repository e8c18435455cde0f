"""Progress, warnings and errors on standard error, and the exit status."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import typer

from hetmix._utils import HetmixError, HetmixWarning, listening, printable, sending_notes


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Run a command with progress bars and plain warnings. Bad input exits with 2."""

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        try:
            with ExitStack() as stack:
                stack.enter_context(_plain_warnings())
                stack.enter_context(sending_notes(_Once().show))
                if sys.stderr.isatty():
                    stack.enter_context(listening(_Bars().open))
                command(*args, **kwargs)
        except HetmixError as error:
            print(f"error: {error}", file=sys.stderr)
            raise typer.Exit(2) from None

    return run


def say(line: str) -> None:
    """Print a result. A user's names can neither steer the terminal nor fail to encode."""
    safe = printable(line).replace("\n", "\\n")
    encoding = sys.stdout.encoding or "utf-8"
    print(safe.encode(encoding, "backslashreplace").decode(encoding))


def say_table(table: Any, n_labels: int) -> None:
    """Print a frame of text. Its first `n_labels` columns are flush left, and the others right."""
    lines = [[printable(cell) for cell in line] for line in (table.columns, *table.to_numpy())]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.ljust(widths[index]) if index < n_labels else cell.rjust(widths[index])
            for index, cell in enumerate(line)
        )
        say("  ".join(cells).rstrip())


def show(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)


class _Once(set[str]):
    def show(self, note: str) -> None:
        show({note} - self)
        self.add(note)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def plainly(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        print(f"warning: {printable(str(message))}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("default", HetmixWarning)
        warnings.showwarning = plainly
        yield


class _Bars:
    """One bar for each open stage. They vanish when the last one closes."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._progress = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
        )

    @contextmanager
    def open(self, description: str, total: int | None) -> Iterator[Callable[[], None]]:
        task = self._progress.add_task(printable(description), total=total)
        self._progress.start()
        try:
            yield lambda: self._progress.advance(task)
        finally:
            self._progress.remove_task(task)
            if not self._progress.tasks:
                self._progress.stop()
