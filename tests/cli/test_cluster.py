import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import hetmix
from hetmix._cli.cluster import ClusterMethod
from tests.tables import planted

CLASSES = {
    "mixture": "MixtureClustering",
    "kmedoids": "KMedoids",
    "kprototypes": "KPrototypes",
    "wkm": "WeightedKMeans",
    "ewkm": "EntropyWeightedKMeans",
    "ocil": "OCIL",
}


@pytest.fixture
def groups(hetmix_command):
    table, groups = planted(150, missing=0.02)
    table.assign(patient=[f"P{row:03}" for row in range(150)]).to_csv("visits.csv", index=False)
    return groups


@pytest.mark.parametrize("method", ClusterMethod)
def test_each_method_clusters_saves_and_applies(hetmix_command, groups, method):
    fit = ["visits.csv", "-o", "out.csv", "--method", method, "--clusters", 3]
    said = hetmix_command("cluster", *fit, "--save", "model.hetmix").stdout
    rows = pd.read_csv("out.csv")
    assert list(rows)[:3] == ["row", "patient", "cluster"]
    assert adjusted_rand_score(rows.cluster, groups) > 0.85
    assert f"3 clusters of {', '.join(map(str, rows.cluster.value_counts()))} rows" in said
    assert ("Stability" in said) == (method not in CLASSES)
    assert ("confidence" in rows) == (method not in CLASSES or method == "mixture")
    assert type(hetmix.load("model.hetmix")).__name__ == CLASSES.get(method, "EmbeddingClustering")
    hetmix_command("apply", "model.hetmix", "visits.csv", "-o", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), rows)


def test_the_count_is_chosen_by_default(hetmix_command, groups):
    result = hetmix_command("cluster", "visits.csv", "-o", "out.csv", "--method", "kprototypes")
    assert "3 clusters" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clusters", 151, "--method", "ocil"], "151 clusters from 150 distinct rows"),
        (["--clusters", "few"], "whole number"),
        (["--method", "dbscan"], "kprototypes"),
    ],
)
def test_bad_options_write_nothing(hetmix_command, groups, tmp_path, options, message):
    result = hetmix_command("cluster", "visits.csv", "-o", "out.csv", *options, status=2)
    assert message in result.stderr
    assert not (tmp_path / "out.csv").exists()
