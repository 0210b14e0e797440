"""What the recursive estimators share: a start, steps at the ends of blocks, an average and a history."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bimarkov.analysis.words import require_model
from bimarkov.arrays import Floats, Integers
from bimarkov.engine import online_steps
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.encoding import Arrays
from bimarkov.online.feed import HISTORY_ROWS, Feed
from bimarkov.online.opening import Opening, fields_of, one_record
from bimarkov.online.stream import Stream

START_AFTER = 2000
NO_AVERAGE = -1.0  # as a workspace's emphasis


class History(NamedTuple):
    """Up to 256 of a learner's estimates, spread evenly over the stream.

    Attributes:
        observations: How many had been taken at each.
        models: The estimates.
    """

    observations: Integers
    models: list[Model]

    def path(self, name: str) -> Floats:
        """One parameter over time, such as "rates" or "means". In a generator the diagonal is zero."""
        free: Arrays = self.models[0].free
        return np.array([model.free[checks.choice(name, "name", free)] for model in self.models])


def number_within(value: Any, name: str, above: float, most: float = math.inf) -> float:
    """A finite number in a range that is open below."""
    if not isinstance(value, Real) or not (above < float(value) <= most and math.isfinite(value)):
        raise InputError(
            f"{name} is {value!r}. Give a number above {above:g}{f', up to {most:g}' * (most < math.inf)}."
        )
    return float(value)


class Learner(Stream, ABC):
    """A stream whose model is learned as it goes. The zeros of the start stay zero, and its order is kept.

    Given a family's name, a learner holds the first `start_after` observations and starts from a fit to them.
    """

    def _begin(
        self, start: Model | str, options: dict[str, Any], start_after: int, rng: int, shape: dict[str, Any]
    ) -> None:
        self._opening: Opening | None = None
        self._early: Feed[Any] | None = None  # answers for the opening, until it grows
        self.options = options
        if isinstance(start, str):
            self._opening = Opening(start, shape, start_after, checks.whole_number(rng, "rng"))
            self._own_options = options
            self.options = options | {"start_after": self._opening.wanted, "rng": self._opening.rng} | shape
            return
        for name in shape:
            raise InputError(f"{type(self).__name__} has no option {name!r} for a start that is a model. Leave it out.")
        require_model(start)
        self._start(start)

    @abstractmethod
    def _prepared(self, start: Model) -> Feed[Any]:
        """A workspace for this start, set for the estimator and its options."""

    def _step(self) -> None:
        """Change the values at the end of a block, where the kernel does not."""
        raise NotImplementedError

    def _start(self, start: Model) -> None:
        feed = self._prepared(start)
        self._attach(feed, quick=feed.w.method != online_steps.IN_PYTHON)

    def _after_opening(self, start: Model, opening: Opening, pieces: list[Any], reports: Any = None) -> Learner:
        """A learner that has taken the pieces. It takes no step among those that its start was fitted to."""
        warm_up = max(self._own_options["warm_up"] or 0, opening.wanted)
        learner = type(self)(start, **self._own_options | {"warm_up": warm_up})  # type: ignore[call-arg]
        learner._take(one_record(pieces), reports)
        return learner

    def _take(self, data: Any, reports: list[Floats] | None) -> None:
        if (opening := self._opening) is None:
            super()._take(data, reports)
        elif start := opening.add(piece := opening.checked(data)):
            self.__dict__ = self._after_opening(start, opening, [*opening.pieces, piece], reports).__dict__
        else:
            self._early = None

    @property
    def started(self) -> bool:
        """Whether the learner has its start. Until then, each answer comes from a fit to what it holds."""
        return self._opening is None

    @property
    def _feed(self) -> Feed[Any]:
        if (opening := self._opening) is None:
            return self._live
        if not opening.pieces:
            raise InputError("The learner has no model yet. Give it some observations first.")
        if self._early is None:
            start = opening.fitted(one_record(opening.pieces))
            self._early = self._after_opening(start, opening, opening.pieces)._live
        return self._early

    @property
    def observations(self) -> int:
        return super().observations if self._opening is None else self._opening.count

    @property
    def until_step(self) -> int:
        """How many more observations will be filtered with `current`."""
        return self._feed.w.due - self._feed.w.seen

    def _advance(self, rows: Floats, reports: list[Floats] | None) -> None:
        feed, w, begin = self._live, self._live.w, 0
        if w.method != online_steps.IN_PYTHON:
            feed.run(rows, reports)
            return
        while begin < len(rows):
            room = len(w.backlog) - w.backlog_count if len(w.backlog) else len(rows)
            part = rows[begin : begin + min(w.due - w.seen, room)]
            self._run(part, reports, begin)
            begin += len(part)
            if w.seen == w.due:
                self._step()
                online_steps.conclude(w.memory)

    def _run(self, part: Floats, reports: list[Floats] | None, first: int) -> None:
        """Take rows within one block. If there is a backlog they join it, and it is used up when full."""
        w = self._live.w
        self._live.run(part, reports, first)
        if len(w.backlog):
            w.backlog[w.backlog_count : w.backlog_count + len(part), : part.shape[1]] = part
            w.backlog_count = (w.backlog_count + len(part)) % len(w.backlog)

    @property
    def current(self) -> Model:
        """The latest iterate, with which the next observation will be filtered."""
        return self._feed.model_of(self._feed.w.values)

    @property
    def model(self) -> Model:
        """The estimate: the average of the iterates if the learner takes one, and otherwise the latest."""
        return self._feed.model_of(self._feed.w.average)

    @property
    def history(self) -> History:
        """The start, the estimate at even intervals since, and the estimate now."""
        feed, w = self._feed, self._feed.w
        rows = w.history[: w.history_count]
        rows = np.concatenate([rows[rows[:, 0] < w.seen][: HISTORY_ROWS - 1], [np.append(w.seen, w.average)]])
        return History(rows[:, 0].astype(np.int64), [feed.model_of(row[1:]) for row in rows])

    def snapshot(self) -> tuple[Model | str, dict[str, Any]]:
        if (opening := self._opening) is None:
            return super().snapshot()
        return opening.family, fields_of(one_record(opening.pieces)) if opening.pieces else {}

    def _restore(self, state: dict[str, Any]) -> None:
        if self._opening is None:
            super()._restore(state)
        elif state:
            self.update(self._opening.kind(**state))
