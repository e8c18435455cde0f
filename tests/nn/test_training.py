import subprocess
import sys
from itertools import count

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import hetmix
from hetmix import HetmixError, HetmixWarning, Schema, nn
from hetmix.nn import _examples
from hetmix.nn._calibration import fit_calibration
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
X, GROUP = planted(missing=0.05)


def small(**params):
    return nn.HetMLPClassifier((8,), **{"n_estimators": 3, "random_state": 0, **params})


def risks(n_rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.normal(size=n_rows), "c": random.choice(["a", "b"], n_rows)})
    risk = expit(1.2 * table["x"] + (table["c"] == "a") - 2.7).to_numpy()
    return table, random.random(n_rows) < risk, risk


@pytest.mark.parametrize("class_weight", [None, "balanced", {True: 30}])
def test_probabilities_are_the_true_risks_under_any_class_weights(class_weight):
    table, y, risk = risks(3000, 0)
    probabilities = small(class_weight=class_weight).fit(table, y).predict_proba(table)[:, 1]
    assert abs(probabilities - risk).mean() < 0.025
    assert probabilities.mean() == pytest.approx(risk.mean(), abs=0.015)


def test_calibration_undoes_a_known_distortion():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 3))
    classes = (logits + random.gumbel(size=logits.shape)).argmax(1)
    distorted = 3 * logits + [1, 0, -2]
    scale, shifts = fit_calibration(distorted, classes, np.ones(len(logits)))
    assert_allclose(softmax(scale * distorted + shifts, 1), softmax(logits, 1), atol=0.03)


def test_a_few_separated_rows_do_not_make_calibration_certain():
    scale, _ = fit_calibration(np.array([[0, 1.0], [0, -1]] * 3), np.array([1, 0] * 3), np.ones(6))
    assert 1 < scale < 1.5


def test_row_weights_change_the_population():
    table = pd.DataFrame({"c": ["a", "b"] * 500})
    y = np.arange(1000) % 4 < 2
    model = small().fit(table, y, sample_weight=np.where(y, 4e-6, 1e-6))
    assert_allclose(model.predict_proba(table[:2])[:, 1], 0.8, atol=0.03)


def test_rows_of_weight_zero_play_no_part():
    kept = np.arange(len(X)) % 4 > 0
    weighted = small(max_iter=3).fit(X, np.where(kept, GROUP, 0), sample_weight=kept * 1.0)
    plain = small(max_iter=3).fit(X[kept], GROUP[kept])
    assert_allclose(weighted.predict_proba(X), plain.predict_proba(X), atol=1e-5)


def test_the_best_epoch_is_kept_and_patience_ends_training(no_warnings):
    (table, y, _), (X_val, y_val, _) = risks(100, 0), risks(200, 1)
    model = nn.VanillaMLPRegressor((32,), learning_rate=0.02, n_iter_no_change=4, random_state=0)
    y, y_val = y - 0.5, y_val - 0.5  # of both signs, so that no prediction is cut off at 0
    model.fit(table, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == model.validation_losses_.argmin() + 1 + 4
    error = np.mean((model.predict(X_val) - y_val) ** 2) / y.var()
    assert error == pytest.approx(model.validation_losses_.min(), rel=1e-4)


def test_validation_rows_are_never_learned_from():
    """They choose the epoch and the share of the blend, so there is no choice of either here."""
    both = [
        nn.HetMLPRegressor((8,), max_iter=1, blend=False).fit(X, GROUP, X_val=X, y_val=y_val)
        for y_val in (GROUP, -9.0 * GROUP)
    ]
    assert (both[0].predict(X) == both[1].predict(X)).all()


@pytest.mark.parametrize("n_estimators", [1, 3, 12])
def test_no_member_is_validated_on_a_group_that_it_has_seen(n_estimators):
    subject = np.repeat(np.arange(100), 3)
    y, table = subject % 2, pd.DataFrame({"name": pd.Categorical(subject), "patient": subject})
    table["pulse"] = np.random.default_rng(0).normal(size=300)  # copies stay together anyway
    params = {"n_estimators": n_estimators, "learning_rate": 0.03, "max_iter": 8}
    leaky = small(schema=Schema(ignore=["patient"]), **params).fit(table, y)
    grouped = small(schema=Schema(group="patient"), **params).fit(table, y)
    assert leaky.best_loss_ < 0.3
    assert grouped.best_loss_ > 0.6


def test_validation_labels_may_lack_a_class_but_not_add_one():
    y = np.array(["a", "b", "c"])[GROUP]
    model = small(max_iter=5).fit(X, y, X_val=X[y == "c"], y_val=y[y == "c"])
    assert model.best_loss_ < log_loss(y, np.full((len(y), 3), 1 / 3))
    for validation, message in [
        ({"X_val": X[:2], "y_val": ["a", "d"]}, 'validation data: y_val has the class "d"'),
        ({"X_val": X[:2], "y_val": ["a"]}, "validation data: y has 1 value"),
        ({"X_val": X[:2].drop(columns="age"), "y_val": y[:2]}, "validation data: .*age"),
        ({"X_val": X}, "both X_val and y_val"),
    ]:
        with pytest.raises(HetmixError, match=message):
            small().fit(X, y, **validation)


def test_the_time_limit_stops_within_an_epoch(monkeypatch):
    monkeypatch.setattr("time.monotonic", count().__next__)  # a second for each batch
    with pytest.warns(HetmixWarning, match="time_limit"):
        model = small(time_limit=15, batch_size=24).fit(X, GROUP)
    assert model.n_iter_ == 2
    assert np.isfinite(model.predict_proba(X)).all()


def test_running_out_of_epochs_warns():
    with pytest.warns(HetmixWarning, match="did not converge"):
        small(max_iter=2).fit(X, GROUP)


def test_the_seed_settles_the_fit_and_torch_is_left_as_it_was():
    state = torch.get_rng_state()
    first, other = (small(max_iter=2, random_state=s).fit(X, GROUP) for s in (0, 1))
    expected = first.predict_proba(X)
    assert torch.equal(torch.get_rng_state(), state)
    assert sys.float_info.min / 2 > 0
    assert not np.allclose(other.predict_proba(X), expected)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            assert (small(max_iter=2).fit(X, GROUP).predict_proba(X) == expected).all()
    finally:
        torch.set_default_dtype(torch.float32)


def test_tables_too_large_to_keep_encoded_give_the_same(monkeypatch):
    expected = small(max_iter=2).fit(X, GROUP).predict_proba(X)
    monkeypatch.setattr(_examples, "_MAX_KEPT_BYTES", 0)
    probabilities = small(max_iter=2).fit(X, GROUP).predict_proba(X)
    assert_allclose(probabilities, expected, atol=1e-6)


def test_only_verbose_prints(capsys):
    small(max_iter=1).fit(X, GROUP)
    assert capsys.readouterr() == ("", "")
    small(max_iter=1, verbose=True).fit(X, GROUP)
    assert "Training" in capsys.readouterr().err


def test_without_torch_the_rest_works_and_networks_say_what_to_install(tmp_path):
    hetmix.save(small(max_iter=1).fit(X, GROUP), tmp_path / "model.hetmix")
    script = """
import sys, importlib.abc, pytest

class NoTorch(importlib.abc.MetaPathFinder):
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, NoTorch())
import hetmix, hetmix.cluster
with pytest.raises(ImportError, match=r'pip install "hetmix\\[nn]"'):
    from hetmix.nn import HetMLPClassifier
with pytest.raises(hetmix.HetmixError, match=r'Cannot load .*pip install "hetmix\\[nn]"'):
    hetmix.load("model.hetmix")
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
