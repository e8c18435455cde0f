"""The code in the README and the docs runs and prints what they show, and their links hold.

A `text` block straight after a `python` block is its output. To write those blocks afresh, run
`UPDATE_DOCS=1 pytest tests/test_docs.py`, and read the diff.
"""

import os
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
    *sorted(
        page
        for page in (ROOT / "docs").rglob("*.md")
        if page.relative_to(ROOT).parts[1] not in ("generated", "_build")
    ),
]
EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
DECIMAL = re.compile(r"(-?\d+\.\d*)")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    return [code for language, code in found if language in languages]


def pages(select=lambda page: True):
    chosen = list(filter(select, PAGES))
    return pytest.mark.parametrize("page", chosen, ids=[str(p.relative_to(ROOT)) for p in chosen])


@pytest.fixture
def penguins(hetmix_command):
    shutil.copy(resources.files("hetmix._cli") / "demo" / "penguins.csv", ".")


def agrees(shown, printed):
    """Spacing aside, the same text, with decimals within 1% or two units of their last digit."""
    ours, theirs = DECIMAL.split(shown), DECIMAL.split(printed)
    if ["".join(text.split()) for text in ours[::2]] != [
        "".join(text.split()) for text in theirs[::2]
    ]:
        return False
    for one, other in zip(ours[1::2], theirs[1::2], strict=True):
        digits = max(len(number.partition(".")[2]) for number in (one, other))
        if float(one) != pytest.approx(float(other), rel=0.01, abs=2.01 * 10**-digits):
            return False
    return True


def test_only_last_digits_may_differ():
    assert agrees("age  0.50 [1. ]", "age 0.51 [0.99]")
    assert not agrees("age 0.50", "age 0.60")
    assert not agrees("age 0.50", "sex 0.50")
    assert not agrees("3 clusters", "4 clusters")
    assert not agrees("", "0.5")


@pages(lambda page: blocks(page, "python"))
@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
def test_python_prints_what_is_shown(page, penguins, capsys):
    names = {}

    def run(example):
        block, code, shown = example.groups("")
        if "hetmix.nn" in code:
            pytest.importorskip("torch")
        exec(compile(code, str(page), "exec"), names)
        printed = re.sub(r" +$", "", capsys.readouterr().out, flags=re.M)
        if agrees(shown, printed):
            return example[0]
        assert os.environ.get("UPDATE_DOCS"), f"{code}\nprints\n\n{printed}\nand not\n\n{shown}"
        return f"{block}\n```text\n{printed}```\n" if printed else block

    text = page.read_text("utf-8")
    if (updated := EXAMPLE.sub(run, text)) != text:
        page.write_text(updated, "utf-8")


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


def test_every_guide_is_in_the_contents():
    listed = (ROOT / "docs" / "index.md").read_text("utf-8").splitlines()
    assert {page.stem for page in (ROOT / "docs").glob("*.md")} - set(listed) == {"index"}
