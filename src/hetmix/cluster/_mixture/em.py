"""Fit a mixture by expectation and maximisation (Dempster, Laird and Rubin 1977)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hetmix._stream import PASSES_UNKEPT, Stream, Whole, merge_all
from hetmix._table import Table, TrainingData
from hetmix._utils import FloatMatrix, IntVector, in_threads, spans
from hetmix.cluster._assign_labels import Placed, largest_first
from hetmix.cluster._echoes import Echoes
from hetmix.cluster._mixture.coding import MixtureCoding, MixtureRows
from hetmix.cluster._mixture.model import CHUNK, Mixture, SufficientStatistics
from hetmix.cluster._starts import first_least, spread_rows, start_draws

# A short run need only show which start to continue. It stops when the mean log-likelihood gains
# less than this, which is scikit-learn's tolerance for a whole fit, or after so many iterations.
_SHORT_TOL = 1e-3
_SHORT_ITER = 30


@dataclass(frozen=True)
class Fitted:
    """A mixture, with the sufficient statistics from its E step."""

    mixture: Mixture
    sums: SufficientStatistics
    n_iter: int
    converged: bool

    def bic(self, unit: float) -> float:
        n_rows = self.sums.sizes.sum() / unit
        return float(
            self.mixture.n_parameters * np.log(n_rows) - 2 * self.sums.log_likelihood / unit
        )


def in_chunks(table: Table, coding: MixtureCoding) -> list[MixtureRows]:
    """The encoded table, in chunks that threads can process separately."""
    pieces = spans(table.n_rows, CHUNK) or [slice(0, 0)]
    return list(in_threads(lambda rows: coding.code(table.take(rows)), pieces))


def _expect(chunks: list[MixtureRows], mixture: Mixture) -> SufficientStatistics:
    return merge_all(in_threads(mixture.expect, chunks))


def iterate(
    batches: Stream[list[MixtureRows]], mixture: Mixture, unit: float, max_iter: int, tol: float
) -> Fitted:
    """The result of EM from `mixture`.

    It stops when the mean log-likelihood gains less than `tol`, or before a step that would leave a
    class with no rows.
    """
    previous = None
    for n_iter in range(1, max_iter + 1):
        batches = batches.kept() if n_iter == PASSES_UNKEPT + 1 else batches
        sums = batches.reduce(partial(_expect, mixture=mixture))
        if previous is not None:
            if previous.sums.wins.all() and not sums.wins.all():
                return Fitted(previous.mixture, previous.sums, n_iter, True)
            if sums.log_likelihood - previous.sums.log_likelihood < tol * sums.sizes.sum():
                return Fitted(mixture, sums, n_iter, True)
        previous = Fitted(mixture, sums, n_iter, False)
        mixture = Mixture.of(mixture.coding, sums, unit)
    assert previous is not None
    return previous


def from_labels(
    coding: MixtureCoding, rows: MixtureRows, labels: IntVector, k: int, unit: float
) -> Mixture:
    """The mixture given by one M step on hard labels."""
    return Mixture.of(coding, SufficientStatistics.of_labels(coding, rows, labels, k), unit)


def best_of_starts(
    coding: MixtureCoding,
    rows: MixtureRows,
    k: int,
    n_init: int,
    seed: int,
    unit: float,
    *,
    shared: bool = False,
) -> Fitted:
    """The likeliest of `n_init` short EM runs from k-means++ starts (Biernacki et al. 2003)."""

    def costs_from(centres: IntVector) -> FloatMatrix:
        return _costs(coding, rows, rows.take(centres))

    def run(draws: FloatMatrix) -> Fitted:
        centres = rows.take(spread_rows(costs_from, rows.weights, draws))
        start = _at_rows(coding, centres)
        if shared:
            sums = start.expect(rows)
            if sums.wins.all():
                start = Mixture.of(coding, sums, unit).sharing()
        return short_run(rows, start, unit)

    return likeliest(list(map(run, start_draws(n_init, k, seed))))


def short_run(rows: MixtureRows, start: Mixture, unit: float) -> Fitted:
    return iterate(Whole([rows]), start, unit, _SHORT_ITER, _SHORT_TOL)


def without_empty(fits: list[Fitted]) -> list[Fitted]:
    """The fits in which every class has rows, or all of them if there is no such fit."""
    return [fitted for fitted in fits if fitted.sums.wins.all()] or fits


def likeliest(fits: list[Fitted]) -> Fitted:
    """The fit of highest likelihood, preferring fits with no empty class."""
    fits = without_empty(fits)
    return fits[first_least([-fitted.sums.log_likelihood for fitted in fits])]


def _costs(coding: MixtureCoding, rows: MixtureRows, centres: MixtureRows) -> FloatMatrix:
    """Each row's cost from each centre: squared differences, plus 2 for each mismatch.

    A missing number counts as the mean, which is 0.
    """
    number_weights, label_weights = np.split(coding.weights, [coding.n_numbers])
    numbers = np.nan_to_num(rows.numbers)
    means = np.nan_to_num(centres.numbers)
    costs = [
        number_weights @ (numbers - mean[:, None]) ** 2
        + 2 * label_weights @ (rows.slots != slots[:, None])
        for mean, slots in zip(means.T, centres.slots.T, strict=True)
    ]
    return np.array(costs)


def _at_rows(coding: MixtureCoding, centres: MixtureRows) -> Mixture:
    """A starting mixture of narrow classes that assigns each row to its nearest centre."""
    k = centres.n_rows
    means = np.nan_to_num(centres.numbers.T)
    levels = np.full((k, coding.sizes.sum()), np.exp(-20.0))
    np.put_along_axis(levels, centres.slots.T.astype(np.intp), 1, axis=1)
    # The start is not normalised. Tiny priors keep its likelihood below that of the first step.
    # A centre that lacks numbers fits other classes as well as its own, so the prior decides.
    priors = 1e-300 * (1 + 1e-6 * np.isnan(centres.numbers).sum(0))
    return Mixture(coding, priors, means, np.full(means.shape, 0.05), levels)


def place_rows(rows: TrainingData, fitted: Fitted, echoes: Echoes) -> tuple[Mixture, Placed]:
    """The mixture with its classes sorted by size, and all rows labelled at a cost of -log p(x)."""
    k = len(fitted.mixture.priors)

    def place(table: Table, order: IntVector) -> Placed:
        masked = echoes(table)
        mixture = fitted.mixture.reordered(order)
        logs, total = mixture.posterior(mixture.coding.code(masked))
        costs = -total - mixture.coding.log_slopes(masked)
        return Placed.of(table, logs.argmax(0), costs, k, np.exp(logs.max(0)))

    order, placed = largest_first(rows.tables, place, fitted.sums.wins)
    return fitted.mixture.reordered(order), placed
