"""Streams of events, dwells and phase-type samples. Each is a row of a wait, its level and the mark that ends it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers, edges_of
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.engine.causal_events import NO_MOVE, take_events, ties_run_away
from bimarkov.engine.causal_pairs import LANES
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.arrival_encoding import batch_sizes
from bimarkov.models.arrivals import BMAP
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.continuous_chain import LevelModel
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Start, added_at
from bimarkov.models.levels import landings, level_indices
from bimarkov.models.phase_type import PhaseType
from bimarkov.online.columns import Columns, quotient, set_totals, totals_at, weighted_logs
from bimarkov.online.feed import NEVER, Chunk, Feed, Needs, Quick

LONGEST = 1e300


class CoarseClockError(InputError):
    """Tied stamps have taken a learner over."""


def as_events(data: Any) -> Record:
    """Plain numbers are gaps."""
    return data if isinstance(data, Record) else Arrivals(data if np.ndim(data) else [data])


class EventFeed(Feed[ContinuousModel]):
    """Any continuous-time family. Time stamps are taken as exact."""

    def __init__(self, start: ContinuousModel, needs: Needs) -> None:
        super().__init__(start)
        n, self.kernel = self.n, take_events
        self._dwells, self._renews = isinstance(start, LevelModel), isinstance(start, PhaseType)
        self.noun = "dwell" if self._dwells else "gap"
        if not self._dwells and len(start.moves) == 2:
            self.quick = Quick(0.0, LONGEST)

        columns, states, allowed = Columns(1 + n), np.arange(n), start.moves > 0
        self._time = columns.add(True, states, counted=False)
        self._moves = columns.add(allowed, states[:, None], floored=True)
        values, partners = self._factors()
        columns.ratio(values, self._moves, values, self._time[:, None])
        is_probability = np.zeros(self._one + 1, np.int64)
        self._entries: Integers = np.empty(0, np.int64)
        if self._renews:
            alpha, possible = self.places["alpha"], start.free["alpha"] > 0
            self._entries = columns.add(True, np.full(n, n), floored=possible)
            columns.ratio(alpha[possible], self._entries[possible], alpha[0], self._entries[possible])
            is_probability[alpha] = 1
        tags = self._moves.copy()
        np.fill_diagonal(tags[0], self._time)
        self._open(
            needs,
            columns,
            lanes=LANES,
            depth=max(2 * max(start.phases) ** 2, 3 * n),
            row_size=3,
            row_length=3,
            tags=tags,
            moves=start.moves,
            fills=np.column_stack([np.flatnonzero(allowed), values[allowed], partners[allowed]]),
            fill_count=int(allowed.sum()),
            edges=edges_of(start.phases),
            laws=len(start.phases),
            unit=np.arange(2 * LANES) == LANES,
            in_time=1,
            exits=np.zeros(n),
            speeds=np.zeros(n),
            level=-1,
            spacing=[np.inf],
            entries=int(self._entries[0]) if self._renews and needs.sums and needs.exact else 0,
            rows_before_jump=int(self._dwells or self._renews),
            is_probability=is_probability,
        )

    def _factors(self) -> tuple[Any, Any]:
        """For each move, the two values whose product it is."""
        partners = np.full(self.start.moves.shape, self._one)
        if not self._renews:
            numbered = self.start.with_free({name: places.astype(np.float64) for name, places in self.places.items()})
            return numbered.moves.astype(np.int64), partners
        rates, partners[1] = self.places["S"], self.places["alpha"]
        return np.array([rates, np.repeat(rates.diagonal()[:, None], self.n, axis=1)]), partners

    def _room(self, width: int) -> dict[str, Floats]:
        pairs = 2 * max(self.start.phases) ** 2
        return {
            "spare": np.zeros((self.n, width)),
            "terms": np.zeros((3, self.n, width)),
            "squares": np.zeros((pairs, width)),
            "square_logs": np.zeros(pairs),
        }

    def encode(self, data: Any) -> Chunk:
        if self._dwells:
            if not isinstance(data, Dwells):
                raise InputError(
                    f"A stream of {type(self.start).__name__} cannot use {type(data).__name__}. Give it "
                    "Dwells(levels, durations), or let time pass by wait(time, level)."
                )
            data.require_ideal("A stream")
            return self._encode_dwells(data)
        record = as_events(data)
        if not isinstance(record, Arrivals):
            raise InputError(
                f"A stream of {type(self.start).__name__} cannot use {record!r}. Give it gaps, or Arrivals. "
                "For counts, use a hidden chain with a Poisson channel."
            )
        rows = np.zeros((len(record), 3))
        rows[:, 0] = record.gaps
        rows[:1, 0] += self.w.waited
        if record.sizes is not None:
            rows[:, 2] = batch_sizes(self.start, [record])[0] - 1
        return Chunk(rows, {"waited": record.tail + (0.0 if len(record) else self.w.waited)})

    def _encode_dwells(self, record: Dwells) -> Chunk:
        """A censored dwell is held back, since the next chunk may go on with it."""
        w, rows = self.w, np.zeros((len(record), 3))
        rows[:, 0] = record.durations
        rows[:, 1] = level_indices(self.start.labels, record.levels, np.array([0, len(record)]), "dwell")
        if w.waited and rows[0, 1] == w.level:
            rows[0, 0] += w.waited
        elif w.waited:
            rows = np.concatenate([[[w.waited, w.level, 0]], rows])
        elif w.seen and w.law[w.edges[int(rows[0, 1])] : w.edges[int(rows[0, 1]) + 1]].max() == -np.inf:
            raise InputError(
                f"Dwell 0 is in level {record.levels[0]}, which cannot follow the dwell before it. If it goes on with "
                "that dwell, give that one as censored."
            )
        if not record.censored:
            return Chunk(rows, {})
        return Chunk(rows[:-1], {"waited": max(rows[-1, 0], 5e-324), "level": int(rows[-1, 1])})

    def _refusal(self, row: Floats, number: int) -> InputError:
        if row[0] or not ties_run_away(self.w):
            return super()._refusal(row, number)
        return CoarseClockError(
            f"{self.w.ties / self.w.clock:.0%} of the gaps are zero. A stream takes stamps as exact, so these ties are "
            "driving a rate to infinity, and the estimate is of no use. Use fit, which allows for a coarse clock; or "
            "stream the counts in equal intervals to a hidden chain with a Poisson channel; or merge the ties into "
            "the batches of a BMAP."
        )

    @contextmanager
    def now(self) -> Iterator[None]:
        w = self.w
        if not w.waited:
            yield
            return
        before, w.due = w.lasting.copy(), NEVER
        try:
            self.run(np.array([[0.0, max(w.level, 0), NO_MOVE]]))
            yield
        finally:
            w.lasting[:], w.inbox[0] = before, 0.0

    def stationary_start(self, model: ContinuousModel) -> Start:
        return Start(model.free["alpha"]) if self._renews else model.start_at_jump()

    def predict(self, model: ContinuousModel, state: Floats, horizon: Any) -> Floats:
        time = checks.non_negative(checks.numbers(horizon, "horizon", ()), "horizon", "A horizon")
        return np.asarray(state @ model.transition(float(time)))

    def statistics(self, model: ContinuousModel, totals: Floats) -> dict[str, Any]:
        return model.tallies(quotient(totals_at(totals, self._moves), model.moves), totals[self._time])

    def evidence(self, model: ContinuousModel, totals: Floats) -> dict[str, Evidence]:
        w = self.w
        counts, risks = (added_at(at[:, 0], totals[at[:, 1]], w.value_count) for at in (w.numerators, w.exposures))
        return {
            name: Evidence.of_rates(model.free[name], quotient(counts[at], model.free[name]), risks[w.groups[at]])
            for name, at in self.places.items()
        }

    def auxiliary(self, candidate: ContinuousModel, totals: Floats) -> float:
        counts, leaving = totals_at(totals, self._moves), totals[self._time] @ candidate.moves.sum(axis=(0, 2))
        if not isinstance(candidate, PhaseType):
            return weighted_logs(counts, candidate.moves) - leaving
        # A phase-type sample ends at its exit, and the first one's entry is the first state's term.
        entries = np.maximum(totals[self._entries] - self.first_states(), 0.0)
        factors = (counts[0], candidate.moves[0]), (counts[1].sum(axis=1), candidate.exits), (entries, candidate.alpha)
        return sum(weighted_logs(*pair) for pair in factors) - leaving

    def record(self, rows: Floats) -> Record:
        """Rows as data for the model."""
        if self._dwells:
            return Dwells(np.array(self.start.labels)[rows[:, 1].astype(np.int64)], rows[:, 0])
        return Arrivals(rows[:, 0], rows[:, 2] + 1 if rows[:, 2].any() else None, resolution=0)

    def sweep(self, model: ContinuousModel, rows: Floats, law: Floats, opens: bool) -> Floats:
        plain = model if self._dwells else BMAP.unchecked({"D": model.moves}, phases=model.phases, labels=model.labels)
        found = plain.with_free(plain.free | {"initial": law}).statistics(self.record(rows))
        totals = np.zeros(self.w.size)
        totals[self._time] = found.occupation
        seen = found.jumps[None] if found.events is None else found.events
        set_totals(totals, self._moves, np.concatenate([found.jumps[None], seen]))
        totals[self._entries] = seen[0].sum(axis=0)[: len(self._entries)]
        return totals

    def tamed(self, rows: Floats, wild: Any) -> Floats:
        rows = rows.copy()
        rows[wild, 0] = np.minimum(rows[wild, 0], rows[~wild, 0].max())
        return rows

    def state_from_row(self, model: ContinuousModel, rows: Floats) -> Floats:
        return rows @ landings(model.moves[1]) if self.w.rows_before_jump else rows

    def row_from_state(self, row: Floats, smoothed: Floats) -> Floats:
        if not self.w.rows_before_jump:
            return smoothed
        joint = row[:, None] * landings(self.start.moves[1])
        return joint @ quotient(smoothed, joint.sum(axis=0))
