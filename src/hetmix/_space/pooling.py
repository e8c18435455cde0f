"""Pool rare levels, so that they share a code."""

from dataclasses import dataclass

import numpy as np

from hetmix._table import Column
from hetmix._utils import FloatVector, IntVector


@dataclass(frozen=True)
class Pooling:
    """A map from a column's levels to slots, in which rare levels share a slot.

    `slots[code]` is a level's slot, and `typical[slot]` the slot's most frequent level.

    `other` is the slot of the rare nominal levels, if any are pooled.
    """

    slots: IntVector
    typical: IntVector
    other: int | None

    @classmethod
    def of(
        cls, column: Column, weights: FloatVector, most: int | None, least: float = 0
    ) -> "Pooling":
        """The pooling into at most `most` slots. Levels lighter than `least` are pooled."""
        most = most or len(weights) + 1
        other = None
        if column.has_ranks:
            slots = _join_light(weights, least)
            slots = _join_evenly(np.bincount(slots, weights), most)[slots]
        else:
            kept = weights >= least
            if kept.sum() + (not kept.all()) > most:
                # Tied levels are pooled together, so the result does not depend on their names.
                kept &= weights > np.sort(weights)[-most]
            slots = np.where(kept, np.cumsum(kept) - 1, kept.sum()).astype(np.int32)
            other = None if kept.all() else int(kept.sum())
        sizes = np.bincount(slots)
        by_slot_then_weight = np.lexsort((-weights, slots))
        typical = by_slot_then_weight[np.cumsum(sizes) - sizes]
        return cls(slots, typical, other)

    def names(self, column: Column) -> list[str]:
        """The name of each slot: its level, "(other)", or "lowest..highest" for joined ranks."""
        levels = column.levels
        if not column.has_ranks:
            alone = [str(levels[code]) for code in self.typical[: self.other].tolist()]
            return alone if self.other is None else [*alone, "(other)"]
        ends = np.cumsum(np.bincount(self.slots)).tolist()
        return [
            str(levels[low]) if high == low + 1 else f"{levels[low]}..{levels[high - 1]}"
            for low, high in zip([0, *ends], ends, strict=False)
        ]

    def thresholds(self, column: Column) -> list[str]:
        """Each slot's lowest level."""
        firsts = np.unique(self.slots, return_index=True)[1][: self.other].tolist()
        names = [str(column.levels[code]) for code in firsts]
        return names if self.other is None else [*names, "(other)"]


def _join_light(weights: FloatVector, least: float) -> IntVector:
    """Join ranks from the lowest up, until each slot weighs at least `least`."""
    slots = np.arange(len(weights), dtype=np.int32)
    if (weights >= least).all():
        return slots
    slot = 0
    slot_weight = 0.0
    for rank, weight in enumerate(weights.tolist()):
        slots[rank] = slot
        slot_weight = slot_weight + weight
        if slot_weight >= least:
            slot = slot + 1
            slot_weight = 0.0
    return np.minimum(slots, max(slot - 1, 0))


def _join_evenly(weights: FloatVector, most: int) -> IntVector:
    """Join neighbouring ranks into slots of similar weight."""
    if len(weights) <= most:
        return np.arange(len(weights), dtype=np.int32)
    below = (np.cumsum(weights) - weights) / max(weights.sum(), 1e-300)
    bins = np.minimum(below * most, most - 1).astype(np.int32)
    return np.unique(bins, return_inverse=True)[1].astype(np.int32)
