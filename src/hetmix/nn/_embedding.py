"""The occurrence space as a torch module."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetmix._parse import as_frame
from hetmix._schema import as_schema, inferred_for_fit, is_inferred
from hetmix._stream import frames_of
from hetmix._table import fit_rows
from hetmix._utils import HetmixError, check_int
from hetmix.nn._inputs import FLOOR, Inputs, fit_inputs

# The spread of the starting frequencies, in cycles per standard deviation of a column.
_FREQUENCY_SD = 0.2


class Fourier(nn.Module):
    """Learnable Fourier features of numbers.

    (n, n_numbers) to (n, n_numbers · 2 n_frequencies), each (1 + sin)/2 or (1 + cos)/2.
    """

    quantiles: Tensor

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.power = inputs.power
        self.floor = inputs.floor
        start = torch.randn(inputs.numbers.width, inputs.n_frequencies) * _FREQUENCY_SD
        self.frequencies = nn.Parameter(start)
        self.register_buffer("quantiles", torch.tensor(inputs.quantiles, dtype=start.dtype))

    def forward(self, numbers: Tensor) -> Tensor:
        return (_waves(numbers, self.frequencies) * self._weights()).flatten(1)

    def project(self, numbers: Tensor, matrices: Tensor) -> Tensor:
        """`self(numbers) @ matrices`, from each column's distinct values alone.

        Measurements repeat a lot, so this saves most of the work of a wide first layer.
        """
        total = numbers.new_zeros(len(matrices), len(numbers), matrices.shape[2])
        parts = matrices.unflatten(1, (len(self.frequencies), -1)).unbind(1)
        columns = zip(numbers.T, self.frequencies, self._weights(), parts, strict=True)
        for values, frequencies, weights, part in columns:
            distinct, positions = values.unique(return_inverse=True)
            waves = (_waves(distinct, frequencies) * weights).expand(len(part), -1, -1)
            total += waves.bmm(part).index_select(1, positions)
        return total

    @torch.no_grad()
    def _weights(self) -> Tensor:
        if self.power == 0:
            return self.frequencies.new_ones(len(self.frequencies), 1)
        # The mean occurrences move with the frequencies. Measuring them on the training
        # quantiles, not on the batch, keeps a row's result free of the rows sent with it.
        return _waves(self.quantiles, self.frequencies).mean(0).clamp(min=self.floor) ** -self.power


def _waves(numbers: Tensor, frequencies: Tensor) -> Tensor:
    angles = numbers[..., None] * (2 * math.pi * frequencies)
    return torch.cat([angles.sin(), angles.cos()], -1).mul_(0.5).add_(0.5)


class Tokens(nn.Module):
    """A linear map for each feature, from its own coordinates to a token."""

    def __init__(self, widths: Sequence[int], d_token: int) -> None:
        super().__init__()
        self.widths = list(widths)
        self.maps = nn.ModuleList(nn.Linear(width, d_token) for width in widths)

    def forward(self, coordinates: Tensor) -> Tensor:
        parts = coordinates.split(self.widths, 1)
        return torch.stack([to_token(x) for to_token, x in zip(self.maps, parts, strict=True)], 1)


class Occurrences(nn.Module):
    """From the coordinates in `inputs.space` to each feature's occurrences, or to its token."""

    _order: Tensor

    def __init__(self, inputs: Inputs, d_token: int | None = None) -> None:
        super().__init__()
        fixed = inputs.occurrences
        numbers = inputs.numbers
        self.columns = fixed.columns
        self._space = inputs.space
        self._n_fixed = fixed.width
        positions = np.array([self.columns.index(name) for name in numbers.columns], np.intp)
        owners = np.append(fixed.owners, np.repeat(positions, 2 * inputs.n_frequencies or 1))
        self.widths: list[int] = np.bincount(owners).tolist()
        order = torch.tensor(owners.argsort(kind="stable"))
        self.register_buffer("_order", order, persistent=False)
        self.fourier = Fourier(inputs) if inputs.n_frequencies and numbers.width else nn.Identity()
        self.tokens = nn.Identity() if d_token is None else Tokens(self.widths, d_token)
        self.d_out = len(owners) if d_token is None else len(self.columns) * d_token

    def forward(self, prepared: Tensor) -> Tensor:
        if prepared.shape[1] > self._n_fixed:
            fixed = prepared[:, : self._n_fixed]
            numbers = prepared[:, self._n_fixed :]
            prepared = torch.cat([fixed, self.fourier(numbers)], 1).index_select(1, self._order)
        return self.tokens(prepared)


class OccurrenceEmbedding(Occurrences):
    """A torch module that puts mixed columns in the occurrence space (Yan's survey, section 3.2).

    A nominal column is one-hot and an ordinal one rank-hot. A number is piecewise-linear over
    quantile bins, or has the learnable Fourier features (Gorishniy et al. 2022)

        (1 + sin 2πcz) / 2  and  (1 + cos 2πcz) / 2,

    where z is its normal score. Coordinate j is multiplied by max(p_j, floor) ** -power, where
    p_j is its mean in the training rows.

    `prepare` turns a table into a tensor, once. Calling the module on rows of that tensor gives
    shape (n_rows, d_out) or, with `d_token`, (n_rows, len(columns), d_token).

    Parameters
    ----------
    X : table
        The training rows. They determine the levels, the bins and the weights, and are not kept.
    numeric : {"piecewise_linear", "fourier", "linear"}, default "piecewise_linear"
        "linear" passes on the normal score itself, unweighted.
    n_bins : int, default 8
        The most bins for a number.
    n_frequencies : int, default 16
        How many c each number has.
    power : float, default 0
        1 is the survey's inverse probability weighting, and 0 is none.
    floor : float, default 0.001
        The least p_j, which bounds the weight of rare occurrences.
    d_token : int, optional
        Map each column's coordinates linearly to a token of this width.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    columns : list of str
        The features, in the output's order. Those that are the same in all rows are left out.
    widths : list of int
        How many occurrences each has.
    d_out : int
        The width of the output, when flattened.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"sex": ["m", "f", "m"], "income": [0, 10, 20]})
    >>> flat = OccurrenceEmbedding(table)
    >>> flat(flat.prepare(pd.DataFrame({"sex": ["m"], "income": [18]})))
    tensor([[0.0000, 1.0000, 1.0000, 0.8000]])
    >>> tokens = OccurrenceEmbedding(table, numeric="fourier", d_token=8)
    >>> tokens(tokens.prepare(table)).shape
    torch.Size([3, 2, 8])
    """

    def __init__(
        self,
        X: Any,
        *,
        numeric: str = "piecewise_linear",
        n_bins: int = 8,
        n_frequencies: int = 16,
        power: float = 0.0,
        floor: float = FLOOR,
        d_token: int | None = None,
        schema: Any = None,
    ) -> None:
        check_int("d_token", d_token, 1, also=(None,))
        frames = frames_of(X)
        given = as_schema(schema)
        rows = fit_rows(frames, inferred_for_fit(frames, given) if is_inferred(schema) else given)
        inputs = fit_inputs(
            rows,
            numeric=numeric,
            n_bins=n_bins,
            n_frequencies=n_frequencies,
            power=power,
            floor=floor,
        )
        super().__init__(inputs, d_token)
        self._layout = rows.layout

    def prepare(self, X: Any) -> Tensor:
        """A table as the module's input: a CPU tensor with a row for each of its rows.

        Parameters
        ----------
        X : table
            Rows with the columns that the module was built with.
        """
        table = self._layout.read(self._layout.align(as_frame(X), type(self).__name__))
        return torch.from_numpy(self._space.transform(table)).to(torch.get_default_dtype())

    def forward(self, prepared: Tensor) -> Tensor:
        """The occurrences, or the tokens, of rows from `prepare`.

        Parameters
        ----------
        prepared : torch.Tensor
            Rows of the tensor that `prepare` gives.
        """
        if not isinstance(prepared, Tensor) or prepared.shape[1:] != (self._space.width,):
            raise HetmixError(
                f"OccurrenceEmbedding takes a tensor of shape (n_rows, {self._space.width}). "
                "Make it from a table with the module's prepare method."
            )
        return super().forward(prepared)
