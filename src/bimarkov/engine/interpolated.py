"""The stage that multiplies by a matrix which the model supplies as a piecewise polynomial in the observation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import inline, subroutine
from bimarkov.engine.lanes import WIDTH, Lanes, first, larger, plain
from bimarkov.engine.precision import Numbers, narrow
from bimarkov.engine.rows import SUM_WIDTH, Rows, entries, one_lane, plain_rows, sums
from bimarkov.engine.stage import dot, notes

TERMS = 16
TIME, POSITION, PIECE = 1, 2, 3  # an observation's values; the position in its piece runs from -1 to 1


class Interpolated(NamedTuple):
    """Multiply by `exp(decays[piece] * time)` and by the piece's Chebyshev series at the position.

    The terms may have either sign, but the sum must be non-negative apart from rounding. A piece's matrices may be
    smaller than the vector, and then stand in the top left corner. The gradient is that for the flattened terms.
    """

    terms: Floats
    begins: Integers  # of each piece in `terms`
    sizes: Integers
    decays: Floats
    n: int
    sum_count: int

    @classmethod
    def of(cls, tables: Sequence[Floats], decays: Sequence[float], n: int) -> Interpolated:
        """Each table has the shape (pieces, TERMS, size, size), and one rate of decay for all its pieces."""
        counts = [len(table) for table in tables]
        sizes = np.repeat([table.shape[-1] for table in tables], counts)
        edges = np.cumsum(np.append(0, TERMS * sizes**2))
        terms = np.concatenate([*tables, np.zeros(WIDTH)], axis=None)  # the last vector load overruns
        return cls(terms, edges[:-1], sizes, np.repeat(decays, counts), n, int(edges[-1]))

    def tape_rows(self, n: int) -> int:
        return n + n * n // WIDTH + 2

    def note_rows(self) -> int:
        return TERMS + self.n * self.n

    def take_notes(self, seen: Rows, spare: Rows) -> Lanes:
        """Note the polynomials' values, and then the matrix."""
        n = self.n
        basis, position = notes(seen, spare, TERMS + n * n), seen[POSITION]
        previous, current = position, plain(1.0)
        for k in range(TERMS):
            basis[k] = current
            previous, current = current, position * current * 2.0 - previous
        for entry in range(n * n):
            basis[TERMS + entry] = 0.0
        decays = plain_rows(spare)
        matrix, latest = decays + 1, (-1, 0.0)
        for lane in range(WIDTH):
            piece = int(first(one_lane(seen, lane)[PIECE]))
            size, noted, place = (
                self.sizes[piece],
                one_lane(basis, lane),
                (piece, first(one_lane(seen, lane)[POSITION])),
            )
            one_lane(decays, lane)[0] = entries(self.decays)[piece]
            if place != latest:  # for a transfer matrix, neighbouring lanes run the same stripe
                _sum_series(entries(self.terms) + self.begins[piece], size * size, noted, matrix)
                latest = place
            for i in range(size):
                for j in range(size):
                    noted[TERMS + i * n + j] = one_lane(matrix, i * size + j)[0]
        return decays[0] * seen[TIME]

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        y, matrix = x + n, notes(seen, x, n * n)
        for j in range(n):
            y[j] = dot(x, matrix + j, n, n)
        return y, plain(0.0)

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, basis = y - n, notes(seen, y, TERMS + n * n)
        for lane in range(WIDTH):
            piece = int(first(one_lane(seen, lane)[PIECE]))
            own = one_lane(totals + self.begins[piece], 0)
            _add_gradient(own, self.sizes[piece], one_lane(basis, lane), one_lane(x, lane), one_lane(y, lane))
        for i in range(n):
            x[i] = dot(y, basis + (TERMS + i * n), 1, n)
        return x

    def gradient(self, totals: Numbers) -> Floats:
        return narrow(totals)

    def widened(self) -> Interpolated:
        return self  # the decay keeps the matrices in range, and the notes take the tape's kind of number


@inline
def _sum_series(terms: Rows, area: int, basis: Rows, matrix: Rows) -> None:
    """Write one lane's matrix. Lanes lie in different pieces, so here a short vector holds its entries instead."""
    for part in range((area + SUM_WIDTH - 1) // SUM_WIDTH):
        total = plain(0.0)
        for k in range(TERMS):
            total += sums(terms + k * area)[part] * plain(basis[k])
        sums(matrix)[part] = larger(total, 0.0)


@subroutine
def _add_gradient(totals: Rows, size: int, basis: Rows, x: Rows, beta: Rows) -> None:
    area = size * size
    for i in range(size):
        for j in range(size):
            weight, own = x[i] * beta[j], totals + (i * size + j)
            for k in range(TERMS):
                own[k * area] += weight * basis[k]
