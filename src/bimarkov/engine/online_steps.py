"""From a stream's statistics to its next parameters. These steps come too often to return to Python for them."""

import math

from bimarkov.arrays import Floats
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.workspace import Workspace, beyond, opened

NORMAL, POISSON, CATEGORICAL, OBSERVED, SUPPLIED = range(1, 6)  # channels
IN_PYTHON, EM, SCORE, INCOMPLETE_SCORE = range(4)  # methods
HEAVIEST = 1e30  # a weight at which the sums are scaled back, whether or not a step is due
SHORTEST_BLOCK, LONGEST_BLOCK = 16, 1024
STALE, STALE_PER_VALUE, STALE_SPANS = 0.05, 5.0, 3.0  # see `_has_changed`
FEWEST_SAMPLES = 1e-8
RUNAWAY = 10.0  # a phase this much quicker than the shortest positive wait can explain nothing but zeros


@inline
def _store(w: Workspace) -> tuple[Floats, int]:
    """Where the sums are kept, and in how many rows."""
    return (w.table, w.n) if w.gathers else (w.ledger, 1)


@subroutine
def _add_up(w: Workspace) -> None:
    store, rows = _store(w)
    totals = w.totals
    for s in range(w.size):
        totals[s] = 0.0
    for i in range(rows):
        chance, row = max(w.law[i], 0.0) if w.gathers else 1.0, beyond(store, i * w.width)
        for s in range(w.size):
            totals[s] += chance * row[s]


@kernel
def settle(memory: Floats) -> None:
    """Scale the sums back until the next observation's weight is 1, and write their floored totals.

    A state or law that has been out of use keeps a reserve of weight, so it is still known when it returns.
    """
    w = opened(memory, None)
    _add_up(w)
    store, rows = _store(w)
    first, size, pools, weights, factors = w.first_sum, w.size, w.pools, w.pool_weights, w.pool_factors
    for pool in range(w.pool_count):
        weights[pool] = 0.0
    for s in range(first, size):
        weights[pools[s]] += w.counted[s] * w.totals[s]
    for pool in range(w.pool_count):
        reserve = w.reserves[pool]
        factors[pool] = max(1 / w.weight, reserve / weights[pool]) if weights[pool] > reserve else 1.0
    for s in range(first, size):
        factor, least = factors[pools[s]], w.floors[s] * weights[pools[s]]
        w.totals[s] = (max(w.totals[s], least) if least else w.totals[s]) * factor
        for i in range(rows):
            store[i * w.width + s] *= factor
    w.weight = 1.0


@subroutine
def _count(w: Workspace) -> None:
    """Write how often each value was used, and each group's time or visits at risk."""
    for k in range(w.value_count):
        w.counts[k] = w.risks[k] = 0.0
    for pair in range(w.numerator_count):
        w.counts[w.numerators[2 * pair]] += w.totals[w.numerators[2 * pair + 1]]
    for pair in range(w.exposure_count):
        w.risks[w.exposures[2 * pair]] += w.totals[w.exposures[2 * pair + 1]]


@inline
def _excess(ratio: float) -> float:
    """What EM's objective loses for each count, when a rate is this multiple of its best value."""
    return ratio - 1 - math.log(ratio)


@kernel
def maximise(memory: Floats) -> None:
    """The M-step, from settled totals: (6.3), and (35), (39) and (40) of the 2015 paper."""
    w = opened(memory, None)
    _count(w)
    w.divergence = 0.0
    for number in range(w.free_count):
        k = w.free[number]
        ratio = w.counts[k] / w.risks[w.groups[k]]
        if w.ties and not w.is_probability[k]:
            ratio = min(ratio, max(w.values[k], RUNAWAY / w.spacing[0]))
        if 1e-290 < ratio < 1e290 and w.risks[w.groups[k]] > 1e-200:
            w.values[k] = ratio
            if w.restarts:
                w.divergence += w.counts[k] * _excess(w.average[k] / ratio)
    store, rows = _store(w)
    size = w.laws * w.components if w.channel == NORMAL else 0
    for at in range(size):
        column, means = w.channel_sums + 3 * at, beyond(w.values, w.channel_values)
        count, move = w.totals[column], w.totals[column + 1] / w.totals[column]
        variance = w.totals[column + 2] / count - move * move
        if count > FEWEST_SAMPLES and variance < math.inf:
            move = (means[at] + move) - means[at]
            means[at] += move
            floor = min(w.spacing[at % w.components] ** 2 / 12, means[size + at])
            means[size + at] = max(variance, floor, 1e-290)
            if w.restarts:
                usual = beyond(w.average, w.channel_values)
                offset = (usual[at] - means[at]) ** 2 / usual[size + at]
                w.divergence += 0.5 * count * (offset + _excess(means[size + at] / usual[size + at]))
            for i in range(rows):  # the moments stay about the mean, so an offset in the data costs no digits
                sums = beyond(store, i * w.width + column)
                sums[2] += move * (move * sums[0] - 2 * sums[1])
                sums[1] -= move * sums[0]


@subroutine
def _climb(w: Workspace) -> None:
    """A step of (7.1) in the logarithms of the values, with the information (7.6) inverted by Sherman and Morrison."""
    _add_up(w)
    _count(w)
    for i in range(w.n):
        for s in range(w.first_sum, w.size):  # what stays in the table is the derivative of the filter
            w.table[i * w.width + s] = w.table[i * w.width + s] - w.totals[s] if w.method == SCORE else 0.0
    m, scores, direction, length = w.free_count, w.scores, w.direction, 1.0
    for a in range(m):
        k = w.free[a]
        scores[a] = w.counts[k] - w.values[k] * w.risks[w.groups[k]]
    for a in range(m):
        direction[a] = 0.0
        for b in range(m):
            direction[a] += w.inverse[a * m + b] * scores[b]
        length += direction[a] * scores[a]
    total = 0.0
    for a in range(m):
        for b in range(m):
            w.inverse[a * m + b] -= direction[a] * direction[b] / length
        k = w.free[a]
        if w.seen > w.warm_up:
            w.values[k] = min(max(w.values[k] * math.exp(direction[a] / length), w.bounds[2 * k]), w.bounds[2 * k + 1])
        total += w.is_probability[k] * w.values[k]
    for k in range(w.value_count):
        if w.is_probability[k]:
            w.values[k] /= total


@kernel
def refresh(memory: Floats) -> None:
    """Make the moves and the channel's constants from the values."""
    w = opened(memory, None)
    n, values = w.n, beyond(w.values, w.channel_values)
    for i in range(n * w.in_time):
        w.exits[i] = w.speeds[i] = 0.0
    for number in range(w.fill_count):
        move = w.fills[3 * number]
        w.moves[move] = w.values[w.fills[3 * number + 1]] * w.values[w.fills[3 * number + 2]]
        if w.in_time:
            source = move // n % n
            w.exits[source] += w.moves[move] * (move >= n * n)
            w.speeds[source] += w.moves[move]
    size = w.laws * w.components
    for at in range(size):
        if w.channel == NORMAL:
            w.sharpness[at] = 1 / math.sqrt(values[size + at])
            w.heights[at] = math.log(w.sharpness[at] * (2 * math.pi) ** -0.5)
        elif w.channel == POISSON:
            w.heights[at] = math.log(values[at])


@inline
def _has_changed(w: Workspace, observations: int) -> bool:
    """Whether the average has been stale for several spans: far worse than the iterate, and not by chance."""
    span = max(w.span, observations)
    is_stale = w.divergence > STALE * span + STALE_PER_VALUE * w.value_count
    w.suspicion = w.suspicion + observations / span if is_stale else 0.0
    return w.suspicion > STALE_SPANS


@kernel
def conclude(memory: Floats) -> None:
    """After new values: bring the model, the average and the history up to date, and set the next step's time."""
    w = opened(memory, None)
    refresh(memory)
    block = w.block or int(min(max(w.pace * w.span, SHORTEST_BLOCK), LONGEST_BLOCK))
    w.due = w.seen + block
    size, observations = w.value_count, min(w.clock - w.last_clock, block)
    if w.restarts and _has_changed(w, observations):
        w.averaged = w.suspicion = 0.0
    weight = observations * float(w.clock) ** w.emphasis
    w.averaged += weight
    w.last_clock = w.clock
    share = weight / w.averaged if w.emphasis >= 0 and w.averaged > 0 else 1.0
    for k in range(size):
        w.average[k] = w.values[k] if share == 1 else w.average[k] + share * (w.values[k] - w.average[k])
    history, length = w.history, size + 1
    if w.seen < history[(w.history_count - 1) * length] + w.history_gap:
        return
    if w.history_count == w.history_room:
        w.history_count //= 2
        for row in range(w.history_count):
            for k in range(length):
                history[row * length + k] = history[2 * row * length + k]
        w.history_gap = w.seen // w.history_count
    history[w.history_count * length] = w.seen
    for k in range(size):
        history[w.history_count * length + 1 + k] = w.average[k]
    w.history_count += 1


@kernel
def step(memory: Floats) -> None:
    """Take the step if it is due and is one of these. Otherwise only keep the weights in range."""
    w = opened(memory, None)
    if w.seen != w.due or w.method == IN_PYTHON:
        if w.weight > HEAVIEST:
            settle(memory)
        return
    if w.method == EM:
        settle(memory)
        maximise(memory)
    else:
        _climb(w)
    conclude(memory)
