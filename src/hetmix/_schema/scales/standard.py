"""Stevens's four scales, free text and dates."""

from collections.abc import Sequence

from hetmix._parse import RawColumn
from hetmix._schema.scales.base import Items, Levels, Numbers
from hetmix._utils import FloatVector, Level


class Nominal(Levels):
    name, converts_to = "nominal", "label"


class Ordinal(Levels):
    name, converts_to, is_ordered = "ordinal", "label", True


class Interval(Numbers):
    name, converts_to = "interval", "number"


class Ratio(Numbers):
    name, converts_to = "ratio", "number"


class Text(Items):
    name = "text"


class Datetime(Numbers):
    """Seconds since 1970."""

    name, converts_to, is_date = "datetime", "date", True

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> FloatVector:
        return raw.dates(missing, format)
