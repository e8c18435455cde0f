"""Made-up studies with a known effect."""

import numpy as np
import pandas as pd
from scipy import special


def small_trial(seed, n_rows=60):
    """The drug lowers `post` by 4."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"arm": ["placebo", "drug"] * (n_rows // 2)})
    table["pre"] = random.normal(50, 10, n_rows).round()
    table["age"] = random.integers(30, 80, n_rows)
    post = 20 + 0.6 * table["pre"] - 4 * (table["arm"] == "drug") + random.normal(0, 8, n_rows)
    return table.assign(post=post.round())


def trial_with_visits(seed, n_patients=100):
    """A row for each visit. The drug lowers `sbp` by 0, 5 and 10 in weeks 0, 6 and 12."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(n_patients), 3)
    week = np.tile([0, 6, 12], n_patients)
    sbp = random.normal(150, 10, n_patients)[who] + random.normal(0, 4, len(who))
    return pd.DataFrame(
        {
            "patient_id": [f"P{number:04d}" for number in who],
            "arm": np.where(who % 2, "drug", "placebo"),
            "age": random.integers(40, 80, n_patients)[who],
            "week": week,
            "sbp": (sbp - who % 2 * week / 1.2).round(),
        }
    )


def cohort(seed, n_rows=2000, steepness=2):
    """The old get the statin, and have a higher `sbp`. The statin lowers it by 5."""
    random = np.random.default_rng(seed)
    age = random.normal(60, 10, n_rows).round()
    statin = (random.random(n_rows) < special.expit(steepness * (age - 60) / 10)) * 1
    sbp = 100 + 0.7 * age - 5 * statin + random.normal(0, 8, n_rows)
    return pd.DataFrame({"age": age, "statin": statin, "sbp": sbp.round()})


def cluster_trial(seed, n_clusters=16, size=20):
    """Whole clusters are assigned to no effect. Their intracluster correlation is a half."""
    random = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(n_clusters), size)
    score = random.normal(size=n_clusters)[cluster] + random.normal(size=len(cluster))
    arm = np.where(cluster < n_clusters // 2, "control", "leaflet")
    return pd.DataFrame({"arm": arm, "cluster": cluster + 1, "score": score})


def email_experiment(seed, n_rows=3000):
    """The e-mail raises the chance of buying by 15 points, but only for web customers."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"variant": random.choice(["control", "email"], n_rows)})
    table["spent"] = random.gamma(2, 50, n_rows).round(2)
    table["channel"] = random.choice(["web", "phone"], n_rows)
    chances = 0.1 + 0.15 * (table["variant"] == "email") * (table["channel"] == "web")
    return table.assign(bought=(random.random(n_rows) < chances) * 1)
