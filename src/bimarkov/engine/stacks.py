"""Stacks of powers and of repeated squares of small matrices, with their gradients."""

from bimarkov.arrays import Floats
from bimarkov.engine.jit import inline, kernel
from bimarkov.engine.lanes import WIDTH, Lanes
from bimarkov.engine.rows import Rows, rows


@kernel
def fill_powers(powers: Floats) -> None:
    """Given the matrix `powers[1]`, make each later `powers[k]` its k-th power. They must start as zeros."""
    count, n, _ = powers.shape
    for k in range(2, count):
        for i in range(n):
            for m in range(n):
                entry = powers[k - 1, i, m]
                for j in range(n):
                    powers[k, i, j] += entry * powers[1, m, j]


@kernel
def pull_back_powers(powers: Floats, pulls: Floats) -> None:
    """Turn gradients for all the powers into the whole gradient for the matrix, which ends in `pulls[1]`."""
    count, n, _ = powers.shape
    for k in range(count - 1, 1, -1):
        for i in range(n):
            for m in range(n):
                entry, total = powers[k - 1, i, m], 0.0
                for j in range(n):
                    total += pulls[k, i, j] * powers[1, m, j]
                    pulls[1, m, j] += entry * pulls[k, i, j]
                pulls[k - 1, i, m] += total


@kernel
def fill_squares(table: Floats) -> None:
    """Make each `table[k]` the square of the one before. The last axis holds a multiple of WIDTH separate matrices."""
    count, n, _, matrices = table.shape
    step = matrices // WIDTH
    for k in range(1, count):
        for part in range(step):
            before = rows(table) + ((k - 1) * n * n * step + part)
            for i in range(n):
                for j in range(n):
                    entry = _product(before + i * n * step, step, before + j * step, n * step, n)
                    before[(n * n + i * n + j) * step] = entry


@kernel
def pull_back_squares(table: Floats, pulls: Floats) -> None:
    """Turn gradients for all of `table` into the whole gradient for `table[0]`, which ends in `pulls[0]`."""
    count, n, _, matrices = table.shape
    step = matrices // WIDTH
    for k in range(count - 2, -1, -1):
        for part in range(step):
            root, pull = rows(table) + (k * n * n * step + part), rows(pulls) + (k * n * n * step + part)
            later = pull + n * n * step
            for i in range(n):
                for j in range(n):
                    as_left = _product(later + i * n * step, step, root + j * n * step, step, n)
                    as_right = _product(root + i * step, n * step, later + j * step, n * step, n)
                    pull[(i * n + j) * step] += as_left + as_right


@inline
def _product(x: Rows, x_stride: int, y: Rows, y_stride: int, n: int) -> Lanes:
    total = x[0] * y[0]
    for m in range(1, n):
        total += x[m * x_stride] * y[m * y_stride]
    return total
