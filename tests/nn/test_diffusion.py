import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import hetmix
from hetmix import HetmixError
from hetmix.nn import DiffusionEmbedding, TableDiffusion
from tests.impute.tables import assert_possible, clinic, with_holes
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
QUICK = {"hidden_layer_sizes": (16,), "n_estimators": 1, "max_iter": 2, "device": "cpu"}


@pytest.fixture(scope="module", autouse=True)
def short_trials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hetmix.nn._diffusion.revealing._TRIAL_CELLS", 1)
        yield


@pytest.fixture(scope="module")
def real():
    table = clinic()
    jobs = pd.Categorical(["astronaut"] * 4 + ["nurse", "cook"] * 198)
    notes = [f"Seen on ward {number} and sent home after a short talk" for number in range(400)]
    mails = [f"p{number // 5}@example.org" for number in range(400)]
    return table.assign(job=jobs, patient_id=np.arange(400) + 5000, mail=mails, note=notes)


@pytest.fixture(scope="module")
def model(real):
    return TableDiffusion(**QUICK, n_critic_trees=9).fit(real)


def test_drawn_rows_are_possible_and_keep_the_links(model, real):
    drawn, columns = model.sample(800), list(clinic())
    assert list(drawn) == list(real)
    assert_possible(drawn[columns], real[columns])
    assert (drawn["debt"] == 0).mean() == pytest.approx((real["debt"] == 0).mean(), abs=0.06)
    assert drawn["age"].corr(drawn["kg"]) == pytest.approx(real["age"].corr(real["kg"]), abs=0.12)


def test_a_synthetic_table_gives_no_one_away(model, real):
    drawn = model.sample(800)
    assert set(model.withheld_) == {"patient_id", "mail", "note"}
    assert drawn[["mail", "note"]].isna().all(axis=None)
    assert drawn["patient_id"].is_unique and not drawn["patient_id"].isin(real["patient_id"]).any()
    assert list(drawn["job"].cat.categories) == ["cook", "nurse"] and drawn["job"].notna().all()


def test_no_row_is_copied_although_chance_would():
    random = np.random.default_rng(0)
    real = pd.DataFrame(random.integers(12, size=(150, 3)), columns=list("abc"))
    assert TableDiffusion(**QUICK).fit(real).sample(2000).merge(real).empty


def test_the_rows_of_one_person_do_not_make_a_level_common():
    person = np.arange(200) // 10
    real = pd.DataFrame(
        {"who": person, "job": np.where(person < 2, "pilot", "cook"), "x": np.cos(np.arange(200))}
    )
    drawn = TableDiffusion(**QUICK, schema={"group": "who"}).fit(real).sample(300)
    assert set(drawn["job"]) == {"cook"} and drawn["who"].min() > person.max()


def test_given_values_are_held_and_steer_the_rest(model):
    drawn = model.sample(300, given={"region": "south", "age": [20, 85] * 150, "smokes": False})
    assert set(drawn["city"]) == {"Rome", "Bari"} and drawn["packs"].isna().all()
    assert drawn["kg"][1::2].mean() - drawn["kg"][::2].mean() == pytest.approx(19.5, abs=6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"city": "Atlantis"}, 'Choose from "Bari"'),
        ({"job": "astronaut"}, "five people"),
        ({"age": 140}, "from 18 to 89"),
        ({"cty": "Rome"}, 'Did you mean "city"'),
        ({"note": "x"}, "cannot be given"),
        ({"age": [20, 30]}, "one for each"),
    ],
)
def test_a_given_value_that_cannot_be(model, given, message):
    with pytest.raises(HetmixError, match=message):
        model.sample(5, given)


def test_missing_values_are_filled_and_drawn_as_missing():
    real = clinic()
    holed = with_holes(real)
    model = TableDiffusion(**QUICK, n_critic_trees=0).fit(holed)
    for completed in (model.transform(holed), *model.draw(holed, 1)):
        assert_frame_equal(completed.where(holed.notna()), holed)
        assert_possible(completed, real)
    assert model.sample(1000)["visits"].isna().mean() == pytest.approx(0.12, abs=0.05)


def test_unusual_rows_score_lowest(model, real):
    rows = real.head(100).reset_index(drop=True)
    rows.loc[3, "debt"] = 1e6
    rows.loc[7, ["age", "band", "kg", "lb"]] = [18, "old", real["kg"].max(), real["lb"].min()]
    assert set(np.argsort(model.score_samples(rows))[:2]) == {3, 7}


def test_a_saved_model_draws_the_same(model, tmp_path):
    hetmix.save(model, tmp_path / "m.hetmix")
    assert_frame_equal(hetmix.load(tmp_path / "m.hetmix").sample(50), model.sample(50))
    assert not model.sample(50, random_state=1).equals(model.sample(50))


def test_too_few_rows():
    with pytest.raises(HetmixError, match="at least 10 rows"):
        TableDiffusion().fit(clinic(9))


def test_a_large_table_needs_no_linear_start(monkeypatch):
    monkeypatch.setattr("hetmix.nn._diffusion.base.LARGE", 100)
    table, _ = planted()
    model = TableDiffusion(**QUICK | {"max_iter": 12, "learning_rate": 0.03}).fit(table)
    assert (model.transform(table.assign(city=None))["city"] == table["city"]).mean() > 0.9


def test_the_hidden_state_parts_planted_groups():
    table, group = planted()
    labels = KMeans(3, n_init=3, random_state=0).fit_predict(
        DiffusionEmbedding(3, **QUICK).fit_transform(table)
    )
    assert adjusted_rand_score(group, labels) > 0.9
