"""The stage that multiplies by a whole power of a matrix: `Wait`, for time that passes in steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.jit import kernel
from bimarkov.engine.lanes import first, larger, log, plain
from bimarkov.engine.precision import PLAIN, Numbers, convert
from bimarkov.engine.rows import entries
from bimarkov.engine.stage import copy, dot
from bimarkov.engine.wait import Wait


class Power(Wait):
    """Multiply by `units[a] ** t`. The table holds that matrix's squarings, and no fraction is left for a series."""

    @classmethod
    def of_steps(cls, matrices: Floats, longest: float, bounds: Floats) -> Power:
        """For powers up to `longest`."""
        levels, n, _ = matrices.shape
        return cls.tabulated(
            matrices, np.zeros((levels, n)), np.ones(levels), bounds, max(1, int(longest).bit_length()), PLAIN
        )

    @classmethod
    def tabulated(
        cls, units: Floats, exits: Floats, speeds: Floats, bounds: Floats, depth: int, dtype: np.dtype[Any]
    ) -> Power:
        levels, n, _ = units.shape
        units, table = convert(units, dtype), np.empty((levels, depth, n, n), dtype)
        shifts, factors = np.empty((levels, depth)), np.empty((levels, depth))
        _square(units, table, shifts, factors)
        terms = np.tile([0, 1], (levels, 1))  # the first table entry is the unit itself
        return cls(units, exits, speeds, bounds, table, shifts, factors, terms, levels * (depth + 1) * n * n)


@kernel
def _square(units: Numbers, table: Numbers, shifts: Floats, factors: Floats) -> None:
    """As `squaring.build`. Each entry is divided by its largest number, unless it has died out altogether."""
    levels, depth, n, _ = table.shape
    for a in range(levels):
        matrix, shift = entries(table) + a * depth * n * n, 0.0
        copy(matrix, entries(units) + a * n * n, n * n)
        for b in range(depth):
            largest = plain(0.0)
            for k in range(n * n):
                largest = larger(matrix[k], largest)
            largest = largest if first(largest) > 1e-300 else plain(1.0)
            for k in range(n * n):
                matrix[k] /= largest
            factors[a, b] = first(log(largest))
            shifts[a, b] = shift = 2.0 * shift + factors[a, b]
            for k in range(n * n if b + 1 < depth else 0):
                matrix[n * n + k] = dot(matrix + k // n * n, matrix + k % n, n, n)
            matrix += n * n
