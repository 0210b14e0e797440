"""A survey of a scalar diffusion, at every scale: where it lives, where it settles, and how fast it spreads."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from bimarkov.arrays import Flags, Floats
from bimarkov.errors import InputError
from bimarkov.models.diffusions.functions import StateFunction

OFFSETS = np.concatenate([np.geomspace(1e-60, 1e-13, 160, endpoint=False), np.geomspace(1e-13, 1e15, 1100)])
FAR = 1e13  # a law with mass beyond this is taken to have no finite total
MOST_WELLS = 8


def around(centres: Iterable[float], low: float = -math.inf, high: float = math.inf) -> Floats:
    """Ascending points between two ends, which crowd geometrically towards each centre."""
    points = np.unique([centre + np.concatenate([-OFFSETS, [0], OFFSETS]) for centre in centres if abs(centre) < 1e300])
    return points[(low <= points) & (points <= high)]


def _last_true(holds: Callable[[Floats], Flags], inside: float, outside: float) -> float:
    """The point between two at which a condition stops holding."""
    for _ in range(11):
        points = np.linspace(inside, outside, 33)
        first_false = max(1, int(np.argmin(np.append(holds(points[:-1]), False))))
        inside, outside = points[first_false - 1], points[first_false]
    return float(inside)


def _sums_from(index: int, gains: Floats) -> Floats:
    """Running sums that are 0 at an index. They run outwards, since far terms would swamp the near ones."""
    return np.concatenate([-np.cumsum(gains[:index][::-1])[::-1], [0.0], np.cumsum(gains[index:])])


class Terrain:
    """What the drift and volatility say about the state's range.

    Attributes:
        walls: The ends of the range: the user's bounds, or where the volatility dies out or a function is undefined.
        home: A point of the range: the given one, or else one to which the drift leads.
        points: Ascending points that cover the range.
    """

    def __init__(self, drift: StateFunction, volatility: StateFunction, bounds: Floats, home: float | None) -> None:
        self.drift, self.volatility = drift, volatility
        probes = around([0.0, *bounds], *bounds)
        moves, spreads = drift(probes), volatility(probes)
        for function, values in ((drift, moves), (volatility, spreads)):
            if values.ndim > 1:
                raise InputError(f"{function.name} gives a vector. For a vector state, give initial too.")
        defined = np.isfinite(moves) & np.isfinite(spreads)
        if not defined.any():
            raise InputError("drift and volatility are nowhere both finite. For a vector state, give initial too.")
        wells = self._wells(probes[defined], moves[defined])
        if home is None:
            lively = [well for well in wells if abs(volatility(well)) > 1e-30]
            usable = probes[defined & (spreads != 0)] if spreads[defined].any() else probes[defined]
            home = max(lively, key=lambda well: (well > 0, -abs(well)), default=usable[np.abs(usable - 1).argmin()])
        self.home = float(home)
        if not bounds[0] <= home <= bounds[1]:
            raise InputError(f"initial is about {home:g}, outside the bounds. Give a start within them.")
        self.walls = self._wall(probes[probes < home][::-1], bounds[0]), self._wall(probes[probes > home], bounds[1])
        self.points = around([self.home, *wells, *self.walls], *self.walls)

    def _wells(self, probes: Floats, moves: Floats) -> list[float]:
        """Points at which the drift turns from up to down."""
        probes, moves = probes[moves != 0], moves[moves != 0]
        turns = sorted(np.flatnonzero((moves[:-1] > 0) & (moves[1:] < 0)), key=lambda k: abs(probes[k]))
        return [_last_true(lambda x: self.drift(x) >= 0, probes[k], probes[k + 1]) for k in turns[:MOST_WELLS]]

    def _wall(self, outwards: Floats, bound: float) -> float:
        """The first point on the way out that the state cannot pass."""
        sign, side = np.sign(self.volatility(np.array([self.home]))[0]), math.copysign(1, bound - self.home)

        def is_open(points: Floats) -> Flags:
            moves, spreads = self.drift(points), self.volatility(points)
            return np.isfinite(moves) & np.isfinite(spreads) & ((spreads * sign > 0) | (moves * side > 0) | (not sign))

        if not len(outwards):
            return float(bound)
        closed = np.flatnonzero(~is_open(outwards))
        if not len(closed):
            return float(bound)
        wall = _last_true(is_open, outwards[closed[0] - 1] if closed[0] else self.home, outwards[closed[0]])
        return 0.0 if abs(wall) <= OFFSETS[0] and np.isfinite(self.drift(np.zeros(1))[0]) else wall

    def log_stationary(self, points: Floats) -> Floats:
        """The logarithm of `exp(∫ 2 μ / σ²) / σ²` at ascending points, by Gauss's rule with two nodes."""
        middles, halves = (points[1:] + points[:-1]) / 2, np.diff(points) / 2
        with np.errstate(all="ignore"):
            nodes = middles - halves / math.sqrt(3), middles + halves / math.sqrt(3)
            gains = halves * sum(2 * self.drift(x) / self.volatility(x) ** 2 for x in nodes)
            start = min(int(np.searchsorted(points, self.home)), len(gains))
            return _sums_from(start, gains) - np.log(self.volatility(points) ** 2)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        points = self.points
        spreads = np.abs(self.volatility((points[1:] + points[:-1]) / 2))
        gaps = np.diff(points) / (np.maximum(spreads, 1e-200) if spreads[1:-1].all() else 1.0)
        return points, _sums_from(min(int(np.searchsorted(points, self.home)), len(gaps)), gaps)

    def distance(self, states: Floats) -> Floats:
        """Lamperti's coordinate, `∫ ds / σ` from home, in which the state spreads equally fast everywhere."""
        return np.interp(states, *self._table)

    def state(self, distances: Floats) -> Floats:
        """The inverse of `distance`."""
        points, table = self._table
        return np.where(distances <= table[0], points[0], np.interp(distances, table, points))  # rounding makes ties
