"""Dwell records that have a dead time or a critical time, prepared for the sweep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.dwells import Dwells
from bimarkov.engine.interpolated import Interpolated
from bimarkov.engine.job import DECODE, FILTER, GRADIENT
from bimarkov.engine.lookup import Lookup
from bimarkov.engine.stage import Pair
from bimarkov.engine.sweep import Outcome, Request
from bimarkov.engine.track import Track
from bimarkov.errors import ImpossibleDataError, InputError
from bimarkov.models.continuous import ContinuousModel, for_rates
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Encoding, Expectation, Start, joined
from bimarkov.models.missed.apparent import OPEN, SHUT, Apparent, ones, require_two_levels
from bimarkov.models.missed.laws import ApparentLaw
from bimarkov.models.missed.survivor import EXACT_PIECES, lay_out
from bimarkov.models.missed.traced import Traced, gradients

MOST_DEAD_TIMES = 1000
MOST_RESOLVED = 20.0  # moves in a dead time, beyond which a probability of zero may be rounding


class Layout(NamedTuple):
    """The pieces for one level under one dead time: the exact ones if it is positive, and then the asymptotic."""

    dead_time: float
    level: int
    first: float  # the length of the first asymptotic piece
    asymptotic: int


class Edge(NamedTuple):
    """What settles a record's start and end vectors."""

    dead_time: float
    critical_time: float | None
    first_level: int
    last_level: int
    censored: bool


class Parts(NamedTuple):
    """All that a model gives the sweep, traced back to its generator and its initial law."""

    model: ContinuousModel
    inputs: list[Traced]
    views: dict[float, Apparent]
    jumps: list[Traced]  # out of each layout's level
    tables: list[Traced]
    decays: list[float]
    vectors: list[tuple[Traced, Traced]]  # for each edge


class MissedEncoding(Encoding[ContinuousModel]):
    """Each dwell is the jump into it, with the dead time that shows it, and then the survivor matrix for the rest.

    Kind 0 is no jump, and kind k + 1 is the jump out of the level of layout k.
    """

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
            own, dead_time = self._owners == number, float(dead_times[number // 2])
            first, count, rows = lay_out(durations[own], dead_time)
            values[own] = rows + np.array([0, 0, used])
            used += count + 2 * EXACT_PIECES * (dead_time > 0)
            self._layouts.append(Layout(dead_time, number % 2, first, count))
        firsts, lasts = np.cumsum(lengths) - lengths, np.cumsum(lengths) - 1
        kinds = (self._owners ^ 1) + 1
        kinds[firsts] = 0
        super().__init__(Track(values, kinds, lengths), len(levels), model.phases, levels[firsts])
        places: dict[Edge, int] = {}
        ends = zip(records, levels[firsts].tolist(), levels[lasts].tolist(), strict=True)
        edges = [Edge(each.dead_time, each.critical_time, first, last, each.censored) for each, first, last in ends]
        self._edge_of = np.array([places.setdefault(edge, len(places)) for edge in edges])
        self._edges, self._latest = list(places), None
        if any(edge.critical_time and not edge.first_level == edge.last_level == OPEN for edge in places):
            raise InputError(f"A group must begin and end in the model's second level, {model.labels[OPEN]!r}.")

    def _parts(self, model: ContinuousModel) -> Parts:
        latest: Parts | None = self._latest
        if latest and latest.model is model:
            return latest
        G, initial = Traced(model.generator), None if model.initial is None else Traced(model.initial[None])
        views = {each.dead_time: Apparent(model, each.dead_time, G) for each in self._layouts[::2]}
        parts = Parts(model, [G, initial] if initial else [G], views, [], [], [], [])
        for dead_time, level, first, count in self._layouts:
            survivor = views[dead_time].levels[level]
            exact = [survivor.exact()] if dead_time else []
            parts.jumps.append(survivor.jump)
            parts.tables.extend([*exact, survivor.asymptotic(first, count, survivor.right)])
            parts.decays.extend([0.0] * len(exact) + [survivor.decay])
        for edge in self._edges:
            view = views[edge.dead_time]
            if edge.critical_time:
                parts.vectors.append(view.group_vectors(edge.critical_time))
            else:
                jump = view.levels[edge.last_level].jump
                size, others = jump.value.shape
                end = ones(size) if edge.censored else jump @ ones(others)
                parts.vectors.append((view.entry(edge.first_level, initial), end))
        self._latest = parts  # type: ignore[assignment]
        return parts

    def _padded(self, arrays: Sequence[Floats]) -> Floats:
        """Matrices or vectors in one stack, each in the first corner of its place."""
        stack = np.zeros((len(arrays), *[self.slots.shape[1]] * arrays[0].ndim))
        for place, array in zip(stack, arrays, strict=True):
            place[tuple(map(slice, array.shape))] = array
        return np.maximum(stack, 0.0, out=stack)

    def step(self, model: ContinuousModel) -> Pair:
        parts, n = self._parts(model), self.slots.shape[1]
        jumps = Lookup.of(self._padded([np.eye(n), *(jump.value for jump in parts.jumps)]))
        return Pair.of(jumps, Interpolated.of([table.value for table in parts.tables], parts.decays, n))

    def _vectors(self, model: ContinuousModel, side: int) -> Floats:
        return self._padded([pair[side].value.ravel() for pair in self._parts(model).vectors])[self._edge_of]

    def ends(self, model: ContinuousModel) -> Floats:
        return self._vectors(model, 1)

    def stationary_start(self, model: ContinuousModel) -> Start:
        view = self._parts(model).views[self._layouts[0].dead_time]
        flows = [view.occupancy.value[0, other] @ view.G.value[other, own] for own, other in permutations(view.states)]
        return Start(np.concatenate([flow / (2 * flow.sum()) for flow in flows]), lambda _: {})

    def run(self, model: ContinuousModel, purpose: int) -> Outcome:
        request = Request(self.track, self._vectors(model, 0), self.ends(model), purpose, self.groups(model))
        return self._checked_sweep(model, request)

    def _checked_sweep(self, model: ContinuousModel, request: Request) -> Outcome:
        try:
            return super()._checked_sweep(model, request)
        except ImpossibleDataError:
            fastest, dead_time = -model.generator.min(), self._layouts[-1].dead_time
            if fastest * dead_time < MOST_RESOLVED:
                raise
            raise InputError(
                f"With rates up to {fastest:g}, a dwell that outlasts the dead time, {dead_time:g}, is too unlikely to "
                "compute. Start from slower rates, in the data's unit of time."
            ) from None

    def expect(self, model: ContinuousModel) -> Expectation:
        parts, outcome = self._parts(model), self.run(model, GRADIENT)
        for_jumps, for_terms = outcome.gradient
        seeds = [
            (jump, pull[tuple(map(slice, jump.value.shape))])
            for jump, pull in zip(parts.jumps, for_jumps[1:], strict=True)
        ]
        for table in parts.tables:
            seeds.append((table, for_terms[: table.value.size].reshape(table.value.shape)))
            for_terms = for_terms[table.value.size :]
        for number, vectors in enumerate(parts.vectors):
            for vector, pulls in zip(vectors, (outcome.start_gradients, outcome.finals), strict=True):
                pull = (self._edge_of == number) @ pulls
                seeds.append((vector, pull[: vector.value.size].reshape(vector.value.shape)))
        for_G, *for_initial = gradients(seeds, parts.inputs)
        found, weights = (model.pool(np.array([each, each])) for each in (for_rates(for_G), self._exposure(parts)))
        for each in for_initial:
            found["initial"], weights["initial"] = each[0], np.full(self.states, float(len(self._edge_of)))
        evidence = {name: Evidence(found[name], weights[name], model.free[name]) for name in found}
        first_states = self.over_states(self._vectors(model, 0) * outcome.start_gradients, self.first_levels).sum(
            axis=0
        )
        return Expectation(outcome.log_likelihood, evidence, first_states, self.start(model), {}, self.findings)

    def _exposure(self, parts: Parts) -> Floats:
        """For each rate, about the time that the model spends in its state during so many dwells. It scales steps."""
        view = parts.views[self._layouts[0].dead_time]
        share = view.occupancy.value[0]
        openings = (share[view.states[SHUT]] @ view.levels[SHUT].jump.value).sum()
        return np.outer(share * (self.observations / 2 / openings), np.ones(self.states))

    def findings(self, *_: Any) -> NoReturn:
        raise InputError("Expected jump counts are not defined for dwells with a dead time. Use gradient instead.")

    def predict(self, model: ContinuousModel, outcome: Outcome, horizon: float) -> Floats:
        parts, laws = self._parts(model), np.zeros((len(outcome.finals), self.states))
        for number, edge in enumerate(self._edges):
            view, own, level = parts.views[edge.dead_time], self._edge_of == number, edge.last_level
            finals, known = outcome.finals[own, : model.phases[level]], 0.0
            if not edge.censored:  # the dwell is known to have ended, so the next one lasts the dead time
                finals, level, known = finals @ view.levels[level].jump.value, 1 - level, edge.dead_time
            if edge.critical_time or horizon < known:
                raise InputError("Give a horizon of at least the dead time, and records that are not cut into groups.")
            laws[own] = finals @ model.transition(horizon - known)[view.states[level]]
        return laws

    def predictive_laws(self, model: ContinuousModel) -> Iterator[tuple[Flags, int, ApparentLaw]]:
        """For the dwells of each layout: which they are, their level, and their laws given all that came before."""
        parts, rows = self._parts(model), self.run(model, FILTER).rows
        jumps, priors = self._padded([jump.value for jump in parts.jumps]), np.zeros(rows.shape)
        for number, jump in enumerate(jumps):
            before = np.flatnonzero(self._owners[:-1] == number)
            priors[before + 1] = rows[before] @ jump
        priors[self.track.edges[:-1]] = self._vectors(model, 0)
        priors /= priors.sum(axis=1, keepdims=True)
        for number, (dead_time, level, *_) in enumerate(self._layouts):
            own = self._owners == number
            yield own, level, ApparentLaw(parts.views[dead_time].levels[level], priors[own, : model.phases[level]])

    def per_record(self, model: ContinuousModel, rows: Floats, purpose: int) -> list[Any]:
        if purpose == FILTER:  # it is to know that each dwell ends where it does
            weights = self._padded([jump.value.sum(axis=1) for jump in self._parts(model).jumps])[self._owners]
            weights[self.track.edges[1:] - 1] = self.ends(model)
            rows = rows * weights
            rows /= rows.sum(axis=1, keepdims=True)
        levels: Integers = self._levels.astype(np.int64)
        return super().per_record(model, rows if purpose == DECODE else self.over_states(rows, levels), purpose)
