"""Matrix exponentials at the Chebyshev nodes of pieces that double in length: [0, h], [h, 2h], [2h, 4h] and so on.

On such a piece, 16 nodes give any decaying exponential to about 1e-13, however fast it is. And each piece's matrices
are the squares of the last's.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from bimarkov.arrays import Floats, Integers
from bimarkov.engine import stacks
from bimarkov.engine.interpolated import TERMS
from bimarkov.models.missed.traced import Traced

POSITIONS = chebyshev.chebpts2(TERMS)  # ascending from -1 to 1
TO_TERMS = np.asarray(np.linalg.inv(chebyshev.chebvander(POSITIONS, TERMS - 1)), np.float64)
FIRST_TWO = np.concatenate([POSITIONS + 1, POSITIONS + 3]) / 4  # the nodes, where the second piece ends at 1
DEGREE = 16  # of Taylor's series, which is enough for a norm of 1/2
_TAYLOR = np.array([FIRST_TWO**order / math.factorial(order) for order in range(DEGREE + 1)])


def locate(times: Floats, first: float) -> tuple[Integers, Floats]:
    """Each time's piece, and its position there from -1 to 1. The first piece has the length `first`."""
    mantissas, exponents = np.frexp(times / first)
    in_first = times < first
    return np.where(in_first, 0, exponents), np.where(in_first, 2 * times / first - 1, 4 * mantissas - 3)


def at_nodes(A: Traced, first: float, pieces: int) -> Traced:
    """`exp(A t)` at the nodes of at least two pieces, in the shape (n, n, pieces, TERMS)."""
    n = len(A.value)
    halvings = max(0, math.frexp(4 * first * np.abs(A.value).sum(axis=1).max())[1])
    unit = math.ldexp(2 * first, -halvings)
    taylor = np.zeros((DEGREE + 1, n, n))
    taylor[0].flat[:: n + 1], taylor[1] = 1.0, A.value * unit
    stacks.fill_powers(taylor)
    squares = np.empty((halvings + pieces - 1, n, n, 2 * TERMS))
    np.matmul(taylor.reshape(-1, n * n).T, _TAYLOR, out=squares[0].reshape(n * n, -1))
    stacks.fill_squares(squares)
    opening, later = np.s_[halvings, ..., :TERMS], np.s_[halvings:, ..., TERMS:]
    flows = np.empty((n, n, pieces, TERMS))
    flows[:, :, 0], flows[:, :, 1:] = squares[opening], squares[later].transpose(1, 2, 0, 3)

    def pull_back(g: Floats) -> tuple[Floats]:
        pulls = np.zeros(squares.shape)
        pulls[opening], pulls[later] = g[:, :, 0], g[:, :, 1:].transpose(2, 0, 1, 3)
        stacks.pull_back_squares(squares, pulls)
        for_taylor = (_TAYLOR @ pulls[0].reshape(n * n, -1).T).reshape(taylor.shape)
        stacks.pull_back_powers(taylor, for_taylor)
        return (for_taylor[1] * unit,)

    return Traced(flows, (A,), pull_back)


def exponential(A: Traced, time: float) -> Traced:
    """`exp(A time)`."""
    return at_nodes(A, time / 2, 2)[..., -1, -1]


def series(left: Traced, flows: Traced, right: Traced) -> Traced:
    """The Chebyshev terms of `left @ flows @ right` on each piece, in the shape (pieces, TERMS, rows, columns)."""
    n, _, pieces, _ = flows.value.shape
    rows, columns = len(left.value), right.value.shape[1]
    nodes = flows.value.reshape(n, n, -1)
    narrowed = (right.value.T @ nodes).reshape(n, -1)
    terms = (left.value @ narrowed).reshape(-1, TERMS) @ TO_TERMS.T

    def pull_back(g: Floats) -> tuple[Floats, Floats, Floats]:
        g = (g.transpose(2, 3, 0, 1).reshape(-1, TERMS) @ TO_TERMS).reshape(rows, -1)
        inner = (left.value.T @ g).reshape(n, columns, -1)
        return g @ narrowed.T, (right.value @ inner).reshape(flows.value.shape), (nodes @ inner.mT).sum(axis=0)

    return Traced(terms.reshape(rows, columns, pieces, TERMS).transpose(2, 3, 0, 1), (left, flows, right), pull_back)
