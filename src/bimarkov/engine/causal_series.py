"""The filter and the causal statistics of a sampled series: (13)-(41) and (48)-(50) of the 2015 paper."""

import math

from bimarkov.arrays import Floats
from bimarkov.engine.causal import (
    TINY,
    accept,
    edge,
    flow_into,
    held,
    log_of,
    mixed_rows,
    next_weight,
    report,
    unrollable,
)
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.lanes import WIDTH, exp_like
from bimarkov.engine.online_steps import CATEGORICAL, HEAVIEST, NORMAL, OBSERVED, POISSON, SUPPLIED, step
from bimarkov.engine.workspace import Sizes, Workspace, beyond, opened, strips

LANES = WIDTH
TILE = 32  # the samples whose densities are worked out together
FURTHEST = 1e120  # in deviations. The squares of further samples would overflow as they were added up

_strips = strips(LANES)


@inline
def _normal_logs(w: Workspace, sample: Floats, logs: Floats) -> None:
    size, means = w.components, beyond(w.values, w.channel_values)
    for k in range(w.laws):
        logs[k] = 0.0
    for c in range(size):
        if sample[c] == sample[c]:
            for k in range(w.laws):
                z = min(abs(sample[c] - means[k * size + c]) * w.sharpness[k * size + c], FURTHEST)
                logs[k] += w.heights[k * size + c] - 0.5 * z * z


@subroutine
def _other_logs(w: Workspace, sample: Floats, logs: Floats) -> float:
    """Write each law's log-density, less a part that they share, which is returned."""
    y, values = sample[0], beyond(w.values, w.channel_values)
    for k in range(w.laws):
        if w.channel == SUPPLIED:
            logs[k] = sample[w.components + k]
        elif y != y:
            logs[k] = 0.0
        elif w.channel == OBSERVED:
            logs[k] = 0.0 if k == y else -math.inf
        elif w.channel == CATEGORICAL:
            logs[k] = math.log(values[k * w.sums_per_law + int(y)])
        else:
            logs[k] = (y * w.heights[k] if y else 0.0) - values[k]
    return -math.lgamma(y + 1) if w.channel == POISSON and y == y else 0.0


@inline
def _watch(w: Workspace, sample: Floats) -> bool:
    """Note repeats and the values' spacing, and say whether any component is present."""
    present, same = False, True
    for c in range(w.components):
        y, before = sample[c], w.previous[c]
        change = abs(y - before)
        if 1e-15 * abs(y) < change < w.spacing[c]:
            w.spacing[c] = change
        present |= y == y
        same &= (y == before) | ((y != y) & (before != before))
        w.previous[c] = y
    w.repeats = w.repeats + 1 if same else 0
    return present


@inline
def _add_normal_moments(w: Workspace, sample: Floats, weight: float) -> None:
    size, width, means = w.components, w.width, beyond(w.values, w.channel_values)
    for c in range(size):
        if sample[c] == sample[c]:
            for k in range(w.laws):
                at = k * size + c
                deviation = sample[c] - means[at]
                if abs(deviation) * w.sharpness[at] > w.reach:
                    deviation = math.copysign(w.reach / w.sharpness[at], deviation)
                for j in range(edge(w, k), edge(w, k + 1)):
                    sums = beyond(w.table, j * width + w.channel_sums + 3 * at)
                    sums[0] += weight
                    sums[1] += weight * deviation
                    sums[2] += weight * deviation * deviation


@subroutine
def _add_other_moments(w: Workspace, sample: Floats, weight: float) -> None:
    size = w.sums_per_law
    for k in range(w.laws):
        for j in range(edge(w, k), edge(w, k + 1)):
            sums = beyond(w.table, j * w.width + w.channel_sums + k * size)
            if w.channel == CATEGORICAL:
                sums[int(sample[0])] += weight
            elif w.channel == POISSON:
                rate = w.values[w.channel_values + k]
                sums[0] += weight
                sums[1] += weight * min(sample[0], rate + w.reach * (math.sqrt(rate) + 1))
            elif w.channel == SUPPLIED and w.repeats < w.patience:
                for s in range(size):
                    sums[s] += weight * sample[w.components + w.laws + k * size + s]


@inline
def _carry(w: Workspace, old_low: int, old_high: int, low: int, high: int, weight: float) -> None:
    """Move the table on by a step, and count that step's jump (33)."""
    (old_low, old_high), (low, high) = unrollable(w, old_low, old_high), unrollable(w, low, high)
    n, width = w.n, w.width
    spare = _strips(w.spare)
    for s in range(0, width, LANES):
        table = _strips(w.table) + s
        for j in range(low, high - 1):
            spare[j * LANES] = mixed_rows(w, table, width, beyond(w.back, j * n), old_low, old_high)
        table[(high - 1) * width] = mixed_rows(w, table, width, beyond(w.back, (high - 1) * n), old_low, old_high)
        for j in range(low, high - 1):
            table[j * width] = spare[j * LANES]
    if w.gathers:
        for j in range(low, high):
            for i in range(old_low, old_high):
                w.table[j * width + w.tags[i * n + j]] += weight * w.back[j * n + i]


@inline
def _weigh(w: Workspace, samples: Floats, count: int) -> None:
    """Write some samples' densities as shares of each one's greatest. That is far quicker for many than for one."""
    for row in range(count):
        sample, logs = beyond(samples, row * w.row_length), beyond(w.log_densities, row * w.laws)
        shared, shift = 0.0, -math.inf
        if w.channel == NORMAL:
            _normal_logs(w, sample, logs)
        else:
            shared = _other_logs(w, sample, logs)
        for k in range(w.laws):
            shift = max(shift, logs[k])
        for k in range(w.laws):
            logs[k] -= shift
        w.shifts[row], w.shared[row] = shift, shared
    for at in range(0, count * w.laws, LANES):
        relative = _strips(w.log_densities)[at]
        _strips(w.densities)[at] = exp_like(relative, relative)


@inline
def _take(w: Workspace, sample: Floats, row: int) -> bool:
    """Take the sample in this row of the tile. If it is impossible, change nothing and return False."""
    logs, densities = beyond(w.log_densities, row * w.laws), beyond(w.densities, row * w.laws)
    shift, shared, opens = w.shifts[row], w.shared[row], w.seen == 0
    if shift == -math.inf:
        return False
    first, last = 0, w.laws
    while w.channel != NORMAL and logs[first] == -math.inf:
        first += 1
    while w.channel != NORMAL and logs[last - 1] == -math.inf:
        last -= 1
    (old_low, old_high), (low, high) = unrollable(w, w.low, w.high), unrollable(w, edge(w, first), edge(w, last))
    chances, is_plain = w.law if opens else w.between, True
    if not opens:
        for j in range(low, high):
            chances[j] = flow_into(w, w.law, beyond(w.moves, j), beyond(w.back, j * w.n), old_low, old_high)
    for k in range(first, last):
        for j in range(edge(w, k), edge(w, k + 1)):
            w.ahead[j] = joint = chances[j] * densities[k]
            is_plain &= joint > TINY
    if not is_plain:
        for k in range(first, last):
            for j in range(edge(w, k), edge(w, k + 1)):
                if not w.ahead[j] > TINY:
                    w.ahead[j] = held(log_of(chances[j]) + logs[k])
    if not accept(w, low, high, shift + shared):
        return False
    w.constant += shared
    present = _watch(w, sample)
    # Deep in a gap the jumps would only repeat what the model already says, and drown what the data said.
    weight = w.weight if present or w.repeats < w.patience else 0.0
    if present:
        next_weight(w)
    if not opens:
        _carry(w, old_low, old_high, low, high, weight)
    elif w.conditioned:
        w.log_scale, w.scale = 0.0, 1.0
    if present:
        if w.gathers and w.channel != NORMAL:
            _add_other_moments(w, sample, weight)
        elif w.gathers and w.repeats < w.patience:  # a stuck sensor would shrink a variance to nothing
            _add_normal_moments(w, sample, weight)
    return True


@kernel
def take_samples(memory: Floats, count: int, reports: bool, sizes: Sizes | None) -> int:
    """Take samples from the inbox, and return how many came before the first impossible one."""
    w = opened(memory, sizes)
    done = 0
    while done < count:
        rows = min(count - done, TILE, w.due - w.seen if w.due > w.seen else 1)  # a step changes the densities
        _weigh(w, beyond(w.inbox, done * w.row_length), rows)
        for row in range(rows):
            if not _take(w, beyond(w.inbox, done * w.row_length), row):
                return done
            if reports:
                report(w, w.law, done)
            if w.seen == w.due or w.weight > HEAVIEST:
                step(memory)
            done += 1
    return count
