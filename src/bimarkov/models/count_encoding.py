"""Counts per interval, and events stamped by a coarse clock, prepared for the sweep."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from bimarkov.arrays import Floats, Integers
from bimarkov.data.arrivals import ON_EDGE, Arrivals
from bimarkov.data.checks import chunks
from bimarkov.data.counts import Counts
from bimarkov.data.records import of_record
from bimarkov.data.ticks import BusyTicks, busy_ticks
from bimarkov.engine.counting import CountTable
from bimarkov.engine.gather import Gather
from bimarkov.engine.precision import Numbers, widen
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.track import MOST_KINDS, Track
from bimarkov.errors import InputError
from bimarkov.models.arrival_encoding import GapEncoding, batch_sizes
from bimarkov.models.continuous import ContinuousModel, findings_of
from bimarkov.models.encoding import Encoding, Findings, Start, joined
from bimarkov.models.matrices import hollow
from bimarkov.models.waits import cut
from bimarkov.words import counted

LARGEST_COUNT = 50_000
MOST_WORK = 2**33  # a table costs about the largest count squared times the phases cubed


def largest_count(phases: int) -> int:
    """The most arrivals that one interval or tick may hold."""
    return min(LARGEST_COUNT, math.isqrt(MOST_WORK // phases**3))


class Intervals:
    """A kind for each width and count that occurs, and the kinds' matrices. Kind 0 is an interval of no length."""

    def __init__(self, counts: Sequence[Floats], widths: Sequence[float]) -> None:
        """Take each record's counts, with NaN where it was not watched, and its width."""
        self._groups: list[tuple[float, Integers | None, slice]] = []  # a width, its counts or None, and their kinds
        self._latest: tuple[ContinuousModel | None, list[CountTable]] = None, []
        self.kinds = [np.empty(len(each), np.uint16) for each in counts]
        by_width: dict[float, list[int]] = {}
        for record, width in enumerate(widths):
            by_width.setdefault(width, []).append(record)
        for width, records in by_width.items():
            pieces = [(record, *piece) for record in records for piece in chunks(counts[record])]
            found = np.unique(np.concatenate([np.empty(0), *(np.unique(piece) for _, _, piece in pieces)]))
            lowest, watched = self._kind_count, found[~np.isnan(found)].astype(np.int64)
            if len(watched):
                self._add_group(width, watched)
            if len(watched) < len(found):  # NaN sorts last
                self._add_group(width, None)
            for record, start, piece in pieces:
                self.kinds[record][start : start + len(piece)] = lowest + np.searchsorted(found, piece)

    @property
    def _kind_count(self) -> int:
        return int(self._groups[-1][2].stop) if self._groups else 1

    def _add_group(self, width: float, counts: Integers | None) -> None:
        kinds = slice(self._kind_count, self._kind_count + (1 if counts is None else len(counts)))
        if kinds.stop > MOST_KINDS:
            raise InputError(
                f"The records have more than {MOST_KINDS - 1:,} different pairs of a width and a count, which is the "
                "limit. Use fewer different widths."
            )
        self._groups.append((width, counts, kinds))

    def _tables(self, model: ContinuousModel) -> list[CountTable]:
        """The table for each group. The latest are kept, since the gradient goes back through them."""
        owner, tables = self._latest
        if owner is not model:
            unwatched = hollow(model.links)[None]  # every move is silent, so the count is always 0
            tables = [
                CountTable(unwatched, width, np.zeros(1, np.int64))
                if counts is None
                else CountTable(model.moves, width, counts)
                for width, counts, _ in self._groups
            ]
            self._latest = model, tables
        return tables

    def stage(self, model: ContinuousModel) -> Gather:
        identity = widen(np.eye(model.moves.shape[1]))[None]
        return Gather.of(np.concatenate([identity, *(table.matrices for table in self._tables(model))]))

    def pull(self, model: ContinuousModel, gradient: Numbers) -> Floats:
        """The stage's gradient as the pull on each move. The diagonal of the first matrix is the time in each phase."""
        pull = np.zeros(model.moves.shape)
        for table, (_, _, kinds) in zip(self._tables(model), self._groups, strict=True):
            pull += table.pull_back(gradient[kinds])  # an unwatched interval pulls alike on moves of every size
        return pull


def _check_counts(counts: Sequence[Floats], phases: int, place: str, remedy: str) -> None:
    limit = largest_count(phases)
    for number, each in enumerate(counts):
        if np.fmax.reduce(each, initial=0) > limit:
            at = int(np.argmax(each > limit))
            raise InputError(
                f"{place.format(at)}{of_record(number, len(counts))} has {each[at]:,.0f} arrivals, but "
                f"with {counted(phases, 'phase')} the limit is {limit:,}. {remedy}"
            )


class CountEncoding(Encoding[ContinuousModel]):
    """Each interval multiplies by the matrix for its count. Only the watched ones are observations."""

    noun = "interval"

    def __init__(self, model: ContinuousModel, records: Sequence[Counts]) -> None:
        counts = [record.counts for record in records]
        _check_counts(counts, model.phases[0], "Interval {}", "Count in shorter intervals, or use fewer phases.")
        self._intervals = Intervals(counts, [record.width for record in records])
        kinds = joined(self._intervals.kinds)
        track = Track(np.empty((len(kinds), 0)), kinds, np.array([len(record) for record in records]))
        super().__init__(track, len(kinds) - sum(int(np.isnan(each).sum()) for each in counts), model.phases)

    def step(self, model: ContinuousModel) -> Gather:
        return self._intervals.stage(model)

    def stationary_start(self, model: ContinuousModel) -> Start:
        return model.start_in_time()

    def findings(self, model: ContinuousModel, outcome: Outcome) -> Findings:
        return findings_of(model, self._intervals.pull(model, outcome.gradient))

    def predict(self, model: ContinuousModel, outcome: Outcome, horizon: float) -> Floats:
        return np.asarray(outcome.finals @ model.transition(horizon))


class _Layout(NamedTuple):
    """One record's part of the track."""

    waits: Floats
    kinds: NDArray[Any]
    events: Integers  # how many follow each wait
    stops: Integers | None  # the wait whose row is wanted for each time


def _lay_out(record: Arrivals, busy: BusyTicks, kinds: NDArray[Any], tick: float, times: Any) -> _Layout:
    waits, events = busy.empty_before * tick, np.diff(busy.firsts, append=len(record))
    if record.tail or times is not None:
        waits, kinds, events = np.append(waits, record.tail), np.append(kinds, np.uint16(0)), np.append(events, 0)
    if times is None:
        return _Layout(waits, kinds, events, None)
    lengths = np.append(busy.empty_before + 1, record.tail / tick)
    cut(np.array([record.duration]), times)  # for its check, in the user's unit
    ends = np.floor(np.asarray(times, np.float64) / tick + (0.5 + ON_EDGE)) + 1
    pieces, owners, stops = cut(lengths, np.minimum(ends, lengths.sum()))
    busy_end = (np.diff(owners, append=-1) != 0) & (events[owners] > 0)
    return _Layout((pieces - busy_end) * tick, kinds[owners] * busy_end, events[owners] * busy_end, stops)


class ClockEncoding(GapEncoding):
    """Each tick that has events is a wait through the empty ticks before it, and then the matrix for its count.

    A record begins with the tick of the event that opens it, and its tail begins when its last event's tick ends.
    With `times`, the rows are those at the ends of their ticks.
    """

    def __init__(
        self, model: ContinuousModel, records: Sequence[Arrivals], tick: float, times: Sequence[Any] | None = None
    ) -> None:
        batch_sizes(model, records)
        busy = [busy_ticks(record, tick) for record in records]
        counts = [ticks.counts for ticks in busy]
        remedy = "Use fewer phases, or give resolution=0 to take the stamps as exact."
        _check_counts(counts, model.phases[0], "Busy tick {}", remedy)
        self._intervals = Intervals(counts, [tick] * len(records))
        self._layouts = [
            _lay_out(record, busy[k], self._intervals.kinds[k], tick, None if times is None else times[k])
            for k, record in enumerate(records)
        ]
        waits, kinds = [each.waits for each in self._layouts], [each.kinds for each in self._layouts]
        track = Track(joined(waits)[:, None], joined(kinds), np.array([len(each) for each in waits]))
        super().__init__(model, records, track)
        orders = sum(float(gammaln(each.events + 1).sum()) for each in self._layouts)
        self.constant = orders - self.observations * math.log(tick)

    def after_wait(self, model: ContinuousModel) -> Gather:
        return self._intervals.stage(model)

    def findings(self, model: ContinuousModel, outcome: Outcome) -> Findings:
        for_wait, for_ticks = outcome.gradient
        pull = self._intervals.pull(model, for_ticks)
        pull[0] += for_wait[0]
        return findings_of(model, pull)

    def per_record(self, model: ContinuousModel, rows: Floats, purpose: int) -> list[Any]:
        return [
            np.repeat(each, layout.events, axis=0) if layout.stops is None else each[layout.stops]
            for each, layout in zip(super().per_record(model, rows, purpose), self._layouts, strict=True)
        ]

    def observation_at(self, record: int, position: int) -> int:
        return int(self._layouts[record].events[:position].sum())

    def flaw(self, model: ContinuousModel) -> None:
        """A probability of counts is bounded, so ties cannot send it to infinity."""
