"""A chain on a grid, whose step is a banded matrix. Row `w + d` of a *band* holds the entries `P[i, i + d]`.

This recursion is vectorised along the grid, and is not a stage of the common sweep. A diffusion takes thousands of
small steps to forget, so the sweep's short overlaps fail at the seams, and its transfer matrices cost one pass for
each of the hundreds of nodes. On 149 nodes, a banded stage measured 20 times slower than this for 1,000 and 10,000
steps, though 2.6 times faster for 100,000. The sweep also cannot stop at the step where a grid must change.
"""

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.jit import inline, kernel


@inline
def _add_products(target: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(target)):
        target[i] += left[i] * right[i]


@kernel
def _square(band: Floats, out: Floats) -> None:
    reach, n, middle = len(band) // 2, band.shape[1], len(out) // 2
    for d in range(-reach, reach + 1):
        low, high = max(0, -d), min(n, n - d)
        for e in range(max(-reach, -middle - d), min(reach, middle - d) + 1):
            _add_products(out[middle + d + e, low:high], band[reach + d, low:high], band[reach + e, low + d : high + d])


def squared(band: Floats, squarings: int, least: float, most_entries: int) -> tuple[Floats, int]:
    """A stochastic band squared some times, as a new band and the power of it that is still to be taken.

    That power is 1 unless the band would pass `most_entries`. Nothing is subtracted, so small entries are accurate,
    and those below `least` are dropped.
    """
    n = band.shape[1]
    while squarings and 2 * band.size <= most_entries:
        out = np.zeros((2 * min(len(band) - 1, n - 1) + 1, n))
        _square(band, out)
        squarings -= 1
        out[out < max(least / 2.0**squarings, 1e-150)] = 0.0
        used = np.flatnonzero(out.any(axis=1))
        spare = min(used[0], len(out) - 1 - used[-1])
        band = out[spare : len(out) - spare] / out.sum(axis=0)
    return band, 2**squarings


def transposed(band: Floats) -> Floats:
    """The band of the transposed matrix."""
    return np.array([np.roll(row, d) for d, row in enumerate(band, -(len(band) // 2))][::-1])


@kernel
def advance(band: Floats, power: int, leak: float, vector: Floats, rows: Floats, moved: Floats, sums: Floats) -> None:
    """For each row: move the vector by the band, multiply it by the row, and rescale it to sum to 1.

    The vector replaces the row. `moved` gets it as it was before the row, and `sums` gets the scales. No entry stays
    below `leak`: what underflow would lose is overstated, so that the caller can see whether it mattered.
    """
    reach, n = len(band) // 2, len(vector)
    for k in range(len(rows)):
        row, after = rows[k], moved[k]
        for _ in range(power):
            for i in range(n):
                after[i] = 0.0
            for d in range(-reach, reach + 1):
                low, high = max(0, -d), min(n, n - d)
                _add_products(after[low + d : high + d], band[reach + d, low:high], vector[low:high])
            for i in range(n):
                vector[i] = max(after[i], leak)
        total = 0.0
        for i in range(n):
            total += vector[i] * row[i]
        sums[k], scale = total, 1 / total
        for i in range(n):
            row[i] *= vector[i] * scale
        for i in range(n):
            vector[i] = max(row[i], leak)
