"""The stage that multiplies by a matrix which the model supplies as a piecewise polynomial in the observation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.bundles import BUNDLE, bundled, bundles, fitted_to
from bimarkov.engine.lanes import WIDTH, Lanes, first, larger, plain
from bimarkov.engine.precision import Numbers, narrow
from bimarkov.engine.rows import Rows, entries, one_lane, plain_rows
from bimarkov.engine.stage import dot, notes

TERMS = BUNDLE
NODES = chebyshev.chebpts2(TERMS)  # the positions at which a piece's values are given, ascending from -1 to 1
TO_TERMS = np.asarray(np.linalg.inv(chebyshev.chebvander(NODES, TERMS - 1).T), np.float64)
"""Values at the nodes, times this, are the terms of their Chebyshev series."""
TIME, POSITION, PIECE = 1, 2, 3  # an observation's values


class Interpolated(NamedTuple):
    """Multiply by `exp(decays[piece] * time)` and by the piece's Chebyshev series at the position.

    The terms may have either sign, but the sum must be non-negative apart from rounding. A piece's matrices may be
    smaller than the vector, and then stand in the top left corner. Lanes lie in different pieces, so they take turns,
    and a vector holds the terms of one entry instead.
    """

    terms: Floats  # a row for each entry of each piece
    begins: Integers  # each piece's first row
    sizes: Integers
    decays: Floats
    n: int
    sum_count: int

    @classmethod
    def of(cls, tables: Sequence[Floats], decays: Sequence[float], n: int) -> Interpolated:
        """Each table has values at the nodes, in the shape (pieces, size, size, TERMS), and one rate of decay.

        The gradient is that for the flattened tables, end to end.
        """
        terms = np.concatenate(tables, axis=None).reshape(-1, TERMS) @ TO_TERMS
        owners, sizes, begins = _pieces_of(tuple(table.shape for table in tables))
        return cls(terms, begins, sizes, np.array(decays).take(owners), n, terms.size)

    def tape_rows(self, n: int) -> int:
        return n

    def note_rows(self) -> int:
        return TERMS + self.n * self.n

    def bundled_sums(self) -> int:
        return self.sum_count

    def take_notes(self, seen: Rows, spare: Rows) -> Lanes:
        """Note the polynomials' values, and then the matrix."""
        n, position, decays = self.n, seen[POSITION], plain_rows(spare)
        basis, matrix = plain_rows(notes(seen, spare, TERMS + n * n)), notes(seen, spare, n * n)
        previous, current = position, plain(1.0)
        for k in range(TERMS):
            basis[k] = current
            previous, current = current, position * current * 2.0 - previous
        for entry in range(n * n):
            matrix[entry] = 0.0
        for lane in range(WIDTH):
            piece = int(first(one_lane(seen, lane)[PIECE]))
            size, terms = self.sizes[piece], bundles(entries(self.terms)) + self.begins[piece]
            polynomials, own = bundled(one_lane(basis, lane)), one_lane(matrix, lane)
            one_lane(decays, lane)[0] = entries(self.decays)[piece]
            for i in range(size):
                for j in range(size):
                    own[i * n + j] = larger(fitted_to(own, terms[i * size + j] * polynomials), 0.0)
        return decays[0] * seen[TIME]

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        y, matrix = x + n, notes(seen, x, n * n)
        for j in range(n):
            y[j] = dot(x, matrix + j, n, n)
        return y, plain(0.0)

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, basis, matrix = y - n, plain_rows(notes(seen, y, TERMS + n * n)), notes(seen, y, n * n)
        for lane in range(WIDTH):
            piece = int(first(one_lane(seen, lane)[PIECE]))
            size, for_terms = self.sizes[piece], bundles(totals) + self.begins[piece]
            polynomials = bundled(one_lane(basis, lane))
            for i in range(size):
                weights = one_lane(x, lane)[i] * polynomials
                for j in range(size):
                    for_terms[i * size + j] += weights * one_lane(y, lane)[j]
        for i in range(n):
            x[i] = dot(y, matrix + i * n, 1, n)
        return x

    def gradient(self, totals: Numbers) -> Floats:
        return (narrow(totals).reshape(-1, TERMS) @ TO_TERMS.T).ravel()

    def widened(self) -> Interpolated:
        return self  # the decay keeps the matrices in range, and the notes take the tape's kind of number


@lru_cache(16)
def _pieces_of(shapes: tuple[tuple[int, ...], ...]) -> tuple[Integers, Integers, Integers]:
    """For tables of these shapes, each piece's table, its size and its first row."""
    counts, sizes, *_ = np.array(shapes).T
    owners = np.repeat(np.arange(len(shapes)), counts)
    areas = sizes[owners] ** 2
    return owners, sizes[owners], np.cumsum(areas) - areas
