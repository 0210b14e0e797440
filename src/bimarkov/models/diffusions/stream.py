"""Filtering a record that comes in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.arrivals import Arrivals
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.clouds import Cloud, Solver
from bimarkov.models.diffusions.observations import Observed, Observer, Steps, Unfinished, binned
from bimarkov.models.diffusions.posterior import Posterior


def _clouds(solver: Solver, parts: Sequence[Steps]) -> Iterator[Cloud]:
    """The solver's clouds, numbered from 0."""
    first = 0
    for steps in parts:
        for cloud in solver.run(steps):
            yield replace(cloud, first=first)
            first += len(cloud.masses)


def solve(solver: Solver, parts: Sequence[Steps], times: Floats) -> tuple[Posterior, Solver]:
    """The laws after each step, and the solver after the last. The given solver is left as it is."""
    after = solver.copy()
    return Posterior(times, _clouds(after, parts), lambda: _clouds(solver.copy(), parts)), after


class DiffusionStream:
    """A filter that is fed one record in chunks. How the record is cut does not change the answer.

    Attributes:
        time: The end of the last whole step.
        log_likelihood: That of the steps so far.
    """

    def __init__(self, observer: Observer, dt: float, start: Callable[[Observed, float], Solver]) -> None:
        self._observer, self._dt, self._start = observer, dt, start
        self._solver: Solver | None = None
        self._rest = Unfinished()
        self.time = self.log_likelihood = 0.0

    def update(self, chunk: Any) -> Posterior:
        """Take the next data, and give the laws after each step that they complete.

        A chunk of `Arrivals` starts where the one before ended, after its tail. If a chunk is refused, the stream
        stays as it was.
        """
        records, several = self._observer.records(chunk)
        if several:
            raise InputError("The chunk is a list of records. Give one piece of one record.")
        record, rest = records[0], Unfinished()
        if record.increments is None and isinstance(record.events, Arrivals):
            counts, rest = binned(record.events, self._dt, self._rest)
            return self._take(record, self._observer.assemble(self._dt, None, counts, np.ones(len(counts))), rest)
        if self._rest.events or self._rest.share > 1e-6:
            raise InputError("The arrivals so far end within a step. Give more arrivals, up to the end of a step.")
        return self.finish(record)

    def finish(self, record: Observed) -> Posterior:
        """Take a checked record, with any part of a step at its end."""
        return self._take(record, self._observer.steps(record, self._dt), Unfinished())

    def _take(self, record: Observed, steps: Steps, rest: Unfinished) -> Posterior:
        solver = self._solver or self._start(record, steps.width)
        posterior, self._solver = solve(solver, [steps], self.time + steps.ends())
        self.time, self._rest = self.time + steps.width * len(steps), rest
        self.log_likelihood += posterior.log_likelihood
        return posterior

    def predict(self, horizon: Any) -> Posterior:
        """The law of the state at one time after `time`, or at several in ascending order."""
        horizons = np.atleast_1d(checks.numbers(horizon, "horizon")).ravel()
        gaps = np.diff(horizons, prepend=0.0)
        checks.require(horizons, gaps >= 0, "horizon", "Give times from 0 up, in ascending order.")
        solver = self._solver or self._start(Observed(None, None), self._dt)
        # Rounding lets equally spaced horizons share one transition.
        return solve(solver, [self._observer.unseen(float(f"{gap:.12g}")) for gap in gaps], self.time + horizons)[0]
