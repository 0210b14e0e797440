"""A walk between neighbouring nodes whose moves have the diffusion's moments.

Each move matches the mean and the variance to second order in its time. On nodes `h` apart in Lamperti's coordinate, a
time of `h² / 3` matches the third and fourth moments too, and so the error falls as `h⁴`. Where a steep drift or
a wall calls for shorter moves, it falls as `h²`.
"""

import math

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.diffusions.dynamics import Dynamics

MOST_MOVING = 0.99  # the probability of leaving a node in one move


def matching_spacing(spacing: float, time: float) -> float:
    """The nearest spacing for which `time` is a power of two of those ideal moves."""
    return math.sqrt(3 * time / 2.0 ** round(math.log2(3 * time / spacing**2)))


def _weights(nodes: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Weights on the moves down and up that give these first and second moments. The ends reflect.

    Where the first is too large for that, the second is raised just enough to keep both weights non-negative.
    """
    gaps = np.diff(nodes)
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    ends = np.maximum(second[[0, -1]] / gaps[[0, -1]] + first[[0, -1]] * [1, -1], 0) / gaps[[0, -1]]
    second = np.maximum(second, np.maximum(first * above, -first * below))
    down, up = (second - first * above) / below / (below + above), (second + first * below) / above / (below + above)
    down[0], up[0], down[-1], up[-1] = 0.0, ends[0], ends[1], 0.0
    return down, up


def short_move(nodes: Floats, spacing: float, dynamics: Dynamics, time: float) -> tuple[Floats, int]:
    """The band of one move, and how many times to square it to cover `time`."""
    drift, variance = dynamics.drift(nodes), dynamics.volatility(nodes) ** 2
    for node in nodes[~np.isfinite(drift + variance)][:1]:
        raise InputError(f"drift or volatility is not finite at {node:g}. Define it there, or give bounds.")
    down, up = _weights(nodes, drift, variance)
    moves = time * max(3 / spacing**2, 1.25 * (down + up).max())
    squarings = math.ceil(math.log2(max(moves, 1.0)) - 1e-6)
    short = time / 2.0**squarings

    def generator(values: Floats) -> Floats:
        """(10.4) on the nodes. A reflection is no smooth move, so the ends get no correction."""
        rises = np.diff(values)
        return np.pad(up[1:-1] * rises[1:] - down[1:-1] * rises[:-1], 1)

    offsets = nodes - np.median(nodes)
    first = drift + short / 2 * generator(drift)
    second = (
        variance + short / 2 * generator(variance) + short * (generator(drift * offsets) - offsets * generator(drift))
    )
    down, up = _weights(nodes, first * short, second * short)
    excess = np.maximum((down + up) / MOST_MOVING, 1.0)
    return np.stack([down / excess, 1 - (down + up) / excess, up / excess]), squarings
