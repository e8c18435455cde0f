from itertools import count

import pytest
from sklearn.linear_model import Ridge

import hetmix
from hetmix import HetmixError, HetmixWarning, nn
from tests.tables import planted

pytest.importorskip("optuna")
pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
X, GROUP = planted()


def test_a_bad_learning_rate_is_mended_and_the_result_saves(tmp_path):
    start = nn.VanillaMLPClassifier((8,), learning_rate=1e-6, max_iter=4)
    space = {"learning_rate": (1e-3, 1e-1), "hidden_layer_sizes": [(8,), (8, 8)], "n_bins": (2, 4)}
    model, again = (
        nn.tune(start, X, GROUP, n_trials=5, param_distributions=space, random_state=0)
        for _ in range(2)
    )
    losses = [trial["loss"] for trial in model.trials_]
    assert model.best_loss_ == min(losses) < losses[0] / 2
    assert (again.get_params(), start.learning_rate) == (model.get_params(), 1e-6)
    hetmix.save(model, tmp_path / "model.hetmix")
    assert hetmix.load(tmp_path / "model.hetmix").trials_ == model.trials_
    assert model.fit(X, GROUP).best_loss_ == min(losses)
    assert not hasattr(model, "trials_")


@pytest.mark.parametrize(
    "kind",
    [
        nn.HetMLPRegressor,
        nn.VanillaMLPRegressor,
        nn.FTTransformerRegressor,
        nn.AutoencoderEmbedding,
    ],
)
def test_each_default_space_is_valid(kind):
    assert len(nn.tune(kind(max_iter=1), X, GROUP, n_trials=3, random_state=0).trials_) == 3


@pytest.mark.parametrize(("network_seed", "used"), [(None, 5), (0, 5), (3, 3)])
def test_an_open_seed_is_the_search_s(network_seed, used):
    network = nn.VanillaMLPClassifier((8,), max_iter=1, random_state=network_seed)
    assert nn.tune(network, X, GROUP, n_trials=1, random_state=5).random_state == used


def test_the_budget_covers_all_trials(monkeypatch):
    clock = count()
    monkeypatch.setattr("time.monotonic", clock.__next__)
    network = nn.VanillaMLPClassifier((8,), max_iter=3)
    assert len(nn.tune(network, X, GROUP, time_limit=60, random_state=0).trials_) > 1
    assert next(clock) < 70
    with pytest.warns(HetmixWarning, match="nothing was searched"):
        nn.tune(network, X, GROUP, time_limit=5)


def test_a_trial_that_diverges_does_not_end_the_search():
    network = nn.VanillaMLPRegressor((8,), max_iter=1)
    model = nn.tune(network, X, GROUP, n_trials=3, param_distributions={"learning_rate": [1e30]})
    assert [trial["loss"] for trial in model.trials_] == [model.best_loss_, *[float("inf")] * 2]


@pytest.mark.parametrize(
    ("estimator", "space", "message"),
    [
        (Ridge(), None, "estimator of hetmix.nn"),
        (nn.HetMLPClassifier(), {"drop_out": (0, 0.5)}, 'Did you mean "dropout"'),
        (nn.HetMLPClassifier(), {"class_weight": [None, "balanced"]}, "cannot be searched"),
        (nn.HetMLPClassifier(), {"dropout": 0.1}, "list of choices"),
    ],
)
def test_bad_searches_are_refused(estimator, space, message):
    with pytest.raises(HetmixError, match=message):
        nn.tune(estimator, X, GROUP, param_distributions=space)
