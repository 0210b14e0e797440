"""The discrete phase-type law (8.7): the number of steps until a chain leaves a set of phases."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Self

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.engine.powers import Power
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import MOST_SIMULATED
from bimarkov.models.described import Described
from bimarkov.models.distribution import HIGHEST_MOMENT, Distribution, require_way_out, shape_of
from bimarkov.models.flows import log_flow
from bimarkov.models.matrices import with_diagonal

LONGEST = 2.0**62


class DiscretePhaseType(Described, Distribution):
    """The law of the number of steps, from 1 up, that a chain with substochastic matrix S spends in its phases.

    The chain starts in the law `alpha`. This has the methods of a frozen SciPy distribution.

    >>> geometric = DiscretePhaseType([1], [[0.75]])
    >>> geometric.mean(), geometric.pmf([1, 2]).round(4).tolist()
    (4.0, [0.25, 0.1875])
    """

    alpha: Floats
    S: Floats
    exits: Floats
    """The chance of leaving from each phase."""

    def __init__(self, alpha: Any, S: Any) -> None:
        S = checks.non_negative(checks.square(S, "S"), "S", "A probability")
        exits = 1 - S.sum(axis=1)
        for row in np.flatnonzero(exits < -checks.ROW_TOLERANCE)[:1]:
            raise InputError(f"Row {row} of S sums to {1 - exits[row]:.12g}. Make it sum to at most 1.")
        alpha = checks.probabilities(checks.numbers(alpha, "alpha", (len(S),)), "alpha")
        self._set_steps(alpha, S, np.where(exits < 1e-15, 0.0, exits))

    @classmethod
    def from_steps(cls, alpha: Floats, S: Floats, exits: Floats) -> Self:
        """The law with these chances of leaving. Unlike one minus a row's sum, this loses no small one."""
        law = object.__new__(cls)
        law._set_steps(alpha, S, exits)
        return law

    def _set_steps(self, alpha: Floats, S: Floats, exits: Floats) -> None:
        require_way_out(S, exits, row_sum=1)
        self._hold(alpha=alpha, S=S, exits=exits)

    def arguments(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "S": self.S}

    def pmf(self, k: Any) -> Any:
        """The probability of exactly k steps."""
        return np.exp(self.logpmf(k))

    def logpmf(self, k: Any) -> Any:
        """The logarithm of `pmf`, exact far into the tail."""
        k = np.asarray(k, dtype=np.float64)
        return _log_flow(self.alpha, self.S, self.exits, np.where(k > np.floor(k), -1, k - 1), (-math.inf, -math.inf))

    def sf(self, k: Any) -> Any:
        """The probability of more than k steps."""
        return np.exp(self.logsf(k))

    def logsf(self, k: Any) -> Any:
        """The logarithm of `sf`."""
        return np.minimum(_log_flow(self.alpha, self.S, np.ones(len(self.S)), np.floor(k), (0.0, -math.inf)), 0.0)

    def cdf(self, k: Any) -> Any:
        """The probability of at most k steps, taken as that of an absorbing state so that small values are exact."""
        absorbed = np.eye(len(self.S) + 1)[-1]
        P = np.vstack([np.column_stack([self.S, self.exits]), absorbed])
        return np.exp(np.minimum(_log_flow(np.append(self.alpha, 0.0), P, absorbed, np.floor(k), (-math.inf, 0.0)), 0))

    def ppf(self, q: Any) -> Any:
        """The least k whose `cdf` reaches q, and NaN outside 0 to 1."""
        q = np.asarray(q, dtype=np.float64)
        inner = np.where((q > 0) & (q < 1), q, 0.5)
        low, high = np.zeros(q.shape), np.minimum(np.ceil(self.mean() / (1 - inner)), LONGEST)  # Markov's inequality
        for _ in range(int(high.max(initial=1)).bit_length()):
            middle = np.floor((low + high) / 2)
            reached = np.where(
                inner > 0.5, self.sf(middle) <= (1 - inner) * (1 + 1e-13), self.cdf(middle) >= inner * (1 - 1e-13)
            )
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.select([q == inner, q == 0, q == 1], [high, 0.0, math.inf], math.nan)[()]

    def rvs(self, size: Any = None, random_state: Seed = None) -> Any:
        """Random samples. Each stay in a phase is drawn whole, so a long one costs no more than a short one."""
        rng, shape = checks.generator(random_state), shape_of(size)
        count, n = checks.whole_number(math.prod(shape), "size", 0, MOST_SIMULATED), len(self.S)
        onward = np.cumsum(np.column_stack([self.S * (1 - np.eye(n)), self.exits]), axis=1)
        steps, running, phases = np.zeros(count, np.int64), np.arange(count), rng.choice(n, count, p=self.alpha)
        while len(running):
            leaving = onward[phases, -1]
            steps[running] += rng.geometric(np.minimum(leaving, 1.0))
            phases = (onward[phases] <= (rng.random(len(running)) * leaving)[:, None]).sum(axis=1)
            running, phases = running[phases < n], phases[phases < n]
        return steps.reshape(shape)[()]

    def moment(self, order: int) -> float:
        """The mean of the `order`-th power, by conditioning on the first step."""
        leaving = -with_diagonal(self.S, self.exits)  # I - S, without cancellation
        moments: list[Floats] = [np.ones(len(self.S))]
        for power in range(1, checks.whole_number(order, "order", 0, HIGHEST_MOMENT) + 1):
            lower = sum(float(math.comb(power, k)) * moments[k] for k in range(1, power)) + 0 * self.exits
            moments.append(np.linalg.solve(leaving, 1 + self.S @ lower).astype(np.float64))
        return float(self.alpha @ moments[-1])


def _log_flow(start: Floats, S: Floats, end: Floats, k: Any, outside: tuple[float, float]) -> Any:
    return log_flow(start, partial(Power.of_steps, S[None].copy()), end, k, outside)
