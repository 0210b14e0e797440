"""Stationary laws and their derivatives, by the subtraction-free elimination of Grassmann, Taksar and Heyman.

States are removed one at a time, and the paths through each are credited to those that remain. The state that is left
soonest goes first. That keeps every ratio at most 1, so nothing overflows, and it saves a recurrent state for last.
"""

import decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import kernel

TINY = float(np.finfo(np.float64).tiny)

# An underflow changes the law by about 1e-323 over the slowest exit rate: harmless while that rate is above this.
SLOW = 1e-20


def stationary(rates: Floats) -> Floats | None:
    """The stationary law of a chain, or None if it has several closed classes and so no single one.

    `rates[i, j]` is the rate or the probability of a move from i to j; the diagonal is ignored. Transient states get
    exact zeros, and the others a small relative error down to about 1e-290.
    """
    factors, order = _factorise(rates)
    law = np.zeros(len(order))
    return law if _fill_law(factors, order, law) else None


def stationary_pullback(rates: Floats, law: Floats, g: Floats) -> Floats:
    """The derivative of `g @ law` with respect to each `rates[i, j]`, where `law = stationary(rates)`.

    It is `law[i] * (h[j] - h[i])`, with h the solution of Poisson's equation `Q h = g @ law - g`. The diagonal is zero.
    """
    factors, order = _factorise(rates)
    derivative = np.zeros(factors.shape)
    law, g = np.array(law, dtype=np.float64), np.array(g, dtype=np.float64)
    _fill_derivative(factors, order, law, g, np.zeros(len(order)), derivative)
    return derivative


def time_before_leaving(moves: Floats, exits: Floats) -> Floats:
    """Entry (i, j) is the mean time, or number of steps, that a chain which starts in i spends in j before it leaves.

    This is the inverse of minus the sub-generator, whose diagonal would round a small exit rate away. The diagonal of
    `moves` is ignored, and every state must lead to an exit.
    """
    n = len(moves)
    rows = np.column_stack([moves, exits, np.eye(n)])
    for k in range(n):
        rows[k, k] = 0.0
        rows[k] /= rows[k, : n + 1].sum()
        rows += np.outer(rows[:, k], rows[k])
        rows[:, k] = 0.0
    return rows[:, n + 1 :]


def _factorise(rates: Floats) -> tuple[Floats, Integers]:
    """What `_eliminate` leaves, redone in numbers of unlimited range on the rare occasions that doubles fall short."""
    factors = np.array(rates, dtype=np.float64, order="C")
    order = np.arange(len(factors))
    if not _eliminate_doubles(factors, order):
        with decimal.localcontext(decimal.Context(prec=20, Emin=decimal.MIN_EMIN, traps=[])):
            wide = np.array([[decimal.Decimal(float(rate)) for rate in row] for row in rates])
            _eliminate(wide, order)
        factors = wide.astype(np.float64, order="C")
    return factors, order


def _eliminate(A: NDArray[Any], order: Integers) -> bool:
    """Remove the states `order[-1]`, `order[-2]`, ... in place, and say whether doubles were enough.

    For a removed state k and any i that outlasts it, `A[k, k]` becomes the mean stay in k, `A[k, i]` the probability of
    leaving for i, and `A[i, k]` the time spent in k per unit of time in i. A state that is never left has stay -1.
    """
    underflow = False
    fastest = 1
    exit_rate = 1
    for last in range(len(order) - 1, 0, -1):
        exit_rate, place = 0, last
        for a in range(last + 1):
            total = 0
            for b in range(last + 1):
                if b != a:
                    total += A[order[a], order[b]]
            if total > exit_rate:
                exit_rate, place = total, a
        k = order[place]
        order[place], order[last] = order[last], k
        if exit_rate == 0:
            A[k, k] = -1
            continue
        if exit_rate > fastest:
            fastest = exit_rate
        A[k, k] = 1 / exit_rate
        for a in range(last):
            i = order[a]
            if A[i, k] > 0:
                A[i, k] /= exit_rate
                for b in range(last):
                    j = order[b]
                    flow = A[i, k] * A[k, j]
                    A[i, j] += flow
                    underflow |= (flow < TINY or A[i, k] < TINY) and A[k, j] > 0
        for b in range(last):
            A[k, order[b]] /= exit_rate
    return not (underflow and exit_rate / fastest < SLOW)


_eliminate_doubles = kernel(_eliminate)


@kernel
def _fill_law(A: Floats, order: Integers, law: Floats) -> bool:
    """Put the states back one at a time. False if two of them are never left."""
    law[order[0]] = 1.0
    for last in range(1, len(order)):
        k = order[last]
        if A[k, k] < 0:
            return False
        for a in range(last):
            law[k] += law[order[a]] * A[order[a], k]
        total = 1.0 + law[k]
        for a in range(last + 1):
            law[order[a]] /= total
    return True


@kernel
def _fill_derivative(A: Floats, order: Integers, law: Floats, g: Floats, excess: Floats, out: Floats) -> None:
    """Solve for the differences `h[j] - h[i]` themselves: in a nearly decomposable chain, h would drown them."""
    n = len(order)
    for i in range(n):
        for j in range(n):
            excess[i] += law[j] * (g[i] - g[j])
    for last in range(n - 1, 0, -1):
        k = order[last]
        for a in range(last):
            excess[order[a]] += A[order[a], k] * excess[k]
    for last in range(1, n):
        k = order[last]
        for a in range(last):
            i = order[a]
            difference = excess[k] * A[k, k] if excess[k] != 0 else 0.0
            for b in range(last):
                if A[k, order[b]] > 0:
                    difference += A[k, order[b]] * out[i, order[b]]
            out[i, k], out[k, i] = difference, -difference
    for i in range(n):
        for j in range(n):
            out[i, j] = out[i, j] * law[i] if law[i] > 0 else 0.0
