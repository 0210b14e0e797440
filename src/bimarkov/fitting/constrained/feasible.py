"""From a guess to nearby values that lie in a region."""

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.fitting.constrained.chart import evened, pivots
from bimarkov.fitting.constrained.equations import Equation, Region, Sum, magnitudes
from bimarkov.fitting.em import VANISHING
from bimarkov.models.encoding import added_at

MET = 1e-10


class _InLogs(NamedTuple):
    """A sum of numbers that are not negative, as the logarithm of one side over the other.

    A tie is then linear in the logarithms, and cannot be met by shrinking both sides to nothing.
    """

    terms: Sum

    def _sides(self, values: Floats) -> tuple[float, float]:
        parts = np.append(self.terms.weights * values[self.terms.places], -self.terms.total)
        return max(parts[parts > 0].sum(), 1e-300), max(-parts[parts < 0].sum(), 1e-300)

    def residual(self, values: Floats) -> float:
        left, right = self._sides(values)
        return float(np.log(left) - np.log(right))

    def slope(self, values: Floats) -> Floats:
        sides = np.where(self.terms.weights > 0, *self._sides(values))
        return added_at(self.terms.places, self.terms.weights / sides, len(values))


def nearest(region: Region, guess: Floats) -> Floats | None:
    """Values in the region that are near the guess, by ratio where they are positive. None if there are none."""
    if np.any(region.low > region.high):
        return None
    movable, logged = region.low < region.high, region.low >= 0
    low = np.where(logged & movable, np.maximum(region.low, np.minimum(VANISHING, region.high / 2)), region.low)
    values = np.clip(guess, low, region.high)
    balanced: list[Equation] = [
        _InLogs(each) if isinstance(each, Sum) and logged[each.places].all() else each for each in region.equations
    ]
    region = Region(low, region.high, tuple(balanced))
    with np.errstate(all="ignore"):
        if not _is_met(region, values) and movable.any() and np.isfinite(region.residuals(values)).all():
            values = _least_squares(region, values)
        return values if _is_met(region, values) else None


def _is_met(region: Region, values: Floats) -> bool:
    return bool(np.all(np.abs(region.residuals(values)) < MET))


def _least_squares(region: Region, guess: Floats) -> Floats:
    """Gauss-Newton steps of least length, in which a value that has met a bound stays there while pressed on it."""
    logged, values = region.low >= 0, guess
    residuals = region.residuals(values)
    for _ in range(100):
        scales = np.where(logged, values, np.abs(guess).max(where=~logged, initial=0.0) or 1.0)
        slopes = np.nan_to_num(region.slopes(values) * scales)
        downhill = -residuals @ slopes
        free = np.where(downhill > 0, values < region.high, values > region.low)
        step = np.linalg.lstsq(slopes * free, -residuals, rcond=1e-12)[0]
        for length in min(1.0, 20 / max(np.abs(step[logged]).max(initial=0.0), 1.0)) * 0.5 ** np.arange(30):
            moved = np.where(logged, values * np.exp(length * step), values + length * step * scales)
            moved = np.clip(moved, region.low, region.high)
            after = region.residuals(moved)
            if after @ after < residuals @ residuals:
                break
        else:
            break
        values, residuals = moved, after
    return values


def without_repeats(region: Region, values: Floats) -> Region:
    """The region without those equations that the others imply, judged at values that satisfy them all."""
    slopes = (region.slopes(values) * magnitudes(values))[:, region.low < region.high]
    kept = np.sort(pivots(evened(slopes).T, 1e-11))
    return region._replace(equations=tuple(region.equations[k] for k in kept))


def revived(region: Region, values: Floats, units: Floats) -> Floats:
    """The values, with those on a bound moved a little inside, from where a fit can take them either way."""
    margin = np.minimum(0.1 * units, (region.high - region.low) / 4)
    inside = nearest(region, np.clip(values, region.low + margin, region.high - margin))
    return values if inside is None else inside
