"""From many starts to the best optimum: a race in which the laggards drop out.

Within a heat the starts climb independently of each other, so a heat is a map over them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from bimarkov.data.records import Record
from bimarkov.engine import workers
from bimarkov.engine.shards import LEAST_SHARDED
from bimarkov.errors import ConstraintError, FitError, InputError
from bimarkov.fitting.climb import Climb, Slope
from bimarkov.fitting.constrained.problem import ConstrainedProblem
from bimarkov.fitting.constrained.region import constrain
from bimarkov.fitting.constrained.space import Entries
from bimarkov.fitting.goal import Goal
from bimarkov.fitting.problem import Problem
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.spreading import advance_on
from bimarkov.models.base import Model
from bimarkov.models.domains import Rates
from bimarkov.models.encoding import Encoding

# After so many iterations, this share of the starts stays in the race.
HEATS = ((20, 1 / 2), (50, 1 / 4), (120, 1 / 8))
FINALISTS, FINAL_HEAT = 3, 25  # on the whole data, when the heats were on excerpts
PANEL, QUORUM = 12, 8  # if so many of the first starts meet at the top, no more are needed
SAME_OPTIMUM = 1e-6  # in log-likelihood per observation
TRACE_OF_START = 1e-3

Entrant = TypeVar("Entrant")


@dataclass(frozen=True)
class Settings:
    """How each start climbs. See `fit`."""

    accelerate: bool
    max_iter: int
    tol: float
    initial: str
    constraints: tuple[str, ...] = ()

    @property
    def held(self) -> tuple[str, ...]:
        """The arrays that keep the start's values. A phase-type law calls its initial law alpha."""
        return ("initial", "alpha") if self.initial == "fixed" else ()


class Search:
    """A race over some records. `best` gives the leader at any moment, so it can be interrupted.

    With a `goal`, it ends as soon as no start seems able to reach it. If the first starts `may_agree` on the optimum,
    the rest are spared.
    """

    def __init__(
        self,
        records: Sequence[Record],
        settings: Settings,
        progress: Progress,
        goal: Goal | None = None,
        may_agree: bool = False,
    ) -> None:
        self.records, self.settings, self.progress = records, settings, progress
        self.goal, self.may_agree, self.spared = goal, may_agree, 0
        self.discarded: list[str] = []
        """Why each start that failed did so."""
        self._field: list[Climb] = []
        self._reserve: list[Climb] = []
        self._whole: Encoding[Any] | None = None
        self._screened: dict[Slope, Model] = {}  # the start of each problem on excerpts

    def run(self, starts: Sequence[Model], sample: Sequence[Record], longer: Sequence[Record] = ()) -> None:
        """Race the starts on `sample`, which is the records or excerpts of them, and finish on the records.

        With `longer` excerpts the finalists are compared on those, and only the winner meets the whole data.
        """
        self._whole = whole = starts[0].encode(self.records)
        if len(starts) == 1 or sample is self.records:
            self._enter(starts, partial(self._problem, whole))
            self._heats()
        else:
            excerpts = starts[0].encode(sample)
            self._enter(starts, partial(self._problem, excerpts))
            if self.goal:
                self.goal.screen_on(excerpts)
            self._heats()
            self._pursue("Screening", 2 * HEATS[-1][0])
            finalists = _distinct(self._field)[:FINALISTS]
            if longer:
                self._promote(finalists, starts[0].encode(longer))
                self._pursue("Comparing", FINAL_HEAT)
                self._field, self._reserve = self._field[:1], self._field[1:]
                self._pursue("Comparing", 3 * FINAL_HEAT)
                finalists = self._field
            self._promote(finalists, whole)
            self._pursue("Comparing", FINAL_HEAT)
            leader, *others = self._field
            self._field = [leader, *(climb for climb in others if climb.may_reach(leader.log_likelihood))]
        self._pursue("Fitting", self.settings.max_iter)

    def race(self, problems: Sequence[Slope]) -> None:
        """The same for problems that are already posed on the whole data."""
        self._enter(problems, lambda problem: problem)
        self._heats()
        self._advance("Fitting", self.settings.max_iter)

    def best(self) -> Climb | None:
        """The leader, on the whole data, or None if no start has been scored yet."""
        sound = [climb for climb in self._field if not climb.flaw]
        if not sound:
            return None
        leader = min(sound, key=_rank)
        if self._whole is None or leader.problem not in self._screened:
            return leader
        return self._climb(self._problem(self._whole, self._with_trace_of_start(leader)))

    def _problem(self, encoding: Encoding[Any], start: Model) -> Slope:
        settings = self.settings
        if settings.initial == "stationary" or encoding is not self._whole:
            start = start.with_free({name: values for name, values in start.free.items() if name != "initial"})
        elif start.initial is None and encoding.takes_initial:
            start = start.with_free(start.free | {"initial": encoding.start(start).law})
        problem: Slope
        if settings.constraints or not encoding.has_em:
            space = Entries(encoding, start, settings.held)
            problem = ConstrainedProblem(space, *constrain(space, settings.constraints))
        else:
            problem = Problem(encoding, start, settings.held)
        if encoding is not self._whole:
            self._screened[problem] = start
        return problem

    def _climb(self, problem: Slope) -> Climb:
        if not problem.observations:
            raise InputError("The data have no observation to fit. Give at least one event, dwell or sample.")
        return Climb(problem, self.settings.accelerate, self.settings.tol, self.settings.max_iter)

    def _enter(self, starts: Sequence[Entrant], pose: Callable[[Entrant], Slope]) -> None:
        entrants: list[Climb] = []
        for number, start in enumerate(starts, 1):
            try:
                entrants.append(self._climb(pose(start)))
                self._field, self._reserve = entrants, []
            except InputError as error:
                if not entrants and (number == len(starts) or isinstance(error, ConstraintError)):
                    raise
                self.discarded.append(str(error))

    def _promote(self, climbs: Sequence[Climb], encoding: Encoding[Any]) -> None:
        if self.goal:
            self.goal.move_on(climbs[0], None if encoding is self._whole else encoding)
        self._enter([self._with_trace_of_start(climb) for climb in climbs], partial(self._problem, encoding))

    def _heats(self) -> None:
        if self.may_agree and len(self._field) > PANEL:
            self._climb_all(self._field[:PANEL], "Screening", HEATS[0][0])
            if _agree(self._field[:PANEL]):
                self._field, self.spared = self._field[:PANEL], len(self._field) - PANEL
        entrants = len(self._field)
        if entrants == 1:
            return
        self._advance("Screening", HEATS[0][0])  # whatever the goal, since a start may be slow to leave a plateau
        for until, share in HEATS:
            self._pursue("Screening", until)
            staying = max(FINALISTS, round(share * entrants))
            self._field, self._reserve[:0] = self._field[:staying], self._field[staying:]

    def _pursue(self, stage: str, until: int) -> None:
        """Advance, but only for as long as some start may reach the goal."""
        if self.goal is None:
            self._advance(stage, until)
            return
        for so_far in self.goal.looks(min(until, self.settings.max_iter)):
            self._advance(stage, so_far)
            if not any(map(self.goal.is_open_to, self._field)):
                return

    def _advance(self, stage: str, until: int) -> None:
        """Let every start in the field climb, and rank them. One that fails gives its place to the best dropped."""
        waiting = self._field
        while waiting:
            self._climb_all(waiting, stage, until)
            flaws = [climb.flaw for climb in waiting if climb.flaw]
            self.discarded += flaws
            waiting, self._reserve = self._reserve[: len(flaws)], self._reserve[len(flaws) :]
            self._field = [climb for climb in self._field if not climb.flaw] + waiting
        if not self._field:
            raise FitError(f"No start gave a usable model: {self.discarded[-1]}")
        if len(self._field) > 1:
            self._field = sorted(self._field, key=_rank)

    def _climb_all(self, climbs: Sequence[Climb], stage: str, until: int) -> None:
        """Workers take a start each, unless the records are long enough for them to share each sweep."""
        team, until = workers.current.get(), min(until, self.settings.max_iter)
        climbs = [climb for climb in climbs if climb.iterations < until and not climb.converged]
        if team and len(climbs) > 1 and climbs[0].problem.observations < LEAST_SHARDED:
            for number, _ in enumerate(advance_on(team, climbs, until), 1):
                self.progress.count(f"{stage} start", number, len(climbs))
            return
        for number, climb in enumerate(climbs, 1):
            name = f"{stage} start {number} of {len(climbs)}" if len(climbs) > 1 else stage
            climb.advance(until, partial(self.progress.show, name))

    def _with_trace_of_start(self, climb: Climb) -> Model:
        """The climb's model with a little of its start mixed in, to revive any move that the excerpts never make."""
        model, start = climb.point.model, self._screened[climb.problem]
        domains = model.domains()
        mixed = {
            name: values + TRACE_OF_START * (start.free[name] - values)
            for name, values in model.free.items()
            if isinstance(domains[name], Rates)
        }
        return model.with_free(model.free | mixed)


def _rank(climb: Climb) -> tuple[bool, float]:
    return climb.problem.is_doubtful(climb.point), -climb.log_likelihood


def _agree(climbs: Sequence[Climb]) -> bool:
    """Whether a quorum of sound climbs is at the greatest height."""
    top = max(climb.log_likelihood for climb in climbs) - SAME_OPTIMUM * climbs[0].problem.observations
    there = [climb for climb in climbs if climb.log_likelihood > top and not climb.flaw]
    return sum(not climb.problem.is_doubtful(climb.point) for climb in there) >= QUORUM


def _distinct(ranked: list[Climb]) -> list[Climb]:
    """The climbs, less those that have reached the same height as a better one."""
    margin = SAME_OPTIMUM * ranked[0].problem.observations
    return ranked[:1] + [low for high, low in pairwise(ranked) if high.log_likelihood - low.log_likelihood > margin]
