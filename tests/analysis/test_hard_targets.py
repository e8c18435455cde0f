"""Wild values, long tails and rare events neither hide a signal nor invent one."""

import numpy as np
import pandas as pd
import pytest

import hetmix
from benchmarks._planted import homes, mixed
from hetmix import HetmixWarning
from hetmix.linear import OccurrenceRegressor
from hetmix.select import StructureSelector

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RANDOM = np.random.default_rng(0)
X = homes(RANDOM).drop(columns="rent")
NOISE = RANDOM.normal(size=len(X))
RENT = 100 * X["rooms"] + 50 * NOISE


@pytest.mark.parametrize(
    ("y", "least"),
    [
        (RENT.mask(X.index == 7, 1_000_000), 0.85),
        (RENT.mask(X.index < 3, -1e9), 0.85),
        (np.exp(X["rooms"] + 2 * NOISE), 0.2),
        (np.exp(X["rooms"] + NOISE) * (RANDOM.random(len(X)) < 0.2), 0.05),
        (RENT * 1e200, 0.85),
    ],
    ids=["one wild", "three wild", "long tail", "mostly zero", "huge"],
)
@pytest.mark.slow
def test_the_signal_is_found(y, least, tmp_path):
    analysis = hetmix.analyze(X.assign(y=y), target="y")
    assert analysis.summary["selected"][0] == "rooms"
    figures = analysis.summary["prediction"]
    assert ("capped_score" in figures) == (figures["n_capped"] > 0)
    capped = figures.get("capped_score", figures["score"])
    assert max(capped, figures.get("deviance_explained", 0)) > least
    analysis.write(tmp_path)
    is_mentioned = "With those capped" in (tmp_path / "report.html").read_text()
    assert is_mentioned == (capped - figures["score"] >= 0.05)


def test_a_regressor_is_not_ruled_by_one_slip():
    with pytest.warns(HetmixWarning, match="far from all its others"):
        model = OccurrenceRegressor().fit(X, RENT.mask(X.index == 7, 1_000_000))
    assert model.score(X, RENT) > 0.9


def test_a_regressor_keeps_the_mean_of_a_long_tail():
    y = np.exp(2 * NOISE)
    assert OccurrenceRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("kind", ["lognormal", "rare"])
@pytest.mark.slow
def test_noise_is_seldom_selected_among_rare_levels(kind):
    random = np.random.default_rng(0)
    table = pd.DataFrame(np.minimum(random.zipf(2.5, (1000, 30)), 20)).astype("category")
    selector, n_false = StructureSelector(n_resamples=0, graph_weight=0), 0
    for _ in range(30):
        y = random.lognormal(0, 1.5, 1000) if kind == "lognormal" else random.random(1000) < 0.02
        n_false += len(selector.fit(table, y).order_) > 0
    assert n_false <= 4  # 5% of 30 runs gives more in one seed of 64


def test_a_rare_event_is_still_explained():
    y = RANDOM.random(len(X)) < np.where(X["heating"] == "oil", 0.055, 0.003)
    assert StructureSelector(n_resamples=0).fit(X, y).order_.tolist() == ["heating"]


def test_many_weak_columns_give_one_answer():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(500, 30))
    table = mixed(numbers).assign(y=numbers.sum(1) + random.normal(size=500))
    summary = hetmix.analyze(table, target="y").summary
    by_count, score = summary["prediction"]["score_by_count"], summary["prediction"]["score"]
    assert score == pytest.approx(by_count[str(len(summary["selected"]))])
    assert score > max(by_count.values()) - 0.16
