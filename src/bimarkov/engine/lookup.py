"""The stage that multiplies by one of a few fixed matrices, chosen by the observation's kind."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.lanes import Lanes, first, greatest, plain, some, where
from bimarkov.engine.precision import Numbers, narrow, widen
from bimarkov.engine.rows import Rows, entries
from bimarkov.engine.stage import dot, dot_back

DONE = -1.0  # marks the lanes whose kind has had its turn


class Lookup(NamedTuple):
    """Multiply by `matrices[kind] * exp(shifts[kind])`. Lanes of different kinds take turns."""

    matrices: Numbers
    shifts: Floats
    sum_count: int

    @classmethod
    def of(cls, matrices: Floats) -> Lookup:
        """Scale each matrix to a largest entry of 1, so that the units of time never reach the kernel."""
        largest = matrices.max(axis=(1, 2))
        largest[largest < 1e-300] = 1.0
        return cls(matrices / largest[:, None, None], np.log(largest), matrices.size)

    def tape_rows(self, n: int) -> int:
        return n

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        y, kinds, shift = x + n, seen[0], plain(0.0)
        kind = int(first(kinds))
        while True:
            chosen, matrix = kinds == kind, entries(self.matrices) + kind * n * n
            for j in range(n):
                y[j] = where(chosen, dot(x, matrix + j, n, n), y[j])
            shift = where(chosen, entries(self.shifts)[kind], shift)
            kinds = where(chosen, DONE, kinds)
            if not some(kinds > DONE):
                return y, shift
            kind = int(greatest(kinds))

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, kinds = y - n, seen[0]
        kind = int(first(kinds))
        while True:
            chosen = kinds == kind
            for i in range(n):
                row = (kind * n + i) * n
                beta = dot_back(where(chosen, x[i], 0.0), y, entries(self.matrices) + row, n, totals + row)
                x[i] = where(chosen, beta, x[i])
            kinds = where(chosen, DONE, kinds)
            if not some(kinds > DONE):
                return x
            kind = int(greatest(kinds))

    def gradient(self, totals: Numbers) -> Floats:
        with np.errstate(over="ignore"):
            gradient = narrow(totals).reshape(self.matrices.shape) * np.exp(-self.shifts)[:, None, None]
        return np.minimum(gradient, 1e300)

    def widened(self) -> Lookup:
        return self._replace(matrices=widen(self.matrices))
