"""One encoder for a whole table."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import clone

from hetmix._parse import Frame
from hetmix._schema import QUANTITIES, Schema, held_out, members, scales_of
from hetmix._space import Code, vector_owners
from hetmix._stream import Stream, head_of
from hetmix._table import Column, Layout, TrainingData
from hetmix._utils import HetmixError, has_open_seed, quote, suggest
from hetmix.encode._base import Encoder, FitInputs, Invertible, Shares
from hetmix.encode._formulas import LinearCode, Standard
from hetmix.encode._pretrained import PretrainedEncoder, open_scales
from hetmix.encode._target.encoder import TakesGroups

# Each parameter that chooses an encoder, and the scales that it applies to.
_KINDS = {
    "nominal": ("nominal",),
    "ordinal": ("ordinal",),
    "numeric": QUANTITIES,
    "text": ("text",),
    "image": ("image",),
    "datetime": ("datetime",),
}
_KIND_OF = {scale: kind for kind, scales in _KINDS.items() for scale in scales}


class _Unchanged(Encoder):
    _scales = _KINDS["numeric"]

    def _code(self, column: Column, training: FitInputs) -> Code:
        return LinearCode(column.name, ("",), Standard())


_UNCHANGED = _Unchanged()


class TableEncoder(TakesGroups, Invertible):
    """Encode a whole table, with a code for each scale, and overrides by scale or by column.

    ======== ==============================================================
    nominal  one-hot; beyond 64 levels, the rarest are pooled
    ordinal  ranks from 1
    numeric  z-scores
    text     16 components: of words for prose, else as from `TextEncoder`
    image    16 components of the embedding, if the schema names a model
    tags     an indicator for each
    datetime the time and wrapped calendar parts, as from `DatetimeEncoder`
    a vector up to 32 principal components, in [0, 1]
    ======== ==============================================================

    Without a schema every column is encoded. `schema="infer"` leaves out identifiers.

    Parameters
    ----------
    columns : dict of str to choice, optional
        A choice for some columns or vectors, by name. A column is read on the scale that its
        encoder needs.
    nominal, ordinal, numeric, text, image, datetime : choice, default "auto"
        A choice is an encoder of this module, "auto" for the code above, "drop" or, for numbers,
        "passthrough".
    handle_unknown, handle_missing
        As for `OneHotEncoder`. They govern the codes above, and "error" governs every column.
    sparse_output : bool, default False
        Return a SciPy sparse matrix in place of a dense array.
    random_state : int, default 0
        For the encoders inside whose own is None or 0.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    blocks_ : dict of str to slice
        Where each input column, or vector, lies in the output.

    See Also
    --------
    OccurrenceEncoder : Every column in [0, 1], as hetmix's own models read it.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetmix.encode import CountEncoder
    >>> table = pd.DataFrame({"sex": ["f", "m"], "kg": [60, 80], "ward": [7, 7]})
    >>> encoder = TableEncoder({"ward": CountEncoder()}).set_output(transform="pandas")
    >>> encoder.fit_transform(table)
       sex=f  sex=m   kg  ward_count
    0    1.0    0.0 -1.0         2.0
    1    0.0    1.0  1.0         2.0
    """

    _reads_by_type = False

    def __init__(
        self,
        columns: Mapping[str, Any] | None = None,
        *,
        nominal: Any = "auto",
        ordinal: Any = "auto",
        numeric: Any = "auto",
        text: Any = "auto",
        image: Any = "auto",
        datetime: Any = "auto",
        handle_unknown: str = "auto",
        handle_missing: str = "auto",
        sparse_output: bool = False,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.columns = columns
        self.nominal = nominal
        self.ordinal = ordinal
        self.numeric = numeric
        self.text = text
        self.image = image
        self.datetime = datetime
        self.handle_unknown = handle_unknown
        self.handle_missing = handle_missing
        self.sparse_output = sparse_output
        self.random_state = random_state
        self.schema = schema

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.columns, Mapping | None):
            raise HetmixError(
                'columns must map names to encoders, as {"city": TargetEncoder()} does.'
            )
        for name, choice in (self.columns or {}).items():
            encoder = _checked(f"Column {quote(name)}", choice)
            if encoder is not None and getattr(encoder, "schema", None) is not None:
                raise HetmixError("Give the schema to TableEncoder, not to an encoder inside it.")
        for kind, scales in _KINDS.items():
            encoder = _checked(kind, getattr(self, kind))
            if encoder is not None and scales[0] not in encoder._scales:
                raise HetmixError(
                    f"{kind} cannot be {getattr(self, kind)!r}, which is for "
                    f"{' or '.join(encoder._scales)} columns."
                )

    def _schema_for(self, frames: Stream[Frame]) -> Schema:
        """The schema with the pretrained models chosen here. Without one, images are ignored."""
        schema = super()._schema_for(frames)
        given = self.columns or {}
        if not any(isinstance(c, PretrainedEncoder) for c in (self.image, *given.values())):
            return schema
        head = head_of(frames, ())
        for name, scale in open_scales(head, schema).items():
            choice = given.get(name, self.image if scale == "image" else None)
            if isinstance(choice, PretrainedEncoder):
                is_declared = name in (*schema.text, *schema.image)
                scale = scale if is_declared else choice._scale_for(head[name])
                schema = choice._for_columns(schema, {name: scale})
        return schema

    def _named(self, names: Sequence[str], schema: Schema) -> dict[str, Any]:
        """The choices by column. A vector's goes to each of its members."""
        unused = held_out(schema)
        given = dict(self.columns or {})
        chosen = {
            name: given[vector]
            for vector, listed in schema.vectors.items()
            for name in members(listed, names)
            if vector in given and name not in unused
        }
        for name, choice in given.items():
            if name not in names and name not in schema.vectors:
                hint = suggest(name, [*names, *schema.vectors])
                raise HetmixError(f"columns names {quote(name)}, which is not a column. {hint}")
            if name in unused and choice != "drop":
                raise HetmixError(
                    f"columns names {quote(name)}, which the schema keeps out of the features. "
                    "Give it a scale there."
                )
        return chosen | {n: choice for n, choice in given.items() if n in names and n not in unused}

    def _rescaled(self, head: Frame, schema: Schema) -> dict[str, str]:
        declared = scales_of(schema)
        scales = {}
        for name, choice in self._named(head.names, schema).items():
            encoder = _checked(name, choice)
            if choice == "drop":
                scales[name] = "ignore"
            elif encoder is not None:
                known = declared.get(name) or ("ordinal" if head[name].kind == "ordered" else None)
                if known not in encoder._scales:
                    scales[name] = encoder._scale_for(head[name])
        return scales

    def _choices(self, layout: Layout) -> dict[str, Any]:
        named = self._named(layout.names, layout.schema)
        in_vectors = vector_owners(layout)
        by_scale = {
            column.name: getattr(self, _KIND_OF[column.scale])
            for column in layout.columns
            if column.name not in in_vectors and column.scale in _KIND_OF
        }
        return {name: named.get(name, by_scale.get(name, "auto")) for name in layout.features}

    def _kept(self, rows: TrainingData) -> TrainingData:
        kept = [name for name, choice in self._choices(rows.layout).items() if choice != "drop"]
        if not kept:
            raise HetmixError("Every column is dropped. Keep at least one.")
        return rows.select(kept)

    def _share_out(self, layout: Layout) -> Shares:
        choices = self._choices(layout)
        shares = dict[Encoder, list[Column]]()
        for column in layout.columns:
            encoder = _checked(column.name, choices[column.name])
            if encoder is not None:
                shares.setdefault(encoder, []).append(column)
        return [(self._seeded(encoder), columns) for encoder, columns in shares.items()]

    def _seeded(self, encoder: Encoder) -> Encoder:
        if not has_open_seed(encoder):
            return encoder
        return clone(encoder).set_params(random_state=self.random_state)  # type: ignore[no-any-return]


def _checked(place: str, choice: Any) -> Encoder | None:
    """The encoder that a choice stands for, or None for the default code and for "drop"."""
    if isinstance(choice, str) and choice in ("auto", "drop", "passthrough"):
        return _UNCHANGED if choice == "passthrough" else None
    if not isinstance(choice, Encoder) or isinstance(choice, TableEncoder):
        raise HetmixError(
            f'{place} takes "auto", "drop", "passthrough", or an encoder of hetmix.encode for one '
            f"kind of column, such as OneHotEncoder(), not {choice!r:.80}. For any other "
            "transformer, use scikit-learn's ColumnTransformer."
        )
    choice._check()
    return choice
