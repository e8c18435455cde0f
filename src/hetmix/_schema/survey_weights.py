"""Recognise a survey's weights, which tell how a row was sampled and nothing about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.queries import format_of, held_out, missing_of, scales_of
from hetmix._utils import FloatVector, listing, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# Weights that are scaled to the sample's size have a mean of 1, or near it once rows are dropped.
_NEAR_ONE = 0.05
# Packets of one kilogram have that mean too, but vary by less than this share of it.
_MIN_SPREAD = 0.15
# Weights that add up to a population come with many rows, and are larger than a newborn's grams or
# a car's pounds. Unlike those of one kind of thing, they differ tenfold.
_MIN_ROWS = 1000
_MIN_MEDIAN = 5000
_MIN_RATIO = 10
_REASON = "it looks like a survey's weight (--keep makes it a feature)"


def with_survey_weights(frame: Frame, schema: Schema, open_columns: Sequence[str]) -> Schema:
    """The schema with those `open_columns` that look like survey weights under `describe`."""
    features = scales_of(schema).keys() - held_out(schema)
    names = [n for n in open_columns if n in features and _is_survey_weight(frame, schema, n)]
    if not names or len(names) == len(features):
        return schema
    if schema.weight is None:
        warn(
            f"A survey's weight seems to be in {listing(names)}, which therefore shapes no cluster "
            f"or prediction. Pass --weight {quote(names[0])} for the population's figures, or "
            "--keep if it is a measurement (in a schema: weight, keep)."
        )
    reasons = {**schema.reasons, **dict.fromkeys(names, _REASON)}
    return replace(schema, describe=[*schema.describe, *names], reasons=reasons)


def _is_survey_weight(frame: Frame, schema: Schema, name: str) -> bool:
    is_named = heuristics.names_survey_weight(name)
    if not (is_named or heuristics.names_plain_weight(name)):
        return False
    if frame[name].kind != "number" and name not in schema.ratio:
        return False
    numbers = frame[name].numbers(missing_of(schema, name), format_of(schema, name))
    numbers = numbers[: frame.n_whole_rows]
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) == 0 or numbers.min() < 0:
        return False
    return is_named or _are_scaled_to_sample(numbers) or _add_up_to_population(numbers)


def _are_scaled_to_sample(numbers: FloatVector) -> bool:
    return bool(abs(numbers.mean() - 1) <= _NEAR_ONE and numbers.std() >= _MIN_SPREAD)


def _add_up_to_population(numbers: FloatVector) -> bool:
    is_large = len(numbers) >= _MIN_ROWS and np.median(numbers) >= _MIN_MEDIAN
    return bool(is_large and numbers.max() >= _MIN_RATIO * numbers.min())
