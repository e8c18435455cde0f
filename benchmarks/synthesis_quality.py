"""Synthetic tables

`TableDiffusion` and CART (synthpop's default, with leaves of five rows) are fitted on half of each
of six public tables, and draw as many rows.

- **Detection** is the 3-fold ROC-AUC of default `HistGradientBoostingClassifier` at telling those
  from the other half. 0.5 is best.
- **Lost** is the fall in the ROC-AUC of boosted trees on that half, when they learn the table's
  target from drawn rows in place of real ones. 0 is best.
- **Nearer** is the share of 2,000 drawn rows whose nearest row, by Gower's distance, is in the
  training half. 0.5 is best, and more means copying.

Each table has one split (seed 0). On the small ones, another split moves each figure by about 0.03.
The defaults were chosen on another split of the same tables.
"""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks._data import CLUSTERING
from benchmarks._imputation import cart, halves, judged, whole
from benchmarks._measure import _status, seconds
from benchmarks._page import table
from hetmix.nn import TableDiffusion

PEERS = ("torch",)
MEASURES = ("detection", "lost", "nearer")


def measured(name: str, seed: int) -> tuple[list[float], list[str]]:
    """Both methods' measures, and what the diffusion model cost."""
    public = whole(name)
    training, held_out = halves(public, seed)
    start, cpu = time.perf_counter(), time.process_time()
    model = TableDiffusion(device="cpu", schema=public.schema, random_state=seed).fit(training)
    cost = [f"{time.perf_counter() - start:.0f}", f"{time.process_time() - cpu:.0f}"]
    if name == "adult":
        cost += [
            f"{seconds(lambda: model.sample(100_000), 1):.0f}",
            f"{_status('VmHWM') / 1000:.2f}",
        ]
    n_rows = max(len(training), 2000)
    drawn = model.sample(n_rows), cart(public, training, n_rows, seed)
    return [x for rows in drawn for x in judged(public, training, held_out, rows, seed)], cost


def run() -> Iterator[str]:
    found, costs = {}, {}
    for name in CLUSTERING:
        found[name], costs[name] = measured(name, 0)
    found["**mean**"] = np.mean(list(found.values()), 0)
    header = ["table", *MEASURES, *(f"CART: {measure}" for measure in MEASURES)]
    yield table(header, [(name, *figures) for name, figures in found.items()])
    yield (
        "## The cost on Adult\n\nThe fit has 24,421 rows. Memory is the whole process's peak. "
        "The machine was busy, so trust only the CPU time."
    )
    yield table(["fit, s", "fit, CPU s", "100,000 rows, s", "peak GB"], [costs["adult"]])
