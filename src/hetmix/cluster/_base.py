"""The base class of the clusterers, and their common errors and warnings."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import is_dask, is_dask_table
from hetmix._space import SAMPLE_ROWS, AxesBlock, Space, plain_blocks
from hetmix._table import Table, TableTransformer, TrainingData, sample_rows, to_pandas
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    count,
    warn,
)
from hetmix.cluster._assign_labels import Placed
from hetmix.cluster._echoes import Echoes
from hetmix.cluster._mixture.coding import N_AXES, MixtureCoding, is_tags
from hetmix.cluster._mixture.em import from_labels
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._profile import Profile
from hetmix.cluster._tally import Tally


class Clusterer(ClusterMixin, TableTransformer):
    """Base class of the clusterers.

    A subclass implements `_distances`, and a `fit` that starts with `_fit_features`, sets `labels_`
    and `_centres`, and ends with `_describe`. Labels are kept only for rows in memory. For a Dask
    DataFrame they are lazy.
    """

    n_clusters: int | str
    min_clusters: int
    max_clusters: int
    n_init: int
    max_iter: int
    n_clusters_: int
    labels_: Any
    _centres: Mapping[str, np.ndarray]
    # A model from an older file has none of these.
    _profile: Profile | None = None
    _density: Mixture | None = None
    _echoes = Echoes((), {}, {})
    _uses_treatment = False
    _describes = True
    _result_name = "cluster"
    _per_row = ("labels_", "confidence_")

    def __getstate__(self) -> dict[str, Any]:
        """The state without lazy labels, whose task graph can hold the whole table."""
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

    def score_samples(self, X: Any) -> FloatVector:
        """How typical each row is. The lowest scores are those of the most unusual rows.

        A score is the row's log-density under a mixture of the clusters, within each of which
        the columns are independent. A missing value counts as a typical one.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        if self._density is None:
            raise HetmixError("This model was saved before hetmix scored rows. Fit it again.")
        return self._density.log_densities(table)

    def with_limited_profiles(
        self,
        clusters: Sequence[int],
        clusters_by_column: Mapping[str, Sequence[int]] | None = None,
        labels: Mapping[str, Collection[Any]] | None = None,
    ) -> Self:
        """A copy whose `profiles_` and `names_` tell only what may be shared.

        Parameters
        ----------
        clusters : list of int
            The clusters that may be described.
        clusters_by_column : dict of str to list of int, optional
            For some columns, the clusters that may be described in place of those.
        labels : dict of str to collection, optional
            For some columns, the levels or tags that may be named. None stands for a missing value.
        """
        model = copy.copy(self)
        model._profile = self._fitted_profile.limited(
            clusters, clusters_by_column or {}, labels or {}
        )
        return model

    @property
    def profiles_(self) -> pd.DataFrame:
        return self._fitted_profile.frame()

    @property
    def names_(self) -> list[str]:
        return list(self._fitted_profile.names)

    @property
    def _fitted_profile(self) -> Profile:
        check_is_fitted(self)
        if self._profile is None:
            raise AttributeError("This model was saved before hetmix kept profiles. Fit it again.")
        return self._profile

    @property
    def cluster_centers_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return to_pandas(self._layout.columns, self._centres)

    def _distances(self, table: Table) -> FloatMatrix:
        raise NotImplementedError

    def _labels(self, table: Table) -> IntVector:
        return np.asarray(self._distances(table).argmin(1))

    def _results(self, table: Table) -> pd.DataFrame:
        results = self._placing(table)
        if self._density is not None:
            if getattr(self, "has_clusters_", None) is False:
                results["confidence"] = np.nan  # without clusters, the boundaries are arbitrary
            results["cluster_name"] = pd.Series(self.names_).array.take(results["cluster"])
            results["typicality"] = self._density.log_densities(table)
        return results

    def _placing(self, table: Table) -> pd.DataFrame:
        """A frame with each row's `cluster`. Subclasses add confidences or coordinates."""
        return pd.DataFrame({"cluster": self._labels(table)})

    def _fit_features(
        self, X: Any, sample_weight: Any, column_weights: Any
    ) -> tuple[TrainingData, TrainingData]:
        """The training data to cluster on, and the same with the `describe` columns added.

        A number that may be a code, such as an age of 999, counts as a blank. Its rows would
        otherwise be the clearest cluster, and hide the others.
        """
        rows = described = self._fit_rows(X, sample_weight, column_weights).without_doubtful()
        only_describing = set(rows.layout.schema.describe) & set(rows.layout.features)
        if only_describing:
            rows = rows.select([n for n in rows.layout.features if n not in only_describing])
            if not rows.layout.features:
                raise HetmixError("Every column only describes. Leave at least one to cluster by.")
        self._layout = rows.layout
        return rows, described

    def _read(self, X: Any) -> Table:
        return super()._read(X).without_doubtful()

    def _describe(
        self,
        described: TrainingData,
        sample: Table,
        labels: IntVector,
        tally: Tally | None = None,
        blocks: Sequence[AxesBlock] = (),
    ) -> None:
        """Fit the cluster profiles and the density for `score_samples`, from a labelled sample.

        `tally` holds the cluster sums of the features over all rows. `blocks` are the encoded text,
        tag and vector features.
        """
        k = self.n_clusters_
        features = self._layout.features
        rows = replace(described, layout=self._layout)
        # Text says little about how unusual a row is, and is slow to encode.
        is_plain = not all(column.has_items for column in sample.columns)
        scored = [block for block in blocks if is_tags(block) or not is_plain]
        coding = MixtureCoding.of(rows, sample, scored)
        unit = rows.count.unit
        mixture = from_labels(coding, coding.code(sample), labels, k, unit)
        self._density = mixture.without_tiny_classes(sample.row_weights().sum() / unit)

        label = self._without_rows()._labels
        extra = [column for column in described.layout.columns if column.name not in features]
        if extra:
            sample = sample_rows(described.tables, SAMPLE_ROWS, 0)
            tally = None
            items = [column.name for column in extra if column.has_items]
            labels = label(sample)
            blocks = [*blocks, *Space(tuple(plain_blocks(described, items, N_AXES))).composed]
        if tally is None:
            tally = described.tables.reduce(lambda table: Tally.of(table, label(table), k))
        naming = [name for name in features if name not in self._echoes.columns]
        profile = Profile.of(tally, sample, labels, blocks, naming, self._echoes.cells)
        self._profile = replace(profile, column_labels=dict(self._layout.schema.column_labels))

    def _keep_rows(self: Any, X: Any, placed: Placed) -> None:
        """Set `labels_` and `confidence_`, for a clusterer that has `predict_proba`."""
        if placed.labels:
            self.labels_ = np.concatenate(placed.labels)
            self.confidence_ = np.concatenate(placed.confidences)
        else:
            self.labels_ = self._lazy_labels(X)
            self.confidence_ = self.predict_proba(X).max(axis=1) if is_dask_table(X) else None

    def _lazy_labels(self, X: Any) -> Any:
        return self.predict(X) if is_dask_table(X) else None

    def _check_search(self) -> None:
        check_int("n_clusters", self.n_clusters, 1, also=("auto",))
        check_int("min_clusters", self.min_clusters, 2)
        if self.n_clusters != "auto" and max(int(self.n_clusters), 2) < self.min_clusters:
            raise HetmixError(
                f"n_clusters is {self.n_clusters}, but min_clusters is {self.min_clusters}. "
                "Give only one of them."
            )
        check_int("max_clusters", self.max_clusters, 2)
        check_int("n_init", self.n_init, 1)
        check_int("max_iter", self.max_iter, 1)

    @property
    def _most_clusters(self) -> int:
        is_open = self.n_clusters == "auto"
        return max(self.min_clusters, self.max_clusters) if is_open else int(self.n_clusters)

    def _counts_to_try(self, n_distinct: int, n_rows: int) -> list[int]:
        """The k given, or those that "auto" tries. Identical rows are one cluster."""
        if self.n_clusters == "auto" and self.min_clusters == 2 and n_distinct < 2:
            return [1]
        least = self.min_clusters if self.n_clusters == "auto" else int(self.n_clusters)
        if least > n_distinct:
            raise too_few_rows(least, n_distinct, n_rows)
        return list(range(least, min(self._most_clusters, n_distinct) + 1))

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
    warn(
        f"{method} did not converge in {count(max_iter, 'iteration')}, so rows near a border may "
        "belong to another cluster. In Python, a higher max_iter lets it go on."
    )
