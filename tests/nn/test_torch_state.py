"""A fit neither depends on the modes that torch is in, nor leaves any behind."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from hetmix.nn import HetMLPRegressor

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
