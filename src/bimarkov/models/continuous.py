"""What the continuous-time families share: a chain whose moves are either silent or seen."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.exponential import Exponential
from bimarkov.engine.simulation import Jumps, simulate_jumps
from bimarkov.engine.stationary import stationary_pullback, time_before_leaving
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import Model, law_at_jump, stationary_law
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Arrays, Findings, Start
from bimarkov.models.levels import Label, level_index, level_of_states
from bimarkov.models.matrices import with_diagonal
from bimarkov.words import counted

if TYPE_CHECKING:
    from bimarkov.models.phase_type import PhaseType


class ContinuousModel(Model):
    """A continuous-time chain, of which only some moves are seen.

    A family says how its parameters fill `moves`, and how to `pool` an array of that shape back onto them.
    """

    phases: tuple[int, ...]
    """The number of phases in each level."""
    labels: tuple[Label, ...]
    """What each level is called in the data."""

    @abstractmethod
    def _fill_moves(self) -> Floats:
        """See `moves`."""

    @abstractmethod
    def pool(self, array: Floats) -> Arrays:
        """For each free parameter but `initial`, the sum of `array` over the entries of `moves` that it fills."""

    @cached_property
    def moves(self) -> Floats:
        """Rates between states: `moves[0]` for the silent moves, and `moves[k]` for those seen with the mark k."""
        moves = self._fill_moves()
        moves.flags.writeable = False
        return moves

    @cached_property
    def _seen(self) -> Floats:
        return np.asarray(self.moves[1:].sum(axis=0))

    @property
    def links(self) -> Floats:
        return np.asarray(self.moves[0] + self._seen)

    @property
    def generator(self) -> Floats:
        """The generator of the states."""
        return with_diagonal(self.links)

    @property
    def entry(self) -> Floats:
        """The long-run law of the state just after an event or a change of level (3.32)."""
        return self.start_at_jump().law

    @property
    def rate(self) -> float:
        """The long-run number of events or changes of level in a unit of time. A batch counts once."""
        return float((self.stationary @ self._seen).sum())

    @property
    def sampled(self) -> Floats:
        """The transition matrix of the state from just after one event or change of level to the next (3.31)."""
        return self._time_before_jump @ self._seen

    @cached_property
    def _time_before_jump(self) -> Floats:
        """Entry (i, j) is the mean time that a dwell which starts in i spends in j."""
        exits = self._seen.sum(axis=1)
        for state in np.flatnonzero(checks.reachable(self.moves[0]) @ exits == 0)[:1]:
            raise InputError(f"A dwell that reaches state {state} never ends. Give that state a way out.")
        return time_before_leaving(self.moves[0], exits)

    def start_in_time(self) -> Start:
        """The stationary law as a start, for records that begin at an arbitrary moment."""
        rates = self.links
        law = stationary_law(rates)
        return Start(law, lambda g: self.pool(np.repeat(stationary_pullback(rates, law, g)[None], len(self.moves), 0)))

    def start_at_jump(self) -> Start:
        """The entry law as a start, for records that begin at an event or a change of level."""
        rates = self.links
        in_time = stationary_law(rates)
        flow = in_time @ self._seen
        rate = flow.sum()
        if not rate > 0:
            raise InputError("In the long run the model has no events or changes of level. Give it a positive rate.")
        law = flow / rate

        def pull_back(g: Floats) -> Arrays:
            for_flow = (g - g @ law) / rate
            gradient = np.empty(self.moves.shape)
            gradient[0] = stationary_pullback(rates, in_time, self._seen @ for_flow)
            gradient[1:] = gradient[0] + in_time[:, None] * for_flow
            return self.pool(gradient)

        return Start(law, pull_back)

    def evidence(self, pull: Floats, occupation: Floats) -> dict[str, Evidence]:
        """Evidence on the free parameters, given that each move is expected to have been made `moves * pull` times."""
        exposure = np.empty(pull.shape)
        exposure[:] = occupation[:, None]
        pulls, exposures = self.pool(pull), self.pool(exposure)
        return {name: Evidence.of_rates(self.free[name], pulls[name], exposures[name]) for name in pulls}

    def tallies(self, pull: Floats, occupation: Floats) -> dict[str, Any]:
        """The fields of `Statistics`, from the arguments of `evidence`."""
        return {"jumps": (self.moves * pull).sum(axis=0), "occupation": occupation}

    def transition(self, t: float) -> Floats:
        """The probability of being in each state a time t after being in each."""
        t = float(checks.non_negative(checks.numbers(t, "t", ()), "t", "A time"))
        return Exponential(self.links, t).matrix

    def _states_of(self, level: Any) -> Floats:
        """Ones for the states of a level. A model with a single level needs none named."""
        index = 0 if level is None and len(self.phases) == 1 else level_index(self.labels, level)
        return (level_of_states(self.phases) == index).astype(np.float64)

    def _entry_to(self, level: Any) -> Floats:
        law = self.entry * self._states_of(level)
        if not law.any():
            raise InputError(f"In the long run the chain never enters level {level!r}. Choose a level that it does.")
        return np.asarray(law / law.sum())

    def dwell(self, level: Any = None) -> PhaseType:
        """The long-run law of a stay in a level (3.34). For an arrival model, that of the gap between events."""
        from bimarkov.models.phase_type import PhaseType

        inside = np.flatnonzero(self._states_of(level))
        silent = self.moves[0][np.ix_(inside, inside)]
        return PhaseType.from_rates(self._entry_to(level)[inside], silent, self._seen[inside].sum(axis=1))

    def moment(self, order: int, level: Any = None) -> float:
        """A raw moment of `dwell(level)`."""
        return self.dwell(level).moment(order)

    def correlation(self, lag: int = 1, level: Any = None, other: Any = None) -> float:
        """The long-run correlation between a stay in `level` and the `lag`-th later stay in `other`.

        `other` defaults to the same level. For an arrival model, this is the autocorrelation of the gaps.
        """
        lag = checks.whole_number(lag, "lag")
        other = level if other is None else other
        if lag == 0 and other == level:
            return 1.0
        times, sampled, target = self._time_before_jump, self.sampled, self._states_of(other)
        self._entry_to(other)  # refuses a level that does not recur
        to_next = time_before_leaving(sampled * (1 - target), sampled @ target) @ (sampled * target)
        onward = np.linalg.matrix_power(to_next, checks.whole_number(lag, "lag", 1))
        means = times.sum(axis=1)
        now = self._entry_to(level)
        later = now @ onward
        covariance = now @ times @ onward @ means - (now @ means) * (later @ means)
        variances = [2 * law @ times @ means - (law @ means) ** 2 for law in (now, later)]
        return float(covariance / np.sqrt(variances[0]) / np.sqrt(variances[1]))

    def _marked_by_source(self) -> Floats:
        """The moves, with each seen move from state i given the mark i + 1."""
        return np.concatenate([self.moves[:1], np.eye(len(self._seen))[:, :, None] * self._seen])

    def _simulate_jumps(self, moves: Floats, n: int, rng: np.random.Generator) -> tuple[int, Jumps]:
        """The first state, and the n seen moves that follow. `moves` may mark them more finely than the model's own."""
        law = law_at_jump(self)
        first = int(rng.choice(len(law), p=law))
        jumps = simulate_jumps(moves, first, n, rng)
        if len(jumps.waits) < n:
            raise InputError(
                f"After {len(jumps.waits):,} of {counted(n, 'observation')} the chain reached a state in which "
                "nothing more is seen. Simulate fewer, or give that state a way out."
            )
        return first, jumps


def findings_of(model: ContinuousModel, pull: Floats, occupation: Floats | None = None) -> Findings:
    """From the arguments of `evidence`. By default the occupation is the diagonal of the pull on the silent moves."""
    times = pull[0].diagonal().copy() if occupation is None else occupation
    return Findings(model.evidence(pull, times), lambda: model.tallies(pull, times))
