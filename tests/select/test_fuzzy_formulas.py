"""The fuzzy relations and criteria, against their formulas written with dense matrices."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from hetmix.select import FuzzyRoughSelector
from hetmix.select._fuzzy.criteria import shuffles_within
from hetmix.select._fuzzy.relations import ScaledFeatures, relations_of
from hetmix.select._fuzzy.sums import nearest_means, row_sums

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RADII = {"hu": [0.25, 1], "yuan": [0.1, 0.9, 2], "zhang": [0, 0.25, 1], "wang": [0, 0.25]}
AS_PUBLISHED = {"adjust": False, "scaling": "range"}


def column_relation(cells, relation, radius):
    blank = cells.isna().to_numpy()
    if cells.dtype.kind == "f" or isinstance(cells.dtype, pd.CategoricalDtype):
        x = (cells if cells.dtype.kind == "f" else cells.cat.codes).where(~blank).to_numpy(float)
        x = (x - np.nanmin(x)) / ((np.nanmax(x) - np.nanmin(x)) or 1)
        d = np.abs(x[:, None] - x)
        if relation == "hu":
            r = np.maximum(1 - d / radius, 0)
        elif relation == "yuan":
            r = np.where(d <= np.nanstd(x) / radius + 1e-12, 1 - d, 0)
        else:
            r = d <= radius + 1e-12
    else:
        x = cells.fillna("").to_numpy(object)
        r = x[:, None] == x
    return np.where(blank[:, None] | blank, blank[:, None] & blank, r).astype(float)


def relation_of(table, names, relation, radius):
    parts = [column_relation(table[name], relation, radius) for name in names]
    ones = np.ones((len(table), len(table)))
    if relation == "wang":
        return ones - sum(1 - part for part in parts) / table.shape[1]
    return reduce(np.minimum, parts, ones)


def entropy(R):
    return -np.log2(R.sum(1) / len(R)).mean()


def combination_entropy(R):
    sizes, n = R.sum(1), len(R)
    return (1 - sizes * (sizes - 1) / (n * (n - 1))).mean()


def nearest(R, same, k):
    """Each row's mean degree to its k nearest of another class."""
    enemies = [np.sort(row[~own])[::-1] for row, own in zip(R, same, strict=True)]
    counts = [k if isinstance(k, int) else int(np.ceil(k * len(row))) for row in enemies]
    return np.array([row[:n].mean() for row, n in zip(enemies, counts, strict=True)])


def merit(criterion, R, same, k):
    if criterion == "dependency":
        return 1 - nearest(R, same, k).mean()
    measure = entropy if criterion == "entropy" else combination_entropy
    return measure(R) - measure(np.minimum(R, same))


def mixed_table(seed, n_rows, missing):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "smooth": random.normal(size=n_rows),
            "tied": random.integers(5, size=n_rows) * 2.5,
            "skewed": random.lognormal(size=n_rows).round(1),
            "label": random.choice(list("abc"), n_rows),
            "many": random.choice(list("abcdefghijkl"), n_rows),
            "rank": pd.Categorical(random.integers(5, size=n_rows), range(5), ordered=True),
        }
    )
    table = table.mask(random.random(table.shape) < missing)
    return table.loc[:, table.nunique(dropna=False) > 1], random


tables = st.builds(
    mixed_table, st.integers(0, 10**6), st.sampled_from([9, 40, 90]), st.sampled_from([0, 0.15])
)


@pytest.mark.parametrize("relation", RADII)
@pytest.mark.parametrize("criterion", ["dependency", "entropy", "combination_entropy"])
@settings(max_examples=10)
@given(made=tables, k=st.sampled_from([1, 3, 0.5, 1000]), n_classes=st.sampled_from([2, 3, None]))
@pytest.mark.slow
def test_each_step_takes_the_largest_gain_of_the_formula(criterion, relation, made, k, n_classes):
    table, random = made
    radius = float(random.choice(RADII[relation]))
    if n_classes:
        y = random.permutation(len(table)) % n_classes
        same = y[:, None] == y
    else:
        y = random.normal(size=len(table))
        same = np.abs(rankdata(y)[:, None] - rankdata(y)) <= 0.15 * len(y) + 1e-9
    options = {"criterion": criterion, "relation": relation, "radius": radius, "n_neighbors": k}
    model = FuzzyRoughSelector(3, **options, **AS_PUBLISHED).fit(table, y)

    def value(names):
        return merit(criterion, relation_of(table, names, relation, radius), same, k)

    chosen = []
    for name in model.order_:
        gains = {c: value([*chosen, c]) - value(chosen) for c in table if c not in chosen}
        found = model.gains_[table.columns.get_loc(name)]
        assert_allclose([found, max(gains.values())], gains[name], atol=1e-5)
        chosen.append(name)


@pytest.mark.parametrize("relation", RADII)
@settings(max_examples=10)
@given(made=tables)
def test_mutual_information_is_relevance_less_redundancy(relation, made):
    table, random = made
    radius = float(random.choice(RADII[relation]))
    model = FuzzyRoughSelector(4, relation=relation, radius=radius, **AS_PUBLISHED).fit(table)
    H = {
        (a, b): entropy(relation_of(table, {a, b}, relation, radius)) for a in table for b in table
    }
    info = {(a, b): H[a, a] + H[b, b] - H[a, b] for a, b in H}
    relevance = {a: np.mean([info[a, b] for b in table]) for a in table}
    chosen = []
    for name in model.order_:
        gains = {
            a: relevance[a]
            - sum(info[a, s] / H[s, s] * relevance[s] for s in chosen if H[s, s] > 0)
            / max(len(chosen), 1)
            for a in table
            if a not in chosen
        }
        found = model.gains_[table.columns.get_loc(name)]
        assert_allclose([found, max(gains.values())], gains[name], atol=1e-5)
        chosen.append(name)


@pytest.mark.parametrize("relation", RADII)
@pytest.mark.parametrize("chosen", [[], [0], [1, 0], [2, 1]])
def test_sums_with_shuffles_groups_and_vectors(relation, chosen):
    """On enough rows for windows and packing, with a feature of three columns."""
    random, n = np.random.default_rng(0), 400
    values = np.vstack([random.random((5, n)), random.integers(3, size=n)])
    values[:5] = (values[:5] - values[:5].min(1)[:, None]) / np.ptp(values[:5], axis=1)[:, None]
    values[1] = random.integers(4, size=n)
    table = pd.DataFrame(values.T).astype({1: str, 5: str})
    bounds = np.array([[0, 1], [1, 2], [2, 5], [5, 6]])
    groups, y = random.integers(150, size=n), random.integers(2, size=n)
    radius = 2 if relation == "yuan" else 0.25
    scaled = ScaledFeatures(values, np.array([1, 0, 1, 1, 1, 0], bool), bounds)
    relations = relations_of(scaled, relation, radius, groups)
    target = relations_of(
        ScaledFeatures(y[None], np.array([False]), bounds[:1]), "zhang", 0.1, None
    )
    shuffle = random.permutation(n)
    left = [f for f in range(4) if f not in chosen]
    sizes = row_sums(relations, chosen, left, target, shuffle[None])
    means = nearest_means(relations, chosen, left, target, shuffle[None], 4)
    for place, added in enumerate([[], *([f] for f in left)]):
        R = relation_of(table, relations.columns(chosen + added), relation, radius)
        R *= (groups[:, None] != groups) | np.eye(n, dtype=bool)
        assert_allclose(sizes[:, place, 0], R.sum(1), rtol=1e-5)
        for side, labels in ((1, y), (2, y[shuffle])):
            same = labels[:, None] == labels
            assert_allclose(sizes[:, place, side], (R * same).sum(1), rtol=1e-5)
            assert_allclose(means[:, place, side - 1], nearest(R, same, 4), atol=1e-5)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30))
def test_shuffles_stay_in_their_strata(strata):
    strata = np.array(strata)
    for shuffle in shuffles_within(strata, np.random.default_rng(0)):
        assert sorted(shuffle) == list(range(len(strata)))
        assert (strata[shuffle] == strata).all()


@pytest.mark.parametrize(
    ("criterion", "options", "first", "gain"),
    [
        # Rows 0 and 1 are related by 1 - 0.1 / 0.25 = 0.6, and so are rows 2 and 3. No pair spans
        # the classes, so H(y | x) = 0, down from H(y) = 1.
        ("entropy", {}, "x", 1.0),
        # c relates {0, 1, 2}: their rows add up to 3, 3, 3, and within a class to 2, 2, 1.
        ("entropy", {"keep": ["c"]}, "c", 1 - (2 * np.log2(3 / 2) + np.log2(3)) / 4),
        # Of 6 pairs, a neighbourhood holds all before, 1 within its class; under c, 3 and 1, 1, 0.
        ("combination_entropy", {"keep": ["c"]}, "c", 5 / 6 - (2 + 2 + 3 + 0) / 6 / 4),
        # Every row differs from the other class in x, which is one of two columns.
        ("dependency", {"n_neighbors": 1}, "x", 0.5),
        # In c, only row 3 differs from all of the other class.
        ("dependency", {"n_neighbors": 1, "keep": ["c"]}, "c", 0.5 / 4),
        # The nearest other class is at 0.9, 0.8, 0.8 and 0.9.
        ("dependency", {"n_neighbors": 1, "relation": "hu", "radius": 1}, "x", 0.85),
    ],
)
def test_worked_example(criterion, options, first, gain):
    table = pd.DataFrame({"c": list("aaab"), "x": [0, 1, 9, 10]})
    model = FuzzyRoughSelector(1, criterion=criterion, **options, **AS_PUBLISHED)
    assert model.fit(table, ["no", "no", "yes", "yes"]).order_.tolist() == [first]
    assert_allclose(np.nanmax(model.gains_), gain, rtol=1e-6)


def test_worked_example_without_a_target():
    # a and its copy hold 1 bit each and share it; b holds 1 bit of its own. So the relevances are
    # 2/3, 2/3 and 1/3, and after a, the copy's redundancy is all of a's 2/3.
    table = pd.DataFrame({"a": list("xxyy"), "copy": list("ppqq"), "b": list("xyxy")})
    model = FuzzyRoughSelector(2, **AS_PUBLISHED).fit(table)
    assert model.order_.tolist() == ["a", "b"]
    assert_allclose(model.gains_, [2 / 3, np.nan, 1 / 3], rtol=1e-6)
