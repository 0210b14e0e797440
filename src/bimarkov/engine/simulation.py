"""Random paths of Markov chains, drawn a chunk at a time so that Ctrl-C is heard."""

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.engine.jit import inline, kernel
from bimarkov.errors import InputError

CHUNK = 1 << 15

# With more silent moves than this to each seen one, leaping over them is quicker than making them.
STIFF = 100

# The most moves kept in the hidden path of a stiff chain, where a few events could otherwise fill the memory.
LONGEST_STIFF_PATH = 50_000_000

# A leap spans at most 2**MOST_DOUBLINGS ticks, which a double can still count.
MOST_DOUBLINGS = 1000


class Jumps(NamedTuple):
    """The seen moves of a continuous chain: the wait before each, its mark (from 1) and the state just after it.

    The path, empty unless asked for, has the time since the start and the new state for every move, silent or seen.
    """

    waits: Floats
    marks: Integers
    states: Integers
    path_times: Floats
    path_states: Integers


def simulate_steps(P: Floats, start: int, n: int, rng: np.random.Generator) -> Integers:
    """The first n states of a discrete chain with transition matrix P. The very first is `start`."""
    path = np.full(n, start, dtype=np.int64)
    table = _cumulative(P)
    for done in range(1, n, CHUNK):
        _step(table, rng.random(min(CHUNK, n - done)), path[done - 1 :])
    return path


def simulate_jumps(rates: Floats, start: int, n: int, rng: np.random.Generator, path: bool = False) -> Jumps:
    """Run a continuous chain from `start` until it has made n seen moves.

    `rates[0, i, j]` is the rate of a silent move from i to j, zero for i = j, and `rates[k, i, j]` that of a move seen
    with mark k. The run ends early, with fewer moves, on reaching a state from which no seen move can follow.
    """
    live = _can_be_seen_again(rates)
    moves = np.hstack(list(rates))  # Column `mark * n_states + target`.
    exit_rates, table = moves.sum(axis=1), _cumulative(moves)
    waits, seen = np.empty(n), np.empty(n, dtype=np.int64)
    times, states = [np.empty(0)], [np.empty(0, dtype=np.int64)]
    state, done, made, waited, clock = int(start), 0, 0, 0.0, 0.0
    while done < n and live[state]:
        if made > max(LONGEST_STIFF_PATH if path else CHUNK, STIFF * done):
            if path:
                raise InputError(
                    f"The hidden path has passed {LONGEST_STIFF_PATH:,} moves after only {done:,} of {n:,} events. "
                    "Simulate fewer events, or do without the hidden path."
                )
            leapt = _leap_to_seen_moves(moves, live, state, rng, waits[done:], seen[done:])
            waits[done] += waited
            done += leapt
            break
        size = min(CHUNK, max(2 * n, made))
        stays, targets = rng.standard_exponential(size), np.empty(size, dtype=np.int64)
        used, done, state, waited = _walk(
            table, exit_rates, live, rng.random(size), stays, targets, waits, seen, done, state, waited
        )
        made += used
        if path:
            times.append(clock + np.cumsum(stays[:used]))
            states.append(targets[:used])
            clock = times[-1][-1]
    marks, after = np.divmod(seen[:done], len(live))
    return Jumps(waits[:done], marks, after, np.concatenate(times), np.concatenate(states))


def _can_be_seen_again(rates: Floats) -> Flags:
    """The states from which silent moves can lead to a seen one."""
    live: Flags = rates[1:].sum(axis=(0, 2)) > 0
    while (joining := ~live & (rates[0] @ live > 0)).any():
        live |= joining
    return live


def _cumulative(weights: Floats) -> Floats:
    """Running shares along the last axis. They reach exactly 1 at the last positive weight, so no zero is drawn."""
    sums = np.ascontiguousarray(np.cumsum(weights, axis=-1, dtype=np.float64))
    totals = sums[..., -1:]
    return np.divide(sums, totals, out=np.ones_like(sums), where=totals > 0)


def _leap_to_seen_moves(
    moves: Floats, live: Flags, state: int, rng: np.random.Generator, waits: Floats, seen: Integers
) -> int:
    """Fill `waits` and `seen` at a cost logarithmic in the number of silent moves, and return how many were filled.

    Uniformised, the chain moves at the ticks of a Poisson clock. Bisection finds the tick of the next seen move, and
    the wait for that many ticks has a gamma law.
    """
    n_states = len(live)
    moves = np.where(live[:, None], moves, 0.0)
    exit_rates = moves.sum(axis=1)
    speed = exit_rates.max()
    silent = (moves[:, :n_states] + np.diag(np.where(live, speed - exit_rates, 0.0))) / speed
    endings = moves / speed
    endings[:, :n_states] = np.diag(~live)  # A dead end finishes the wait too, with mark 0.
    halves, endings_table = _bisection_tables(silent, endings.sum(axis=1)), _cumulative(endings)
    size = CHUNK // (len(halves) + 1)
    for done in range(0, len(waits), size):
        ticks = np.empty(min(size, len(waits) - done))
        uniforms = rng.random((len(ticks), len(halves) + 1))
        count, state = _leap(halves, endings_table, uniforms, state, ticks, seen[done:])
        waits[done : done + count] = rng.standard_gamma(ticks[:count]) / speed
        if count < len(ticks):
            return done + count
    return len(waits)


def _bisection_tables(silent: Floats, ends: Floats) -> Floats:
    """Where a wait ends within a window of `2**(level + 1)` ticks, given that it does end there.

    `silent` is one tick's matrix and `ends` its chance of ending the wait. In row `[level, i]`, outcome j is the second
    half, entered in state j, and the last outcome is the first half. The widest window is outlasted once in 1e20 waits.
    """
    tables = []
    for _ in range(MOST_DOUBLINGS):
        tables.append(np.column_stack([silent * ends, ends]))
        silent, ends = silent @ silent, ends + silent @ ends
        # Each squaring would double the rounding error in the rows' sums.
        totals = silent.sum(axis=1) + ends
        silent, ends = silent / totals[:, None], ends / totals
        if silent.sum(axis=1).max() < 1e-20:
            return _cumulative(np.array(tables))
    raise InputError("The chain makes some 1e300 silent moves or more between events. Bring its rates closer together.")


@inline
def _pick(shares: Floats, uniform: float) -> int:
    """The first outcome whose running share exceeds `uniform`. Counting has no branch to mispredict."""
    outcome = 0
    for j in range(len(shares)):
        outcome += shares[j] <= uniform
    return outcome


@kernel
def _step(table: Floats, uniforms: Floats, path: Integers) -> None:
    for t in range(len(uniforms)):
        path[t + 1] = _pick(table[path[t]], uniforms[t])


@kernel
def _walk(
    table: Floats,
    exit_rates: Floats,
    live: Flags,
    uniforms: Floats,
    stays: Floats,
    targets: Integers,
    waits: Floats,
    seen: Integers,
    done: int,
    state: int,
    waited: float,
) -> tuple[int, int, int, float]:
    """Make one move per uniform, scaling `stays` to the states' rates. Return how many, and where to resume."""
    n_states = len(live)
    used = 0
    while used < len(uniforms) and done < len(waits) and live[state]:
        stays[used] /= exit_rates[state]
        waited += stays[used]
        move = _pick(table[state], uniforms[used])
        state = move % n_states
        targets[used] = state
        used += 1
        if move >= n_states:
            waits[done], seen[done] = waited, move
            done += 1
            waited = 0.0
    return used, done, state, waited


@kernel
def _leap(
    halves: Floats, endings: Floats, uniforms: Floats, state: int, ticks: Floats, seen: Integers
) -> tuple[int, int]:
    """Draw seen moves and the ticks up to each. Return how many came before any dead end, and the last state."""
    levels, n_states = len(halves), len(endings)
    for event in range(len(ticks)):
        skipped = 0.0
        for level in range(levels - 1, -1, -1):
            outcome = _pick(halves[level, state], uniforms[event, level])
            skipped *= 2
            if outcome < n_states:
                skipped += 1
                state = outcome
        move = _pick(endings[state], uniforms[event, levels])
        if move < n_states:
            return event, state
        ticks[event], seen[event] = skipped + 1, move
        state = move % n_states
    return len(ticks), state


@kernel
def regress(levels: Integers, coefficients: Floats, series: Floats) -> None:
    """Turn noise into an autoregression, in place. `series` opens with the values before the first."""
    lags = coefficients.shape[1]
    for t in range(len(levels)):
        for j in range(lags):
            series[lags + t] += coefficients[levels[t], j] * series[lags + t - 1 - j]
