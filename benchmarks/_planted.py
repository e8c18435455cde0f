"""Made-up tables whose truth is known, for the error rates and the tests."""

import numpy as np
import pandas as pd


def as_labels(numbers: np.ndarray, n_levels: int = 3) -> np.ndarray:
    """Equally frequent labels whose spelling tells nothing of their order."""
    names = np.array(["teal", "amber", "rust", "jade", "plum", "sand"])
    return names[pd.qcut(numbers, n_levels, labels=False)]


def mixed(numbers: np.ndarray) -> pd.DataFrame:
    """The columns as x0, x1, ..., with every second one cut into three labels."""
    columns = enumerate(numbers.T)
    return pd.DataFrame({f"x{j}": as_labels(column) if j % 2 else column for j, column in columns})


def visits(
    random: np.random.Generator, n_people: int = 100, n_visits: int = 5, alike: float = 0.8
) -> pd.DataFrame:
    """Eight columns, `alike` of whose variance lies between people, and a coin toss for each."""
    person = np.arange(n_people).repeat(n_visits)
    own = random.normal(0, alike**0.5, (n_people, 8))[person]
    table = mixed(own + random.normal(0, (1 - alike) ** 0.5, own.shape))
    table["patient_id"] = [f"P{number:04}" for number in person]
    table["outcome"] = np.where(random.random(n_people) < 0.5, "yes", "no")[person]
    return table


def trial_with_follow_up(
    random: np.random.Generator, n_rows: int = 400, effect: float = 0.3
) -> pd.DataFrame:
    """The whole effect on `week8` passes through `week4`. x0 to x5 come before treatment."""
    table = mixed(random.normal(0, 0.2**0.5, (n_rows, 1)) + random.normal(0, 0.8**0.5, (n_rows, 6)))
    table["arm"] = random.choice(["drug", "placebo"], n_rows)
    table["week4"] = random.normal(0.7 * table["x0"] + effect * (table["arm"] == "drug"))
    table["week8"] = random.normal(table["week4"], 0.3)
    return table


def homes(random: np.random.Generator, n_rows: int = 2000, n_districts: int = 60) -> pd.DataFrame:
    """Rents that depend on the rooms and on the district, which lies in one of four regions."""
    district, rooms = random.integers(n_districts, size=n_rows), random.integers(1, 7, n_rows)
    premium = random.normal(0, 200, n_districts)[district]
    return pd.DataFrame(
        {
            "zone": [f"Z{number:02}" for number in district],
            "side": np.array(["north", "east", "south", "west"])[district % 4],
            "rooms": rooms,
            "age": random.uniform(0, 90, n_rows).round(1),
            "heating": random.choice(["gas", "oil", "pump"], n_rows),
            "rent": (600 + 100 * rooms + premium + random.normal(0, 60, n_rows)).round(2),
        }
    )
