"""Numbers, shares, intervals and p-values, as reports and commands print them."""

import math


def format_p(value: float, *, is_bare: bool = False) -> str:
    """Format a p-value as `p = 0.040` or, if `is_bare`, as `0.040`."""
    if math.isnan(value):
        return "–" if is_bare else "no test"
    if value < 0.001:
        sign = "<"
        digits = "0.001"
    elif value >= 0.995:
        sign = ">"
        digits = "0.99"
    else:
        sign = "="
        digits = f"{value:.{3 if value < 0.1 else 2}f}"
    return sign.strip("=") + digits if is_bare else f"p {sign} {digits}"


def format_number(value: float, digits: int) -> str:
    """The value with `digits` decimals, thousands separators and a true minus sign."""
    if math.isnan(value):
        return "–"
    is_extreme = digits > 6 or abs(value) >= 1e12
    text = f"{value:.3g}" if is_extreme else f"{value:z,.{digits}f}"
    return text.replace("inf", "∞").replace("-", "−")


def format_percent(share: float) -> str:
    """A whole percentage that never rounds "some" to none or to all."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def digits_for(spread: float) -> int:
    """The number of decimals that shows a spread to two significant figures."""
    return max(1 - math.floor(math.log10(spread)), 0) if 0 < spread < math.inf else 2


def interval_parts(
    estimate: float, low: float, high: float, *, is_ratio: bool = False, digits: int | None = None
) -> tuple[str, str]:
    """Format an estimate and its interval separately, as `0.69` and `0.55 to 0.87`.

    A ratio has two decimals from 0.1 to 10, and otherwise at least two significant figures. An end
    that would round to no effect gets up to two more decimals, to show on which side it lies. The
    other figures of a difference then get them too.
    """

    def decimals(value: float) -> int:
        if digits is not None:
            return digits
        if not is_ratio:
            return digits_for(high - low)
        return 2 if 0.1 <= value < 10 else digits_for(value) * (value > 0)

    def end_decimals(value: float) -> int:
        usual = decimals(value)
        telling = (n for n in range(usual, usual + 3) if round(value, n) != int(is_ratio))
        return next(telling, usual)

    places = [decimals(estimate), end_decimals(low), end_decimals(high)]
    if not is_ratio:
        places = [max(places)] * 3
    middle, start, end = map(format_number, (estimate, low, high), places)
    return middle, f"{start} to {end}"


def format_interval(
    estimate: float, low: float, high: float, *, is_ratio: bool = False, digits: int | None = None
) -> str:
    """`0.69 (0.55 to 0.87)`, or the estimate alone if it has no interval."""
    if math.isnan(estimate):
        return "not estimable"
    value, interval = interval_parts(estimate, low, high, is_ratio=is_ratio, digits=digits)
    return value if math.isnan(low) else f"{value} ({interval})"
