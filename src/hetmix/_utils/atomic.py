"""Write files whole or not at all."""

import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hetmix._utils.errors import HetmixError


@contextmanager
def replacing_all(
    paths: Sequence[str | os.PathLike[str]], check: Callable[[], None] = lambda: None
) -> Iterator[list[Path]]:
    """Yield a temporary path beside each path, and move them all into place on success.

    `check` runs under the lock just before the move, and may raise to cancel it.
    """
    finals = [Path(os.path.realpath(Path(path).expanduser())) for path in paths]
    drafts = list(map(_hidden_beside, finals))
    new_folders: list[Path] = []
    try:
        for path in finals:
            if path.exists() and not path.is_file():
                raise HetmixError(f"Cannot write {path}: it is a folder or a device, not a file.")
            new_folders += [folder for folder in path.parents[::-1] if not folder.exists()]
            path.parent.mkdir(parents=True, exist_ok=True)
        yield drafts
        for draft, path in zip(drafts, finals, strict=True):
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
        with _locked({path.parent for path in finals}):
            check()
            with _uninterrupted():
                _move_in(drafts, finals)
        new_folders = []
    except OSError as error:
        place = ", ".join(map(str, paths)) if len(paths) <= 2 else Path(paths[0]).parent
        raise HetmixError(f"Cannot write {place}: {error.strerror or error}.") from error
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        for folder in reversed(new_folders):
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """`replacing_all` for one file."""
    with replacing_all([path]) as (draft,):
        yield draft


def _hidden_beside(path: Path) -> Path:
    return path.parent / f".{secrets.token_hex(6)}.{path.name[-50:]}"


def _move_in(drafts: Sequence[Path], finals: Sequence[Path]) -> None:
    """Rename the drafts to their final paths, and roll back on failure.

    The old files are moved aside first, so that not even a killed process leaves two results mixed.
    """
    if len(finals) == 1:
        drafts[0].replace(finals[0])
        return
    aside = {path: _hidden_beside(path) for path in finals if path.exists()}
    moves = [*aside.items(), *zip(drafts, finals, strict=True)]
    try:
        for source, place in moves:
            source.replace(place)
    except BaseException:
        for source, place in reversed(moves):
            if place.exists() and not source.exists():
                place.rename(source)
        raise
    for old in aside.values():
        old.unlink()


@contextmanager
def _locked(folders: set[Path]) -> Iterator[None]:
    """Let one run at a time move files into these folders, where the file system has locks."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            for folder in sorted(folders):
                with suppress(OSError):
                    descriptor = os.open(folder, os.O_RDONLY)
                    stack.callback(os.close, descriptor)
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Defer SIGINT, SIGTERM and SIGHUP until the block ends."""
    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGINT", "SIGTERM", "SIGHUP") if is_main else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    caught: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in numbers
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for number in caught:
            signal.raise_signal(number)
