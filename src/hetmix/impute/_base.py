"""What both imputers share: reading the table, and giving it back with possible values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import Frame, as_frame
from hetmix._schema import (
    Schema,
    format_of,
    is_declared_missing,
    scales_of,
    target_scale,
    with_scales,
)
from hetmix._stream import Stream, frames_of, head_of
from hetmix._table import (
    Study,
    Table,
    TableTransformer,
    TrainingData,
    n_people,
    read_new_rows,
    rows_of,
    sample_rows,
    training_table,
    with_people,
)
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    note,
    seed_from,
    single_blas_thread,
)
from hetmix.impute._added_columns import ModelledColumns
from hetmix.impute._matrix import as_matrix, with_values
from hetmix.impute._modelled_columns import (
    fillable_columns,
    identifying_columns,
    modelled_columns,
    possible_values,
)
from hetmix.impute._notation import Notation, library_of, with_changes
from hetmix.impute._panel import Panel
from hetmix.impute._rule_checks import fixed_in_words, note_skips, rule_checks
from hetmix.impute._rules.find import find_rules
from hetmix.impute._rules.rules import Rules
from hetmix.impute._tags import TagSet

# A larger table is fitted on a sample of its rows.
_MAX_CELLS = 4_000_000
# The schema's keys for columns that are no features, but belong in a model of the missing values.
_OUTCOME_ROLES = ("target", "event", "entry", "exposure", "weight")

# By column, some rows and their new codes or numbers.
Fills = dict[str, tuple[IntVector, FloatVector]]


class Imputer(TableTransformer):
    """The base of the imputers.

    A subclass implements `_guesses`, `_draws`, and a `fit` that starts with `_prepare`.

    These work on the `_columns` that hold levels or numbers, as a matrix of codes and numbers with
    NaN for what is not known. The table beside it has the texts and images, which inform a
    guess but are never filled in.

    The user's columns come first, each with its entry of `_notations`. After them come those that
    only the model has: the `_tags`' indicators, the `_panel`'s columns, and the gaps of orders.
    """

    _min_rows: ClassVar[int]
    # Whether the model learns each row from the person's earlier ones, so that it can draw people.
    _is_sequential: ClassVar[bool] = False
    _tags: Sequence[TagSet] = ()
    _panel: Panel | None = None
    # The positions, among the fitted rows, of people whom the guesses were not learned from.
    _spare_rows: IntVector = np.empty(0, np.int64)
    random_state: Any

    @property
    def rules_(self) -> list[str]:
        check_is_fitted(self)
        no_rows = np.empty((0, len(self._columns)))
        rules = list(self._rule_checks(no_rows))
        if self._panel is not None:
            fixed = (self._columns[index] for index in self._panel.fixed)
            rules += [fixed_in_words(column, self._layout.schema) for column in fixed]
        return rules

    def _rule_checks(self, values: FloatMatrix, rules: Rules | None = None) -> dict[str, BoolArray]:
        return rule_checks(rules or self._rules, self._columns[: len(self._notations)], values)

    def _prepare(self, X: Any) -> tuple[TrainingData, FloatMatrix, Frame]:
        """Find the possible values and the rules, and give the rows to learn from."""
        rows = self._fit_rows(X)
        n_rows = rows.count.n_rows
        if n_rows < self._min_rows:
            raise HetmixError(
                f"{type(self).__name__} needs at least {self._min_rows} rows to learn from, but "
                f"the table has {'1 sample' if n_rows == 1 else n_rows}."
            )
        self._seed = seed_from(self.random_state)
        self._library = library_of(X)
        table = self._sampled(rows.tables)
        if table.n_rows < n_rows:
            note(f"The model is fitted on {table.n_rows:,} of the {n_rows:,} rows.")
        head = head_of(frames_of(X), ())
        schema = rows.layout.schema
        fillable = fillable_columns(table)
        self._identifying = identifying_columns(head, fillable, self._given_schema(), schema)
        self._columns = modelled_columns(fillable, self._identifying)

        groups = table.groups
        table = self._with_people(table)
        first = as_matrix(training_table(rows.layout, head), self._columns)
        self._notations = [
            Notation.of(column, head[column.name], first[:, index], format_of(schema, column.name))
            for index, column in enumerate(self._columns)
        ]
        values = as_matrix(table, self._columns)
        people = Study(table).units
        with single_blas_thread():
            rules = find_rules(self._columns, values, people, self._identifying, schema.keep)
        modelled = ModelledColumns(self._columns, values, rules)
        self._tags = modelled.add_tags(table, head)
        self._panel = None
        if groups is not None:
            self._panel = self._fit_panel(table, modelled, groups)
            if self._panel is not None:
                modelled.add_panel(self._panel, groups)
        modelled.add_gaps()
        self._columns = modelled.columns
        possible = possible_values(table, self._columns, modelled.values, self._notations)
        self._rules = replace(modelled.rules, possible=possible)
        note_skips(self._rules, self._columns)
        items = {c.name for c in table.columns if c.has_items} - {tags.name for tags in self._tags}
        table = table.select([*items, *(notation.column.name for notation in self._notations)])
        return rows_of(rows.layout, self._with_added(table, modelled.values)), modelled.values, head

    def _sampled(self, tables: Stream[Table]) -> Table:
        """The rows that a fit takes of these."""
        return sample_rows(tables, max(_MAX_CELLS // len(self._layout.columns), 1000), self._seed)

    def _fit_panel(
        self, table: Table, modelled: ModelledColumns, groups: IntVector
    ) -> Panel | None:
        is_place = n_people(table, np.ones(table.n_rows)) > len(pd.unique(groups))
        if is_place and self._is_sequential:
            return None
        schema = self._layout.schema
        names = [notation.column.name for notation in self._notations]
        candidates = [index for index, name in enumerate(names) if name not in self._identifying]
        return Panel.of(
            modelled.columns,
            modelled.values,
            groups,
            schema.visit or schema.time,
            candidates,
            is_sequential=self._is_sequential,
        )

    def _with_added(self, table: Table, values: FloatMatrix) -> Table:
        """The table, and after its columns those that only the model has."""
        part = slice(len(self._notations), None)
        added = with_values(Table((), {}, len(values)), self._columns[part], values[:, part])
        columns = table.columns + added.columns
        return replace(table, columns=columns, data={**table.data, **added.data})

    def _with_people(self, table: Table) -> Table:
        """The table with each row's person marked.

        Copies of a row are one person, whatever identifiers they have, and are never split.
        """
        shared = table.select([name for name in table.data if name not in self._identifying])
        people = with_people(shared, self._layout.schema.group).people
        table = replace(table, people=people)
        return replace(table, groups=table.shared_people) if table.groups is None else table

    def transform(self, X: Any) -> Any:
        """The table with the best guess in each missing cell.

        A guess is the likeliest level, or the possible value nearest to the mean. It is 0 where a
        spike at zero is likelier than not. With a `group`, a person's other rows in `X` inform it.
        Guesses vary less than real values, so use `draw` for
        estimates and tests.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw. The schema's outcomes may be absent: they are
            neither read nor filled in.

        Returns
        -------
        table
            Of the kind, columns, types and index of `X`. Observed cells are untouched, and so is
            a code such as -99 unless the schema declares it. Cells that do not apply stay empty.
        """
        frame, table = self._frame_and_table(X)
        completed = self._guessed(X, frame, table)
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform")
        is_renamed = (wanted or get_config()["transform_output"]) != "default"
        if is_renamed and self._library != "numpy" and library_of(X) == "pandas":
            # scikit-learn puts the fitted names on the columns by position.
            return completed.set_axis(frame.names, axis=1).reindex(columns=self._layout.names)
        return completed

    def draw(self, X: Any, n_imputations: int = 20, *, random_state: Any = None) -> list[Any]:
        """Several completed tables, whose missing cells are drawn at random.

        Unlike `transform`, it reads and fills in the schema's outcomes, since an analysis of the
        completed tables would otherwise find their links to the other columns weakened.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        n_imputations : int, default 20
            How many tables. A common rule is one for each percent of the rows that is incomplete.
        random_state : int, optional
            The seed of the draws. By default it is the model's, so a call repeats.

        Returns
        -------
        list of tables
            Each as `transform` gives it.
        """
        check_int("n_imputations", n_imputations, 1)
        frame, table = self._frame_and_table(X)
        values, is_blank = self._known(table, ())
        draws = self._imputations(table, values, is_blank, n_imputations, random_state)
        return [self._written(X, frame, drawn, is_blank) for drawn in draws]

    def _imputations(
        self,
        table: Table,
        values: FloatMatrix,
        is_blank: BoolArray,
        n_imputations: int,
        random_state: Any = None,
    ) -> Iterator[FloatMatrix]:
        for random in self._random(random_state).spawn(n_imputations):
            yield self._completed(table, values, is_blank, random)

    def _completed(
        self,
        table: Table,
        values: FloatMatrix,
        is_blank: BoolArray,
        random: np.random.Generator | None = None,
    ) -> FloatMatrix:
        """The values with best guesses or, with `random`, draws that keep the rules.

        Where a person has no value in a column, their first row is filled in before the others.
        """
        filled = self._filled(table, values, is_blank, random)
        if self._panel is None or table.groups is None:
            return filled
        timeline = self._panel.timeline(values, table.groups)
        is_open = np.isnan(values) & is_blank
        is_anchor = self._panel.anchors(is_open, timeline, are_draws=random is not None)
        if not (is_anchor & ~np.isnan(filled)).any():
            return filled
        values = self._deduced(table, np.where(is_anchor, filled, values))
        return self._filled(table, values, self._with_added_blanks(values, is_blank), random)

    def _filled(
        self,
        table: Table,
        values: FloatMatrix,
        is_blank: BoolArray,
        random: np.random.Generator | None,
    ) -> FloatMatrix:
        if random is None:
            filled = self._guesses(table, values, is_blank)
        else:
            has_blanks = is_blank[:, : self._n_written].any()
            filled = self._draws(table, values, is_blank, random) if has_blanks else values.copy()
        is_fixed = ~np.isnan(values)
        filled[:, self._context] = values[:, self._context]
        is_fixed[:, self._context] = True
        return self._rules.enforced(filled, is_fixed, is_blank, random)

    @property
    def _n_written(self) -> int:
        """The number of modelled columns that reach the user: their own, and the tags'."""
        return self._tags[-1].part.stop if self._tags else len(self._notations)

    @property
    def _context(self) -> list[int]:
        return [] if self._panel is None else list(self._panel.context)

    def _guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        """The values with a possible one in place of each NaN."""
        raise NotImplementedError

    def _draws(
        self, table: Table, values: FloatMatrix, is_blank: BoolArray, random: np.random.Generator
    ) -> FloatMatrix:
        raise NotImplementedError

    def _random(self, random_state: Any) -> np.random.Generator:
        return np.random.default_rng(
            self._seed if random_state is None else seed_from(random_state)
        )

    def _schema_for(self, frames: Any) -> Schema:
        """The schema to fit with, in which no column has an outcome role.

        Outcomes, their follow-up and row weights are columns like the others, and so are a
        vector's.
        """
        schema = super()._schema_for(frames)
        roles = [getattr(schema, role) for role in _OUTCOME_ROLES] + list(schema.post_treatment)
        if isinstance(schema.competing, str) and schema.competing in head_of(frames, ()):
            roles.append(schema.competing)
            # Inference lists it as ignored, to keep it from the features.
            schema = replace(schema, ignore=[n for n in schema.ignore if n != schema.competing])
        self._outcomes = [name for name in roles if name is not None and name not in schema.ignore]
        if schema.task is not None and schema.target not in (None, *scales_of(schema)):
            schema = with_scales(schema, {str(schema.target): target_scale(schema)})
        freed: dict[str, Any] = dict.fromkeys((*_OUTCOME_ROLES, "competing", "task"))
        return replace(schema, positive_class=None, post_treatment=(), vectors={}, **freed)

    def _aligned(self, X: Any) -> Frame:
        needed = [name for name in self._layout.features if name not in self._outcomes]
        return self._layout.select(needed).align(as_frame(X), type(self).__name__)

    def _frame_and_table(self, X: Any) -> tuple[Frame, Table]:
        check_is_fitted(self)
        frame = self._aligned(X)
        table = read_new_rows(self._layout.select(frame.names), frame, X)
        if self._panel is not None:
            table = replace(table, groups=training_table(self._layout.select(()), frame).groups)
        return frame, table

    def _read(self, X: Any) -> Table:
        return X if isinstance(X, Table) else self._frame_and_table(X)[1]

    def _matrix(self, table: Table) -> FloatMatrix:
        """The table's codes and numbers, with its tags' indicators. Other added columns are NaN."""
        values = as_matrix(table, self._columns)
        for tags in self._tags:
            values[:, tags.part] = tags.read(table)
        return values

    def _parts(self) -> dict[str, slice]:
        """For each of the user's modelled columns, its part of the matrix."""
        parts = {n.column.name: slice(index, index + 1) for index, n in enumerate(self._notations)}
        return parts | {tags.name: tags.part for tags in self._tags}

    def _written_notations(self) -> list[Notation]:
        return [*self._notations, *(tags.notation for tags in self._tags)]

    def _as_written(self, values: FloatMatrix, *, is_exact: bool = False) -> FloatMatrix:
        """A column for each of `_written_notations`, in which a set of tags is one code."""
        codes = [tags.codes(values[:, tags.part], is_exact=is_exact) for tags in self._tags]
        return np.column_stack([values[:, : len(self._notations)], *codes])

    def _known(
        self, table: Table, unread: Iterable[str], is_hidden: BoolArray | None = None
    ) -> tuple[FloatMatrix, BoolArray]:
        """The observed or deducible values, and a mask of the empty cells.

        An unseen level is NaN in the values, but is not empty. Nor is a cell that `is_hidden`.
        """
        values = self._matrix(table)
        if is_hidden is not None:
            values[is_hidden] = np.nan
        unread = set(unread)
        is_blank = np.zeros(values.shape, bool)
        for name, part in self._parts().items():
            if name in unread:
                values[:, part] = np.nan
            elif name in table.data:
                is_blank[:, part] = table.is_missing(name)[:, None]
        values = self._deduced(table, values)
        return values, self._with_added_blanks(values, is_blank)

    def _deduced(self, table: Table, values: FloatMatrix) -> FloatMatrix:
        """A copy with what follows from the rules and from each person's other rows."""
        values = self._rules.deduced(values)
        if self._panel is None or table.groups is None:
            return values
        timeline = self._panel.timeline(values, table.groups)
        self._panel.copy_fixed(values, timeline)
        values = self._rules.deduced(values)
        self._panel.add_context(values, timeline, only_earlier=False)
        return self._rules.deduced(values)

    def _with_added_blanks(self, values: FloatMatrix, is_blank: BoolArray) -> BoolArray:
        """The mask, with the context that a person's other rows do not give as empty."""
        if self._panel is None:
            return is_blank
        part = slice(self._panel.start, self._panel.position)
        is_blank = is_blank.copy()
        is_blank[:, part] = np.isnan(values[:, part])
        return is_blank

    def _best_guesses(
        self, table: Table, unread: Iterable[str], is_hidden: BoolArray | None = None
    ) -> tuple[FloatMatrix, BoolArray]:
        """The values with their guesses, and the cells that came empty."""
        values, is_blank = self._known(table, unread, is_hidden)
        return self._completed(table, values, is_blank), is_blank

    def _guessed(self, X: Any, frame: Frame, table: Table) -> Any:
        return self._written(X, frame, *self._best_guesses(table, self._outcomes))

    def _written(self, X: Any, frame: Frame, values: FloatMatrix, is_blank: BoolArray) -> Any:
        notations = {notation.column.name: notation for notation in self._written_notations()}
        fills = self._fills(frame, values, is_blank)
        return with_changes(X, frame, {n: (notations[n], *fill) for n, fill in fills.items()})

    def _fills(self, frame: Frame, values: FloatMatrix, is_blank: BoolArray) -> Fills:
        """The cells to write. A suspected missing-value code stays, unless it is declared."""
        fills = {}
        written = self._as_written(values)
        for (name, part), cells in zip(self._parts().items(), written.T, strict=True):
            is_filled = is_blank[:, part.start] & ~np.isnan(cells)
            if is_filled.any() and self._layout.codes_by_sign and part.start < len(self._notations):
                scale = self._columns[part.start].scale
                is_filled &= is_declared_missing(frame, self.schema_, name, scale)
            if is_filled.any():
                fills[name] = (np.flatnonzero(is_filled), cells[is_filled])
        return fills

    def _results_by_span(self, frame: Frame, table: Table) -> Callable[[slice], pd.DataFrame]:
        frame = self._aligned(frame)
        completed = self._guessed(frame, frame, table)
        completed = completed.drop(columns=self._layout.schema.id or [], errors="ignore")
        return lambda rows: completed.iloc[rows].reset_index(drop=True)

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        return (rename[name] for name in self._layout.names)
