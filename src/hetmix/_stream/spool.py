"""Keep batches that are slow to make in a temporary file, for later passes."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, Generic, TypeVar

T = TypeVar("T")

_SHARE_OF_FREE_SPACE = 0.5


class Spool(Generic[T]):
    """A disk cache of batches. A part that does not fit is recomputed on every pass.

    The file has no name: no other program can open it, and it goes when the process does.
    """

    def __init__(self, parts: Sequence[Any], make: Callable[[Any], Iterable[T]]) -> None:
        self._parts = parts
        self._make = make
        self._spans: dict[int, list[tuple[int, int]]] = {}
        self._lock = threading.Lock()
        self._end = 0
        try:
            self._room = _SHARE_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free
            self._file: IO[bytes] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        except OSError:
            self._room = 0

    def read(self, index: int) -> Iterator[T]:
        if index in self._spans:
            yield from map(self._load, self._spans[index])
            return
        spans = []
        for batch in self._make(self._parts[index]):
            spans.append(self._store(batch) if self._end < self._room else None)
            yield batch
        if all(spans):
            self._spans[index] = spans  # type: ignore[assignment]

    def _store(self, batch: T) -> tuple[int, int] | None:
        content = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            try:
                start = self._file.seek(self._end)
                self._end += self._file.write(content)
            except OSError:
                self._room = 0
                return None
            return (start, len(content)) if self._end == start + len(content) else None

    def _load(self, span: tuple[int, int]) -> T:
        with self._lock:
            self._file.seek(span[0])
            content = self._file.read(span[1])
        return pickle.loads(content)  # type: ignore[no-any-return]
