"""Made-up tables with and without clusters. Each comes with the truth about its rows."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from benchmarks._planted import as_labels

Planted = tuple[pd.DataFrame, np.ndarray]
_WORDS = np.array(["oak", "elm", "ash", "fir"])


def _table(columns: list[np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame({f"x{index}": values for index, values in enumerate(columns)})


def _correlated(random: np.random.Generator, n_rows: int, n: int, rho: float) -> np.ndarray:
    return random.normal(random.normal(0, rho**0.5, n_rows), (1 - rho) ** 0.5, (n, n_rows))


def cloud(random: np.random.Generator, n_rows: int = 500, rho: float = 0.5) -> pd.DataFrame:
    """One normal population: four numbers, and four more cut into 2, 3, 4 and 2 labels."""
    hidden = _correlated(random, n_rows, 8, rho)
    return _table([*hidden[:4], *map(as_labels, hidden[4:], (2, 3, 4, 2))])


def yes_no_cloud(random: np.random.Generator, n_rows: int = 500) -> pd.DataFrame:
    return _table([as_labels(values, 2) for values in _correlated(random, n_rows, 8, 0.5)])


def spiked(random: np.random.Generator, n_rows: int = 500) -> pd.DataFrame:
    """Independent columns: amounts of which 40% are 0, and readings of which half end in 0."""
    columns = [random.lognormal(3, 0.5, n_rows) * random.binomial(1, 0.6, n_rows) for _ in "ab"]
    for _ in "ab":
        step = random.choice([1, 10], n_rows)
        columns.append(step * np.round(random.normal(130, 15, n_rows) / step))
    return _table([*columns, as_labels(random.random(n_rows))])


def shuffled(random: np.random.Generator, table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: random.permutation(own.to_numpy()) for name, own in table.items()})


def missing_together(random: np.random.Generator, table: pd.DataFrame) -> Planted:
    """A quarter of the rows lose their first four values. The truth is which those are."""
    is_blank, table = random.random(len(table)) < 0.25, table.copy()
    table.loc[is_blank, table.columns[:4]] = np.nan
    return table, is_blank


def classes(
    random: np.random.Generator,
    k: int = 3,
    n_rows: int = 600,
    *,
    apart: float = 4,
    n_labels: int = 4,
    smallest: float = 1,
    n_noise: int = 0,
    n_correlated: int = 0,
) -> Planted:
    """Round classes in four numbers, the nearest two `apart` standard deviations from each other.

    Each label is the class's own in 70% of the rows, and otherwise any. The classes' sizes fall
    evenly in their logarithm to `smallest` of the first. Noise is independent or correlated.
    """
    sizes = smallest ** np.linspace(0, 1, k)
    truth = random.choice(k, n_rows, p=sizes / sizes.sum())
    layouts = random.normal(size=(30, k, 4))
    gaps = np.array([pdist(centres) for centres in layouts])
    best = (gaps.min(1) / gaps.max(1)).argmax()  # the most even of some random layouts
    columns = list(random.normal(layouts[best][truth] * apart / gaps[best].min()).T)
    for _ in range(n_labels):
        own = random.permutation(np.resize(_WORDS, max(k, 4)))[truth]
        columns.append(np.where(random.random(n_rows) < 0.7, own, random.choice(_WORDS, n_rows)))
    noise = enumerate(random.normal(size=(n_noise, n_rows)))
    columns += [values if index % 2 else as_labels(values) for index, values in noise]
    return _table([*columns, *_correlated(random, n_rows, n_correlated, 0.7)]), truth


def yes_no_classes(random: np.random.Generator, k: int = 2, n_rows: int = 500) -> Planted:
    """Eight answers, each of which a class gives with a chance of 15% or 85%."""
    truth, item = random.integers(k, size=n_rows), np.arange(8)
    patterns = np.array([item < 0, item >= 0] if k == 2 else [item % k == c for c in range(k)])
    says_yes = patterns[truth] ^ (random.random((n_rows, 8)) < 0.15)
    return _table(list(np.where(says_yes, "yes", "no").T)), truth


def one_column_classes(random: np.random.Generator, rho: float = 0, n_rows: int = 600) -> Planted:
    """A cloud, beside one number with two peaks that lie six standard deviations apart."""
    truth = random.integers(2, size=n_rows)
    return cloud(random, n_rows, rho).assign(spend=random.normal(6 * truth)), truth


def skip_pattern(random: np.random.Generator, n_rows: int = 1200) -> Planted:
    """Three classes, and six questions to which the quarter without a car answer "no car"."""
    table, truth = classes(random, 3, n_rows, n_labels=2)
    table["has_car"] = random.choice(["yes", "no"], n_rows, p=[0.75, 0.25])
    for question in range(6):
        table[f"car{question}"] = random.choice(["yes", "no"], n_rows)
        table.loc[table["has_car"] == "no", f"car{question}"] = "no car"
    return table, truth


def recency_frequency_money(random: np.random.Generator, n_rows: int = 2000) -> pd.DataFrame:
    """No classes. Active customers buy often and spend much, whenever they last came."""
    activity = random.normal(size=n_rows)
    frequency = random.poisson(np.exp(2.3 + activity / 2))
    money = random.lognormal(5.5 + activity, 0.4).round()
    return pd.DataFrame(
        {"recency": random.integers(100, size=n_rows), "frequency": frequency, "money": money}
    )


def chain(random: np.random.Generator, n_rows: int = 1000, rho: float = 0.7) -> pd.DataFrame:
    """A, B and C, each of which follows only the one before."""
    columns = [random.normal(size=n_rows)]
    for _ in "BC":
        columns.append(random.normal(rho * columns[-1], (1 - rho**2) ** 0.5))
    return pd.DataFrame(dict(zip("ABC", columns, strict=True)))
