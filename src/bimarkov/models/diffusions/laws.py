"""Laws of the state, in a form that every solver can start from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.functions import StateFunction
from bimarkov.models.diffusions.terrain import FAR, Terrain, around

DEPTH = 340.0  # in log density: what lies further below the peak is left out
PIECES = 4000


@dataclass(frozen=True)
class Law:
    """A scalar law as many small masses at ascending points, or as one for a known state."""

    points: Floats
    masses: Floats

    @classmethod
    def of_density(cls, log_density: Callable[[Floats], Floats], outline: Floats) -> Law | None:
        """Tabulate a density known up to a factor, given points that show its shape. None if it has no finite total."""
        for depth in (DEPTH, 40.0, 15.0, None):  # each round adds points where the mass is
            middles = (outline[1:] + outline[:-1]) / 2
            with np.errstate(all="ignore"):
                logs = np.nan_to_num(log_density(middles), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
                logs = logs + np.log(np.diff(outline))
            if not len(logs) or not np.isfinite(logs.max()):
                return None
            logs -= logs.max()
            kept = np.flatnonzero(logs > -(depth or DEPTH))
            if depth:
                low, high = outline[max(kept[0] - 1, 0)], outline[min(kept[-1] + 2, len(logs))]
                outline = np.union1d(outline, np.linspace(low, high, PIECES))
        points, masses = middles[kept], np.exp(logs[kept]) / np.exp(logs[kept]).sum()
        return None if masses[np.abs(points) > FAR].sum() > 1e-9 else cls(points, masses)

    def weighted(self, weights: Floats) -> Law:
        """The law after Bayes' rule."""
        return Law(self.points, self.masses * weights / (self.masses @ weights))

    def quantile(self, shares: Any) -> Floats:
        return self.points[np.minimum(np.searchsorted(np.cumsum(self.masses), shares), len(self.points) - 1)]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """One draw from each of `count` equally likely strata, in random order."""
        return self.quantile((rng.permutation(count) + rng.random(count)) / count)

    def on(self, nodes: Floats) -> Floats:
        """Probabilities at ascending nodes. Each mass is shared by its two neighbours, which keeps the mean."""
        place = np.interp(self.points, nodes, np.arange(len(nodes)))
        below = np.minimum(place.astype(np.int64), len(nodes) - 2)
        above = (place - below) * self.masses
        masses: Any = np.bincount(below, self.masses - above, len(nodes)) + np.bincount(below + 1, above, len(nodes))
        if len(self.points) > 1:  # sharing adds a sixth of a cell's square to the variance, and this takes it back
            flows = (np.diff(masses[1:-1]) / 12).clip(-masses[2:-1] / 3, masses[1:-2] / 3)
            masses[1:-1] -= np.diff(flows, prepend=0, append=0)
        return masses


@dataclass(frozen=True)
class VectorLaw:
    """A known vector, or a SciPy distribution of one."""

    source: Any

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        if hasattr(self.source, "rvs"):
            return np.array(np.reshape(self.source.rvs(size=count, random_state=rng), (count, -1)).T, order="C")
        return np.repeat(self.source[:, None], count, axis=1)


def given_law(initial: Any, bounds: Floats) -> Law | VectorLaw:
    """What the user gave: a state, a SciPy distribution or a density."""
    if hasattr(initial, "rvs") and np.size(initial.rvs(random_state=0)) > 1:
        return VectorLaw(initial)
    if hasattr(initial, "logpdf"):
        centres = [initial.median(), *initial.support()] if hasattr(initial, "median") else np.ravel(initial.mean)
        law = Law.of_density(initial.logpdf, around([*centres, *bounds], *bounds))
    elif callable(initial):
        density = StateFunction(initial, "initial", {})
        law = Law.of_density(lambda points: np.log(density(points)), around([0.0, *bounds], *bounds))
    else:
        state = checks.numbers(initial, "initial").ravel()
        return VectorLaw(state) if len(state) > 1 else Law(state, np.ones(1))
    if law is None:
        raise InputError("No finite, positive mass was found under initial. Give a state or a SciPy distribution.")
    return law


def settled_law(terrain: Terrain) -> Law | None:
    """The law that the diffusion settles to, if there is one."""
    law = Law.of_density(terrain.log_stationary, terrain.points)
    is_absorbed = law is not None and law.masses[np.abs(law.points) < 1e-50].sum() > 1e-2
    return None if is_absorbed else law


def standard_law(terrain: Terrain) -> Law:
    """The standard normal law, cut off at the walls."""
    law = Law.of_density(lambda points: -(points**2) / 2, terrain.points)
    if law is None:
        raise InputError("The diffusion has no stationary law. Give the law of its first state as initial.")
    return law
