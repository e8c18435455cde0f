"""No drawn row or value is one person's."""

import numpy as np
import pandas as pd
import pytest

from hetmix.nn import TableDiffusion

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def people(seed, n_people=60):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(20, 80, n_people),
            "kg": random.normal(75, 12, n_people).round(1),
            "salary": np.append(random.integers(20_000, 123_799, n_people - 1), 2_345_678),
            "ward": random.choice(["east", "west", "north"], n_people),
        }
    )


def drawn_from(table, **options):
    return (
        TableDiffusion(n_estimators=1, max_iter=3, n_critic_trees=9, **options)
        .fit(table)
        .sample(600)
    )


@pytest.mark.parametrize(("seed", "copies", "group"), [(0, 3, None), (1, 5, None), (2, 6, "who")])
def test_no_row_is_copied_and_tails_stop_where_five_people_remain(seed, copies, group):
    real = people(seed)
    table = real.loc[real.index.repeat(copies)]
    if group:
        table = table.assign(who=table.index, pulse=np.arange(len(table)) % 37 + 60)
    drawn = drawn_from(table, schema={"group": group})
    assert drawn.merge(real, on=list(real)).empty
    for name in ("age", "kg", "salary"):
        assert drawn[name].between(*real[name].sort_values().iloc[[4, -5]]).all()
    assert drawn["salary"].isin(real["salary"]).mean() < 0.02


def test_in_a_coarse_table_only_rows_of_five_people_come_back():
    table = pd.DataFrame(
        np.random.default_rng(0).choice(list("xxxyz"), (300, 4)), columns=list("abcd")
    )
    counts = drawn_from(table).merge(table.value_counts().reset_index())["count"]
    assert len(counts) and counts.min() >= 5


def test_dates_and_amounts_in_text_are_smoothed():
    random = np.random.default_rng(0)
    days = pd.Timestamp("1950-01-01") + pd.to_timedelta(random.integers(0, 15_000, 200), "D")
    table = people(0, 200).assign(
        start=[f"{day.month}/{day.day}/{day.year}" for day in days],
        pay=[f"${amount:,.2f}" for amount in random.uniform(5000, 20_000, 200)],
    )
    table["age"] = 2020 - days.year  # a rule must not pull the dates back onto real ones
    drawn = drawn_from(table)
    assert drawn["pay"].str.fullmatch(r"\$\d+,\d{3}\.\d\d").all()
    assert drawn["start"].str.fullmatch(r"[1-9]\d?/[1-9]\d?/19\d\d").all()
    assert all(drawn[name].isin(table[name]).mean() < 0.1 for name in ("start", "pay"))


def test_a_heap_at_minus_one_is_drawn_as_it_is():
    table = people(0, 400)
    table["days"] = np.where(table.index % 50 < 41, -1, table.index * 2 + 1)
    drawn = drawn_from(table)["days"]
    assert drawn.notna().all() and 0.75 < (drawn == -1).mean() < 0.89


def test_the_command_writes_nothing_if_rows_are_copied(hetmix_command, monkeypatch):
    people(0).to_csv("t.csv", index=False)

    def copied(model, n_rows, *arguments):
        table = model._read(people(0))
        return model._matrix(table), np.arange(n_rows)

    monkeypatch.setitem(TableDiffusion.__init__.__kwdefaults__, "max_iter", 1)
    monkeypatch.setattr(TableDiffusion, "_drawn_values", copied)
    error = hetmix_command("synthesize", "t.csv", "-o", "s.csv", status=2).stderr
    assert "60 drawn rows would equal a real one" in error
