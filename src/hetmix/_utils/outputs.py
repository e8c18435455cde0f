"""Replace only what hetmix wrote and nobody has edited, and never an input.

Each file that is written leaves a record in the user's state folder, under a checksum of its place
and its content together. Output folders then hold results only.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hetmix._utils.atomic import replacing_all
from hetmix._utils.errors import HetmixError, listing, warn
from hetmix._utils.paths import STANDARD_INPUT, is_folder, is_hidden

_WAY_OUT = "Choose another place, or pass --force (in Python: force=True) to replace it."


@dataclass(frozen=True)
class Outputs:
    """The output files of one result, and the rules for overwriting existing files.

    `force` allows overwriting any file but the `inputs`. `is_own` recognises files that may be
    replaced without a record. `beside` is one of the `paths` that the user did not name: it
    replaces only an earlier `beside` file, even with `force`. Files in an output `folder` likewise
    replace only files of their kind, unless forced. `optional` holds glob patterns for files in
    that folder that only some results have. Stale ones are removed, but a file that
    only a `*` matches may be the user's, and goes only if it is as hetmix wrote it.
    """

    paths: Sequence[Path]
    inputs: Sequence[Path] = ()
    force: bool = False
    is_own: Callable[[Path], bool] = lambda path: False
    beside: Path | None = None
    folder: Path | None = None
    optional: Sequence[str] = ()

    def check(self) -> None:
        """Raise if any path may not be written, so that a run can fail before its work."""
        _check_apart(self.paths, self.inputs)
        for path in self.paths:
            try:
                self._check_place(path)
            except OSError as error:
                raise HetmixError(f"Cannot write {path}: {error.strerror or error}.") from error

    @contextmanager
    def drafts(self) -> Iterator[list[Path]]:
        """Yield temporary files to write, which then replace the `paths` together."""
        self.check()
        with replacing_all(self.paths, self.check) as drafts:
            yield drafts
            for path, draft in zip(self.paths, drafts, strict=True):
                # Without a record, the next run only asks for --force.
                with suppress(OSError, RuntimeError):
                    record = _record(path, draft)
                    record.parent.mkdir(0o700, parents=True, exist_ok=True)
                    record.write_text(self._kind(path), "utf-8")
        self._remove_outdated()

    def _kind(self, path: Path) -> str:
        return "beside" if path == self.beside else "named" if self.folder is None else "in folder"

    def _check_place(self, path: Path) -> None:
        real = _real(path)
        folder = next(parent for parent in real.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise HetmixError(
                f"Cannot write {path}: {folder} is not a folder that you may write in."
            )
        if not real.exists():
            return
        if not real.is_file():
            raise HetmixError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if self.force and path != self.beside:
            return
        kind = self._kind(path)
        recorded = _recorded_kind(real)
        if kind == "beside" and recorded != kind:
            raise HetmixError(f"The page would replace {path}. Name its place with --report.")
        if not (real.stat().st_mode & stat.S_IWUSR and os.access(real, os.W_OK)):
            raise HetmixError(f"{path} is read-only. {_WAY_OUT}")
        if recorded is not None and kind not in (recorded, "named"):
            raise HetmixError(f"{path} is the result of another command. {_WAY_OUT}")
        if recorded is None and real.stat().st_size and not self.is_own(real):
            edits = (
                f" To use its edits, pass --schema {path}." if path.name == "schema.json" else ""
            )
            raise HetmixError(
                f"{path} was edited, or hetmix did not write it there.{edits} {_WAY_OUT}"
            )

    def _remove_outdated(self) -> None:
        folder = (self.folder or Path()).expanduser()
        needed = (*self.paths, *self.inputs)
        kept = []
        matches = {pattern: set(folder.glob(pattern)) for pattern in self.optional}
        named = {path for pattern in matches if "*" not in pattern for path in matches[pattern]}
        for path in sorted(set().union(*matches.values())):
            if not path.is_file() or any(is_same_file(path, other) for other in needed):
                continue
            if (self.force and path in named) or _recorded_kind(path) == self._kind(path):
                with suppress(OSError):
                    path.unlink()
            if path.exists() and path in named:
                kept.append(path.relative_to(folder).as_posix())
        if kept:
            warn(
                f"These files in {folder} are no part of the new result: {listing(kept, 30)}. They "
                "stay, as they were edited or written elsewhere. --force removes them."
            )


def is_same_file(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.expanduser().samefile(second.expanduser())
    return False


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path.expanduser()))


def _record(place: Path, content: Path) -> Path:
    """The path of the record that hetmix wrote the bytes of the file `content` to `place`."""
    with content.open("rb") as file:
        checksum = hashlib.file_digest(file, lambda: hashlib.sha256(bytes(_real(place)) + b"\0"))
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state) / "hetmix" / "written" / checksum.hexdigest()


def _recorded_kind(path: Path) -> str | None:
    with suppress(OSError, RuntimeError):  # a user may have no home folder
        return _record(path, path).read_text("utf-8")
    return None


def _check_apart(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse to write over or among the inputs, or to write one file twice."""
    sources = []
    folders = []
    for path in inputs:
        if is_folder(path):
            folders.append(_real(path))
        with suppress(OSError):
            is_piped = str(path) == STANDARD_INPUT
            sources.append(os.fstat(0) if is_piped else path.expanduser().stat())
    places = set()
    for output in (path.expanduser() for path in outputs):
        place = _real(output)
        with suppress(OSError):
            if any(os.path.samestat(place.stat(), source) for source in sources):
                raise HetmixError(f"{output} is an input and would be overwritten. Choose another.")
        for folder in filter(place.is_relative_to, folders):
            if not any(map(is_hidden, place.relative_to(folder).parts)):
                raise HetmixError(
                    f"{output} lies in the input folder, where it would be read as a part of the "
                    "table. Choose a place outside it."
                )
        if place in places:
            raise HetmixError(f"{output} is given for two outputs. Choose another for one.")
        places.add(place)
