"""Encoders: from mixed columns to numbers."""

from hetmix.encode._bins import BinEncoder, OneBlobEncoder, PiecewiseLinearEncoder
from hetmix.encode._dates import DatetimeEncoder
from hetmix.encode._hashing import HashingEncoder
from hetmix.encode._nominal import (
    BaseNEncoder,
    BinaryEncoder,
    CountEncoder,
    DummyEncoder,
    OneHotEncoder,
    SimpleEncoder,
)
from hetmix.encode._occurrence import OccurrenceEncoder
from hetmix.encode._ordinal import GrayEncoder, OrdinalEncoder, RankHotEncoder
from hetmix.encode._periodic import PeriodicEncoder
from hetmix.encode._pretrained import PretrainedEncoder
from hetmix.encode._table_encoder import TableEncoder
from hetmix.encode._target.encoder import TargetEncoder
from hetmix.encode._target.training_rows import training_codes as training_codes
from hetmix.encode._text import TextEncoder

__all__ = [
    "BaseNEncoder",
    "BinEncoder",
    "BinaryEncoder",
    "CountEncoder",
    "DatetimeEncoder",
    "DummyEncoder",
    "GrayEncoder",
    "HashingEncoder",
    "OccurrenceEncoder",
    "OneBlobEncoder",
    "OneHotEncoder",
    "OrdinalEncoder",
    "PeriodicEncoder",
    "PiecewiseLinearEncoder",
    "PretrainedEncoder",
    "RankHotEncoder",
    "SimpleEncoder",
    "TableEncoder",
    "TargetEncoder",
    "TextEncoder",
]
