"""`aggregate` gives what pandas' `groupby` does, however the rows are stored or cut."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetmix
from benchmarks._planted_logs import order_log
from hetmix import HetmixError, HetmixWarning, aggregate
from hetmix._aggregate import plan, totals

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def messy_log(seed=0, n_customers=60):
    """Orders with empty cells in every column, and two columns that describe the customer."""
    random = np.random.default_rng(seed)
    log = order_log(random, n_customers)[0]
    number = log["customer"].str[1:].astype(int)
    log = log.assign(region=np.array(["north", "south", "east"])[number % 3], age=20.5 + number)
    return log.mask(random.random(log.shape) < 0.1)


def by_pandas(log):
    log = log.dropna(subset="customer")
    groups = log.groupby("customer")
    end = log["date"].max()
    shares = pd.get_dummies(log["aisle"], "share_aisle").groupby(log["customer"]).mean()
    columns = {
        "n_rows": groups.size(),
        "recency_days": (end - groups["date"].max()).dt.days,
        "tenure_days": (end - groups["date"].min()).dt.days,
        **shares,
        "total_amount": groups["amount"].sum(min_count=1),
        "mean_amount": groups["amount"].mean(),
        "region": groups["region"].first(),
        "age": groups["age"].first(),
    }
    return pd.DataFrame(columns)


def assert_same(units, expected):
    pd.testing.assert_frame_equal(units, expected, check_dtype=False, check_index_type=False)


@given(st.integers(0, 1000))
def test_it_agrees_with_groupby(seed):
    log = messy_log(seed)
    assert_same(aggregate(log, "customer"), by_pandas(log))


@pytest.mark.parametrize("form", ["arrow", "polars", "categories", "shuffled"])
def test_the_kind_of_frame_does_not_matter(form):
    log = messy_log()
    if form == "polars":
        other = pytest.importorskip("polars").from_pandas(log)
    elif form == "categories":
        other = log.astype(dict.fromkeys(["customer", "aisle", "region"], "category"))
        other["customer"] = other["customer"].cat.add_categories("never bought")
    else:
        other = pa.table(log) if form == "arrow" else log.sample(frac=1, random_state=0)
    assert_same(aggregate(other, "customer"), by_pandas(log))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("waiting_cells", [1, 2**24])
def test_batches_merge_to_the_whole(tmp_path, monkeypatch, ending, waiting_cells):
    log = messy_log()
    file = tmp_path / f"log.{ending}"
    getattr(log, f"to_{ending}")(file, index=False)
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "70")
    monkeypatch.setattr(totals, "_WAITING_CELLS", waiting_cells)
    assert_same(aggregate(file, "customer"), by_pandas(log))


def test_dask_partitions_merge_to_the_whole():
    dd = pytest.importorskip("dask.dataframe")
    log = messy_log()
    parts = dd.from_pandas(log, npartitions=11)
    assert_same(aggregate(parts, "customer"), by_pandas(log))
    late = parts[parts["date"] > "2024-01-01"]  # some partitions are empty
    assert_same(aggregate(late, "customer"), by_pandas(log[log["date"] > "2024-01-01"]))


def test_a_change_outside_the_sample_is_noticed(monkeypatch):
    monkeypatch.setattr(plan, "_SAMPLE_ROWS", 100)
    log = pd.DataFrame({"k": np.arange(3000) % 300, "plan": "basic", "paid": 1.5})
    log.loc[log["k"] >= 150, "plan"] = "plus"
    log.loc[1507, "plan"] = "plus"
    units = aggregate(log, "k")
    assert units.loc[[7, 8, 200], "share_plan_plus"].tolist() == [0.1, 0, 1]


def test_a_rare_missing_code_is_not_summed(monkeypatch):
    monkeypatch.setattr(plan, "_SAMPLE_ROWS", 300)
    log = order_log(np.random.default_rng(0))[0]
    log.loc[5, "amount"] = -999
    total = aggregate(log, "customer")["total_amount"].sum()
    assert total == pytest.approx(log["amount"].drop(5).sum())


def test_rows_without_a_unit_are_counted_in_a_warning():
    log = pd.DataFrame({"k": [1, 1, 2, np.nan, 0], "x": [1.5, 2.5, 3.5, 4.5, 5.5]})
    with pytest.warns(HetmixWarning, match='Left out 2 rows without a value in "k"'):
        units = aggregate(log, "k", schema={"missing": {"k": [0]}})
    assert units["total_x"].to_dict() == {1: 4, 2: 3.5} and units.index.dtype == np.int64


def test_the_time_is_the_fullest_date_unless_it_is_named():
    log = order_log(np.random.default_rng(0), 30)[0]
    log.insert(0, "returned", (log["date"] + pd.Timedelta(days=3)).where(log.index % 2 == 0))
    log["week"] = (log["date"] - log["date"].min()).dt.days // 7
    last = log.groupby("customer").max(numeric_only=False)
    with pytest.warns(HetmixWarning, match='Recency and tenure come from "date"'):
        units = aggregate(log, "customer")
    assert units["recency_days"].tolist() == (last["date"].max() - last["date"]).dt.days.tolist()
    weeks = aggregate(log, "customer", time="week")["recency_week"]
    assert weeks.tolist() == (last["week"].max() - last["week"]).tolist()


def test_only_common_levels_get_a_share_and_of_two_only_one():
    rows = np.arange(1000)
    log = pd.DataFrame({"k": rows % 50, "online": rows % 3 == 0})
    log["item"] = np.where(rows < 995, np.where(rows % 7, "tea", "jam"), "caviar")
    shares = [name for name in aggregate(log, "k") if name.startswith("share")]
    assert shares == ["share_online_True", "share_item_jam", "share_item_tea"]


def test_no_new_name_replaces_a_column():
    log = pd.DataFrame({"k": list("aab"), "x": [1.5, 2.5, 9], "total_x": [7.5, 7.5, 1]})
    units = aggregate(log.assign(n_rows=0.5), "k").loc["a"].to_dict()
    assert units == {"n_rows_2": 2, "total_x_2": 4, "mean_x": 2, "total_x": 7.5, "n_rows": 0.5}


def test_an_ordered_category_keeps_its_order():
    tiers = pd.Categorical(["tin", "tin", "gold"], ["tin", "gold"], ordered=True)
    units = aggregate(pd.DataFrame({"k": list("aab"), "tier": tiers}), "k")
    assert hetmix.Schema.infer(units).ordinal["tier"] == ["tin", "gold"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"per": "custmer"}, 'no column "custmer".*Did you mean "customer"'),
        ({"per": ["customer"]}, "the name of one column"),
        ({"per": "customer", "time": "day"}, 'no column "day"'),
        ({"per": "customer", "time": "aisle"}, "recency needs dates or numbers"),
        ({"per": "date", "time": "date"}, "both the unit and the time"),
        ({"per": "blank"}, "there are no units"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(HetmixError, match=message):
        aggregate(messy_log().assign(blank=None), **arguments)


def test_the_command_writes_the_same_table(hetmix_command):
    log = messy_log()
    log.to_csv("log.csv", index=False)
    hetmix_command("aggregate", "log.csv", "--per", "customer", "-o", "units.csv")
    assert_same(pd.read_csv("units.csv", index_col="customer"), by_pandas(log))


def test_a_yes_or_no_share_is_among_the_rows_that_say():
    log = pd.DataFrame({"k": list("aaaabc"), "paid": ["yes", "no", None, "yes", None, "no"]})
    np.testing.assert_allclose(aggregate(log, "k")["share_paid_yes"], [2 / 3, np.nan, 0])


def test_units_in_digits_sort_as_numbers():
    log = pd.DataFrame({"k": ["10", "2", "007", "2"], "x": [1.5, 2.5, 3.5, 4.5]})
    assert aggregate(log, "k").index.tolist() == ["2", "007", "10"]
