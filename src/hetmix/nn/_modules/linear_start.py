"""A joint Gaussian's predictions of masked cells, from which the denoiser starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hetmix._space import Space
from hetmix._table import Table
from hetmix._utils import FloatMatrix, IntVector
from hetmix.impute import conditional_moments, precisions
from hetmix.nn._bins import Bins


@dataclass(frozen=True)
class LinearStart:
    """A Gaussian over the coordinates at `places`, each of which is known where its flag is set.

    `precisions` has its inverse covariance and, in training, one fitted without each fold: a
    network would trust in-sample predictions too far. `variances` are the marginal variances under
    each, and `readout` maps `_terms` to the network's outputs.
    """

    places: IntVector
    flags: IntVector
    precisions: tuple[FloatMatrix, ...]
    variances: tuple[FloatMatrix, ...]
    readout: sparse.csr_array

    @classmethod
    def of(
        cls, plain: Space, flagged: Space, bins: Sequence[Bins], table: Table, folds: IntVector
    ) -> "LinearStart":
        """Fit the Gaussian to all rows, and without each fold.

        A block of `flagged` is that of `plain`, followed by its flags.
        """
        starts = np.array([part.start for part in flagged.slices])[plain.owners]
        firsts = np.array([part.start for part in plain.slices])[plain.owners]
        places = starts + np.arange(plain.width) - firsts
        flags = starts + np.bincount(plain.owners)[plain.owners]
        rows = flagged.transform(table)
        x = rows[:, places]
        is_unknown = rows[:, flags] == 0
        readout = np.zeros((4, plain.width, sum(column_bins.n_outputs for column_bins in bins)))
        first = 0
        for (block, part), column_bins in zip(plain, bins, strict=False):
            is_observed = ~table.is_missing(block.column)
            codes = column_bins.codes(table[block.column][is_observed] * 1.0)
            cells = x[is_observed, part]
            if column_bins.scores.any() and block.width:
                readout[0, part, first] = np.linalg.lstsq(cells, column_bins.scores[codes], 1e-8)[0]
                readout[1, part.start, first + 1] = 1
            else:
                members = np.eye(len(column_bins.scores))[codes]
                centres = cells.T @ members / members.sum(0).clip(1)
                readout[2:, part, first + 2 : first + 2 + len(column_bins.scores)] = (
                    centres,
                    centres**2,
                )
            first += column_bins.n_outputs
        held_out = [folds == fold for fold in range(folds.max() + 1)]
        fold_precisions = tuple(precisions(x, is_unknown, plain, held_out))
        variances = tuple(
            np.linalg.inv(precision).diagonal().copy() for precision in fold_precisions
        )
        return cls(
            places, flags, fold_precisions, variances, sparse.csr_array(readout.reshape(-1, first))
        )

    def __call__(self, visible: Tensor, folds: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The rows with their hidden coordinates at the conditional mean, and the first outputs."""
        rows = visible.cpu().numpy().copy()
        x = rows[:, self.places].astype(np.float64)
        is_unknown = rows[:, self.flags] == 0
        choices = np.zeros(len(x), int) if folds is None else folds.cpu().numpy() + 1
        variances = np.empty_like(x)
        margins = np.array(self.variances)[choices]
        for choice in np.unique(choices):
            in_fold = choices == choice
            x[in_fold], variances[in_fold] = conditional_moments(
                x[in_fold], is_unknown[in_fold], self.precisions[choice]
            )
        rows[:, self.places] = x
        outputs = _terms(x, np.where(is_unknown, variances, margins), margins) @ self.readout
        return torch.from_numpy(rows).to(visible), torch.tensor(outputs).to(visible)


def _terms(means: FloatMatrix, variances: FloatMatrix, margins: FloatMatrix) -> FloatMatrix:
    """The features of the conditional moments from which `readout` makes outputs.

    For an ordered column, the mean and the log precision of its normal score. For levels, the
    factors of c and c² in log N(c; mean, variance) - log N(c; 0, margin), as in a discriminant.
    """
    return np.hstack(
        [means, np.log(margins / variances), means / variances, (1 / margins - 1 / variances) / 2]
    )
