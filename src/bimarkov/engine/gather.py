"""The stage that multiplies by one of many fixed matrices, chosen by the observation's kind."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.jit import inline
from bimarkov.engine.lanes import WIDTH, Lanes, first
from bimarkov.engine.precision import PLAIN, Numbers, narrow, widen
from bimarkov.engine.rows import Rows, entries, one_lane, plain_rows
from bimarkov.engine.stage import copy, dot


class Gather(NamedTuple):
    """Multiply by `matrices[kind] * 2**exponents[kind]`. Each lane fetches its own, however many kinds there are.

    It is made from wide numbers and gives its gradient in them, since the matrices may be far too small for floats.
    """

    matrices: Numbers
    wide_matrices: Numbers
    exponents: Floats
    sum_count: int

    @classmethod
    def of(cls, matrices: Numbers) -> Gather:
        exponents = matrices.imag.max(axis=(1, 2))
        exponents[np.isinf(exponents)] = 0.0
        scaled = np.array(matrices, order="C")
        scaled.imag -= exponents[:, None, None]
        return cls(narrow(scaled), scaled, exponents, matrices.size)

    def tape_rows(self, n: int) -> int:
        return 2 * n

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        y, row = x + n, x + 2 * n
        for j in range(n):
            y[j] = 0.0
        for i in range(n):
            _fetch(row, seen, entries(self.matrices) + i * n, n * n, n)
            for j in range(n):
                y[j] += x[i] * row[j]
        exponent = plain_rows(row)
        _fetch(exponent, seen, entries(self.exponents), 1, 1)
        return y, exponent[0] * math.log(2)

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, row, sums = y - n, y + n, one_lane(totals, 0)
        for i in range(n):
            _fetch(row, seen, entries(self.matrices) + i * n, n * n, n)
            weight, x[i] = x[i], dot(row, y, 1, n)
            for j in range(n):
                row[j] = weight * y[j]
            for lane in range(WIDTH):
                target, source = sums + (_kind(seen, lane) * n + i) * n, one_lane(row, lane)
                for j in range(n):
                    target[j] += source[j]
        return x

    def gradient(self, totals: Numbers) -> Numbers:
        gradient = (widen(totals) if totals.dtype == PLAIN else totals.copy()).reshape(self.matrices.shape)
        gradient.imag -= self.exponents[:, None, None]
        return gradient

    def widened(self) -> Gather:
        return self._replace(matrices=self.wide_matrices)


@inline
def _kind(seen: Rows, lane: int) -> int:
    return int(first(one_lane(seen, lane)[0]))


@inline
def _fetch(target: Rows, seen: Rows, table: Rows, stride: int, count: int) -> None:
    """Give each lane the `count` numbers that its kind has in a table."""
    for lane in range(WIDTH):
        copy(one_lane(target, lane), table + _kind(seen, lane) * stride, count)
