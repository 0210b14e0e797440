"""What a two-level chain does within one dead time τ. The matrices cover both levels, A and F, at once."""

import math
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev, legendre

from bimarkov.arrays import Floats, identity
from bimarkov.engine.interpolated import TERMS, TO_TERMS
from bimarkov.errors import InputError
from bimarkov.models.missed.traced import AT_END, Traced, at_nodes, derived

EXACT_PIECES = 6  # in a dead time; the first is τ / 32, to follow fast states
HISTORY = 10  # Legendre polynomials that stand for a function over a dead time
MOST_MOVES = 1e5  # of any state within a dead time


def _edges(pieces: int) -> Floats:
    """Those of so many pieces over a dead time of 1."""
    return np.append(0.0, 2.0 ** np.arange(1 - pieces, 1))


EXACT_EDGES = _edges(EXACT_PIECES)


class Stays:
    """For the generator G, where `same_level` is 1 for each pair of states in one level and 0 for the others.

    Attributes:
        across: The rates from one level to the other, `G_AF`.
        lasting: `exp(G_FF τ)`, the chance that a stay lasts long enough to be noticed.
        jumps: `G_AF exp(G_FF τ)`, the rates of jumps that will be noticed, by the state τ later.
        returns: The mean of `exp(G_FF s) G_FA` times each Legendre polynomial, over s from 0 to τ.
        round_trips: `τ G_AF` times those. The first has the rates of missed stays.
        silent: The rates within a level, directly or through a missed stay.
    """

    def __init__(self, G: Traced, same_level: Floats, dead_time: float) -> None:
        fastest = -G.value.min()
        if fastest * dead_time > MOST_MOVES:
            raise InputError(
                f"The dead time is {dead_time:g} and the model has a rate of {fastest:g}, but the limit on their "
                f"product is {MOST_MOVES:g}. Give the rates and the data in the same unit of time."
            )
        self.G, self.dead_time, self._identity = G, dead_time, Traced(identity(len(same_level)))
        within, self.across = G * same_level, G * (1 - same_level)
        # The first piece must follow the briefest stay, or the integrals would create probability.
        pieces = max(2, math.frexp(fastest * dead_time)[1])
        staying = at_nodes(self._identity, within, self._identity, math.ldexp(dead_time, 1 - pieces), pieces)
        self.lasting = staying[AT_END]
        self.jumps = self.across @ self.lasting
        self.returns = _legendre_means(staying) @ self.across
        self.round_trips = (self.across * dead_time) @ self.returns
        self.silent = within + self.round_trips[0]

    def over_dead_time(self, left: Traced, A: Traced, right: Traced) -> Traced:
        """`left @ exp(A t) @ right` on the exact pieces."""
        return at_nodes(left, A, right, self.dead_time * EXACT_EDGES[1], EXACT_PIECES)

    @cached_property
    def transitions(self) -> Traced:
        """`exp(G t)` on the exact pieces."""
        return self.over_dead_time(self._identity, self.G, self._identity)

    @property
    def missed_time(self) -> Floats:
        """The time in missed stays, for each unit of time in a state. Here `s / τ` is `(P0 + P1) / 2`."""
        return np.asarray(self.round_trips.value[:2].sum(axis=(0, 2)) * (self.dead_time / 2))


def _legendre_means(table: Traced) -> Traced:
    """A matrix for each polynomial, from a table over a dead time."""
    pieces, n, *_ = table.value.shape
    weights = _quadrature(pieces)
    means = (weights @ table.value.reshape(pieces, n * n, TERMS).mT).sum(axis=0)
    return derived(means.reshape(HISTORY, n, n), (table,), lambda g: (g.reshape(HISTORY, -1).T @ weights,))


@cache
def _quadrature(pieces: int) -> Floats:
    """For each piece, each polynomial and each node, the weight of a function's value there."""
    points, weights = legendre.leggauss(TERMS)
    halves = np.diff(_edges(pieces))[:, None] / 2
    ages = _edges(pieces)[:-1, None] + halves * (points + 1)
    polynomials = legendre.legvander(2 * ages - 1, HISTORY - 1) * (halves * weights)[..., None]
    return np.asarray(polynomials.mT @ chebyshev.chebvander(points, TERMS - 1) @ TO_TERMS.T)
