"""The networks as methods of the commands."""

import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

import hetmix
from tests.tables import planted

pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("hetmlp", "HetMLP"),
        ("mlp", "VanillaMLP"),
        ("ft-transformer", "FTTransformer"),
        ("tab-transformer", "TabTransformer"),
    ],
)
def test_train_and_apply(hetmix_command, method, name):
    table, group = planted(120, missing=0.03)
    table.assign(kind=[f"k{g}" for g in group]).to_csv("in.csv", index=False)
    hetmix_command("train", "in.csv", "--target", "kind", "--method", method, "--save", "m.hetmix")
    hetmix_command("apply", "m.hetmix", "in.csv", "-o", "out.csv")
    assert type(hetmix.load("m.hetmix")).__name__ == f"{name}Classifier"
    assert (pd.read_csv("out.csv")["prediction"] == pd.read_csv("in.csv")["kind"]).mean() > 0.9


def test_the_autoencoder_keeps_groups_apart(hetmix_command):
    table, group = planted(120)
    table.to_csv("in.csv", index=False)
    hetmix_command("embed", "in.csv", "-o", "z.csv", "--method", "autoencoder", "--components", 2)
    assert silhouette_score(pd.read_csv("z.csv")[["z1", "z2"]], group) > 0.5
