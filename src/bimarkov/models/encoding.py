"""How records meet a model: as a track for the sweep, a step, and a way back from gradients to parameters."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.data.records import of_record
from bimarkov.engine.job import GRADIENT, LIKELIHOOD, SCORE
from bimarkov.engine.slots import pull_back, restrict, spread
from bimarkov.engine.stage import Stage
from bimarkov.engine.sweep import Outcome, Request, sweep
from bimarkov.engine.track import Track
from bimarkov.errors import ImpossibleDataError, InputError
from bimarkov.models.domains import Domain, Evidence
from bimarkov.models.levels import slots_of_levels

if TYPE_CHECKING:
    from bimarkov.models.base import Model

M = TypeVar("M", bound="Model")
Arrays: TypeAlias = dict[str, Floats]


class Start(NamedTuple):
    """The law of the first state, and the map from a gradient for it to gradients for the parameters behind it."""

    law: Floats
    pull_back: Callable[[Floats], Arrays] = lambda _: {}

    @classmethod
    def of(cls, model: M, stationary: Callable[[M], Start]) -> Start:
        """The model's own initial law if it has one, and otherwise its stationary start."""
        return stationary(model) if model.initial is None else cls(model.initial)


@dataclass(frozen=True)
class Statistics:
    """What the hidden chain is expected to have done, given the data, added up over the records.

    Attributes:
        log_likelihood: That of all the records.
        initial: The expected number of records that began in each state.
        jumps: The expected number of moves from each state to each (4.9, 4.13), apart from those in `events`.
        occupation: The expected time, or number of samples, in each state (4.16).
        events: For an arrival model, entry (k, i, j) is the expected number of batches of size k + 1 that took the
            phase from i to j.
        moments: For a hidden chain, its channel's weighted sums, by name.
    """

    log_likelihood: float
    initial: Floats
    jumps: Floats
    occupation: Floats
    events: Floats | None = None
    moments: Arrays = field(default_factory=dict)


class Findings(NamedTuple):
    """What an encoding makes of a sweep: evidence on each parameter, and the fields of `Statistics`, on request."""

    evidence: dict[str, Evidence]
    statistics: Callable[[], dict[str, Any]]


class Expectation(NamedTuple):
    """The E-step: all that one sweep says about a model. `evidence` treats the law of the first state as given."""

    log_likelihood: float
    evidence: dict[str, Evidence]
    first_states: Floats  # the expected number of records that began in each state
    start: Start
    through_start: Arrays  # the rest of the gradient, where the start is stationary
    tallies: Callable[[], dict[str, Any]]  # the other fields of `Statistics`

    @property
    def gradient(self) -> Arrays:
        """The gradient of the log-likelihood for each free parameter."""
        return {name: found.gradient + self.through_start.get(name, 0.0) for name, found in self.evidence.items()}

    def statistics(self) -> Statistics:
        return Statistics(self.log_likelihood, self.first_states, **self.tallies())


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The arrays end to end. A single one, which may be huge, is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def added_at(places: Integers, values: Floats, size: int) -> Floats:
    """The sum of the values at each place below `size`. The place `size` itself is padding."""
    return np.bincount(places.ravel(), values.ravel(), size + 1)[:size].astype(np.float64, copy=False)


class Encoding(ABC, Generic[M]):
    """Records, prepared once for every model of one family and shape.

    `phases` has the size of each *observed* level; a chain with none counts as one level. The sweep's vectors cover
    one level at a time: `slots[a]` lists their states in level a. A record is conditioned on its first level.
    """

    noun = "observation"
    takes_initial = True
    """Whether a model may have an initial law beside its other parameters."""
    has_em = True
    """Whether `Evidence.update` is a step of EM. If not, fits use only the gradient, and the weight as a scale."""
    constant = 0.0
    """The part of the log-likelihood that depends on the data alone, and that the sweep leaves out."""

    def __init__(
        self, track: Track, observations: int, phases: tuple[int, ...], first_levels: Integers | None = None
    ) -> None:
        self.track, self.observations = track, observations
        self.states, self.slots = sum(phases), slots_of_levels(phases)
        self.first_levels = np.zeros(len(track.lengths), np.int64) if first_levels is None else first_levels
        self._first_slots = self.slots[self.first_levels]

    @abstractmethod
    def step(self, model: M) -> Stage:
        """What the sweep multiplies by for each observation."""

    @abstractmethod
    def stationary_start(self, model: M) -> Start:
        """The start for a model that has no initial law of its own. Raises InputError if there is none."""

    @abstractmethod
    def findings(self, model: M, outcome: Outcome) -> Findings:
        """Turn the gradient for the step and the end vectors into evidence on the model's free parameters."""

    @abstractmethod
    def predict(self, model: M, outcome: Outcome, horizon: float) -> Floats:
        """For each record, the state probabilities at `horizon` after its end."""

    def ends(self, model: M) -> Floats | None:
        """The column vector that closes each record's product, or None for ones."""
        return None

    def per_record(self, model: M, rows: Floats, purpose: int) -> list[Any]:
        """The sweep's rows as the user sees them: for each record, a row per observation and a column per state."""
        return list(np.split(rows, self.track.edges[1:-1]))

    def groups(self, model: M) -> Integers:
        """The edges of the runs of the vector's entries among which `decode` chooses."""
        return np.arange(self.slots.shape[1] + 1)

    def mixes(self, model: M) -> bool:
        """See `Request.mixes`. It only saves a check."""
        return False

    def domains(self, model: M) -> dict[str, Domain]:
        """Where each free parameter may go in a fit to these records."""
        return model.domains()

    def flaw(self, model: M) -> str | None:
        """Why the model's likelihood means nothing, if it is heading for infinity on a quirk of these records."""
        return None

    def is_doubtful(self, model: M) -> bool:
        """Whether the model seems to owe its likelihood to a coincidence, so that any other optimum is preferred."""
        return False

    def observation_at(self, record: int, position: int) -> int:
        """The user's index for a position in a record's part of the track."""
        return position

    def over_states(self, rows: Floats, levels: Integers) -> Floats:
        """Rows over the slots of these levels, as rows over all the states."""
        if len(self.slots) == 1:
            return rows
        result = np.zeros((len(rows), self.states))
        spread(np.ascontiguousarray(rows), levels.astype(np.int64, copy=False), self.slots, result)
        return result

    def start(self, model: M) -> Start:
        return Start.of(model, self.stationary_start)

    def start_score(self, law: Floats, first_states: Floats) -> float:
        """The term of EM's objective that comes from the first state."""
        used, masses = first_states > 1e-30, np.append(law, 0.0)[self._first_slots].sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(first_states[used] @ np.log(law[used]) - np.log(masses).sum())

    def _sweep(self, model: M, request: Request) -> Outcome:
        return sweep(self.step(model), request)

    def first_vectors(self, law: Floats) -> tuple[Floats, Floats]:
        """For each record, the law given its first level, and the probability of that level."""
        starts, masses = np.empty(self._first_slots.shape), np.empty(len(self._first_slots))
        if (record := restrict(np.array(law), self._first_slots, starts, masses)) >= 0:
            raise ImpossibleDataError(
                f"{self._place(record, 0)} is in a level where the model never starts. "
                "Give the model an initial law that allows it."
            )
        return starts, masses

    def _request(self, model: M, starts: Floats, purpose: int) -> Request:
        return Request(
            self.track, starts, self.ends(model), purpose, self.groups(model), purpose < GRADIENT and self.mixes(model)
        )

    def _place(self, record: int, index: int) -> str:
        return f"{self.noun.capitalize()} {index}{of_record(record, len(self.track.lengths))}"

    def _checked_sweep(self, model: M, request: Request) -> Outcome:
        outcome = self._sweep(model, request)
        if math.isfinite(outcome.log_likelihood):
            return outcome
        scored = self._sweep(model, Request(self.track, request.starts, request.ends, SCORE))
        possible = np.isfinite(scored.rows[:, 0])
        possible[self.track.edges[1:] - 1] &= scored.finals.any(axis=1)
        record, position = self.track.locate(int(possible.argmin()))
        raise ImpossibleDataError(
            f"{self._place(record, self.observation_at(record, position))} has probability zero: the zeros in the "
            "model forbid it after what came before. Correct the data, or use a model that allows it."
        )

    def run(self, model: M, purpose: int) -> Outcome:
        """Sweep the records. Raises ImpossibleDataError, with the place, if the model forbids them."""
        starts, _ = self.first_vectors(self.start(model).law)
        return self._checked_sweep(model, self._request(model, starts, purpose))

    def log_likelihood(self, model: M) -> float:
        return self.run(model, LIKELIHOOD).log_likelihood + self.constant

    def expect(self, model: M) -> Expectation:
        """The E-step."""
        start = self.start(model)
        starts, masses = self.first_vectors(start.law)
        outcome = self._checked_sweep(model, self._request(model, starts, GRADIENT))
        evidence, statistics = self.findings(model, outcome)
        pull, exposure = np.zeros(self.states), np.zeros(self.states)
        pull_back(outcome.start_gradients, self._first_slots, masses, pull, exposure)
        if model.initial is not None:
            evidence["initial"] = Evidence.of_rates(start.law, pull, exposure)
        through_start = start.pull_back(pull - exposure)
        log_likelihood = outcome.log_likelihood + self.constant
        return Expectation(log_likelihood, evidence, start.law * pull, start, through_start, statistics)


def wrong_data(model: object, records: Sequence[object], wanted: str) -> InputError:
    """The error for records of a kind that the model cannot use."""
    return InputError(f"{type(model).__name__} cannot use {records[0]!r}. Give it {wanted}.")
