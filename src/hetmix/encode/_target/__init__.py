"""Encoding by statistics of the target."""
