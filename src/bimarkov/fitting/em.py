"""The M-step (6.3), made to raise the likelihood under a stationary start too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.base import Model
from bimarkov.models.domains import Evidence

if TYPE_CHECKING:
    from bimarkov.fitting.problem import Point, Problem

VANISHING = 1e-100  # where an unused move stops, since at zero the chain might have no stationary law
HALVINGS = 12


def em_step(problem: Problem, point: Point) -> Model:
    """The model after one step of EM. Zeros stay zero.

    A stationary start adds a term to EM's objective that has no closed maximum. Then the step takes that term's
    gradient into account, so that it rests only at the true optimum, and is shortened until the objective rises.
    """
    model, expectation = point
    free = model.free | {name: expectation.evidence[name].update for name in problem.domains}
    targets = {}
    for name, domain in problem.domains.items():
        if name in expectation.through_start:
            target = _corrected(model.free[name], expectation.evidence[name], expectation.through_start[name])
            targets[name] = domain.values(domain.coordinates(target))
    if not targets:
        return model.with_free(free)
    before = problem.encoding.start_score(expectation.start.law, expectation.first_states)
    for _ in range(HALVINGS):
        candidate = model.with_free(free | targets)
        gain = sum(_gain(model.free[name], values, expectation.evidence[name]) for name, values in targets.items())
        if gain + _start_score(problem, candidate, expectation.first_states) - before > -1e-12:
            return candidate
        targets = {name: (values + model.free[name]) / 2 for name, values in targets.items()}
    return model.with_free(free | {name: model.free[name] for name in targets})


def _corrected(values: Floats, evidence: Evidence, extra: Floats) -> Floats:
    """Counts over exposure, with a gradient added to the counts where it is positive and to the exposure elsewhere."""
    counts = evidence.update * evidence.weight + values * np.maximum(extra, 0.0)
    exposure = evidence.weight - np.minimum(extra, 0.0)
    ratio = np.divide(counts, exposure, out=values.copy(), where=evidence.update != values)
    return np.maximum(ratio, np.minimum(values, VANISHING))


def _gain(old: Floats, new: Floats, evidence: Evidence) -> float:
    """The rise in EM's objective from moving some rates or probabilities, the start's term apart."""
    ratio = np.divide(new, old, out=np.ones(old.shape), where=(old > 0) & (new > 0))
    return float((evidence.weight * (evidence.update * np.log(ratio) - (new - old))).sum())


def _start_score(problem: Problem, model: Model, first_states: Floats) -> float:
    try:
        return problem.encoding.start_score(problem.encoding.start(model).law, first_states)
    except InputError:
        return -np.inf
