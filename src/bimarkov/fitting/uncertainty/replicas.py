"""Simulated records that are like given ones: as long, as coarse, and with the same samples missing."""

from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data import Arrivals, Counts, Dwells, Record, Series, clock
from bimarkov.errors import InputError
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.discrete_chain import DiscreteChain

SHORTEST_TRY, MOST_DOUBLINGS, SETTLING = 64, 14, 16  # dwells; the first few seen are not yet in equilibrium


class Outline(NamedTuple):
    """How a record was taken, without what it shows. It is small, so that a task can carry it."""

    kind: type
    length: int
    missing: Integers = np.empty(0, np.int64)
    width: float = 0.0  # of a counting interval, or of a clock's tick
    duration: float = 0.0  # where watching stopped at a set time, and not at an event
    censored: bool = False
    recorder: tuple[float, float | None, Any] | None = None  # a dead time, a critical time and the first level
    times: Floats | None = None  # of samples that are not at equal steps

    def simulate(self, model: Any, rng: np.random.Generator) -> Record:
        """A record that the model might have given instead."""
        if self.kind is Arrivals:
            return self._arrivals(model, rng)
        if self.kind is Dwells:
            return self._dwells(model, rng)
        is_counts = self.kind is Counts
        if is_counts:
            values = model.simulate(self.length, rng, width=self.width).counts
        elif self.times is None:
            values = model.simulate(self.length, rng)
        else:
            values = model.simulate(self.length, rng, times=self.times).values
        if len(self.missing):
            values = values.astype(np.float64)
            values.flat[self.missing] = np.nan
        return Counts(values, self.width) if is_counts else Series(values, self.times)

    def _arrivals(self, model: Any, rng: np.random.Generator) -> Arrivals:
        def draw(count: int, seed: int) -> Arrivals:
            record = model.simulate(count, seed)
            return record if isinstance(record, Arrivals) else Arrivals(record)

        # Each longer try repeats the shorter, so that trying again does not favour slow records.
        seed = int(rng.integers(2**63))
        record = draw(max(self.length, 1), seed)
        while record.duration < self.duration:
            record = draw(2 * len(record), seed)
        if not self.duration and not self.width:
            return Arrivals(record.gaps, record.sizes, resolution=0.0)
        times = np.cumsum(record.gaps)
        if self.width:
            times = np.floor(times / self.width + rng.random()) * self.width
        kept = int(np.searchsorted(times, self.duration)) if self.duration else len(times)
        gaps = np.diff(times[:kept], prepend=0.0) if self.width else record.gaps[:kept]
        tail = self.duration and self.duration - (times[kept - 1] if kept else 0.0)
        return Arrivals(gaps, None if record.sizes is None else record.sizes[:kept], tail, self.width)

    def _dwells(self, model: Any, rng: np.random.Generator) -> Dwells:
        if self.recorder:
            return self._apparent_dwells(model, int(rng.integers(2**63)), *self.recorder)
        if not isinstance(model, DiscreteChain):
            record = model.simulate(self.length, rng)
            cut = np.append(np.ones(self.length - 1), rng.random() if self.censored else 1.0)
            return Dwells(record.levels, record.durations * cut, self.censored)
        if model.initial is None:
            model = model.with_free(model.free | {"initial": model.entry})
        seed, steps = int(rng.integers(2**63)), int(self.duration)
        while (
            len(runs := Dwells.merged(model.simulate(steps, seed), np.ones(steps))) <= self.length and not self.censored
        ):
            steps *= 2
        wanted = slice(None if self.censored else self.length)
        return Dwells(runs.levels[wanted], runs.durations[wanted], self.censored)

    def _apparent_dwells(
        self, model: Any, seed: int, dead_time: float, critical_time: float | None, first: Any
    ) -> Dwells:
        """As many dwells from the same level, or else one whole group, however long that turns out."""
        for count in (SHORTEST_TRY + 2 * self.length << doublings for doublings in range(MOST_DOUBLINGS)):
            ideal = model.simulate(count, seed)
            seen = ideal.impose_dead_time(dead_time) if ideal.durations.max() >= dead_time else ideal.part(0, 1)
            if critical_time:
                cuts = np.flatnonzero((seen.levels[:-1] == 0) & (seen.durations[:-1] > critical_time))
                if len(cuts) > 2:
                    return seen.part(cuts[1], cuts[2]).groups(critical_time)[0]
            elif len(seen) > self.length + SETTLING + 1:
                begin = SETTLING + (seen.levels[SETTLING] != first)
                return seen.part(begin, begin + self.length)
        raise InputError("The fitted model hardly ever gives a record like these. Use its standard errors instead.")


def _recorder(record: Dwells) -> tuple[float, float | None, Any] | None:
    return (
        (record.dead_time, record.critical_time, record.levels[0]) if record.dead_time or record.critical_time else None
    )


def outlines(records: Any, model: Any) -> list[Outline]:
    """The outline of each record, as this model sees it."""
    if isinstance(records[0], Arrivals):
        tick = clock(records) if isinstance(model, ArrivalModel) else 0.0
        return [Outline(Arrivals, len(each), width=tick, duration=each.tail and each.duration) for each in records]
    if isinstance(records[0], Dwells):
        return [
            Outline(Dwells, len(each), duration=each.durations.sum(), censored=each.censored, recorder=_recorder(each))
            for each in records
        ]
    if isinstance(records[0], Counts):
        return [Outline(Counts, len(each), np.flatnonzero(np.isnan(each.counts)), each.width) for each in records]
    return [
        Outline(
            Series,
            len(each),
            np.flatnonzero(each.values != each.values),
            times=None if each.gaps is None else np.cumsum(each.gaps),
        )
        for each in records
    ]
