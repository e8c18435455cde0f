"""`python -m tests.persist.make_fixtures [FOLDER]`: freeze a small model of each new contract case.

Run it before a release. It never overwrites: a fixture stands for the files that users hold.
"""

import json
import sys
import warnings
from pathlib import Path

import pandas as pd

import hetmix
from hetmix._persist.model_file import FORMAT_VERSION
from tests.contract.cases import all_cases, results
from tests.tables import SIZES, planted

FIXTURES = Path(__file__).parents[1] / "io" / "fixtures"
N_CHECKED = 12


def stored_table(folder):
    """The rows that a folder's models were fitted on, and each row's group."""
    table = pd.read_csv(folder / "table.csv", parse_dates=["seen"])
    table["size"] = pd.Categorical(table["size"], SIZES, ordered=True)
    return table, table.pop("group").to_numpy()


def checked_rows(table, model):
    """The first rows, with an unseen level in the last of them."""
    rows = table.head(N_CHECKED).copy()
    rows.loc[N_CHECKED - 1, "city"] = "Unseen"
    return rows[list(model.feature_names_in_)]


def make_fixtures(folder, cases):
    """Write what is absent, and give the names of the new models."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "table.csv").exists():
        table, group = planted(90, missing=0.05)
        days = pd.to_timedelta(group * 200 + table.index, "D")
        table = table.assign(seen=pd.Timestamp("2020-01-01") + days, group=group)
        table.round({"age": 1, "income": 0}).to_csv(folder / "table.csv", index=False)
    table, group = stored_table(folder)
    new = [case for case in cases if not (folder / f"{case.name}.hetmix").exists()]
    for case in new:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hetmix.HetmixWarning)
            X = table[list(case.columns or table.columns)]
            model = case.new().fit(X, case.target(group))
            found = results(model, checked_rows(table, model))
        expected = {"columns": list(found.columns), "rows": found.to_numpy().tolist()}
        (folder / f"{case.name}.json").write_text(json.dumps(expected) + "\n", "utf-8")
        hetmix.save(model, folder / f"{case.name}.hetmix")
    return [case.name for case in new]


if __name__ == "__main__":
    default = FIXTURES / f"format-{FORMAT_VERSION}"
    print(*make_fixtures(Path(sys.argv[1]) if sys.argv[1:] else default, all_cases()), sep="\n")
