"""The choices that override what the reader would work out."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from hetmix._parse import LIMIT_RULES
from hetmix._utils import HetmixError, check_choice, count, listing, quote, suggest

SPACES = " "
BOUNDS = ("header", "first_line", "last_line")
_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": SPACES,
    "spaces": SPACES,
}


@dataclass(frozen=True)
class Options:
    """`read_table`'s parameters of the same names. None leaves the choice to the reader."""

    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    header: int | None = None
    first_line: int | None = None
    last_line: int | None = None
    verbatim: bool = False
    limits: str | None = None
    fill_down: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name, low in (("header", 0), ("first_line", 1), ("last_line", 1)):
            line = getattr(self, name)
            if line is not None and (type(line) is not int or line < low):
                none = ", or 0 for none" if low == 0 else ""
                raise HetmixError(f"{name} is a line's number, from 1 up{none}, not {line!r}.")
        if self.first_line is not None and self.first_line <= (self.header or 0):
            raise HetmixError("The first line of data must come after the header.")
        if self.last_line is not None and self.last_line < (self.first_line or 1):
            raise HetmixError("The last line of data cannot come before the first.")
        if self.limits is not None:
            check_choice("limits", self.limits, tuple(LIMIT_RULES))
        if isinstance(self.fill_down, str):
            object.__setattr__(self, "fill_down", [self.fill_down])
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(str(self.separator), str(self.separator))
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise HetmixError(
                    f'The separator is one ASCII character, "tab" or "spaces", not {quote(mark)}.'
                )
            object.__setattr__(self, "separator", mark)
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise HetmixError(
                    f"No encoding is called {quote(self.encoding)}. Common ones are utf-8, "
                    "utf-16, cp1252, cp1250, cp1251, gb18030 and shift_jis."
                ) from None

    def chosen(self, names: Sequence[str], source: str, what: str) -> int:
        """The position of the sheet or table that `sheet` names, or of the only one."""
        if self.sheet is None and len(names) > 1:
            raise HetmixError(
                f"{source} holds {count(len(names), what)}: {listing(names, 20)}.\nSay which, as "
                f"with --sheet {quote(names[0])} (in Python: sheet=)."
            )
        wanted = str(1 if self.sheet is None else self.sheet).strip()
        for spelling in (str.strip, lambda name: name.strip().casefold()):
            if isinstance(self.sheet, str) and spelling(wanted) in map(spelling, names):
                return list(map(spelling, names)).index(spelling(wanted))
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        raise HetmixError(
            f"{source} has no {what} {quote(wanted)}. {what.title()}s count from 1. "
            f"{suggest(wanted, names)}"
        )

    def refuse(self, names: tuple[str, ...], source: str, what: str) -> None:
        """Raise if an option is given that this kind of file has no use for."""
        for name in names:
            if getattr(self, name) is not None:
                flag = name.replace("_", "-")
                raise HetmixError(f"{source} is {what}, to which --{flag} does not apply.")
