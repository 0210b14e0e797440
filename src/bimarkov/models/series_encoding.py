"""Sampled series, prepared for the sweep."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers, edges_of, identity
from bimarkov.data.series import Series
from bimarkov.engine.emission import Emit
from bimarkov.engine.job import DECODE, SMOOTH
from bimarkov.engine.lookup import Lookup
from bimarkov.engine.stage import Pair
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.track import Track
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.domains import Domain
from bimarkov.models.encoding import Encoding, Findings, Start, added_at, joined

if TYPE_CHECKING:
    from bimarkov.models.stepped import SteppedModel


def whole_steps(horizon: Any, least: int = 0) -> int:
    """A horizon in discrete time."""
    return checks.whole_number(horizon, "horizon", least, 2**53)


def stepped_on(laws: Floats, P: Floats, horizon: float) -> Floats:
    """Rows of state probabilities after some more steps."""
    steps = whole_steps(horizon)
    while steps:
        laws = laws @ P if steps % 2 else laws
        P, steps = P @ P, steps // 2
        P /= P.sum(axis=1, keepdims=True)  # or rounding would compound over a long horizon
    return laws


def end_to_end(records: Sequence[Series]) -> tuple[NDArray[Any], Integers]:
    """The records' values in one array, and the edges between them."""
    first = records[0].values
    for number, record in enumerate(records):
        if record.values.shape[1:] != first.shape[1:] or record.values.dtype.kind != first.dtype.kind:
            raise InputError(
                f"Record {number} is {record} and opens with {record.values[0]}, but record 0 is {records[0]} and "
                f"opens with {first[0]}. Give records whose samples are alike."
            )
    return joined([record.values for record in records]), edges_of([len(record) for record in records])


def indexed(rows: NDArray[Any], record: Series, purpose: int) -> Any:
    """The rows under the record's pandas index, if it has one."""
    if record.index is None:
        return rows
    import pandas

    return (pandas.Series if purpose == DECODE else pandas.DataFrame)(rows, record.index, copy=False)


class SeriesEncoding(Encoding["SteppedModel"]):
    """Each sample is a step of the chain and then an emission, `P diag(b(y))`. The first takes no step."""

    noun = "sample"

    def __init__(self, model: SteppedModel, records: Sequence[Series]) -> None:
        values, edges = end_to_end(records)
        self.records, self._laws = records, model.laws
        self.emissions = model.channel.emissions(model.channel.samples(values, edges))
        track = Track(self.emissions.rows, None, edges[1:] - edges[:-1], opens=True, states=len(self._laws))
        super().__init__(track, self.emissions.observations, (sum(model.phases),))
        self._groups = edges_of(model.phases)

    def stationary_start(self, model: SteppedModel) -> Start:
        return model.start_in_time()

    def step(self, model: SteppedModel) -> Pair:
        moves = Lookup.of_probabilities(np.array([identity(self.states), model.P]))
        return Pair.of(moves, self.emit(model))

    def emit(self, model: SteppedModel) -> Emit:
        """The stage that weighs the states by a sample's density."""
        return Emit.of(self.emissions.laws(model.channel), self._laws)

    def _shares(self, model: SteppedModel) -> Floats:
        """The smoothed probability of each law at each sample."""
        return np.add.reduceat(self.run(model, SMOOTH).rows, edges_of(np.bincount(self._laws))[:-1], axis=1)

    def chain_findings(self, model: SteppedModel, outcome: Outcome) -> Findings:
        """The part of `findings` that concerns the chain."""
        return model.chain_findings(outcome.gradient[0][1], outcome.finals.sum(axis=0))

    def findings(self, model: SteppedModel, outcome: Outcome) -> Findings:
        chain, for_channel = self.chain_findings(model, outcome), outcome.gradient[1]
        evidence, moments = self.emissions.findings(model.channel, for_channel, lambda: self._shares(model))
        return Findings(chain.evidence | evidence, lambda: chain.statistics() | {"moments": moments()})

    def predict(self, model: SteppedModel, outcome: Outcome, horizon: float) -> Floats:
        return stepped_on(outcome.finals, model.P, horizon)

    def mixes(self, model: SteppedModel) -> bool:
        return bool(model.P.min() > 1e-100)

    def groups(self, model: SteppedModel) -> Integers:
        return self._groups

    def per_record(self, model: SteppedModel, rows: NDArray[Any], purpose: int) -> list[Any]:
        if purpose == DECODE and model.labels != tuple(range(len(model.labels))):
            rows = np.array(model.labels)[rows]
        return self.split(rows, purpose)

    def split(self, rows: NDArray[Any], purpose: int) -> list[Any]:
        """Each record's own rows."""
        parts = zip(self.records, pairwise(self.track.edges.tolist()), strict=True)
        return [indexed(rows[begin:end], record, purpose) for record, (begin, end) in parts]

    def domains(self, model: SteppedModel) -> dict[str, Domain]:
        own = self.emissions.domains(model.channel)
        return {name: own.get(name, domain) for name, domain in model.domains().items()}

    def is_doubtful(self, model: SteppedModel) -> bool:
        if model.initial is not None:
            return False
        shares = added_at(self._laws, self.start(model).law, len(model.channel))
        return self.emissions.is_doubtful(model.channel, shares * self.observations)
