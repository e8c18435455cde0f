"""The four criteria, each as a greedy search that yields the next feature and its gain."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, track
from hetmix.select._fuzzy.relations import Relations
from hetmix.select._fuzzy.sums import nearest_means, row_sums

Steps: TypeAlias = Iterator[tuple[int, float]]

# Each row is compared under one of the shuffles only, so their number costs little.
_N_SHUFFLES = 16
# A stratum is not split into pieces of fewer rows than this, which are too few to shuffle.
_MIN_STRATUM = 8
# With this many neighbours per row, a gain has the same weight as the previous step's estimate.
_TRUSTED_ROWS = 50.0
# A gain below this share of what is left to gain is rounding.
_ROUNDING = 1e-6


def _entropy(sums: FloatMatrix) -> FloatMatrix:
    """H(B ∪ y) - H(B), where H(B) = -mean log2(|[x]_B| / n)."""
    return np.asarray(np.log2(sums[..., :1] / sums[..., 1:]))


def _combination_entropy(sums: FloatMatrix) -> FloatMatrix:
    """CE(B ∪ y) - CE(B), where CE(B) = mean of 1 - C(|N_B(x)|, 2) / C(n, 2)."""
    n = len(sums)
    alone = sums[..., :1]
    joint = sums[..., 1:]
    return np.asarray((alone - joint) * (alone + joint - 1) / (n * (n - 1.0)))


def supervised_steps(
    relations: Relations,
    target: Relations,
    criterion: str,
    n_neighbors: int | float,
    keep: Sequence[int],
    seed: int | None,
) -> Steps:
    """Yield the feature that most lowers the uncertainty about y, and its gain, step by step.

    The gain under shuffled labels is subtracted. Labels are shuffled among rows that are alike in
    the chosen features, so they keep what is known already and lose only what a candidate could
    add. Without a seed they are not shuffled.
    """
    random = None if seed is None else np.random.default_rng(seed)
    strata = np.zeros(relations.n_rows, np.int64)
    chosen: list[int] = []
    remaining = list(range(relations.n_features))
    marginal_gains = np.zeros(relations.n_features)
    smoother = _GainSmoother(relations.n_features)
    while remaining:
        shuffles = None if random is None else shuffles_within(strata, random)
        if criterion == "dependency":  # the uncertainty is 1 - γ(B)
            row_uncertainty = nearest_means(
                relations, chosen, remaining, target, shuffles, n_neighbors
            )
        else:
            sums = row_sums(relations, chosen, remaining, target, shuffles)
            row_uncertainty = (
                _entropy(sums) if criterion == "entropy" else _combination_entropy(sums)
            )
        uncertainty = row_uncertainty.mean(0, dtype=np.float64)
        # The share of the uncertainty that each candidate removes, under true and shuffled labels.
        removed = uncertainty[0] - uncertainty[1:]
        shares, shuffled_shares = (removed / np.maximum(uncertainty[0], 1e-300)).T
        if random is not None:
            shares = shares - shuffled_shares
            if criterion != "dependency":
                shares = smoother.smoothed(shares, remaining, sums[..., 0])
        shares[np.abs(shares) <= _ROUNDING] = 0
        gains = shares * uncertainty[0, 0]
        if not chosen:
            marginal_gains = gains
        # Once the chosen features leave no uncertainty, what a feature gives alone decides.
        is_forced = len(chosen) < len(keep)
        best = (
            remaining.index(keep[len(chosen)])
            if is_forced
            else _best(gains, marginal_gains[remaining])
        )
        chosen.append(remaining.pop(best))
        yield chosen[-1], float(gains[best])
        strata = _refined(strata, relations.only(chosen[-1]))


class _GainSmoother:
    """Shrinks gains towards the previous step's, since small neighbourhoods make them noisy."""

    def __init__(self, n_features: int) -> None:
        self._shares = np.full(n_features, np.nan)
        self._splits = np.ones(n_features)

    def smoothed(self, shares: FloatVector, tried: list[int], sizes: FloatMatrix) -> FloatVector:
        others = np.maximum(sizes - 1, 0)
        means = others.mean(0, dtype=np.float64)
        before = self._splits[tried]
        # A copy of a chosen feature splits no neighbours any more, and so inherits nothing.
        splits = (means[0] - means[1:] + 1e-9 * before) / (means[0] + 1e-9)
        earlier = self._shares[tried] * np.clip(splits / np.maximum(before, 1e-9), 0, 1)
        trust = float((others[:, 0] / (others[:, 0] + _TRUSTED_ROWS)).mean())
        shares = np.where(np.isnan(earlier), shares, trust * shares + (1 - trust) * earlier)
        self._shares[tried] = shares
        self._splits[tried] = splits
        return shares


def _best(gains: FloatVector, fallback: FloatVector) -> int:
    """The position of the highest gain, with ties broken by `fallback`."""
    is_tied = gains >= gains.max() - _ROUNDING * abs(gains.max())
    return int(np.where(is_tied, fallback, -np.inf).argmax())


def shuffles_within(strata: IntVector, random: np.random.Generator) -> IntMatrix:
    """Permutations of the rows that keep each in its stratum."""
    shuffles = np.empty((_N_SHUFFLES, len(strata)), np.int64)
    keys = strata + random.random(shuffles.shape)
    shuffles[:, np.argsort(strata, kind="stable")] = np.argsort(keys, axis=1)
    return shuffles


def _refined(strata: IntVector, feature: Relations) -> IntVector:
    """Split each stratum by a feature's levels or bins. Pieces that are too small stay together."""
    for values, (reach, _) in zip(feature.values, feature.shapes, strict=True):
        bins = np.floor(values / reach + 1e-4) if reach else values
        codes = np.unique(bins, return_inverse=True)[1] + 1
        base = strata * (codes.max() + 1)
        _, piece, sizes = np.unique(base + codes, return_inverse=True, return_counts=True)
        keys = base + codes * (sizes[piece] >= _MIN_STRATUM)
        strata = np.unique(keys, return_inverse=True)[1]
    return strata


def _swaps(n_rows: int, random: np.random.Generator) -> IntMatrix:
    """Shuffles that give the same whichever of two columns they are applied to.

    Row i is compared under shuffle i modulo their number, so each swaps pairs of such rows.
    """
    number = int(np.clip(n_rows // 32, 1, _N_SHUFFLES))
    swaps = np.empty((number, n_rows), np.int64)
    for swap in swaps:
        for first in range(number):
            rows = random.permutation(np.arange(first, n_rows, number))
            swap[rows] = rows[::-1]
    return swaps


def mutual_information(relations: Relations, seed: int | None) -> FloatMatrix:
    """I(a; b) = H(a) + H(b) - H(a, b) for all pairs; with a seed, less I(a; shuffled b)."""
    n_features = relations.n_features
    shuffles = None
    if seed is not None:
        random = np.random.default_rng(seed)
        relations = relations.take(random.permutation(relations.n_rows))
        shuffles = _swaps(relations.n_rows, random)

    def entropy(sizes: FloatMatrix) -> FloatVector:
        return np.asarray(-np.log2(sizes / relations.n_rows).mean(0, dtype=np.float64))

    sizes = row_sums(relations, [], range(n_features))[..., 0]
    whole = sizes[:, :1]
    sizes = sizes[:, 1:]
    alone = entropy(sizes) - entropy(whole)
    information = np.zeros((n_features, n_features))
    for b in track(range(n_features), "Relating the columns", n_features):
        if relations.top == 1:
            sums = row_sums(relations, [], range(b + 1), relations.only(b), shuffles)[:, 1:]
            joint = sums[..., 1]
            shuffled = sums[..., 2]
        else:  # mismatches add up, and so do their sums
            lost = whole - sizes[:, [b]]
            joint = sizes[:, : b + 1] - lost * (np.arange(b + 1) < b)
            shuffled = sizes[:, : b + 1] - (lost if shuffles is None else lost[shuffles[0]])
        apart = alone[: b + 1] + alone[b] + entropy(whole) if seed is None else entropy(shuffled)
        information[b, : b + 1] = information[: b + 1, b] = apart - entropy(joint)
    return information


def unsupervised_steps(relations: Relations, keep: Sequence[int], seed: int | None) -> Steps:
    """Add the feature whose relevance most exceeds its mean redundancy with those chosen.

    Relevance is the mean of I(a; b) over all b. Redundancy with s is the share I(a; s) / I(s; s)
    of s's relevance.
    """
    information = mutual_information(relations, seed)
    self_information = np.diag(information)
    # I(a; a) is the feature's entropy, which is highest for noise with many levels.
    relevance = information.mean(1) - (
        0 if seed is None else self_information / len(self_information)
    )
    redundancy = np.zeros(len(self_information))
    remaining = list(range(len(self_information)))
    for n_chosen in range(len(self_information)):
        gains = relevance - redundancy / max(n_chosen, 1)
        gains[np.abs(gains) <= _ROUNDING * np.abs(relevance).max()] = 0
        best = (
            keep[n_chosen]
            if n_chosen < len(keep)
            else remaining[_best(gains[remaining], relevance[remaining])]
        )
        yield best, float(gains[best])
        remaining.remove(best)
        if self_information[best] > 0:
            redundancy += information[best] / self_information[best] * relevance[best]
