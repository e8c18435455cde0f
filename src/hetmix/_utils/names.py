"""Make names distinct, and match them across spellings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with `_2`, `_3`, ... after those that repeat an earlier one."""
    names = list(names)
    taken = set(names)
    counts = Counter[str]()
    result = []
    for name in names:
        counts[name] += 1
        if counts[name] > 1:
            while f"{name}_{counts[name]}" in taken:
                counts[name] += 1
            name = f"{name}_{counts[name]}"
            taken.add(name)
        result.append(name)
    return result


def name_key(name: str) -> str:
    """What is left of a name without case, spaces and separators."""
    return re.sub(r"[\s_.-]+", "", name).casefold()


def respelled(names: Sequence[str], known: Collection[str]) -> dict[str, str]:
    """Map each unknown name to the absent `known` name that has the same `name_key`, if any."""
    absent = {name_key(name): name for name in sorted(set(known) - set(names))}
    others = (name for name in names if name not in known)
    return {name: absent.pop(name_key(name)) for name in others if name_key(name) in absent}
