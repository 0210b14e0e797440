"""Dwell records that have a dead time or a critical time, prepared for the sweep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.dwells import Dwells
from bimarkov.engine.job import DECODE, FILTER, GRADIENT, SCORE
from bimarkov.engine.stage import Pair
from bimarkov.engine.sweep import Outcome, Request, sweep
from bimarkov.engine.track import Track
from bimarkov.errors import ImpossibleDataError, InputError
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Encoding, Expectation, Start, added_at, joined
from bimarkov.models.levels import same_level
from bimarkov.models.matrices import for_rates
from bimarkov.models.missed.apparent import OPEN, require_two_levels, too_fast
from bimarkov.models.missed.laws import ApparentLaw
from bimarkov.models.missed.layout import Layout, lay_out
from bimarkov.models.missed.parts import Boundary, Parts

MOST_DEAD_TIMES = 1000
MOST_RESOLVED = 20.0  # moves in a dead time, beyond which a probability of zero may be rounding


class MissedEncoding(Encoding[ContinuousModel]):
    """Each dwell is the jump into it, with the dead time that shows it, and then the survivor matrix for the rest."""

    noun = "dwell"
    has_em = False

    def __init__(self, model: ContinuousModel, records: Sequence[Dwells], levels: NDArray[np.uint16]) -> None:
        require_two_levels(model)
        lengths = np.array([len(record) for record in records])
        dead_times, which = np.unique([record.dead_time for record in records], return_inverse=True)
        if len(dead_times) > MOST_DEAD_TIMES:
            raise InputError(f"The records have over {MOST_DEAD_TIMES:,} different dead times. Impose one on them all.")
        self._levels, self._owners = levels, (2 * np.repeat(which, lengths) + levels).astype(np.uint16)
        durations, values, used = joined([record.durations for record in records]), np.empty((len(levels), 3)), 0
        self._layouts: list[Layout] = []
        for number in range(2 * len(dead_times)):
            own = self._owners == number
            layout, rows = lay_out(durations[own], float(dead_times[number // 2]))
            values[own] = rows + np.array([0, 0, used])
            used += layout.exact + layout.asymptotic
            self._layouts.append(layout)
        firsts, lasts = np.cumsum(lengths) - lengths, np.cumsum(lengths) - 1
        kinds = (self._owners ^ 1) + 1
        kinds[firsts] = 0
        super().__init__(Track(values, kinds, lengths), len(levels), model.phases, levels[firsts])
        places: dict[Boundary, int] = {}
        ends = zip(records, levels[firsts].tolist(), levels[lasts].tolist(), strict=True)
        boundaries = [
            Boundary(each.dead_time, each.critical_time, first, last, each.censored) for each, first, last in ends
        ]
        self._boundary_of = np.array([places.setdefault(boundary, len(places)) for boundary in boundaries])
        self._boundaries = list(places)
        self._latest: Parts | None = None
        if any(
            boundary.critical_time and not boundary.first_level == boundary.last_level == OPEN for boundary in places
        ):
            raise InputError(f"A group must begin and end in the model's second level, {model.labels[OPEN]!r}.")

    def _parts(self, model: ContinuousModel, traced: bool = False) -> Parts:
        """Those of the latest model are kept, since one sweep asks for them several times."""
        parts = self._latest
        if traced or not parts or parts.model is not model:
            parts = self._latest = Parts(model, self._layouts, self._boundaries, traced)
        return parts

    def step(self, model: ContinuousModel) -> Pair:
        return self._parts(model).step()

    def _starts(self, model: ContinuousModel) -> Floats:
        return self._parts(model).starts.take(self._boundary_of, 0)

    def ends(self, model: ContinuousModel) -> Floats:
        return self._parts(model).ends.take(self._boundary_of, 0)

    def stationary_start(self, model: ContinuousModel) -> Start:
        """The law at the very start of an apparent dwell, with half its weight in each level."""
        apparent = self._parts(model).apparent[self._layouts[0].dead_time]
        flow = apparent.occupancy.value[0].dot(apparent.stays.across.value)
        return Start(flow / (2 * flow.dot(same_level(model.phases))))

    def run(self, model: ContinuousModel, purpose: int) -> Outcome:
        request = Request(self.track, self._starts(model), self.ends(model), purpose, self.groups(model))
        return self._checked_sweep(model, request)

    def _checked_sweep(self, model: ContinuousModel, request: Request) -> Outcome:
        try:
            return super()._checked_sweep(model, request)
        except ImpossibleDataError:
            dead_time = self._layouts[-1].dead_time
            if -model.generator.min() * dead_time < MOST_RESOLVED:
                raise
            raise too_fast(model, dead_time) from None

    def expect(self, model: ContinuousModel) -> Expectation:
        parts, outcome = self._parts(model, traced=True), self.run(model, GRADIENT)
        exposure = self._exposure(parts)
        for_G, for_initial = parts.pull_back(
            outcome.gradient, self._by_boundary(outcome.start_gradients), self._by_boundary(outcome.finals)
        )
        found, weights = (model.pool(np.array([each, each])) for each in (for_rates(for_G), exposure))
        if for_initial is not None:
            found["initial"], weights["initial"] = for_initial, np.full(self.states, float(len(self._boundary_of)))
        evidence = {name: Evidence(found[name], weights[name], model.free[name]) for name in found}
        first_states = added_at(self._first_slots, self._starts(model) * outcome.start_gradients, self.states)
        return Expectation(outcome.log_likelihood, evidence, first_states, self.start(model), {}, self.findings)

    def log_densities(self, model: ContinuousModel) -> Floats:
        """About that of each dwell, given those before. They only steer a fit, so no leak is looked for."""
        request = Request(self.track, self._starts(model), None, SCORE, mixes=True)
        return sweep(self._parts(model).scoring_step(), request).rows[:, 0]

    def _by_boundary(self, rows: Floats) -> Floats:
        """The sum of the records' rows for each boundary."""
        n = rows.shape[1]
        return added_at(self._boundary_of[:, None] * n + np.arange(n), rows, len(self._boundaries) * n).reshape(-1, n)

    def _exposure(self, parts: Parts) -> Floats:
        """For each rate, about the time that the model spends in its state during so many dwells. It scales steps."""
        apparent = parts.apparent[self._layouts[0].dead_time]
        share = apparent.occupancy.value
        dwells = share.dot(apparent.stays.jumps.value).sum()
        return (share.T * (self.observations / dwells)).repeat(self.states, axis=1)

    def findings(self, *_: Any) -> NoReturn:
        raise InputError("Expected jump counts are not defined for dwells with a dead time. Use gradient instead.")

    def predict(self, model: ContinuousModel, outcome: Outcome, horizon: float) -> Floats:
        parts, laws = self._parts(model), np.zeros((len(outcome.finals), self.states))
        for number, boundary in enumerate(self._boundaries):
            apparent, own, level = parts.apparent[boundary.dead_time], self._boundary_of == number, boundary.last_level
            finals, known = outcome.finals[own, : model.phases[level]], 0.0
            if not boundary.censored:  # the dwell is known to have ended, so the next one lasts the dead time
                finals, level, known = finals @ apparent.levels[level].jump.value, 1 - level, boundary.dead_time
            if boundary.critical_time or horizon < known:
                raise InputError("Give a horizon of at least the dead time, and records that are not cut into groups.")
            laws[own] = finals @ model.transition(horizon - known)[apparent.states[level]]
        return laws

    def predictive_laws(self, model: ContinuousModel) -> Iterator[tuple[Flags, int, ApparentLaw]]:
        """For the dwells of each layout: which they are, their level, and their laws given all that came before."""
        parts, rows = self._parts(model), self.run(model, FILTER).rows
        priors = np.zeros(rows.shape)
        for number, jump in enumerate(parts.jumps):
            before = np.flatnonzero(self._owners[:-1] == number)
            priors[before + 1] = rows[before] @ jump
        priors[self.track.edges[:-1]] = self._starts(model)
        priors /= priors.sum(axis=1, keepdims=True)
        for number, layout in enumerate(self._layouts):
            own, survivor = self._owners == number, parts.apparent[layout.dead_time].levels[number % 2]
            yield own, number % 2, ApparentLaw(survivor, priors[own, : survivor.size])

    def per_record(self, model: ContinuousModel, rows: Floats, purpose: int) -> list[Any]:
        if purpose == FILTER:  # it is to know that each dwell ends where it does
            weights = self._parts(model).jumps.sum(axis=2)[self._owners]
            weights[self.track.edges[1:] - 1] = self.ends(model)
            rows = rows * weights
            rows /= rows.sum(axis=1, keepdims=True)
        levels: Integers = self._levels.astype(np.int64)
        return super().per_record(model, rows if purpose == DECODE else self.over_states(rows, levels), purpose)
