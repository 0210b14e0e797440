"""The bootstrap particle filter, with systematic resampling."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.errors import ConvergenceWarning, InputError
from bimarkov.models.diffusions.clouds import Cloud, require_possible
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.observations import Observer, Steps

PARTICLES, MOST_PARTICLES = 4000, 10**7
FEWEST_ANCESTORS, GENERATIONS = 10, 8


def systematic(masses: Floats, rng: np.random.Generator) -> Integers:
    """Indices in which each appears its expected number of times, rounded up or down."""
    totals = np.cumsum(masses)
    ends = np.minimum(totals * (len(masses) / totals[-1]) + rng.random(), len(masses)).astype(np.int64)
    ends[-1] = len(masses)
    return np.repeat(np.arange(len(masses)), np.diff(ends, prepend=0))


def _kernel_density(points: Floats, masses: Floats, states: Floats) -> Floats:
    """A histogram smoothed by a normal kernel of Silverman's width."""
    if points.ndim > 1:
        raise InputError("The state is a vector, and density is for a scalar one. Use expect.")
    width = math.sqrt(masses @ (points - masses @ points) ** 2) * (masses @ masses) ** 0.2 or 1e-150
    bins, members = np.unique(np.rint((points - points[0]) * (4 / width)), return_inverse=True)
    scores = (states[:, None] - points[0]) / width - bins / 4
    return np.exp(-(scores**2) / 2) @ np.bincount(members, masses) / (width * math.sqrt(2 * math.pi))


class ParticleSolver:
    """Weighted paths of the diffusion, resampled when fewer than half are effective."""

    def __init__(self, dynamics: Dynamics, observer: Observer, points: Floats, rng: np.random.Generator) -> None:
        self.dynamics, self.observer, self.points, self.rng = dynamics, observer, points, rng
        self.count, self.done, self.has_warned = points.shape[-1], 0, False
        self.logs = np.full(self.count, -math.log(self.count))
        self.ancestors, self.generation = np.arange(self.count), 0

    def copy(self) -> ParticleSolver:
        twin = copy.copy(self)
        twin.rng = copy.deepcopy(self.rng)
        return twin

    def _resample(self, points: Floats, masses: Floats) -> None:
        """Also count recent ancestors: data that pull steadily leave few of those, while every step looks healthy."""
        shares = np.bincount(self.ancestors, masses)
        if shares @ shares * min(FEWEST_ANCESTORS, self.count / 200) > 1 and not self.has_warned:
            self.has_warned = True
            message = f"By step {self.done:,}, the particles came from about {1 / (shares @ shares):.0f} recent ones"
            warnings.warn(f"{message}, so the result is unsure. Use more, or method='grid'.", ConvergenceWarning, 2)
        chosen, self.generation = systematic(masses, self.rng), self.generation + 1
        self.ancestors = self.ancestors[chosen] if self.generation % GENERATIONS else np.arange(self.count)
        self.points, self.logs = points[..., chosen], np.full(self.count, -math.log(self.count))

    def run(self, steps: Steps) -> Iterator[Cloud]:
        for terms, constant in zip(steps.terms, steps.constants, strict=True):
            points = self.dynamics.move(self.points, steps.width, self.rng)
            features, undefined = self.observer.features(points)
            logs = self.logs + terms @ features
            best = logs.max()
            require_possible(best, self.done)
            masses = np.exp(logs - best)
            score = best + math.log(masses.sum())
            masses /= masses.sum()
            self.observer.require_defined(points, undefined, masses)
            if masses @ masses > 2 / self.count:
                self._resample(points, masses)
            else:
                self.points, self.logs = points, logs - score
            self.done += 1
            yield Cloud(
                self.done - 1, points, masses[None], np.array([score + constant]), partial(_kernel_density, points)
            )
