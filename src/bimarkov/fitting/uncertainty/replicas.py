"""Simulated records that are like given ones: as long, as coarse, and with the same samples missing."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.data.series import Series, blanked, missing
from bimarkov.data.ticks import clock
from bimarkov.engine.simulation import simulate_jumps
from bimarkov.errors import InputError
from bimarkov.models.arrivals import BMAP, ArrivalModel
from bimarkov.models.base import law_at_jump, law_in_time
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.levels import level_indices, level_of_states
from bimarkov.models.phase_type import PhaseType

SHORTEST_TRY, MOST_DOUBLINGS, SETTLING = 64, 14, 16  # dwells; the first few seen are not yet in equilibrium


class Outline(NamedTuple):
    """How a record was taken, without what it shows. It is small, so that a task can carry it."""

    kind: type
    length: int
    missing: Integers = np.empty(0, np.int64)
    width: float = 0.0  # of a counting interval, or of a clock's tick
    duration: float = 0.0  # where watching stopped at a set time, and not at an event
    censored: bool = False
    recorder: tuple[float, float | None] | None = None  # a dead time and a critical time
    first: Any = None  # the first level, where that is seen
    limit: float = 0.0  # at which a lone lifetime would have been censored
    times: Floats | None = None  # of samples that are not at equal steps

    def simulate(self, model: Any, rng: np.random.Generator) -> Record:
        """A record that the model might have given instead."""
        if self.kind is Arrivals:
            return self._arrivals(model, rng)
        if self.kind is Dwells:
            return self._dwells(model, rng)
        is_counts = self.kind is Counts
        model = _starting_in(model, self.first) if isinstance(model, DiscreteChain) else model
        if is_counts:
            values = model.simulate(self.length, rng, width=self.width).counts
        elif self.times is None:
            values = model.simulate(self.length, rng)
        else:
            values = model.simulate(self.length, rng, times=self.times).values
        values = blanked(values, self.missing)
        return Counts(values, self.width) if is_counts else Series(values, self.times)

    def _arrivals(self, model: Any, rng: np.random.Generator) -> Arrivals:
        for _, waits, marks in _ever_longer(model, None, max(self.length, 1), rng):  # noqa: B007
            if waits.sum() >= self.duration + self.width * bool(self.duration):
                break
        if self.limit:
            return Arrivals(waits[:1]) if waits[0] < self.limit else Arrivals([], tail=self.limit)
        times = np.cumsum(waits)
        if self.width:
            times = np.floor(times / self.width + rng.random()) * self.width
        kept = int(np.searchsorted(times, self.duration or math.inf))
        gaps = np.diff(times[:kept], prepend=0.0) if self.width else waits[:kept]
        tail = self.duration and self.duration - (times[kept - 1] if kept else 0.0)
        return Arrivals(gaps, marks[:kept] if isinstance(model, BMAP) else None, tail, self.width)

    def _dwells(self, model: Any, rng: np.random.Generator) -> Dwells:
        if self.recorder:
            return self._apparent_dwells(model, rng, *self.recorder)
        if isinstance(model, DiscreteChain):
            return self._runs(_starting_in(model, self.first, model.entry if model.initial is None else None), rng)
        for levels, waits, _ in _ever_longer(model, self.first, self.length, rng):  # noqa: B007
            if not self.censored or waits.sum() >= self.duration:
                break
        ends = np.cumsum(waits)
        if not self.censored and ends[-1] < math.inf:
            return Dwells(levels, waits)
        last = int(np.searchsorted(ends, self.duration))
        return Dwells(levels[: last + 1], np.append(waits[:last], self.duration - (last and ends[last - 1])), True)

    def _runs(self, model: DiscreteChain, rng: np.random.Generator) -> Dwells:
        """Each longer try repeats the shorter, so that trying again does not favour short runs."""
        seed = int(rng.integers(2**63))
        for steps in (int(self.duration) << doublings for doublings in range(MOST_DOUBLINGS)):
            runs = Dwells.merged(model.simulate(steps, seed), np.ones(steps), censored=True)
            if self.censored or len(runs) > self.length:
                break
        return runs if self.censored else runs.part(0, self.length)

    def _apparent_dwells(
        self, model: Any, rng: np.random.Generator, dead_time: float, critical_time: float | None
    ) -> Dwells:
        """As many dwells from the same level, or else one whole group, however long that turns out."""
        for levels, waits, _ in islice(_ever_longer(model, None, SHORTEST_TRY + 2 * self.length, rng), MOST_DOUBLINGS):
            ideal = Dwells(levels, waits)
            seen = ideal.impose_dead_time(dead_time) if ideal.durations.max() >= dead_time else ideal.part(0, 1)
            if critical_time:
                cuts = np.flatnonzero((seen.levels[:-1] == 0) & (seen.durations[:-1] > critical_time))
                if len(cuts) > 2:
                    return seen.part(cuts[1], cuts[2]).groups(critical_time)[0]
            elif len(seen) > self.length + SETTLING + 1:
                begin = SETTLING + (seen.levels[SETTLING] != self.first)
                return seen.part(begin, begin + self.length)
        raise InputError("The fitted model hardly ever gives a record like these. Use its standard errors instead.")


def _ever_longer(model: Any, level: Any, count: int, rng: np.random.Generator) -> Iterator[tuple[Any, Floats, Any]]:
    """The levels, lengths and closing marks of `count` waits, and then of twice as many, again and again.

    The path is carried on, since drawing it afresh until it is long enough would favour slow ones. A wait that never
    ends is infinite, and the last.
    """
    rng = np.random.default_rng(rng.integers(2**63))  # how far this path goes must not shift the next record's draws
    law = _within(model, level, law_at_jump(model))
    states, waits, marks = rng.choice(len(law), 1, p=law), np.empty(0), np.empty(0, np.int64)
    labels = np.array(model.labels)[level_of_states(model.phases)]
    while True:
        more = simulate_jumps(model.moves, states[-1], count, rng)
        states, marks = np.append(states, more.states), np.append(marks, more.marks)
        waits = np.append(waits, more.waits)
        if len(more.waits) < count:
            yield labels[states], np.append(waits, math.inf), marks
            return
        yield labels[states[:-1]], waits, marks
        count = len(waits)


def _within(model: Any, level: Any, law: Floats) -> Floats:
    """The law given the first level, on which the likelihood is conditioned too."""
    if level is None:
        return law
    index = level_indices(model.labels, np.array([level]), np.arange(2), "level")[0]
    inside = law * (level_of_states(model.phases) == index)
    return np.asarray(inside / inside.sum()) if inside.any() else law


def _starting_in(model: DiscreteChain, level: Any, law: Floats | None = None) -> DiscreteChain:
    law = law_in_time(model) if law is None else law
    return model.with_free(model.free | {"initial": _within(model, level, law)})


def _recorder(record: Dwells) -> tuple[float, float | None] | None:
    return (record.dead_time, record.critical_time) if record.dead_time or record.critical_time else None


def _lifetimes(records: Sequence[Arrivals]) -> list[Outline]:
    """One sample each. One that ended takes the middle one of the limits that it came under, if there are any."""
    limits = np.sort([each.tail for each in records if each.tail])
    later = (limits[np.searchsorted(limits, each.duration) :] for each in records)
    return [
        Outline(Arrivals, 1, limit=each.tail or (some[len(some) // 2] if len(some) else math.inf))
        for each, some in zip(records, later, strict=True)
    ]


def outlines(records: Any, model: Any) -> list[Outline]:
    """The outline of each record, as this model sees it."""
    if isinstance(records[0], Arrivals):
        if isinstance(model, PhaseType) and all(len(each) + bool(each.tail) == 1 for each in records):
            return _lifetimes(records)
        tick = clock(records) if isinstance(model, ArrivalModel) else 0.0
        return [Outline(Arrivals, len(each), width=tick, duration=each.tail and each.duration) for each in records]
    if isinstance(records[0], Dwells):
        return [
            Outline(
                Dwells,
                len(each),
                duration=each.durations.sum(),
                censored=each.censored,
                recorder=_recorder(each),
                first=each.levels[0],
            )
            for each in records
        ]
    if isinstance(records[0], Counts):
        return [Outline(Counts, len(each), np.flatnonzero(np.isnan(each.counts)), each.width) for each in records]
    return [
        Outline(
            Series,
            len(each),
            np.flatnonzero(missing(each.values)),
            times=None if each.gaps is None else np.cumsum(each.gaps),
            first=None if missing(each.values[:1]).flat[0] else each.values.flat[0],
        )
        for each in records
    ]
