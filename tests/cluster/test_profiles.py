"""What every clusterer says of its clusters and its rows."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import hetmix
from benchmarks import _planted_clusters as made
from hetmix import HetmixError, cluster, plot
from hetmix._report.values import format_values
from hetmix._table import Column
from tests.tables import in_batches, planted

pytestmark = pytest.mark.filterwarnings("ignore:The table shows no real clusters")
every_clusterer = pytest.mark.parametrize(
    "kind", [getattr(cluster, name) for name in cluster.__all__]
)


def lines_of(model, label):
    return model.profiles_.query(f"cluster == {label}").set_index("column")


def described_by(columns, labels):
    """The profiles of some columns under these labels."""
    table = pd.DataFrame(columns).assign(side=labels)
    return cluster.KPrototypes(2, schema={"describe": list(columns)}).fit(table)


@every_clusterer
def test_profiles_are_weighted_means_and_modes(kind):
    table, weights = planted(150, missing=0.03)[0], 1 + np.arange(150) % 3
    model = kind(3, n_init=2).fit(table, sample_weight=weights)
    repeated = table.loc[table.index.repeat(weights)]
    assert len(model.profiles_) == 3 * table.shape[1] and len(set(model.names_)) == 3
    for label, members in repeated.groupby(model.labels_.repeat(weights)):
        income, city = (lines_of(model, label).loc[name] for name in ("income", "city"))
        mean, overall = members["income"].mean(), repeated["income"].mean()
        assert_allclose([income.typical, income.overall], [mean, overall])
        if income.trait == "mean":
            assert income.difference == pytest.approx(
                (mean - overall) / repeated["income"].std(ddof=0)
            )
        assert (city.typical, city.overall) == (
            members["city"].mode()[0],
            repeated["city"].mode()[0],
        )
        shares = np.array([(part["city"] == city.trait[3:]).mean() for part in (members, repeated)])
        assert_allclose([city.share, city.overall_share], shares)
        assert city.difference == pytest.approx(np.arcsin(np.sqrt(shares)) @ [2, -2])


@every_clusterer
def test_a_column_that_describes_shapes_nothing(kind):
    table = planted(150)[0]
    rest = table.drop(columns="age")
    model = kind(3, n_init=2, schema={"describe": ["age"]}).fit(table)
    assert_array_equal(model.labels_, kind(3, n_init=2).fit_predict(rest))
    assert_array_equal(model.predict(rest), model.labels_)
    means = model.profiles_.query("column == 'age'")["typical"].astype(float)
    assert_allclose(means, table["age"].groupby(model.labels_).mean())
    assert not any("age" in name for name in model.names_)
    batched = kind(3, n_init=2, schema={"describe": ["age"]}).fit(in_batches(table, [0, 70]))
    assert_allclose(batched.profiles_["difference"], model.profiles_["difference"], atol=1e-9)


@every_clusterer
def test_spending_a_thousand_times_as_much_is_the_most_unusual(kind):
    table = made.recency_frequency_money(np.random.default_rng(0), 300)
    slipped = table.assign(money=table["money"] * np.where(table.index == 7, 1000, 1))
    for fitted_on in (table, slipped):
        assert kind(4, n_init=2).fit(fitted_on).score_samples(slipped).argmin() == 7


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_missing_value_is_neither_usual_nor_unusual_in_any_units(unit):
    table = made.cloud(np.random.default_rng(0), 200).assign(x0=lambda t: t["x0"] * unit)
    model = cluster.KPrototypes(2).fit(table)
    assert model.score_samples(table.assign(x0=np.nan)).mean() == pytest.approx(
        model.score_samples(table).mean(), abs=0.3
    )


@every_clusterer
def test_min_clusters_bounds_the_choice(kind):
    table = planted(120)[0]
    assert kind(min_clusters=5, max_clusters=4, n_init=2).fit(table).n_clusters_ == 5
    with pytest.raises(HetmixError, match="n_clusters is 3, but min_clusters is 5"):
        kind(3, min_clusters=5).fit(table)


@every_clusterer
def test_a_vector_takes_a_weight(kind):
    random = np.random.default_rng(0)
    sides = dict(zip("ab", random.integers(2, size=(2, 120)), strict=True))
    table = pd.DataFrame({f"{s}{i}": random.normal(v, 0.1) for s, v in sides.items() for i in "12"})
    for name, weights in (("a", {"scan": 6}), ("b", {"scan": 0})):
        model = kind(2, n_init=4, column_weights=weights, schema={"vectors": {"scan": "a"}})
        assert adjusted_rand_score(model.fit_predict(table), sides[name]) == 1


def test_names_say_what_sets_a_cluster_apart():
    random, is_loyal = np.random.default_rng(0), np.arange(200) < 80
    table = {
        "tenure": random.normal(np.where(is_loyal, 60, 12), 12),
        "contract": np.where(is_loyal ^ (random.random(200) < 0.1), "two-year", "monthly"),
        "noise": random.normal(size=200),
    }
    names = [set(name.split(", ")) for name in cluster.MixtureClustering(2).fit(table).names_]
    assert names == [{"short tenure", "monthly contract"}, {"long tenure", "two-year contract"}]
    answers = {"smoker": ["no"] * 3 + ["yes"] * 2, "insured": [1.0, 1, 1, 0, 0]}
    names = [set(name.split(", ")) for name in cluster.KPrototypes(2).fit(answers).names_]
    assert names == [{"no smoker", "insured"}, {"smoker", "no insured"}]


def test_names_read_coded_answers_and_put_a_level_after_a_long_heading():
    table = {"stent": ["0_no"] * 3 + ["1_yes"] * 2, "job_title": ["Driver"] * 3 + ["Clerk"] * 2}
    names = [set(name.split(", ")) for name in cluster.KPrototypes(2).fit(table).names_]
    assert names == [{"no stent", "job_title Driver"}, {"stent", "job_title Clerk"}]


def test_missing_values_ranks_and_weekdays_can_set_a_cluster_apart():
    labels, grades = np.repeat([0, 1], [41, 39]), np.arange(80) % 2
    columns = {
        "test": np.where(labels, np.arange(80), np.nan),
        "grade": pd.Categorical.from_codes(grades + 2 * labels, list("ABCD"), ordered=True),
    }
    first = lines_of(described_by(columns, labels), 0)
    assert first["trait"].to_dict() == {
        "test": "is missing",
        "grade": "is B or lower",
        "side": "mean",
    }
    days = pd.date_range("2024-01-01", periods=140)
    line = lines_of(described_by({"seen": days}, 1.0 * (days.day_of_week >= 5)), 1).loc["seen"]
    assert (line.trait, line.share, line.overall) == ("is at a weekend", 1, days.mean())


def test_analyze_gives_profiles_names_and_scores_everywhere(tmp_path):
    table = planted()[0].assign(
        spend=np.arange(240.0) ** 0.5, rare=["secret"] * 4 + ["a", "b"] * 118
    )
    analysis = hetmix.analyze(table, describe="spend", min_clusters=4, column_weights={"age": 2})
    analysis.write(tmp_path)
    assert analysis.summary["n_clusters"] >= 4 and "spend" not in analysis.summary["features"]
    assert "spend" not in analysis.summary["left_out"]
    pd.testing.assert_frame_equal(analysis.tables["profiles"], analysis.profiles)
    assert set(analysis.profiles["column"]) == set(table)
    rows, page = pd.read_csv(tmp_path / "rows.csv"), (tmp_path / "report.html").read_text()
    assert rows["cluster_name"].tolist() == [
        analysis.summary["cluster_names"][c] for c in rows["cluster"]
    ]
    assert_allclose(rows["typicality"], hetmix.load(tmp_path / "model.hetmix").score_samples(table))
    assert f"unusual rows are {rows['typicality'].argmin()}," in page and "spend (mean)" in page
    assert all(name in page for name in analysis.model.names_)
    assert "secret" not in page + analysis.profiles.to_csv()


def test_a_cluster_of_few_people_is_not_described():
    table = pd.DataFrame(
        {
            "pay": np.r_[np.arange(20.0), 60 + np.arange(20), 900, 901],
            "desk": list("ab" * 20 + "cc"),
        }
    )
    analysis = hetmix.analyze(table, n_clusters=3, column_weights={"desk": 50})
    assert (
        analysis.summary["cluster_sizes"][2] == 2
        and analysis.model.names_[2] == "not described (2)"
    )
    # With the overall means, two described clusters would give the third by subtraction.
    assert analysis.profiles["cluster"].nunique() == 1


def test_the_grid_shows_shares_and_keeps_labels_as_text():
    table = {"plan $a$": ["$5 or $6"] * 3 + ["free"] * 2, "kg": [1, 2, 3, 9, 8]}
    ax = plot.cluster_profiles(cluster.KPrototypes(2).fit(table), ax=Figure().add_subplot())
    texts = [text.get_text() for text in ax.texts]
    assert texts[texts.index(r"plan \$a\$ is \$5 or \$6") :][1:3] == ["100%", "0%"]
    with pytest.raises(HetmixError, match="holds no embedding"):
        plot.cluster_map(cluster.KPrototypes(2).fit(table), table)


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        (Column("x", "ratio", sd=2), [17.62, 17.01], ["17.6", "17.0"]),
        (Column("x", "ratio", sd=13), [28, 37, 48], ["28", "37", "48"]),
        (Column("x", "ratio", sd=800), [3397.4, 4578.2], ["3,397", "4,578"]),
        (Column("x", "interval", sd=0.02), [-0.0123, -1e-9], ["−0.0123", "0.0000"]),
        (Column("x", "interval", low=1872, high=2010, sd=30), [1971.36], ["1971.4"]),
        (Column("x", "ratio", sd=0), [0, 0], ["0", "0"]),
        (Column("x", "ratio", sd=1e-9), [2.345e-9], ["2.35e-09"]),
        (Column("x", "datetime"), [86_400 * 365.2], ["1971-01-01"]),
    ],
)
def test_numbers_are_shown_in_their_units(column, values, expected):
    assert format_values(column, values) == expected


def test_the_grid_shows_a_repeated_fact_once():
    table = planted()[0].assign(
        site=lambda frame: np.where(frame["age"] > frame["age"].median(), "N", "S")
    )
    table["site_name"] = table["site"].map({"N": "North", "S": "South"})
    model = cluster.EmbeddingClustering(2).fit(table)
    texts = plot.cluster_profiles(model, ax=Figure().add_subplot()).texts
    assert sum(text.get_text().startswith("site") for text in texts) == 1


def names_of(columns, k=2, **schema):
    return cluster.KPrototypes(k, schema=schema).fit(columns).names_


def two_kinds(first, second):
    return [first] * 6 + [second] * 4


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"hotel": two_kinds("Resort Hotel", "City Hotel")}, ["Resort Hotel", "City Hotel"]),
        ({"importance": two_kinds("not", "very")}, ["importance: not", "importance: very"]),
        (
            {"mens": two_kinds(0, 1), "womens": two_kinds(1, 0)},
            ["womens, no mens", "mens, no womens"],
        ),
        ({"Company": two_kinds(9, 400), "age": two_kinds(30, 60)}, ["low age", "high age"]),
        (
            {"age": two_kinds(30, 60), "income": two_kinds(1, 5)},
            ["low age and income", "high age and income"],
        ),
    ],
)
def test_names_can_go_on_a_slide(columns, expected):
    assert names_of(columns) == expected


def test_names_use_a_files_short_labels():
    columns = {"q1": two_kinds(1, 5), "q2": two_kinds(5, 1)}
    labels = {"q1": "trust in doctors", "q2": "All in all, how would you rate your last visit?"}
    assert names_of(columns, column_labels=labels)[0] == "low trust in doctors, high q2"


def test_names_tell_the_slices_of_one_number_apart():
    income = np.repeat([-2, -1, 0, 1, 2.0], [14, 13, 12, 11, 10])
    grades = ["low", "below-average", "medium", "above-average", "high"]
    assert names_of({"income": income}, 5) == [f"{grade} income" for grade in grades]
