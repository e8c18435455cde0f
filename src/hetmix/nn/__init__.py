"""Neural networks on the occurrence space. They need the extra: `pip install ".[nn]"`."""

from hetmix.nn._extra import require

require("torch")

# ruff: noqa: E402
from hetmix.nn._autoencoder import AutoencoderEmbedding
from hetmix.nn._diffusion.embedding import DiffusionEmbedding
from hetmix.nn._diffusion.model import TableDiffusion
from hetmix.nn._embedding import OccurrenceEmbedding
from hetmix.nn._hetmlp import HetMLPClassifier, HetMLPRegressor
from hetmix.nn._transformers import (
    FTTransformerClassifier,
    FTTransformerRegressor,
    TabTransformerClassifier,
    TabTransformerRegressor,
)
from hetmix.nn._tune import tune
from hetmix.nn._vanilla import VanillaMLPClassifier, VanillaMLPRegressor

__all__ = [
    "AutoencoderEmbedding",
    "DiffusionEmbedding",
    "FTTransformerClassifier",
    "FTTransformerRegressor",
    "HetMLPClassifier",
    "HetMLPRegressor",
    "OccurrenceEmbedding",
    "TabTransformerClassifier",
    "TabTransformerRegressor",
    "TableDiffusion",
    "VanillaMLPClassifier",
    "VanillaMLPRegressor",
    "tune",
]
