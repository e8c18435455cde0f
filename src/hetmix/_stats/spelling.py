"""Estimates and p-values as journals print them."""

import math


def spelled_p(value: float, *, is_bare: bool = False) -> str:
    """`p = 0.040` or, for a table, `0.040`."""
    if math.isnan(value):
        return "–" if is_bare else "no test"
    sign, text = "=", f"{value:.{3 if value < 0.1 else 2}f}"
    if not 0.001 <= value < 0.995:
        sign, text = ("<", "0.001") if value < 0.5 else (">", "0.99")
    return sign.strip("=") + text if is_bare else f"p {sign} {text}"


def spelled_number(value: float, digits: int) -> str:
    if math.isnan(value):
        return "–"
    text = f"{value:.3g}" if digits > 6 or abs(value) >= 1e12 else f"{value:z,.{digits}f}"
    return text.replace("inf", "∞").replace("-", "−")


def digits_for(spread: float) -> int:
    """The decimals that give two figures of a spread, such as an interval's width."""
    return max(1 - math.floor(math.log10(spread)), 0) if 0 < spread < math.inf else 2


def spelled_interval(
    estimate: float, low: float, high: float, *, is_ratio: bool = False, digits: int | None = None
) -> str:
    """`0.69 (0.55 to 0.87)`. A ratio has two decimals, or two figures if it is small."""
    if math.isnan(estimate):
        return "not estimable"

    def spelled(value: float) -> str:
        if digits is not None or not is_ratio:
            return spelled_number(value, digits_for(high - low) if digits is None else digits)
        return spelled_number(value, 2 if 0.1 <= value < 10 else digits_for(value) * (value > 0))

    if math.isnan(low):
        return spelled(estimate)
    return f"{spelled(estimate)} ({spelled(low)} to {spelled(high)})"
