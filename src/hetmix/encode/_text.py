"""Free text as a few numbers."""

from typing import Any

from hetmix._parse import RawColumn
from hetmix._space import NGRAM_RANGE, Code, TextAxes
from hetmix._table import Column
from hetmix._utils import HetmixError, check_int
from hetmix.encode._base import Encoder, FitInputs
from hetmix.encode._defaults import TEXT_COMPONENTS, text_code
from hetmix.encode._numbers import some_texts


class TextEncoder(Encoder):
    """Encode free text by the principal components of its hashed character n-grams.

    Texts that share rare stretches of letters lie close, in any language and despite typing
    errors. It knows nothing of meaning, and downloads nothing. Counts in 32,768 buckets are
    weighted by TF-IDF, and the components come from up to 10,000 training rows.

    Strings are read as text, unless the schema says otherwise. Columns on other scales get the
    default code of `TableEncoder`.

    Parameters
    ----------
    n_components : int, default 16
        The most outputs for a column. n distinct texts give at most n - 1.
    ngram_range : (int, int), default (3, 4)
        The least and the greatest length of an n-gram. In scripts without spaces, such as
        Chinese, the default takes single characters and their pairs.
    handle_missing, schema
        As for `OneHotEncoder`.

    Attributes
    ----------
    blocks_ : dict of str to slice

    See Also
    --------
    PretrainedEncoder : Knows what a text means.

    Examples
    --------
    >>> notes = [["chest pain"], ["pain in the chest"], ["broken ankle"], ["ankle is broken"]]
    >>> encoder = TextEncoder(1).fit(notes)
    >>> known, near, far = encoder.transform([["chest pain"], ["Chest pian"], ["ankle"]])[:, 0]
    >>> bool(abs(known - near) < abs(known - far))
    True
    """

    _scales = ("text",)

    def __init__(
        self,
        n_components: int = TEXT_COMPONENTS,
        *,
        ngram_range: tuple[int, int] = NGRAM_RANGE,
        handle_missing: str = "auto",
        schema: Any = None,
    ) -> None:
        self.n_components = n_components
        self.ngram_range = ngram_range
        self.handle_missing = handle_missing
        self.schema = schema

    def _check(self) -> None:
        super()._check()
        check_int("n_components", self.n_components, 1)
        if not (isinstance(self.ngram_range, list | tuple) and len(self.ngram_range) == 2):
            raise HetmixError(f"ngram_range must be two lengths, not {self.ngram_range!r}.")
        check_int("The start of ngram_range", self.ngram_range[0], 1)
        check_int("The end of ngram_range", self.ngram_range[1], self.ngram_range[0])

    def _claims(self, raw: RawColumn) -> bool:
        return bool(some_texts(raw))

    def _code(self, column: Column, training: FitInputs) -> Code:
        lengths = int(self.ngram_range[0]), int(self.ngram_range[1])
        reader = TextAxes.fit(column.name, training, self.n_components, lengths)
        return text_code(column.name, training, reader, self.handle_missing)
