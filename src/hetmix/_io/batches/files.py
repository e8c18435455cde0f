"""The files that make up a table: one, or those in a folder."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from hetmix._io.compression import decompressed, is_compressed, source_name
from hetmix._io.decoding import encoding_of
from hetmix._io.formats.signatures import columnar_kind, is_arff, is_json, is_other_format
from hetmix._io.options import Options
from hetmix._utils import HetmixError, count, is_folder, is_hidden, listing, quote

_NO_TABLE = re.compile(
    r"(?i)(?:.*/)?(?:readme|licen[cs]e)(?:\.txt)?"
    r"|.*\.(?:md|rst|json|ya?ml|toml|xml|html?|pdf|png|log|py|sql|hetmix|md5|sha256)"
    r"|.*(?:\.(?:bak|old|orig|tmp)|~)"
)
# Such a table keeps the files of its earlier versions, and only its log says which ones count.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
# The start of a file that is searched for the signature of ARFF or JSON.
_HEAD_BYTES = 1 << 16
_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")


@dataclass(frozen=True)
class File:
    """One file of a table.

    `stamp` is its size and modification time, and `keys` come from folders named key=value.
    """

    path: Path
    name: str
    number: int
    stamp: tuple[int, int]
    keys: Mapping[str, str | None] = field(default_factory=dict, compare=False)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Open the file, and raise if it has changed since it was listed, before or after use."""
        self.check()
        try:
            with self.path.open("rb") as stream:
                yield stream
        except OSError as error:
            raise _unreadable(self.path, error) from error
        except HetmixError:
            self.check()
            raise
        self.check()

    def check(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise changed(self.name)

    @property
    def is_compressed(self) -> bool:
        with self.opened() as stream:
            return is_compressed(stream, self.name)

    def chunks(self) -> Iterator[bytes]:
        with self.opened() as stream:
            yield from decompressed(stream, self.name)

    def head(self) -> bytes:
        with closing(self.chunks()) as chunks:  # type: ignore[type-var]
            return next(chunks, b"")

    def kind(self, options: Options) -> str | None:
        """The format, "Parquet" or "text", or None if it cannot be read in batches."""
        with self.opened() as stream:
            if columnar_kind(stream.read(4096)) == "Parquet":
                return "Parquet"
        head = self.head()
        if is_other_format(head):
            return None
        text = head[:_HEAD_BYTES].decode(encoding_of(head, options.encoding), "replace").encode()
        return None if options.separator is None and (is_arff(text) or is_json(text)) else "text"


def changed(name: str) -> HetmixError:
    return HetmixError(
        f"{name} changed while it was being read. Wait until it is complete, or read a copy."
    )


def _unreadable(path: Path, error: OSError) -> HetmixError:
    return HetmixError(f"Cannot read {path}: {error.strerror or error}.")


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise _unreadable(path, error) from error
    return status.st_size, status.st_mtime_ns


def find_files(path: Any) -> tuple[list[File], list[str]]:
    """The files in the order of their rows, and notes on those that were passed over."""
    title = source_name(path)
    whole = Path(path).expanduser().absolute()
    if not is_folder(path):
        return [File(whole, title, 0, _stamp(whole))], []
    files: list[File] = []
    skipped = []
    for entry in _walk(whole, set()):
        inner = entry.relative_to(whole)
        name = inner.as_posix().encode("utf-8", "replace").decode()
        stamp = _stamp(entry)
        if _NO_TABLE.fullmatch(name) or not entry.is_file() or not stamp[0]:
            skipped.append(name)
        else:
            files.append(File(entry, f"{title}/{name}", len(files), stamp, _keys(name)))
    if not files:
        only = f", only {listing(skipped)}" if skipped else ""
        raise HetmixError(f"The folder {title} holds no CSV or Parquet files{only}.")
    for file in files:
        if file.keys.keys() != files[0].keys.keys():
            key = quote(min(file.keys.keys() ^ files[0].keys.keys()))
            raise HetmixError(
                f"Only one of {files[0].name} and {file.name} lies in a folder that gives {key} a "
                "value. Move the file that does not belong, or pass an inner folder."
            )
    note = f"Passed over {count(len(skipped), 'file')}, as empty or no table: {listing(skipped)}."
    return files, [note] if skipped else []


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Files at any depth, with part-9 before part-10. A folder that is linked twice counts once."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir(), key=_natural)
    except OSError as error:
        raise _unreadable(folder, error) from error
    for entry in entries:
        if entry.name in _LOGS:
            raise HetmixError(
                f"{folder} is a {_LOGS[entry.name]} table, whose files may hold deleted rows and "
                "old copies of others. Export it as plain Parquet."
            )
        if not is_hidden(entry.name):
            yield from _walk(entry, visited) if entry.is_dir() else [entry]


def _natural(path: Path) -> tuple[list[Any], str]:
    """A sort key that compares runs of digits as numbers."""
    parts = re.split("([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _keys(name: str) -> dict[str, str | None]:
    """The partition keys in a relative path, from folders named key=value."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {
        unquote(key): None if value in _NO_VALUE else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }
