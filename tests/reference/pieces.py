"""Forward and backward passes over a record in continuous time, with one call of `expm` wherever one is needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from .laws import normalised


@dataclass
class Piece:
    """A stretch of the record, whose matrix is `enter @ expm(A * duration) @ leave * exp(log_factor)`.

    A moves among inner states, and `view[u]` is the unit row of the chain's state that inner state u stands for.
    """

    A: np.ndarray
    duration: float
    enter: np.ndarray
    leave: np.ndarray
    view: np.ndarray
    shift: float  # Taken out of A, and put back in the logarithm, so that long stretches do not underflow.
    log_factor: float = 0.0

    def shifted(self):
        return self.A - self.shift * np.eye(len(self.A))

    def over(self, time):
        return np.maximum(expm(self.shifted() * time), 0)


def dominant_eigenvalue(A):
    return np.linalg.eigvals(A).real.max()


class Passes:
    """What every kind of record has. Q is the whole chain's generator, and times count from the record's start.

    `forward[k]` is the law of the state as piece k begins, given the past, and `backward[k]` is proportional to the
    likelihood of the rest. Both have one more entry, for the record's end.
    """

    def __init__(self, Q, initial, pieces):
        self.Q, self.pieces = Q, pieces
        self.starts = np.cumsum([0, *(piece.duration for piece in pieces)])
        self.matrices = [piece.enter @ piece.over(piece.duration) @ piece.leave for piece in pieces]
        self.forward, self.log_likelihood = [np.asarray(initial, dtype=float)], 0.0
        for piece, matrix in zip(pieces, self.matrices, strict=True):
            row = self.forward[-1] @ matrix
            self.log_likelihood += np.log(row.sum()) + piece.shift * piece.duration + piece.log_factor
            self.forward.append(normalised(row))
        self.backward = [np.ones(len(Q))]
        for matrix in reversed(self.matrices):
            self.backward.insert(0, normalised(matrix @ self.backward[0]))
        self.forward, self.backward = np.array(self.forward), np.array(self.backward)
        self.posterior = normalised(self.forward * self.backward)
        self.initial_posterior, self.final = self.posterior[0], self.forward[-1]

    def predict(self, horizon):
        """The law of the state `horizon` after the record's end."""
        return self.final @ expm(self.Q * horizon)

    def filter_at(self, times):
        """The law of the state at each time, given the record up to and including that time."""
        return np.array([self.filter_within(*self.locate(t)) if t < self.starts[-1] else self.final for t in times])

    def smooth_at(self, times):
        """The law of the state at each time, given the whole record. At an event, that is the state just after."""
        return np.array([self.smooth_within(*self.locate(t)) if t < self.starts[-1] else self.final for t in times])

    def locate(self, time):
        k = np.searchsorted(self.starts, time, side="right") - 1
        return k, time - self.starts[k]

    def ahead(self, k, elapsed):
        return self.forward[k] @ self.pieces[k].enter @ self.pieces[k].over(elapsed)

    def behind(self, k, elapsed):
        piece = self.pieces[k]
        return piece.over(piece.duration - elapsed) @ piece.leave @ self.backward[k + 1]

    def filter_within(self, k, elapsed):
        return normalised(self.ahead(k, elapsed) @ self.pieces[k].view)

    def smooth_within(self, k, elapsed):
        return normalised((self.ahead(k, elapsed) * self.behind(k, elapsed)) @ self.pieces[k].view)

    def ending(self, k):
        """The joint posterior of the states just before and just after piece k ends."""
        piece = self.pieces[k]
        joint = piece.view.T @ (self.ahead(k, piece.duration)[:, None] * piece.leave * self.backward[k + 1])
        return joint / joint.sum()

    @cached_property
    def integrals(self):
        """For each piece, the integral of `ahead[u] * behind[v]` over the likelihood, by Van Loan's block matrix."""
        integrals = []
        for k, piece in enumerate(self.pieces):
            A, m = piece.shifted() * piece.duration, len(piece.A)
            left, right = self.forward[k] @ piece.enter, piece.leave @ self.backward[k + 1]
            right = right / right.max()
            blocks = expm(np.block([[A, np.outer(right, left)], [np.zeros((m, m)), A]]))
            integrals.append(piece.duration * blocks[:m, m:].T / (left @ blocks[:m, :m] @ right))
        return integrals

    def moves_within(self, k):
        """The expected number of moves between each two inner states of piece k."""
        A = self.pieces[k].A
        return self.integrals[k] * (A - np.diag(np.diag(A)))

    @property
    def occupation(self):
        """The expected time spent in each state."""
        return sum(np.diag(integral) @ piece.view for integral, piece in zip(self.integrals, self.pieces, strict=True))
