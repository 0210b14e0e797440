"""Events in continuous time."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.data.checks import as_array, floats, span, spans, whole_numbers
from bimarkov.data.counts import Counts, interval_width
from bimarkov.data.stamps import as_stamps, gaps_between
from bimarkov.data.value import Value
from bimarkov.errors import InputError
from bimarkov.words import counted

MOST_BATCH_SIZE = 100_000
MOST_INTERVALS = 10**9
ON_EDGE = 1e-6  # in intervals: a time this near below an edge is there but for rounding


class Arrivals(Value):
    """A record of events that starts at an event.

    Attributes:
        gaps: The time from each event to the next. Time spans are converted to seconds.
        sizes: The batch size, 1 to 100,000, of the event that ends each gap, or None for single events.
        tail: The time watched after the last event.
        resolution: The tick of the clock; 0 for exact stamps; None to infer it where stamps are tied.
        duration: The whole time watched: the gaps and the tail.
    """

    gaps: Floats
    sizes: Integers | None
    tail: float
    resolution: float | None
    duration: float

    def __init__(self, gaps: Any, sizes: Any = None, tail: Any = 0.0, resolution: Any = None) -> None:
        gaps, tail = spans(gaps, "gaps"), span(tail, "tail")
        if not len(gaps) and not tail:
            raise InputError("There are no gaps and no tail. Give at least one gap, or the time watched as the tail.")
        with np.errstate(over="ignore"):
            duration = float(gaps.sum()) + tail
        if duration == math.inf:
            raise InputError("The gaps add up to more than a float can hold. Use a larger time unit.")
        self._hold(
            gaps=gaps,
            sizes=None if sizes is None else _batch_sizes(sizes, len(gaps), "gap"),
            tail=tail,
            resolution=None if resolution is None else span(resolution, "resolution"),
            duration=duration,
        )

    @classmethod
    def from_times(cls, times: Any, sizes: Any = None, end: Any = None, resolution: Any = None) -> Self:
        """Make n - 1 gaps from n time stamps in ascending order. Dates and time spans give seconds.

        `sizes` has an entry per stamp; the first is not used, since that event only starts the record.
        `end` is when watching stopped, on the same clock as the stamps.
        """
        stamps = as_stamps(times)
        if len(stamps) < (2 if end is None else 1):
            raise InputError(f"A gap needs two time stamps, but times has {len(stamps)}. Give more, or one and an end.")
        gaps = gaps_between(stamps, "Sort the times; gaps go in Arrivals(gaps).")
        if sizes is not None:
            sizes = _batch_sizes(sizes, len(stamps), "time")[1:]
        return cls(gaps, sizes, 0.0 if end is None else _tail(stamps[-1:], end), resolution)

    def counts(self, width: Any) -> Counts:
        """The arrivals in each whole interval of this width, from the start of the record. A batch adds its size.

        The event that opens the record is not counted, and an event on an edge belongs to the later interval.

        >>> Arrivals([0.5, 0.25, 1.25], tail=1.5).counts(1).counts.tolist()
        [2.0, 0.0, 1.0]
        """
        width = interval_width(width)
        intervals = self.duration / width + ON_EDGE
        if not 1 <= intervals <= MOST_INTERVALS:
            raise InputError(
                f"width is {width:g}, and the record lasts {self.duration:g}. "
                f"Give a width that makes from 1 to {MOST_INTERVALS:,} intervals."
            )
        places = np.cumsum(edges_crossed(self.gaps, width)).astype(np.int64)
        return Counts(np.bincount(places, self.sizes, int(intervals))[: int(intervals)], width)

    def __len__(self) -> int:
        return len(self.gaps)

    def __repr__(self) -> str:
        return f"Arrivals({counted(len(self), 'gap' if self.sizes is None else 'batch')}, duration {self.duration:.6g})"


def edges_crossed(gaps: Floats, width: float, start: float = 0.0) -> Floats:
    """How many edges of equal intervals each gap crosses, if the first begins the fraction `start` into one."""
    widths = gaps / width
    nearest = np.rint(widths)  # only the remainders are added up, since rounding grows with the sum
    return np.asarray(nearest + np.diff(np.floor(np.cumsum(widths - nearest) + (start + ON_EDGE)), prepend=0.0))


def _batch_sizes(sizes: Any, count: int, partner: str) -> Integers:
    array = as_array(sizes, "sizes")
    if len(array) != count:
        raise InputError(
            f"The record has {counted(count, partner)} but {counted(len(array), 'size')}. Give one for each."
        )
    remedy = f"A batch size must be a whole number from 1 to {MOST_BATCH_SIZE:,}."
    return whole_numbers(array, "sizes", 1, MOST_BATCH_SIZE, remedy)


def _tail(last: NDArray[Any], end: Any) -> float:
    stop = as_stamps([end], "end")
    kinds = {last.dtype.kind, stop.dtype.kind}
    if len(kinds) > 1 and kinds & {"M", "m"}:
        raise InputError(f"end is {end}, but the last stamp is {last[0]}. Give both as dates, or both as numbers.")
    if stop[0] < last[0]:
        raise InputError(f"end is {end}, before the last stamp, {last[0]}. Give the time at which watching stopped.")
    if kinds & {"M", "m"}:
        return float(floats(stop - last, "end")[0])
    return float(stop.item() - last.item())
