"""The stage that multiplies by exp(A t), without a matrix exponential for each t.

Time is counted in units so short that the fastest state has little chance to move in one. The whole units are taken
digit by binary digit from a table of squarings, and the fraction left over by a short Taylor series. So a huge gap
costs its logarithm, and A may be defective.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine import squaring
from bimarkov.engine.jit import inline
from bimarkov.engine.lanes import Lanes, floor, greatest, plain, where
from bimarkov.engine.precision import PLAIN, WIDE, Numbers, convert, narrow
from bimarkov.engine.rows import Rows, entries
from bimarkov.engine.stage import dot, dot_back

UNITS_PER_MOVE = 32.0  # time units in the fastest state's mean stay; more of them trade series terms for digits


def sub_generators(moves: Floats, exits: Floats) -> Floats:
    """Put minus each state's total rate on the diagonals of a stack of matrices of silent moves."""
    levels, n, _ = moves.shape
    result = moves.copy()
    result.reshape(levels, -1)[:, :: n + 1] = -exits - moves.sum(axis=2)
    return result


class Wait(NamedTuple):
    """Multiply by `exp(A[a] t)`, where t is the observation's value and `bounds[a] <= kind < bounds[a + 1]`.

    The gradient is with respect to every entry of A, so its diagonal holds the expected time in each state.
    """

    units: Numbers  # A times the time unit
    exits: Numbers  # minus the row sums of that
    speeds: Floats  # units in a unit of the data's time
    bounds: Floats
    table: Numbers
    shifts: Floats
    factors: Floats
    terms: Integers
    sum_count: int
    row: int = 1  # of the observation, which holds t

    @classmethod
    def of(cls, moves: Floats, exits: Floats, longest: float, bounds: Floats) -> Wait:
        """For waits up to `longest`. A[a] has `moves[a]` off the diagonal, and its rows sum to `-exits[a]`."""
        A = sub_generators(moves, exits)
        speeds = np.maximum(A.min(axis=(1, 2)) * -UNITS_PER_MOVE, 1 / longest if longest > 1e-300 else 1.0)
        depth = max(1, math.frexp(min(float(speeds.max()) * longest, 1e300))[1])
        return cls.tabulated(A / speeds[:, None, None], exits / speeds[:, None], speeds, bounds, depth, PLAIN)

    @classmethod
    def tabulated(
        cls, units: Floats, exits: Floats, speeds: Floats, bounds: Floats, depth: int, dtype: np.dtype[Any]
    ) -> Wait:
        levels, n, _ = units.shape
        units, exits = convert(units, dtype), convert(exits, dtype)
        table, terms = np.empty((levels, depth, n, n), dtype), np.empty((levels, 2), np.int64)
        shifts, factors = np.empty((levels, depth)), np.empty((levels, depth))
        squaring.build(units, exits, table, shifts, factors, terms, np.empty(squaring.SPARE_MATRICES * n * n, dtype))
        return cls(units, exits, speeds, bounds, table, shifts, factors, terms, levels * (depth + 1) * n * n)

    def tape_rows(self, n: int) -> int:
        levels, depth = self.shifts.shape
        return levels * (depth + n + 30) * n

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        levels, depth = self.shifts.shape
        shift = plain(0.0)
        for a in range(levels):
            whole, fraction, digits, terms = _split(self, seen, a)
            unit, start = entries(self.units) + a * n * n, x
            for order in range(terms, 0, -1):  # Horner's rule
                weight = fraction * (1.0 / order)
                for j in range(n):
                    x[n + j] = start[j] + dot(x, unit + j, n, n) * weight
                x += n
            for b in range(digits):
                half = floor(whole * 0.5)
                odd, matrix = whole > half + half, entries(self.table) + (a * depth + b) * n * n
                for j in range(n):
                    x[n + j] = where(odd, dot(x, matrix + j, n, n), x[j])
                shift += where(odd, entries(self.shifts)[a * depth + b], 0.0)
                x, whole = x + n, half
        return x, shift

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        levels, depth = self.shifts.shape
        for a in range(levels - 1, -1, -1):
            whole, fraction, digits, terms = _split(self, seen, a)
            own = totals + a * (depth + 1) * n * n
            above, scale = plain(0.0), 0.5**digits
            for b in range(digits - 1, -1, -1):
                scale *= 2.0
                leading = floor(whole * scale)
                odd, matrix, x = leading > above + above, entries(self.table) + (a * depth + b) * n * n, y - n
                for i in range(n):
                    beta = dot_back(where(odd, x[i], 0.0), y, matrix + i * n, n, own + ((b + 1) * n + i) * n)
                    x[i] = where(odd, beta, y[i])
                y, above = x, leading
            unit = entries(self.units) + a * n * n
            for order in range(1, terms + 1):
                weight, x = fraction * (1.0 / order), y - n
                for i in range(n):
                    x[i] = dot_back(x[i] * weight, y, unit + i * n, n, own + i * n) * weight
                y = x
            for i in range(n):  # every pass of Horner's rule added the input
                total = y[i]
                for order in range(1, terms + 1):
                    total += y[order * n + i]
                y[i] = total
        return y

    def gradient(self, totals: Numbers) -> Floats:
        levels, depth, n, _ = self.table.shape
        totals = totals.reshape(levels, depth + 1, n, n).copy()
        spare = np.empty(squaring.SPARE_MATRICES * n * n, totals.dtype)
        squaring.pull_back(self.units, self.table, np.exp(-self.factors), self.terms, totals, spare)
        return np.minimum(np.maximum(narrow(totals[:, 0]), 0.0), 1e280) / self.speeds[:, None, None]

    def widened(self) -> Wait:
        wide = self.tabulated(self.units, self.exits, self.speeds, self.bounds, self.shifts.shape[1], WIDE)
        return wide._replace(row=self.row)


@inline
def _split(wait: Wait, seen: Rows, a: int) -> tuple[Lanes, Lanes, int, int]:
    """The whole units and the fraction waited in level `a`, and how many digits and series terms they need."""
    bounds = entries(wait.bounds)
    time = where(seen[0] >= bounds[a], where(seen[0] < bounds[a + 1], seen[wait.row], 0.0), 0.0)
    time *= entries(wait.speeds)[a]
    longest, digits, reach = greatest(time), 0, 1.0
    while reach <= longest and digits < wait.shifts.shape[1]:
        digits, reach = digits + 1, reach * 2.0
    whole = floor(time)
    return whole, time - whole, digits, wait.terms[a, 0] if longest > 0.0 else 0
