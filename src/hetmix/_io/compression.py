"""The bytes of a file, a pipe or standard input, unpacked."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from hetmix._utils import STANDARD_INPUT, HetmixError, check_memory, check_unpacked, count, listing

TOO_LARGE = (
    "The commands analyze, encode, embed, cluster and apply read CSV and Parquet of any length in "
    "batches. For anything else, take a sample of the rows."
)
_BLOCK = 1 << 20
_STRETCH = 1 << 30
_ZIP = b"PK\x03\x04"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PACKINGS: dict[bytes, tuple[str, Callable[[Any], Any]]] = {
    _ZIP: ("zip", lambda file: _only_member(file)),
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh[1-9]1AY&SY": ("bzip2", bz2.open),
    rb"\xfd7zXZ\x00": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", lambda file: pa.CompressedInputStream(file, "zstd")),
}
# What a damaged archive raises. RuntimeError stands for a password, or an unknown method.
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)
DAMAGE += (lzma.LZMAError,)  # type: ignore[assignment]


def source_name(source: Any) -> str:
    """What messages and reports call the input."""
    if isinstance(source, str | os.PathLike):
        file = Path(source).resolve() if Path(source).name in ("", "..") else Path(source)
        name = "standard input" if str(source) == STANDARD_INPUT else file.name
    else:
        path = getattr(source, "name", None)
        name = Path(path).name if isinstance(path, str) else "The file"
    return name.encode("utf-8", "replace").decode()


def read_content(source: Any) -> bytes:
    """All of the input, without gzip, bzip2, xz, Zstandard or a zip around one file."""
    name = source_name(source)
    try:
        content = _read(source, name)
    except OSError as error:
        raise HetmixError(f"Cannot read {source}: {error.strerror or error}.") from error
    if content.startswith(_ZIP):
        try:
            return _from_zip(content, name)
        except HetmixError:
            raise
        except DAMAGE:
            raise _damaged(name, "zip") from None
    if packing_of(content) is None:
        return content
    packed = io.BytesIO(content)
    return _joined(unpacked(packed, name), packed.tell, name)


def packing_of(head: bytes) -> tuple[str, Callable[[Any], Any]] | None:
    return next((packing for magic, packing in _PACKINGS.items() if re.match(magic, head)), None)


def unpacked(file: IO[bytes], name: str) -> Iterator[bytes]:
    """A file's content in blocks. Its length has no limit, but each stretch may hide a bomb."""
    packing = packing_of(file.read(16))
    file.seek(0)
    if packing is None:
        yield from _blocks(file)
        return
    n_bytes = start = 0
    try:
        for block in _blocks(packing[1](file)):
            n_bytes += len(block)
            check_unpacked(n_bytes, file.tell() - start, name)
            if n_bytes > _STRETCH:
                n_bytes, start = 0, file.tell()
            yield block
    except HetmixError:
        raise
    except DAMAGE:
        raise _damaged(name, packing[0]) from None


def _blocks(stream: Any) -> Iterator[bytes]:
    while block := stream.read(_BLOCK):
        yield block


def _damaged(name: str, packing: str) -> HetmixError:
    return HetmixError(f"{name} is a damaged, cut-off or locked {packing} file.")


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


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]


def _only_member(file: IO[bytes]) -> IO[bytes]:
    """The one file in a zip. Any other zip, such as a workbook, stays as it is."""
    archive = zipfile.ZipFile(file)
    if len(names := _members(archive)) == 1:
        return archive.open(names[0])
    file.seek(0)
    return file


def _from_zip(content: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), len(content), name)
        names = _members(archive)
        if _WORKBOOK_PARTS & set(names):
            return content
        if "model.json" in names:
            raise HetmixError(f"{name} is a model file, not a table.")
        if len(names) != 1:
            raise HetmixError(
                f"{name} is a zip of {count(len(names), 'file')} ({listing(names)}). Unpack it, "
                "and pass the one with the table."
            )
        with archive.open(names[0]) as member:
            inner = _joined(_blocks(member), lambda: len(content), name)
    if inner.startswith(_ZIP):
        raise HetmixError(f"{name} holds a workbook or another zip. Unpack it first.")
    return inner


def _joined(blocks: Iterator[bytes], n_packed: Callable[[], int], name: str) -> bytes:
    """`n_packed` gives the bytes used so far, so that a bomb shows long before its end."""
    with io.BytesIO() as whole:
        for block in blocks:
            whole.write(block)
            check_unpacked(whole.tell(), n_packed(), name)
            check_memory(3 * whole.tell(), f"Reading {name}", TOO_LARGE)
        return whole.getvalue()
