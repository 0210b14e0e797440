"""The observed information at a fit, and the standard error that it gives to any function of the parameters."""

from collections.abc import Callable

import numpy as np

from bimarkov.arrays import Flags, Floats
from bimarkov.fitting.constrained.chart import Chart
from bimarkov.fitting.constrained.equations import Region
from bimarkov.fitting.constrained.space import Space
from bimarkov.fitting.uncertainty.identifiability import flat_directions
from bimarkov.fitting.uncertainty.nudges import Nudges

ESTIMATED, FIXED, BOUNDARY, UNIDENTIFIED = "estimated", "fixed", "boundary", "unidentified"
NOTICEABLE = 0.1  # in log-likelihood: so much is lost by a value that is half a standard error from its best
AT_BOUND = 0.01  # in units: a rate that is expected to have been used this often
STEP = 1e-6  # relative to a parameter's scale
WEAK = 1e-5  # the least share of the complete data's information that differences of gradients can measure
ALONG_FLAT = 1e-5  # the share of a gradient that may lie along flat directions through rounding


class Information:
    """The curvature of the log-likelihood, from one gradient sweep at the fit and one for each parameter.

    Everything is in the chart's independent parameters, each measured in its unit. Those on a bound are held there.
    """

    def __init__(self, space: Space, region: Region, values: Floats) -> None:
        space.require_small("standard errors")
        self.space, self.spot = space, space.evaluate(values)
        self.chart = chart = Chart(region, values, self.spot.units)
        gradient, self.units = chart.reduce(values, self.spot.gradient, self.spot.units)
        own = values[chart.independent]
        room, inward = chart.own.room(own) / self.units, chart.own.inward(own)
        self.nudges = Nudges(chart, np.minimum(self.units, chart.own.high - chart.own.low))
        self._nudged = np.minimum(1.0, (chart.own.high - chart.own.low) / self.units)
        self.flat = np.linalg.qr(flat_directions(space, chart, self.nudges) * self._nudged[:, None])[0]
        self.held: Flags = room < AT_BOUND
        scales = np.minimum(np.maximum(room, 1.0), np.sqrt(sum(each.observations for each in space.encodings)))
        curvature = self._curvature(gradient, STEP * inward * scales * self.units)
        # A fit may stop just short of a bound. In square roots, the slope towards it then shows as curvature.
        pins = np.maximum(-inward * gradient * self.units, 0.0) / (2 * np.maximum(room, AT_BOUND))
        self._invert(curvature + np.diag(pins))
        self.held |= pins * (self._sound**2).sum(axis=1) > 1 / 3
        self._invert(curvature)
        self.shortfall = float((((gradient * self.units) @ self._sound) ** 2).sum() / 2)
        """How much higher the log-likelihood is likely to go."""

    def _curvature(self, gradient: Floats, steps: Floats) -> Floats:
        chart, own = self.chart, self.chart.values[self.chart.independent]
        matrix = np.zeros((len(own), len(own)))
        for k in np.flatnonzero(~self.held):
            moved = own.copy()
            moved[k] += np.copysign(max(abs(steps[k]), abs(np.spacing(own[k]))), steps[k])
            spot = self.space.evaluate(chart.at(moved))
            matrix[k] = (gradient - chart.reduce(spot.values, spot.gradient, spot.units)[0]) / (moved[k] - own[k])
        return np.asarray((matrix + matrix.T) / 2 * np.outer(self.units, self.units))

    def _invert(self, curvature: Floats) -> None:
        """Factors of the covariance, across the flat directions, for the sound curvatures and for the weak ones."""
        from scipy.linalg import null_space

        inside = np.flatnonzero(~self.held)
        _, sizes, turns = np.linalg.svd(self.flat[self.held])
        flat = self.flat[inside] @ turns[np.count_nonzero(sizes > ALONG_FLAT) :].T
        across = np.eye(len(curvature))[:, inside]
        across = across @ null_space(flat.T) if flat.size else across
        strengths, directions = np.linalg.eigh(across.T @ curvature @ across)
        factors = across @ directions / np.sqrt(np.maximum(strengths, WEAK))
        self._sound, self._weak = factors[:, strengths > WEAK], factors[:, strengths <= WEAK]

    def errors(self, function: Callable[[Floats], Floats]) -> tuple[Floats, list[str]]:
        """By the delta method, the standard error of each entry of a vector, and why any has none."""
        slopes, bends = self.nudges.derivatives(function)
        slopes, bend = slopes / self._nudged, np.linalg.norm(bends[:, ~self.held], axis=1)
        size, inside, flat, sound, weak = (
            np.linalg.norm(part, axis=1)
            for part in (slopes, slopes[:, ~self.held], slopes @ self.flat, slopes @ self._sound, slopes @ self._weak)
        )
        unknown = (flat > ALONG_FLAT * size) | (weak > sound) | ~np.isfinite(size)
        # A quantity at its own extreme, as the spread of an Erlang law is, has no slope to carry the error.
        cases = [size + bend == 0, (inside <= 1e-3 * size) | (size < 0.1 * bend), unknown]
        status = np.select(cases, [FIXED, BOUNDARY, UNIDENTIFIED], ESTIMATED)
        return np.select(cases, [0.0, np.nan, np.nan], np.hypot(sound, weak)), status.tolist()
