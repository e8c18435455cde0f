"""The rows from which dates, text and vectors are fitted."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from hetmix._space.blocks import Block, Support
from hetmix._stream import total
from hetmix._table import Table, TrainingData, sample_rows

B = TypeVar("B", bound=Block)

SAMPLE_ROWS = 10_000


@dataclass(frozen=True)
class Sampled:
    """Training rows, with samples that are drawn once, and only if they are needed."""

    rows: TrainingData
    _samples: dict[tuple[str, ...], Table] = field(default_factory=dict, init=False)

    def present(self, inputs: tuple[str, ...]) -> Table:
        """A sample of the rows that have this feature, weighted on the effective-count scale."""
        # A feature that few rows have would be all but absent from a sample of any rows.
        has_missing = min(self.rows.distributions[name].missing for name in inputs) > 0
        key = inputs if has_missing else ()
        if key not in self._samples:
            tables = self.rows.tables
            if has_missing:
                tables = tables.map(lambda table: _weighted_if_present(table, inputs))
            self._samples[key] = sample_rows(tables, SAMPLE_ROWS, seed=0)
        sample = self._samples[key].select(inputs)
        count = self.rows.count
        weights = sample.row_weights() * count.effective / count.total
        return replace(sample, weights=weights)

    def missing_share(self, inputs: tuple[str, ...]) -> float:
        """The share of all rows in which every one of these columns is missing."""
        missing = min(self.rows.distributions[name].missing for name in inputs)
        if missing > 0 and len(inputs) > 1:
            missing = total(
                self.rows.tables, lambda t: t.row_weights()[t.all_missing(inputs)].sum()
            )
        return float(missing / self.rows.count.total)

    def support(self, block: Block) -> Support:
        """Any block's points with their probabilities, the missing value last."""
        if not block.needs_rows:
            return block.support(self.rows.distributions[block.column])
        sample = self.present(block.inputs)
        missing = self.missing_share(block.inputs)
        weights = sample.row_weights() / (sample.row_weights().sum() or 1)
        return block.support_at(block.values(sample), weights * (1 - missing), missing)

    def with_missing_values(self, block: B) -> B:
        support = self.support(block)
        _, probabilities = support
        return block.with_missing_values(support, has_missing=bool(probabilities[-1] > 0))


def _weighted_if_present(table: Table, inputs: tuple[str, ...]) -> Table:
    return replace(table.select(inputs), weights=table.row_weights() * ~table.all_missing(inputs))
