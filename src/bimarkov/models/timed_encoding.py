"""Samples of a continuous chain at irregular times, prepared for the sweep."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.series import Series
from bimarkov.engine.simulation import simulate_jumps
from bimarkov.engine.stage import Pair
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.track import Track
from bimarkov.engine.wait import Wait
from bimarkov.errors import InputError
from bimarkov.models.base import MOST_SIMULATED, law_in_time
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.encoding import Findings, joined
from bimarkov.models.matrices import hollow
from bimarkov.models.series_encoding import SeriesEncoding

EVERY_KIND = np.array([0.0, 2.0])
MOST_JUMPS_HELD = 2**20


class TimedEncoding(SeriesEncoding):
    """Each sample is a wait and then an emission, `exp(G t) diag(b(y))`. The wait is the last value in its row."""

    def __init__(self, model: Any, records: Sequence[Series]) -> None:
        super().__init__(model, records)
        gaps = joined([np.asarray(record.gaps) for record in records])
        self.track = Track(np.column_stack([self.emissions.rows, gaps]), None, self.track.lengths)
        self._longest = float(gaps.max())

    def step(self, model: Any) -> Pair:
        wait = Wait.of(hollow(model.links)[None], np.zeros((1, self.states)), self._longest, EVERY_KIND)
        return Pair.of(wait._replace(row=self.track.values.shape[1]), self.emit(model))

    def chain_findings(self, model: Any, outcome: Outcome) -> Findings:
        findings: Findings = model.rate_findings(outcome.gradient[0][0])
        return findings

    def mixes(self, model: Any) -> bool:
        return False

    def predict(self, model: Any, outcome: Outcome, horizon: float) -> Floats:
        return np.asarray(outcome.finals @ model.chain.transition(horizon))


def states_at(chain: ContinuousModel, times: Floats, rng: np.random.Generator) -> Integers:
    """Simulate a chain from time 0, and give its state at some ascending times."""
    moves, law = np.array([0 * chain.links, chain.links]), law_in_time(chain)
    if (expected := (law @ chain.links).sum() * times[-1]) > MOST_SIMULATED:
        raise InputError(f"The times span about {expected:.2g} jumps; the limit is {MOST_SIMULATED:,}. Give fewer.")
    states = np.empty(len(times), np.int64)
    state, now, done = int(rng.choice(len(law), p=law)), 0.0, 0
    while done < len(times):
        wanted = int(min(expected + 100, MOST_JUMPS_HELD))
        jumps = simulate_jumps(moves, state, wanted, rng)
        visited, ends = np.append(state, jumps.states), now + np.cumsum(jumps.waits)
        state, now = int(visited[-1]), ends[-1] if len(ends) == wanted else np.inf  # fewer means absorbed
        reached = int(np.searchsorted(times, now))
        states[done:reached], done = visited[np.searchsorted(ends, times[done:reached], side="right")], reached
    return states
