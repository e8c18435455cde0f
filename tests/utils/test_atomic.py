"""A failed write leaves what was there, and nothing else."""

import errno
import os

import pytest

from hetmix import HetmixError
from hetmix._utils.atomic import replacing, replacing_all


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), HetmixError)],
)
def test_an_interrupt_or_a_full_disk_changes_nothing(tmp_path, failure, raised):
    (tmp_path / "a").write_text("old")
    with pytest.raises(raised), replacing_all([tmp_path / "a", tmp_path / "new/in/b"]) as drafts:
        for draft in drafts:
            draft.write_text("half")
        raise failure
    assert contents(tmp_path) == {"a": "old"}


def test_a_disk_that_fails_only_when_flushed_changes_nothing(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space")

    monkeypatch.setattr(os, "fsync", fail)
    (tmp_path / "a").write_text("old")
    with pytest.raises(HetmixError, match="No space"), replacing(tmp_path / "a") as draft:
        draft.write_text("new")
    assert contents(tmp_path) == {"a": "old"}


def test_links_and_permissions_are_kept(tmp_path):
    (real := tmp_path / ("n" * 250)).write_text("old")
    real.chmod(0o600)
    (tmp_path / "link").symlink_to(real)
    with replacing(tmp_path / "link") as draft:
        draft.write_text("new")
        assert real.read_text() == "old"
    assert contents(tmp_path) == {real.name: "new", "link": "new"}
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(HetmixError, match="a folder"), replacing(tmp_path):
        pass
