"""Matrix exponentials at the Chebyshev nodes of pieces that double in length: [0, h], [h, 2h], [2h, 4h] and so on.

On such a piece, 16 nodes give any decaying exponential to about 1e-13, however fast it is. And each piece's matrices
are the squares of the last's.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.interpolated import TERMS
from bimarkov.models.missed.traced import Traced

POSITIONS = chebyshev.chebpts2(TERMS)  # ascending from -1 to 1
TO_TERMS = np.asarray(np.linalg.inv(chebyshev.chebvander(POSITIONS, TERMS - 1)), np.float64)
FIRST_TWO = np.concatenate([POSITIONS + 1, POSITIONS + 3]) / 4  # the nodes, where the second piece ends at 1
DOUBLINGS_OF_POWERS = 4  # 16 terms of Taylor's series, which is enough for a norm of 1/2
_ORDERS = np.arange(2**DOUBLINGS_OF_POWERS + 1)
_FACTORIALS = np.array([math.factorial(order) for order in _ORDERS], np.float64)


def locate(times: Floats, first: float) -> tuple[Integers, Floats]:
    """Each time's piece, and its position there from -1 to 1. The first piece has the length `first`."""
    mantissas, exponents = np.frexp(times / first)
    in_first = times < first
    return np.where(in_first, 0, exponents), np.where(in_first, 2 * times / first - 1, 4 * mantissas - 3)


def exponentials(A: Traced, times: Floats) -> Traced:
    """`exp(A t)` for each of some times, which share the powers of A."""
    n, longest = len(A.value), float(times.max()) or 1.0
    squarings = max(0, math.frexp(2 * longest * np.abs(A.value).sum(axis=1).max())[1])
    unit = math.ldexp(longest, -squarings)
    powers = np.empty((len(_ORDERS), n, n))
    powers[0], powers[1] = np.eye(n), A.value * unit
    known = [2**k for k in range(DOUBLINGS_OF_POWERS)]
    for k in known:
        np.matmul(powers[1 : k + 1], powers[k], out=powers[k + 1 : 2 * k + 1])
    weights = (times[:, None] / longest) ** _ORDERS / _FACTORIALS

    def pull_back(g: Floats) -> tuple[Floats]:
        pulls = (weights.T @ g.reshape(len(times), -1)).reshape(powers.shape)
        for k in reversed(known):
            later = pulls[k + 1 : 2 * k + 1].reshape(-1, n)
            pulls[1 : k + 1] += (later @ powers[k].T).reshape(k, n, n)
            pulls[k] += powers[1 : k + 1].reshape(-1, n).T @ later
        return (pulls[1] * unit,)

    series = Traced((weights @ powers.reshape(len(powers), -1)).reshape(-1, n, n), (A,), pull_back)
    return _squares(series, squarings + 1)[-1] if squarings else series


def _squares(matrices: Traced, count: int) -> Traced:
    """A stack of matrices, their squares, the squares of those, and so on."""
    table = np.empty((count, *matrices.value.shape))
    table[0] = matrices.value
    for k in range(1, count):
        np.matmul(table[k - 1], table[k - 1], out=table[k])

    def pull_back(g: Floats) -> tuple[Floats]:
        pull, turned = g[-1], np.ascontiguousarray(table.mT)
        for k in range(count - 2, -1, -1):
            pull = g[k] + pull @ turned[k] + turned[k] @ pull
        return (pull,)

    return Traced(table, (matrices,), pull_back)


def at_nodes(A: Traced, first: float, pieces: int) -> Traced:
    """`exp(A t)` at the nodes of at least two pieces, in the shape (pieces, TERMS, n, n)."""
    opening = exponentials(A, FIRST_TWO * (2 * first))
    later = _squares(opening[TERMS:], pieces - 1)
    start = opening[:TERMS]
    return Traced(np.concatenate([start.value[None], later.value]), (start, later), lambda g: (g[0], g[1:]))


def series(values: Traced) -> Traced:
    """The terms of each piece's Chebyshev series, from the matrices at its nodes."""
    shape = values.value.shape
    return values.reshape(shape[0], TERMS, -1).mixed(TO_TERMS).reshape(*shape)
