"""Models, curves and tests for a censored time."""

__all__: list[str] = []
