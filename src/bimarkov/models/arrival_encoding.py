"""Events with exact time stamps, prepared for the sweep."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.records import of_record
from bimarkov.engine.job import GRADIENT
from bimarkov.engine.spectral import Spectral
from bimarkov.engine.stage import Pair, Stage
from bimarkov.engine.sweep import Outcome, Request, try_plain
from bimarkov.engine.track import Track
from bimarkov.engine.wait import sub_generators
from bimarkov.errors import ImpossibleDataError
from bimarkov.models.continuous import ContinuousModel, findings_of
from bimarkov.models.encoding import Findings, joined
from bimarkov.models.waits import Kind, WaitEncoding, cut

LEAST_FOR_EIGENBASIS = 4096  # for fewer events, finding the basis costs about as much as it saves


def batch_sizes(model: ContinuousModel, records: Sequence[Arrivals]) -> list[Integers]:
    """Each record's batch sizes, which must be ones that the model has."""
    largest = len(model.moves) - 1
    for number, record in enumerate(records):
        if record.sizes is not None and record.sizes.max(initial=1) > largest:
            at = int(np.argmax(record.sizes > largest))
            raise ImpossibleDataError(
                f"Event {at}{of_record(number, len(records))} is a batch of {record.sizes[at]}, but the "
                f"model's largest batch is {largest}. Use a BMAP that has such batches, or leave the sizes out."
            )
    return [np.ones(len(record), np.uint16) if record.sizes is None else record.sizes for record in records]


class GapEncoding(WaitEncoding):
    """Arrivals, as waits without events that are each followed by some matrix."""

    noun = "gap"

    def __init__(self, model: ContinuousModel, records: Sequence[Arrivals], track: Track) -> None:
        marks = [Kind(mark, 0, 0) for mark in range(len(model.moves))]
        super().__init__(model, track, sum(map(len, records)), marks)
        self._mean_wait = sum(record.duration for record in records) / len(track.values)

    def after_wait(self, model: ContinuousModel) -> Stage:
        """The stage that follows each wait."""
        return self.jump(model, is_diagonal=model.family == "mmpp")

    def step(self, model: ContinuousModel) -> Pair:
        return Pair.of(self.wait(model), self.after_wait(model))

    def _sweep(self, model: ContinuousModel, request: Request) -> Outcome:
        """Take the gradient in the eigenbasis where that proves safe."""
        if request.purpose == GRADIENT and len(self.track.values) >= LEAST_FOR_EIGENBASIS:
            spectral = Spectral.of(sub_generators(*self.blocks(model))[0], self._mean_wait)
            outcome = spectral and try_plain(Pair.of(spectral, self.after_wait(model)), request)
            if outcome and outcome.gradient[0] is not None:
                return outcome
        return super()._sweep(model, request)


class ArrivalEncoding(GapEncoding):
    """Each gap is a wait and then a jump, whose kind is the batch size. A tail is a wait with no jump.

    With `times`, the gaps are cut there, and the rows are those at the cuts.
    """

    def __init__(self, model: ContinuousModel, records: Sequence[Arrivals], times: Sequence[Any] | None = None) -> None:
        waits, kinds = [record.gaps for record in records], None
        self._rows: list[Any] = [slice(len(record)) for record in records]
        self._owners: list[Integers] = []
        if times is not None or any(record.tail or record.sizes is not None for record in records):
            kinds = batch_sizes(model, records)
            for k, record in enumerate(records):
                if record.tail or times is not None:
                    waits[k], kinds[k] = np.append(record.gaps, record.tail), np.append(kinds[k], np.uint16(0))
                if times is not None:
                    waits[k], owners, self._rows[k] = cut(waits[k], times[k])
                    kinds[k] = np.where(np.diff(owners, append=-1) != 0, kinds[k][owners], 0)
                    self._owners.append(owners)
        track = Track(joined(waits)[:, None], joined(kinds) if kinds else None, np.array([len(each) for each in waits]))
        super().__init__(model, records, track)

    def findings(self, model: ContinuousModel, outcome: Outcome) -> Findings:
        return findings_of(model, *self.gathered(model, *outcome.gradient))

    def per_record(self, model: ContinuousModel, rows: Floats, purpose: int) -> list[Any]:
        return [each[wanted] for each, wanted in zip(super().per_record(model, rows, purpose), self._rows, strict=True)]

    def observation_at(self, record: int, position: int) -> int:
        return int(self._owners[record][position]) if self._owners else position
