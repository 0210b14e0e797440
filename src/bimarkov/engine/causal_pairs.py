"""A wait in a level of two phases, in closed form.

Let the level's generator times the wait have the eigenvalues `low` and `low + x`, and let M be that matrix less `low`
on its diagonal. M has no negative entry, and M² = xM. So the exponential is `exp(low) (I + φ₁(x) M)`, and Van Loan's
integrals have four such terms. None cancels another, even where the eigenvalues meet.
"""

import math

from bimarkov.arrays import Floats
from bimarkov.engine.causal import mixed_rows
from bimarkov.engine.jit import inline
from bimarkov.engine.workspace import Workspace, beyond, strips

LANES = 12  # all the columns of a two-phase MMPP, and no more than any WIDTH
SMALL = 0.5  # below this x the formulas lose digits, and the series is short
PHI_3 = tuple(1 / math.factorial(k + 3) for k in range(12, -1, -1))

_strips = strips(LANES)


@inline
def _coefficients(x: float) -> tuple[float, float, float, float, float]:
    """The logarithm of a common factor, and then 1, φ₁, φ₂ and φ₂ - 2φ₃ over that factor."""
    if x < SMALL:
        third = 0.0
        for term in PHI_3:
            third = third * x + term
        second = 0.5 + x * third
        return 0.0, 1.0, 1 + x * second, second, second - 2 * third
    one, inverse = math.exp(-x), 1 / x
    first = (1 - one) * inverse
    return x, one, first, (first - one) * inverse, (1 + one - 2 * first) * inverse * inverse


@inline
def _arrive(
    w: Workspace, low: int, j: int, ways: tuple[float, float], gains: tuple[float, float, float, float], tags: Floats
) -> None:
    """Write phase j's probability and row, from its two ways in and the wait's own statistics."""
    n, width, mass = w.n, w.width, ways[0] + ways[1]
    inverse = 1 / mass if mass > 1e-290 else 0.0
    w.between[low + j] = mass if inverse else -math.inf
    shares = w.logs
    shares[0], shares[1] = ways[0] * inverse, ways[1] * inverse
    row = beyond(w.spare, (low + j) * width)
    for s in range(0, width, LANES):
        total = mixed_rows(w, _strips(w.table) + (low * width + s), width, shares, 0, 2)
        if width == LANES:  # reading a strip just after writing one number of it would stall the processor
            for k in range(4):
                total += _strips(w.unit)[LANES - tags[k // 2 * n + k % 2]] * (gains[k] * inverse)
        _strips(row)[s] = total
    if width != LANES:
        for k in range(4):
            row[tags[k // 2 * n + k % 2]] += gains[k] * inverse


@inline
def pair_wait(w: Workspace, low: int, t: float, weight: float) -> float:
    """Write the filter and the table after a wait to `between` and `spare`. Return the logarithm of a factor."""
    n, corner = w.n, low * w.n + low
    out0, out1 = w.speeds[low] * t, w.speeds[low + 1] * t
    m01, m10 = w.moves[corner + 1] * t, w.moves[corner + n] * t
    x = math.sqrt((out0 - out1) * (out0 - out1) + 4 * m01 * m10)
    larger = 0.5 * (abs(out0 - out1) + x)
    smaller = m01 * m10 / larger if larger else 0.0
    m00, m11 = (larger, smaller) if out0 < out1 else (smaller, larger)
    log_factor, one, first, second, third = _coefficients(x)
    p0, p1 = max(w.law[low], 0.0), max(w.law[low + 1], 0.0)
    q0, q1 = p0 * m00 + p1 * m10, p0 * m01 + p1 * m11
    # The integral for leaving k, entering l and ending in j is a_k [l = j] + b_k m_lj.
    a0, a1 = weight * (p0 * one + q0 * second), weight * (p1 * one + q1 * second)
    b0, b1 = weight * (p0 * second + q0 * third), weight * (p1 * second + q1 * third)
    tags = beyond(w.tags, corner)
    gains = t * (a0 + b0 * m00), m01 * b0 * m10, m10 * (a1 + b1 * m00), t * b1 * m10
    _arrive(w, low, 0, (p0 * (one + first * m00), p1 * first * m10), gains, tags)
    gains = t * b0 * m01, m01 * (a0 + b0 * m11), m10 * b1 * m01, t * (a1 + b1 * m11)
    _arrive(w, low, 1, (p0 * first * m01, p1 * (one + first * m11)), gains, tags)
    return log_factor - 0.5 * (out0 + out1 + x)
