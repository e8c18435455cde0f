"""A pretrained model as a fitted estimator holds it: by name, without its weights."""

import hashlib
import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._pretrained.cache import EmbeddingCache
from hetmix._pretrained.files import ModelFiles, model_files
from hetmix._pretrained.images import image_digest
from hetmix._pretrained.networks import available_device, network
from hetmix._utils import HetmixError, count, quote, spans, track_visibly

SUGGESTED = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
# A network uses every core, and two threads must not embed the same value.
_EMBED_LOCK = threading.Lock()


@dataclass(frozen=True)
class Pretrained:
    """A reference to a hub model at a `revision`, or to a folder, for cells of one `scale`.

    `settings` is a digest of the pooling and the length of texts. Early model files have none.
    """

    name: str
    revision: str
    fingerprint: str
    scale: str
    device: str = "auto"
    batch_size: int = 32
    settings: str = ""

    @classmethod
    def named(
        cls, name: Any, column: str, scale: str, device: Any = "auto", batch_size: int = 32
    ) -> "Pretrained":
        name = os.fspath(name)
        device = str(device)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
            raise HetmixError(
                f"device must be 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps', not {device!r}."
            )
        files = model_files(name)
        if scale not in files.scales:
            raise HetmixError(
                f"Column {quote(column)} is on the scale {scale}, which the model {quote(name)} "
                f"does not read. Name another, such as {SUGGESTED[scale]}."
            )
        if device not in ("auto", "cpu") and available_device(device) is None:
            raise HetmixError(f"device is {device!r}, but torch finds none. Use 'auto' or 'cpu'.")
        place = name.partition("@")[0] if files.revision else str(files.folder)
        identity = (place, files.revision, files.fingerprint)
        return cls(*identity, scale, device, int(batch_size), files.settings_digest)

    @staticmethod
    def scales_of(name: Any) -> tuple[str, ...]:
        return model_files(os.fspath(name)).scales

    def embed(self, cells: Sequence[str]) -> Any:
        """A unit vector for each text or image path. `cells` must not be empty."""
        keys = [image_digest(c) if self.scale == "image" else _text_digest(c) for c in cells]
        with _EMBED_LOCK:
            files = self._files()
            cache = EmbeddingCache(f"{self.scale}-{files.digest[:32]}")
            by_key = cache.find(list(set(keys)))
            new = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in by_key}
            # Sorting by length minimises the padding in each batch.
            order = sorted(new, key=lambda key: (-len(new[key]), key))
            batches = [order[span] for span in spans(len(order), self.batch_size)]
            title = f"Embedding {count(len(order), self.scale)}"
            for batch in track_visibly(batches, title) if batches else ():
                run = network(self.name, files, files.digest, self.scale, self.device)
                vectors = run([new[key] for key in batch]).astype("<f4")
                fresh = dict(zip(batch, map(np.ndarray.tobytes, vectors), strict=True))
                cache.add(fresh.items())
                by_key |= fresh
        content = b"".join(by_key[key] for key in keys)
        return np.frombuffer(content, "<f4").reshape(len(keys), -1)

    def _files(self) -> ModelFiles:
        files = model_files(self.name, self.revision)
        has_same_weights = files.fingerprint == self.fingerprint
        if not has_same_weights or self.settings not in ("", files.settings_digest):
            raise HetmixError(
                f"The pretrained model {self.name} has other weights or settings than it had in "
                "fitting, so its embeddings would mean something else. Put the earlier files "
                "back, or fit again."
            )
        return files


def _text_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
