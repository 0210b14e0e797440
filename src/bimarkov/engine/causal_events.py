"""The filter and the causal statistics of a continuous-time chain (5.2)-(5.7).

An observation is a wait in a level, and then a seen move. Over the wait, the filter and the table solve one linear
equation whose solution holds Van Loan's integrals. It is summed as a uniformised series, in which no term cancels
another. A long wait is halved until that series is short, and then doubled back in logarithms. Two phases
have a closed form instead.
"""

import math

from bimarkov.arrays import Floats
from bimarkov.engine.causal import (
    accept,
    edge,
    flow_into,
    held,
    log_of,
    mixed_rows,
    next_weight,
    report,
    shares_from_logs,
    unrollable,
)
from bimarkov.engine.causal_pairs import LANES, pair_wait
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.online_steps import HEAVIEST, RUNAWAY, step
from bimarkov.engine.workspace import Sizes, Workspace, beyond, opened, strips

MOVES_PER_PHASE, MOST_MOVES = 16.0, 256.0  # with more moves than these expected in a wait, doubling is quicker
SURPRISE_PER_DEVIATION = 3.0
MANY_TIES, TIED_SHARE = 500, 0.05  # fewer are a freak stretch, from which a learner recovers
NO_MOVE = -1  # the mark of a wait that is still going on

_strips = strips(LANES)


@subroutine
def _series(w: Workspace, low: int, high: int, t: float, weight: float, result: Floats) -> float:
    """Take the rows in `terms` through a wait, and return the logarithm of a factor that was left out.

    Column 0 of those rows is a law, and the others are statistics times that. The result's statistics are divided by
    its law again.
    """
    low, high = unrollable(w, low, high)
    n, width, silent, tags, speeds = w.n, w.width, w.moves, w.tags, w.speeds
    fastest, least_exit = _extreme_rates(w, low, high)
    moves = (fastest - least_exit) * t
    start, old, new = w.terms, beyond(w.terms, n * width), beyond(w.terms, 2 * n * width)
    source = start
    for order in range(int(moves + 7.5 * math.sqrt(moves)) + 6 + high - low, 0, -1):  # Horner's rule
        h = t / order
        for j in range(low, high):
            for s in range(0, width, LANES):
                rows = _strips(source) + s
                total = _strips(start)[j * width + s] + rows[j * width] * (h * (fastest - speeds[j]))
                for i in range(low, high):
                    total += rows[i * width] * (h * silent[i * n + j])
                _strips(new)[j * width + s] = total
            gains = _strips(w.unit)[0] * 0.0
            for i in range(low, high):
                gain = source[i * width] * (weight * h * (1.0 if i == j else silent[i * n + j]))
                if width == LANES:  # reading a strip just after writing one number of it would stall the processor
                    gains += _strips(w.unit)[LANES - tags[i * n + j]] * gain
                else:
                    new[j * width + tags[i * n + j]] += gain
            if width == LANES:
                _strips(new)[j * width] += gains
        source, old, new = new, new, old
    for j in range(low, high):
        mass = source[j * width] if source[j * width] > 1e-290 else 0.0
        inverse = 1 / mass if mass else 0.0
        for s in range(0, width, LANES):
            _strips(result)[j * width + s] = _strips(source)[j * width + s] * inverse
        w.between[j] = mass or -math.inf
    return -fastest * t


@inline
def _extreme_rates(w: Workspace, low: int, high: int) -> tuple[float, float]:
    """A level's greatest rate of any move, and its least rate of a seen one."""
    low, high = unrollable(w, low, high)
    fastest, least_exit = 0.0, math.inf
    for i in range(low, high):
        fastest, least_exit = max(fastest, w.speeds[i]), min(least_exit, w.exits[i])
    return fastest, least_exit


@subroutine
def _join(
    w: Workspace, logs: Floats, rows: Floats, onward: int, r: int, j: int, weight: float, result: Floats
) -> float:
    """Follow a law and its statistics by the wait in `squares` from row `onward` on, to end in phase j of r.

    Return the logarithm of the product. The wait's own statistics count `weight` times.
    """
    width, shares = w.width, w.back
    for k in range(r):
        shares[k] = logs[k] + w.square_logs[onward + k * r + j]
    total = shares_from_logs(shares, 0, r)
    for s in range(0, width, LANES):
        later = mixed_rows(w, _strips(w.squares) + ((onward + j) * width + s), r * width, shares, 0, r)
        _strips(result)[s] = mixed_rows(w, _strips(rows) + s, width, shares, 0, r) + later * weight
    return total


@subroutine
def _long_wait(w: Workspace, low: int, high: int, t: float, weight: float) -> float:
    """As `_short_wait`. `squares` holds the statistics of a wait given both its ends, and `square_logs` its matrix."""
    r, width, logs = high - low, w.width, w.square_logs
    doublings = max(0, math.frexp(_extreme_rates(w, low, high)[0])[1] + math.frexp(t)[1] - 1)
    shift, now, then = 0.0, 0, r * r
    for i in range(r):
        for s in range(low * width, high * width):
            w.terms[s] = 0.0
        w.terms[(low + i) * width] = 1.0
        rows = beyond(w.squares, (i * r - low) * width)
        shift = _series(w, low, high, math.ldexp(t, -doublings), 1.0 * w.gathers, rows)
        for j in range(r):
            logs[i * r + j] = log_of(w.between[low + j])
    for _ in range(doublings):
        top = -math.inf
        for i in range(r):
            law, rows = beyond(logs, now + i * r), beyond(w.squares, (now + i * r) * width)
            for j in range(r):
                at = then + i * r + j
                logs[at] = _join(w, law, rows, now, r, j, 1.0, beyond(w.squares, at * width))
                top = max(top, logs[at])
        for at in range(then, then + r * r):
            logs[at] -= top
        shift, now, then = max(2 * shift + top, -1e290), then, now
    likeliest, mass = -math.inf, -math.inf
    for i in range(r):
        w.logs[i] = log_of(w.law[low + i])
        mass = max(mass, w.logs[i])
        for j in range(r):
            likeliest = max(likeliest, w.logs[i] + logs[now + i * r + j])
    # A silence far beyond what the model expects counts only as much as one that is just believable.
    surprise = max(mass - likeliest - shift, 1.0)
    weight *= min(1.0, _believable(w) / surprise)
    for j in range(r):
        result = beyond(w.spare, (low + j) * width)
        w.between[low + j] = held(_join(w, w.logs, beyond(w.table, low * width), now, r, j, weight, result))
    return shift


@inline
def _short_wait(w: Workspace, low: int, high: int, t: float, weight: float) -> float:
    """Write the filter and the table after a wait to `between` and `spare`. Return the logarithm of a factor."""
    width = w.width
    for i in range(low, high):
        chance = max(w.law[i], 0.0)
        for s in range(0, width, LANES):
            _strips(w.terms)[i * width + s] = _strips(w.table)[i * width + s] * chance
        w.terms[i * width] = chance
    return _series(w, low, high, t, weight, w.spare)


@inline
def _wait(w: Workspace, low: int, high: int, t: float, weight: float) -> float:
    """As `_short_wait`, by the quickest way that is safe."""
    low, high = unrollable(w, low, high)
    moves, is_plain = _extreme_rates(w, low, high)[0] * t, True
    for i in range(low, high):
        is_plain &= not -math.inf < w.law[i] < 0
    is_short = moves < min(MOVES_PER_PHASE * (high - low), MOST_MOVES)
    if is_plain and high - low == 2 and moves < MOST_MOVES:
        shift = pair_wait(w, low, t, weight)
        # Only `_long_wait` discounts a surprise. It goes by the likeliest pair of ends, which has at least half this.
        if is_short or shift + math.log(max(w.between[low], w.between[low + 1], 0.0) / 2) > -_believable(w):
            return shift
    elif is_plain and is_short:
        return _short_wait(w, low, high, t, weight)
    return _long_wait(w, low, high, t, weight)


@inline
def _believable(w: Workspace) -> float:
    return SURPRISE_PER_DEVIATION * w.reach


@inline
def ties_run_away(w: Workspace) -> bool:
    """Whether a learner has given a phase to the gaps of zero, with a rate that the clock cannot show."""
    fastest = 0.0
    for i in range(w.n):
        fastest = max(fastest, w.exits[i])
    is_usual = w.history_room > 0 and w.ties > max(MANY_TIES, TIED_SHARE * w.clock)
    return is_usual and fastest > RUNAWAY / 2 / (w.short_wait or math.inf)


@inline
def _take(w: Workspace, t: float, level: int, mark: int) -> bool:
    """Take a wait and the move that ends it. If they are impossible, change nothing and return False."""
    n, width, weight = w.n, w.width, w.weight * w.gathers
    low, high = unrollable(w, edge(w, level), edge(w, level + 1))
    repeats = w.repeats + 1 if t == 0 else 0
    if t == 0 and ties_run_away(w):
        return False
    if repeats > w.patience:  # a stuck clock would drive a rate to infinity
        weight = 0.0
    mass = 0.0
    for i in range(low, high):
        mass += max(w.law[i], 0.0)
    _count_entry(w, weight)
    shift = _wait(w, low, high, t, weight)
    _count_entry(w, -weight)
    moves = beyond(w.moves, (mark + 1) * n * n)
    for j in range(n):
        back = beyond(w.back, j * n)
        if mark == NO_MOVE:
            w.ahead[j] = w.between[j] if low <= j < high else -math.inf
            for i in range(low, high):
                back[i] = i == j
        else:
            w.ahead[j] = flow_into(w, w.between, beyond(moves, j), back, low, high)
    if not accept(w, 0, n, shift - math.log(mass) if w.seen == 0 and mass > 0 else shift):
        return False
    for j in range(n):
        back = beyond(w.back, j * n)
        for s in range(0, width, LANES):
            _strips(w.table)[j * width + s] = mixed_rows(w, _strips(w.spare) + s, width, back, low, high)
        if mark != NO_MOVE:
            for i in range(low, high):
                w.table[j * width + w.tags[((mark + 1) * n + i) * n + j]] += weight * back[i]
    if 0 < t < w.spacing[0]:
        w.spacing[0] = t
    if t > 0:  # the steps down and up balance at the first percentile
        w.short_wait = max(t, w.short_wait * 0.9) if t < w.short_wait else min(t, w.short_wait * 1.001 or t)
    w.ties += 0 < repeats <= w.patience
    w.waited, w.level, w.repeats = 0.0, level, repeats
    if repeats <= w.patience:
        next_weight(w)
    return True


@inline
def _count_entry(w: Workspace, weight: float) -> None:
    if w.entries:
        for i in range(w.n):
            w.table[i * w.width + w.entries + i] += weight


@subroutine
def _report_before_jump(w: Workspace, row: int) -> None:
    for i in range(w.n):
        w.ahead[i] = 0.0
    for i in range(w.edges[w.level], w.edges[w.level + 1]):
        for j in range(w.n):
            w.ahead[i] += max(w.law[j], 0.0) * w.back[j * w.n + i]
    report(w, w.ahead, row)


@kernel
def take_events(memory: Floats, count: int, reports: bool, sizes: Sizes | None) -> int:
    """Take rows of a wait, a level and a mark from the inbox. Return how many came before the first impossible one."""
    w = opened(memory, sizes)
    for row in range(count):
        event = beyond(w.inbox, 3 * row)
        if not _take(w, event[0] + w.waited, int(event[1]), int(event[2])):
            return row
        if reports and w.rows_before_jump:
            _report_before_jump(w, row)
        elif reports:
            report(w, w.law, row)
        if w.seen == w.due or w.weight > HEAVIEST:
            step(memory)
    return count
