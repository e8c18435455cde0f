"""The sizes past which input is refused. docs/reference/files.md states them."""

from hetmix._utils.errors import HetmixError

MAX_COLUMNS = 100_000
MAX_LEVELS = 2_000_000
LONGEST_CELL = 1_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_DECOMPRESSED_BYTES = 4 * 10**9
MAX_MODEL_BYTES = 2 * 10**9
MAX_MANIFEST_BYTES = 2 * 10**8
# Even a table of nearly all zeros compresses by a smaller ratio than this.
MAX_COMPRESSION = 800
# Files that decompress to at most this many bytes are exempt from that ratio.
_SMALL = 10**8


def check_width(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise HetmixError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer "
            "columns, or transpose the table if its rows are the variables."
        )


def check_decompressed(n_bytes: int, n_compressed: int, source: str) -> None:
    if n_bytes > MAX_DECOMPRESSED_BYTES:
        limit = f"{MAX_DECOMPRESSED_BYTES / 1e9:g} GB"
    elif n_bytes > max(_SMALL, MAX_COMPRESSION * n_compressed):
        limit = f"{MAX_COMPRESSION} times its size"
    else:
        return
    raise HetmixError(
        f"{source} decompresses to more than {limit}, which is the limit. If it is a real table, "
        "save it as plain CSV or Parquet."
    )
