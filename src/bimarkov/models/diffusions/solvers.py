"""Choosing a solver and starting it."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.data.arrivals import Arrivals
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.clouds import Solver
from bimarkov.models.diffusions.galerkin import MOST_SIZE, GalerkinSolver
from bimarkov.models.diffusions.grid import TOLERANCE, GridSolver, first_layout
from bimarkov.models.diffusions.lattice import matching_spacing
from bimarkov.models.diffusions.mesh import MOST_NODES, Mesh
from bimarkov.models.diffusions.observations import Observed, Steps
from bimarkov.models.diffusions.particles import MOST_PARTICLES, PARTICLES, ParticleSolver
from bimarkov.models.diffusions.parts import Parts, require_short_bins

MOST_SIZES = {"grid": MOST_NODES, "galerkin": MOST_SIZE, "particle": MOST_PARTICLES}


@dataclass(frozen=True)
class Settings:
    """Which solver, and how fine."""

    method: str
    size: int | None
    tolerance: float
    rng: Any

    @classmethod
    def checked(cls, method: str | None, parts: Parts, methods: Any = MOST_SIZES, **given: Any) -> Settings:
        method = checks.choice(method or ("grid" if parts.terrain else "particle"), "method", methods)
        if method != "particle" and not parts.terrain:
            raise InputError(
                "initial makes the state a vector, which only filtering with method='particle' can follow. "
                "For a scalar state with a normal law, give initial=scipy.stats.norm(mean, deviation)."
            )
        size, tolerance, rng = given.pop("size", None), given.pop("tolerance", None), given.pop("rng", 0)
        for name in given:
            raise InputError(f"There is no setting {name!r}. Choose from size, tolerance and rng.")
        if tolerance is not None and (method != "grid" or size is not None):
            raise InputError("tolerance is for a grid that chooses its own size. Leave out one of them.")
        tolerance = TOLERANCE if tolerance is None else float(checks.numbers(tolerance, "tolerance", ()))
        if not 0 < tolerance < 1:
            raise InputError(f"tolerance is {tolerance:g}. Give a share of a standard deviation, such as {TOLERANCE}.")
        size = None if size is None else checks.whole_number(size, "size", 4, MOST_SIZES[method])
        return cls(method, size, tolerance, checks.generator(rng))


def _start_grid(parts: Parts, settings: Settings, record: Observed, width: float) -> GridSolver:
    assert parts.terrain
    law = parts.scalar_law(record)
    layout = first_layout(law, parts.terrain, 0.0 if parts.is_stationary else 5 * math.sqrt(width))
    if settings.size:
        ends = np.clip([layout.low, layout.high], *parts.terrain.distance(np.array(parts.terrain.walls)))
        layout = layout._replace(spacing=(ends[1] - ends[0]) / settings.size, least=1e-40)
    layout = layout._replace(spacing=matching_spacing(layout.spacing, width))
    tolerance = None if settings.size else settings.tolerance
    return GridSolver(parts.dynamics, parts.observer, parts.terrain, law, layout, tolerance)


def start_solver(parts: Parts, settings: Settings, record: Observed, width: float) -> Solver:
    """A solver at the start of a record whose steps have this width."""
    require_short_bins(parts, record, width)
    if settings.method == "grid":
        return _start_grid(parts, settings, record, width)
    if settings.method == "galerkin":
        return GalerkinSolver(parts.dynamics, parts.observer, parts.scalar_law(record), width, settings.size)
    rng = settings.rng.spawn(1)[0]
    points = parts.start(isinstance(record.events, Arrivals)).sample(settings.size or PARTICLES, rng)
    return ParticleSolver(parts.dynamics, parts.observer, points, rng)


def settled_mesh(parts: Parts, settings: Settings, record: Observed, steps: Steps) -> Mesh:
    """One grid that is wide and fine enough for the whole record."""
    require_short_bins(parts, record, steps.width)
    solver = _start_grid(parts, settings, record, steps.width)
    deque(solver.run(steps), 0)
    return Mesh(solver.hull.nodes(solver.terrain), solver.hull, parts.dynamics, parts.observer)
