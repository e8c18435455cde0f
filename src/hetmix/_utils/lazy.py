"""Put off a package's slow imports until a name is used."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


def import_on_use(package: str, file: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which gives the names that `file` imports for type checkers."""

    def attribute(name: str) -> Any:
        if name.startswith("__") or name not in _homes(file):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(_homes(file)[name]), name)

    return attribute


@cache
def _homes(file: str) -> dict[str, str]:
    """Map each name that `file` imports to the module that it comes from."""
    import ast
    from pathlib import Path

    nodes = ast.walk(ast.parse(Path(file).read_bytes()))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}
