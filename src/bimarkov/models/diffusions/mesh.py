"""A Markov chain on a grid that stands in for the diffusion, and its forward and backward recursions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine import banded
from bimarkov.errors import InputError
from bimarkov.models.diffusions.clouds import Cloud, require_possible
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.lattice import short_move
from bimarkov.models.diffusions.observations import Observer, Steps
from bimarkov.models.diffusions.terrain import Terrain

MOST_NODES, MOST_ENTRIES = 2**15, 2**22
MOST_FORECAST_WORK = 2**33  # entries of the band times its power
BLOCK = 2**16  # masses in a cloud
LEAK = 1e-150


class GridTooLargeError(InputError):
    """The grid would pass its limits."""

    def __init__(self, need: str) -> None:
        super().__init__(f"The grid would need {need}. Raise tolerance, or use method='galerkin' or 'particle'.")


class Layout(NamedTuple):
    """The ends and the spacing of a grid in the terrain's distance, and the least probability of a move on it."""

    low: float
    high: float
    spacing: float
    least: float = 1e-18

    def nodes(self, terrain: Terrain) -> Floats:
        """Ascending states. Home is among them, so that a known start is exact; every other one makes a grid too."""
        count = (self.high - self.low) / self.spacing
        if not count <= MOST_NODES:
            raise GridTooLargeError(f"{count:,.0f} nodes, and the limit is {MOST_NODES:,}")
        sides = []
        for end, wall in zip((-self.low, self.high), np.abs(terrain.distance(np.array(terrain.walls))), strict=True):
            cells = 2 * math.ceil(min(max(end, self.spacing), wall) / (2 * self.spacing))
            sides.append(np.linspace(0, min(cells * self.spacing, wall), cells + 1))
        nodes = terrain.state(np.concatenate([-sides[0][:0:-1], sides[1]]))
        if not np.all(np.diff(nodes) > 0):
            raise GridTooLargeError("nodes closer together than floating point allows")
        return nodes


class _Advance(NamedTuple):
    """For each step: the vector after it and before its observation, the log of its scale, and the most that can be."""

    after: Floats
    before: Floats
    scores: Floats
    best: Floats


class Mesh:
    """The chain on a layout's nodes, with what each node predicts of the data."""

    def __init__(
        self, nodes: Floats, layout: Layout, dynamics: Dynamics, observer: Observer, leak: float = LEAK
    ) -> None:
        self.nodes, self.layout, self.dynamics, self.leak = nodes, layout, dynamics, leak
        self.features, self.undefined = observer.features(nodes)
        self.cells = np.diff(np.concatenate([nodes[:1], (nodes[1:] + nodes[:-1]) / 2, nodes[-1:]]))
        self.block = max(16, BLOCK // len(nodes))
        self._bands: dict[float, tuple[Floats, int]] = {}

    def density(self, masses: Floats, states: Floats) -> Floats:
        return np.interp(states, self.nodes, masses / self.cells, 0.0, 0.0)

    def _band(self, steps: Steps) -> tuple[Floats, int]:
        if steps.width not in self._bands:
            move = short_move(self.nodes, self.layout.spacing, self.dynamics, steps.width)
            latest = dict(list(self._bands.items())[-1:])
            self._bands = latest | {steps.width: banded.squared(*move, self.layout.least, MOST_ENTRIES)}
        band, power = self._bands[steps.width]
        if power > 1 and band.size * power > (MOST_FORECAST_WORK if steps.is_forecast else MOST_ENTRIES):
            raise GridTooLargeError(f"more than {MOST_ENTRIES:,} moves among {len(self.nodes):,} nodes")
        return band, power

    def _advance(self, band: Floats, power: int, vector: Floats, terms: Floats) -> _Advance:
        rows = terms @ self.features
        best = rows.max(axis=1)
        rows -= best[:, None]
        moved, sums = np.empty_like(rows), np.empty(len(rows))
        with np.errstate(under="ignore"):
            banded.advance(band, power, self.leak, np.maximum(vector, self.leak), np.exp(rows, rows), moved, sums)
        return _Advance(rows, moved, np.log(sums) + best, best)

    def forward(self, vector: Floats, steps: Steps, first: int) -> tuple[Cloud, Floats]:
        """The filter through at most a block of steps, and how far each score is below the best of any node."""
        found = self._advance(*self._band(steps), vector, steps.terms)
        require_possible(found.best, first)
        cloud = Cloud(first, self.nodes, found.after, found.scores + steps.constants, self.density)
        return cloud, found.best - found.scores

    def filter(self, vector: Floats, steps: Steps) -> Iterator[Cloud]:
        """The filter through any number of steps."""
        for first in range(0, len(steps), self.block):
            cloud, _ = self.forward(vector, steps[first : first + self.block], first)
            vector = cloud.masses[-1]
            yield cloud

    def smooth(self, vector: Floats, steps: Steps) -> Iterator[Cloud]:
        """The smoother, from the last block to the first. Only the vectors between blocks are kept."""
        starts = [vector, *(cloud.masses[-1].copy() for cloud in self.filter(vector, steps))]
        band, power = self._band(steps)
        band, beta = banded.transposed(band), np.ones(len(self.nodes))
        for number in reversed(range(len(starts) - 1)):
            part = steps[number * self.block : (number + 1) * self.block]
            cloud, _ = self.forward(starts[number], part, number * self.block)
            backward = self._advance(band, power, beta, part.terms[::-1])
            beta, masses = backward.after[-1], cloud.masses * backward.before[::-1]
            yield Cloud(cloud.first, self.nodes, masses / masses.sum(axis=1)[:, None], cloud.scores, self.density)
