"""The conditional laws of a diffusion's state."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.clouds import Cloud
from bimarkov.models.diffusions.functions import StateFunction
from bimarkov.words import counted

MOST_DENSITIES = 2**28


class Posterior:
    """The law of the state at each of some times.

    Only the moments are kept. `expect` and `density` run the solver again, so memory does not grow with its size.

    Attributes:
        times: The end of each step, from the start of the record.
        mean: One for each time; for a vector state, a row.
        variance: Likewise, of each component.
        scores: The log-likelihood of each step, given those before it.
        log_likelihood: Their sum.
        clouds: Runs the solver again, and gives the laws as it holds them.
    """

    def __init__(self, times: Floats, clouds: Iterable[Cloud], again: Callable[[], Iterable[Cloud]]) -> None:
        self.times, self.clouds = times, again
        self.scores, self.mean, self.variance = np.zeros((3, len(times)))
        for cloud in clouds:
            if cloud.points.ndim > self.mean.ndim:
                self.mean, self.variance = np.zeros((2, len(times), len(cloud.points)))
            rows = slice(cloud.first, cloud.first + len(cloud.masses))
            self.mean[rows], self.variance[rows] = cloud.moments()
            self.scores[rows] = cloud.scores
        self.log_likelihood = float(self.scores.sum())

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"Posterior({counted(len(self), 'time')}, log-likelihood {self.log_likelihood:.8g})"

    def expect(self, function: Callable[..., Any]) -> Floats:
        """E[u(S)] at each time, for a function u of the state. If u gives several numbers, a row for each time."""
        u, out, points = StateFunction(function, "The function", {}), np.empty(0), None
        for cloud in self.clouds():
            if cloud.points is not points:
                points, values = cloud.points, u(cloud.points)
                # A solver's outermost points may lie where u is undefined and the state never is.
                undefined = ~np.isfinite(values).reshape(-1, points.shape[-1]).all(axis=0)
                values = np.where(undefined, 0.0, values)
            found = np.tensordot(cloud.masses, values, (1, -1))
            found[np.abs(cloud.masses @ undefined) > 1e-6] = np.nan
            if not len(out):
                out = np.empty((len(self), *found.shape[1:]))
            out[cloud.first : cloud.first + len(found)] = found
        return out

    @cached_property
    def grid(self) -> Floats:
        """401 equally spaced states that cover all the laws."""
        reach = 6 * np.sqrt(self.variance)
        return np.linspace(np.min(self.mean - reach), np.max(self.mean + reach), 401)

    def density(self, states: Any = None, rows: Any = slice(None)) -> Floats:
        """The density at some states, by default `grid`: a row for each time, or for those that `rows` indexes."""
        states = self.grid if states is None else checks.numbers(states, "states")
        try:
            chosen = np.arange(len(self))[rows]
        except IndexError:
            raise InputError(f"rows is {rows!r}. Give indices or a slice of {counted(len(self), 'time')}.") from None
        wanted, order = np.unique(chosen, return_inverse=True)
        if len(wanted) * states.size > MOST_DENSITIES:
            raise InputError(f"That is {len(wanted) * states.size:,} densities. Ask for fewer rows or states.")
        out = np.empty((len(wanted), states.size))
        for cloud in self.clouds():
            for k in range(*np.searchsorted(wanted, [cloud.first, cloud.first + len(cloud.masses)])):
                out[k] = cloud.density(cloud.masses[wanted[k] - cloud.first], states.ravel())
        return out[order.ravel()].reshape(np.shape(chosen) + states.shape)

    def plot(self, function: Callable[..., Any] | None = None, ax: Any = None, label: str = "state") -> Any:
        """Draw the mean of the state, or of a function of it, with its central 95% interval, and return the axes."""
        from bimarkov.report.diffusions import plot_posterior

        return plot_posterior(self, function, ax, label)
