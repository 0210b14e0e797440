"""The observed levels of a discrete-time chain, prepared for the sweep: step by step, with gaps, or as runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers, edges_of, identity
from bimarkov.data.checks import LARGEST_WHOLE, chunks
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import of_record
from bimarkov.data.series import Series, missing
from bimarkov.engine.job import DECODE
from bimarkov.engine.lookup import Lookup
from bimarkov.engine.powers import Power
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.track import Track
from bimarkov.errors import InputError
from bimarkov.models.channels.discrete import scalars
from bimarkov.models.dwell_encoding import DwellEncoding, level_changes
from bimarkov.models.encoding import Encoding, Findings, Start, added_at, joined
from bimarkov.models.levels import level_indices, level_of_states, same_level
from bimarkov.models.series_encoding import SeriesEncoding, end_to_end, indexed, stepped_on, whole_steps

if TYPE_CHECKING:
    from bimarkov.models.discrete_chain import DiscreteChain


def has_gaps(records: Sequence[Series]) -> bool:
    """Whether any sample is missing."""
    return any(missing(chunk).any() for record in records for _, chunk in chunks(record.values))


class StepEncoding(Encoding["DiscreteChain"]):
    """Each sample is a product with one block `H_ab` (8.12), so the vectors cover only a level's phases."""

    noun = "sample"

    def __init__(self, model: DiscreteChain, records: Sequence[Series]) -> None:
        values, edges = end_to_end(records)
        self.records, self._levels = records, level_indices(model.labels, scalars(values, "a chain"), edges, "sample")
        kinds, codes = level_changes(self._levels, edges[:-1], len(model.phases))
        track = Track(np.empty((len(codes), 0)), codes, np.diff(edges))
        super().__init__(track, len(codes), model.phases, self._levels[edges[:-1]])
        marks, sources, targets = np.array(kinds).T
        rows, columns, n = self.slots[sources][:, :, None], self.slots[targets][:, None, :], self.states
        self._openings = marks == 0
        self._places = np.where((rows == n) | (columns == n) | self._openings[:, None, None], n * n, rows * n + columns)

    def stationary_start(self, model: DiscreteChain) -> Start:
        return model.start_in_time()

    def step(self, model: DiscreteChain) -> Lookup:
        blocks = np.append(model.H, 0.0)[self._places]
        blocks[self._openings] = identity(self.slots.shape[1])
        return Lookup.of(blocks)

    def findings(self, model: DiscreteChain, outcome: Outcome) -> Findings:
        pull = added_at(self._places, outcome.gradient, model.H.size).reshape(model.H.shape)
        return model.chain_findings(pull, self._final_states(outcome).sum(axis=0))

    def _final_states(self, outcome: Outcome) -> Floats:
        return self.over_states(outcome.finals, self._levels[self.track.edges[1:] - 1])

    def predict(self, model: DiscreteChain, outcome: Outcome, horizon: float) -> Floats:
        return stepped_on(self._final_states(outcome), model.H, horizon)

    def per_record(self, model: DiscreteChain, rows: NDArray[Any], purpose: int) -> list[Any]:
        parts = super().per_record(model, rows if purpose == DECODE else self.over_states(rows, self._levels), purpose)
        return [indexed(part, record, purpose) for part, record in zip(parts, self.records, strict=True)]


class GappyEncoding(SeriesEncoding):
    """Where a level is missing the vectors must cover every state, so the labels count as a channel's samples."""

    def __init__(self, model: DiscreteChain, records: Sequence[Series]) -> None:
        super().__init__(model, records)
        first = self.emissions.samples[self.track.edges[:-1], None]
        possible = np.isnan(first) | (first == level_of_states(model.phases))
        self._first_slots = np.where(possible, np.arange(self.states), self.states)

    def findings(self, model: Any, outcome: Outcome) -> Findings:
        return self.chain_findings(model, outcome)

    def groups(self, model: Any) -> Integers:
        return np.arange(self.states + 1)

    def per_record(self, model: Any, rows: NDArray[Any], purpose: int) -> list[Any]:
        return self.split(model.decoded(rows) if purpose == DECODE else rows, purpose)


class RunEncoding(DwellEncoding):
    """A run of l steps in level a is the jump into it and then `H_aa ** (l - 1)` (8.5), at a cost of log(l)."""

    def __init__(self, model: Any, records: Sequence[Dwells]) -> None:
        for number, record in enumerate(records):
            steps = record.durations
            for at in np.flatnonzero((steps < 1) | (steps > LARGEST_WHOLE) | (steps != np.floor(steps)))[:1]:
                raise InputError(
                    f"Dwell {at}{of_record(number, len(records))} lasts {steps[at]:.15g}. A discrete "
                    "chain takes whole numbers of steps from 1 up. For other times, use a continuous chain."
                )
        edges = edges_of([len(record) for record in records])
        levels = level_indices(model.labels, joined([record.levels for record in records]), edges, "dwell")
        censored = np.array([record.censored for record in records])
        super().__init__(model, levels, [record.durations - 1 for record in records], censored)

    def wait(self, model: Any) -> Power:
        return Power.of_steps(np.append(model.moves, 0.0)[self._silent_places], self.longest, self._bounds)

    def findings(self, model: Any, outcome: Outcome) -> Findings:
        for_jump, for_wait = outcome.gradient
        (staying, leaving), _ = self.gathered(model, for_wait, for_jump)
        finals = self.over_states(outcome.finals, self._last_levels)
        pull = np.where(same_level(model.phases), staying, leaving + finals[self.closed].sum(axis=0)[:, None])
        findings: Findings = model.chain_findings(pull, finals[~self.closed].sum(axis=0))
        return findings

    def predict(self, model: Any, outcome: Outcome, horizon: float) -> Floats:
        """The horizon counts from the last step of the last run, so unless that is censored the first step leaves."""
        last = self.over_states(outcome.finals * self.ends(model), self._last_levels)
        if not whole_steps(horizon):
            return last
        following = np.where(self.closed[:, None], self.final_states(model, outcome), last @ model.H)
        return stepped_on(following, model.H, horizon - 1)

    def flaw(self, model: Any) -> None:
        return None
