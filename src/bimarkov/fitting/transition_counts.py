"""The generator of greatest likelihood for a chain that was looked at only now and then."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bimarkov.analysis.embedding import positive_step
from bimarkov.analysis.generators import exponential, loss_for_rates
from bimarkov.analysis.logarithms import Logarithms
from bimarkov.arrays import Flags, Floats
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.matrices import hollow, with_diagonal

MOST_ITERATIONS, MOST_BRANCHES = 3000, 4
TIE = 1e-6  # log-likelihoods this close are equal


@dataclass(frozen=True)
class GeneratorFit:
    """A generator, the log-likelihood of the counts under it, and whether and why the search stopped."""

    generator: Floats
    log_likelihood: float
    converged: bool
    reason: str


def fit_generator(counts: Any, dt: Any = 1.0, allowed: Any = None) -> GeneratorFit:
    """Fit a generator to `counts[i, j]`, the times that a chain was seen in state i and then `dt` later in j.

    Rates are held at zero wherever `allowed` is zero, and out of every state that was never seen to be left.
    """
    counts = checks.non_negative(checks.square(counts, "counts"), "counts", "A count")
    dt = positive_step(dt)
    if not counts.any():
        raise InputError("All the counts are zero, so there is nothing to fit. Give at least one transition.")
    free = _free_rates(counts, allowed)
    climbs = [_climb(counts, start * free) for start in _starts(counts)]
    best = max(height for height, _, _ in climbs)
    height, rates, converged = next(climb for climb in climbs if climb[0] > best - TIE)
    reason = "converged" if converged else f"reached {MOST_ITERATIONS} iterations before converging"
    # Where the likelihood rises for ever, the search ends once a mode dies out long before the next look.
    if np.linalg.eigvals(with_diagonal(rates)).real.min() < np.log(0.01 / counts.sum() ** 0.5):
        converged, reason = False, "the chain forgets within a step, so its fastest rates cannot be told: shorten dt"
    return GeneratorFit(with_diagonal(rates) / dt, height, converged, reason)


def _free_rates(counts: Floats, allowed: Any) -> Flags:
    wanted = np.ones(counts.shape) if allowed is None else checks.numbers(allowed, "allowed", counts.shape)
    # With a structure, a state that was never seen to be left may still be the way between others.
    free = hollow(wanted) != 0
    if allowed is None:
        free &= hollow(counts).sum(axis=1, keepdims=True) > 0
    possible = (counts == 0) | (checks.reachable(free * 1.0) > 0)
    checks.require(counts, possible, "counts", "No allowed rates lead from the one state to the other. Allow some.")
    return free


def _starts(counts: Floats) -> list[Floats]:
    """Rates for a step of 1: the shares that moved, and the logarithms of those shares that are most nearly valid."""
    totals = counts.sum(axis=1, keepdims=True)
    P = np.where(totals > 0, counts / np.maximum(totals, 1e-300), np.eye(len(counts)))
    starts = [P]
    if np.abs(np.linalg.eigvals(P)).min() > 1e-6:
        logarithms = Logarithms(P, 0.0)
        starts += sorted(map(logarithms.branch, logarithms.turns[:200]), key=lambda Q: -hollow(Q).min())[:MOST_BRANCHES]
    return [hollow(np.maximum(start, 0.0) + 0.1 / np.maximum(totals, 1)) for start in starts]


def _loss(counts: Floats, P: Floats) -> tuple[float, Floats]:
    P = np.maximum(P, 1e-100)
    return -float((counts * np.log(P)).sum()), -counts / P


def _climb(counts: Floats, rates: Floats) -> tuple[float, Floats, bool]:
    """The coordinates are the square roots of the expected numbers of moves, in which the curvature is nearly even."""
    from scipy.optimize import minimize

    exposure = np.maximum(counts.sum(axis=1, keepdims=True), counts.sum() / counts.size)

    def objective(roots: Floats) -> tuple[float, Floats]:
        roots = roots.reshape(counts.shape)
        value, gradient = loss_for_rates(partial(_loss, counts), roots**2 / exposure)
        return value, (2 * roots * gradient / exposure).ravel()

    options = {"maxiter": MOST_ITERATIONS, "ftol": 1e-15, "gtol": 1e-7}
    found = minimize(objective, np.sqrt(rates * exposure).ravel(), jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    moves = found.x.reshape(counts.shape) ** 2
    rates = np.where(moves > 1e-9 * counts[counts > 0].min(), moves, 0.0) / exposure
    return -_loss(counts, exponential(with_diagonal(rates)))[0], rates, found.nit < MOST_ITERATIONS
