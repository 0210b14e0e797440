"""What every filter and learner of a stream can do."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numba import typeof

from bimarkov.arrays import Floats
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.dwells import Dwells
from bimarkov.errors import InputError
from bimarkov.models.base import Model
from bimarkov.models.channels.base import Forecast
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.series_encoding import whole_steps
from bimarkov.models.stepped import SteppedModel
from bimarkov.online import snapshots
from bimarkov.online.event_feed import EventFeed
from bimarkov.online.feed import Feed, Needs, Quick
from bimarkov.online.series_feed import SeriesFeed
from bimarkov.words import counted

NUMBERS = frozenset({float, int, np.float64, np.int64})


class Trace(NamedTuple):
    """A row for each observation of a chunk.

    Attributes:
        states: The probability of each state given the stream so far, as in `Model.filter`.
        log_likelihood: That of the stream so far.
    """

    states: Floats
    log_likelihood: Floats


def feed_for(model: Any, needs: Needs) -> Feed[Any]:
    """A new workspace for a model."""
    if isinstance(model, ContinuousModel):
        return EventFeed(model, needs)
    if isinstance(model, SteppedModel):
        return SeriesFeed(model, needs)
    raise InputError(f"A stream cannot use a {type(model).__name__}. Give a chain, an arrival model or a PhaseType.")


def _is_empty(data: Any) -> bool:
    """Whether this is a list, an array or a column with no rows, as a poll of a quiet source gives."""
    return not data if isinstance(data, list | tuple) else getattr(data, "shape", ())[:1] == (0,)


class Stream:
    """One record that arrives piece by piece. How it is cut into chunks does not change any answer."""

    name: ClassVar[str]
    """What a checkpoint calls this class."""
    options: dict[str, Any]
    """The constructor's keywords."""
    _least, _most, _fractions = Quick()

    def _attach(self, feed: Feed[Any], quick: bool) -> None:
        """If `quick`, Python has no part in an observation, so a single number can go straight to the kernel."""
        self._live, self._memory, self._inbox = feed, feed.w.memory, feed.w.inbox[0].data
        self._least, self._most, self._fractions = feed.quick if quick else Quick()

    @cached_property
    def _kernel(self) -> Any:
        """The compiled function itself, without Numba's dispatch on the types of its arguments."""
        kernel: Any = self._live.kernel
        return kernel.compile(tuple(map(typeof, (self._memory, 1, False, None))))

    @property
    def _feed(self) -> Feed[Any]:
        return self._live

    @property
    def current(self) -> Model:
        """The model with which the next observation will be filtered."""
        return self._feed.start

    @property
    def model(self) -> Model:
        return self.current

    def update(self, data: Any) -> None:
        """Take the next observation, or a chunk of them. A chunk that is refused changes nothing.

        A series takes samples, with NaN for a missing one. An arrival model or a phase-type law takes gaps or
        `Arrivals`, and a continuous chain takes `Dwells`. A tail or a censored dwell goes on into the next chunk.
        """
        if type(data) in NUMBERS and self._least <= data <= self._most and (self._fractions or not data % 1):
            self._inbox[0] = data
            if self._kernel(self._memory, 1, False, None):
                return
        if not _is_empty(data):
            self._take(data, None)

    def trace(self, data: Any) -> Trace:
        """As `update`, and return the filter and the log-likelihood after each observation."""
        reports: list[Floats] = []
        if not _is_empty(data):
            self._take(data, reports)
        rows = np.concatenate(reports) if reports else np.empty((0, 1))
        return Trace(rows[:, :-1], rows[:, -1])

    def wait(self, time: Any, level: Any = None) -> None:
        """Let some time pass with no event. For dwells, name the level in which it passes."""
        if hasattr(self, "_live") and isinstance(self._live, SeriesFeed):
            raise InputError("A series moves in steps, so it cannot wait. Give update a NaN for each missing sample.")
        self.update(Arrivals([], tail=time) if level is None else Dwells([level], [time], censored=True))

    def _take(self, data: Any, reports: list[Floats] | None) -> None:
        rows, leftover = self._live.encode(data)
        with self._whole_or_not_at_all():
            self._live.w.waited = 0.0  # the rows have it now
            self._advance(rows, reports)
            for name, value in leftover.items():
                setattr(self._live.w, name, value)
            if "level" in leftover:
                _ = self.state  # raises if the dwell that is held back is impossible

    def _advance(self, rows: Floats, reports: list[Floats] | None) -> None:
        self._live.run(rows, reports)

    @contextmanager
    def _whole_or_not_at_all(self) -> Iterator[None]:
        before = self._live.w.lasting.copy()
        try:
            yield
        except BaseException:
            self._live.w.lasting[:] = before
            self._live.load()
            raise

    @property
    def observations(self) -> int:
        """How many have been taken, missing samples included."""
        return self._live.w.seen

    @property
    def log_likelihood(self) -> float:
        """That of the stream so far. A learner scores each observation before it learns from it."""
        with self._feed.now():
            return self._feed.log_likelihood

    @property
    def state(self) -> Floats:
        """The probability of each state now: at the last sample, or after the last event and any time since."""
        with self._feed.now():
            return self._feed.state

    def predict(self, horizon: Any = 1) -> Floats:
        """The probability of each state `horizon` samples or time units from now. Several horizons give a row each."""
        if np.ndim(horizon):
            return np.array([self.predict(each) for each in horizon])
        if isinstance(self._feed, SeriesFeed) and not self.observations:  # the first sample takes no step
            horizon = whole_steps(horizon, 1) - 1
        return self._feed.predict(self.current, self.state, horizon)

    def ahead_of(self, model: Model, rows: Floats, horizon: Any) -> Floats:
        """What `predict` gave after each of these rows of a trace, which was filtered with `model`."""
        return self._feed.predict(model, self._feed.state_from_row(model, rows), horizon)

    def forecast(self, horizon: int = 1) -> Forecast:
        """For a series, the law of the sample that comes `horizon` steps from now."""
        model = self.current
        if not isinstance(model, SteppedModel):
            raise InputError(f"{type(model).__name__} has no samples to forecast. Use predict.")
        steps = whole_steps(horizon, 1) - (not self.observations)
        return model.channel.forecast(self.state, model.P, model.laws, self._feed.w.recent, steps)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint as versioned JSON, from which `bimarkov.resume` goes on exactly."""
        from bimarkov.io.checkpoints import save

        save(self, path)

    def snapshot(self) -> tuple[Model | str, dict[str, Any]]:
        """The start, and all that has changed since."""
        return self._live.start, snapshots.taken(self._live.w)

    @classmethod
    def restored(cls, start: Model | str, options: dict[str, Any], state: dict[str, Any]) -> Self:
        """The inverse of `snapshot`."""
        stream = cls(start, **options)  # type: ignore[call-arg]
        stream._restore(state)
        return stream

    def _restore(self, state: dict[str, Any]) -> None:
        snapshots.restore(self._live.w, state)
        self._live.load()

    def __reduce__(self) -> tuple[Any, ...]:
        start, state = self.snapshot()
        return self.restored, (start, self.options, state)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({counted(self.observations, 'observation')})"
