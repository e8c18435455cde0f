"""The optional packages that the networks need."""

from importlib import import_module
from types import ModuleType

from hetmix._utils import HetmixError


class MissingExtraError(HetmixError, ModuleNotFoundError):
    """An import error to Python code, and a plain message to the commands and to `load`."""


def require(package: str) -> ModuleType:
    """Import an optional package, or raise an error that says how to install it."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise MissingExtraError(
            f'hetmix.nn needs {package}, which is not installed. Run: pip install "hetmix[nn]"'
        ) from None
