"""Model files: versioned JSON and plain arrays in a zip.

docs/reference/model-files.md has the format.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hetmix._persist.archive import Archive, is_archive, write_archive
from hetmix._persist.codec import decode, encode
from hetmix._table import Layout
from hetmix._utils import HetmixError, Outputs, __version__, quote

FORMAT = "hetmix-model"
FORMAT_VERSION = 1


def save(model: Any, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write a fitted hetmix estimator to a file, atomically and without pickle.

    Parameters
    ----------
    model : estimator
        It may hold other hetmix estimators, but none from another library.
    path : str or path
        By custom it ends in ``.hetmix``.
    force : bool, default False
        Also replace a file that is read-only, or that is no model file.

    See Also
    --------
    load : Read the file back.
    """
    with Outputs([Path(path)], force=force, is_own=is_archive).drafts() as (draft,):
        write_model(model, draft)


def write_model(model: Any, draft: Path) -> None:
    arrays: list[Any] = []
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "model": encode(model, arrays),
    }
    if not _is_fitted(model):
        raise HetmixError(f"Cannot save {type(model).__name__}: not a fitted model.")
    try:
        write_archive(draft, manifest, arrays)
    except HetmixError as error:
        raise HetmixError(f"Cannot save {type(model).__name__}: {error}.") from None


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. It runs no code from the file.

    Parameters
    ----------
    path : str or path
        A file that is cut off, altered, or of a newer format raises `HetmixError`.

    Returns
    -------
    estimator
        Fitted, and giving the same results as the one that was saved.

    See Also
    --------
    save : Write a model file.
    """
    from hetmix._table import TableEstimator

    with _opened(path) as archive:
        model = decode(archive.manifest["model"], archive.array)
        if not _is_fitted(model):
            raise ValueError("not fitted")
        if isinstance(model, TableEstimator) and not isinstance(model._layout, Layout):
            raise ValueError("no layout")
        return model


def load_layout(path: str | os.PathLike[str]) -> Layout:
    """How a stored model reads a table. Unlike the model, this needs no slow import."""
    with _opened(path) as archive:
        layout = decode(archive.manifest["model"]["state"]["_layout"], archive.array)
        if not isinstance(layout, Layout):
            raise ValueError("no layout")
        return layout


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError):
        return False
    return True


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Archive]:
    """The checked archive. Whatever fails while it is read becomes an error that names the file."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise HetmixError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        with file:
            archive = Archive(file)
            _check_version(archive.manifest)
            archive.verify()
            yield archive
    except HetmixError as error:
        raise HetmixError(f"Cannot load {path}: {str(error).rstrip('.')}.") from None
    except ImportError as error:
        raise HetmixError(f"Cannot load {path}: {error}") from error
    except Exception as error:  # a damaged file can fail in any of zip, JSON or NumPy
        raise HetmixError(
            f"Cannot load {path}: it is not a hetmix model file, or it is damaged or cut off."
        ) from error


def _check_version(manifest: dict[str, Any]) -> None:
    version = manifest["version"]
    if manifest["format"] != FORMAT or type(version) is not int or version < 1:
        raise HetmixError("it is not a hetmix model file")
    if version > FORMAT_VERSION:
        raise HetmixError(
            f"it has format version {version}, from hetmix {quote(manifest.get('written_by'))}, "
            f"and this hetmix reads up to version {FORMAT_VERSION}. Upgrade hetmix"
        )
