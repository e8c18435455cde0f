"""A fit neither depends on the modes that torch is in, nor leaves any behind."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

from hetmix.nn import HetMLPRegressor, TableDiffusion

TABLE = pd.DataFrame({"x": np.linspace(0, 1, 60), "kind": list("abc") * 20})
AFTER_A_FIT = """
import numpy as np, torch
from hetmix.nn import VanillaMLPRegressor
torch.set_num_threads(2)
X = np.random.default_rng(0).normal(size=(600, 80))
VanillaMLPRegressor(max_iter=1).fit(X, X[:, 0])
print(int((torch.full((1 << 20,), 1e-30) * 1e-10 == 0).sum()))
"""


def predictions():
    return HetMLPRegressor(max_iter=2, random_state=0).fit(TABLE, TABLE["x"]).predict(TABLE)


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_a_fit_inside_one_of_torch_s_modes(mode):
    with mode():
        inside = predictions()
    np.testing.assert_allclose(inside, predictions())


@pytest.mark.slow
def test_no_worker_goes_on_flushing_subnormal_numbers():
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    assert int(subprocess.check_output([sys.executable, "-c", AFTER_A_FIT], env=environment)) == 0


def test_a_fit_under_another_default_device():
    with torch.device("meta"):
        inside = predictions()
    np.testing.assert_allclose(inside, predictions())


def test_fits_in_threads_repeat_their_seed():
    def drawn(_):
        return TableDiffusion(n_estimators=1, max_iter=2).fit(TABLE).sample(20)

    with ThreadPoolExecutor(3) as pool:
        assert all(table.equals(drawn(0)) for table in list(pool.map(drawn, range(3))))
