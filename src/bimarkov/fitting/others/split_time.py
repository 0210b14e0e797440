"""Rydén's split-time likelihood (6.2), which takes consecutive stretches of a record as independent."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from bimarkov.arrays import Seed
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import span
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record, as_records
from bimarkov.data.ticks import clock
from bimarkov.errors import FitError, InputError
from bimarkov.fitting.climb import Climb
from bimarkov.fitting.excerpts import part
from bimarkov.fitting.others.estimation import HEAT, TOL, Estimation, concluded, given_or_drawn
from bimarkov.fitting.problem import Problem
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.encoding import Encoding
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.waits import WaitEncoding

MOST_STRETCHES = 10**6


def split_time_log_likelihood(model: Model, data: Any, length: Any) -> float:
    """The log-likelihood if each stretch of this length began afresh, in the stationary law.

    `length` is a time for events and dwells, and a number of samples or intervals for series and counts.
    """
    return _encoding(model, as_records(data)[0], length).log_likelihood(model)


def fit_split_time(
    data: Any, model: str | Model, length: Any, *, max_iter: int = 5000, rng: Seed = 0, **shape: Any
) -> Estimation:
    """Maximise `split_time_log_likelihood`, from a model or for a family's name and size as in `fit`."""
    records, max_iter = as_records(data)[0], checks.whole_number(max_iter, "max_iter")
    starts = given_or_drawn(model, records, shape, rng)
    encoding = _encoding(starts[0], records, length)
    climbs = [Climb(Problem(encoding, start), True, TOL) for start in starts]
    for climb in climbs:
        climb.advance(min(HEAT, max_iter))
    for climb in sorted(climbs, key=lambda climb: -climb.log_likelihood):
        climb.advance(max_iter)
        if not climb.flaw:
            return concluded(model, climb.point.model, np.array(climb.history), climb.converged)
    raise FitError(f"No start gave a usable model: {climbs[0].flaw}")


def _encoding(model: Model, records: list[Any], length: Any) -> Encoding[Any]:
    if isinstance(model, PhaseType):
        raise InputError("The samples of a phase-type law are independent already. Use fit.")
    if model.initial is not None:
        raise InputError("The model has an initial law, but every stretch starts in the stationary one. Leave it out.")
    model.encode(records)  # so that an error names its place in the whole record
    if isinstance(records[0], Arrivals):
        tick = clock(records)
        stretches = [piece for record in records for piece in _of_arrivals(record, span(length, "length"), tick)]
    elif isinstance(records[0], Dwells):
        stretches = [piece for record in records for piece in _of_dwells(record, span(length, "length"))]
    else:
        size = checks.whole_number(length, "length", 1)
        stretches = [part(record, int(low), int(high)) for record in records for low, high in _cuts(len(record), size)]
    encoding = model.encode(stretches)
    if isinstance(encoding, WaitEncoding):
        encoding.opens_at_jump = False
    return encoding


def _cuts(duration: float, length: float) -> Iterator[tuple[float, float]]:
    """Where each stretch begins and ends. The last may be shorter."""
    if not length or duration / length > MOST_STRETCHES:
        raise InputError(
            f"length is {length:g}, and a record lasts {duration:g}. Give a length that makes at most "
            f"{MOST_STRETCHES:,} stretches."
        )
    begins = length * np.arange(math.ceil(duration / length))
    return pairwise([*begins[begins < duration].tolist(), duration])


def _of_arrivals(record: Arrivals, length: float, tick: float) -> Iterator[Record]:
    """On a coarse clock, stretches are whole ticks, and an event takes up the tick that it is stamped with."""
    times, unit = np.cumsum(record.gaps), tick or 1.0
    if tick:
        times, length = np.rint(times / tick) + 1, max(1, round(length / tick)) if length else 0
    for begin, end in _cuts((times[-1] if len(times) else 0.0) + record.tail / unit, length):
        first, last = np.searchsorted(times, [begin or -1, end], side="right")
        stamps = np.append(begin + bool(tick), times[first:last])
        tail = end - (stamps[-1] if last > first else begin)
        sizes = None if record.sizes is None else record.sizes[first:last]
        yield Arrivals(np.diff(stamps) * unit, sizes, tail * unit, tick)


def _of_dwells(record: Dwells, length: float) -> Iterator[Record]:
    record.require_ideal("The split-time likelihood")
    ends = np.cumsum(record.durations)
    for begin, end in _cuts(ends[-1], length):
        first, last = np.searchsorted(ends, begin, side="right"), np.searchsorted(ends, end)
        durations = np.diff([begin, *ends[first:last], end])
        yield Dwells(record.levels[first : last + 1], durations, bool(record.censored or end < ends[-1]))
