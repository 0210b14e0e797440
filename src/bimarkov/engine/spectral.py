"""The stage that multiplies by exp(A t) in the eigenbasis of A: several times as fast as `Wait`, but not always safe.

Its terms have both signs, so rounding is amplified when A is nearly defective or the data need a state that is all
but ruled out. The sweep gathers what bounds that error, and `gradient` declines if the bound is too large.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.lanes import Lanes, exp_like, larger, plain
from bimarkov.engine.precision import Numbers
from bimarkov.engine.rows import Rows, add_to, entries
from bimarkov.engine.stage import dot, notes, vector_sum

ROUNDING = 2.0**-53
TOLERANCE = 1e-10  # on the bound for the relative error of each state's expected time


class Spectral(NamedTuple):
    """Multiply by `exp(A t) = right @ diag(exp(values * t)) @ left`, for a single level. The values descend."""

    right: Floats
    left: Floats
    values: Floats
    mean_wait: float
    amplification: float  # of rounding errors, as far as it is known before the sweep
    sum_count: int

    @classmethod
    def of(cls, A: Floats, mean_wait: float) -> Spectral | None:
        """The stage, or None if the eigenvalues are complex or plainly too close."""
        values, right = np.linalg.eig(A)
        if np.iscomplexobj(values):
            return None
        order = np.argsort(-values)
        values, right = values[order], np.ascontiguousarray(right[:, order])
        separation = np.min(values[:-1] - values[1:], initial=np.inf) * mean_wait
        if not separation > 1e-5 or abs(np.linalg.det(right)) < 1e-100:
            return None
        left = np.linalg.inv(right)
        condition = (np.abs(right) @ np.abs(left)).max()
        amplification = float(condition * (1 + 1 / separation - values[-1] * mean_wait))
        if not ROUNDING * amplification * len(A) < TOLERANCE:
            return None
        return cls(right, left, values, mean_wait, amplification, A.size + 1)

    def tape_rows(self, n: int) -> int:
        return 3 * n

    def note_rows(self) -> int:
        return len(self.values)

    def take_notes(self, seen: Rows, spare: Rows) -> Lanes:
        """Note how far each mode decays, relative to the slowest."""
        time, values, decays = seen[1], entries(self.values), notes(seen, spare, len(self.values))
        decays[0] = 1.0
        for i in range(1, len(self.values)):
            decays[i] = exp_like(time, time * (values[i] - values[0]))
        return time * values[0]

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        modes, decayed, y, decays = x + n, x + 2 * n, x + 3 * n, notes(seen, x, n)
        for i in range(n):
            modes[i] = dot(x, entries(self.right) + i, n, n)
            decayed[i] = modes[i] * decays[i]
        for j in range(n):
            y[j] = larger(dot(decayed, entries(self.left) + j, n, n), 0.0)
        return y, plain(0.0)

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, modes, decayed, decays = y - 3 * n, y - 2 * n, y - n, notes(seen, y, n)
        add_to(totals, n * n, vector_sum(y, n))
        for j in range(n):
            beta, decay = dot(y, entries(self.left) + j * n, 1, n), decays[j]
            for i in range(n):
                add_to(totals, i * n + j, modes[i] * beta * (decay * seen[1] if i == j else decays[i] - decay))
            decayed[j] = beta * decay
        for i in range(n):
            x[i] = larger(dot(decayed, entries(self.right) + i * n, 1, n), 0.0)
        return x

    def gradient(self, totals: Numbers) -> Floats | None:
        """As `Wait.gradient`, or None if rounding may have spoilt the sweep."""
        n = len(self.values)
        gaps = self.values[:, None] - self.values
        gaps.flat[:: n + 1] = 1.0
        gradient = self.left.T @ (totals[:-1].reshape(n, n) / gaps) @ self.right.T
        # The last total adds up the backward vectors, which say how much an error in a forward vector matters.
        error = ROUNDING * self.amplification * totals[-1] * self.mean_wait
        return np.maximum(gradient, 0.0)[None] if error < TOLERANCE * gradient.diagonal().min() else None

    def widened(self) -> Spectral:
        raise TypeError("Where plain numbers fail, use Wait: wide numbers do not cure cancellation.")
