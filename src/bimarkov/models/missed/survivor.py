"""The survivor matrix R(u) of one level A, where stays in the other level F are missed if shorter than a dead time τ.

`R(u)[i, j]` is the chance of being in state j of A a time u after being in i, with no stay in F noticed meanwhile.
An apparent dwell of length t then has the density `R(t - τ) G_AF exp(G_FF τ)`. R obeys a delay equation,

    R'(u) = R(u) G_AA + ∫ R(u - s) G_AF exp(G_FF s) G_FA ds,   over s from 0 to τ,

which is solved exactly for u below 2τ. Beyond, R is the sum of the equation's slow modes. Hawkes, Jalali and
Colquhoun find those as real roots of a determinant, which needs a reversible chain. Here they are an invariant
subspace, so they may be complex or repeated.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy.linalg import lapack

from bimarkov.arrays import Floats
from bimarkov.engine.interpolated import TERMS
from bimarkov.errors import InputError
from bimarkov.models.missed.pieces import TO_TERMS, at_nodes, exponential, locate, series
from bimarkov.models.missed.traced import Traced, assembled

EXACT_PIECES = 6  # in each of the first two dead times; the first piece is τ / 32, to follow fast states
HISTORY = 10  # Legendre polynomials that stand for the last τ of R
# Which modes exp(z u / τ) count as slow. In a reversible chain, those with |Im z| < π are just the real roots.
LASTING, NEGLIGIBLE = -4.0, -11.0


def first_exact_piece(dead_time: float) -> float:
    return dead_time / 2 ** (EXACT_PIECES - 1)


def lay_out(durations: Floats, dead_time: float) -> tuple[float, int, Floats]:
    """The first asymptotic piece's length, the number of such pieces, and each dwell's time, position and piece.

    With a dead time, the exact pieces of the second and the third dead time come first.
    """
    first = dead_time or min(float(durations.min(where=durations > 0, initial=np.inf)), float(durations.sum()) or 1.0)
    stretch = np.searchsorted([2 * dead_time, 3 * dead_time], durations, side="right")
    times = durations - (stretch + 1) * dead_time
    piece, position = locate(times, first)
    count = max(2, int(piece.max(initial=0)) + 1)
    if dead_time:
        exact = stretch < 2
        within = np.clip(times[exact], 0.0, dead_time * (1 - 1e-15))
        piece[exact], position[exact] = locate(within, first_exact_piece(dead_time))
        piece = piece + stretch * EXACT_PIECES
    return first, count, np.column_stack([times, position, piece])


@cache
def _history() -> tuple[Floats, Floats, Floats]:
    """For τ = 1: how the history's Legendre terms drift, how the present feeds them, and quadrature weights.

    The weights integrate a function times each polynomial, from its values at the nodes of the exact pieces.
    """
    order = np.arange(HISTORY)
    feed = (2 * order + 1.0) * (-1.0) ** order
    drift = (2 * order + 1.0) * -np.where(order[:, None] >= order, 1.0, (-1.0) ** (order[:, None] + order))
    points, weights = legendre.leggauss(TERMS)
    edges = np.append(0.0, first_exact_piece(1.0) * 2.0 ** np.arange(EXACT_PIECES))
    halves = np.diff(edges)[:, None] / 2
    ages = edges[:-1, None] + halves * (points + 1)
    polynomials = legendre.legvander(2 * ages - 1, HISTORY - 1) * (halves * weights)[..., None]
    quadrature = polynomials.mT @ chebyshev.chebvander(points, TERMS - 1) @ TO_TERMS
    return drift, feed, quadrature.swapaxes(0, 1).reshape(HISTORY, -1)


class Survivor:
    """R(u) for the states `own` of the generator G. Beyond 2τ it is `left @ exp(modes * u) @ right`.

    Attributes:
        jump: `G_AF exp(G_FF τ)`, the rates of jumps that will be noticed, by the state τ later.
        other_stay: `exp(G_FF τ)`.
        silent: The rates within A, directly or through a missed stay in F.
        decay: The real part of the slowest mode.
    """

    def __init__(self, G: Traced, own: slice, other: slice, dead_time: float) -> None:
        self._G, self._own, self._other, self.dead_time = G, own, other, dead_time
        inside, out, back = G[own, own], G[own, other], G[other, own]
        size, others = out.value.shape
        if dead_time:
            stays = at_nodes(G[other, other], first_exact_piece(dead_time), EXACT_PIECES)
            returns = stays.summed(_history()[2] * dead_time) @ back
            self.other_stay, self.silent = stays[..., -1, -1], inside + out @ returns[0]
            self._missed_time = out.value @ returns.value[:2].sum(axis=(0, 2)) * (dead_time / 2)  # as s/τ = (P0 + P1)/2
            system = _delay_system(inside, out, returns, dead_time)
            self.left, self.modes, self.right = _slow_modes(system, size, dead_time)
        else:
            self.other_stay, self.silent = Traced(np.eye(others)), inside
            self._missed_time = np.zeros(size)
            self.left, self.modes, self.right = Traced(np.eye(size)), inside, Traced(np.eye(size))
        self.jump = out @ self.other_stay
        self.decay = float(lapack.dgeev(self.modes.value, compute_vl=False, compute_vr=False)[0].max())

    def exact(self) -> Traced:
        """The Chebyshev terms of R on the exact pieces of the first dead time, and then on those of the second.

        Until τ no stay can have been noticed, so R is a block of exp(G v). Then those noticed once are taken away.
        """
        G, own, n, size = self._G, self._own, len(self._G.value), len(self.jump.value)
        top, bottom, ends = slice(n), slice(n, 2 * n), slice(n + own.start, n + own.stop)
        noticed = slice(n + self._other.start, n + self._other.stop)
        pair = assembled(
            np.zeros((2 * n, 2 * n)), ((top, top), G), ((bottom, bottom), G), ((own, noticed), self.jump * -1.0)
        )
        flows, each = at_nodes(pair, first_exact_piece(self.dead_time), EXACT_PIECES), np.eye(2 * n)
        starts = assembled(np.concatenate([each[ends], each[own]]), (np.s_[size:, bottom], flows[own, top, -1, -1]))
        both = series(starts, flows, Traced(each[:, ends]))
        return Traced(
            np.concatenate([both.value[:, :, :size], both.value[:, :, size:]]),
            (both,),
            lambda g: (np.concatenate([g[:EXACT_PIECES], g[EXACT_PIECES:]], axis=2),),
        )

    def asymptotic(self, first: float, pieces: int, right: Traced) -> Traced:
        """The Chebyshev terms of `R(2τ + v) exp(-decay v)` on some pieces, with `right` as R's last factor."""
        level = assembled(np.eye(len(self.modes.value)) * -self.decay, (..., self.modes))
        flows, left = at_nodes(level, first, pieces), self.left
        if self.dead_time:  # the second piece ends at 2τ
            left = left @ (flows[..., 1, -1] * math.exp(2 * self.dead_time * self.decay))
        return series(left, flows, right)

    def time_to_end(self) -> Floats:
        """From each state, the mean time until the stay in F that will be noticed begins."""
        return np.linalg.solve(-self.silent.value, 1 + self._missed_time)

    def beyond(self, time: float) -> Traced:
        """The density of an apparent dwell, integrated from a time of at least 3τ onwards."""
        flow = exponential(self.modes, time - self.dead_time)
        return self.left @ flow @ (self.modes.inverse() * -1.0) @ self.right @ self.jump


@cache
def _history_blocks(width: int) -> tuple[Floats, Floats]:
    """The drift and the feed for so many histories side by side."""
    drift, feed, _ = _history()
    return np.asarray(np.kron(drift, np.eye(width)), np.float64), np.asarray(np.kron(feed, np.eye(width)), np.float64)


def _delay_system(inside: Traced, out: Traced, returns: Traced, dead_time: float) -> Traced:
    """The delay equation as an ordinary one, for R and the history of R or of `R G_AF`, whichever is narrower."""
    size, others = out.value.shape
    drift, feed = _history_blocks(min(size, others))
    if others < size:
        feeding, returns = out @ Traced(feed), returns * (1 / dead_time)
    else:
        feeding, returns = Traced(feed / dead_time), out @ returns
    now, past, base = slice(size), slice(size, None), np.zeros((size + len(drift),) * 2)
    base[past, past] = drift / dead_time
    return assembled(base, ((now, now), inside), ((now, past), feeding), ((past, now), returns.reshape(-1, size)))


def _slow_modes(system: Traced, size: int, dead_time: float) -> tuple[Traced, Traced, Traced]:
    """The slow part of the first `size` rows and columns of `exp(system * u)`, as three factors."""
    A = system.value
    T, _, real, imaginary, Z, _, failed = lapack.dgees(lambda *_: None, A)
    real, turn = real * dead_time, np.abs(imaginary) * dead_time
    slow = (real > min(LASTING, real.max() - 1)) | ((turn < np.pi) & (real > NEGLIGIBLE))
    T, Z, _, _, m, _, _, inseparable = lapack.dtrsen(slow, T, Z, job="N")
    if failed or inseparable:
        raise InputError("The rates are too extreme for the dead time. Give rates and durations in one unit of time.")
    kept, dropped = T[:m, :m], T[m:, m:]
    coupling = _sylvester(kept, dropped, T[:m, m:])
    V, V_fast, W_fast = Z[:, :m], Z[:, m:] - Z[:, :m] @ coupling, Z[:, m:].T
    W = V.T + coupling @ W_fast

    def through_left(g: Floats) -> tuple[Floats]:
        return ((V @ _sylvester(kept, dropped, g.T @ V_fast[:size]) @ W_fast).T,)

    def through_right(g: Floats) -> tuple[Floats]:
        return ((V_fast @ _sylvester(dropped, kept, -W_fast[:, :size] @ g.T) @ W).T,)

    # Schur's own block has the rounding of the fastest modes, which a shutting of minutes would multiply.
    modes = Traced(lapack.dgesv(W @ V, W @ A @ V)[2], (system,), lambda g: (W.T @ g @ V.T,))
    return Traced(V[:size], (system,), through_left), modes, Traced(W[:, :size], (system,), through_right)


def _sylvester(A: Floats, B: Floats, C: Floats) -> Floats:
    """The X with `A X - X B = C`, for A and B in Schur form."""
    X, scale, _ = lapack.dtrsyl(A, B, C, isgn=-1)
    return X / scale
