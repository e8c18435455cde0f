"""Complete a schema from a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from hetmix._parse import (
    BadCells,
    Frame,
    Labels,
    as_frame,
    check_not_empty,
    match_levels,
    raise_together,
)
from hetmix._schema.by_values import Guess, read_scale
from hetmix._schema.column_codes import (
    ask_about_codes,
    codes_in_file,
    codes_in_frame,
    note_on_codes,
    note_on_doubt,
)
from hetmix._schema.follow_up import read_times
from hetmix._schema.follow_up_checks import check_follow_up, with_competing_left_out
from hetmix._schema.groups import find_group
from hetmix._schema.guess import guess_scale
from hetmix._schema.keys import ROLES
from hetmix._schema.label_codes import with_label_codes
from hetmix._schema.queries import (
    format_of,
    held_out,
    left_out_by_reason,
    levels_of,
    members,
    missing_of,
    read_column,
    roles_of,
    scales_of,
    target_scale,
    with_guessed,
    with_scales,
)
from hetmix._schema.rates import check_rates, task_with_exposure
from hetmix._schema.scales import SCALES
from hetmix._schema.scales.image import needs_model, scale_for_model
from hetmix._schema.survey_weights import check_frequencies, with_survey_weights
from hetmix._schema.validate_schema import check_columns, check_levels, ordinal_order
from hetmix._stream import Stream, Whole, head_of
from hetmix._utils import UNSEEN, HetmixError, Level, check_width, count, listing, note, quote

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_GIVEN_A_MODEL = "given a model"
_ROLE_REASONS = {
    "id": "given as the identifier",
    "group": "given as the group",
    "weight": "given as the row weights",
    "event": "given as the event that ends the target's time",
    "entry": "given as the start of follow-up",
    "exposure": "given as the exposure",
    "ignore": "given as ignored",
    "post_treatment": "given as measured after treatment",
}
# What a role that the user gave does, by its reason.
_ROLE_SENTENCES = {
    _ROLE_REASONS["id"]: "{} names the rows, and is no feature.",
    _ROLE_REASONS["group"]: "The group is {}: rows that share it are not taken as independent.",
    _ROLE_REASONS["weight"]: "Each row counts as much as its {} says.",
    _ROLE_REASONS["exposure"]: "The target is taken as a rate for each unit of {}.",
    _ROLE_REASONS["ignore"]: "Left out {}, as asked.",
    _ROLE_REASONS["post_treatment"]: "Left out {}, as measured after the treatment.",
}


def infer_schema(data: Any, given: Schema, target: Any) -> Schema:
    """Keep what is given, check it against the data, and guess the rest."""
    schema, doubtful = infer_with_doubts(data, given, target)
    ask_about_codes({name: codes for name, codes in doubtful.items() if name == schema.target})
    for name, codes in doubtful.items():
        note(note_on_doubt(name, codes))
    return schema


def infer_with_doubts(
    data: Any, given: Schema, target: Any
) -> tuple[Schema, dict[str, Sequence[Level]]]:
    """The complete schema, and the doubtful codes, for a caller that asks about them itself."""
    frame = as_frame(data)
    check_not_empty(frame)
    check_width(len(frame.names), frame.title)
    if isinstance(target, Integral):
        target = f"x{target}"  # as the columns of an array are called
    if not isinstance(target, str | None):
        raise HetmixError(
            f"target takes the name of one column, not a {type(target).__name__}. Put the outcome "
            "in the table, and pass its name."
        )
    if target is not None and target != given.target:
        frame.require(target, " to use as the target")
        given = _retargeted(given, target)
    check_columns(given, frame)
    given = with_competing_left_out(frame, given)
    for name, declared in frame.origin.get("scales", {}).items():
        is_free = (
            name in frame
            and declared == "weight"
            and name not in scales_of(given) | roles_of(given)
        )
        if is_free and given.weight is None:
            given = replace(given, weight=name)
    if given.event is not None and given.task is None:
        given = replace(given, task="survival")

    given = with_guessed(given, codes_in_file(frame, given), frame.names)
    if given.exposure is not None and given.target is not None and given.task is None:
        given = replace(given, task=task_with_exposure(frame, given))
    given = with_label_codes(frame, given, held_out(given) - {given.target, given.event})
    in_vectors = {n for columns in given.vectors.values() for n in members(columns, frame.names)}
    declared = scales_of(given)
    roles = roles_of(given)
    unused = {
        name: given.reasons.get(name, _ROLE_REASONS.get(roles[name], _ROLE_REASONS["ignore"]))
        for name in frame.names
        if name not in declared and (roles.get(name) in _ROLE_REASONS or name in given.ignore)
    }
    judged = [n for n in frame.names if n not in unused and (n in declared or n not in in_vectors)]
    given, judged_guesses, doubtful = _guesses_without_codes(frame, given, judged)
    guesses = {}
    reasons = {}
    identifier = given.id
    for name in frame.names:
        if name in unused:
            reasons[name] = unused[name]
            continue
        guess = judged_guesses.get(name)
        if guess is None:
            guess = replace(_confirmed(frame, given, name, "interval"), reason="part of a vector")
        if guess.scale == "id":
            if identifier is None:
                identifier = name
                reasons[name] = guess.reason
                continue
            guess = replace(guess, scale="ignore")
        if guess.scale == "image":
            reason = _GIVEN_A_MODEL if name in given.models else needs_model(name)
            guess = replace(guess, reason=reason)
        guesses[name] = guess
        reasons[name] = guess.reason

    scales = {name: guess.scale for name, guess in guesses.items()}
    levels = {name: guess.levels for name, guess in guesses.items()}
    formats = _formats(frame, given, guesses)
    schema = with_scales(given, scales, levels, id=identifier, reasons=reasons, formats=formats)
    in_file = {n: text for n, text in frame.origin.get("labels", {}).items() if n in frame}
    if in_file:
        schema = replace(schema, column_labels=in_file | dict(given.column_labels))
    assigned = {*declared, *roles, *in_vectors, *given.keep, *given.baseline, *given.subgroups}
    unassigned = [name for name in guesses if name not in assigned]
    check_frequencies(frame, schema, unassigned)
    schema = with_survey_weights(frame, schema, unassigned)
    if given.group is None:
        assigned.update(schema.describe)
        open_columns = {name: guess for name, guess in guesses.items() if name not in assigned}
        schema = _with_group(frame, schema, open_columns | _unused(frame, given), given.ignore)
    _check_label(frame, schema, "control", schema.treatment)
    _check_label(frame, schema, "positive_class", schema.event or schema.target)
    check_follow_up(frame, schema)
    if schema.target is not None:
        schema = replace(schema, task=_task(frame, schema))
        check_rates(frame, schema)
    return schema, {name: codes for name, codes in doubtful.items() if name in scales_of(schema)}


def inferred_for_fit(frames: Stream[Frame], given: Schema) -> Schema:
    """The schema for `schema="infer"`. A table that is not in memory is judged by its head."""
    schema = infer_schema(head_of(frames, ()), given, None)
    note_left_out(schema)
    if isinstance(frames, Whole):
        return schema
    # Later rows may hold more levels.
    return replace(schema, ordinal={name: levels_of(given, name) for name in schema.ordinal})


def note_left_out(schema: Schema) -> None:
    """Name the columns that reach no model, those with one reason together."""
    for reason, names in left_out_by_reason(schema).items():
        if names != [schema.exposure]:  # it multiplies the predictions, as the user asked
            note(left_out_sentence(schema, names, reason, len(names)))


def left_out_sentence(schema: Schema, names: Sequence[str], reason: str, most: int) -> str:
    """What became of some columns that are no features, of which `most` are named."""
    columns = listing(names, most)
    if reason in _ROLE_SENTENCES:
        return _ROLE_SENTENCES[reason].format(columns)
    what = "The group is" if list(names) == [schema.group] else "Left out"
    each = ". For each" if len(names) > 1 else ""  # a reason is worded for one column
    return f"{what} {columns}{each}: {reason}."


def _guesses_without_codes(
    frame: Frame, given: Schema, names: Sequence[str]
) -> tuple[Schema, dict[str, Guess], dict[str, Sequence[Level]]]:
    """The schema with the certain codes, the guesses without them, and the doubtful codes."""
    declared = scales_of(given)
    roles = roles_of(given)
    guesses = {}
    errors = []
    for name in names:
        try:
            if name in declared:
                guesses[name] = Guess(declared[name], "")
            else:
                guesses[name] = _guessed(frame, given, name, roles.get(name))
        except BadCells as error:
            errors.append(error)
    raise_together(errors)

    codes = codes_in_frame(frame, given, guesses)
    certain = {name: codes[name].certain for name in codes if codes[name].certain}
    given = with_guessed(given, certain, frame.names)
    for name in names:
        if name in certain:
            note(note_on_codes(name, certain[name]))
        if name in declared:
            guesses[name] = _confirmed(frame, given, name, declared[name])
        elif name in certain:
            guesses[name] = _guessed(frame, given, name, roles.get(name))
    return given, guesses, {name: codes[name].doubtful for name in codes if codes[name].doubtful}


def _unused(frame: Frame, given: Schema) -> dict[str, Guess]:
    """Guesses for the columns that are no features, but may still tell which rows go together."""
    guesses = {}
    roles = roles_of(given)
    for name in (name for name in given.ignore if roles[name] == "ignore"):
        with suppress(HetmixError):
            guesses[name] = _guessed(frame, given, name, None)
    if given.id is not None:
        guesses[given.id] = Guess("ignore", "", identifies="person")
    return guesses


def _with_group(
    frame: Frame, schema: Schema, open_columns: Mapping[str, Guess], given_ignore: Sequence[str]
) -> Schema:
    """The schema with its group, if there is one, and with that column's aliases ignored."""
    group = find_group(frame, schema, open_columns)
    if group is None:
        return schema
    aliases = [name for name in group.aliases if name in scales_of(schema)]
    reasons = {**schema.reasons, group.name: group.reason}
    reasons |= dict.fromkeys(aliases, f"another label for each {quote(group.name)}")
    changed = with_scales(schema, dict.fromkeys([group.name, *aliases], "ignore"))
    ignore = [name for name in changed.ignore if name != group.name or name in given_ignore]
    identifier = schema.id or (group.name if group.seldom_repeats else None)
    return replace(changed, group=group.name, id=identifier, ignore=ignore, reasons=reasons)


def _formats(frame: Frame, given: Schema, guesses: Mapping[str, Guess]) -> Any:
    """The given formats, and those that were found, so that a model reads new rows alike."""
    in_file = frame.origin.get("formats", {})
    in_file = {n: in_file[n] for n in guesses if n in in_file and frame[n].kind != "label"}
    scales = {name: SCALES[guess.scale] for name, guess in guesses.items() if guess.scale in SCALES}
    read = [name for name, scale in scales.items() if not scale.has_items]
    detected = {name: guesses[name].format or in_file.get(name) for name in read}
    if all(text_format in (None, format_of(given, name)) for name, text_format in detected.items()):
        return given.formats
    kept = [name for name in read if scales[name].has_numbers]
    formats = {name: format_of(given, name) for name in kept}
    formats |= {name: text_format for name, text_format in detected.items() if text_format}
    return {name: text_format for name, text_format in formats.items() if text_format is not None}


def _retargeted(schema: Schema, target: str) -> Schema:
    """The schema for another target. The old one is an outcome, so it stays out of the features."""
    freed: dict[str, Any] = {
        role: None
        for role in ROLES
        if role not in ("target", "event") and getattr(schema, role) == target
    }
    for key in ("ignore", "post_treatment", "baseline", "subgroups", "describe"):
        freed[key] = [name for name in getattr(schema, key) if name != target]
    reasons = {name: reason for name, reason in schema.reasons.items() if name != target}
    if schema.target is None:
        return replace(schema, target=target, reasons=reasons, **freed)
    reasons[schema.target] = "the schema's own target, so it is not a feature"
    if schema.event is not None and (schema.task == "survival" or schema.event == target):
        reasons[schema.event] = "the event of the schema's own target"
        freed["ignore"] = [name for name in (*freed["ignore"], schema.event) if name != target]
        if schema.entry not in (None, target):
            freed["ignore"].append(schema.entry)
        freed |= dict.fromkeys(("event", "entry", "competing"))
    if schema.exposure not in (None, target):
        reasons[str(schema.exposure)] = "the exposure of the schema's own target"
        freed["ignore"] = list(dict.fromkeys([*freed["ignore"], schema.exposure]))
        freed["exposure"] = None
    changed = replace(schema, target=target, task=None, positive_class=None, **freed)
    return with_scales(changed, {schema.target: "ignore"}, reasons=reasons)


def _confirmed(frame: Frame, schema: Schema, name: str, scale: str) -> Guess:
    """The given scale as a guess. The column is read on it, so that a contradiction shows now."""
    cells = read_column(frame, schema, name, scale)
    levels = levels_of(schema, name)
    if isinstance(cells, Labels):
        check_levels(frame[name], cells, levels)
        if SCALES[scale].is_ordered and levels is None:
            levels = ordinal_order(frame[name], list(cells.values), missing_of(schema, name))
    return Guess(scale, schema.reasons.get(name, f"given as {scale}"), levels)


def _guessed(frame: Frame, schema: Schema, name: str, role: str | None) -> Guess:
    """The guess for a column without a given scale, in the light of its role."""
    if role == "treatment":
        return Guess("nominal", "the arms of the treatment")
    if role is None and name in schema.models:
        scale_read = scale_for_model(frame[name], missing_of(schema, name))
        return replace(_confirmed(frame, schema, name, scale_read), reason=_GIVEN_A_MODEL)
    if role == "target" and schema.task is not None:
        if schema.task == "survival":
            read_times(frame[name], schema)
        article = "an" if schema.task[0] in "aeiou" else "a"
        guess = _confirmed(frame, schema, name, target_scale(schema))
        return replace(guess, reason=f"{article} {schema.task} target")
    declared, whole = (frame.origin.get(key, {}).get(name) for key in ("scales", "extents"))
    missing = missing_of(schema, name)
    text_format = format_of(schema, name)
    guess = guess_scale(frame[name], missing, text_format, declared, whole)
    is_kept = (
        name in (*schema.keep, *schema.baseline, *schema.subgroups) and frame[name].kind != "other"
    )
    if is_kept and guess.scale in ("id", "ignore"):
        guess = replace(read_scale(frame[name], missing, text_format), reason="kept as asked")
    is_ranked = frame[name].kind == "ordered" or declared == "ordinal"
    if role != "target" and guess.levels and guess.levels[0] == 0 and not is_ranked:
        return Guess("ratio", "whole numbers from 0, like a count")
    scale = SCALES.get(guess.scale)
    if role == "target" and (scale is None or scale.has_items or scale.is_date):
        if frame[name].kind != "number":
            raise HetmixError(
                f"Column {quote(name)} cannot be the target, which is a class or a number: "
                f"{guess.reason}. If it holds classes, pass --nominal {quote(name)} (in a schema: "
                "nominal)."
            )
        return Guess("interval", "a numeric target")
    return guess


def _task(frame: Frame, schema: Schema) -> str:
    name = str(schema.target)
    cells = read_column(frame, schema, name, scales_of(schema)[name])
    if not isinstance(cells, Labels):
        if np.isnan(cells).all():
            raise HetmixError(f"The target {quote(name)} is empty in every row.")
        return schema.task or "regression"
    n_classes = int(np.count_nonzero(cells.counts()[:-1]))
    if n_classes == 0:
        raise HetmixError(f"The target {quote(name)} is empty in every row.")
    if schema.task == "binary" and n_classes > 2:
        raise HetmixError(
            f"The schema's task is binary, but the target {quote(name)} has "
            f"{count(n_classes, 'value')}: {listing(cells.values)}."
        )
    return schema.task or ("binary" if n_classes <= 2 else "multiclass")


def _check_label(frame: Frame, schema: Schema, key: str, name: str | None) -> None:
    label = getattr(schema, key)
    if label is not None and name is not None:
        values = frame[name].labels().values
        if match_levels([label], values)[0] == UNSEEN:
            raise HetmixError(
                f"The schema's {key} is {quote(label)}, but column {quote(name)} holds "
                f"{listing(values)}."
            )
