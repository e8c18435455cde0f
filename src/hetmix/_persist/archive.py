"""The container of a model file: a zip of a manifest, arrays and their checksums."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from hetmix._utils import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES, HetmixError

_MANIFEST = "model.json"
_CHECKSUMS = "checksums.json"


def write_archive(path: Path, manifest: Mapping[str, Any], arrays: Sequence[Any]) -> None:
    members = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode()}
    for index, array in enumerate(arrays):
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[_array_name(index)] = buffer.getvalue()
    members[_CHECKSUMS] = json.dumps({n: _digest(part) for n, part in members.items()}).encode()
    _check_sizes({name: len(part) for name, part in members.items()})
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in members.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED, compresslevel=1)


class Archive:
    """An open model file. `manifest` is readable before `verify` has checked the checksums."""

    def __init__(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file)
        _check_sizes({member.filename: member.file_size for member in self._zip.infolist()})
        self._manifest = self._read(_MANIFEST)
        self.manifest = json.loads(self._manifest)
        self._members: dict[str, bytes] = {}

    def _read(self, name: str) -> bytes:
        member = self._zip.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("only these decompress within a given size")
        with self._zip.open(member) as stream:
            return stream.read(member.file_size + 1)

    def verify(self) -> None:
        names = sorted(set(self._zip.namelist()) - {_CHECKSUMS, _MANIFEST})
        self._members = {name: self._read(name) for name in names if not name.endswith("/")}
        contents = {_MANIFEST: self._manifest, **self._members}
        checksums = {name: _digest(content) for name, content in contents.items()}
        if checksums != json.loads(self._read(_CHECKSUMS)):
            raise HetmixError(
                "it was altered after it was saved, since its checksums do not match. Use the "
                "original file, or fit again"
            )

    def array(self, index: int) -> Any:
        """The array at `index`. Each can be read once, or a manifest could exhaust memory."""
        content = self._members.pop(_array_name(index))
        stream = io.BytesIO(content)
        if np.lib.format.read_magic(stream) != (1, 0):
            raise ValueError("not the array format that is written")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind in "OV" or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
            raise ValueError("not a plain array of its stated size")
        return np.load(io.BytesIO(content), allow_pickle=False)


def is_archive(path: Path) -> bool:
    """Whether this is a model file, of any version."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {_MANIFEST, _CHECKSUMS} <= set(archive.namelist())
    return False


def _array_name(index: int) -> str:
    return f"arrays/{index}.npy"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _check_sizes(sizes: Mapping[str, int]) -> None:
    n_text = sum(sizes.get(name, 0) for name in (_MANIFEST, _CHECKSUMS))
    for what, size, limit in (
        ("it takes", sum(sizes.values()), MAX_MODEL_BYTES),
        ("its names and levels take", n_text, MAX_MANIFEST_BYTES),
    ):
        if size > limit:
            raise HetmixError(
                f"{what} {size / 1e6:,.0f} MB decompressed, and the limit is {limit / 1e6:,.0f} MB"
            )
