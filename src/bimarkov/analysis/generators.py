"""Searching among valid generators for one whose exponential is near a given matrix."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.models.matrices import for_rates, hollow, with_diagonal

Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]
"""A function of a transition matrix, and its gradient."""


def exponential(Q: Floats) -> Floats:
    from scipy.linalg import expm

    return np.asarray(expm(Q))


def clipped(logarithm: Floats) -> Floats:
    """The generator that has these rates, but zero for those that are negative."""
    return with_diagonal(np.maximum(logarithm, 0.0))


def loss_for_rates(loss: Loss, rates: Floats) -> tuple[float, Floats]:
    """The loss at `exp(Q)`, and its gradient for the rates off the diagonal of Q."""
    from scipy.linalg import expm_frechet

    Q = with_diagonal(rates)
    value, slope = loss(exponential(Q))
    gradient = np.asarray(expm_frechet(Q.T, slope, compute_expm=False), np.float64)
    return value, hollow(for_rates(gradient))


def _descend(loss: Loss, Q: Floats, unit: Floats | float, iterations: int) -> Floats:
    """Lower the loss from Q, in steps that are at first about `unit` long."""
    from scipy.optimize import Bounds, minimize

    start = hollow(Q)

    def objective(x: Floats) -> tuple[float, Floats]:
        value, gradient = loss_for_rates(loss, start + unit * x.reshape(Q.shape))
        return value, (unit * gradient).ravel()

    options = {"maxiter": iterations, "ftol": 1e-10, "gtol": 0.0}
    bounds = Bounds(-(start / unit).ravel(), np.inf)
    found = minimize(objective, np.zeros(Q.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options)  # type: ignore[call-overload]
    return clipped(start + unit * found.x.reshape(Q.shape))


def distance(P: Floats, Q: Floats) -> float:
    """The sum of `|P - exp(Q)|`."""
    return float(np.abs(P - exponential(Q)).sum())


def nearest(P: Floats, Q: Floats) -> Floats:
    """The generator at the least `distance` from P that can be reached downhill from Q."""
    for softness in (1.0, 1e-1, 1e-2, 1e-3):  # the absolute value, with its corner rounded less and less
        now = distance(P, Q)
        corner = max(softness * now / P.size, 1e-16)

        def loss(found: Floats, corner: float = corner) -> tuple[float, Floats]:
            sizes = np.hypot(found - P, corner)
            return float(sizes.sum() / corner), (found - P) / sizes / corner

        trial = _descend(loss, Q, corner, 100)
        Q = trial if distance(P, trial) < now else Q
    return Q


def within(P: Floats, slack: Floats, Q: Floats) -> Floats | None:
    """A generator near Q whose exponential differs from P by no more than the slack in any entry, if there is one."""

    def loss(found: Floats) -> tuple[float, Floats]:
        misses = (found - P) / slack
        excess = misses - np.clip(misses, -0.999, 0.999)
        return float((excess**2).sum() * 1e6), 2e6 * excess / slack

    if np.any(np.abs(exponential(Q) - P) > slack):
        Q = _descend(loss, Q, slack, 500)
    return Q if np.all(np.abs(exponential(Q) - P) <= slack) else None
