"""What the clusterers share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import is_dask, is_dask_table
from hetmix._table import Table, TableTransformer, to_pandas
from hetmix._utils import FloatMatrix, HetmixError, IntVector, check_int, count, warn
from hetmix.cluster._choose import SCORED_ROWS


class Clusterer(ClusterMixin, TableTransformer):
    """A subclass implements `_distances`, and a `fit` that sets `labels_` and `_centres`.

    Only rows in memory have their labels kept. Those of a Dask DataFrame are lazy.
    """

    n_clusters: int | str
    max_clusters: int
    n_init: int
    max_iter: int
    n_clusters_: int
    _centres: Mapping[str, np.ndarray]
    _uses_treatment = False
    _result_name = "cluster"
    _per_row = ("labels_", "confidence_")

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels hold the way to the whole table, and perhaps the table."""
        return {k: None if is_dask(v) else v for k, v in super().__getstate__().items()}

    def predict(self, X: Any) -> IntVector:
        """Each row's cluster, from 0.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return self._labels(self._read(X))

    def transform(self, X: Any) -> Any:
        """Each row's distance to each cluster. `predict` gives the least.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return self._distances(self._read(X))

    @property
    def cluster_centers_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return to_pandas(self._layout.columns, self._centres)

    def _distances(self, table: Table) -> FloatMatrix:
        raise NotImplementedError

    def _labels(self, table: Table) -> IntVector:
        return np.asarray(self._distances(table).argmin(1))

    def _results(self, table: Table) -> pd.DataFrame:
        return pd.DataFrame({"cluster": self._labels(table)})

    @property
    def _measured_stability(self) -> float | None:
        return None

    def _sampling_notes(self, n_rows: int) -> list[str]:
        """What it estimates from a sample without a warning, since its labels use all rows."""
        estimates = ["The number of clusters"] * (self.n_clusters == "auto")
        if self._measured_stability is not None:
            estimates.append("their stability" if estimates else "Stability")
        if not estimates or n_rows <= SCORED_ROWS:
            return []
        verb = "come" if len(estimates) > 1 else "comes"
        return [f"{' and '.join(estimates)} {verb} from a sample, drawn from the whole table."]

    def _lazy_labels(self, X: Any) -> Any:
        return self.predict(X) if is_dask_table(X) else None

    def _check_search(self) -> None:
        check_int("n_clusters", self.n_clusters, 1, also=("auto",))
        check_int("max_clusters", self.max_clusters, 2)
        check_int("n_init", self.n_init, 1)
        check_int("max_iter", self.max_iter, 1)

    @property
    def _most_clusters(self) -> int:
        return self.max_clusters if self.n_clusters == "auto" else int(self.n_clusters)

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        return (f"distance_{index}" for index in range(self.n_clusters_))


def too_few_rows(n_clusters: int, n_distinct: int, n_rows: int) -> HetmixError:
    return HetmixError(
        f"Cannot make {n_clusters:,} clusters from {count(n_distinct, 'distinct row')} "
        f"(n_samples={n_rows}). Ask for at most {n_distinct:,}."
    )


def warn_of_sample(method: str, n_sampled: int, n_rows: int) -> None:
    warn(
        f"{method} compares all pairs of rows, so it used a sample of {n_sampled:,} of the "
        f"{n_rows:,} rows, and then labelled them all. Set max_samples to use more."
    )


def warn_of_iterations(method: str, max_iter: int) -> None:
    warn(f"{method} did not converge in {count(max_iter, 'iteration')}. Raise max_iter.")
