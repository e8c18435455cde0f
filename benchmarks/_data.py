"""The public tables, and the made-up ones."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import hetmix
from hetmix._schema.queries import held_out, levels_of, scales_of, with_scales

FOLDER = Path(os.environ.get("HETMIX_DATA", Path(__file__).parents[2] / "shared" / "data"))
CLUSTERING = ("credit_approval", "adult", "german_credit", "heart_disease", "penguins", "titanic")
PREDICTION = ("aki_alert", "adult", "credit_approval", "german_credit", "heart_disease")
PREDICTION += ("titanic", "ames_housing")
ALL = (*CLUSTERING, "aki_alert", "ames_housing", "mfeat")
N_LEVELS = (2, 3, 4, 5, 6, 8, 10, 12, 20, 40)


@dataclass(frozen=True)
class Public:
    """A public table's features, its target, and a schema that gives only their scales."""

    X: pd.DataFrame
    y: pd.Series
    schema: hetmix.Schema


def paths(name: str) -> tuple[Path, Path]:
    """A public table's file and its schema file."""
    for ending in (".csv", ".csv.gz"):
        if (file := FOLDER / f"{name}{ending}").exists():
            return file, FOLDER / f"{name}.schema.json"
    raise SystemExit(f"{name}.csv is not in {FOLDER}. Set HETMIX_DATA to the tables' folder.")


def load(name: str, most_rows: int | None = None) -> Public:
    file, schema_file = paths(name)
    schema = hetmix.Schema.load(schema_file)
    data = hetmix.read_table(file, schema=schema)
    if most_rows is not None and len(data) > most_rows:
        data = data.sample(most_rows, random_state=0).reset_index(drop=True)
    data.attrs.clear()
    schema = hetmix.Schema.infer(data, schema=schema)
    unused = held_out(schema)
    scales = {c: scale for c, scale in scales_of(schema).items() if c not in unused}
    X = data[[column for column in data if column in scales]]
    orders = {name: levels_of(schema, name) for name in schema.ordinal}
    return Public(X, data[schema.target], with_scales(hetmix.Schema(), scales, orders))


def with_shuffled_copies(table: Public, seed: int) -> Public:
    """Add three shuffled copies of every column, as `age~1`, and shuffle the column order."""
    random = np.random.default_rng(seed)
    columns = dict(table.X.items())
    scales = scales_of(table.schema)
    orders = {name: levels_of(table.schema, name) for name in table.schema.ordinal}
    for name, values in table.X.items():
        for copy in (f"{name}~{number}" for number in (1, 2, 3)):
            columns[copy] = values.iloc[random.permutation(len(values))].set_axis(values.index)
            scales[copy] = scales[name]
            if name in orders:
                orders[copy] = orders[name]
    X = pd.DataFrame({name: columns[name] for name in random.permutation(list(columns)).tolist()})
    return Public(X, table.y, with_scales(hetmix.Schema(), scales, orders))


def for_peers(table: Public) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Z-scored numbers and ordinal ranks filled with medians; labels with a level for missing."""
    numbers, labels = {}, {}
    for name, values in table.X.items():
        if name in table.schema.nominal:
            labels[name] = values.astype(object).fillna("(missing)").astype(str).astype(object)
            continue
        if (order := levels_of(table.schema, name)) is not None:
            values = values.astype(object).map({level: rank for rank, level in enumerate(order)})
        values = values.astype(float)
        values = values.fillna(values.median())
        numbers[name] = (values - values.mean()) / (values.std(ddof=0) or 1)
    return pd.DataFrame(numbers, table.X.index), pd.DataFrame(labels, table.X.index)


def planted(n_rows: int = 1_000_000, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """The million-row table, and each row's group.

    Four groups are equally likely. Ten numeric columns are a group mean from N(0, 1) plus
    N(0, 1) noise. Ten string columns draw each group's level shares from Dirichlet(0.5).
    """
    structure, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    group = random.integers(4, size=n_rows)
    columns: dict[str, object] = {}
    for index in range(10):
        columns[f"number{index}"] = structure.normal(size=4)[group] + random.normal(size=n_rows)
    for index, n_levels in enumerate(N_LEVELS):
        bounds = structure.dirichlet(np.full(n_levels, 0.5), size=4).cumsum(1) + np.c_[:4]
        codes = np.searchsorted(bounds.ravel(), group + random.random(n_rows)) % n_levels
        levels = pd.Series([f"level{level}" for level in range(n_levels)])
        columns[f"label{index}"] = levels.take(codes).reset_index(drop=True)
    return pd.DataFrame(columns), group


def one_factor(n_rows: int, n_columns: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Numbers and labels in turn. Ten columns follow a hidden factor, as does the binary target."""
    random = np.random.default_rng(0)
    factor, columns = random.normal(size=n_rows), {}
    for index in range(n_columns):
        name, values = f"noise{index}", random.normal(size=n_rows)
        if index < 10:
            name, values = f"signal{index}", values + 1.5 * factor
        if index % 2:
            codes = pd.qcut(values, 2 + index // 2 % 19, labels=False)
            values = pd.Series([f"level{code}" for code in range(20)]).take(codes).array
        columns[name] = values
    return pd.DataFrame(columns), factor + 0.5 * random.normal(size=n_rows) > 0
