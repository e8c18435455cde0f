"""Count the hashed character n-grams of texts."""

import numpy as np

from hetmix._utils import FloatVector, IntVector, kernel


@kernel
def count_grams(
    characters: IntVector, bounds: IntVector, shortest: int, longest: int, n_buckets: int
) -> tuple[FloatVector, IntVector, IntVector]:
    """The data, indices and row pointers of a sparse matrix of counts, of texts by buckets.

    Text t is characters[bounds[t]:bounds[t + 1]]. The hash is 64-bit FNV-1a over code points,
    with its two halves combined. It is part of the model format, and must never change.
    """
    room = len(characters) * (longest - shortest + 1)
    counts = np.zeros(room)
    buckets = np.empty(room, np.int32)
    pointers = np.zeros(len(bounds), np.int64)
    places = np.full(n_buckets, -1)
    size = 0
    for text in range(len(bounds) - 1):
        for first in range(bounds[text], bounds[text + 1]):
            state = np.uint64(0xCBF29CE484222325)
            for last in range(first, min(first + longest, bounds[text + 1])):
                state = (state ^ np.uint64(characters[last])) * np.uint64(0x100000001B3)
                if last - first + 1 < shortest:
                    continue
                bucket = np.uint32(state ^ (state >> np.uint64(32))) % np.uint32(n_buckets)
                if places[bucket] < pointers[text]:
                    places[bucket] = size
                    buckets[size] = bucket
                    size += 1
                counts[places[bucket]] += 1
        pointers[text + 1] = size
    return counts[:size].copy(), buckets[:size].copy(), pointers
