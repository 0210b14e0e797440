"""Near a point of a region, some parameters are independent, and the equations give the others."""

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.equations import Region, magnitudes

NEWTON_STEPS = 12
SOLVED, NEARLY_SOLVED = 1e-15, 1e-10


def evened(matrix: Floats) -> Floats:
    """Each row over its largest entry."""
    return matrix / magnitudes(np.abs(matrix).max(axis=1, keepdims=True, initial=0.0))


def pivots(matrix: Floats, tolerance: float = 0.0) -> Integers:
    """Columns that span the others, the weightiest first. Each row counts alike."""
    from scipy.linalg import qr

    if not matrix.size:
        return np.empty(0, np.int64)
    triangle, order = qr(evened(matrix), mode="r", pivoting=True)
    return np.asarray(order[: np.count_nonzero(np.abs(triangle.diagonal()) > tolerance)], np.int64)


class Chart:
    """Coordinates on a region. The dependent parameters are those that have the most room to follow the others."""

    def __init__(self, region: Region, values: Floats, units: Floats) -> None:
        self.region, self.values = region, values
        movable = np.flatnonzero(region.low < region.high)
        slopes = region.slopes(values)
        freedom = np.clip(region.room(values), 1e-9 * np.minimum(np.abs(values) + 1e-290, units), 3 * units)
        self.dependent = movable[pivots((slopes * freedom)[:, movable])]
        self.independent = np.setdiff1d(movable, self.dependent)
        self._straight = self._following(slopes)
        self.own = Region(region.low[self.independent], region.high[self.independent])
        """The bounds of the independent parameters."""

    def _solve(self, slopes: Floats, right: Floats) -> Floats:
        try:
            return np.linalg.solve(slopes[:, self.dependent], right).astype(np.float64)
        except np.linalg.LinAlgError:
            raise InputError("The constraints leave no way to move from these values. Try another start.") from None

    def _following(self, slopes: Floats) -> Floats:
        """How each dependent parameter moves with each independent one."""
        return -self._solve(slopes, slopes[:, self.independent])

    def at(self, independent: Floats) -> Floats:
        """All the parameters. Raises InputError if the equations cannot be solved. Bounds are not checked."""
        values = self.values.copy()
        values[self.dependent] += self._straight @ (independent - values[self.independent])
        values[self.independent] = independent
        if not len(self.dependent):
            return values
        with np.errstate(all="ignore"):
            worst = np.inf
            for _ in range(NEWTON_STEPS):
                # A product of positive numbers may be solvable where its tangent has left them.
                lost = self.dependent[(values[self.dependent] <= 0) & (self.region.low[self.dependent] >= 0)]
                residuals = self.region.residuals(values)
                if not np.isfinite(residuals).all():
                    values[lost] = 1e-3 * self.values[lost]
                    residuals = self.region.residuals(values)
                before, worst = worst, np.abs(residuals).max()
                if worst < SOLVED or NEARLY_SOLVED > worst > before / 2:
                    return values
                if not np.isfinite(worst):
                    break
                now, step = values[self.dependent], -self._solve(self.region.slopes(values), residuals)
                is_positive = (self.region.low[self.dependent] >= 0) & (now > 0)  # a product is linear in logarithms
                values[self.dependent] = np.where(is_positive, now * np.exp(np.minimum(step / now, 50.0)), now + step)
        raise InputError("The constraints cannot be met at these values. Try another start.")

    def reduce(self, values: Floats, gradient: Floats, units: Floats) -> tuple[Floats, Floats]:
        """The gradient and the units of the independent parameters, as the others follow them."""
        following = self._following(self.region.slopes(values))
        precision = units[self.independent] ** -2.0 + units[self.dependent] ** -2.0 @ following**2
        return gradient[self.independent] + gradient[self.dependent] @ following, precision**-0.5
