import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict, cross_val_score

import hetmix
from hetmix import HetmixError, nn
from hetmix.nn._modules.attention import Layer
from tests.tables import planted, six_rows

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
NAMES = ["HetMLP", "VanillaMLP", "FTTransformer", "TabTransformer"]
CLASSIFIERS = [getattr(nn, f"{name}Classifier") for name in NAMES]
REGRESSORS = [getattr(nn, f"{name}Regressor") for name in NAMES]


def crossed(n_rows, seed):
    """A target that no sum of column effects can fit."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.normal(size=n_rows), "c": random.choice(["a", "b"], n_rows)})
    return table, table["x"] * np.where(table["c"] == "a", 1, -1)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.slow
def test_missing_values_and_string_labels_in_cross_validation(kind):
    X = pd.concat([six_rows()] * 20, ignore_index=True)
    y = np.where(X["x"] > 1, "high", "low")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = kind(max_iter=15, random_state=0)
    assert cross_val_score(model, X, y, cv=2, error_score="raise").min() > 0.9
    assert np.isfinite(cross_val_predict(model, X, y, cv=2, method="predict_proba")).all()
    assert set(model.fit(X, y).predict(X)) == {"high", "low"}


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize(("n_rows", "batch_size"), [(2, 256), (6, 256), (10, 8), (9, 8), (4, 1)])
def test_less_than_a_batch_and_a_last_batch_of_one_row(kind, n_rows, batch_size):
    X = planted(n_rows)[0]
    model = kind(batch_size=batch_size, max_iter=2).fit(X, np.arange(n_rows) % 2)
    assert np.isfinite(model.validation_losses_).all()
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    "model",
    [
        *(kind() for kind in REGRESSORS),
        nn.HetMLPRegressor(numeric="fourier", power=0.5, n_estimators=2),
        nn.HetMLPRegressor(backbone="plain", numeric="fourier", n_estimators=2),
        nn.VanillaMLPRegressor(d_token=8),
        nn.VanillaMLPRegressor(d_token=8, numeric="piecewise_linear"),
        nn.FTTransformerRegressor(tokenizer="original"),
        nn.TabTransformerRegressor(tokenizer="original"),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_an_interaction_is_learned_in_the_targets_units(model):
    (X, y), (X_new, y_new) = crossed(600, 0), crossed(300, 1)
    model.set_params(max_iter=10, learning_rate=0.005, random_state=0).fit(X, 1e6 + 1e3 * y)
    assert r2_score(1e6 + 1e3 * y_new, model.predict(X_new)) > 0.85


def test_hetmlp_finds_a_narrow_spike():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"amount": random.integers(60, size=3000)})
    y = random.random(3000) < np.where(X["amount"] == 31, 0.9, 0.1)
    model = nn.HetMLPClassifier((8,), n_estimators=2, random_state=0).fit(X, y)
    before, on_spike, after = model.predict_proba(pd.DataFrame({"amount": [29, 31, 33]}))[:, 1]
    assert on_spike > 0.5 > 0.25 > max(before, after)


def test_a_layer_is_torchs_attention_followed_by_reglu():
    layer, tokens = Layer(8, 2, 0.0, is_first=False), torch.randn(3, 5, 8)
    oracle = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    maps = (layer.queries, layer.keys, layer.values)
    oracle.in_proj_weight.data = torch.cat([part.weight for part in maps])
    oracle.in_proj_bias.data = torch.cat([part.bias for part in maps])
    oracle.out_proj.load_state_dict(layer.mix.state_dict())
    attended = tokens + oracle(*[layer.attention_norm(tokens)] * 3)[0]
    wide = layer.widen(layer.feed_norm(attended))
    expected = attended + layer.narrow(wide[..., :8] * wide[..., 8:].relu())
    torch.testing.assert_close(layer(tokens), expected)
    torch.testing.assert_close(layer(tokens, 1), expected[:, :1])


def test_the_surveys_setting():
    shared = {
        "hidden_layer_sizes": (1024, 512, 256),
        "dropout": 0.1,
        "learning_rate": 0.001,
        "weight_decay": 1e-6,
        "n_iter_no_change": 20,
        "class_weight": "balanced",
        "numeric": "fourier",
        "n_frequencies": 200,
    }
    specific = {"n_estimators": 1, "backbone": "plain", "power": 1, "max_iter": 7}
    assert shared.items() <= nn.VanillaMLPClassifier.survey().get_params().items()
    assert (shared | specific).items() <= nn.HetMLPClassifier.survey(
        max_iter=7
    ).get_params().items()
    assert nn.HetMLPRegressor.survey().power == 1


@pytest.mark.parametrize("kind", [*CLASSIFIERS, nn.AutoencoderEmbedding])
def test_every_scale_and_awkward_columns_survive_a_model_file(kind, tmp_path):
    X, group = planted(missing=0.1)
    random = np.random.default_rng(0)
    X = X.assign(
        when=pd.Timestamp("2020") + pd.to_timedelta(random.integers(20_000, size=len(X)), "h"),
        note=random.choice(["chest pain at rest", "mild cough", "pain in the knee", None], len(X)),
        v1=random.normal(size=len(X)),
        v2=random.normal(size=len(X)),
        one_or_missing=np.where(group == 0, 1.0, np.nan),
        one_rank=pd.Categorical(np.where(group == 1, "b", None), ["a", "b"], ordered=True),
        huge=random.normal(size=len(X)) * 1e200,
    )
    schema = hetmix.Schema(text=["note"], vectors={"v": ["v1", "v2"]})
    model = kind(max_iter=2, schema=schema).fit(X, group)
    hetmix.save(model, tmp_path / "model.hetmix")
    loaded = hetmix.load(tmp_path / "model.hetmix")
    method = "transform" if hasattr(model, "transform") else "predict_proba"
    new = X.assign(city="Atlantis", age=1e12)
    assert np.isfinite(outputs := getattr(loaded, method)(new)).all()
    assert (outputs == getattr(model, method)(new)).all()
    if method == "transform":
        assert loaded.inverse_transform(outputs).drop(columns="note").notna().all(axis=None)
    assert getattr(loaded, method)(X[:0]).shape == (0, outputs.shape[1])


def test_parameters_set_after_fitting_leave_the_model_alone():
    X, group = planted()
    model = nn.FTTransformerClassifier(max_iter=1).fit(X, group)
    before = model.predict_proba(X)
    assert (model.set_params(n_heads=2, d_token=8).predict_proba(X) == before).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.HetMLPClassifier(()), "at least one width"),
        (nn.HetMLPClassifier((8, 0)), "hidden_layer_sizes"),
        (nn.HetMLPClassifier(numeric="bins"), "numeric must be one of"),
        (nn.HetMLPClassifier(dropout=1), "dropout"),
        (nn.HetMLPClassifier(device="tpu"), "device must be"),
        (nn.HetMLPClassifier(device="cuda:99"), "no such GPU"),
        (nn.HetMLPClassifier(class_weight={7: 2}), 'names "7"'),
        (nn.HetMLPClassifier(class_weight="even"), "class_weight must be"),
        (nn.FTTransformerClassifier(30), "multiple of n_heads"),
        (nn.VanillaMLPRegressor(learning_rate=1e30), "diverged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(HetmixError, match=message):
        model.fit(*planted())


def test_identical_rows_are_refused():
    with pytest.raises(HetmixError, match="rows that differ"):
        nn.HetMLPClassifier().fit(pd.DataFrame({"x": [1, 1]}), [0, 1])


def baseline_and_value(n_rows, seed):
    random = np.random.default_rng(seed)
    baseline, rise = random.lognormal(size=n_rows), random.normal(0, 0.1, n_rows)
    columns = {"baseline": baseline, "value": baseline * np.exp(rise), "noise": rise[::-1]}
    return pd.DataFrame(columns), abs(rise) > 0.07


@pytest.mark.parametrize("sign", [1, -1])
def test_hetmlp_reads_a_small_departure_from_a_baseline(sign, tmp_path):
    (X, y), (X_new, y_new) = baseline_and_value(1500, 0), baseline_and_value(500, 1)
    X["value"], X_new["value"] = sign * X["value"], sign * X_new["value"]
    X.loc[:20, "baseline"] = np.nan
    model = nn.HetMLPClassifier((16,), n_estimators=2, max_iter=6, random_state=0).fit(X, y)
    hetmix.save(model, tmp_path / "model.hetmix")
    assert hetmix.load(tmp_path / "model.hetmix").score(X_new, y_new) > 0.8
