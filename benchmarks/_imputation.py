"""The protocols of imputation and synthesis, and their peers: missForest and CART."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hetmix
from benchmarks._data import FOLDER, load
from benchmarks._planted import as_labels
from hetmix._schema import levels_of, scales_of, with_scales
from hetmix.impute import ChainedImputer, pool
from hetmix.impute._synthesis_quality import detection, nearer, taught_score


@dataclass(frozen=True)
class Whole:
    """A public table with its target as one more column."""

    rows: pd.DataFrame
    target: str
    schema: hetmix.Schema

    @property
    def labels(self) -> list[str]:
        return [name for name in self.rows if name in (*self.schema.nominal, *self.schema.ordinal)]

    def levels(self, name: str) -> list[object]:
        return list(levels_of(self.schema, name) or sorted(self.rows[name].dropna().unique()))

    def as_numbers(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Labels as their positions, with NaN for a missing one."""
        codes = {
            name: rows[name].astype(object).map({v: at for at, v in enumerate(self.levels(name))})
            for name in self.labels
        }
        return rows.assign(**codes).astype(float)

    def from_numbers(self, numbers: pd.DataFrame) -> pd.DataFrame:
        labels = {
            name: numbers[name].map(dict(enumerate(self.levels(name)))) for name in self.labels
        }
        return numbers.assign(**labels)


def whole(name: str, most_rows: int | None = None) -> Whole:
    public = load(name, most_rows)
    target = str(public.y.name)
    schema = with_scales(public.schema, {target: "nominal"})
    return Whole(public.X.assign(**{target: public.y}), target, schema)


def from_suite(name: str) -> Whole:
    """A table of the suite for prediction, whose target may be a number."""
    stem = FOLDER.parent / "suite" / "prediction" / name
    if not stem.with_suffix(".csv.gz").exists():
        raise SystemExit(f"{name}.csv.gz is not in {stem.parent}. Set HETMIX_DATA.")
    schema = hetmix.Schema.load(stem.with_suffix(".schema.json"))
    rows = pd.read_csv(stem.with_suffix(".csv.gz"), keep_default_na=False, na_values=[""])
    target = str(schema.target)
    scales = scales_of(schema) | {target: "interval" if schema.task == "regression" else "nominal"}
    orders = {column: levels_of(schema, column) for column in schema.ordinal}
    columns = [column for column in rows if column in scales]
    return Whole(rows[columns], target, with_scales(hetmix.Schema(), scales, orders))


def with_holes(table: Whole, seed: int) -> pd.DataFrame:
    return table.rows.mask(np.random.default_rng(seed).random(table.rows.shape) < 0.2)


def column_errors(table: Whole, holed: pd.DataFrame, filled: pd.DataFrame) -> pd.Series:
    """Errors on the hidden cells, over those of the means and modes. A blank gets those."""
    truth, seen, guess = (table.as_numbers(rows) for rows in (table.rows, holed, filled))
    hidden, labels = seen.isna() & truth.notna(), table.labels
    plain = seen.mean().mask(seen.columns.isin(labels), seen.mode().iloc[0])
    guess = guess.fillna(plain)
    errors = (((guess - truth)[hidden] ** 2).mean() / ((plain - truth)[hidden] ** 2).mean()) ** 0.5
    wrong, wrong_modes = ((truth.ne(one) & hidden)[labels].sum().sum() for one in (guess, plain))
    return errors.mask(errors.index.isin(labels), wrong / max(wrong_modes, 1))


def miss_forest(table: Whole, holed: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Stekhoven and Bühlmann's method: three rounds of 100 trees, which try √p columns a split."""
    seen = table.as_numbers(holed)
    filled = seen.fillna(seen.mean().mask(seen.columns.isin(table.labels), seen.mode().iloc[0]))
    for name in 3 * list(seen.isna().sum().sort_values().index):
        kind = RandomForestClassifier if name in table.labels else RandomForestRegressor
        others, blank = filled.drop(columns=name).to_numpy(), seen[name].isna().to_numpy()
        forest = kind(100, max_features="sqrt", random_state=seed)
        forest.fit(others[~blank], seen[name][~blank])
        filled.loc[blank, name] = forest.predict(others[blank])
    return table.from_numbers(filled)


def cart(table: Whole, training: pd.DataFrame, n_rows: int, seed: int) -> pd.DataFrame:
    """As synthpop: each column is copied from a real row in the leaf that those before it reach."""
    random, real = np.random.default_rng(seed), table.as_numbers(training)
    known = real.fillna(real.min() - 1).to_numpy()
    donors = [random.integers(len(real), size=n_rows)]
    for at, name in list(enumerate(real))[1:]:
        kind = DecisionTreeClassifier if name in table.labels else DecisionTreeRegressor
        tree = kind(min_samples_leaf=5, random_state=seed).fit(known[:, :at], known[:, at])
        leaves = tree.apply(known[:, :at])
        reached = tree.apply(np.column_stack([known[rows, j] for j, rows in enumerate(donors)]))
        order = leaves.argsort(kind="stable")
        first, last = (np.searchsorted(leaves[order], reached, side) for side in ("left", "right"))
        donors.append(order[random.integers(first, last)])
    columns = zip(training.items(), donors, strict=True)
    return pd.DataFrame(
        {n: cells.iloc[rows].reset_index(drop=True) for (n, cells), rows in columns}
    )


def halves(table: Whole, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = table.rows.sample(frac=1, random_state=seed).reset_index(drop=True)
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def judged(
    table: Whole, training: pd.DataFrame, held_out: pd.DataFrame, drawn: pd.DataFrame, seed: int
) -> tuple[float, float, float]:
    """Detection, lost score and nearer. `drawn` has 2,000 rows, or more if `training` has."""
    training, held_out, drawn = map(table.as_numbers, (training, held_out, drawn))
    labels, as_many = list(table.schema.nominal), drawn[: len(training)]
    real, synthetic = (
        taught_score(rows, held_out, table.target, labels, table.target in table.labels, seed)
        for rows in (training, as_many)
    )
    found = detection(held_out, as_many, labels, seed)
    return found, real - synthetic, nearer(training, held_out, drawn, labels)[0]


def missing_at_random(seed: int, n_rows: int = 400) -> pd.DataFrame:
    """y = 0.5 x + 0.5 z + 0.5 [g is "teal"] + noise. The higher y, the likelier x is missing."""
    random = np.random.default_rng(seed)
    z, g = random.normal(size=n_rows), as_labels(random.normal(size=n_rows))
    x = random.normal(0.5 * z)
    y = random.normal(0.5 * x + 0.5 * z + 0.5 * (g == "teal"))
    is_missing = random.random(n_rows) < 1 / (1 + np.exp(0.7 - y))
    return pd.DataFrame({"x": np.where(is_missing, np.nan, x), "z": z, "g": g, "y": y})


def slope(rows: pd.DataFrame) -> tuple[float, float]:
    """The least-squares slope of y on x, given z and g, and its variance."""
    levels = rows["g"].to_numpy()[:, None] == rows["g"].unique().tolist()
    design = np.column_stack([rows["x"], rows["z"], levels])
    slopes, squares = np.linalg.lstsq(design, rows["y"].to_numpy())[:2]
    variance = squares[0] / (len(rows) - design.shape[1]) * np.linalg.inv(design.T @ design)[0, 0]
    return slopes[0], variance


def pooled_slope(seed: int, n_imputations: int, n_rows: int = 400) -> pd.Series:
    rows = missing_at_random(seed, n_rows)
    # Draws use none of the trees behind the best guesses.
    tables = ChainedImputer(1, random_state=seed).fit(rows).draw(rows, n_imputations)
    return pool(*zip(*map(slope, tables), strict=True), df=n_rows - 5).iloc[0]


def patient_records(seed: int, n_patients: int = 100, n_visits: int = 5) -> pd.DataFrame:
    """`sex` and `born` are fixed. `sbp` has a mean of 135, and SDs of 18 between and 4 within."""
    random = np.random.default_rng(seed)
    patient = np.arange(n_patients).repeat(n_visits)
    sbp = random.normal(135, 18, n_patients)[patient] + random.normal(0, 4, len(patient))
    return pd.DataFrame(
        {
            "patient_id": [f"P{number:04}" for number in patient],
            "visit": np.tile(np.arange(n_visits), n_patients),
            "sex": random.choice(["F", "M"], n_patients)[patient],
            "born": random.integers(1940, 2000, n_patients)[patient],
            "sbp": sbp.round(),
        }
    )


def with_later_holes(records: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A fifth of the visits after the first have only the patient and the visit's number."""
    is_blank = (np.random.default_rng([1, seed]).random(len(records)) < 0.2) & (
        records["visit"] > 0
    )
    return records.assign(**records[["sex", "born", "sbp"]].mask(is_blank))
