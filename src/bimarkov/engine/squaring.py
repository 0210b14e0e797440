"""The table exp(A h), exp(2 A h), exp(4 A h), ... for a sub-generator A, and the gradient through it.

Every entry keeps its relative accuracy, however small it is and whether or not A is defective.
"""

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.lanes import first, larger, like, log, plain
from bimarkov.engine.precision import Numbers
from bimarkov.engine.rows import Rows, entries
from bimarkov.engine.stage import copy, dot, vector_sum

ENOUGH_ONCE = 1e-13  # a series term this small, relative to the sum, is dropped from a single wait
ENOUGH_SQUARED = 1e-18  # the table needs more, since squaring doubles its error
SPARE_MATRICES = 4


@subroutine
def _add_product(
    out: Rows, keep: float, scale: float, left: Rows, right: Rows, n: int, flip: tuple[bool, bool]
) -> None:
    """Out = keep * out + scale * left @ right, with either factor transposed as `flip` says. `keep` is 0 or 1."""
    down, across = (1, n) if flip[0] else (n, 1)
    below, beside = (1, n) if flip[1] else (n, 1)
    for i in range(n):
        for j in range(n):
            total = like(out[0], 0.0)
            for k in range(n):
                total += left[i * down + k * across] * right[k * below + j * beside]
            out[i * n + j] = total * scale + out[i * n + j] if keep else total * scale


@inline
def _set_identity(matrix: Rows, n: int) -> None:
    for k in range(n * n):
        matrix[k] = 1.0 if k % (n + 1) == 0 else 0.0


@inline
def _series(unit: Rows, exits: Rows, n: int, out: Rows, lost: Rows, spare: Rows) -> tuple[int, int]:
    """Sum exp(unit) into `out`, and what each row lacks of 1 into `lost`. Return the terms needed once and squared."""
    term, following = spare, spare + n * n
    _set_identity(out, n)
    _set_identity(term, n)
    for i in range(n):
        lost[i] = 0.0
    once, order, largest = 1, 0, 1.0
    while largest > ENOUGH_SQUARED and order < n + 30:
        order += 1
        for i in range(n):
            lost[i] += dot(exits, term + i * n, 1, n) / order
        _add_product(following, 0.0, 1.0 / order, term, unit, n, (False, False))
        term, following, largest = following, term, 0.0
        for k in range(n * n):
            out[k] += term[k]
            share = abs(first(term[k] / out[k]))
            largest = max(largest, share)
        once = order if largest > ENOUGH_ONCE else once
    return once, order


@inline
def _tidy(matrix: Rows, lost: Rows, n: int, shift: float) -> float:
    """Remove a table entry's rounding drift or its decay, and return the logarithm of the factor taken out.

    While a row has lost little, that loss is known far more exactly than one minus its sum, so it sets the sum. Rates
    many orders of magnitude apart need this. Once every row has decayed, the largest diagonal entry follows the
    dominant eigenvalue, and dividing by it keeps the matrix in range.
    """
    decayed, largest = True, plain(0.0)
    for i in range(n):
        largest = larger(matrix[i * n + i], largest)
        if shift == 0.0 and first(lost[i]) < 0.5:
            decayed = False
            factor = (1.0 - lost[i]) / vector_sum(matrix + i * n, n)
            for j in range(n):
                matrix[i * n + j] *= factor
    if not decayed:
        return 0.0
    for k in range(n * n):
        matrix[k] /= largest
    return first(log(largest))


@kernel
def build(
    units: Numbers, exits: Numbers, table: Numbers, shifts: Floats, factors: Floats, terms: Integers, spare: Numbers
) -> None:
    """Fill `table[a, b] * exp(shifts[a, b]) = exp(units[a] * 2**b)`, where the rows of `units[a]` sum to `-exits[a]`.

    `factors[a, b]` is the logarithm of what that entry was divided by after squaring. `terms[a]` gets the lengths of
    the Taylor series for a single wait and for the table.
    """
    levels, depth, n, _ = table.shape
    lost, gained, room = entries(spare), entries(spare) + n, entries(spare) + 2 * n * n
    for a in range(levels):
        matrix = entries(table) + a * depth * n * n
        terms[a, 0], terms[a, 1] = _series(entries(units) + a * n * n, entries(exits) + a * n, n, matrix, lost, room)
        shift = 0.0
        for b in range(depth):
            factors[a, b] = _tidy(matrix, lost, n, shift)
            shifts[a, b] = shift + factors[a, b]
            if b + 1 < depth:
                for i in range(n):
                    gained[i] = lost[i] + dot(lost, matrix + i * n, 1, n)
                copy(lost, gained, n)
                _add_product(matrix + n * n, 0.0, 1.0, matrix, matrix, n, (False, False))
                matrix, shift = matrix + n * n, 2.0 * shifts[a, b]


@kernel
def pull_back(units: Numbers, table: Numbers, scales: Floats, terms: Integers, totals: Numbers, spare: Numbers) -> None:
    """Add to `totals[a, 0]`, the gradient for `units[a]`, what flows from `totals[a, 1 + b]`, that for `table[a, b]`.

    `scales` is `exp(-factors)`. The result is Van Loan's integral (2.26), summed over every wait at once.
    """
    levels, depth, n, _ = table.shape
    size = n * n
    for a in range(levels):
        unit, result = entries(units) + a * size, entries(totals) + a * (depth + 1) * size
        for b in range(depth - 1, 0, -1):
            below, upper = entries(table) + (a * depth + b - 1) * size, result + (b + 1) * size
            _add_product(upper - size, 1.0, scales[a, b], upper, below, n, (False, True))
            _add_product(upper - size, 1.0, scales[a, b], below, upper, n, (True, False))
        term, next_term = entries(spare), entries(spare) + size
        change, next_change = entries(spare) + 2 * size, entries(spare) + 3 * size
        _set_identity(term, n)
        for order in range(1, terms[a, 1] + 1):
            _add_product(next_change, 0.0, scales[a, 0] / order, term, result + size, n, (True, False))
            if order > 1:
                _add_product(next_change, 1.0, 1.0 / order, change, unit, n, (False, True))
            _add_product(next_term, 0.0, 1.0 / order, term, unit, n, (False, False))
            term, next_term, change, next_change = next_term, term, next_change, change
            for k in range(size):
                result[k] += change[k]
