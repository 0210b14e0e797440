"""Dwell records, prepared for the sweep."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.checks import chunks
from bimarkov.engine.job import DECODE, FILTER
from bimarkov.engine.stage import Pair
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.track import Track
from bimarkov.models.continuous import ContinuousModel, findings_of
from bimarkov.models.encoding import Findings, joined
from bimarkov.models.waits import Kind, WaitEncoding, cut

SPREADING = "spread durations x that were rounded to a step q over it: abs(x + q * rng.uniform(-0.5, 0.5, len(x)))"


def level_changes(levels: NDArray[np.uint16], arrivals: Any, count: int) -> tuple[list[Kind], NDArray[np.uint16]]:
    """The kinds of jump that occur in a sequence of levels, and the kind that leads into each of its entries.

    At the positions `arrivals`, such as the start of a record, nothing leads in: those have mark 0.
    """
    codes = np.roll(levels, 1)
    codes[arrivals] = levels[arrivals]
    codes += levels * np.uint16(count)
    plain = codes[arrivals]
    occurs = np.zeros(count * count, np.int64)
    for _, chunk in chunks(codes):
        occurs += np.bincount(chunk, minlength=count * count)
    occurs -= np.bincount(plain, minlength=count * count)
    kinds = sorted(
        [Kind(1, code % count, code // count) for code in np.flatnonzero(occurs).tolist()]
        + [Kind(0, level, level) for level in np.unique(levels[arrivals]).tolist()],
        key=lambda kind: kind.target,
    )
    table = np.zeros((2, count * count), np.uint16)
    for number, kind in enumerate(kinds):
        table[kind.mark, kind.target * count + kind.source] = number
    for _, chunk in chunks(codes):
        chunk[:] = table[1][chunk]
    codes[arrivals] = table[0][plain]
    return kinds, codes


class DwellEncoding(WaitEncoding):
    """Each dwell is the jump into its level and then a wait. Unless it is censored, a record closes with any jump.

    With `times`, the dwells are cut there, and the rows are those at the cuts.
    """

    noun = "dwell"
    cure_for_zeros = SPREADING

    def __init__(
        self,
        model: ContinuousModel,
        levels: NDArray[np.uint16],
        durations: Sequence[Floats],
        censored: Flags,
        times: Sequence[Any] | None = None,
    ) -> None:
        observations, lengths = len(levels), np.array([len(each) for each in durations])
        no_jump = np.cumsum(lengths) - lengths
        self._pieces = times and [cut(waits, at) for waits, at in zip(durations, times, strict=True)]
        if self._pieces:
            owners = joined([pieces.owners + first for pieces, first in zip(self._pieces, no_jump, strict=True)])
            durations = [pieces.waits for pieces in self._pieces]
            levels, lengths = levels[owners], np.array([len(each) for each in durations])
            no_jump = np.union1d(np.cumsum(lengths) - lengths, np.flatnonzero(np.diff(owners) == 0) + 1)
        kinds, codes = level_changes(levels, no_jump, len(model.phases))
        track = Track(joined(durations)[:, None], codes, lengths)
        self._last_levels, self.closed = levels[track.edges[1:] - 1], ~censored
        super().__init__(model, track, observations, kinds, levels[track.edges[:-1]])

    def step(self, model: ContinuousModel) -> Pair:
        return Pair.of(self.jump(model), self.wait(model))

    def ends(self, model: ContinuousModel) -> Floats:
        return np.where(self.closed[:, None], self.exits(model)[self._last_levels], ~self._padding[self._last_levels])

    def findings(self, model: ContinuousModel, outcome: Outcome) -> Findings:
        for_jump, for_wait = outcome.gradient
        pull, occupation = self.gathered(model, for_wait, for_jump)
        pull[1] += self.over_states(outcome.finals[self.closed], self._last_levels[self.closed]).sum(axis=0)[:, None]
        return findings_of(model, pull, occupation)

    def final_states(self, model: ContinuousModel, outcome: Outcome) -> Floats:
        finals = self.over_states(outcome.finals, self._last_levels)
        return np.where(self.closed[:, None], finals @ model.moves[1], finals)

    def per_record(self, model: ContinuousModel, rows: Floats, purpose: int) -> list[Any]:
        if purpose != DECODE:
            levels = self.targets[self.track.kinds]
            if purpose == FILTER and not self._pieces:
                self._condition_on_ending(model, rows, levels)
            rows = self.over_states(rows, levels)
        results = super().per_record(model, rows, purpose)
        if self._pieces:
            return [each[pieces.stops] for each, pieces in zip(results, self._pieces, strict=True)]
        return results

    def _condition_on_ending(self, model: ContinuousModel, rows: Floats, levels: Integers) -> None:
        """Let the filter know that each dwell ends where it does, which the sweep learns only with the next."""
        weights = self.exits(model).take(levels, axis=0)
        weights[self.track.edges[1:] - 1] = self.ends(model)
        rows *= weights
        ones = np.ones(rows.shape[1])  # a product is far quicker than a sum along short rows
        lost = np.flatnonzero(rows @ ones == 0)  # every state with an exit had less than 1e-308
        rows[lost] = weights[lost]
        rows /= (rows @ ones)[:, None]

    def unfinished(self) -> Integers:
        return self.track.edges[1:][~self.closed] - 1

    def observation_at(self, record: int, position: int) -> int:
        if self._pieces:
            return int(self._pieces[record].owners[position])
        # A dwell too short to reach an exit shows only at the jump into the next.
        follows_zero = position > 0 and self.track.values[self.track.edges[record] + position - 1, 0] == 0
        return position - 1 if follows_zero and len(self.slots) == 1 else position
