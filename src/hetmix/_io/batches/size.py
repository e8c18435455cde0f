"""Decide whether a table is read in batches, without importing the slow batch readers."""

import os
from pathlib import Path
from typing import Any

from hetmix._io.batches.blocks import forced_rows
from hetmix._io.batches.files import File, find_files
from hetmix._io.compression import decompressed
from hetmix._io.options import Options
from hetmix._utils import STANDARD_INPUT, HetmixError, is_folder

# The bytes of a file and of its values together. Work in memory peaks at a few times this.
_LARGE_BYTES = 320 * 10**6
# The start of a text file from which its size in memory is extrapolated.
_PROBED_BYTES = 1 << 20


def can_batch(path: Any) -> bool:
    """Whether the path can be read in batches. Errors are left for the reader to report."""
    if not isinstance(path, str | os.PathLike) or str(path) == STANDARD_INPUT:
        return False
    try:
        if not Path(path).expanduser().is_file():
            return is_folder(path)
        return find_files(path)[0][0].kind(Options()) is not None
    except (HetmixError, OSError):
        return False


def is_large(path: Any) -> bool:
    """Whether to read in batches."""
    forced = forced_rows()
    if forced == 0 or not can_batch(path):
        return False
    if forced or is_folder(path):
        return True
    try:
        (file,), _ = find_files(path)
        if file.kind(Options()) == "text":
            return _text_bytes(file) > _LARGE_BYTES
        from hetmix._io.batches.parquet_file import ParquetFile

        stored = ParquetFile(file, Options())
        return stored.n_rows * (stored.row_bytes + 8 * len(stored.schema)) > _LARGE_BYTES
    except (HetmixError, OSError):
        return False


def _text_bytes(file: File) -> float:
    """The estimated size of the text plus 8 bytes a cell, extrapolated from its start."""
    with file.opened() as stream:
        head = b""
        blocks = decompressed(stream, file.name)
        while len(head) < _PROBED_BYTES and (block := next(blocks, b"")):
            head += block
        share = 1 if len(head) < _PROBED_BYTES else stream.tell() / file.stamp[0]
    n_separators = max(head.count(mark) for mark in b",;\t|") or head.count(b" ")
    return (len(head) + 8 * (n_separators + head.count(b"\n"))) / share
