"""What the main job and the commands ask of a model that predicts the target."""

from typing import Any, Protocol

import pandas as pd


class Predictor(Protocol):
    """A model of the target. One for classes also has `predict_proba`."""

    @property
    def features_(self) -> list[str]: ...

    def fit(self, X: Any, y: Any) -> Any: ...

    def predict(self, X: Any) -> Any: ...


class ExplainedPredictor(Predictor, Protocol):
    """A predictor whose score is a sum of effects of columns and of pairs."""

    @property
    def effects_(self) -> dict[str, pd.DataFrame]: ...

    @property
    def interactions_(self) -> list[tuple[str, ...]]: ...

    def explain(self, X: Any) -> pd.DataFrame: ...
