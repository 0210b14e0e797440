"""Counts per interval drawn from an arrival model, without keeping the events."""

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.simulation import simulate_jumps
from bimarkov.errors import InputError
from bimarkov.models.base import MOST_SIMULATED, law_in_time
from bimarkov.models.continuous import ContinuousModel
from bimarkov.words import counted

MOST_AT_ONCE = 2**18


def simulate_counts(
    model: ContinuousModel, n: int, width: float, rng: np.random.Generator, states: bool
) -> tuple[Floats, Integers]:
    """The counts in n intervals, and if `states`, the phase at the end of each."""
    law = law_in_time(model)
    rates = model.moves[1:].sum(axis=(0, 2)) * width
    per_interval = float(law @ rates if model.initial is None else rates.max())
    if n * per_interval > MOST_SIMULATED:
        raise InputError(
            f"{counted(n, 'interval')} of width {width:g} may hold {n * per_interval:.3g} events, but the limit is "
            f"{MOST_SIMULATED:,}. Simulate fewer or shorter intervals."
        )
    # A last mark that brings no arrivals keeps time passing, even where events have stopped for good.
    moves = np.concatenate([model.moves * width, np.eye(len(law))[None]])
    counts, phases = np.zeros(n), np.zeros(n if states else 0, np.int64)
    phase, done, elapsed = int(rng.choice(len(law), p=law)), 0, 0.0  # `elapsed` is within interval `done`
    while done < n:
        size = min(MOST_AT_ONCE, int((n - done) * (per_interval + 1)) + 16)
        jumps = simulate_jumps(moves, phase, size, rng, path=states)
        times = elapsed + np.cumsum(jumps.waits)
        found = np.bincount(times.astype(np.int64), jumps.marks % len(model.moves))[: n - done]
        counts[done : done + len(found)] += found
        passed = min(int(times[-1]), n - done)
        if states:
            made = np.searchsorted(elapsed + jumps.path_times, np.arange(1, passed + 1))
            phases[done : done + passed] = np.append(phase, jumps.path_states)[made]
        phase, done, elapsed = int(jumps.states[-1]), done + passed, times[-1] - passed
    return counts, phases
