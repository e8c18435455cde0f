"""Embeddings on disk, by the digests of their content. The content itself is not kept."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from hetmix._utils import spans, warn

# Raise this whenever a change makes the same model give different vectors.
_VERSION = 1
# Older SQLite versions allow at most 999 parameters in a statement.
_KEYS_AT_ONCE = 900


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hetmix"
    return Path(os.environ.get("HETMIX_CACHE") or usual).expanduser()


class EmbeddingCache:
    """One model's embeddings in SQLite. Processes may share it, but threads need a lock."""

    def __init__(self, model: str) -> None:
        self._database = _connection(cache_folder() / f"{model}-{_VERSION}.sqlite", os.getpid())

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        vectors: dict[bytes, bytes] = {}
        for chunk in (keys[span] for span in spans(len(keys), _KEYS_AT_ONCE)):
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(chunk))})"
            vectors.update(self._database.execute(query, chunk))
        return vectors

    def add(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        try:
            with self._database:
                self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", pairs)
        except sqlite3.Error as error:
            warn(_not_kept(error))


@cache
def _connection(path: Path, process: int) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _with_table(path)
    except (OSError, sqlite3.Error) as error:
        warn(_not_kept(error))
        return _with_table(":memory:")


def _with_table(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60, check_same_thread=False)
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return database


def _not_kept(error: Exception) -> str:
    return (
        f"Embeddings cannot be kept in {cache_folder()} ({error}), so they will be computed "
        "again. Empty that folder, or set HETMIX_CACHE to another."
    )
