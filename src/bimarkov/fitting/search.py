"""From many starts to the best optimum: a race in which the laggards drop out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from bimarkov.data import Record
from bimarkov.errors import FitError, InputError
from bimarkov.fitting.climb import Climb
from bimarkov.fitting.problem import Problem
from bimarkov.fitting.progress import Progress
from bimarkov.models.base import Model
from bimarkov.models.domains import Rates
from bimarkov.models.encoding import Encoding

# After so many iterations, this share of the starts stays in the race.
HEATS = ((20, 1 / 2), (50, 1 / 4), (120, 1 / 8))
FINALISTS, FINAL_HEAT = 3, 25  # on the whole data, when the heats were on excerpts
SAME_OPTIMUM = 1e-6  # in log-likelihood per observation
TRACE_OF_START = 1e-3


@dataclass(frozen=True)
class Settings:
    """How each start climbs. See `fit`."""

    accelerate: bool
    max_iter: int
    tol: float
    initial: str

    @property
    def held(self) -> tuple[str, ...]:
        """The arrays that keep the start's values. A phase-type law calls its initial law alpha."""
        return ("initial", "alpha") if self.initial == "fixed" else ()


class Search:
    """A race over some records. `best` gives the leader at any moment, so it can be interrupted."""

    def __init__(self, records: Sequence[Record], settings: Settings, progress: Progress) -> None:
        self.records, self.settings, self.progress = records, settings, progress
        self.discarded: list[str] = []
        """Why each start that failed did so."""
        self._field: list[Climb] = []
        self._reserve: list[Climb] = []
        self._whole: Encoding[Any] | None = None

    def run(self, starts: Sequence[Model], sample: Sequence[Record]) -> None:
        """Race the starts on `sample`, which is the records or excerpts of them, and finish on the records."""
        self._whole = whole = starts[0].encode(self.records)
        if not whole.observations:
            raise InputError(f"The data have no {whole.noun} to fit. Give at least one.")
        if len(starts) == 1 or sample is self.records:
            self._enter(starts, whole)
            self._heats(len(starts))
        else:
            self._enter(starts, starts[0].encode(sample))
            self._heats(len(starts))
            self._advance("Screening", 2 * HEATS[-1][0])
            finalists = _distinct(self._field)[:FINALISTS]
            self._enter([_with_trace_of_start(climb) for climb in finalists], whole)
            self._advance("Comparing", FINAL_HEAT)
            self._field = self._field[:1] + _contenders(self._field)
        self._advance("Fitting", self.settings.max_iter)

    def best(self) -> Climb | None:
        """The leader, on the whole data, or None if no start has been scored yet."""
        sound = [climb for climb in self._field if not climb.flaw]
        if not sound or self._whole is None:
            return None
        leader = min(sound, key=_rank)
        if leader.problem.encoding is self._whole:
            return leader
        return self._climb(_with_trace_of_start(leader), self._whole)

    def _climb(self, start: Model, encoding: Encoding[Any]) -> Climb:
        initial = self.settings.initial if encoding is self._whole else "stationary"
        if initial == "stationary":
            start = start.with_free({name: values for name, values in start.free.items() if name != "initial"})
        elif start.initial is None and encoding.takes_initial:
            start = start.with_free(start.free | {"initial": encoding.start(start).law})
        problem = Problem(encoding, start, self.settings.held)
        return Climb(problem, self.settings.accelerate, self.settings.tol)

    def _enter(self, starts: Sequence[Model], encoding: Encoding[Any]) -> None:
        entrants: list[Climb] = []
        for number, start in enumerate(starts, 1):
            try:
                entrants.append(self._climb(start, encoding))
                self._field, self._reserve = entrants, []
            except InputError as error:
                if number == len(starts) and not entrants:
                    raise
                self.discarded.append(str(error))

    def _heats(self, entrants: int) -> None:
        for until, share in HEATS if entrants > 1 else ():
            self._advance("Screening", until)
            staying = max(FINALISTS, round(share * entrants))
            self._field, self._reserve[:0] = self._field[:staying], self._field[staying:]

    def _advance(self, stage: str, until: int) -> None:
        """Let every start in the field climb, and rank them. One that fails gives its place to the best dropped."""
        done = 0
        while done < len(self._field):
            climb = self._field[done]
            name = f"{stage} start {done + 1} of {len(self._field)}" if len(self._field) > 1 else stage
            climb.advance(min(until, self.settings.max_iter), partial(self.progress.show, name))
            if climb.flaw:
                self.discarded.append(climb.flaw)
                self._field = self._field[:done] + self._field[done + 1 :] + self._reserve[:1]
                del self._reserve[:1]
            else:
                done += 1
        if not self._field:
            raise FitError(f"No start gave a usable model: {self.discarded[-1]}")
        self._field = sorted(self._field, key=_rank)


def _rank(climb: Climb) -> tuple[bool, float]:
    return climb.problem.encoding.is_doubtful(climb.point.model), -climb.log_likelihood


def _distinct(ranked: list[Climb]) -> list[Climb]:
    """The climbs, less those that have reached the same height as a better one."""
    margin = SAME_OPTIMUM * ranked[0].problem.encoding.observations
    return ranked[:1] + [low for high, low in pairwise(ranked) if high.log_likelihood - low.log_likelihood > margin]


def _contenders(ranked: list[Climb]) -> list[Climb]:
    """Those behind the leader who are gaining fast enough that they may catch up."""
    lead, ranked = ranked[0].log_likelihood, ranked[1:]
    recent_gains = (climb.log_likelihood - climb.history[-10:][0] for climb in ranked)
    return [climb for climb, gain in zip(ranked, recent_gains, strict=True) if climb.log_likelihood + 20 * gain >= lead]


def _with_trace_of_start(climb: Climb) -> Model:
    """The climb's model with a little of its start mixed in, to revive any move that the excerpts never make."""
    model, start = climb.point.model, climb.problem.start
    mixed = {
        name: values + TRACE_OF_START * (start.free[name] - values)
        for name, values in model.free.items()
        if isinstance(climb.problem.domains[name], Rates)
    }
    return model.with_free(model.free | mixed)
