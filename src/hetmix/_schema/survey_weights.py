"""Recognise weights, which tell how many people a row stands for and nothing about them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix._parse import Frame
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.queries import format_of, held_out, missing_of, scales_of
from hetmix._utils import FloatVector, HetmixError, listing, quote, warn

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
# Rows are a cross-table's if as many drawn from its cells would all differ with at most this
# chance. That takes in the smallest, of two by two, whose chance is 0.094.
_MAX_CHANCE = 0.1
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


def check_frequencies(frame: Frame, schema: Schema, open_columns: Sequence[str]) -> None:
    """Ask about one of the `open_columns` that seems to count the people of a cross-table."""
    for name in filter(heuristics.names_frequency, open_columns):
        if schema.weight is None and _are_counts(frame, schema, name):
            others = [other for other in scales_of(schema) if other != name]
            if _is_cross_table(frame, schema, others):
                raise HetmixError(
                    f"{quote(name)} looks like the number of people in each row, since the other "
                    "columns list each combination of labels once. Pass --weight "
                    f"{quote(name)} --weight-kind frequency or, if each row is one observation, "
                    f"--keep {quote(name)} (in a schema: weight and weight_kind, keep)."
                )


def _are_counts(frame: Frame, schema: Schema, name: str) -> bool:
    if frame[name].kind != "number" or name not in scales_of(schema):
        return False
    numbers = frame[name].numbers(missing_of(schema, name))
    numbers = numbers[~np.isnan(numbers)]
    return bool((numbers >= 0).all() and not (numbers % 1).any() and (numbers > 1).any())


def _is_cross_table(frame: Frame, schema: Schema, names: Sequence[str]) -> bool:
    """Whether two or more columns of labels tell all rows apart, and not merely by chance."""
    if len(names) < 2 or not all(
        name in schema.nominal or name in schema.ordinal for name in names
    ):
        return False
    codes = pd.DataFrame({name: frame[name].labels().codes for name in names})
    if codes.duplicated().any():
        return False
    n_cells = codes.nunique().astype(float).prod()
    return bool(np.prod(1 - np.arange(len(codes)) / n_cells) <= _MAX_CHANCE)
