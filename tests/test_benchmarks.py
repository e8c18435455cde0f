"""The figures page, and the command that writes it."""

import shutil
import subprocess
import sys

import pytest

from benchmarks import _figures
from benchmarks._page import PAGES, ROOT, benchmark_names


def test_every_benchmark_has_a_page_and_a_headline():
    pages = sorted(file.stem for file in PAGES.glob("*.md") if file.name != "README.md")
    assert pages == benchmark_names() == sorted(_figures.HEADLINES)


def test_the_figures_page_is_in_step_with_the_pages():
    written = (PAGES / "README.md").read_text("utf-8")
    assert written == _figures.page(), "Run python -m benchmarks._figures."


def test_the_readme_is_in_step_with_the_pages():
    written = (ROOT / "README.md").read_text("utf-8")
    assert written == _figures.readme(), "Run python -m benchmarks._figures."


def test_wins_are_counted_without_the_summary_lines():
    text = "| table | a | b |\n| - | - | - |\n| x | 2 | 1 |\n| y | 1 | 1 |\n| mean | 1.5 | 1 |\n"
    assert _figures._filled("{a>b}, {a<b}", "page", text) == "1 of 2, 0 of 2"


def test_a_headline_that_its_page_lacks_is_an_error():
    with pytest.raises(SystemExit, match=r"mfeat\.md has no cell \{MVFS\|mean NMI\}"):
        _figures._headline("mfeat", "| columns | mean |\n| --- | --- |\n| MVFS | 0.9 |\n")


def test_a_run_goes_on_after_a_failure_and_keeps_that_page(tmp_path):
    code, pages = tmp_path / "benchmarks", tmp_path / "docs" / "benchmarks"
    code.mkdir(), pages.mkdir(parents=True)
    for name in ("__init__", "__main__", "_figures", "_page", "_run"):
        shutil.copy(ROOT / "benchmarks" / f"{name}.py", code)
    shutil.copy(PAGES / "mfeat.md", pages)
    (code / "mfeat.py").write_text("def run():\n    yield 'half'\n    import an_absent_peer")
    results = (
        "| method | median | wins |\n| - | - | - |\n| ensemble | -1% | 7 |\n| additive | 2% | 3 |"
    )
    (code / "prediction_quality.py").write_text(f"'A title'\ndef run():\n    yield {results!r}")

    command = [sys.executable, "-m", "benchmarks"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("their pages are as before: mfeat\n")
    assert (pages / "mfeat.md").read_bytes() == (PAGES / "mfeat.md").read_bytes()
    figures = (pages / "README.md").read_text("utf-8")
    assert "| A title | Median error against CatBoost's -1% for the ensemble" in figures
    assert "which wins 7, and 2% for" in figures and "(mfeat.md)" in figures
