"""The version of hetmix."""

__version__ = "0.1.0"
