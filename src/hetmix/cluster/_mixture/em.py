"""Fit a mixture by expectation and maximisation (Dempster, Laird and Rubin 1977)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hetmix._stream import PASSES_UNKEPT, Stream, Whole, merge_all
from hetmix._table import Table, TrainingData
from hetmix._utils import FloatMatrix, IntVector, in_threads, spans
from hetmix.cluster._assign_labels import Placed, largest_first
from hetmix.cluster._echoes import Echoes
from hetmix.cluster._mixture.coding import Coded, MixtureCoding
from hetmix.cluster._mixture.model import CHUNK, Mixture, Sums
from hetmix.cluster._starts import first_least, spread_rows, start_draws

# Every start runs until the log-likelihood of a row gains less than this. The best goes on.
_TRIAL_TOL = 1e-3
_TRIAL_ITER = 30


@dataclass(frozen=True)
class Fitted:
    """A mixture, with the sums that it gives."""

    mixture: Mixture
    sums: Sums
    n_iter: int
    converged: bool

    def bic(self, unit: float) -> float:
        n_rows = self.sums.sizes.sum() / unit
        return float(
            self.mixture.n_parameters * np.log(n_rows) - 2 * self.sums.log_likelihood / unit
        )


def in_chunks(table: Table, coding: MixtureCoding) -> list[Coded]:
    pieces = spans(table.n_rows, CHUNK) or [slice(0, 0)]
    return list(in_threads(lambda rows: coding.code(table.take(rows)), pieces))


def _expect(chunks: list[Coded], mixture: Mixture) -> Sums:
    return merge_all(in_threads(mixture.expect, chunks))


def iterate(
    batches: Stream[list[Coded]], mixture: Mixture, unit: float, max_iter: int, tol: float
) -> Fitted:
    """Until the mean log-likelihood gains under `tol`, or a step would leave a class no row."""
    before = None
    for n_iter in range(1, max_iter + 1):
        batches = batches.kept() if n_iter == PASSES_UNKEPT + 1 else batches
        sums = batches.reduce(partial(_expect, mixture=mixture))
        if before is not None:
            if before.sums.wins.all() and not sums.wins.all():
                return Fitted(before.mixture, before.sums, n_iter, True)
            if sums.log_likelihood - before.sums.log_likelihood < tol * sums.sizes.sum():
                return Fitted(mixture, sums, n_iter, True)
        before = Fitted(mixture, sums, n_iter, False)
        mixture = Mixture.of(mixture.coding, sums, unit)
    assert before is not None
    return before


def from_labels(
    coding: MixtureCoding, rows: Coded, labels: IntVector, k: int, unit: float
) -> Mixture:
    return Mixture.of(coding, Sums.of_labels(coding, rows, labels, k), unit)


def best_of_starts(
    coding: MixtureCoding,
    rows: Coded,
    k: int,
    n_init: int,
    seed: int,
    unit: float,
    *,
    shared: bool = False,
) -> Fitted:
    """The likeliest of short runs from rows that lie far apart (Biernacki et al. 2003)."""

    def costs_from(centres: IntVector) -> FloatMatrix:
        return _costs(coding, rows, rows.take(centres))

    def run(draws: FloatMatrix) -> Fitted:
        start = _at_rows(coding, rows.take(spread_rows(costs_from, rows.weights, draws)))
        if shared and (sums := start.expect(rows)).wins.all():
            start = Mixture.of(coding, sums, unit).sharing()
        return short_run(rows, start, unit)

    return likeliest(list(map(run, start_draws(n_init, k, seed))))


def short_run(rows: Coded, start: Mixture, unit: float) -> Fitted:
    return iterate(Whole([rows]), start, unit, _TRIAL_ITER, _TRIAL_TOL)


def likeliest(found: list[Fitted]) -> Fitted:
    """Among those in which every class has a row, if there are any."""
    found = [fitted for fitted in found if fitted.sums.wins.all()] or found
    return found[first_least([-fitted.sums.log_likelihood for fitted in found])]


def _costs(coding: MixtureCoding, rows: Coded, centres: Coded) -> FloatMatrix:
    """Squared differences and mismatches. A missing number is at the mean, which is 0."""
    of_numbers, of_labels = np.split(coding.weights, [coding.n_numbers])
    numbers = np.nan_to_num(rows.numbers)
    means = np.nan_to_num(centres.numbers)
    costs = [
        of_numbers @ (numbers - mean[:, None]) ** 2 + 2 * of_labels @ (rows.slots != own[:, None])
        for mean, own in zip(means.T, centres.slots.T, strict=True)
    ]
    return np.array(costs)


def _at_rows(coding: MixtureCoding, centres: Coded) -> Mixture:
    """Equal, narrow classes, so that each row goes to the centre of the least `_costs`."""
    k = centres.n_rows
    means = np.nan_to_num(centres.numbers.T)
    levels = np.full((k, coding.sizes.sum()), np.exp(-20.0))
    np.put_along_axis(levels, centres.slots.T.astype(np.intp), 1, axis=1)
    # This is no distribution, and its likelihood must lie below that of the first step.
    # A centre that lacks numbers fits other classes as well as its own, so the prior decides.
    priors = 1e-300 * (1 + 1e-6 * np.isnan(centres.numbers).sum(0))
    return Mixture(coding, priors, means, np.full(means.shape, 0.05), levels)


def place_rows(rows: TrainingData, fitted: Fitted, echoes: Echoes) -> tuple[Mixture, Placed]:
    """The classes from the largest, and the rows in them. Their cost is -log p(x)."""
    k = len(fitted.mixture.priors)

    def place(table: Table, order: IntVector) -> Placed:
        once = echoes(table)
        mixture = fitted.mixture.reordered(order)
        logs, total = mixture.posterior(mixture.coding.code(once))
        costs = -total - mixture.coding.log_slopes(once)
        return Placed.of(table, logs.argmax(0), costs, k, np.exp(logs.max(0)))

    order, placed = largest_first(rows.tables, place, fitted.sums.wins)
    return fitted.mixture.reordered(order), placed
