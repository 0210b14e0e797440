"""Limited-memory BFGS on the exact gradient, scaled by the curvature of EM's objective.

With nothing remembered its step is nearly EM's. What it learns is the information that hiding the states loses,
which is what makes EM slow. The likelihood never falls.
"""

import math
from typing import Any, Protocol

import numpy as np

from bimarkov.arrays import Floats

MEMORY = 40
TRIALS = 10
SUFFICIENT_RISE, STILL_STEEP = 1e-4, 0.9  # Wolfe's conditions


class Coordinates(Protocol):
    """A likelihood as a function of a vector that may be anywhere. Its points have a `log_likelihood`."""

    is_newton: bool
    """Whether the step sizes are Newton's and not EM's. They then need no rescaling, and their promises are good."""

    def vector(self, point: Any) -> Floats:
        """A point's coordinates."""

    def attempt(self, vector: Floats) -> Any:
        """The point at these coordinates, or None if it has no likelihood."""

    def pull_back(self, vector: Floats, point: Any) -> Floats:
        """The gradient of the log-likelihood for the coordinates, at the point that they stand for."""

    def step_sizes(self, point: Any) -> Floats:
        """For each coordinate, the multiple of the gradient that moves it about as far as a step of EM would."""


class QuasiNewton:
    """Steps uphill from a point. A step that fails is not shortened if it could gain only a `negligible` amount."""

    def __init__(self, problem: Coordinates, point: Any, negligible: float = 0.0) -> None:
        self.problem, self.point, self.negligible = problem, point, negligible
        self.vector = problem.vector(point)
        self.gradient = problem.pull_back(self.vector, point)
        self.moves = self.turns = np.empty((0, len(self.vector)))  # steps taken, and how much the gradient fell

    def step(self) -> Any:
        """The next point, or None if none higher was found."""
        with np.errstate(all="ignore"):  # a wild trial is simply rejected
            found = self._search(self._direction())
            if found is None:
                return None
            move, turn = found[0] - self.vector, self.gradient - found[2]
            if move @ turn > 1e-8 * np.abs(move * turn).sum():
                self.moves = np.vstack([self.moves[1 - MEMORY :], move])
                self.turns = np.vstack([self.turns[1 - MEMORY :], turn])
        self.vector, self.point, self.gradient = found
        return self.point

    def _direction(self) -> Floats:
        """The two-loop recursion, as two triangular solves."""
        sizes, moves, turns = self.problem.step_sizes(self.point), self.moves, self.turns
        if not len(moves):
            return sizes * self.gradient
        products = np.triu(moves @ turns.T)
        inverse = np.linalg.inv(products)
        weights = inverse @ (moves @ self.gradient)
        scale = 1.0 if self.problem.is_newton else products[-1, -1] / (sizes @ turns[-1] ** 2)
        direction = sizes * scale * (self.gradient - weights @ turns)
        return np.asarray(direction + ((products.diagonal() * weights - turns @ direction) @ inverse) @ moves)

    def _search(self, direction: Floats) -> tuple[Floats, Any, Floats] | None:
        """Shorten the step until the likelihood rises, or lengthen it while the slope stays steep."""
        slope, length, best = float(direction @ self.gradient), 1.0, None
        if not self.negligible * self.problem.is_newton < slope < math.inf:
            return None
        for _ in range(TRIALS):
            vector = self.vector + length * direction
            point = self.problem.attempt(vector)
            rise = point.log_likelihood - self.point.log_likelihood if point else -math.inf
            if best and not (point and point.log_likelihood > best[1].log_likelihood):
                break
            if point and rise > SUFFICIENT_RISE * length * slope:
                best = vector, point, self.problem.pull_back(vector, point)
                if length < 1 or not direction @ best[2] > STILL_STEEP * slope:
                    break
                length *= 3
            elif best or length * slope < max(1e-15 * abs(self.point.log_likelihood), self.negligible):
                break
            else:  # go to the top of the parabola through what is known
                length *= min(max(0.5 * length * slope / (length * slope - rise), 0.1), 0.5)
        return best
