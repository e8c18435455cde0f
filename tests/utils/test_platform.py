"""What the libraries and the machine around hetmix may do to it."""

import errno
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import polars as pl
import psutil
from numba.core.caching import IndexDataCacheFile

from hetmix._utils import kernel
from hetmix._utils.checks import memory_limit
from hetmix.encode import TableEncoder


def test_a_kernel_compiles_where_its_cache_cannot_be_used(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "load", refuse)
    monkeypatch.setattr(IndexDataCacheFile, "save", refuse)
    assert kernel(lambda number: number + 1)(1) == 2


def doubled(number):
    return 2 * number


def test_a_kernel_compiles_again_if_its_cache_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(doubled)(1) == 2
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert kernel(doubled)(2) == 4 and index.stat().st_size


def test_polars_widest_integers():
    table = pl.DataFrame({"a": [1, 3], "b": [0, 2**100]}, schema=dict.fromkeys("ab", pl.Int128))
    np.testing.assert_allclose(TableEncoder().fit_transform(table), [[-1, -1], [1, 1]])


def test_memory_is_the_machine_s_or_the_container_s(monkeypatch):
    limits = {}

    def read(path):
        if path.name not in limits:
            raise FileNotFoundError(path)
        return limits[path.name]

    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=6000))
    monkeypatch.setattr(Path, "read_text", read)
    assert memory_limit.__wrapped__() == 3000
    limits |= {"memory.max": "max\n", "memory.limit_in_bytes": "2000\n"}
    assert memory_limit.__wrapped__() == 1000


def test_a_missing_argument_is_named(hetmix_command):
    assert "Missing argument" in hetmix_command("analyze", status=2).output
