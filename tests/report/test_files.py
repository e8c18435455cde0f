"""Figures and workbooks in threads, on a full disk, and in other scripts."""

import errno
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import hetmix
from hetmix import HetmixError, HetmixWarning

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def study(arms=("placebo", "drug")):
    rows = np.arange(60)
    table = pd.DataFrame({"arm": list(arms) * 30, "days": rows * 7 % 61 + 1, "died": rows % 3 > 0})
    return hetmix.analyze(table, target="days", event="died", treatment="arm")


def test_writing_in_threads_changes_no_settings(tmp_path):
    analysis, settings, filters = study(), dict(matplotlib.rcParams), list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(analysis.write, [tmp_path / name for name in "abc"]))
    assert dict(matplotlib.rcParams) == settings and warnings.filters == filters
    assert len({(tmp_path / name / "report.html").read_bytes() for name in "abc"}) == 1


@pytest.mark.parametrize("ending", [".pdf", ".xlsx"])
def test_a_full_disk_gets_a_message(tmp_path, monkeypatch, ending):
    write_bytes = Path.write_bytes

    def failing(path, data):
        if path.suffix == ending:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", failing)
    with pytest.raises(HetmixError, match="No space left"):
        study().write(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_letters_that_no_font_has_point_to_the_svg(tmp_path, monkeypatch):
    monkeypatch.setattr(
        matplotlib.font_manager.fontManager,
        "ttflist",
        [font for font in matplotlib.font_manager.fontManager.ttflist if "DejaVu" in font.name],
    )
    with pytest.warns(HetmixWarning, match="No installed font.*SVG"):
        study(("対照", "新薬")).write(tmp_path)
    assert "新薬" in (tmp_path / "paper" / "survival_curves.svg").read_text("utf-8")
