"""Stevens's four scales, free text and dates."""

from collections.abc import Sequence

from hetmix._parse import RawColumn
from hetmix._schema.scales.base import Items, Levels, Numbers
from hetmix._utils import FloatVector, Level


class Nominal(Levels):
    name = "nominal"
    converts_to = "label"


class Ordinal(Levels):
    name = "ordinal"
    converts_to = "label"
    is_ordered = True


class Interval(Numbers):
    name = "interval"
    converts_to = "number"


class Ratio(Numbers):
    name = "ratio"
    converts_to = "number"


class Text(Items):
    name = "text"


class Datetime(Numbers):
    """Seconds since 1970."""

    name = "datetime"
    converts_to = "date"
    is_date = True

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> FloatVector:
        return raw.dates(missing, format)
