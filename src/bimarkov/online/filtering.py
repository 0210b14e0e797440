"""Streams under a fixed model: the filter, the fixed-lag smoother and the causal statistics."""

from __future__ import annotations

from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.domains import Rates
from bimarkov.models.encoding import Arrays, Start, Statistics
from bimarkov.models.levels import level_of_states
from bimarkov.online.columns import quotient, weighted_logs
from bimarkov.online.feed import Needs
from bimarkov.online.stream import Stream, feed_for

LONGEST_LAG = 2**20


class StreamFilter(Stream):
    """The state of a stream under a fixed model: now, ahead, or `lag` observations back.

    >>> from bimarkov import MMPP
    >>> live = StreamFilter(MMPP([[-1, 1], [1, -1]], rates=[1, 50]))
    >>> live.update([0.01, 0.02, 0.01])
    >>> busy = live.state[1]
    >>> live.wait(0.5)
    >>> print(f"{busy:.2f} {live.state[1]:.2f}")
    1.00 0.02
    """

    name = "filter"

    def __init__(self, model: Model, lag: int = 0) -> None:
        lag = checks.whole_number(lag, "lag", 0, LONGEST_LAG)
        self.options = {"lag": lag}
        self._attach(feed_for(model, Needs(backlog=lag and lag + 1)), quick=not lag)
        self._replay = feed_for(model, Needs()) if lag else self._live

    def _advance(self, rows: Floats, reports: list[Floats] | None) -> None:
        """Keep the last `lag + 1` observations, and the filter before them."""
        feed, w = self._live, self._live.w
        room, count = len(w.backlog), w.backlog_count
        if len(rows) >= room:
            early = len(rows) - room
            feed.run(rows[:early], reports)
            w.anchor, w.backlog, w.backlog_count = w.law, rows[early:], room
            feed.run(rows[early:], reports, early)
            return
        spent = max(count + len(rows) - room, 0)
        self._replay.restart(w.anchor, w.seen - count)
        self._replay.run(w.backlog[:spent])
        feed.run(rows, reports)
        w.anchor, w.backlog_count = self._replay.w.law, count + len(rows) - spent
        w.backlog[: w.backlog_count] = np.concatenate([w.backlog[spent:count], rows])

    @property
    def smoothed(self) -> Floats:
        """The row of `Model.smooth` for the observation `lag` before the last, or for the first if there are fewer."""
        w, replay = self._live.w, self._replay
        if not w.backlog_count:
            raise InputError("Nothing can be smoothed yet. Give the filter a lag of 1 or more, and an observation.")
        first: list[Floats] = []
        replay.restart(w.anchor, w.seen - w.backlog_count)
        replay.run(w.backlog[:1], first)
        replay.mark()
        replay.run(w.backlog[1 : w.backlog_count])
        replay.w.waited, replay.w.level = w.waited, w.level
        with replay.now():
            smoothed = replay.first_states()
        replay.w.waited = 0.0
        return replay.row_from_state(first[0][0, :-1], smoothed)


class CausalStatistics(Stream):
    """The statistics of `Model.statistics`, forward only and in constant memory, under a fixed model.

    Each observation costs about n**4 operations for n states.
    """

    name = "statistics"

    def __init__(self, model: Model) -> None:
        self.options = {}
        self._attach(feed_for(model, Needs(sums=True)), quick=True)

    @property
    def statistics(self) -> Statistics:
        """The law of the first state, and the expected jumps, occupation times and channel moments so far."""
        return self._feed.summary(self.model)

    def _first_level(self) -> Floats:
        """Ones for the states that the record is known to begin in."""
        feed, levels = self._feed, level_of_states(self._feed.start.phases)
        is_seen = feed.w.conditioned or feed.w.in_time
        return np.where((np.bincount(levels, feed.first_states())[levels] > 0) | (not is_seen), 1.0, 0.0)

    @property
    def gradient(self) -> Arrays:
        """The recursive score (7.12), in the terms of `Model.gradient`. A rate or probability of zero is held there."""
        feed, model = self._feed, self.model
        start = Start.of(model, feed.stationary_start)
        with feed.now():
            gradient = {name: found.gradient for name, found in feed.evidence(model, feed.totals).items()}
            possible = self._first_level()
            for_law = quotient(feed.first_states(), start.law) - possible / (possible @ start.law)
        for name, extra in ({"initial": for_law} if model.initial is not None else start.pull_back(for_law)).items():
            gradient[name] = gradient.get(name, 0.0) + extra
        for name, domain in model.domains().items():
            gradient[name] = np.where(isinstance(domain, Rates) & (model.free[name] == 0), 0.0, gradient[name])
        return model._by_constructor_name(gradient)

    def auxiliary(self, candidate: Any) -> float:
        """EM's auxiliary function (42): the expected log-likelihood of the path and the data under `candidate`.

        For a continuous chain that is sampled, the path is that of the states at the samples.
        """
        feed = self._feed
        shapes = [
            {name: getattr(each, "free", {}).get(name, np.empty(0)).shape for name in feed.places}
            for each in (candidate, feed.start)
        ]
        if type(candidate) is not type(feed.start) or shapes[0] != shapes[1] or candidate.phases != feed.start.phases:
            raise InputError(f"The candidate is {candidate!r}. Give a model of the family and size of {feed.start!r}.")
        with feed.now():
            law = Start.of(candidate, feed.stationary_start).law
            first = weighted_logs(feed.first_states(), law / (self._first_level() @ law))
            return float(first + feed.auxiliary(candidate, feed.totals))
