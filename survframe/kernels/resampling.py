"""Bootstrap draws that depend only on the seed, the replicate and the size of the group."""

import numpy as np

from survframe.kernels.arrays import Floats, Ints, OutMatrix
from survframe.kernels.compile import helper, interrupted, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@helper
def _mix(state: np.uint64) -> np.uint64:
    """The output function of the SplitMix64 generator."""
    state = (state ^ (state >> np.uint64(30))) * _MULTIPLIERS[0]
    state = (state ^ (state >> np.uint64(27))) * _MULTIPLIERS[1]
    return state ^ (state >> np.uint64(31))


@kernel
def draw(offsets: Ints, copies_so_far: Floats, seeds: Ints, counts: OutMatrix) -> None:
    """For each seed, draw as many copies from each segment as it holds, and count them by unit."""
    drawn = 0
    for replicate in range(len(seeds)):
        for segment in range(len(offsets) - 1):
            begin, end = offsets[segment], offsets[segment + 1]
            size = copies_so_far[end - 1] if end > begin else 0.0
            state = np.uint64(seeds[replicate])
            for _ in range(int(size)):
                state, drawn = state + _GOLDEN, drawn + 1
                if interrupted(drawn, 32):
                    return
                copy = (_mix(state) >> np.uint64(11)) * 2.0**-53 * size
                low, high = begin, end - 1
                if size == end - begin:
                    low = high = min(begin + int(copy), high)
                while low < high:
                    middle = (low + high) // 2
                    low, high = (
                        (low, middle) if copies_so_far[middle] > copy else (middle + 1, high)
                    )
                counts[replicate, low] += 1
