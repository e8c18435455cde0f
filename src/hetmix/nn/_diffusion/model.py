"""A diffusion model of a whole table."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from hetmix._table import MIN_PEOPLE, Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, HetmixError, check_int, check_memory
from hetmix.impute import Imputer, Release
from hetmix.nn._diffusion.base import DiffusionNetwork
from hetmix.nn._diffusion.revealing import Revealer

# Rows that copy a real row or hold a rare level are drawn at most this many times.
_MAX_ROUNDS = 50


class TableDiffusion(DiffusionNetwork, Imputer):
    """A masked diffusion model of a table, which fills in missing values and draws new rows.

    Each number is cut into bins, with one for each heavy value. Training hides k of a row's p
    cells, with k uniform from 1 to p, and minimises

        -(1 / k) Σ_hidden j log P(x_j | the visible cells).

    A cell that is truly missing adds only the loss of that fact. To draw, the network reveals one
    column at a time: the labels in random order, and then the numbers. On a small table it starts
    from what a joint Gaussian expects of the hidden cells.

    `draw` varies the missing cells but not the model, so its pooled intervals are too narrow. For
    inference, use `ChainedImputer`.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default "auto"
        "auto" is (64, 64), and (256, 256) from 5,000 rows.
    n_estimators : int or "auto", default "auto"
        The networks, which are trained together and averaged. "auto" is 5, and 1 from 5,000 rows.
    dropout : float, default 0
        The share of hidden units that each training step leaves out.
    learning_rate : float, default 0.005
        The optimiser's step size.
    weight_decay : float, default 0.1
        As in AdamW, which is the optimiser.
    batch_size, n_iter_no_change, time_limit, device, verbose, schema, random_state
        As for `HetMLPClassifier`.
    max_iter : int, default 300
        The most epochs. In an epoch a small table is repeated, up to about 4,000 rows.

    Attributes
    ----------
    withheld_ : dict of str to str
        Each column whose values `sample` does not draw, and why.
    renumbered_ : list of str
        Those of them that get new identifiers. The others are left empty.
    rare_levels_ : dict of str to list
        For the columns that are drawn, the levels that never are.
    n_iter_, validation_losses_, best_loss_
        As for `HetMLPClassifier`.

    See Also
    --------
    hetmix.impute.ChainedImputer : Proper multiple imputations, without torch.
    DiffusionEmbedding : The same network's hidden state.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection", section 4.

    E. Hoogeboom et al., "Autoregressive diffusion models", ICLR 2022.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [8, 9, 70, 80] * 10, "ward": list("aabb") * 10})
    >>> model = TableDiffusion(n_estimators=1).fit(table)
    >>> model.transform(pd.DataFrame({"age": [8, 80], "ward": [None, None]}))["ward"].tolist()
    ['a', 'b']
    >>> sorted(set(model.sample(20, given={"ward": "b"})["age"]))
    [70, 80]
    """

    _min_rows: ClassVar = 10

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | str = "auto",
        *,
        n_estimators: int | str = "auto",
        dropout: float = 0.0,
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        batch_size: int | str = "auto",
        max_iter: int = 300,
        n_iter_no_change: int = 5,
        time_limit: float | None = None,
        device: str = "auto",
        verbose: bool = False,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train until the loss on held-out rows stops falling, and keep the best epoch.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale and missing values anywhere.
        y : ignored
            Accepted so that the model fits in a pipeline, whose target it must not see.
        """
        schedule = self._schedule()
        rows, values, head = self._prepare(X)
        self._train_diffusion(rows, self._columns, values, schedule)
        self._release = Release.of(self, rows.tables.whole(), values, head)
        self._offsets: list[FloatVector] = []  # only `sample` needs them
        self.withheld_ = dict(self._release.withheld)
        return self

    def sample(
        self,
        n_rows: int,
        given: Mapping[str, Any] | None = None,
        *,
        avoid: Any = None,
        random_state: Any = None,
    ) -> Any:
        """Draw a synthetic table, with missing values where the real one would have them.

        It holds no real identifier, personal detail or free text, and no level that fewer than five
        people share. A draw that equals a real row is drawn again, unless five people share that
        row by chance; a row's copies are one person. Numbers stop where five people remain. This is
        not differential privacy.

        Parameters
        ----------
        n_rows : int
            How many rows.
        given : dict of str to value, optional
            Columns to hold fixed, each at one value or at one for each row. The others are drawn
            to match. A level that was not seen or that few people share is an error, and so is a
            number outside the fitted range.
        avoid : table, optional
            The real rows that no draw may equal, if there are more than the fitted ones. Give them
            all. The result is checked against them once more, as it would be read from a file.
        random_state : int, optional
            The seed of the draws. By default it is the model's, so a call repeats.

        Returns
        -------
        table
            Of the kind, columns and types that `fit` saw. Identifiers are new ones, and the other
            columns of `withheld_` are empty.
        """
        check_is_fitted(self)
        check_int("n_rows", n_rows, 1)
        release = self._release if avoid is None else self._release.avoiding(avoid, self)
        values = self._drawn_values(n_rows, given, release, self._random(random_state))
        synthetic = release.table(values, self)
        if avoid is not None:
            release.check_no_copies(synthetic, self)
        return synthetic

    @property
    def renumbered_(self) -> list[str]:
        check_is_fitted(self)
        return list(self._release.numbered)

    @property
    def rare_levels_(self) -> dict[str, list[Any]]:
        check_is_fitted(self)
        return {
            column.name: [column.levels[code] for code in rare]
            for column, rare in zip(self._columns, self._release.rare, strict=True)
            if len(rare) and column.name not in self.withheld_
        }

    def score_samples(self, X: Any) -> FloatVector:
        """The log probability of each row's observed cells. Lower is more unusual.

        Numbers count by their bins, and lose more the further they lie beyond their column's usual
        range. A missing cell adds nothing, so compare rows that lack about as many.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        values, is_blank = self._known(table, ())
        values[is_blank] = np.nan
        is_unseen = np.isnan(values) & ~is_blank & [c.name in table.data for c in self._columns]
        return self._revealer().log_probabilities(table, values, is_blank, is_unseen)

    def _drawn_values(
        self, n_rows: int, given: Any, release: Release, random: np.random.Generator
    ) -> FloatMatrix:
        """Synthetic rows as codes and numbers. Rows that disclose a person are drawn again."""
        size = 48 * n_rows * len(self._layout.names)
        check_memory(
            size, f"A table of {n_rows:,} rows", "Draw it in parts, each with its own seed."
        )
        rules = self._rules
        revealer = self._revealer(torch.float32)
        fixed, is_blank = release.read_given(given, n_rows, self)
        if not self._offsets:
            self._offsets = revealer.offsets(release.is_drawn, np.random.default_rng(self._seed))
        drawn = fixed.copy()
        pending = np.arange(n_rows)
        for _ in range(_MAX_ROUNDS):
            values = rules.deduced(fixed[pending])
            blank = is_blank[pending]
            table = Table((), {}, len(values))
            is_fixed = ~np.isnan(values) | blank
            is_open = ~is_fixed & release.is_drawn
            # The second pass answers what the first left blank although it applies.
            for is_first in (True, False):
                values = revealer.draws(
                    table,
                    values,
                    blank,
                    is_open,
                    random,
                    only_shared=True,
                    may_be_missing=is_first,
                    offsets=self._offsets,
                )
                values = rules.enforced(values, is_fixed, blank, random, MIN_PEOPLE)
                is_open = rules.unanswered(values) & ~is_fixed & release.is_drawn
            drawn[pending] = values
            pending = pending[release.gives_away(values)]
            if not len(pending):
                return drawn
        raise HetmixError(
            "The model keeps drawing real rows or rare levels, as too little is left to chance. "
            "Fit it on more rows or columns, or hold fewer columns fixed."
        )

    def _revealer(self, dtype: torch.dtype = torch.float64) -> Revealer:
        return Revealer(self._trained, self._columns, self._rules.possible, self.device, dtype)

    def _guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        return self._revealer().guesses(table, values, is_blank)

    def _draws(
        self, table: Table, values: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> FloatMatrix:
        is_open = np.isnan(values)
        skipped = is_open & self._rules.not_applicable(values)
        return self._revealer().draws(table, values, is_blank, is_open & ~skipped, random)
