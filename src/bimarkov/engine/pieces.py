"""`left @ exp(A t) @ right` at the nodes of pieces that double in length: [0, h], [h, 2h], [2h, 4h] and so on.

On such a piece, 16 nodes give any decaying exponential to about 1e-13, however fast it is. Each piece's exponentials
are the squares of the last's. So every step is a product of small matrices, whose entries are bundles of nodes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.bundles import bundles, fitted_to
from bimarkov.engine.interpolated import NODES, TERMS
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.lanes import plain
from bimarkov.engine.rows import Rows, entries

DEGREE = 14  # of Taylor's series, which is enough for a norm of 1/2
_FIRST_TWO = np.array([NODES + 1, NODES + 3]) / 4  # the nodes, where the second piece ends at 1
_TAYLOR = np.array([_FIRST_TWO**order / math.factorial(order) for order in range(DEGREE + 1)])


def locate(times: Floats, first: float) -> tuple[Integers, Floats]:
    """Each time's piece, and its position there from -1 to 1. The first piece has the length `first`."""
    mantissas, exponents = np.frexp(times / first)
    in_first = times < first
    return np.where(in_first, 0, exponents), np.where(in_first, 2 * times / first - 1, 4 * mantissas - 3)


class Pieces(NamedTuple):
    """The `values`, and all that led to them. Their gradients take the same form."""

    unit: float  # a time short enough for Taylor's series
    left: Floats
    right: Floats
    powers: Floats  # of `A * unit`
    squares: Floats  # the first two pieces in turn, as they grow from the unit to their size; then the others
    narrowed: Floats  # `left @ exp(A t)`
    values: Floats  # in the shape (pieces, rows, columns, TERMS)

    @classmethod
    def of(cls, left: Floats, A: Floats, right: Floats, first: float, count: int) -> Pieces:
        """For at least two pieces, of which the first has the length `first`."""
        A, n, rows = A.copy(), len(A), len(left)
        halvings = max(0, math.frexp(4 * first * _norm(A))[1])
        pieces = cls(
            math.ldexp(2 * first, -halvings),
            left.copy(),
            right.copy(),
            np.zeros((DEGREE + 1, n, n)),
            np.zeros((2 * halvings + count, n, n, TERMS)),
            np.zeros((count, rows, n, TERMS)),
            np.zeros((count, rows, right.shape[1], TERMS)),
        )
        _fill(pieces, A, _TAYLOR)
        return pieces

    def pull_back(self, gradient: Floats) -> tuple[Floats, Floats, Floats]:
        """The gradients for `left`, A and `right`, given that for the values."""
        pulls = Pieces._make([self.unit, *[np.zeros(array.shape) for array in self[1:-1]], gradient])
        _pull_back(self, pulls, _TAYLOR)
        return pulls.left, pulls.powers[1] * self.unit, pulls.right


@kernel
def _norm(A: Floats) -> float:
    """The greatest sum of a row's magnitudes."""
    norm = 0.0
    for i in range(len(A)):
        total = 0.0
        for j in range(len(A)):
            total += abs(A[i, j])
        norm = max(norm, total)
    return norm


@kernel
def _fill(pieces: Pieces, A: Floats, taylor: Floats) -> None:
    n, powers, spare = len(A), pieces.powers, len(pieces.squares) - len(pieces.values)
    for i in range(n):
        powers[0, i, i] = 1.0
    for k in range(DEGREE):
        for i in range(n):
            for m in range(n):
                entry = A[i, m] * pieces.unit
                if entry != 0:  # most generators are sparse
                    for j in range(n):
                        powers[k + 1, i, j] += entry * powers[k, m, j]
    _add_product(_first_two(pieces), _by_power(powers), _weights(taylor))
    for k in range(2, len(pieces.squares)):
        root = _at(pieces.squares, _root_of(k, spare))
        _add_product(_at(pieces.squares, k), root, root)
    for k in range(len(pieces.values)):
        _add_product(_at(pieces.narrowed, k), _single(pieces.left), _at(pieces.squares, spare + k))
        _add_product(_at(pieces.values, k), _at(pieces.narrowed, k), _single(pieces.right))


@kernel
def _pull_back(pieces: Pieces, pulls: Pieces, taylor: Floats) -> None:
    """Go back through `_fill`. The gradient for `A * unit` ends in `pulls.powers[1]`."""
    left, right, spare = _single(pieces.left), _single(pieces.right), len(pieces.squares) - len(pieces.values)
    for k in range(len(pieces.values)):
        for_values, for_narrowed = _at(pulls.values, k), _at(pulls.narrowed, k)
        _add_product(for_narrowed, for_values, _turned(right))
        _add_product(_single(pulls.right), _turned(_at(pieces.narrowed, k)), for_values)
        _add_product(_at(pulls.squares, spare + k), _turned(left), for_narrowed)
        _add_product(_single(pulls.left), for_narrowed, _turned(_at(pieces.squares, spare + k)))
    for k in range(len(pieces.squares) - 1, 1, -1):
        root, for_root = _turned(_at(pieces.squares, _root_of(k, spare))), _at(pulls.squares, _root_of(k, spare))
        _add_product(for_root, _at(pulls.squares, k), root)
        _add_product(for_root, root, _at(pulls.squares, k))
    _add_product(_by_power(pulls.powers), _first_two(pulls), _turned(_weights(taylor)))
    n, powers, for_powers = pieces.powers.shape[1], pieces.powers, pulls.powers
    for k in range(DEGREE - 1, 0, -1):
        for i in range(n):
            for m in range(n):
                entry, total = powers[1, i, m], 0.0
                for j in range(n):
                    total += for_powers[k + 1, i, j] * powers[k, m, j]
                    for_powers[k, m, j] += entry * for_powers[k + 1, i, j]
                for_powers[1, i, m] += total


@inline
def _root_of(k: int, spare: int) -> int:
    """Which of the squares is the root of square k, where the first `spare` are not pieces."""
    return k - 2 if k < spare + 2 else k - 1


class _Matrix(NamedTuple):
    """Bundles or single numbers. Entry (i, j) is `items[i * down + j * across]`."""

    items: Rows
    rows: int
    columns: int
    down: int
    across: int


@subroutine
def _add_product(out: _Matrix, x: _Matrix, y: _Matrix) -> None:
    """Add `x @ y` to `out`. If that holds single numbers, they get the sum over the nodes."""
    for i in range(out.rows):
        for j in range(out.columns):
            total = plain(0.0)
            for m in range(x.columns):
                total += x.items[i * x.down + m * x.across] * y.items[m * y.down + j * y.across]
            out.items[i * out.down + j * out.across] += fitted_to(out.items, total)


@inline
def _turned(x: _Matrix) -> _Matrix:
    return _Matrix(x.items, x.columns, x.rows, x.across, x.down)


@inline
def _single(array: Floats) -> _Matrix:
    rows, columns = array.shape
    return _Matrix(entries(array), rows, columns, columns, 1)


@inline
def _at(stack: Floats, k: int) -> _Matrix:
    _, rows, columns, _ = stack.shape
    return _Matrix(bundles(entries(stack)) + k * rows * columns, rows, columns, columns, 1)


# Taylor's series is one product too, if each matrix is flattened into a column.


@inline
def _first_two(pieces: Pieces) -> _Matrix:
    area = pieces.powers.size // (DEGREE + 1)
    return _Matrix(bundles(entries(pieces.squares)), area, 2, 1, area)


@inline
def _by_power(powers: Floats) -> _Matrix:
    area = powers.size // (DEGREE + 1)
    return _Matrix(entries(powers), area, DEGREE + 1, 1, area)


@inline
def _weights(taylor: Floats) -> _Matrix:
    return _Matrix(bundles(entries(taylor)), DEGREE + 1, 2, 2, 1)
