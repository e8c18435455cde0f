"""What a selector says of each column, and how often that is wrong."""

import numpy as np
import pandas as pd
import pytest

import hetmix
from benchmarks._planted_targets import exclusive_or, judged, sparse_target
from hetmix import HetmixError, select
from hetmix.select import StructureSelector
from tests.select.test_structure import mixed, quick

pytestmark = pytest.mark.filterwarnings("ignore:No column was chosen")


def test_the_selection_is_what_passes_and_stand_ins_hold_the_truth():
    found = []
    for seed in range(8):
        X, y, true = sparse_target(np.random.default_rng(seed), rho=0.9)
        evidence = quick().fit(X, y).evidence_
        assert evidence["selected"].equals(evidence["q_value"] <= 0.05)
        found.append(judged(evidence, true))
    means = pd.DataFrame(found).mean()
    assert means["false"] <= 0.1 and means["found"] >= 0.8 and means["stand-ins"] <= 4


def test_a_copy_stands_in_and_an_independent_column_does_not():
    X, y = mixed()
    evidence = quick().fit(X.assign(twin=X["weak"] * 2), y).evidence_
    assert evidence.loc["weak", "stand_ins"] == ["twin"]
    assert evidence.loc["ward", "stand_ins"] == [] and evidence.loc["twin", "q_value"] > 0.05


def test_a_sharp_curve_lets_no_correlated_column_in():
    dose, blur, error = np.random.default_rng(0).normal(size=(3, 20_000))
    X = pd.DataFrame({"dose": dose, "echo": dose + 0.3 * blur})
    assert quick().fit(X, np.exp(dose / 2) + 0.02 * error).order_.tolist() == ["dose"]


@pytest.mark.parametrize("count", ["auto", 2])
def test_columns_that_matter_only_together_are_found(count):
    X, y = exclusive_or(np.random.default_rng(0))
    evidence = StructureSelector(count, n_resamples=2).fit(X, y).evidence_
    chosen = evidence[evidence["selected"]]
    assert chosen["together_with"].to_dict() == {"x0": ["x4"], "x4": ["x0"]}
    assert (chosen["frequency"] == 1).all()


def test_a_pair_of_peoples_traits_is_judged_by_people():
    random, who = np.random.default_rng(0), np.arange(60).repeat(20)
    X = pd.DataFrame(random.normal(size=(60, 8))[who]).add_prefix("trait").assign(who=who)
    evidence = quick(schema={"group": "who"}).fit(X, random.normal(size=60)[who]).evidence_
    assert evidence["q_value"].min() > 0.05


def test_kept_columns_come_first_and_are_allowed_for():
    X, y = mixed()
    selector = quick(keep=["two", "copy"]).fit(X.assign(copy=X["bend"]), y)
    assert selector.order_.tolist() == ["copy", "two", "ward", "weak"]
    assert selector.evidence_.loc["two", "q_value"] > 0.05
    assert quick(2, keep="two").fit(X, y).order_.tolist() == ["two", "bend"]
    assert quick(keep="two").fit(X).order_[0] == "two"
    with pytest.raises(HetmixError, match='Did you mean "ward"'):
        quick(keep="wart").fit(X, y)
    with pytest.raises(HetmixError, match="counts them"):
        quick(1, keep=["two", "ward"]).fit(X, y)


@pytest.mark.parametrize("name", select.__all__)
def test_every_selector_has_evidence_by_name(name, tmp_path):
    X, y = mixed(200)
    selector = getattr(select, name)(n_features_to_select=2).fit(X, y)
    hetmix.save(selector, tmp_path / "m.hetmix")
    evidence = hetmix.load(tmp_path / "m.hetmix").evidence_
    assert list(evidence.index) == list(X)
    assert set(evidence.index[evidence["selected"]]) == set(selector.order_)
    assert evidence.iloc[:, 2][evidence["selected"]].notna().all()
