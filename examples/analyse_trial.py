"""
Analyse a trial
===============

Estimate a drug's average effect in a randomised trial, and test whether it differs by patient.

The table is synthetic. The drug lowers blood pressure by 10 mmHg in patients with diabetes, and by
2 mmHg in the others.
"""

import numpy as np
import pandas as pd

import hetmix
from hetmix.trial import TrialModel


def make_trial(n: int, seed: int) -> pd.DataFrame:
    """One row for each patient, with the systolic pressure at the start and after 12 weeks."""
    random = np.random.default_rng(seed)
    trial = pd.DataFrame(
        {
            "patient": [f"P{number:04}" for number in range(n)],
            "arm": random.permutation(np.resize(["placebo", "drug"], n)),
            "age": random.normal(62, 10, n).round(),
            "sex": random.choice(["female", "male"], n),
            "diabetes": random.choice(["no", "yes"], n, p=[0.7, 0.3]),
            "smoking": random.choice(["never", "former", "current"], n),
            "bmi": random.normal(28, 4, n).round(1),
            "sbp_start": random.normal(155, 12, n).round(),
        }
    )
    effect = (trial["arm"] == "drug") * np.where(trial["diabetes"] == "yes", -10, -2)
    untreated = 30 + 0.7 * trial["sbp_start"] + 0.2 * trial["age"] + random.normal(0, 5, n)
    trial["sbp_week_6"] = (untreated + effect + random.normal(0, 4, n)).round()
    trial["sbp_week_12"] = (untreated + effect + random.normal(0, 4, n)).round()
    trial.loc[random.random(n) < 0.05, "bmi"] = np.nan
    return trial


trial = make_trial(1200, seed=0)

# %%
# Only baseline columns adjust the effect. Week 6 came after assignment, and would explain it away.
schema = hetmix.Schema(
    id="patient",
    treatment="arm",
    control="placebo",
    target="sbp_week_12",
    baseline=["age", "sex", "diabetes", "smoking", "bmi", "sbp_start"],
    post_treatment=["sbp_week_6"],
)
model = TrialModel(schema=schema).fit(trial, trial["sbp_week_12"])

result = model.effects_.loc["drug"]
print(f"Average effect: {result.effect:.1f} mmHg (95% CI {result.low:.1f} to {result.high:.1f}).")
print(f"Differs between patients: {result.varies} (p = {result.p_varies:.1g}).")

print("\nThe effect observed in held-out patients, by third of their predicted effect:")
print(model.subgroups_.round(1).to_string(index=False))

# %%
# Predicted effects are shrunk towards the average, and equal it unless they are shown to differ.
if result.varies:
    modifiers = list(model.effect_estimators_["drug"].effects_)
    print(f"\nThe effect depends most on {modifiers[0]}. The mean predicted effect:")
    predicted = model.predict_effect(trial)["drug"].groupby(trial[modifiers[0]]).mean()
    print(predicted.round(1).to_string())

print("\nThe expected pressure at week 12 under each arm, for the first patients:")
first = trial.head(5)
print(first[["patient", "diabetes", "sbp_start"]].join(model.predict(first).round()).to_string())
