"""Leave out, before anything is fitted, the columns that follow from the target or the arm."""

import os
from contextlib import suppress
from typing import Any

import pandas as pd

from hetmix import _checks
from hetmix._analysis.job import described_table, labelled_study
from hetmix._checks import Finding, learnable_rows, unbalanced_columns
from hetmix._io import read_table
from hetmix._parse import Frame, as_frame
from hetmix._report import in_words
from hetmix._schema import (
    Schema,
    as_schema,
    follow_up_times,
    held_out,
    left_out,
    members,
    scales_of,
    with_scales,
)
from hetmix._table import Study, Table, read_arms
from hetmix._utils import HetmixError, quote, sampled_positions, warn

# A leak shows as clearly in this many rows as in all.
_MAX_ROWS = 20_000


def find_leaks(data: Any, target: str | None = None, *, schema: Any = None) -> pd.DataFrame:
    """The columns that give the target away, which `analyze` and `hetmix train` leave out.

    A leak restates the target, is filled in or above zero for one outcome only, is a term of a
    formula for the target, is the time of follow-up that the target ends, or is a date whose
    distance from another gives the target away. A column that was recorded afterwards and is
    merely a strong predictor cannot be told from an honest one.

    Parameters
    ----------
    data : table or path
        A pandas, polars or Arrow table, or a file for `read_table`.
    target : str, optional
        The column to predict, by default the schema's.
    schema : Schema, dict or path, optional
        Columns that it does not name are inferred. Those under `keep` are not checked.

    Returns
    -------
    DataFrame
        By column: the `kind` of leak, and the `reason` in words.

    See Also
    --------
    analyze : Leaves these columns out, and says so.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> net, age = np.random.default_rng(0).uniform(20, 90, size=(2, 100))
    >>> table = pd.DataFrame({"net": net, "gross": 1.2 * net, "age": age})
    >>> find_leaks(table, "net")["reason"].to_dict()
    {'gross': 'it restates "net"'}
    """
    given = as_schema(schema)
    frame = as_frame(
        read_table(data, schema=given) if isinstance(data, str | os.PathLike) else data
    )
    inferred = Schema.infer(frame, target=target, schema=given)
    if inferred.target is None:
        raise HetmixError("Name the column to predict with target, or in the schema.")
    frame = _sampled(frame)
    leaks = _leaks(frame, inferred, described_table(frame, inferred))
    lines = [(leak.columns[0], leak.code, in_words(leak, inferred)) for leak in leaks]
    return pd.DataFrame(lines, columns=["column", "kind", "reason"]).set_index("column")


def screened(frame: Frame, schema: Schema) -> Schema:
    """The schema with leaks under `ignore`, and what the arm has moved under `post_treatment`."""
    if schema.target is None and schema.treatment is None:
        return schema
    frame = _sampled(frame)
    table = described_table(frame, schema)
    leaks = {leak.columns[0]: leak for leak in _leaks(frame, schema, table)}
    others = [name for name in _unsettled(table, schema) if name not in leaks]
    moved = _moved_by_treatment(table, schema, others)
    if moved:
        warn(in_words(Finding("unbalanced arms", tuple(moved)), schema))

    reasons = dict(schema.reasons)
    for name, leak in leaks.items():
        reasons[name] = in_words(leak, schema) + " (--keep brings it back)"
    reasons |= dict.fromkeys(moved, in_words(Finding("moved by treatment"), schema))
    uses = dict.fromkeys(leaks, "ignore") | dict.fromkeys(moved, "post_treatment")
    schema = with_scales(schema, uses, reasons=reasons)
    if leaks and not scales_of(schema).keys() - held_out(schema):
        why = "; ".join(f"{quote(name)}: {reason}" for name, reason in left_out(schema).items())
        raise HetmixError(f"No column is left to work on. {why}.")
    return schema


def _sampled(frame: Frame) -> Frame:
    n_rows = frame.n_whole_rows
    if n_rows <= _MAX_ROWS and n_rows == frame.n_rows:
        return frame
    return frame.take(sampled_positions(n_rows, _MAX_ROWS, 0))


def _unsettled(table: Table, schema: Schema) -> list[str]:
    """The columns that the user has given no role, and that a check may therefore leave out."""
    settled = {schema.target, schema.treatment, schema.group, schema.time, schema.visit}
    settled.update(schema.keep, schema.baseline, schema.describe, schema.subgroups)
    for listed in schema.vectors.values():
        settled.update(members(listed, list(table.data)))
    return [column.name for column in table.columns if column.name not in settled]


def _leaks(frame: Frame, schema: Schema, table: Table) -> list[Finding]:
    if schema.target is None:
        return []
    names = _unsettled(table, schema)
    # A settled date may still be the other end of a gap.
    dates = [column.name for column in table.columns if column.is_date]
    study = learnable_rows(labelled_study(Study(table.select(names + dates)), frame, schema)[0])[0]
    findings = [] if study is None else _checks.find_leaks(study)
    leaks = {leak.columns[0]: leak for leak in findings if leak.columns[0] in names}
    for name in follow_up_times(frame, schema):
        if name in names:
            leaks[name] = Finding("time of follow-up", (name,))
    return list(leaks.values())


def _moved_by_treatment(table: Table, schema: Schema, names: list[str]) -> list[str]:
    if schema.treatment is not None and not schema.observational:
        with suppress(HetmixError):  # the treatment's own stage says what is wrong with the arms
            return unbalanced_columns(Study(table.select(names), arms=read_arms(table, schema)))
    return []
