"""Text and images as a pretrained model's embedding."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from hetmix._parse import Frame, RawColumn
from hetmix._pretrained import Pretrained
from hetmix._schema import Schema, missing_of, roles_of, scale_for_model, scales_of, with_scales
from hetmix._space import Code, EmbeddingAxes
from hetmix._stream import Stream, head_of
from hetmix._table import Column, Layout
from hetmix._utils import HetmixError, check_int, quote, warn
from hetmix.encode._base import Encoder, FitInputs, Shares
from hetmix.encode._defaults import text_code
from hetmix.encode._numbers import some_texts


class PretrainedEncoder(Encoder):
    """Encode text or images by a pretrained model, which knows what they mean or show.

    Each distinct value is embedded once, in batches, and kept on disk by its content and the
    model's, so that other folds and later runs find it there. No code from the model's
    repository is run. It needs ``pip install "hetmix[pretrained]"``.

    A model of text reads the strings, and a model of images the columns of paths, unless the
    schema says otherwise. Other columns get the default code of `TableEncoder`.

    Parameters
    ----------
    model : str or path
        A name on Hugging Face, which may end in ``@`` and a revision, or a folder. Small, good
        choices are ``"sentence-transformers/all-MiniLM-L6-v2"`` for English text and
        ``"facebook/dinov2-small"`` for images.
    n_components : int, optional
        Give so many principal components. By default, the whole embedding, of length 1.
    batch_size : int, default 32
        How many values go through the model at once.
    device : str, default "auto"
        "cpu", "cuda", "cuda:N" or "mps". "auto" takes a GPU if there is one.
    handle_missing, schema
        As for `OneHotEncoder`.

    Attributes
    ----------
    blocks_ : dict of str to slice
    revision_ : str
        The hub's commit, or "" for a folder. `transform` refuses other weights than `fit` had.

    See Also
    --------
    TextEncoder : Needs no download.
    hetmix.Schema : Its `models` give such a column to any estimator.

    Examples
    --------
    >>> encoder = PretrainedEncoder("sentence-transformers/all-MiniLM-L6-v2")
    >>> notes = [["heart attack"], ["myocardial infarction"], ["broken ankle"]]
    >>> codes = encoder.fit_transform(notes)  # doctest: +SKIP
    >>> bool(codes[0] @ codes[1] > codes[0] @ codes[2])  # doctest: +SKIP
    True
    """

    _scales = ("text", "image")

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        n_components: int | None = None,
        batch_size: int = 32,
        device: str = "auto",
        handle_missing: str = "auto",
        schema: Any = None,
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.batch_size = batch_size
        self.device = device
        self.handle_missing = handle_missing
        self.schema = schema

    @property
    def revision_(self) -> str:
        check_is_fitted(self)
        readers = (getattr(code, "reader", None) for code in self._fitted)
        embeddings = (r for r in readers if isinstance(r, EmbeddingAxes))
        return next((r.model.revision for r in embeddings), "")

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.model, str | os.PathLike) or not os.fspath(self.model):
            raise HetmixError(f"model must be a name or a folder, not {self.model!r:.80}.")
        if self.n_components is not None:
            check_int("n_components", self.n_components, 1)
        check_int("batch_size", self.batch_size, 1)

    def _scale_for(self, raw: RawColumn) -> str:
        scales = Pretrained.scales_of(self.model)
        return scales[0] if len(scales) == 1 else scale_for_model(raw)

    def _schema_for(self, frames: Stream[Frame]) -> Schema:
        schema = super()._schema_for(frames)
        scales = Pretrained.scales_of(self.model)
        candidates = open_scales(head_of(frames, ()), schema)
        return self._for_columns(schema, {n: s for n, s in candidates.items() if s in scales})

    def _for_columns(self, schema: Schema, scales: dict[str, str]) -> Schema:
        """The schema in which these columns have these scales, and this model."""
        schema = with_scales(schema, scales)
        return replace(
            schema, models={**schema.models, **dict.fromkeys(scales, os.fspath(self.model))}
        )

    def _share_out(self, layout: Layout) -> Shares:
        scales = Pretrained.scales_of(self.model)
        columns = [column for column in layout.columns if column.scale in scales]
        if not columns:
            warn(
                f"The model {quote(self.model)} reads {' or '.join(scales) or 'no text or image'}, "
                "and the table has no such column. Every column gets its default code instead."
            )
        return [(self, columns)] if columns else []

    def _codes(self, columns: Sequence[Column], training: FitInputs) -> list[Code]:
        codes: list[Code] = []
        for column in columns:
            name = column.name
            model = Pretrained.named(self.model, name, column.scale, self.device, self.batch_size)
            reader = EmbeddingAxes.fit(name, training, self.n_components, model)
            codes.append(text_code(name, training, reader, self.handle_missing))
        return codes


def open_scales(head: Frame, schema: Schema) -> dict[str, str]:
    """The scale of each column that the schema gives one, or that a pretrained model could read."""
    declared = scales_of(schema)
    roles = roles_of(schema)
    return {
        name: declared.get(name) or scale_for_model(head[name], missing_of(schema, name))
        for name in head.names
        if name not in roles and (name in declared or some_texts(head[name]))
    }
