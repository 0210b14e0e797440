"""What the solvers share: each turns steps into clouds, the conditional laws as masses at points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import ImpossibleDataError
from bimarkov.models.diffusions.observations import HUGE, Steps


@dataclass(frozen=True)
class Cloud:
    """The laws after some consecutive steps, on the same points.

    Attributes:
        first: The number of the first of those steps.
        points: States, counted by the last axis.
        masses: A row for each step, which sums to 1.
        scores: The log-likelihood of each step, given those before it.
        density: Takes a row of masses and some states to the density at those.
    """

    first: int
    points: Floats
    masses: Floats
    scores: Floats
    density: Callable[[Floats, Floats], Floats]

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of each component, a row for each step."""
        centre = self.points @ self.masses[0] if len(self.masses) else 0.0
        offsets = self.points.T - centre  # so that a large mean does not cancel the variance
        shifts = self.masses @ offsets
        return centre + shifts, np.maximum(self.masses @ offsets**2 - shifts**2, 0.0)


class Solver(Protocol):
    """A filter part of the way through a record."""

    def run(self, steps: Steps) -> Iterator[Cloud]:
        """Go on through these steps. The clouds number them from the start of the record."""

    def copy(self) -> Self:
        """A solver that would go on in just the same way."""


def require_possible(best: Any, first: int) -> None:
    """Refuse steps whose greatest log-likelihood, over the states, shows events where the rate is 0."""
    for k in np.flatnonzero(np.atleast_1d(best) < -HUGE / 2)[:1]:
        raise ImpossibleDataError(f"Step {first + k} is impossible wherever the state can be. Check the rate and data.")
