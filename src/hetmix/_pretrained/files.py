"""Find a model's files, in a folder or on the hub, and fingerprint them."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hetmix._utils import HetmixError, quote

# Neither code nor pickles are downloaded.
_WEIGHTS = "model*.safetensors"
_SETTINGS = ("*.json", "1_Pooling/config.json", "vocab.txt", "merges.txt", "*.model")
_OPTIONAL_SETTINGS = ("1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json")
_FILES_FOR = {
    "text": ("tokenizer.json", "tokenizer_config.json", "vocab.txt"),
    "image": ("preprocessor_config.json", "processor_config.json"),
}


@dataclass(frozen=True)
class ModelFiles:
    """A model's local folder. `revision` is the hub's commit, or empty for a user's folder."""

    folder: Path
    revision: str

    @property
    def digest(self) -> str:
        """The digest of all files that affect an embedding."""
        return _joint_digest(self.folder, (_WEIGHTS, *_SETTINGS))

    @property
    def fingerprint(self) -> str:
        """The digest that identifies the model: of the weights alone, if it has a revision.

        A revision determines the other files, of which the hub's cache may hold only some.
        """
        return _joint_digest(self.folder, (_WEIGHTS,)) if self.revision else self.digest

    @property
    def settings_digest(self) -> str:
        """A hash of the optional settings. Without one, a model loads but embeds differently."""
        return _joint_digest(self.folder, _OPTIONAL_SETTINGS)

    @property
    def scales(self) -> tuple[str, ...]:
        return tuple(
            scale
            for scale, names in _FILES_FOR.items()
            if any((self.folder / name).is_file() for name in names)
        )

    def settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}


def model_files(name: str, revision: str | None = None) -> ModelFiles:
    """The files of a model, downloaded if necessary.

    `name` is a folder or a hub name, which may end in "@" and a revision. `revision=""` allows
    only a folder.
    """
    if not all(map(find_spec, ("transformers", "torch", "huggingface_hub"))):
        raise HetmixError(
            f"The model {quote(name)} needs transformers and torch. "
            'Run: pip install "hetmix[pretrained]"'
        )
    folder = Path(name).expanduser()
    if not revision and folder.is_dir():
        files = ModelFiles(folder.absolute(), "")
    elif revision == "" or folder.is_absolute() or name.startswith("."):
        raise HetmixError(f"The pretrained model's folder {folder} does not exist.")
    else:
        repository, _, asked = name.partition("@")
        folder = _downloaded(repository, revision or asked or None)
        files = ModelFiles(folder, folder.name)
    if not (files.folder / "config.json").is_file() or not any(files.folder.glob(_WEIGHTS)):
        raise HetmixError(
            f"The model {quote(name)} lacks config.json or model.safetensors. Weights in other "
            "formats can run code, and are not read. Choose another model, or write this one to a "
            "folder with its save_pretrained."
        )
    return files


@cache
def _downloaded(repository: str, revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    patterns = [_WEIGHTS, *_SETTINGS]
    try:
        with disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, ValueError) as error:
        if not isinstance(error, errors.LocalEntryNotFoundError):
            raise HetmixError(
                f"{quote(repository)} is not a folder, and Hugging Face has no such model"
                f"{f' at the revision {quote(revision)}' * bool(revision)} that you may read. "
                "Check the name or, for a private or gated model, run: hf auth login"
            ) from error
        cause: Exception = error
    except Exception as error:  # the errors of the network belong to the hub's HTTP library
        cause = error
    raise HetmixError(
        f"The model {quote(repository)} is not on this computer, and cannot be downloaded. Check "
        "its name, the network and HF_HUB_OFFLINE. Or run this elsewhere, copy the folder here "
        f"and give it as the model: hf download {repository} --local-dir FOLDER"
    ) from cause


def _joint_digest(folder: Path, patterns: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        status = path.stat()
        digest.update(_file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return digest.hexdigest()


@cache
def _file_digest(path: Path, *version: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
