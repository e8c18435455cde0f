"""`hetmix encode`."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Out, Save, Seed
from hetmix._cli.results import run_unsupervised, say_written
from hetmix._cli.scheduler import Scheduler
from hetmix._cli.source import Source, takes_source
from hetmix._utils import HetmixError, count, quote, suggest, warn

if TYPE_CHECKING:
    from hetmix._schema import Schema


class _Method(NamedTuple):
    """A class of `hetmix.encode`, or a word of `TableEncoder`'s, and the kinds that it is for.

    It takes its second kind only if no other method does.
    """

    encoder: str
    kinds: tuple[str, ...]
    settings: dict[str, Any] | None = None
    needs_target: bool = False


_LEVELS = ("nominal", "ordinal")
_NUMBERS = ("numeric",)
_METHODS = {
    "auto": _Method("auto", ()),
    "one-hot": _Method("OneHotEncoder", _LEVELS),
    "dummy": _Method("DummyEncoder", _LEVELS),
    "simple": _Method("SimpleEncoder", _LEVELS),
    "binary": _Method("BinaryEncoder", _LEVELS),
    "count": _Method("CountEncoder", _LEVELS),
    "hashing": _Method("HashingEncoder", _LEVELS),
    "target": _Method("TargetEncoder", _LEVELS, needs_target=True),
    "ordered-target": _Method("TargetEncoder", _LEVELS, {"method": "ordered"}, True),
    "ordinal": _Method("OrdinalEncoder", ("ordinal", "nominal")),
    "rank-hot": _Method("RankHotEncoder", ("ordinal",)),
    "gray": _Method("GrayEncoder", ("ordinal",)),
    "passthrough": _Method("passthrough", _NUMBERS),
    "bins": _Method("BinEncoder", _NUMBERS),
    "uniform-bins": _Method("BinEncoder", _NUMBERS, {"strategy": "uniform"}),
    "tree-bins": _Method("BinEncoder", _NUMBERS, {"strategy": "tree"}, True),
    "piecewise-linear": _Method("PiecewiseLinearEncoder", _NUMBERS),
    "one-blob": _Method("OneBlobEncoder", _NUMBERS),
    "periodic": _Method("PeriodicEncoder", _NUMBERS),
    "text": _Method("TextEncoder", ("text",)),
    "datetime": _Method("DatetimeEncoder", ("datetime",)),
    "calendar": _Method(
        "DatetimeEncoder",
        ("datetime",),
        {"parts": ["year", "month", "day", "weekday", "hour"], "periodic": False},
    ),
    "occurrence": _Method("OccurrenceEncoder", ()),
}
_HELP = (
    "A code for the columns that it suits, or `COL=M` for one column. Repeat it for several. "
    "Labels: one-hot, dummy, simple, binary, base-N (as base-4), count, hashing, target, "
    "ordered-target, ordinal. Ranks: rank-hot, gray. Numbers: passthrough, bins, uniform-bins, "
    "tree-bins, piecewise-linear, one-blob, periodic. Others: text, datetime, calendar. "
    "The whole table: occurrence."
)


@takes_source
def encode(
    source: Source,
    out: Out,
    method: Annotated[list[str] | None, typer.Option(metavar="M", help=_HELP)] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The outcome: left out, and used by the target methods."),
    ] = None,
    save: Save = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Turn every column into numbers.

    By default labels become one-hot, ranks 1, 2, ..., numbers z-scores, dates calendar parts and
    free text a few components. `target` and `ordered-target` code each row without its outcome.

    Example: `hetmix encode visits.csv -o coded.csv --method ward=target --target died`
    """
    chosen = [_parsed(text) for text in method or ()]
    from hetmix._io import check_table_ending

    if any(option is _METHODS["occurrence"] for _, option in chosen):
        if len(chosen) > 1 or chosen[0][0] is not None:
            raise HetmixError("--method occurrence is for the whole table. Give it alone.")
        run_unsupervised(lambda: _built(chosen[0][1]), source, target, seed, out, save, scheduler)
        return
    check_table_ending(out)
    outputs = source.outputs(out, save)
    may_batch = all(option is not _METHODS["ordered-target"] for _, option in chosen)
    with source.inferred(target, scheduler, may_batch=may_batch) as (table, schema):
        from hetmix._analysis import encode_and_write, fit_and_write
        from hetmix.encode import TableEncoder

        columns = {name: _built(option) for name, option in chosen if name is not None}
        by_kind = _by_kind([option for name, option in chosen if name is None], schema)
        model = TableEncoder(columns or None, **by_kind, random_state=seed, schema=schema)
        if any(option.needs_target for _, option in chosen):
            n_rows, n_left_out = encode_and_write(model, table, outputs)
            if n_left_out:
                say(f"Left {count(n_left_out, 'row')} without a target out of the fit.")
        else:
            n_rows = fit_and_write(model, table, outputs)
    say_written(n_rows, outputs)


def _parsed(text: str) -> tuple[str | None, _Method]:
    column, equals, name = text.rpartition("=")
    key = re.sub("[-_ ]", "", name.casefold())
    method = {known.replace("-", ""): option for known, option in _METHODS.items()}.get(key)
    if base := re.fullmatch("base([0-9]{1,9})", key):
        method = _Method("BaseNEncoder", _LEVELS, {"base": int(base[1])})
    if method is None:
        raise HetmixError(f"There is no method {quote(name)}. {suggest(name, _METHODS)}")
    return column if equals else None, method


def _built(option: _Method) -> Any:
    from hetmix import encode as encoders

    if option.encoder not in encoders.__all__:
        return option.encoder
    return getattr(encoders, option.encoder)(**option.settings or {})


def _by_kind(options: Sequence[_Method], schema: "Schema") -> dict[str, Any]:
    from hetmix._schema import QUANTITIES, held_out, scales_of

    unused = held_out(schema)
    scales = {scale for name, scale in scales_of(schema).items() if name not in unused}
    present = {"numeric" if scale in QUANTITIES else scale for scale in scales}
    first: dict[str, _Method] = {}
    for option in (option for option in options if option.kinds):
        if first.setdefault(option.kinds[0], option) != option:
            raise HetmixError(
                f"Two methods are for the {option.kinds[0]} columns. Keep one, or name a column "
                "with --method COL=M."
            )
        if not present & {*option.kinds}:
            warn(
                f"The table has no {' or '.join(option.kinds)} column, so a --method does nothing."
            )
    second = {kind: option for option in first.values() for kind in option.kinds[1:]}
    return {kind: _built(option) for kind, option in (second | first).items()}
