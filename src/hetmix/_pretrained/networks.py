"""Run a model through transformers, on a batch of texts or of images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from hetmix._pretrained.files import ModelFiles
from hetmix._pretrained.images import open_image
from hetmix._utils import HetmixError

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
_MAX_TOKENS = 512


def available_device(device: str) -> str | None:
    """The device to run on, or None if this computer lacks the one that is asked for."""
    import torch

    n_devices = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if device == "auto":
        return next(kind for kind in n_devices if n_devices[kind])
    kind, _, index = device.partition(":")
    return device if int(index or 0) < n_devices[kind] else None


class EmbeddingNetwork:
    """A loaded model that embeds a batch of cells. A subclass implements `_pooled`."""

    def __init__(self, files: ModelFiles, device: str) -> None:
        import transformers

        config = transformers.AutoConfig.from_pretrained(files.folder, **_LOCAL)
        # A configuration can name an attention kernel, which is code to download.
        config._attn_implementation = None
        model, loaded = transformers.AutoModel.from_pretrained(
            files.folder,
            config=config,
            use_safetensors=True,
            dtype="float32",
            output_loading_info=True,
            **_LOCAL,
        )
        absent = sorted(key for key in loaded["missing_keys"] if "pooler" not in key)
        if absent:
            raise ValueError(f"its file lacks some weights, such as {absent[0]}")
        self.model = model.eval().requires_grad_(False).to(device)

    def __call__(self, cells: Sequence[str]) -> Any:
        """Vectors of length 1, in single precision."""
        vectors = self._pooled(cells).flatten(1).cpu().numpy()
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _pooled(self, cells: Sequence[str]) -> Any:
        raise NotImplementedError


class TextNetwork(EmbeddingNetwork):
    """A text model, mean-pooled unless its settings ask for the first or the last token."""

    def __init__(self, files: ModelFiles, device: str) -> None:
        from transformers import AutoTokenizer

        super().__init__(files, device)
        self._tokenizer = AutoTokenizer.from_pretrained(
            files.folder, padding_side="right", **_LOCAL
        )
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._pooling = files.settings("1_Pooling/config.json")
        config = self.model.config.get_text_config()
        self._length = files.settings("sentence_bert_config.json").get("max_seq_length") or min(
            self._tokenizer.model_max_length,
            getattr(config, "max_position_embeddings", _MAX_TOKENS),
            _MAX_TOKENS,
        )

    def _pooled(self, cells: Sequence[str]) -> Any:
        tokens = self._tokenizer(
            list(cells), padding=True, truncation=True, max_length=self._length, return_tensors="pt"
        ).to(self.model.device)
        if hasattr(self.model, "get_text_features"):
            return self.model.get_text_features(**tokens).pooler_output
        model = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        states = model(**tokens).last_hidden_state
        mask = tokens["attention_mask"]
        mode = self._pooling.get("pooling_mode")
        if mode == "cls" or self._pooling.get("pooling_mode_cls_token"):
            return states[:, 0]
        if mode == "lasttoken" or self._pooling.get("pooling_mode_lasttoken"):
            return states[range(len(cells)), mask.sum(1) - 1]
        return (states * mask[:, :, None]).sum(1)


class ImageNetwork(EmbeddingNetwork):
    """An image model, pooled by its class token or by global average pooling."""

    def __init__(self, files: ModelFiles, device: str) -> None:
        # The package's own name for this class is a stand-in unless torchvision is installed.
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        super().__init__(files, device)
        self._processor = AutoImageProcessor.from_pretrained(files.folder, backend="pil", **_LOCAL)

    def _pooled(self, cells: Sequence[str]) -> Any:
        inputs = self._processor([open_image(path) for path in cells], return_tensors="pt")
        inputs = inputs.to(self.model.device)
        if hasattr(self.model, "get_image_features"):
            return self.model.get_image_features(**inputs).pooler_output
        states = self.model(**inputs).last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        has_class_token = hasattr(getattr(self.model, "embeddings", None), "cls_token")
        return states[:, 0] if has_class_token else states.mean(1)


@lru_cache(maxsize=4)
def network(name: str, files: ModelFiles, digest: str, scale: str, device: str) -> EmbeddingNetwork:
    """The loaded model, cached. `digest` is in the key so that changed files are reloaded."""
    with _quiet():
        try:
            kind = TextNetwork if scale == "text" else ImageNetwork
            return kind(files, available_device(device) or "cpu")
        except Exception as error:  # damaged files fail in any of several libraries
            is_custom = "trust_remote_code" in str(error)
            cause = "it needs code of its own, which is never run" if is_custom else str(error)
            raise HetmixError(
                f"Cannot load the model {name}: {cause.strip().splitlines()[0].rstrip('.')}. "
                "Choose one that transformers itself implements."
            ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    from transformers.utils import logging

    level = logging.get_verbosity()
    has_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
