"""The sizes past which input is refused. docs/files.md states them."""

from hetmix._utils.errors import HetmixError

MOST_COLUMNS = 100_000
MOST_LEVELS = 2_000_000
LONGEST_CELL = 1_000_000
MOST_SHEET_CELLS = 100_000_000
MOST_UNPACKED_BYTES = 4 * 10**9
MOST_MODEL_BYTES = 2 * 10**9
MOST_MANIFEST_BYTES = 2 * 10**8
# Even a table of nearly all zeros packs less tightly than this. Small files are exempt.
MOST_PACKING = 800
_SMALL = 10**8


def check_width(n_columns: int, source: str) -> None:
    if n_columns > MOST_COLUMNS:
        raise HetmixError(
            f"{source} has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. Keep fewer "
            "columns, or transpose the table if its rows are the variables."
        )


def check_unpacked(n_bytes: int, n_packed: int, source: str) -> None:
    if n_bytes > MOST_UNPACKED_BYTES:
        limit = f"{MOST_UNPACKED_BYTES / 1e9:g} GB"
    elif n_bytes > max(_SMALL, MOST_PACKING * n_packed):
        limit = f"{MOST_PACKING} times its size"
    else:
        return
    raise HetmixError(
        f"{source} unpacks to more than {limit}, which is the limit. If it is a real table, "
        "save it as plain CSV or Parquet."
    )
