"""Climbing within a region, on the gradient alone: the generalised reduced gradient method."""

from contextlib import suppress

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.chart import Chart
from bimarkov.fitting.constrained.coordinates import Scored, Unbounded, Whitened
from bimarkov.fitting.constrained.equations import Region
from bimarkov.fitting.constrained.parametric import Named
from bimarkov.fitting.constrained.space import Space, Spot
from bimarkov.fitting.em import VANISHING

HALVINGS = 30
NEGLIGIBLE = 1e-10  # for each observation: a step that promised less and failed was lost in rounding
FURTHEST_IN, FURTHEST_OUT = 0.99, 10.0  # in one step, as multiples of the distance from the bound


class ConstrainedProblem:
    """The likelihood within a region, from values that lie in it."""

    def __init__(self, space: Space, region: Region, start: Floats) -> None:
        self.space, self.region, self.start = space, region, start
        self.observations = sum(encoding.observations for encoding in space.encodings)

    def first(self) -> Spot:
        return self.space.evaluate(self.start)

    def sure_step(self, spot: Spot) -> Spot:
        """A step about as long as EM's would be, halved until the likelihood rises."""
        chart = Chart(self.region, spot.values, spot.units)
        gradient, units = chart.reduce(spot.values, spot.gradient, spot.units)
        own, (low, high, _) = spot.values[chart.independent], chart.own
        furthest = FURTHEST_OUT * np.maximum(chart.own.room(own), units)
        step = np.clip(gradient * units**2, -furthest, furthest)
        step = np.clip(step, np.minimum(FURTHEST_IN * (low - own) + VANISHING, 0.0), FURTHEST_IN * (high - own))
        for length in 0.5 ** np.arange(HALVINGS):
            promised = length * step @ gradient
            if not promised > max(1e-15 * abs(spot.log_likelihood), NEGLIGIBLE * self.observations * (length < 1)):
                break
            found = self.attempt(chart, own + length * step)
            if found and found.log_likelihood - spot.log_likelihood > 0.1 * promised:
                return found
        return spot

    last_step = sure_step

    def attempt(self, chart: Chart, independent: Floats) -> Spot | None:
        """The spot with these independent values, or None if it lies outside the region or has no likelihood."""
        try:
            with np.errstate(all="ignore"):
                values = chart.at(independent)
                if not np.all((self.region.room(values) >= -1e-12 * np.abs(values)) & (np.abs(values) < 1e200)):
                    return None
                spot = self.space.evaluate(np.clip(values, self.region.low, self.region.high))
        except (InputError, OverflowError):
            return None
        return spot if np.isfinite(spot.gradient).all() else None

    def coordinates(self, spot: Spot) -> Unbounded | Whitened:
        """Whitening does not repay its sweeps on a model's own entries, most of which the data leave open."""
        plain = Unbounded(Chart(self.region, spot.values, spot.units), self.attempt)
        if isinstance(self.space, Named) and all(isinstance(encoding, Scored) for encoding in self.space.encodings):
            with suppress(InputError, np.linalg.LinAlgError), np.errstate(all="ignore"):
                return Whitened(plain, self.space, spot)
        return plain

    def flaw(self, spot: Spot) -> str | None:
        flaws = (encoding.flaw(model) for encoding, model in zip(self.space.encodings, spot.models, strict=True))
        return next(filter(None, flaws), None)

    def is_doubtful(self, spot: Spot) -> bool:
        return any(each.is_doubtful(model) for each, model in zip(self.space.encodings, spot.models, strict=True))
