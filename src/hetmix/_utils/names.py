"""Make names distinct, and match them across spellings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with `_2`, `_3`, ... after those that repeat an earlier one."""
    names = list(names)
    taken = set(names)
    seen = Counter[str]()
    result = []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            taken.add(name)
        result.append(name)
    return result


def name_key(name: str) -> str:
    """What is left of a name without case, spaces and separators."""
    return re.sub(r"[\s_.-]+", "", name).casefold()


def respelled(names: Sequence[str], known: Collection[str]) -> dict[str, str]:
    """The names that stand for an absent one of `known`, each with that one."""
    absent = {name_key(name): name for name in sorted(set(known) - set(names))}
    others = (name for name in names if name not in known)
    return {name: absent.pop(name_key(name)) for name in others if name_key(name) in absent}
