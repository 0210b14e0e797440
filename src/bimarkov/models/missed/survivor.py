"""The survivor matrix R(u) of one level A, where stays in the other level F are missed if shorter than a dead time τ.

`R(u)[i, j]` is the chance of being in state j of A a time u after being in i, with no stay in F noticed meanwhile.
An apparent dwell of length t then has the density `R(t - τ) G_AF exp(G_FF τ)`. R obeys a delay equation,

    R'(u) = R(u) G_AA + ∫ R(u - s) G_AF exp(G_FF s) G_FA ds,   over s from 0 to τ,

which is solved exactly for u below 2τ. Beyond, R is the sum of the equation's slow modes. Hawkes, Jalali and
Colquhoun find those as real roots of a determinant, which needs a reversible chain. Here they are an invariant
subspace, so they may be complex or repeated.
"""

from functools import cache

import numpy as np
from scipy.linalg import lapack

from bimarkov.arrays import Floats, identity
from bimarkov.errors import InputError
from bimarkov.models.missed.layout import Layout
from bimarkov.models.missed.stays import HISTORY, Stays
from bimarkov.models.missed.traced import AT_END, Traced, assembled, at_nodes, derived

# Which modes exp(z u / τ) count as slow. In a reversible chain, those with |Im z| < π are just the real roots.
SLOW, NEGLIGIBLE = -4.0, -11.0
MOST_TURN = 15.0  # beyond this |Im z| the history's polynomials fail, and give modes that R does not have


class Survivor:
    """R(u) for the states `own`. Beyond 2τ it is `left @ exp(modes * u) @ right`.

    Attributes:
        jump: `G_AF exp(G_FF τ)`.
        decay: The real part of the slowest mode.
    """

    def __init__(self, stays: Stays, own: slice, other: slice) -> None:
        self._stays, self._own, self._other, self.dead_time = stays, own, other, stays.dead_time
        self.jump, self.size = stays.jumps[own, other], own.stop - own.start
        if self.dead_time:
            self.left, self.modes, self.right = _slow_modes(self._delay_system(), self.size, self.dead_time)
        else:
            self.left = self.right = Traced(identity(self.size))
            self.modes = stays.G[own, own]
        self.decay = max(lapack.dgeev(self.modes.value, compute_vl=False, compute_vr=False)[0].tolist())

    def _delay_system(self) -> Traced:
        """The delay equation as an ordinary one, for R and the history of R or of `R G_AF`, whichever is narrower."""
        stays, own, other, (size, others) = self._stays, self._own, self._other, self.jump.value.shape
        now, past = slice(size), slice(size, None)
        system = _history(size, min(size, others)) / self.dead_time
        if others < size:
            feed = stays.G[own, other] @ Traced(_history(others, others)[:others, others:])
            parts = [((now, past), feed), ((past, now), stays.returns[:, other, own])]
        else:
            parts = [((past, now), stays.round_trips[:, own, own])]
        return assembled(system, ((now, now), stays.G[own, own]), *parts)

    def exact(self) -> list[Traced]:
        """The tables of R on the exact pieces of the first dead time and of the second, if there is a dead time.

        Until τ no stay can have been noticed, so R is a block of exp(G u). Then those noticed once are taken away.
        """
        if not self.dead_time:
            return []
        stays, own, n = self._stays, self._own, len(self._stays.G.value)
        before, after, noticed = slice(n), slice(n, None), slice(n + self._other.start, n + self._other.stop)
        blocks = ((before, before), stays.G), ((own, noticed), self.jump), ((after, after), stays.G)
        starts = assembled(-np.eye(self.size, 2 * n, own.start), (np.s_[:, after], stays.transitions[-1, own, :, -1]))
        ends = Traced(np.eye(2 * n, self.size, -n - own.start))
        second = stays.over_dead_time(starts, assembled(np.zeros((2 * n, 2 * n)), *blocks), ends)
        return [stays.transitions[:, own, own], second]

    def asymptotic(self, layout: Layout, right: Traced) -> Traced:
        """The table of `R(2τ + v) exp(-decay v)` on the asymptotic pieces, with `right` as R's last factor."""
        ones = identity(len(right.value))
        left = at_nodes(self.left, self.modes, Traced(ones), self.dead_time, 2)[AT_END]
        return at_nodes(left, self.modes.shifted(ones * -self.decay), right, layout.first, layout.asymptotic)

    def time_to_end(self) -> Floats:
        """From each state, the mean time until the stay in F that will be noticed begins."""
        stays, own = self._stays, self._own
        return np.asarray(np.linalg.solve(-stays.silent.value[own, own], 1 + stays.missed_time[own]), np.float64)

    def beyond(self, time: float) -> Traced:
        """The density of an apparent dwell, integrated from a time of at least 3τ onwards."""
        right = (self.modes * -1.0).inverse() @ self.right @ self.jump
        return at_nodes(self.left, self.modes, right, (time - self.dead_time) / 2, 2)[AT_END]


@cache
def _history(size: int, width: int) -> Floats:
    """For τ = 1, the system in which a history's Legendre terms drift, and a present of the same width feeds them."""
    order = np.arange(HISTORY)
    drift = (2 * order + 1.0) * -np.where(order[:, None] >= order, 1.0, (-1.0) ** (order[:, None] + order))
    system = np.zeros((size + HISTORY * width,) * 2)
    system[:width, size:] = np.kron((2 * order + 1.0) * (-1.0) ** order, np.eye(width))
    system[size:, size:] = np.kron(drift, np.eye(width))
    return system


def _slow_modes(system: Traced, size: int, dead_time: float) -> tuple[Traced, Traced, Traced]:
    """The slow part of the first `size` rows and columns of `exp(system * u)`, as three factors."""
    A = system.value
    T, _, real, imaginary, Z, _, failed = lapack.dgees(lambda *_: None, A)
    turns = np.abs(imaginary * dead_time)
    growths = np.where(turns < MOST_TURN, real * dead_time, -np.inf)
    slow = growths > np.minimum(np.where(turns < np.pi, NEGLIGIBLE, SLOW), max(growths.tolist()) - 1)
    T, Z, _, _, m, _, _, inseparable = lapack.dtrsen(slow, T, Z, job="N")
    if failed or inseparable:
        raise InputError("The rates are too extreme for the dead time. Give rates and durations in one unit of time.")
    # The system is V @ kept @ W + V_fast @ dropped @ W_fast.
    kept, dropped = T[:m, :m], T[m:, m:]
    coupling = _sylvester(kept, dropped, T[:m, m:])
    V, W_fast = Z[:, :m], Z[:, m:].T
    V_fast, W = Z[:, m:] - V.dot(coupling), V.T + coupling.dot(W_fast)
    # Schur's own block has the rounding of the fastest modes, which a shutting of minutes would multiply.
    modes = lapack.dgesv(W.dot(V), W.dot(A).dot(V))[2]

    def pull_back(g: Floats) -> tuple[Floats]:
        for_left, for_right, for_modes = g[:size].T, g[size : 2 * size], g[2 * size :].T  # each transposed
        through_left = _sylvester(kept, dropped, for_left.dot(V_fast[:size])).dot(W_fast)
        through_right = V_fast.dot(_sylvester(dropped, kept, -W_fast[:, :size].dot(for_right)))
        return ((V.dot(through_left) + (V.dot(for_modes) + through_right).dot(W)).T,)

    factors = derived(np.concatenate([V[:size], W.T[:size], modes]), (system,), pull_back)  # one step for all three
    return factors[:size], factors[2 * size :], factors[size : 2 * size].transposed()


def _sylvester(A: Floats, B: Floats, C: Floats) -> Floats:
    """The X with `A X - X B = C`, for A and B in Schur form."""
    X, scale, _ = lapack.dtrsyl(A, B, C, isgn=-1)
    return X / scale
