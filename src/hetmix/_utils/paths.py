"""What a path stands for."""

import os
from pathlib import Path
from typing import Any

STANDARD_INPUT = "-"


def is_folder(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike) and str(source) not in ("", STANDARD_INPUT)
    return is_path and os.path.isdir(Path(source).expanduser())  # noqa: PTH112 (it never raises)


def is_hidden(name: str) -> bool:
    """Whether a name in a folder marks bookkeeping, as _SUCCESS does, and not a part of a table."""
    return name.startswith(".") or name.endswith(".crc") or (name[:1] == "_" and "=" not in name)
