"""`per` analyses a log's units, and the models that come of it take a new log."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import hetmix
from benchmarks._planted_logs import order_log
from hetmix import HetmixError, HetmixWarning

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
LOG, KINDS = order_log(np.random.default_rng(0), 240)
NEW_LOG, NEW_KINDS = order_log(np.random.default_rng(1), 150)


@pytest.fixture(scope="module")
def analysis():
    return hetmix.analyze(LOG, per="customer")


def test_the_kinds_of_customer_are_found(analysis):
    rows = analysis.rows
    assert rows["customer"].tolist() == rows.index.tolist() == KINDS.index.tolist()
    assert adjusted_rand_score(KINDS, rows["cluster"]) > 0.9
    assert analysis.summary["per"] == "customer" and not analysis.summary["warnings"]


def test_a_saved_model_takes_a_new_log(analysis, tmp_path):
    hetmix.save(analysis.model, tmp_path / "model.hetmix")
    model = hetmix.load(tmp_path / "model.hetmix")
    results = model.results(NEW_LOG)
    assert results.index.tolist() == NEW_KINDS.index.tolist()
    assert adjusted_rand_score(NEW_KINDS, results["cluster"]) > 0.9
    for table in (NEW_LOG, hetmix.aggregate(NEW_LOG, "customer")):
        assert model.predict(table).tolist() == results["cluster"].tolist()


def test_a_new_log_on_dask_is_not_summarised_by_partition(analysis):
    parts = pytest.importorskip("dask.dataframe").from_pandas(NEW_LOG, npartitions=4)
    assert analysis.model.predict(parts).tolist() == analysis.model.predict(NEW_LOG).tolist()


def test_a_new_log_gets_the_fitted_columns(analysis):
    log = NEW_LOG.replace({"aisle": {"toys": "games", "baby": "BABY"}})
    units = hetmix.aggregate(NEW_LOG, "customer").assign(share_aisle_toys=0.0)
    np.testing.assert_allclose(analysis.model.transform(log), analysis.model.transform(units))


def test_a_new_log_that_does_not_compare_is_named(analysis):
    with pytest.warns(HetmixWarning, match="This log covers 9\\d days, and the model's covered 72"):
        analysis.model.predict(NEW_LOG[NEW_LOG["date"] < "2023-04-05"])
    with pytest.raises(HetmixError, match=r'lacks "amount".*one row for each "customer"'):
        analysis.model.predict(NEW_LOG.drop(columns="amount"))


def test_a_target_of_the_unit_is_predicted_from_a_new_log():
    log = LOG.assign(loyal=(KINDS == 2)[LOG["customer"]].to_numpy())
    analysis = hetmix.analyze(log, per="customer", target="loyal")
    predicted = analysis.predictor.results(NEW_LOG)["prediction"]
    assert (predicted == (NEW_KINDS == 2)).mean() > 0.9
    assert analysis.predictor.explain(NEW_LOG).index.equals(predicted.index)
    assert any("summarise the whole log" in line for line in analysis.summary["warnings"])


def test_a_target_of_the_row_is_refused_and_its_summary_is_not_given_away():
    with pytest.raises(HetmixError, match=r'differs between the rows.*"total_amount"'):
        hetmix.analyze(LOG, per="customer", target="amount")
    summary = hetmix.analyze(LOG, per="customer", target="total_amount").summary
    assert "mean_amount" in summary["left_out"] and "n_rows" in summary["selected"]


def test_a_column_stands_for_its_summaries_and_a_code_for_none():
    log = LOG.assign(pulse=np.random.default_rng(0).normal(70, 5, len(LOG)))
    schema = {"missing": [7]}
    analysis = hetmix.analyze(
        log, per="customer", describe="aisle", column_weights={"date": 0}, schema=schema
    )
    assert analysis.model.features_ == ["n_rows", "total_amount", "mean_amount", "mean_pulse"]
    assert analysis.summary["n_missing"]["n_rows"] == 0


def test_a_level_of_few_people_names_no_column():
    is_rare = LOG["customer"].isin(KINDS.index[KINDS == 2][:4])
    log = LOG.assign(aisle=LOG["aisle"].mask(is_rare & (LOG.index % 4 > 0), "pharmacy"))
    assert "share_aisle_pharmacy" in hetmix.aggregate(log, "customer")
    assert "pharmacy" not in str(hetmix.analyze(log, per="customer").summary)


def test_per_is_offered_only_where_a_unit_is_split():
    assert any('--per "customer"' in line for line in hetmix.analyze(LOG).summary["warnings"])
    random = np.random.default_rng(0)
    customer = np.arange(400) // 4
    table = pd.DataFrame(random.normal(8 * (customer % 2), 1, (3, 400)).T).assign(customer=customer)
    assert "--per" not in str(hetmix.analyze(table).summary)


def test_the_commands_go_from_one_log_to_the_next(hetmix_command, monkeypatch):
    LOG.to_csv("log.csv", index=False, date_format="%d/%m/%Y")
    NEW_LOG.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    plain = hetmix_command("cluster", "log.csv", "-o", "lines.csv", "--clusters", 3)
    assert '--per "customer"' in plain.output
    hetmix_command("cluster", "log.csv", "--per", "customer", "-o", "a.csv", "--save", "m.hetmix")
    assert adjusted_rand_score(KINDS, pd.read_csv("a.csv")["cluster"]) > 0.9
    hetmix_command("aggregate", "new.csv", "--per", "customer", "-o", "units.csv")
    hetmix_command("apply", "m.hetmix", "units.csv", "-o", "from_units.csv")
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "500")
    hetmix_command("apply", "m.hetmix", "new.csv", "-o", "from_log.csv")
    results = pd.read_csv("from_log.csv")
    pd.testing.assert_frame_equal(results, pd.read_csv("from_units.csv"), rtol=1e-4)
    assert results["customer"].tolist() == NEW_KINDS.index.tolist()
    assert adjusted_rand_score(NEW_KINDS, results["cluster"]) > 0.9


@pytest.mark.usefixtures("without_figures")
def test_the_written_schema_can_be_passed_back(hetmix_command):
    LOG.to_csv("log.csv", index=False)
    command = ["analyze", "log.csv", "--per", "customer"]
    hetmix_command(*command, "-o", "first")
    hetmix_command(*command, "-o", "second", "--schema", "first/schema.json")
    pd.testing.assert_frame_equal(pd.read_csv("first/rows.csv"), pd.read_csv("second/rows.csv"))


def test_a_stored_model_of_units_answers_as_it_did():
    """The files stand for those that users hold, so they are never written again."""
    folder = Path(__file__).parent / "fixture"
    log = hetmix.read_table(folder / "log.csv")
    results = hetmix.load(folder / "model.hetmix").results(log)
    expected = pd.read_csv(folder / "results.csv", index_col="customer")
    pd.testing.assert_frame_equal(results, expected, check_dtype=False, atol=1e-5)
