import sys

from hetmix._utils import importing_meanwhile


def test_modules_are_loaded_by_the_end_and_a_failure_waits_for_its_user(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("import time; time.sleep(0.05); is_loaded = True")
    monkeypatch.syspath_prepend(tmp_path)
    with importing_meanwhile(["slow_to_load", "not_installed_anywhere"]):
        pass
    assert sys.modules.pop("slow_to_load").is_loaded
