"""Models, curves and tests for a censored time."""

from hetmix.survival._model import OccurrenceCox

__all__ = ["OccurrenceCox"]
