"""`python -m docs.make_api`: write docs/api/ from the public names' numpydoc docstrings."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from textwrap import dedent, fill, indent
from typing import Any

FOLDER = Path(__file__).parent / "api"
# Each public module, and the page of the manual that shows its use.
MODULES = {
    "hetmix": "analyze.md",
    "hetmix.encode": "encoders.md",
    "hetmix.graph": "embedding.md",
    "hetmix.embed": "embedding.md",
    "hetmix.cluster": "clustering.md",
    "hetmix.metrics": "clustering.md#distances",
    "hetmix.linear": "prediction.md",
    "hetmix.select": "selection.md",
    "hetmix.nn": "networks.md",
    "hetmix.trial": "trials.md",
}
_NOTICE = "<!-- Written by `make docs` from the docstrings. Edit those, not this page. -->"
_INTRODUCTION = """# API reference

What these pages list is public, and stays supported. Everything else may change. In Python,
`help` also shows an example for most names.

Every estimator follows scikit-learn's conventions, and the pages do not repeat these:

| Name | Meaning |
| --- | --- |
| `X` | A pandas, polars or Arrow table, a 2-D array, or for many [Dask](../large-tables.md). |
| `schema` | A `Schema`, a dict or a file's path: see [schemas](../schema.md). |
| `random_state` | 0 by default, so fits repeat. None, a `RandomState` or a `Generator` work too. |
| `schema_` | The schema as fitted, with a scale for every feature. |
| `n_features_in_`, `feature_names_in_` | The columns of `X` in `fit`. |
| `get_params`, `set_params` | As in scikit-learn. |
| `fit_transform`, `set_output`, `fit_predict`, `score` | Likewise, for the kinds that have them. |
"""


@dataclass(frozen=True)
class Entry:
    """Some parameters or attributes, their type and default, and what is said of them."""

    names: tuple[str, ...]
    kind: str
    text: str


def public(module: str) -> dict[str, Any]:
    """The classes and functions in a module's `__all__`."""
    found = import_module(module)
    names = sorted(found.__all__, key=str.casefold)
    return {name: getattr(found, name) for name in names if callable(getattr(found, name))}


def sections(thing: Any) -> dict[str, str]:
    """A docstring's text by heading. The opening has the heading ""."""
    parts = ["", *re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.M)]
    return {title: text.strip("\n") for title, text in zip(parts[::2], parts[1::2], strict=True)}


def entries(section: str) -> list[Entry]:
    """A list of names without a type may go on in the next line."""
    found = []
    for head, text in re.findall(
        r"^((?:\w+(?:, \w+)+\n(?=\S))*\S.*)((?:\n .*|\n$)*)", section, re.M
    ):
        names, _, kind = head.replace("\n", ", ").partition(" : ")
        found.append(Entry(tuple(names.split(", ")), kind, dedent(text).strip()))
    return found


def parameters(thing: Any) -> list[inspect.Parameter]:
    """There are none for an exception, or for a result whose constructor is not for users."""
    if isinstance(thing, type) and issubclass(thing, Exception):
        return []
    found = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    return [] if any(p.name.startswith("_") for p in found) else found


def _signature(name: str, thing: Any) -> str:
    plain = [p.replace(annotation=p.empty) for p in parameters(thing)]
    return name + str(inspect.Signature(plain)).replace("<factory>", "{}")


def _markdown(text: str) -> str:
    """Prose with its formulas' signs escaped, and indented or tabular parts as they stand."""
    paragraphs = []
    for paragraph in text.split("\n\n"):
        if paragraph.startswith(("    ", "==")):
            lines = re.sub(r"^[= ]+$", "", dedent(paragraph), flags=re.M).strip("\n")
            paragraphs.append(f"```text\n{lines}\n```")
        else:
            pieces = re.split(r"(`+[^`]+`+)", paragraph)
            pieces[::2] = (re.sub(r"[*<]|_(?!\w)", r"\\\g<0>", piece) for piece in pieces[::2])
            paragraphs.append("".join(pieces))
    return "\n\n".join(paragraphs)


def _item(head: str, text: str) -> str:
    return f"- {head}" + (f": {indent(_markdown(text), '  ').lstrip()}" if text else "")


def _entry(entry: Entry) -> str:
    is_named = all(re.fullmatch(r"\**\w+", name) for name in entry.names)
    names = ", ".join(f"`{name}`" if is_named else _markdown(name) for name in entry.names)
    return _item(names + (f" ({_markdown(entry.kind)})" if entry.kind else ""), entry.text)


def methods(cls: type) -> dict[str, Any]:
    """The public methods that hetmix defines, with `fit` first."""
    found = {}
    for name in sorted(dir(cls), key=lambda name: name != "fit"):
        if not name.startswith("_") and inspect.isroutine(method := getattr(cls, name)):
            method = inspect.unwrap(method)
            is_ours = (getattr(method, "__module__", None) or "").startswith("hetmix")
            if is_ours and name not in ("get_params", "set_params"):
                found[name] = method
    return found


def _methods(cls: type, described: dict[str, str]) -> Iterator[str]:
    """A method that the page has described already is only named."""
    repeated: dict[str, list[str]] = {}
    for name, method in methods(cls).items():
        text = " ".join(sections(method)[""].split())
        kind = " (class method)" if inspect.ismethod(getattr(cls, name)) else ""
        item = _item(f"`{_signature(name, method)}`{kind}", text)
        if described.setdefault(item, cls.__name__) == cls.__name__:
            yield item
        else:
            repeated.setdefault(described[item], []).append(f"`{name}`")
    for owner, names in repeated.items():
        yield _item(", ".join(names), f"As for `{owner}`.")


def _describe(name: str, thing: Any, described: dict[str, str]) -> Iterator[str]:
    found = sections(thing)
    yield f"## {name}"
    if parameters(thing):
        yield f"```py\n{fill(_signature(name, thing), 100, subsequent_indent='    ')}\n```"
    yield from (_markdown(found[title]) for title in ("", "Notes") if title in found)
    lists = {
        t: map(_entry, entries(found.get(t, ""))) for t in ("Parameters", "Returns", "Attributes")
    }
    shown = {**lists, "Methods": _methods(thing, described) if isinstance(thing, type) else ()}
    for title, items in shown.items():
        if text := "\n".join(items):
            yield f"**{title}**\n\n{text}"


def _links(module: str, page: str = "") -> str:
    return ", ".join(f"[`{name}`]({page}#{name.lower()})" for name in public(module))


def module_page(module: str) -> str:
    names, described = public(module), dict[str, str]()
    opening = f"{sections(import_module(module))['']} See [the manual](../{MODULES[module]})."
    body = "\n\n".join(p for n, thing in names.items() for p in _describe(n, thing, described))

    def linked(match: re.Match[str]) -> str:
        return f"[{match[0]}](#{match[1].lower()})" if match[1] in names else match[0]

    body = re.sub(r"```.*?```|`([A-Z]\w+)`", linked, body, flags=re.S)
    return "\n\n".join([_NOTICE, f"# {module}", opening, _links(module), body]) + "\n"


def index_page() -> str:
    rows = [f"| [{m}]({m}.md) | {_links(m, f'{m}.md')} |" for m in MODULES]
    table = ["| Module | Names |", "| --- | --- |", *rows]
    return "\n".join([_NOTICE, "", _INTRODUCTION, "## Modules", "", *table]) + "\n"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "README.md").write_text(index_page(), "utf-8")
    for each in MODULES:
        (FOLDER / f"{each}.md").write_text(module_page(each), "utf-8")
