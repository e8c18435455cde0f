"""One error for the cells of any number of columns that cannot be read."""

from collections.abc import Sequence

from hetmix._utils import HetmixError, count, quote

# The most columns that one message lists.
_MAX_COLUMNS = 100
_PAST_LIMIT = (
    "For values past a detection limit, --limits limit takes the limit itself, and --limits half "
    "takes half of a lower one (in Python: read_table's limits=)."
)


class BadCells(HetmixError):
    """The error for the unreadable cells of one `column`.

    `finding` describes the cells. `way_out` is specific advice, or empty if the usual advice
    applies. `are_past_limit` marks values beyond a detection limit, such as "<0.1".
    """

    column = ""
    finding = ""
    way_out = ""
    are_past_limit = False


def bad_cells(
    column: str, finding: str, way_out: str = "", *, are_past_limit: bool = False
) -> BadCells:
    """Build a `BadCells` error whose message is the finding, followed by the advice."""
    lines = [finding, way_out or _correct("cell", quote(column))]
    if are_past_limit:
        lines.append(_PAST_LIMIT)
    error = BadCells("\n".join(lines))
    error.column = column
    error.finding = finding
    error.way_out = way_out
    error.are_past_limit = are_past_limit
    return error


def raise_together(errors: Sequence[BadCells]) -> None:
    """Raise the errors of several columns as one. Do nothing if there are none."""
    if len(errors) == 1:
        raise errors[0]
    if not errors:
        return
    lines = [f"{count(len(errors), 'column')} cannot be read."]
    lines += [f"- {e.finding} {e.way_out}".rstrip() for e in errors[:_MAX_COLUMNS]]
    if len(errors) > _MAX_COLUMNS:
        lines.append(f"- And {count(len(errors) - _MAX_COLUMNS, 'more column')}.")
    if not all(error.way_out for error in errors):
        lines.append(_correct("cells", "COL"))
    if any(error.are_past_limit for error in errors):
        lines.append(_PAST_LIMIT)
    raise HetmixError("\n".join(lines))


def _correct(what: str, column: str) -> str:
    return (
        f"Correct the {what}, or pass --nominal {column}, --missing or --format (in a schema: "
        "nominal, missing, formats)."
    )
