"""Hermite functions on a ladder of centres and scales, with Zakai's equation projected onto them."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy.linalg import expm
from scipy.special import roots_hermite

from bimarkov.arrays import Floats
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.observations import Observer

SPONGE = 0.6  # where it begins, as a share of the basis's reach
RUNGS = 4  # scales to a doubling. With few scales and centres, bases recur and can be kept.


def hermite(z: Floats, size: int) -> Floats:
    """The first orthonormal Hermite functions, a row each."""
    rows = np.zeros((size + 1, len(z)))
    rows[1] = np.exp(-(z**2) / 2) / math.pi**0.25
    for k in range(1, size):
        rows[k + 1] = math.sqrt(2 / k) * z * rows[k] - math.sqrt((k - 1) / k) * rows[k - 1]
    return rows[1:]


@cache
def _quadrature(size: int) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Gauss's nodes and their weights for a plain integral, and the functions there with two derivatives."""
    z, _ = roots_hermite(2 * size)
    rows, order = hermite(z, 2 * size), np.arange(size)[:, None]
    slopes = z * rows[:size] - np.sqrt(2 * order + 2) * rows[1 : size + 1]
    return z, 1 / (rows**2).sum(axis=0), rows[:size], slopes, (z**2 - 2 * order - 1) * rows[:size]


class Basis:
    """Hermite functions of `z = (s - centre) / scale`. Coefficients are those of the density of z."""

    def __init__(self, dynamics: Dynamics, observer: Observer, size: int, rung: int, place: int) -> None:
        self.size, self.scale = size, 2 ** (rung / RUNGS)
        self.centre = place * self.scale / 2
        self.z, weights, self.functions, slopes, bends = _quadrature(size)
        self.to_masses = self.functions * weights
        # A series that is cut off sharply has ripples far out, which would swamp the moments.
        self.to_shown = np.exp(-10 * (np.arange(size)[:, None] / size) ** 10) * self.to_masses
        self.powers = self.to_shown @ np.vander(self.z, 3, increasing=True)
        self.nodes = self.centre + self.scale * self.z
        self.points = self.nodes.clip(*dynamics.walls)
        self.features, self.undefined = observer.features(self.points)
        drift, spread = dynamics.drift(self.points) / self.scale, dynamics.volatility(self.points) / self.scale
        # A steep drift makes ripples grow at the edge of the basis, where there is no mass. A sponge takes them out.
        outwards = (np.abs(self.z) / math.sqrt(2 * size) - SPONGE).clip(0) / (1 - SPONGE)
        steepness = np.abs(np.gradient(drift, self.z))
        sponge = 3 * outwards**2 * (steepness - steepness[size]).clip(0)
        # Entry (i, j) is <e_i, L e_j>.
        generator = self.to_masses @ (drift * slopes + spread**2 / 2 * bends - sponge * self.functions).T
        self.overruns = (self.points != self.nodes) & (spread**2 > 1e-3 * np.abs(drift))
        """The nodes beyond a wall that ought to reflect, which these functions cannot do."""
        self.transition = lru_cache(8)(lambda time: expm(generator * time))
        self.overlaps = lru_cache(8)(self._overlaps)

    def _overlaps(self, size: int, centre: float, scale: float) -> Floats:
        """The matrix that takes coefficients from another basis, which is no larger."""
        return self.to_masses @ hermite((self.nodes - centre) / scale, size).T * (self.scale / scale)

    def density(self, masses: Floats, states: Floats) -> Floats:
        values = self.functions @ masses @ hermite((states - self.centre) / self.scale, self.size)
        return np.maximum(values, 0.0) / self.scale
