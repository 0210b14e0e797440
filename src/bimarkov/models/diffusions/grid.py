"""The grid solver, which chooses its own domain and resolution.

A twin runs beside it on every other node, short of the ends. Where the two disagree, or mass nears an end, the grid
is refined or widened, and the recent past is run again on it. Those decisions depend on the past alone, so it does
not matter how a record is cut into chunks.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from bimarkov.arrays import Flags, Floats
from bimarkov.errors import InputError
from bimarkov.models.diffusions.clouds import Cloud
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.laws import Law
from bimarkov.models.diffusions.mesh import LEAK, GridTooLargeError, Layout, Mesh
from bimarkov.models.diffusions.observations import Observer, Steps, extended
from bimarkov.models.diffusions.terrain import Terrain

TOLERANCE = 0.003
MARGIN, EDGE_MASS = 0.04, 1e-8  # the share of the nodes at each end that must stay empty, and how empty
MEMORY = 2**13  # at least this many steps are run again on a new grid
TWIN_LEAK = LEAK * 1e20  # the twin leaks more and drops more moves, so it disagrees where either matters
NODES_PER_DEVIATION = 8


class OutgrownError(InputError):
    """At some step of a record, no grid within the limits is good enough."""


def first_layout(law: Law, terrain: Terrain, reach: float) -> Layout:
    """A grid that holds a law, and at least a standard deviation of `reach`."""
    distances = terrain.distance(law.points)
    scale = max(math.sqrt(law.masses @ (distances - law.masses @ distances) ** 2), reach)
    low, high = terrain.distance(law.quantile([1e-12, 1 - 1e-12]))
    return Layout(min(low - 2 * scale, -7 * reach), max(high + 2 * scale, 7 * reach), scale / NODES_PER_DEVIATION)


class GridSolver:
    """Zakai's equation on a grid. With no tolerance, the spacing is kept.

    Attributes:
        layout: The present grid's.
        hull: A layout as wide and as fine as any so far.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        observer: Observer,
        terrain: Terrain,
        law: Law,
        layout: Layout,
        tolerance: float | None,
    ) -> None:
        self.dynamics, self.observer, self.terrain, self.tolerance = dynamics, observer, terrain, tolerance
        self.done, self.hull = 0, layout
        self._refined_at = -MEMORY
        self._origin = law  # the law before the steps in `_older`
        self._older: list[Steps] = []
        self._newer: list[Steps] = []
        self._mark: tuple[Mesh, Floats] | None = None  # the law between those and `_newer`
        self._lay_out(layout)

    def copy(self) -> GridSolver:
        return copy.copy(self)

    def _lay_out(self, layout: Layout) -> None:
        nodes = layout.nodes(self.terrain)
        self._meshes = [Mesh(nodes, layout, self.dynamics, self.observer)]
        is_open = nodes[[0, -1]] != self.terrain.points[[0, -1]]  # a wall may hold any mass
        low, high = is_open * 2 * math.ceil(MARGIN * len(nodes) / 2)
        self._margins = np.column_stack([np.arange(len(nodes)) < low, np.arange(len(nodes))[::-1] < high]) * 1.0
        if self.tolerance:
            coarse = layout._replace(spacing=2 * layout.spacing, least=layout.least**0.8)
            self._meshes.append(
                Mesh(nodes[low : len(nodes) - high : 2].copy(), coarse, self.dynamics, self.observer, TWIN_LEAK)
            )
        self._vectors = [self._origin.on(mesh.nodes) for mesh in self._meshes]
        for steps in self._older + self._newer:
            for number, mesh in enumerate(self._meshes):
                for cloud in mesh.filter(self._vectors[number], steps):
                    self._vectors[number] = cloud.masses[-1]
        finest, least = min(layout.spacing, self.hull.spacing), min(layout.least, self.hull.least)
        self.layout, self.hull = layout, Layout(layout.low, layout.high, finest, least)

    def run(self, steps: Steps) -> Iterator[Cloud]:
        if steps.is_forecast and self.done:  # nothing can now revise the past
            self._origin, self._older, self._newer = _spread_out(self._meshes[0], self._vectors[0]), [], []
        while len(steps):
            mesh = self._meshes[0]
            part = steps[: min(mesh.block, MEMORY - self.done % MEMORY)]
            try:
                found = [each.forward(x, part, self.done) for each, x in zip(self._meshes, self._vectors, strict=True)]
                clouds, surprises = zip(*found, strict=True)
                faults = np.column_stack([self._at_ends(clouds[0]), self._unresolved(clouds, surprises[0])])
                good = int(np.argmax(np.append(faults.any(axis=1), True)))
                if good:
                    masses = clouds[0].masses[:good]
                    self.observer.require_defined(mesh.nodes, mesh.undefined, masses)
                    cloud = Cloud(self.done, mesh.nodes, masses, clouds[0].scores[:good], mesh.density)
                    self._accept(part[:good], [each.masses[good - 1].copy() for each in clouds])
                    yield cloud
                if good < len(part):
                    ends = faults[good, :2] if faults[good, :2].any() else self._was_at_ends(part[good : good + 1])
                    self._lay_out(self._improved(ends, clouds[0].masses[good], steps))
            except GridTooLargeError as error:
                hint = "If the data there are wild, mark them as missing with NaN."
                raise OutgrownError(f"Step {self.done:,}: {error} {hint}") from None
            steps = steps[good:]

    def _at_ends(self, cloud: Cloud) -> Flags:
        """For each step, whether mass has reached the low end, and the high end."""
        return cloud.masses @ self._margins > EDGE_MASS

    def _was_at_ends(self, step: Steps) -> Flags:
        """The same in hindsight: data that pull hard show that the state was further out than the filter knew."""
        mesh = self._meshes[0]
        vector = self._origin.on(mesh.nodes)
        found = vector @ self._margins > EDGE_MASS
        for steps in reduce(extended, [*self._newer, step], self._older):
            for cloud in mesh.smooth(vector, steps):
                found |= self._at_ends(cloud).any(axis=0)
                if cloud.first + len(cloud.masses) == len(steps):
                    vector = cloud.masses[-1]
        return found

    def _unresolved(self, clouds: tuple[Cloud, ...], surprises: Floats) -> Flags:
        """For each step, whether the error is too large. At second order, it is a third of their difference."""
        if not self.tolerance:
            return np.zeros(len(surprises), np.bool_)
        (mean, variance), (twin_mean, twin_variance) = (cloud.moments() for cloud in clouds)
        errors = np.maximum(np.abs(mean - twin_mean), np.abs(np.sqrt(variance) - np.sqrt(twin_variance))) / 3
        score_errors = np.abs(clouds[0].scores - clouds[1].scores) / 3
        # Twins that both sit on one node agree, and know nothing.
        is_lumped = (clouds[0].masses.max(axis=1) > 0.6) & (surprises > 1)
        is_close = errors <= self.tolerance * np.sqrt(variance) + 1e-14 * np.abs(mean) + 1e-50
        return is_lumped | ~(is_close & (score_errors <= 3 * self.tolerance * (1 + surprises)))

    def _improved(self, ends: Flags, masses: Floats, steps: Steps) -> Layout:
        """A layout that is wider at the ends that were reached, or else finer."""
        low, high, spacing, least = self.layout
        if not ends.any():
            self._refined_at = self.done
            return Layout(low, high, spacing / 2, max(least * 1e-8, LEAK))
        has_spread = masses.max() < 0.1 / NODES_PER_DEVIATION and self.done >= self._refined_at + MEMORY
        will_spread = steps.is_forecast and NODES_PER_DEVIATION * spacing < math.sqrt(steps.width) / 2
        if self.tolerance and (has_spread or will_spread):
            spacing *= 2
        return Layout(low - ends[0] * (high - low) / 2, high + ends[1] * (high - low) / 2, spacing, least)

    def _accept(self, steps: Steps, vectors: list[Floats]) -> None:
        self._vectors, self.done = vectors, self.done + len(steps)
        self._newer = extended(self._newer, steps)
        if self.done % MEMORY == 0:
            if self._mark:
                self._origin = _spread_out(*self._mark)
            self._older, self._newer, self._mark = self._newer, [], (self._meshes[0], vectors[0])


def _spread_out(mesh: Mesh, masses: Floats) -> Law:
    """Masses at nodes as a law that a finer grid can take up without lumps."""
    places = np.arange(len(masses))
    finer = np.linspace(0, places[-1], 32 * places[-1] + 1)
    points = np.interp(finer, places, mesh.nodes)
    spread = np.exp(np.interp(finer, places, np.log(np.maximum(masses, LEAK))))
    return Law(points, spread / spread.sum())
