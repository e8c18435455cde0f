import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone

import hetmix
from hetmix import nn
from hetmix.nn._devices import find_device
from tests.contract.cases import results
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
X, GROUP = planted(missing=0.05)


def test_auto_takes_a_gpu_if_there_is_one():
    assert find_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


def test_a_model_predicts_on_the_cpu_when_its_gpu_is_absent():
    model = nn.HetMLPClassifier(max_iter=1, device="cpu").fit(X, GROUP)
    expected = model.predict_proba(X)
    assert (model.set_params(device="cuda:99").predict_proba(X) == expected).all()


@needs_gpu
@pytest.mark.parametrize(
    "estimator",
    [
        nn.HetMLPClassifier(),
        nn.HetMLPRegressor(),
        nn.HetMLPClassifier.survey(),
        nn.VanillaMLPClassifier(d_token=8),
        nn.FTTransformerClassifier(),
        nn.TabTransformerClassifier(),
        nn.AutoencoderEmbedding(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_model_trained_on_a_gpu_gives_the_same_on_a_cpu(estimator, tmp_path):
    state = torch.cuda.get_rng_state()
    model = clone(estimator).set_params(device="cuda", random_state=0).fit(X, GROUP)
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert model.best_loss_ < 0.7 * model.validation_losses_[0]
    hetmix.save(model, tmp_path / "model.hetmix")
    on_cpu = hetmix.load(tmp_path / "model.hetmix").set_params(device="cpu")
    assert_allclose(results(on_cpu, X), results(model, X), atol=1e-8)


@needs_gpu
def test_the_embedding_moves_to_a_gpu():
    module = nn.OccurrenceEmbedding(X, numeric="fourier", power=1, d_token=4)
    inputs = module.prepare(X)
    expected = module(inputs).detach().numpy()
    assert np.allclose(module.cuda()(inputs.cuda()).detach().cpu(), expected, atol=1e-4)
