"""Tables with dates, free text and vectors."""

import numpy as np
import pandas as pd

from hetmix import Schema

TOPICS = [
    ["chest", "pain", "breath", "heart", "pressure", "palpitations"],
    ["ankle", "fracture", "swollen", "fell", "stairs", "bruise"],
    ["fever", "cough", "throat", "shivering", "infection", "mucus"],
]
FILLERS = ["patient", "reports", "since", "yesterday", "with", "and", "mild", "severe"]
RICH = Schema(text=["note"], datetime=["when"], vectors={"scan": "scan_"})


def notes(group, random):
    return [
        " ".join(random.permutation([*random.choice(TOPICS[g], 4), *random.choice(FILLERS, 4)]))
        for g in group
    ]


def rich(n_rows=300, *, seed=0, missing=0.0):
    """Three groups, which show in a note, a date's hour, a vector and a label, and the groups."""
    random = np.random.default_rng(seed)
    group = random.choice(3, n_rows, p=[0.45, 0.33, 0.22])
    hours = random.integers(730, size=n_rows) * 24 + group * 8 + random.uniform(0, 2, n_rows)
    scans = random.normal(size=(3, 24))[group] + random.normal(size=(n_rows, 24))
    scans[random.random(n_rows) < missing] = np.nan
    stray = random.random(n_rows) < 0.1
    table = pd.DataFrame(
        {
            "note": notes(group, random),
            "when": pd.Timestamp("2021-01-01") + pd.to_timedelta(np.round(hours * 3600), "s"),
            "ward": np.array(list("abc"))[np.where(stray, random.integers(3, size=n_rows), group)],
        }
    )
    table = table.mask(random.random(table.shape) < missing)
    return table.join(pd.DataFrame(scans).add_prefix("scan_")), group
