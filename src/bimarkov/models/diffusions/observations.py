"""What is seen of a diffusion in each step of time, and how likely each state makes it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from bimarkov.arrays import Flags, Floats
from bimarkov.data.arrivals import ON_EDGE, Arrivals, edges_crossed
from bimarkov.data.counts import Counts
from bimarkov.data.records import as_records
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.models.diffusions.functions import StateFunction

MOST_STEPS = 10**8
MOST_UNDEFINED = 1e-3  # the probability that may lie where the signal or the rate makes no sense
HUGE = 1e100


class Observed(NamedTuple):
    """One record: increments of the noisy path, events, or both from the same starting time."""

    increments: Any
    events: Any


@dataclass(frozen=True)
class Steps:
    """Steps of one width. The log-likelihood of step k at a state is `terms[k] @ features + constants[k]`."""

    width: float
    terms: Floats
    constants: Floats
    is_forecast: bool = False

    def __len__(self) -> int:
        return len(self.terms)

    def ends(self) -> Floats:
        """The time at which each step ends."""
        return np.arange(1, len(self) + 1, dtype=np.float64) * self.width

    def __getitem__(self, part: slice) -> Steps:
        return Steps(self.width, self.terms[part], self.constants[part], self.is_forecast)


def extended(parts: list[Steps], steps: Steps) -> list[Steps]:
    """The parts and then some more steps, which join the last part if they have its width."""
    if not parts or parts[-1].width != steps.width:
        return [*parts, steps]
    terms, constants = np.concatenate([parts[-1].terms, steps.terms]), np.append(parts[-1].constants, steps.constants)
    return [*parts[:-1], Steps(steps.width, terms, constants)]


class Unfinished(NamedTuple):
    """The events so far in a step that has not ended, and the share of it that has passed."""

    events: float = 0.0
    share: float = 0.0


def binned(arrivals: Arrivals, width: float, before: Unfinished) -> tuple[Floats, Unfinished]:
    """The events in each whole step, and what is left over."""
    steps = before.share + arrivals.duration / width
    if steps > MOST_STEPS:
        raise InputError(f"The record is {steps:.3g} steps of dt = {width:g}; the limit is {MOST_STEPS:,}. Raise dt.")
    places = np.cumsum(edges_crossed(arrivals.gaps, width, before.share)).astype(np.int64)
    whole = max(int(steps + ON_EDGE), int(places.max(initial=0)))
    counts = np.bincount(places, arrivals.sizes, whole + 1).astype(np.float64)
    counts[0] += before.events
    return counts[:-1], Unfinished(counts[-1], steps - whole)


class Features(NamedTuple):
    """What some states predict of a step, a column each, and where the signal or the rate makes no sense.

    The rows are the signal's components, their squares, and then if there is a rate, its logarithm and itself.
    """

    rows: Floats
    undefined: Flags

    @property
    def log_rates(self) -> Floats:
        return self.rows[-2, :]

    @property
    def rates(self) -> Floats:
        return self.rows[-1, :]


class Observer:
    """The signal of (10.2) with the scale of its noise, and the rate of (10.11). Either may be absent.

    Attributes:
        channels: How many components the signal has.
        level: The signal's typical value. Taking it off both sides keeps a large offset from costing digits.
    """

    def __init__(self, signal: StateFunction | None, rate: StateFunction | None, noise: float, sample: Floats) -> None:
        self.signal, self.rate, self.noise = signal, rate, noise
        levels = np.atleast_2d(signal(sample)) if signal else np.empty((0, 1))
        if levels.ndim > 2 or (rate and rate(sample).ndim > 1):
            raise InputError("signal or rate gives too many numbers. Return one rate, and one signal or a list.")
        self.channels, self.level = len(levels), np.median(np.nan_to_num(levels), axis=1)
        self.require_defined_at(sample)

    def features(self, states: Floats) -> Features:
        """A signal or a rate that makes no sense counts as 0."""
        rows, undefined = [], np.zeros(states.shape[-1], np.bool_)
        if self.signal:
            levels = np.atleast_2d(self.signal(states)) - self.level[:, None]
            undefined |= np.isnan(levels).any(axis=0)
            levels = np.where(undefined, 0.0, levels).clip(-HUGE, HUGE)
            rows += [*levels, *levels**2]
        if self.rate:
            rates = self.rate(states)
            undefined |= ~(rates >= 0)
            rates = np.where(rates > 0, np.minimum(rates, HUGE), 0.0)
            rows += [np.log(rates, out=np.full(len(rates), -HUGE), where=rates > 0), rates]
        return Features(np.array(rows).reshape(-1, states.shape[-1]), undefined)

    def require_defined_at(self, sample: Floats) -> None:
        """As `require_defined`, for equally likely states."""
        self.require_defined(sample, self.features(sample).undefined, np.full(sample.shape[-1], 1 / sample.shape[-1]))

    def require_defined(self, states: Floats, undefined: Flags, masses: Floats) -> None:
        """Refuse to go on if the state is likely to be where the model makes no sense."""
        if undefined.any() and np.max(masses[..., undefined].sum(axis=-1), initial=0) > MOST_UNDEFINED:
            likeliest = np.atleast_2d(masses).max(axis=0)[undefined].argmax()
            state = states[..., undefined][..., [likeliest]]
            rate = self.rate(state)[0] if self.rate else 0.0
            name, value = ("signal", math.nan) if rate >= 0 else ("rate", rate)
            raise InputError(
                f"{name} is {value:.4g} at {state[..., 0].round(6)}, where the state may well be. "
                f"Make it {'a number' if name == 'signal' else 'at least 0'} there, or give bounds."
            )

    def records(self, data: Any) -> tuple[list[Observed], bool]:
        """The independent records in `data`, and whether they came as a list."""
        if _is_pair(data):
            return [self._observed(*data)], False
        if isinstance(data, list | tuple) and data and all(map(_is_pair, data)):
            return [self._observed(*pair) for pair in data], True
        records, several = as_records(data)
        is_signal = isinstance(records[0], Series) and self.signal is not None
        return [self._observed(each, None) if is_signal else self._observed(None, each) for each in records], several

    def _observed(self, increments: Any, events: Any) -> Observed:
        if increments is not None:
            if not self.signal:
                raise InputError("The data has increments, but the model has no signal. Give it one.")
            values = (increments if isinstance(increments, Series) else Series(increments)).values
            increments = values.reshape(len(values), -1)
            if increments.shape[1] != self.channels or values.dtype.kind != "f":
                raise InputError(f"The increments have shape {values.shape}. Give numbers, {self.channels} to a row.")
        if events is not None and not (self.rate and isinstance(events, Arrivals | Counts | Series)):
            raise InputError(f"The data is {events}. Give increments for a signal, or Arrivals or Counts for a rate.")
        return Observed(increments, events)

    def unseen(self, time: float) -> Steps:
        """One step in which nothing is watched."""
        return Steps(time, np.zeros((1, 2 * (self.channels + bool(self.rate)))), np.zeros(1), True)

    def steps(self, record: Observed, dt: float) -> Steps:
        """A whole record. Its events may end within the last step."""
        increments, events = record
        if isinstance(events, Series):
            events = Counts(events.values, dt)
        if isinstance(events, Counts):
            if increments is not None and (len(events) != len(increments) or not math.isclose(events.width, dt)):
                raise InputError(f"The events are {events}. Give {len(increments):,} of width {dt:g}, as for the path.")
            counts, seen = np.nan_to_num(events.counts), ~np.isnan(events.counts)
            constants = counts * math.log(events.width) - gammaln(counts + 1)
            return self.assemble(events.width, increments, counts, seen * 1.0, constants)
        if events is None:
            return self.assemble(dt, increments, np.zeros(len(increments)), np.zeros(len(increments)))
        counts, rest = binned(events, dt, Unfinished())
        shares = np.ones(len(counts))
        if rest.events or rest.share > ON_EDGE or not len(counts):
            counts, shares = np.append(counts, rest.events), np.append(shares, max(rest.share, 0.0))
        if increments is not None:
            if events.duration / dt > len(increments) + ON_EDGE:
                raise InputError(f"The events last {events.duration:g}, the path {len(increments) * dt:g}. Cut them.")
            places = np.minimum(np.arange(len(counts)), len(increments) - 1)
            counts, shares = (
                np.bincount(places, each, len(increments)).astype(np.float64) for each in (counts, shares)
            )
        return self.assemble(dt, increments, counts, shares)

    def assemble(
        self, width: float, increments: Floats | None, counts: Floats, shares: Floats, constants: Any = 0.0
    ) -> Steps:
        """Steps from their increments, their events, and the share of each in which events were watched for."""
        if increments is None:
            increments = np.full((len(counts), self.channels), np.nan)
        seen, variance = ~np.isnan(increments), self.noise**2 * width
        scores = np.where(seen, increments - self.level * width, 0.0).clip(-HUGE, HUGE)
        columns = [scores * (width / variance), seen * (-(width**2) / (2 * variance))]
        constants = constants - (scores**2 / variance + seen * math.log(2 * math.pi * variance)).sum(axis=1) / 2
        return Steps(width, np.column_stack(columns + [counts, -width * shares] * bool(self.rate)), constants)


def _is_pair(data: Any) -> bool:
    """Whether this is increments with events, which a list of records of one kind cannot be."""
    is_two = isinstance(data, list | tuple) and len(data) == 2
    return is_two and isinstance(data[1], Arrivals | Counts) and not isinstance(data[0], Arrivals | Counts)
