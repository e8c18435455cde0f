"""What every estimator with a network shares: its training parameters, and their use."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar

import numpy as np
from rich import progress
from rich.console import Console

from hetmix._stream import Whole
from hetmix._table import Table, TableEstimator, TrainingData, sample_rows
from hetmix._utils import (
    FloatVector,
    HetmixError,
    check_int,
    check_real,
    listening,
    quote,
    seed_from,
    warn,
)
from hetmix.nn._devices import isolated, training_device, without_subnormals
from hetmix.nn._examples import Examples
from hetmix.nn._loop import Epoch, Loss, Schedule, train
from hetmix.nn._trained import Design, Trained

# A file that is read in batches is trained on a sample of this many cells.
_SAMPLE_CELLS = 2_000_000


class NetworkEstimator(TableEstimator):
    """The base of every estimator that trains a network.

    A subclass's constructor takes at least the parameters that are annotated here.
    """

    # What `tune` searches: a pair is a range, and a list holds choices.
    _search_space: ClassVar[dict[str, Any]]

    dropout: float
    learning_rate: float
    weight_decay: float
    batch_size: int | str
    max_iter: int
    n_iter_no_change: int
    time_limit: float | None
    device: Any
    verbose: bool
    random_state: Any
    trials_: list[dict[str, Any]]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trained")

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's `locals()`, unchanged."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _fit_rows(self, *args: Any, **kwargs: Any) -> TrainingData:
        rows = super()._fit_rows(*args, **kwargs)
        for column in rows.layout.columns:
            if 0 < column.high - column.low < 1e-290:
                raise HetmixError(
                    f"The values of column {quote(column.name)} lie too close together for a "
                    "network's arithmetic. Give them in a smaller unit."
                )
        return rows

    def _schedule(self) -> Schedule:
        """Check the training parameters, and start the clock."""
        check_real("dropout", self.dropout, 0, 0.99)
        check_real("learning_rate", self.learning_rate, 0, above=True)
        check_real("weight_decay", self.weight_decay, 0)
        check_int("batch_size", self.batch_size, 1, also=("auto",))
        check_int("max_iter", self.max_iter, 1)
        check_int("n_iter_no_change", self.n_iter_no_change, 1)
        if self.time_limit is not None:
            check_real("time_limit", self.time_limit, 0, above=True)
        return Schedule(
            float(self.learning_rate),
            float(self.weight_decay),
            self.batch_size,
            self.max_iter,
            self.n_iter_no_change,
            time.monotonic() + (self.time_limit or math.inf),
            training_device(self.device),
            seed_from(self.random_state),
        )

    def _train(
        self,
        design: Design,
        examples: Examples,
        baseline: FloatVector,
        schedule: Schedule,
        loss: Loss | None = None,
    ) -> Epoch:
        """Build and train the network, and return its best epoch.

        Without `loss`, the network's `loss` attribute is used.
        """
        bar = listening(_bar) if self.verbose else nullcontext()
        with isolated(schedule.seed, schedule.device), without_subnormals(), bar:
            network = design.build()
            best, losses = train(network, examples, loss or network.loss, baseline, schedule)
        self._trained = Trained(design, best.weights)
        self.validation_losses_ = np.array(losses)
        self.best_loss_ = best.loss
        self.n_iter_ = len(losses)
        if hasattr(self, "trials_"):  # they describe the search that gave an earlier fit
            del self.trials_
        return best


def rows_in_memory(rows: TrainingData, seed: int) -> Table:
    """The rows of positive weight or, of a file that is read in batches, a sample."""
    if isinstance(rows.tables, Whole):
        table: Table = rows.tables.value
        return table.take(np.flatnonzero(table.row_weights()))
    sample = sample_rows(rows.tables, max(_SAMPLE_CELLS // len(rows.layout.columns), 1000), seed)
    if sample.n_rows < rows.count.n_rows:
        warn(f"The network is trained on {sample.n_rows:,} of the {rows.count.n_rows:,} rows.")
    return sample


def layer_widths(hidden_layer_sizes: Any) -> tuple[int, ...]:
    """`hidden_layer_sizes` as a checked tuple of positive integers."""
    sizes = hidden_layer_sizes
    widths = tuple(sizes) if isinstance(sizes, list | tuple | np.ndarray) else (sizes,)
    if not widths:
        raise HetmixError("hidden_layer_sizes must hold at least one width, as (64,) does.")
    for width in widths:
        check_int("Each of hidden_layer_sizes", width, 1)
    return tuple(map(int, widths))


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(description, *columns, console=Console(stderr=True)) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)
