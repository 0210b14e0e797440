"""One start's way up to an optimum, in stages that can be resumed."""

from collections.abc import Callable

from bimarkov.fitting.em import em_step
from bimarkov.fitting.problem import Problem
from bimarkov.fitting.quasi_newton import QuasiNewton

OPENING_EM_STEPS = 4  # far from an optimum, EM's steps are long and safe
PATIENCE = 4  # quasi-Newton steps are uneven, so several in a row must gain little


class Climb:
    """Plain EM, or EM accelerated by quasi-Newton steps.

    It has converged when a step of EM gains less than `tol` per observation. An accelerated climb tries such a step
    only after its last few steps together gained no more.
    """

    def __init__(self, problem: Problem, accelerate: bool, tol: float) -> None:
        self.problem, self.accelerate = problem, accelerate
        self.threshold = tol * problem.encoding.observations
        self.point = problem.evaluate(problem.start)
        self.history = [self.point.log_likelihood]
        self.converged = False
        self.flaw: str | None = None
        self._quasi_newton: QuasiNewton | None = None

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def log_likelihood(self) -> float:
        return self.point.log_likelihood

    def advance(self, until: int, on_step: Callable[[int, float], None]) -> None:
        """Go on until there have been `until` iterations in all, or there is reason to stop."""
        while self.iterations < until and not self.converged and not self.flaw:
            self._step()
            self.flaw = self.problem.encoding.flaw(self.point.model)
            on_step(self.iterations, self.log_likelihood)

    def _step(self) -> None:
        accelerating = self.accelerate and self.iterations >= OPENING_EM_STEPS
        point = None
        if accelerating and self.history[-1] - self.history[-1 - PATIENCE] >= self.threshold:
            self._quasi_newton = self._quasi_newton or QuasiNewton(self.problem, self.point)
            point = self._quasi_newton.step()
        settled = False
        if point is None:
            self._quasi_newton = None
            point = self.problem.evaluate(em_step(self.problem, self.point))
            gain = point.log_likelihood - self.log_likelihood
            settled = self.threshold > 0 and gain < self.threshold and accelerating == self.accelerate
        self.point, self.converged = point, settled
        self.history.append(point.log_likelihood)
