"""Draw synthetic rows and people that keep the table's rules, and give no one away."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetmix._table import MIN_PEOPLE, Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, HetmixError, IntVector
from hetmix.impute import Imputer, Panel, Release, Timeline
from hetmix.nn._diffusion.critic import Critic
from hetmix.nn._diffusion.revealing import Revealer

# A row is drawn again while the critic rejects it, up to this many times.
_CRITIC_ROUNDS = 24
# The same while it breaks a rule, which only given values should make it do for so long.
_RULE_ROUNDS = 40
# The same while it discloses a person.
_MAX_ROUNDS = 90
# A person's later row is drawn this many times, before their rows end without it.
_VISIT_ROUNDS = 10
# A time bound: the most rows of one drawn person.
_MAX_VISITS = 200


class Sampler:
    """Draws matrices of codes and numbers from a fitted model, under its `release`.

    `fixed` holds the values that are given, and `is_blank` the cells that are given as empty.
    """

    def __init__(
        self,
        model: Imputer,
        revealer: Revealer,
        release: Release,
        offsets: Sequence[FloatVector],
        critic: Critic | None,
    ) -> None:
        self._model = model
        self._revealer = revealer
        self._release = release
        self._offsets = offsets
        self._critic = critic
        self._is_modelled = modelled_columns(model, release)
        self._rules = model._rules.among(release.is_drawn)

    def rows(
        self, fixed: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> FloatMatrix:
        """A drawn row for each row of `fixed`."""
        drawn, is_drawn = self._accepted(fixed, is_blank, random)
        if not is_drawn.all():
            raise HetmixError(
                "The model keeps drawing real rows or rare values, as too little is left to "
                "chance. Fit it on more rows or columns, or hold fewer columns fixed."
            )
        return drawn

    def candidates(self, n_rows: int, random: np.random.Generator) -> FloatMatrix:
        """Those of this many free draws that only a critic could reject."""
        fixed = np.full((n_rows, len(self._is_modelled)), np.nan)
        values, is_fixed, is_faulty = self._tried(fixed, np.zeros(fixed.shape, bool), random)
        return values[~is_faulty & ~self._discloses(values, is_fixed)]

    def people(
        self, panel: Panel, fixed: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> tuple[FloatMatrix, IntVector]:
        """As many rows as `fixed` has, which are all equal, and each row's person."""
        bins = self._revealer.bins[panel.position + 1]
        sizes = bins.values.clip(bins.tails[0], bins.tails[-1]).clip(max=_MAX_VISITS)
        shares = bins.weights / bins.values
        shares /= shares.sum()
        values = fixed[:0]
        people = np.zeros(0, np.int64)
        while len(values) < len(fixed):
            n_people = int(np.ceil((len(fixed) - len(values)) / (sizes @ shares)))
            planned = random.choice(sizes, n_people, p=shares)
            rows, owners = self._histories(panel, planned, fixed[0], is_blank[0], random)
            values = np.vstack([values, rows])
            people = np.append(people, owners + people.max(initial=-1) + 1)
        return values[: len(fixed)], people[: len(fixed)]

    def _histories(
        self,
        panel: Panel,
        sizes: FloatVector,
        given: FloatVector,
        is_given_blank: BoolArray,
        random: np.random.Generator,
    ) -> tuple[FloatMatrix, IntVector]:
        """The rows of people with these numbers of them, each drawn given the earlier ones.

        A person ends early where no further row can be drawn, as at the table's last date.
        """
        values = np.empty((0, len(given)))
        owners = np.zeros(0, np.int64)
        active = np.arange(len(sizes))
        while len(active):
            is_earlier = np.isin(owners, active)
            history = np.vstack([values[is_earlier], np.tile(given, (len(active), 1))])
            timeline = Timeline.of(np.append(owners[is_earlier], active), None)
            panel.copy_fixed(history, timeline)
            panel.add_context(history, timeline, only_earlier=True)
            fixed = history[-len(active) :]
            fixed[:, panel.position + 1] = sizes[active]
            is_blank = np.tile(is_given_blank, (len(active), 1))
            held = [*panel.context, *(panel.fixed if len(values) else ())]
            is_blank[:, held] = np.isnan(fixed[:, held])
            if len(values):
                rows, is_drawn = self._accepted(fixed, is_blank, random, may_end=True)
            else:
                rows = self.rows(fixed, is_blank, random)
                is_drawn = np.ones(len(rows), bool)
            values = np.vstack([values, rows[is_drawn]])
            owners = np.append(owners, active[is_drawn])
            active = active[is_drawn & (fixed[:, panel.position] + 1 < sizes[active])]
        order = np.argsort(owners, kind="stable")
        return values[order], owners[order]

    def _accepted(
        self,
        fixed: FloatMatrix,
        is_blank: BoolArray,
        random: np.random.Generator,
        *,
        may_end: bool = False,
    ) -> tuple[FloatMatrix, BoolArray]:
        """Draws, and which of them may be released. A rejected row is drawn again.

        Where a person's rows `may_end`, a row is soon given up, and is never let off a rule.
        """
        drawn = fixed.copy()
        is_drawn = np.zeros(len(fixed), bool)
        pending = np.arange(len(fixed))
        for n_rounds in range(_VISIT_ROUNDS if may_end else _MAX_ROUNDS):
            values, is_fixed, is_faulty = self._tried(fixed[pending], is_blank[pending], random)
            is_rejected = self._discloses(values, is_fixed) | (
                is_faulty & (n_rounds < _RULE_ROUNDS)
            )
            if self._critic is not None and n_rounds < _CRITIC_ROUNDS:
                is_rejected |= self._critic.rejects(values, self._revealer.bins, random)
            is_over = self._is_past_the_end(values)
            drawn[pending] = values
            is_drawn[pending] = ~is_rejected & ~is_over
            pending = pending[is_rejected & ~is_over]
            if not len(pending):
                break
        return drawn, is_drawn

    def _tried(
        self, fixed: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> tuple[FloatMatrix, BoolArray, BoolArray]:
        """One draw for each row, the cells that were not drawn, and the rows that broke a rule."""
        rules = self._rules
        values = rules.deduced(fixed)
        table = Table((), {}, len(values))
        is_fixed = ~np.isnan(values) | is_blank
        is_open = ~is_fixed & self._is_modelled
        is_faulty = np.zeros(len(values), bool)
        # The second pass answers what the first left blank although it applies.
        for is_first in (True, False):
            values = self._revealer.draws(
                table,
                values,
                is_blank,
                is_open,
                random,
                only_shared=True,
                pooled=self._release.pooled,
                may_be_missing=is_first,
                offsets=self._offsets,
            )
            if is_first:
                values = rules.with_shared_blanks(values, is_fixed)
            is_faulty |= rules.out_of_order(values, ~is_fixed)
            pooled = self._release.pooled_levels
            values = rules.enforced(values, is_fixed, is_blank, random, MIN_PEOPLE, pooled)
            is_open = rules.unanswered(values) & ~is_fixed & self._is_modelled
        for is_broken in self._model._rule_checks(values, replace(rules, families=())).values():
            is_faulty |= is_broken
        for tags in self._model._tags:
            is_faulty |= (values[:, tags.part] == 0).all(1) & tags.sets.any(1).all()
        return values, is_fixed, is_faulty

    def _discloses(self, values: FloatMatrix, is_fixed: BoolArray) -> BoolArray:
        """The rows that are real, hold a rare level, or have a derived value in a far tail."""
        discloses = self._release.gives_away(values)
        worked_out = {index for formula in self._rules.formulas for index in formula.columns}
        worked_out.update(index for o in self._rules.orders for index in (o.first, o.second))
        for index in worked_out:
            if tails := self._revealer.bins[index].tails:
                is_beyond = (values[:, index] < tails[0]) | (values[:, index] > tails[-1])
                discloses |= is_beyond & ~is_fixed[:, index]
        return discloses

    def _is_past_the_end(self, values: FloatMatrix) -> BoolArray:
        """The rows in which a column that rises from visit to visit has run out of values."""
        is_over = np.zeros(len(values), bool)
        for order in self._rules.orders:
            if order.first in self._model._context:
                tails = self._revealer.bins[order.second].tails or (np.inf,)
                is_beyond = (values[:, order.second] > tails[-1]) & ~np.isnan(
                    values[:, order.first]
                )
                is_over |= is_beyond | order.is_broken(values)
        return is_over


def modelled_columns(model: Imputer, release: Release) -> BoolArray:
    """The columns that the network draws: those that are released, and the gaps between them."""
    is_modelled = release.is_drawn.copy()
    is_modelled[
        [order.gap_column for order in model._rules.orders if order.gap_column is not None]
    ] = True
    return is_modelled
