"""The stage that multiplies by one of a few fixed matrices, chosen by the observation's kind."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.lanes import Lanes, first, greatest, some, where
from bimarkov.engine.precision import Numbers, narrow, widen
from bimarkov.engine.rows import Rows, entries
from bimarkov.engine.stage import dot, dot_back, overwrite

DONE = -1.0  # marks the lanes whose kind has had its turn


class Lookup(NamedTuple):
    """Multiply by `matrices[kind] * exp(shifts[kind])`. Lanes of different kinds take turns."""

    matrices: Numbers
    shifts: Floats
    sum_count: int
    is_diagonal: bool  # if so, the gradient off the diagonal means nothing

    @classmethod
    def of(cls, matrices: Floats, is_diagonal: bool = False) -> Lookup:
        """Scale each matrix to a largest entry of 1, so that the units of time never reach the kernel."""
        largest = matrices.max(axis=(1, 2))
        largest[largest < 1e-300] = 1.0
        return cls(matrices / largest[:, None, None], np.log(largest), matrices.size, is_diagonal)

    @classmethod
    def of_probabilities(cls, matrices: Floats) -> Lookup:
        """For matrices whose rows sum to 1, which need no scaling."""
        return cls(matrices, np.zeros(len(matrices)), matrices.size, False)

    def tape_rows(self, n: int) -> int:
        return n

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        y, kind = x + n, int(first(seen[0]))
        matrix = entries(self.matrices) + kind * n * n
        for j in range(n):  # most often all the lanes are of one kind, and this is the only turn
            y[j] = x[j] * matrix[j * n + j] if self.is_diagonal else dot(x, matrix + j, n, n)
        shift = entries(self.shifts)[kind]
        if not some(seen[0] != kind):
            return y, shift
        kinds = where(seen[0] == kind, DONE, seen[0])
        while some(kinds > DONE):
            kind = int(greatest(kinds))
            chosen = kinds == kind
            for j in range(n):
                overwrite(y, j, chosen, dot(x, entries(self.matrices) + (kind * n * n + j), n, n))
            kinds, shift = where(chosen, DONE, kinds), where(chosen, entries(self.shifts)[kind], shift)
        return y, shift

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, kinds, kind = y - n, seen[0], int(first(seen[0]))
        if not some(kinds != kind):
            for i in range(n):
                row = (kind * n + i) * n
                if self.is_diagonal:
                    x[i] = dot_back(x[i], y + i, entries(self.matrices) + (row + i), 1, totals + (row + i))
                else:
                    x[i] = dot_back(x[i], y, entries(self.matrices) + row, n, totals + row)
            return x
        while some(kinds > DONE):
            kind = int(greatest(kinds))
            chosen = kinds == kind
            for i in range(n):
                row = (kind * n + i) * n
                beta = dot_back(where(chosen, x[i], 0.0), y, entries(self.matrices) + row, n, totals + row)
                overwrite(x, i, chosen, beta)
            kinds = where(chosen, DONE, kinds)
        return x

    def gradient(self, totals: Numbers) -> Floats:
        gradient = narrow(totals).reshape(self.matrices.shape)
        if not np.count_nonzero(self.shifts):
            return gradient
        with np.errstate(over="ignore"):
            gradient = gradient * np.exp(-self.shifts)[:, None, None]
        return np.minimum(gradient, 1e300)

    def widened(self) -> Lookup:
        return self._replace(matrices=widen(self.matrices))
