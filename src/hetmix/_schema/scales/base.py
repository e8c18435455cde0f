"""The interface of a scale. A new one derives from `Levels`, `Numbers` or `Items`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from hetmix._parse import Labels, RawColumn
from hetmix._utils import FloatVector, Level


class Scale(ABC):
    """A scale of measurement. `name` is its key in a schema.

    `converts_to` is what the file reader makes of its text: a "number", a "date", a "label" with
    stray spellings joined, or None for the text as written, which `read` then gets.
    """

    name: ClassVar[str]
    converts_to: ClassVar[str | None] = None

    has_levels: ClassVar[bool] = False
    has_numbers: ClassVar[bool] = False
    has_items: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False
    is_date: ClassVar[bool] = False

    @abstractmethod
    def read(
        self, raw: RawColumn, missing: Sequence[Level], format: str | None
    ) -> Labels | FloatVector:
        """The cells, without the `missing` codes. `raw.error` names one that does not fit."""

    def recognise(self, values: Sequence[str]) -> str | None:
        """Why a column with these distinct texts is on this scale, if it is.

        The texts are trimmed, and none is a word for a missing value. Inference asks before it
        tries its own rules. The reason goes into shared reports, so it quotes no cell.
        """
        return None


class Levels(Scale):
    """Labels that repeat. A table holds their codes, and a model knows each one."""

    has_levels = True

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> Labels:
        return raw.labels(missing)


class Numbers(Scale):
    """Values on a line. A table holds floats, with NaN for a missing one.

    A scale with a notation of its own defines `parse(text)`, which gives NaN for text that is not
    `what` it takes.
    """

    has_numbers = is_ordered = True
    parse: Callable[[str], float] | None = None
    what: ClassVar[str] = "a value of its scale"

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> FloatVector:
        if self.parse is None:
            return raw.numbers(missing, format)
        parse = self.parse
        return raw.parsed(missing, lambda cells: [parse(str(c).strip()) for c in cells], self.what)


class Items(Scale):
    """Cells that seldom repeat. No model keeps them or compares them, but its block reads them."""

    has_items = True

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> Labels:
        return raw.labels(missing)
