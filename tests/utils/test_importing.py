import subprocess
import sys
from functools import partial
from types import ModuleType

import pytest

from hetmix._parse import as_frame
from hetmix._utils import importing_meanwhile, in_threads, meanwhile, n_threads


def test_modules_are_loaded_by_the_end_and_a_failure_waits_for_its_user(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("import time; time.sleep(0.05); is_loaded = True")
    monkeypatch.syspath_prepend(tmp_path)
    with importing_meanwhile(["slow_to_load", "not_installed_anywhere"]):
        pass
    assert sys.modules.pop("slow_to_load").is_loaded


def test_work_meanwhile_is_finished_and_its_error_is_raised():
    for worth in (True, False):
        done = []
        with meanwhile(partial(done.append, 1), worth=worth):
            pass
        assert done == [1]
        with pytest.raises(ZeroDivisionError), meanwhile(lambda: 1 / 0, worth=worth):
            pass


def test_threads_take_only_a_few_items_ahead():
    taken = []
    results = in_threads(abs, (taken.append(number) or -number for number in range(10_000)))
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    assert len(taken) <= 4 + 2 * n_threads()


def test_a_table_is_read_while_another_thread_is_loading_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse", ModuleType("scipy.sparse"))
    assert as_frame({"a": [1, 2]}).n_rows == 2


def test_a_blas_that_is_loaded_after_the_first_pool_is_held_too():
    program = """
import numpy, threadpoolctl
from hetmix._utils import single_blas_thread
with single_blas_thread():
    pass
import scipy.linalg
with threadpoolctl.threadpool_limits(2), single_blas_thread():
    libraries = threadpoolctl.threadpool_info()
    assert all(one["num_threads"] == 1 for one in libraries if one["user_api"] == "blas")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
