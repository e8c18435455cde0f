"""Several labels in one cell."""

from collections.abc import Sequence

from hetmix._parse import Labels, RawColumn, are_tags
from hetmix._schema.scales.base import Items
from hetmix._utils import Level


class Tags(Items):
    """Several labels in a cell. A table holds the cells as written, and the block splits them."""

    name = "tags"

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> Labels:
        labels = raw.joined_lists().labels(missing)
        return labels.without([not str(value).strip(" ") for value in labels.values])

    def recognise(self, values: Sequence[str]) -> str | None:
        return "several labels in a cell" if are_tags(values) else None
