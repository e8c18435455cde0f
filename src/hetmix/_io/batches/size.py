"""Whether a table is read in batches. What does the reading is slow to import, and comes later."""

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
_PROBED_BYTES = 1 << 22


def can_batch(path: Any) -> bool:
    """What is wrong with a file is left for its reader to say."""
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
    if (forced := forced_rows()) == 0 or not can_batch(path):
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
    """The text with 8 bytes for each cell, if the whole is like its start."""
    with file.opened() as stream:
        head = b""
        blocks = decompressed(stream, file.name)
        while len(head) < _PROBED_BYTES and (block := next(blocks, b"")):
            head += block
        share = 1 if len(head) < _PROBED_BYTES else stream.tell() / file.stamp[0]
    n_separators = max(head.count(mark) for mark in b",;\t|") or head.count(b" ")
    return (len(head) + 8 * (n_separators + head.count(b"\n"))) / share
