"""Fill in missing values, once or several times, and pool the estimates."""

__all__: list[str] = []
