"""One matrix exponential of a sub-generator and its gradient, accurate in every entry."""

import math

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.precision import PLAIN
from bimarkov.engine.wait import UNITS_PER_MOVE, Wait, sub_generators


class Exponential:
    """`matrix = exp(Q t)` for the generator Q that has `moves` off its diagonal."""

    def __init__(self, moves: Floats, t: float) -> None:
        n = len(moves)
        exits = np.zeros((1, n))
        Q = sub_generators(moves[None] * (1 - np.eye(n)), exits)
        speed = float(Q.min()) * -UNITS_PER_MOVE
        t = t if speed * t < 1e300 else 1e300 / speed  # by then the chain has long settled
        squarings = max(0, math.frexp(speed * t)[1])
        unit = math.ldexp(t, -squarings)
        speeds = np.array([1 / unit if unit else math.inf])
        self._wait = Wait.tabulated(Q * unit, exits, speeds, np.empty(0), squarings + 1, PLAIN)
        self.matrix: Floats = self._wait.table[0, -1]

    def pull_back(self, gradient: Floats) -> Floats:
        """Turn a non-negative gradient for the matrix into that for every entry of Q, its diagonal included."""
        totals = np.zeros(self._wait.sum_count)
        totals[-gradient.size :] = gradient.ravel()
        result: Floats = self._wait.gradient(totals)[0]
        return result
