"""The stochastic differential equation (10.1), and steps along its paths."""

import math
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.diffusions.functions import StateFunction

STRIDE = 0.05  # the longest step along a path, in relaxation times
MOST_PIECES, MOST_HALVINGS = 10**7, 16


def _squares(values: Any) -> float:
    """The sum of squares."""
    return values * values if isinstance(values, float) else float(np.vdot(values, values))


class Dynamics:
    """Drift and volatility between two walls, which reflect and may be infinite.

    States are an array whose last axis counts them, or for speed a single float.
    """

    def __init__(
        self, drift: StateFunction, volatility: StateFunction, walls: tuple[float, float], sample: Floats, dt: float
    ) -> None:
        self.drift, self.volatility, self.walls = drift, volatility, walls
        state, moves, spreads = sample.shape[:-1], drift(sample), volatility(sample)
        if moves.shape[:-1] not in ((), state):
            raise InputError(f"drift gives the shape {moves.shape[:-1]}, but the state has {state}. Check initial.")
        if spreads.shape[:-1][:1] not in ((), state) or spreads.ndim > 3:
            raise InputError(
                f"volatility gives the shape {spreads.shape[:-1]}, but the state has {state}. "
                "Return a number, or for a vector state a number or a row for each component."
            )
        self._require_defined(sample)
        self._is_matrix = spreads.ndim == 3
        self._noises = spreads.shape[1:2] if self._is_matrix else state
        self.pace = self._pace(sample, moves, spreads, dt)
        """About how many times the coefficients change in a unit of time."""

    def _require_defined(self, states: Any) -> None:
        states = np.atleast_1d(states)
        for function in (self.drift, self.volatility):
            for *_, k in np.argwhere(~np.isfinite(function(states)))[:1]:
                raise InputError(f"{function.name} is not finite at {states[..., k]}. Define it there, or give bounds.")

    def _pace(self, sample: Floats, moves: Floats, spreads: Floats, dt: float) -> float:
        """The steepest slope of the drift plus the squared one of the volatility, at a typical state."""
        rows, paces = np.atleast_2d(sample), []
        for axis, row in enumerate(rows):
            # Over at least a step's drift, since a square root is infinitely steep at a start of 0.
            nudge = 1e-3 * row.std() + 1e-7 * np.abs(row).max() + dt * np.abs(moves).min() or 1e-7
            nudged = rows.copy()
            nudged[axis] += nudge
            nudged = self.inside(nudged.reshape(sample.shape))
            bend = np.abs(self.drift(nudged) - moves) / nudge
            swell = ((self.volatility(nudged) - spreads) / nudge) ** 2
            paces.append(sum(np.nan_to_num(each).reshape(-1, len(row)).max(axis=0) for each in (bend, swell)))
        return float(np.quantile(np.max(paces, axis=0), 0.75))

    def inside(self, states: Any) -> Any:
        """The states, reflected at the walls."""
        low, high = self.walls
        if low > -math.inf and high < math.inf:
            return high - abs((states - low) % (2 * (high - low)) - (high - low))
        if low > -math.inf:
            return low + abs(states - low)
        return high - abs(high - states) if high < math.inf else states

    def move(self, states: Any, time: float, rng: np.random.Generator) -> Any:
        """Where the states are after some time."""
        pieces = max(1, math.ceil(time * self.pace / STRIDE))
        if pieces > MOST_PIECES:
            raise InputError(f"A time of {time:g} is {time * self.pace:.3g} relaxation times. Give a shorter one.")
        shape = None if isinstance(states, float) else (*self._noises, states.shape[-1])
        for _ in range(pieces):
            states = self._step(states, time / pieces, math.sqrt(time / pieces) * rng.standard_normal(shape), rng, 0)
        return states

    def _step(self, states: Any, time: float, noise: Any, rng: np.random.Generator, depth: int) -> Any:
        """Heun's rule for the drift and Euler's for the noise. Where the drift is steep, the step is halved."""
        drift, spread = self.drift(states), self.volatility(states)
        change = drift * time + (np.einsum("ijk,jk->ik", spread, noise) if self._is_matrix else spread * noise)
        correction = (self.drift(self.inside(states + change)) - drift) * (time / 2)
        if _squares(correction) <= STRIDE**2 * _squares(change) < math.inf:
            return self.inside(states + change + correction)
        if depth == MOST_HALVINGS:
            self._require_defined(states)
            if not _squares(correction) < math.inf:
                raise InputError("A path ran off to where the drift is not finite. Check its sign, or give bounds.")
            return self.inside(states + change)  # the drift jumps here
        first = noise / 2 + math.sqrt(time) / 2 * rng.standard_normal(np.shape(noise) or None)  # a Brownian bridge
        return self._step(self._step(states, time / 2, first, rng, depth + 1), time / 2, noise - first, rng, depth + 1)
