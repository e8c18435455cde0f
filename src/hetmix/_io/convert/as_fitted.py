"""Read a new file with the column names and levels of a model's training table."""

from collections.abc import Sequence
from dataclasses import replace

from hetmix._io.options import Options
from hetmix._schema import Schema, with_scales
from hetmix._table import Layout
from hetmix._utils import listing, respelled


def options_as_fitted(options: Options, layout: Layout) -> Options:
    """The options, set to expect no header if the model's training file had none."""
    is_numbered = layout.names == tuple(f"column_{index + 1}" for index in range(len(layout.names)))
    return replace(options, header=0) if is_numbered and options.header is None else options


def names_as_fitted(names: Sequence[str], layout: Layout) -> tuple[list[str], list[str]]:
    """The names as the model spells them, and a note if any differs."""
    renamed = respelled(names, set(layout.names))
    note = f"The columns {listing(renamed)} are taken for the model's {listing(renamed.values())}."
    return [renamed.get(name, name) for name in names], [note] if renamed else []


def schema_as_fitted(layout: Layout) -> Schema:
    """A model's schema with all its levels, so that new rows are read like the training rows."""
    levels = {column.name: column.levels for column in layout.columns if column.has_levels}
    return with_scales(layout.schema, {}, levels)
