"""Arrivals and dwells with exact times.

`Arrivals` and `Dwells` give `log_likelihood`, `filtered`, `smoothed`, `filter_at`, `smooth_at`, `jumps`, `occupation`,
`initial_posterior`, `final` and `predict`, in doubles. Where a state's share of the filter may underflow, or rates are
far apart, use the `precise_` functions, which take the same arguments.
"""

import mpmath
import numpy as np

from .laws import entry_law, event_stationary, given_level, level_of_states, normalised, with_exact_diagonal
from .pieces import Passes, Piece, dominant_eigenvalue

DIGITS = 60


class _Steps(Passes):
    """A record given as steps (A, t, B), whose matrices are `expm(A t) B`."""

    def __init__(self, Q, initial, steps):
        pieces, possible = [], np.asarray(initial) > 0
        for A, t, B in steps:
            # The shift must come from the states that the chain can be in.
            for _ in range(len(A)):
                possible = possible | (possible @ (A > 0))
            view = np.eye(len(A))[possible]
            inner = view @ A @ view.T
            pieces.append(Piece(inner, t, view.T, view @ B, view, dominant_eigenvalue(inner)))
            possible = possible @ (B > 0)
        super().__init__(Q, initial, pieces)

    def silent_jumps(self):
        return sum(piece.view.T @ self.moves_within(k) @ piece.view for k, piece in enumerate(self.pieces))


class Arrivals(_Steps):
    """Events of the process with matrices `D = [D0, D1, ...]`. Row k is the phase just after event k."""

    def __init__(self, D, gaps, sizes=None, tail=0.0, initial=None):
        self.D = D = np.asarray(D, dtype=float)
        self.sizes = np.ones(len(gaps), dtype=int) if sizes is None else sizes
        initial = event_stationary(D) if initial is None else initial
        super().__init__(sum(D), initial, _arrival_steps(D, gaps, sizes, tail))
        self.filtered, self.smoothed = self.forward[1:-1], self.posterior[1:-1]

    @property
    def jumps(self):
        """The expected number of moves from i to j without an event."""
        return self.silent_jumps()

    @property
    def events(self):
        """`events[size - 1, i, j]` is the expected number of events of that size that lead from i to j."""
        events = np.zeros_like(self.D[1:])
        for k, size in enumerate(self.sizes):
            events[size - 1] += self.ending(k)
        return events


class Dwells(_Steps):
    """Dwells of the chain G with block sizes `phases`. Row k is the state just before dwell k ends.

    The filter knows that the dwell ends then, but not which level follows. Unless it is censored, the last dwell ends
    with a jump to any other level: `jumps` counts that jump, and `final` is the state just after it.
    """

    def __init__(self, G, phases, levels, durations, censored=False, initial=None):
        G = np.asarray(G, dtype=float)
        initial = given_level(entry_law(G, phases) if initial is None else initial, phases, levels[0])
        super().__init__(G, initial, _dwell_steps(G, phases, levels, durations, censored))
        level = level_of_states(phases)
        exit_rates = (G * (level[:, None] != level)).sum(axis=1)
        self.ended = len(levels) - bool(censored)
        rows = np.array([self.filter_within(k, t) for k, t in enumerate(durations)])
        rows[: self.ended] *= exit_rates
        self.filtered = normalised(rows)
        self.smoothed = np.array([self.smooth_within(k, t) for k, t in enumerate(durations)])

    @property
    def jumps(self):
        """The expected number of moves from i to j, within levels and between them."""
        return self.silent_jumps() + sum(self.ending(k) for k in range(self.ended))


def precise_arrivals_log_likelihood(D, gaps, sizes=None, tail=0.0, initial=None):
    """D0's diagonal is worked out afresh, since a double may not hold the sum of rates far apart."""
    D = np.asarray(D, dtype=float)
    with mpmath.workdps(DIGITS):
        D0 = with_exact_diagonal(D[0], leaks=np.array([mpmath.fsum(D[1:, i].ravel()) for i in range(len(D[0]))]))
        steps = _arrival_steps([D0, *D[1:]], gaps, sizes, tail)
        return _precise_log_likelihood(event_stationary(D) if initial is None else initial, steps)


def precise_dwells_log_likelihood(G, phases, levels, durations, censored=False, initial=None):
    """G's diagonal is worked out afresh, since a double may not hold the sum of rates far apart."""
    G = np.asarray(G, dtype=float)
    initial = given_level(entry_law(G, phases) if initial is None else initial, phases, levels[0])
    with mpmath.workdps(DIGITS):
        steps = _dwell_steps(with_exact_diagonal(G), phases, levels, durations, censored)
        return _precise_log_likelihood(initial, steps)


def _precise_log_likelihood(initial, steps):
    row = mpmath.matrix([np.asarray(initial, dtype=float).tolist()])
    for A, t, B in steps:
        row = row * mpmath.expm(mpmath.matrix(A.tolist()) * float(t)) * mpmath.matrix(B.tolist())
    return float(mpmath.log(mpmath.fsum(row)))


def _arrival_steps(D, gaps, sizes, tail):
    sizes = [1] * len(gaps) if sizes is None else sizes
    return [*((D[0], gap, D[size]) for gap, size in zip(gaps, sizes, strict=True)), (D[0], tail, np.eye(len(D[0])))]


def _dwell_steps(G, phases, levels, durations, censored):
    level = level_of_states(phases)
    steps = []
    for k, t in enumerate(durations):
        here, last = level == levels[k], k == len(levels) - 1
        following = ~here if last else level == levels[k + 1]
        ending = np.eye(len(G)) if last and censored else G * np.outer(here, following)
        steps.append((G * np.outer(here, here), t, ending))
    return steps
