"""The Sphinx site. `make docs` builds it, and writes nothing but docs/generated and docs/_build."""

import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import hetmix

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
GENERATED = DOCS / "generated"
sys.path.insert(0, str(DOCS))

from public_api import methods, modules, public  # noqa: E402

project = "hetmix"
release = hetmix.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "myst_parser",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "hetmix"
html_show_copyright = False
html_copy_source = False

# Quoted values, such as "auto", must stay fit to paste.
smartquotes = False
myst_heading_anchors = 4
default_role = "py:obj"
autodoc_typehints = "none"
autosummary_generate = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "generated/examples",
    # The houses need a table that is not in the repository, and minutes of a pretrained model.
    "filename_pattern": r"(?<!price_houses)\.py$",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}

# Pages that live at the root of the repository, where a git host looks for them.
INCLUDED = {f"generated/{name}": ROOT / f"{name}.md" for name in ("CHANGELOG", "CONTRIBUTING")}
FULL_NAMES = {name: f"{module}.{name}" for module in modules() for name in public(module)}


def object_page(module: str, name: str, thing: Any) -> str:
    heading = f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: {module}\n\n"
    if not inspect.isclass(thing):
        return f"{heading}.. autofunction:: {name}\n"
    kind = "exception" if issubclass(thing, Exception) else "class"
    members = "".join(f"\n   .. automethod:: {method}\n" for method in methods(thing))
    return f"{heading}.. auto{kind}:: {name}\n{members}"


def module_page(module: str) -> str:
    names = "".join(f"   {name}\n" for name in public(module))
    return (
        f"{module}\n{'=' * len(module)}\n\n.. automodule:: {module}\n\n"
        f".. autosummary::\n   :nosignatures:\n\n{names}\n"
        f".. toctree::\n   :hidden:\n   :glob:\n\n   {module}/*\n"
    )


def write_pages(app: Sphinx, config: Any) -> None:
    """Write a page for each public module and name. Unchanged files stay, so rebuilds are quick."""
    pages = {f"{name}.md": file.read_text("utf-8") for name, file in INCLUDED.items()}
    for module in modules():
        pages[f"generated/api/{module}.rst"] = module_page(module)
        for name, thing in public(module).items():
            pages[f"generated/api/{module}/{name}.rst"] = object_page(module, name, thing)
    for file in (GENERATED / "api").rglob("*.rst"):
        if file.relative_to(DOCS).as_posix() not in pages:
            file.unlink()
    for name, text in pages.items():
        file = DOCS / name
        if not file.exists() or file.read_text("utf-8") != text:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")


def in_site(file: Path) -> Path | None:
    """The page that stands for a file of the repository, if there is one."""
    if file.is_relative_to(DOCS):
        return file / "README.md" if file.is_dir() else file
    if file in INCLUDED.values():
        return GENERATED / file.name
    if file == ROOT / "README.md":
        return DOCS / "index.md"
    if file.parent == ROOT / "examples":
        return GENERATED / "examples" / f"{file.stem if file.suffix == '.py' else 'index'}.rst"
    for module in modules():
        if file == ROOT / "src" / module.replace(".", "/") / "__init__.py":
            return GENERATED / "api" / f"{module}.rst"
    return None


def adapt_markdown(app: Sphinx, name: str, source: list[str]) -> None:
    """Pages are written for a git host: point their links at the site, and list each folder."""
    page = DOCS / f"{name}.md"
    if not page.exists():
        return

    def link(match: re.Match[str]) -> str:
        file = (INCLUDED.get(name, page).parent / match["path"]).resolve()
        if not file.exists():
            return match[0]  # Sphinx reports it.
        if (target := in_site(file)) is None:
            return match["text"]
        path = Path(os.path.relpath(target, page.parent)).as_posix()
        return f"[{match['text']}]({path}{match['anchor']})"

    pattern = r"\[(?P<text>[^\[\]]*)\]\((?!https?:)(?P<path>[^)#\s]+)(?P<anchor>[^)\s]*)\)"
    source[0] = re.sub(pattern, link, source[0])
    if page.name == "README.md":
        # The benchmarks' own table lists their pages already.
        shown = ":hidden:" if page.parent.name == "benchmarks" else ":maxdepth: 1"
        source[0] += f"\n\n```{{toctree}}\n:glob:\n{shown}\n\n*\n```\n"


def keep_formulas(app: Sphinx, what: str, name: str, thing: Any, _: Any, lines: list[str]) -> None:
    """Show an indented paragraph of a docstring as it stands, line by line."""
    text = re.sub(r"(?m)^(\S.*\n\n)(?=    \S)", r"\1::\n\n", "\n".join(lines))
    lines[:] = text.split("\n")


def escape_signs(app: Sphinx, what: str, name: str, thing: Any, _: Any, lines: list[str]) -> None:
    """Docstrings write |w| and n_iter_ plainly, for `help`. To reST, those would be references."""
    kept = r"^::\n\n(?: .*\n|\n)*|^ *>>>.*\n(?:.+\n)*|^ *\.\. .*|`+[^`]+`+_*"

    def escaped(match: re.Match[str]) -> str:
        return match[1] or f"\\{match[0]}"

    text = re.sub(rf"(?m)({kept})|\||(?<=\w)_(?![\w*])", escaped, "\n".join(lines) + "\n")
    lines[:] = text.split("\n")


def link_public_name(app: Sphinx, env: Any, node: Any, text: Any) -> Any:
    """Let a docstring link to a class of another module by its bare name."""
    name = node.get("reftarget", "")
    if node.get("refdomain") != "py" or name not in FULL_NAMES:
        return None
    python = env.get_domain("py")
    return python.resolve_xref(
        env, node["refdoc"], app.builder, "obj", FULL_NAMES[name], node, text
    )


def setup(app: Sphinx) -> None:
    app.connect("config-inited", write_pages)
    app.connect("source-read", adapt_markdown)
    # numpydoc runs between these two, at priority 500.
    app.connect("autodoc-process-docstring", keep_formulas, priority=400)
    app.connect("autodoc-process-docstring", escape_signs, priority=600)
    app.connect("missing-reference", link_public_name)
