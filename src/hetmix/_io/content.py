"""A file's bytes, and how far they may expand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hetmix._utils import HetmixError, check_memory

TOO_LARGE = (
    "The commands analyze, encode, embed, cluster and apply read CSV and Parquet of any length in "
    "batches. For anything else, take a sample of the rows."
)
SAVE_PLAINLY = "If it is a real table, save it as plain CSV."
# Memory bound: a file's cells may take this many times its size. Converting them takes a few times
# as much.
_MAX_EXPANSION = 800
# Cells of up to this many bytes are allowed, however small the file is.
_SMALL = 15 * 10**7


@dataclass(frozen=True)
class Content:
    """An input's decompressed `data`, and its size `n_stored` on disk. A pipe has no `path`."""

    data: bytes
    name: str
    n_stored: int
    path: Path | None = None

    def check_size(self, n_bytes: float, cure: str = SAVE_PLAINLY) -> None:
        """Raise if cells of `n_bytes` would exceed the expansion limit or the memory."""
        check_expansion(n_bytes, self.n_stored, self.name, cure)
        check_memory(n_bytes, f"Reading {self.name}", TOO_LARGE)


def allowed_bytes(n_stored: int) -> int:
    return max(_SMALL, _MAX_EXPANSION * n_stored)


def check_expansion(n_bytes: float, n_stored: int, name: str, cure: str) -> None:
    if n_bytes > allowed_bytes(n_stored):
        raise HetmixError(
            f"{name} would expand from {n_stored:,} bytes to {n_bytes / 1e6:,.0f} MB, and "
            f"the limit is {_MAX_EXPANSION} times its size. {cure}"
        )


@contextmanager
def damage_named(source: str, kind: str) -> Iterator[None]:
    """Turn any error of a parser into one that calls the file damaged."""
    try:
        yield
    except HetmixError:
        raise
    except MemoryError:
        raise HetmixError(f"{source} is a damaged {kind} file, or too large for memory.") from None
    except Exception as error:  # damage can fail anywhere in the parsers
        raise HetmixError(f"{source} is a damaged or cut-off {kind} file.") from error
