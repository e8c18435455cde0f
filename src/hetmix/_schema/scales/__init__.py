"""The scales. Each is a key of the schema, and says how its columns are read and what they hold."""

from hetmix._schema.scales.base import Scale as Scale
from hetmix._schema.scales.image import Image
from hetmix._schema.scales.standard import Datetime, Interval, Nominal, Ordinal, Ratio, Text
from hetmix._schema.scales.tags import Tags as Tags

SCALES: dict[str, Scale] = {
    scale.name: scale
    for scale in (Nominal(), Ordinal(), Interval(), Ratio(), Text(), Datetime(), Image(), Tags())
}
# The scales of numbers that are not dates.
QUANTITIES = tuple(name for name, s in SCALES.items() if s.has_numbers and not s.is_date)
