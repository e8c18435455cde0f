"""The bytes of a file, a pipe or standard input, decompressed."""

import bz2
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hetmix._io.content import TOO_LARGE, Content, damage_named
from hetmix._utils import (
    STANDARD_INPUT,
    HetmixError,
    check_decompressed,
    check_memory,
    count,
    listing,
)

# The bytes that are decompressed at a time.
_BLOCK = 1 << 20
# The compression ratio is measured anew after this many bytes of output.
_STRETCH = 1 << 30
_ZIP = b"PK\x03\x04"
# Zstandard may start with a frame that is to be skipped.
_COMPRESSIONS = {rb"\x1f\x8b": "gz", rb"\(\xb5/\xfd|[P-_]\*M\x18": "zst"}
_IN_STREAMS = {b"BZh": bz2.BZ2Decompressor, b"\xfd7zXZ\0": lzma.LZMADecompressor}
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_HIDDEN = re.compile(r"/$|(^|/)(\.[^./]|__MACOSX)")


def source_name(source: Any) -> str:
    """The input's name in messages and reports."""
    if isinstance(source, str | os.PathLike):
        file = Path(source).resolve() if Path(source).name in ("", "..") else Path(source)
        name = "standard input" if str(source) == STANDARD_INPUT else file.name
    else:
        path = getattr(source, "name", None)
        name = Path(path).name if isinstance(path, str) else "The file"
    return name.encode("utf-8", "replace").decode()


def path_origin(source: Any) -> dict[str, str]:
    """The "path" entry of a frame's origin, or nothing if the input has no path."""
    has_path = isinstance(source, str | os.PathLike) and str(source) != STANDARD_INPUT
    return {"path": str(Path(source).expanduser().absolute())} if has_path else {}


def read_content(source: Any) -> Content:
    """The input's bytes, unpacked from gzip, bzip2, xz, Zstandard, or a one-file zip or tar."""
    name = source_name(source)
    path = path_origin(source).get("path")
    try:
        stored = data = _read(source, name)
    except OSError as error:
        raise HetmixError(f"Cannot read {source}: {error.strerror or error}.") from error
    file = io.BytesIO(stored)
    if is_compressed(file, name):
        with io.BytesIO() as whole:
            for block in decompressed(file, name):
                whole.write(block)
                check_decompressed(whole.tell(), file.tell(), name)
                check_memory(3 * whole.tell(), f"Reading {name}", TOO_LARGE)
            data = whole.getvalue()
    data = _untarred(data, name) if is_tar(data) else data
    if data is not stored and data.startswith(_ZIP):
        raise HetmixError(f"{name} holds a workbook or another zip. Decompress it first.")
    return Content(data, name, len(stored), Path(path) if path else None)


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


def _untarred(data: bytes, name: str) -> bytes:
    import tarfile

    with damage_named(name, "tar"), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        files = {m.name: m for m in archive if m.isfile() and not _HIDDEN.search(m.name)}
        member = files[_only(list(files), name, "tar")]
        check_decompressed(member.size, len(data), name)
        return archive.extractfile(member).read()  # type: ignore[union-attr]


def _only(names: list[str], name: str, kind: str) -> str:
    if len(names) != 1:
        raise HetmixError(
            f"{name} is a {kind} of {count(len(names), 'file')} ({listing(names)}). Extract the "
            "one with the table, and pass that."
        )
    return names[0]


def is_compressed(file: IO[bytes], name: str) -> bool:
    with _reporting_damage(name):
        return _opened(file, name) is not file


def decompressed(file: IO[bytes], name: str) -> Iterator[bytes]:
    """Yield a file's decompressed content in blocks.

    The total length has no limit. The compression ratio is checked for each `_STRETCH` of output,
    to refuse decompression bombs.
    """
    n_bytes = start = 0
    with _reporting_damage(name):
        stream = _opened(file, name)
        while block := stream.read(_BLOCK):
            n_bytes += len(block)
            check_decompressed(n_bytes, file.tell() - start, name)
            if n_bytes > _STRETCH:
                n_bytes = 0
                start = file.tell()
            yield block


class _Streams(io.RawIOBase):
    """All streams of a bzip2 or xz file. Python's readers stop in silence at padding or damage."""

    def __init__(self, file: IO[bytes], new_decompressor: Any) -> None:
        self._file = file
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = b""
        while not block:
            stored = b""
            if self._decompressor.eof:
                stored = self._decompressor.unused_data.lstrip(b"\0")
                while not stored:
                    padded = self._file.read(io.DEFAULT_BUFFER_SIZE)
                    if not padded:
                        return 0
                    stored = padded.lstrip(b"\0")
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                stored = self._file.read(io.DEFAULT_BUFFER_SIZE)
                if not stored:
                    raise EOFError
            block = self._decompressor.decompress(stored, len(buffer))
        buffer[: len(block)] = block
        return len(block)


def _opened(file: IO[bytes], name: str) -> IO[bytes]:
    """A stream of the decompressed content, or `file` itself if it is plain or a workbook."""
    file.seek(0)
    head = file.read(6)
    file.seek(0)
    for start, kind in _COMPRESSIONS.items():
        if re.match(start, head):
            from xopen import xopen

            return xopen(file, "rb", threads=0, format=kind)
    for start, decompressor in _IN_STREAMS.items():
        if head.startswith(start):
            return io.BufferedReader(_Streams(file, decompressor))
    if not head.startswith(_ZIP):
        return file
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not _HIDDEN.search(n)]
    if _WORKBOOK_PARTS & set(names):
        check_decompressed(
            sum(part.file_size for part in archive.infolist()), file.seek(0, 2), name
        )
        file.seek(0)
        return file
    if "model.json" in names:
        raise HetmixError(f"{name} is a model file, not a table.")
    return archive.open(_only(names, name, "zip"))


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (HetmixError, MemoryError):
        raise
    except Exception:  # each decompressor has errors of its own
        raise HetmixError(f"{name} is a damaged, cut-off or locked compressed file.") from None


def _read(source: Any, name: str) -> bytes:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "read"):
            raise HetmixError(f"Expected a path or an open file, not {type(source).__name__}.")
        content = getattr(source, "buffer", source).read()
        return content.encode() if isinstance(content, str) else bytes(content)
    if str(source) == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise HetmixError('"-" reads standard input, but nothing is piped in.')
        return _read(sys.stdin, name)
    if re.match(r"[a-z][a-z0-9]+:/", str(source)) and not Path(source).exists():
        raise HetmixError(f"{source} is an address. Download the file, and pass its path.")
    file = Path(source).expanduser()
    if file.is_char_device() and not str(file).startswith(("/dev/stdin", "/dev/fd/")):
        raise HetmixError(f"{source} is a device, not a file.")
    # The text, its cells and the typed columns are in memory together.
    check_memory(3 * file.stat().st_size, f"Reading {name}", TOO_LARGE)
    return file.read_bytes()
