"""Replace only what hetmix wrote and nobody has edited, and never an input.

Each file that is written leaves its checksum in the user's state folder. Output folders then hold
results only, and may be moved or renamed.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hetmix._utils.atomic import replacing_all
from hetmix._utils.errors import HetmixError
from hetmix._utils.paths import STANDARD_INPUT, is_folder, is_hidden

_WAY_OUT = "Choose another place, or pass --force (in Python: force=True) to replace it."


@dataclass(frozen=True)
class Outputs:
    """The files of one result. `force` lets it replace any but the `inputs`.

    `is_own` recognises files that may be replaced without a record. `optional` are patterns in
    `folder`, for files that not every such result has. Those of an earlier result are removed,
    unless they have been edited or renamed since.
    """

    paths: Sequence[Path]
    inputs: Sequence[Path] = ()
    force: bool = False
    is_own: Callable[[Path], bool] = lambda path: False
    folder: Path = Path()
    optional: Sequence[str] = ()

    def check(self) -> None:
        """Refuse, before any work, what `drafts` would refuse after it."""
        _check_apart(self.paths, self.inputs)
        for path in self.paths:
            try:
                _check_place(path.expanduser(), self.force, self.is_own)
            except OSError as error:
                raise HetmixError(f"Cannot write {path}: {error.strerror or error}.") from error

    @contextmanager
    def drafts(self) -> Iterator[list[Path]]:
        """Files to write, which then replace the `paths` together."""
        self.check()
        with replacing_all(self.paths, self.check) as drafts:
            yield drafts
            for path, draft in zip(self.paths, drafts, strict=True):
                # Without a record, the next run only asks for --force.
                with suppress(OSError, RuntimeError):
                    (record := _record(draft)).parent.mkdir(0o700, parents=True, exist_ok=True)
                    record.touch()
                    if self.optional:
                        record.write_text(path.relative_to(self.folder).as_posix(), "utf-8")
        self._remove_outdated()

    def _remove_outdated(self) -> None:
        folder, needed = self.folder.expanduser(), (*self.paths, *self.inputs)
        for path in [path for pattern in self.optional for path in folder.glob(pattern)]:
            if path.is_file() and not any(is_same_file(path, other) for other in needed):
                with suppress(OSError, RuntimeError):
                    if _record(path).read_text("utf-8") == path.relative_to(folder).as_posix():
                        path.unlink()


def is_same_file(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.expanduser().samefile(second.expanduser())
    return False


def _record(path: Path) -> Path:
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state) / "hetmix" / "written" / checksum


def _check_place(path: Path, force: bool, is_own: Callable[[Path], bool]) -> None:
    real = Path(os.path.realpath(path))
    folder = next(parent for parent in real.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise HetmixError(f"Cannot write {path}: {folder} is not a folder that you may write in.")
    if not real.exists():
        return
    if not real.is_file():
        raise HetmixError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if force:
        return
    if not (real.stat().st_mode & stat.S_IWUSR and os.access(real, os.W_OK)):
        raise HetmixError(f"{path} is read-only. {_WAY_OUT}")
    if real.stat().st_size and not is_own(real) and not _is_recorded(real):
        edits = f" To use its edits, pass --schema {path}." if path.name == "schema.json" else ""
        raise HetmixError(f"{path} was edited, or hetmix did not write it.{edits} {_WAY_OUT}")


def _is_recorded(path: Path) -> bool:
    with suppress(OSError, RuntimeError):  # a user may have no home folder
        return _record(path).exists()
    return False


def _check_apart(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse to write over or among the inputs, or to write one file twice."""
    sources, folders = [], []
    for path in inputs:
        if is_folder(path):
            folders.append(Path(os.path.realpath(path.expanduser())))
        with suppress(OSError):
            is_piped = str(path) == STANDARD_INPUT
            sources.append(os.fstat(0) if is_piped else path.expanduser().stat())
    seen = set()
    for output in (path.expanduser() for path in outputs):
        place = Path(os.path.realpath(output))
        with suppress(OSError):
            if any(os.path.samestat(place.stat(), source) for source in sources):
                raise HetmixError(f"{output} is an input and would be overwritten. Choose another.")
        for folder in filter(place.is_relative_to, folders):
            if not any(map(is_hidden, place.relative_to(folder).parts)):
                raise HetmixError(
                    f"{output} lies in the input folder, where it would be read as a part of the "
                    "table. Choose a place outside it."
                )
        if place in seen:
            raise HetmixError(f"{output} is given for two outputs. Choose another for one.")
        seen.add(place)
