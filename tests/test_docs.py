"""The code in the README and the docs runs, and their links lead somewhere."""

import re
import shlex
import shutil
from importlib import resources
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "examples" / "README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    return [code for language, code in found if language in languages]


def pages(select=lambda page: True):
    chosen = list(filter(select, PAGES))
    return pytest.mark.parametrize("page", chosen, ids=[str(p.relative_to(ROOT)) for p in chosen])


@pytest.fixture
def penguins(hetmix_command):
    shutil.copy(resources.files("hetmix._cli") / "demo" / "penguins.csv", ".")


@pages(lambda page: blocks(page, "python"))
@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
def test_python_runs(page, penguins):
    names = {}
    for code in blocks(page, "python"):
        if "hetmix.nn" in code:
            pytest.importorskip("torch")
        exec(compile(code, str(page), "exec"), names)


def commands(page):
    """The commands on the bundled table."""
    lines = "".join(blocks(page, "sh", "bash", "console", "")).replace("\\\n", " ").splitlines()
    return [line for line in lines if re.match(r"(\$ )?hetmix .*penguins\.csv", line)]


@pages(commands)
def test_commands_run(page, penguins, hetmix_command):
    for line in commands(page):
        hetmix_command(*shlex.split(line.removeprefix("$ "), comments=True)[1:], status=0)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pages()
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", re.sub(r"`.*?`", "", prose(page), flags=re.S))
    assert [link for link in set(links) if not leads_somewhere(page, link)] == []
