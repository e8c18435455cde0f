"""The geometry of the report's figures. The templates turn it into SVG."""

# Okabe and Ito's colours, which colour-blind readers can tell apart, and four more.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#7a5cb8", "#8c6d31", "#a6b400", "#444444"),
)
_LABEL_LENGTH = 26


def colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    return f"hsl({index * 137.5 % 360:.0f} 55% 45%)"


def shortened(text: str, length: int = _LABEL_LENGTH) -> str:
    """Cut from the middle, since related columns tend to differ at their ends."""
    keep = (length - 1) // 2
    return text if len(text) <= length else f"{text[: length - keep - 1]}…{text[-keep:]}"
