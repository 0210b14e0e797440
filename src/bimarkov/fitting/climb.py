"""One start's way up to an optimum, in stages that can be resumed."""

from collections.abc import Callable
from typing import Any, Protocol

from bimarkov.fitting.quasi_newton import Coordinates, QuasiNewton

OPENING_EM_STEPS = 4  # far from an optimum, EM's steps are long and safe
PATIENCE = 4  # quasi-Newton steps are uneven, so several in a row must gain little


class Slope(Protocol):
    """A likelihood to climb. Its points have a `model` and a `log_likelihood`."""

    observations: int

    def first(self) -> Any:
        """The starting point."""

    def sure_step(self, point: Any) -> Any:
        """A point that is no lower: a step of EM, or one like it."""

    def last_step(self, point: Any) -> Any:
        """The same where no step will follow, so that the point need not hold what one would take."""

    def coordinates(self, point: Any) -> Coordinates:
        """Coordinates for quasi-Newton steps from this point on."""

    def flaw(self, point: Any) -> str | None:
        """See `Encoding.flaw`."""

    def is_doubtful(self, point: Any) -> bool:
        """See `Encoding.is_doubtful`."""


class Climb:
    """Plain EM, or EM accelerated by quasi-Newton steps.

    It has converged when a step of EM gains less than `tol` per observation. An accelerated climb tries such a step
    only after its last few steps together gained no more.
    """

    def __init__(self, problem: Slope, accelerate: bool, tol: float, max_iter: int | None = None) -> None:
        self.problem, self.accelerate, self.max_iter = problem, accelerate, max_iter
        self.threshold = tol * problem.observations
        self.point = problem.first()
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

    def may_reach(self, height: float, floor: float = -float("inf")) -> bool:
        """Whether it is gaining fast enough that it might get so high.

        The first steps' leap says nothing of that, and nor does the way up to a `floor` that is known to be easy.
        """
        recent = self.history[min(OPENING_EM_STEPS, self.iterations // 2) :][-10:]
        return bool(self.log_likelihood + 20 * max(self.log_likelihood - max(recent[0], floor), 0) >= height)

    def advance(self, until: int, on_step: Callable[[int, float], None] = lambda *_: None) -> None:
        """Go on until there have been `until` iterations in all, or there is reason to stop."""
        while self.iterations < until and not self.converged and not self.flaw:
            self._step()
            self.flaw = self.problem.flaw(self.point)
            on_step(self.iterations, self.log_likelihood)

    def _step(self) -> None:
        accelerating = self.accelerate and self.iterations >= OPENING_EM_STEPS
        point = None
        if accelerating and self.history[-1] - self.history[-1 - PATIENCE] >= self.threshold:
            self._quasi_newton = self._quasi_newton or QuasiNewton(
                self.problem.coordinates(self.point), self.point, self.threshold / 10
            )
            point = self._quasi_newton.step()
        settled = False
        if point is None:
            self._quasi_newton = None
            is_last = self.iterations + 1 == self.max_iter
            point = (self.problem.last_step if is_last else self.problem.sure_step)(self.point)
            gain = point.log_likelihood - self.log_likelihood
            settled = self.threshold > 0 and gain < self.threshold and accelerating == self.accelerate
        self.point, self.converged = point, settled
        self.history.append(point.log_likelihood)
