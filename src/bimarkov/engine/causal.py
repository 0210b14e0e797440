"""What the forward-only recursions share: a filter that cannot underflow, and the table of statistics that follows it.

The papers keep each statistic as a row that is split by the current state. Here each entry is divided by that state's
probability. The table then moves by `back`, the law of the previous state given the current one, so it does not depend
on how unlikely an observation was.
"""

import math

from bimarkov.arrays import Floats
from bimarkov.engine.jit import inline, subroutine
from bimarkov.engine.online_steps import NORMAL
from bimarkov.engine.rows import Rows
from bimarkov.engine.workspace import Workspace, beyond

TINY, LOG_TINY = 1e-100, math.log(1e-100)
AMPLE = 1e-80  # a sum this large loses nothing by leaving out the tiny terms
EXACT_POWERS = 4096  # after this many observations, three terms of a series give the next power in full


@inline
def edge(w: Workspace, k: int) -> int:
    """`edges[k]`, in a form that the compiler can work out where the sizes are known."""
    return k if w.laws == w.n else 0 if k == 0 else w.n if k == w.laws else w.edges[k]


@inline
def unrollable(w: Workspace, low: int, high: int) -> tuple[int, int]:
    """A range of states, as constants where it is always all of them: loops are unrolled before inlining."""
    return (0, w.n) if w.channel == NORMAL or w.laws == 1 else (low, high)


@inline
def log_of(number: float) -> float:
    """The logarithm of a number that is held as itself or, if tiny, as its logarithm."""
    return math.log(number) if number > 0 else number


@inline
def held(log: float) -> float:
    """The inverse of `log_of`."""
    return math.exp(log) if log > LOG_TINY else log


@subroutine
def shares_from_logs(logs: Floats, low: int, high: int) -> float:
    """Replace logarithms by their numbers' shares of the total, and return the logarithm of that."""
    top, total = -math.inf, 0.0
    for i in range(low, high):
        top = max(top, logs[i])
    for i in range(low, high):
        logs[i] = math.exp(logs[i] - top) if logs[i] > -math.inf else 0.0
        total += logs[i]
    if total == 0:
        return -math.inf
    for i in range(low, high):
        logs[i] /= total
    return top + math.log(total)


@subroutine
def _flow_in_logs(law: Floats, column: Floats, back: Floats, n: int, low: int, high: int) -> float:
    for i in range(low, high):
        back[i] = log_of(law[i]) + math.log(column[i * n]) if column[i * n] > 0 else -math.inf
    return held(shares_from_logs(back, low, high))


@inline
def flow_into(w: Workspace, law: Floats, column: Floats, back: Floats, low: int, high: int) -> float:
    """The product of a law and a matrix's column. `back` gets each state's share of it."""
    low, high = unrollable(w, low, high)
    n, total = w.n, 0.0
    for i in range(low, high):
        back[i] = max(law[i], 0.0) * column[i * n]
        total += back[i]
    if total < AMPLE:
        return _flow_in_logs(law, column, back, n, low, high)
    inverse = 1 / total
    for i in range(low, high):
        back[i] *= inverse
    return total


@inline
def mixed_rows(w: Workspace, table: Rows, width: int, shares: Floats, low: int, high: int) -> Rows:
    """A strip of the table's rows low:high, averaged with these shares."""
    low, high = unrollable(w, low, high)
    total = table[low * width] * shares[low] + 0.0  # so that only one way of fusing is open to the compiler
    for i in range(low + 1, high):
        total += table[i * width] * shares[i]
    return total


@subroutine
def _lift(ahead: Floats, low: int, high: int) -> float:
    """Divide by the largest number, and return its logarithm."""
    top = -math.inf
    for j in range(low, high):
        top = max(top, log_of(ahead[j]))
    for j in range(low, high):
        ahead[j] = held(log_of(ahead[j]) - top)
    return top


@inline
def _sum(w: Workspace, numbers: Floats, low: int, high: int) -> float:
    low, high = unrollable(w, low, high)
    total = 0.0
    for j in range(low, high):
        total += max(numbers[j], 0.0)
    return total


@inline
def accept(w: Workspace, low: int, high: int, shift: float) -> bool:
    """Make `ahead`, which is `exp(shift)` too small, the filter. If it is zero, change nothing and return False."""
    low, high = unrollable(w, low, high)
    ahead, law = w.ahead, w.law
    total = _sum(w, ahead, low, high)
    if total < AMPLE:
        shift += _lift(ahead, low, high)
        if not shift > -math.inf:
            return False
        total = _sum(w, ahead, low, high)
    if low != w.low or high != w.high:
        for j in range(w.low, w.high):
            law[j] = -math.inf
        w.low, w.high = low, high
    inverse, is_plain = 1 / total, True
    for j in range(low, high):
        law[j] = share = ahead[j] * inverse
        is_plain &= share > TINY
    if not is_plain:  # apart, or the compiler would take the logarithms every time
        for j in range(low, high):
            if not law[j] > TINY:
                law[j] = ahead[j] if ahead[j] == -math.inf else held(log_of(ahead[j]) - math.log(total))
    w.log_scale += shift
    w.scale *= total
    if not TINY < w.scale < 1 / TINY:
        w.log_scale += math.log(w.scale)
        w.scale = 1.0
    w.seen += 1
    return True


@subroutine
def report(w: Workspace, law: Floats, row: int) -> None:
    """Write a law and the running log-likelihood to the outbox."""
    out = beyond(w.outbox, row * (w.n + 1))
    for i in range(w.n):
        out[i] = law[i] if law[i] >= 0 else math.exp(law[i])
    out[w.n] = w.log_scale + math.log(w.scale)


@inline
def next_weight(w: Workspace) -> None:
    """Set the next observation's weight. Raising it comes to the same as discounting all the others (45)-(47)."""
    w.clock += 1
    a, u = w.exponent, 1 / w.clock
    if w.clock < EXACT_POWERS:
        w.power = (w.clock + 1.0) ** a
    else:
        w.power += w.power * a * u * (1 + (a - 1) * 0.5 * u * (1 + (a - 2) * (1 / 3) * u))
    span = min(w.power, w.forgetting * w.span + 1)
    w.weight *= w.span / (span - 1)
    w.span = span
