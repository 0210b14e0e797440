"""Counts per interval, through the chain of (count so far, phase), whose generator is block Toeplitz.

Both classes give what `continuous.Arrivals` does. An interval with count c costs an exponential of order
`(c + 1) * phases`, so counts in the hundreds are slow.
"""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from .laws import event_stationary, stationary
from .pieces import Passes, Piece, dominant_eigenvalue


class _Intervals(Passes):
    """A record given as pairs (count, width), where the count is NaN if it is missing."""

    def __init__(self, D, initial, intervals):
        self.D, self.counts = D, [count for count, _ in intervals]
        super().__init__(sum(D), initial, [_interval(D, count, width) for count, width in intervals])

    def filter_within(self, k, elapsed):
        """Nothing is learnt until the interval ends."""
        return self.forward[k] @ expm(self.Q * elapsed)

    @property
    def jumps(self):
        """The expected number of moves from i to j without an event."""
        return self._moves()[0] * (1 - np.eye(len(self.Q)))

    @property
    def events(self):
        """`events[size - 1, i, j]` is the expected number of events of that size that lead from i to j."""
        return self._moves()[1:]

    def _moves(self):
        moves, n = np.zeros_like(self.D), len(self.Q)
        for k, count in enumerate(self.counts):
            if np.isnan(count):
                moves += self.integrals[k] * self.D
                continue
            blocks = self.moves_within(k).reshape(int(count) + 1, n, int(count) + 1, n)
            for size in range(len(self.D)):
                moves[size] += np.trace(blocks, offset=size, axis1=0, axis2=2)
        return moves


class Counts(_Intervals):
    """Arrivals counted in intervals of one width, a batch adding its size. Row k is the phase as interval k ends."""

    def __init__(self, D, counts, width, initial=None):
        D = np.asarray(D, dtype=float)
        super().__init__(D, stationary(sum(D)) if initial is None else initial, [(count, width) for count in counts])
        self.filtered, self.smoothed = self.forward[1:], self.posterior[1:]


class CoarseClock(_Intervals):
    """Arrivals whose gaps are whole numbers of ticks. Row k is the phase at the end of event k's tick.

    The record begins with the tick of the event that opens the first gap, which is not counted, and ends `tail` after
    the last event's tick. The likelihood is multiplied by `prod(count!) / tick**n`. Without batches, it then tends
    to the density. With them it need not, since a single batch can explain a tie. Given `sizes`, a tick shows only
    their sum, and the factor counts batches.
    """

    def __init__(self, D, gaps, tick, tail=0.0, initial=None, sizes=None):
        D = np.asarray(D, dtype=float)
        stamps = np.cumsum(np.rint(np.asarray(gaps) / tick))
        busy, which, counts = np.unique(stamps, return_inverse=True, return_counts=True)
        intervals = []
        for empty, count in zip(np.diff(busy, prepend=-1) - 1, np.bincount(which, sizes), strict=True):
            intervals += [(0, empty * tick), (count, tick)]
        super().__init__(D, event_stationary(D) if initial is None else initial, [*intervals, (0, tail)])
        self.log_likelihood += gammaln(counts + 1).sum() - len(gaps) * np.log(tick)
        self.filtered, self.smoothed = self.forward[2 * which + 2], self.posterior[2 * which + 2]

    def filter_within(self, k, elapsed):
        """The even pieces are runs of empty ticks, each of which is seen as it ends."""
        return (_Intervals if k % 2 else Passes).filter_within(self, k, elapsed)


def _interval(D, count, width):
    identity = np.eye(len(D[0]))
    if np.isnan(count):
        return Piece(sum(D), width, identity, identity, identity, shift=0.0)
    if count == 0:
        return Piece(D[0], width, identity, identity, identity, shift=dominant_eigenvalue(D[0]))

    # `expm` is accurate only next to its largest entries. Weighting every arrival by z multiplies the wanted block by
    # z**count, whatever z is, so take the z that makes this count a typical one.
    def weighted(log_z):
        return D * np.exp(log_z * np.arange(len(D)))[:, None, None]

    def chernoff_bound(log_z):
        return width * dominant_eigenvalue(sum(weighted(log_z))) - count * log_z

    log_z = minimize_scalar(chernoff_bound, bounds=(-30, min(30, 300 / len(D)))).x
    blocks, m = weighted(log_z), int(count) + 1
    A = sum(np.kron(np.eye(m, k=size), block) for size, block in enumerate(blocks))
    enter, leave = np.kron(np.eye(m)[:1], identity), np.kron(np.eye(m)[:, -1:], identity)
    view = np.tile(identity, (m, 1))
    return Piece(A, width, enter, leave, view, shift=dominant_eigenvalue(sum(blocks)), log_factor=-count * log_z)
