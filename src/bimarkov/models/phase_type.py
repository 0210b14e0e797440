"""The phase-type law (3.6): the time until a chain leaves a set of phases."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import spans
from bimarkov.data.records import Record
from bimarkov.data.series import Series
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.wait import Wait
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.arrivals import MAP
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.distribution import HIGHEST_MOMENT, Distribution, require_way_out, shape_of
from bimarkov.models.domains import PROBABILITIES, RATES, Domain, Evidence
from bimarkov.models.dwell_encoding import DwellEncoding
from bimarkov.models.encoding import Arrays, Encoding, Findings, Start
from bimarkov.models.flows import log_flow
from bimarkov.models.matrices import hollow, reordered, with_diagonal


def samples_of(record: Record) -> tuple[Floats, bool]:
    """A record as independent samples, and whether the last is censored, as a tail is."""
    if isinstance(record, Series):
        return spans(record.values, "samples"), False
    if isinstance(record, Arrivals):
        return (np.append(record.gaps, record.tail), True) if record.tail else (record.gaps, False)
    raise InputError(f"A phase-type law cannot use {record!r}. Give it an array of durations, or Arrivals.")


class _SampleEncoding(DwellEncoding):
    """Independent samples as the dwells of a chain with one level, which begins afresh after each."""

    noun = "sample"
    takes_initial = False

    def stationary_start(self, model: ContinuousModel) -> Start:
        return Start(model.free["alpha"])

    def findings(self, model: ContinuousModel, outcome: Outcome) -> Findings:
        for_jump, for_wait = outcome.gradient
        pull, occupation = self.gathered(model, for_wait, for_jump)
        alpha = model.free["alpha"]
        for_alpha = model.pool(pull)["alpha"] + outcome.start_gradients.sum(axis=0)  # a closing exit starts nothing
        pull[1] += outcome.finals[self.closed].sum(axis=0)[:, None]
        for_rates = model.pool(pull)["S"]
        evidence = {
            "alpha": Evidence.of_probabilities(alpha, for_alpha),
            "S": Evidence.of_rates(model.free["S"], for_rates, occupation[:, None]),
        }
        return Findings(evidence, lambda: model.tallies(pull, occupation))


class PhaseType(ContinuousModel, Distribution):
    """The law of the time that a chain with sub-generator S takes to leave, if it starts in the law `alpha`.

    It has the methods of a frozen SciPy distribution. As a model, its data are independent samples.

    >>> erlang = PhaseType([1, 0], [[-2, 2], [0, -2]])
    >>> erlang.mean(), round(float(erlang.sf(1.0)), 6)
    (1.0, 0.406006)
    """

    family = "phase-type"

    def __init__(self, alpha: Any, S: Any) -> None:
        S = checks.square(S, "S")
        alpha = checks.probabilities(checks.numbers(alpha, "alpha", (len(S),)), "alpha")
        exits = -S.sum(axis=1)
        exits[exits < 1e-14 * -S.diagonal()] = 0.0  # rounding, or an error that the next line reports
        self._set_rates(alpha, checks.off_diagonal(S, "S", exits), exits)

    @classmethod
    def from_rates(cls, alpha: Floats, moves: Floats, exits: Floats) -> Self:
        """The law with these rates between phases and out of them. Unlike a diagonal, this loses no small exit rate."""
        law = object.__new__(cls)
        law._set_rates(alpha, moves, exits)
        return law

    def _set_rates(self, alpha: Floats, moves: Floats, exits: Floats) -> None:
        require_way_out(moves, exits, row_sum=0)
        self._set({"alpha": alpha, "S": moves + np.diag(exits)}, phases=(len(alpha),), labels=(0,))

    @property
    def alpha(self) -> Floats:
        """The law of the first phase."""
        return self.free["alpha"]

    @property
    def S(self) -> Floats:
        """The rates between phases, with minus each phase's total rate on the diagonal."""
        return with_diagonal(self.free["S"], self.exits)

    @property
    def exits(self) -> Floats:
        """The rate of leaving from each phase. The free parameter "S" has these on its diagonal."""
        return self.free["S"].diagonal()

    def pdf(self, x: Any) -> Any:
        """The density (3.34)."""
        return np.exp(self.logpdf(x))

    def logpdf(self, x: Any) -> Any:
        """The logarithm of the density, exact far into both tails."""
        return _log_flow(self.alpha, self.moves[0], self.exits, self.exits, x, outside=(-math.inf, -math.inf))

    def sf(self, x: Any) -> Any:
        """The probability of exceeding x."""
        return np.exp(self.logsf(x))

    def logsf(self, x: Any) -> Any:
        """The logarithm of `sf`."""
        ones = np.ones(len(self.alpha))
        return np.minimum(_log_flow(self.alpha, self.moves[0], self.exits, ones, x, outside=(0.0, -math.inf)), 0.0)

    def cdf(self, x: Any) -> Any:
        """The probability of not exceeding x, taken as that of an absorbing state so that small values are exact."""
        moves = np.pad(np.column_stack([self.moves[0], self.exits]), ((0, 1), (0, 0)))
        start, absorbed = np.append(self.alpha, 0.0), np.eye(len(moves))[-1]
        return np.exp(np.minimum(_log_flow(start, moves, 0 * start, absorbed, x, outside=(-math.inf, 0.0)), 0.0))

    def ppf(self, q: Any) -> Any:
        """The inverse of `cdf`, and NaN outside 0 to 1."""
        q = np.asarray(q, dtype=np.float64)
        inner = np.where((q > 0) & (q < 1), q, 0.5)
        upper = inner > 0.5
        # The density is at most the largest exit rate, and Markov's inequality bounds the other side.
        low, high = np.log(inner) - math.log(self.exits.max()), np.log(self.mean() / (1 - inner))
        for _ in range(62):
            middle = (low + high) / 2
            x = np.exp(middle)
            below = np.where(upper, self.sf(x * upper) > 1 - inner, self.cdf(x * ~upper) < inner)
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.select([q == inner, q == 0, q == 1], [np.exp(high), 0.0, math.inf], math.nan)[()]

    def rvs(self, size: Any = None, random_state: Seed = None) -> Any:
        """Random samples."""
        shape = shape_of(size)
        count = math.prod(shape)
        return (self.simulate(count, random_state) if count else np.empty(0)).reshape(shape)[()]

    def moment(self, order: int, level: Any = None) -> float:
        """The mean of the `order`-th power."""
        vector = np.ones(len(self.alpha))
        for power in range(1, checks.whole_number(order, "order", 0, HIGHEST_MOMENT) + 1):
            vector = power * self._time_before_jump @ vector
        return float(self.alpha @ vector)

    def to_map(self) -> MAP:
        """The renewal process whose gaps have this law."""
        return MAP(self.S, self.moves[1], None if checks.reachable(self.generator).all() else self.alpha)

    def level_is_markov(self) -> bool:
        """Whether every phase has the same exit rate, so that the law is exponential whatever `alpha` is."""
        return self.to_map().level_is_markov()

    def phase_is_markov(self) -> bool:
        """Whether the phase is Markov by itself, as it always is."""
        return True

    def arguments(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "S": self.S}

    def domains(self) -> dict[str, Domain]:
        return {"alpha": PROBABILITIES, "S": RATES}

    def ordered(self) -> Self:
        """The same law with its phases in ascending order of exit rate."""
        return self.with_free(reordered(self.free, np.argsort(self.exits, kind="stable"), {"S": (0, 1)}))

    def encode(self, records: Sequence[Record]) -> Encoding[Any]:
        return self._encode_with_stops(records, None)

    def _encode_with_stops(self, records: Sequence[Record], times: Sequence[Any] | None) -> Encoding[Any]:
        samples, censored = zip(*(samples_of(record) for record in records), strict=True)
        return _SampleEncoding(self, np.zeros(sum(map(len, samples)), np.uint16), samples, np.array(censored), times)

    def _fill_moves(self) -> Floats:
        return np.array([hollow(self.free["S"]), np.outer(self.exits, self.alpha)])

    def pool(self, array: Floats) -> Arrays:
        return {"alpha": self.exits @ array[1], "S": hollow(array[0]) + np.diag(array[1] @ self.alpha)}

    def _by_constructor_name(self, gradient: Arrays) -> Arrays:
        """Every entry of S is free, so raising one lowers its row's exit rate."""
        return gradient | {"S": hollow(gradient["S"]) - gradient["S"].diagonal()[:, None]}

    def _simulate(self, n: int, rng: np.random.Generator, states: bool) -> tuple[Any, Any]:
        _, jumps = self._simulate_jumps(self._marked_by_source() if states else self.moves, n, rng)
        return jumps.waits, jumps.marks - 1


def _log_flow(start: Floats, moves: Floats, exits: Floats, end: Floats, x: Any, outside: tuple[float, float]) -> Any:
    return log_flow(start, partial(Wait.of, moves[None], exits[None]), end, x, outside)
