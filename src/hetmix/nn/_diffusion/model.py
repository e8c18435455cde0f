"""A diffusion model of a whole table."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from hetmix._table import Study, Table, n_people
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
    check_int,
    check_memory,
    stage,
)
from hetmix.impute import Imputer, Release
from hetmix.nn._diffusion.base import LARGE, DiffusionNetwork
from hetmix.nn._diffusion.critic import N_FOLDS, Critic
from hetmix.nn._diffusion.revealing import Revealer
from hetmix.nn._diffusion.sampling import Sampler, modelled_columns

# The critic learns from this many drawn rows for each real one.
_DRAWS_PER_ROW = 15
# A time bound: the most drawn rows that it learns from.
_MAX_CRITIC_ROWS = 12_000
# With fewer people than this, a critic would learn only chance.
_MIN_CRITIC_PEOPLE = 100
# The outcomes whose links the critic restores. The target and any event come first.
_MAX_OUTCOMES = 2


class TableDiffusion(DiffusionNetwork, Imputer):
    """A masked diffusion model of a table, which fills in missing values and draws new rows.

    Each number is cut into bins, with one for each heavy value. Training hides k of a row's p
    cells, with k uniform from 1 to p, and minimises

        -(1 / k) Σ_hidden j log P(x_j | the visible cells).

    A cell that is truly missing adds only the loss of that fact. To draw, the network reveals one
    column at a time: the labels in random order, and then the numbers. On a small table it starts
    from what a joint Gaussian expects of the hidden cells, and a critic rejects the draws that look
    least real.

    `draw` varies the missing cells but not the model, so its pooled intervals are too narrow. For
    inference, use `ChainedImputer`.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default "auto"
        "auto" is (64, 64), and (256, 256) from 5,000 rows.
    n_estimators : int or "auto", default "auto"
        The networks, which are trained together and averaged. "auto" is 5, and 1 from 5,000 rows.
    n_critic_trees : int, default 240
        The boosted trees that learn to tell drawn rows from real ones, in a table of 100 to 5,000
        independent rows. Only `sample` uses them, so 0, for no critic, saves time if you only fill
        in values. The critic also restores the links of the schema's `target` and `event` to the
        other columns.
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
    rules_ : list of str
        The rules between columns that were found in the rows, and that drawn rows keep.
    withheld_ : dict of str to str
        Each column whose values `sample` does not draw, and why.
    renumbered_ : list of str
        Those of them that get new identifiers. The others are left empty.
    rare_levels_ : dict of str to list
        For the columns that are drawn, the levels that never are by name.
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
    _is_sequential: ClassVar = True
    _critic: Critic | None = None

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | str = "auto",
        *,
        n_estimators: int | str = "auto",
        n_critic_trees: int = 240,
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
        check_int("n_critic_trees", self.n_critic_trees, 0)
        rows, values, head = self._prepare(X)
        self._train_diffusion(rows, self._columns, values, schedule)
        self._release = Release.of(self, rows.tables.whole(), values, head)
        self._offsets: list[FloatVector] = []  # only `sample` needs them
        self.withheld_ = dict(self._release.withheld)
        self._critic = None
        if self.n_critic_trees and self._panel is None and time.monotonic() < schedule.deadline:
            self._critic = self._fit_critic(rows.tables.whole(), values)
        return self

    def _fit_critic(self, table: Table, values: FloatMatrix) -> Critic | None:
        n_real = n_people(table, np.ones(table.n_rows))
        if n_real < _MIN_CRITIC_PEOPLE or table.n_rows >= LARGE or not self._release.is_drawn.any():
            return None
        with stage("Fitting the critic"):
            n_rows = min(_DRAWS_PER_ROW * n_real, _MAX_CRITIC_ROWS)
            drawn = self._sampler(self._release).candidates(n_rows, self._random(None).spawn(1)[0])
            if len(drawn) < n_real:
                return None
            bins = self._trained.design.arguments["columns"]
            columns = np.flatnonzero(self._release.is_drawn)
            # A row's copies are one piece of evidence.
            study = Study(replace(table, groups=table.shared_people, outcome=None))
            rows = np.unique(study.units, return_index=True)[1]
            folds = study.fold_numbers(N_FOLDS, self._seed)[rows]
            outcomes = np.array(
                [i for i in columns if self._columns[i].name in self._outcomes[:_MAX_OUTCOMES]], int
            )
            return Critic.fitted(
                values[rows], drawn, folds, bins, columns, outcomes, self.n_critic_trees, self._seed
            )

    def sample(
        self,
        n_rows: int,
        given: Mapping[str, Any] | None = None,
        *,
        avoid: Any = None,
        random_state: Any = None,
    ) -> Any:
        """Draw a synthetic table, with missing values where the real one would have them.

        Its rows keep the `rules_`. With a `group` it draws people, each with their own number of
        rows, their fixed columns, and their visits in order.

        It holds no real identifier, personal detail or free text. Levels and tags that fewer than
        five people share become "(other)". A draw that equals a real row is drawn again, unless
        five people share that row by chance; a row's copies are one person. Numbers stop where five
        people remain. This is not differential privacy.

        Parameters
        ----------
        n_rows : int
            How many rows.
        given : dict of str to value, optional
            Columns to hold fixed, each at one value or at one for each row. The others are drawn
            to match. A level that was not seen or that few people share is an error, and so is a
            number outside the fitted range. Each row is a person of its own if the values differ
            between rows, or if a column that rises from visit to visit is held.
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
        values, people = self._drawn_values(n_rows, given, release, self._random(random_state))
        synthetic = release.table(values, people, self)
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
        values[:, self._n_written :] = np.nan  # the columns that only the model has are not scored
        is_blank[:, self._n_written :] = False
        is_unseen = np.isnan(values) & ~is_blank & [c.name in table.data for c in self._columns]
        return self._revealer().log_probabilities(table, values, is_blank, is_unseen)

    def _drawn_values(
        self, n_rows: int, given: Any, release: Release, random: np.random.Generator
    ) -> tuple[FloatMatrix, IntVector]:
        """Synthetic rows as codes and numbers, and each row's person."""
        size = 48 * n_rows * max(len(self._layout.names), len(self._columns))
        check_memory(
            size, f"A table of {n_rows:,} rows", "Draw it in parts, each with its own seed."
        )
        fixed, is_blank = release.read_given(given, n_rows, self)
        sampler = self._sampler(release)
        panel = self._panel
        is_alike = (
            np.array_equal(fixed[1:], fixed[:-1], equal_nan=True)
            and (is_blank == is_blank[0]).all()
        )
        if panel is not None and is_alike and np.isnan(fixed[0, list(panel.rising)]).all():
            return sampler.people(panel, fixed, is_blank, random)
        return sampler.rows(fixed, is_blank, random), np.arange(n_rows)

    def _sampler(self, release: Release) -> Sampler:
        revealer = self._revealer(torch.float32)
        if not self._offsets:
            random = np.random.default_rng(self._seed)
            self._offsets = revealer.offsets(modelled_columns(self, release), random)
        return Sampler(self, revealer, release, self._offsets, self._critic)

    def _revealer(self, dtype: torch.dtype = torch.float64) -> Revealer:
        return Revealer(self._trained, self._columns, self._rules.possible, self.device, dtype)

    def _guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        return self._revealer().guesses(table, values, is_blank)

    def _draws(
        self, table: Table, values: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> FloatMatrix:
        is_open = np.isnan(values)
        is_open[:, self._context] = False
        skipped = is_open & self._rules.not_applicable(values)
        return self._revealer().draws(table, values, is_blank, is_open & ~skipped, random)
