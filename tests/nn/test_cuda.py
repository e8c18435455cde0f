from contextlib import contextmanager

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone

import hetmix
from hetmix import nn
from hetmix.nn import _devices, _trained
from hetmix.nn._devices import find_device
from hetmix.nn._diffusion import revealing
from tests.contract.cases import results
from tests.nn.simulated_device import ELSEWHERE, SimulatedDevice
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
each_estimator = pytest.mark.parametrize(
    "estimator",
    [
        nn.HetMLPClassifier(),
        nn.HetMLPClassifier(schema={"task": "ordinal"}),
        nn.HetMLPRegressor(),
        nn.HetMLPRegressor(schema={"task": "count"}),
        nn.HetMLPClassifier.survey(hidden_layer_sizes=(32, 32), n_frequencies=8),
        nn.VanillaMLPClassifier(d_token=8),
        nn.FTTransformerClassifier(),
        nn.TabTransformerClassifier(),
        nn.AutoencoderEmbedding(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
X, GROUP = planted(missing=0.05)


def test_auto_takes_a_gpu_if_there_is_one():
    assert find_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


def test_a_model_predicts_on_the_cpu_when_its_gpu_is_absent():
    model = nn.HetMLPClassifier(max_iter=1, device="cpu").fit(X, GROUP)
    expected = model.predict_proba(X)
    assert (model.set_params(device="cuda:99").predict_proba(X) == expected).all()


def test_the_simulated_device_refuses_what_a_gpu_refuses():
    with SimulatedDevice():
        weights = torch.nn.Linear(2, 2).to(ELSEWHERE).weight.detach()
        assert (weights @ weights * torch.tensor(2.0))[np.arange(2)].cpu().numpy().shape == (2, 2)
        for mistake in (lambda: weights + torch.ones(2), (weights + 1).numpy):
            with pytest.raises(RuntimeError, match="device"):
                mistake()


@contextmanager
def on_a_simulated_device():
    with pytest.MonkeyPatch.context() as patch, SimulatedDevice() as device:
        for module in (_devices, _trained, revealing):
            patch.setattr(module, "find_device", lambda _: ELSEWHERE)
        yield
    assert device.n_calls > 100


@each_estimator
def test_no_tensor_is_on_the_wrong_device(estimator):
    model = clone(estimator).set_params(max_iter=1, device="cpu")
    with on_a_simulated_device():
        elsewhere = results(model.fit(X, GROUP), X)
    assert_allclose(elsewhere, results(model, X), atol=1e-8)


def test_no_tensor_of_a_diffusion_model_is_on_the_wrong_device():
    model = nn.TableDiffusion(n_estimators=1, n_critic_trees=0, max_iter=1, device="cpu")
    embedding = nn.DiffusionEmbedding(n_estimators=2, max_iter=1, device="cpu")
    with on_a_simulated_device():
        assert np.isfinite(embedding.fit_transform(X)).all()
        scores = model.fit(X).score_samples(X)
        assert not model.transform(X).isna().any(axis=None)
        assert len(model.sample(20)) == 20
    assert_allclose(scores, model.score_samples(X))


@needs_gpu
@each_estimator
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
