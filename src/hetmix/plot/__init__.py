"""Each figure of the report, as a matplotlib function that takes `ax=`."""

from hetmix.plot._style import colour as colour

__all__: list[str] = []
