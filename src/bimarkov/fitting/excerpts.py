"""A sample of long records, on which starts can be compared cheaply."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bimarkov.data import Arrivals, Counts, Dwells, Record, Series, clock
from bimarkov.data.clock import busy_ticks

WINDOWS, WINDOW = 64, 512


def excerpts(records: Sequence[Any], count: int = WINDOWS, size: int = WINDOW) -> Sequence[Record]:
    """Evenly spaced windows, each as a record of its own. Short data come back as they are."""
    lengths = [len(record) for record in records]
    if sum(lengths) <= 2 * count * size:
        return records
    if isinstance(records[0], Arrivals):
        if tick := clock(records):
            return _whole_ticks(records, tick, count, size)
        return [_some_gaps(records[k], begin, end, 0.0) for k, begin, end in _windows(lengths, count, size)]
    return [part(records[k], begin, end) for k, begin, end in _windows(lengths, count, size)]


def _windows(lengths: Sequence[int], count: int, size: int) -> Iterator[tuple[int, int, int]]:
    """The record, beginning and end of each window's part in each record that it touches."""
    edges = np.cumsum([0, *lengths])
    for begin in np.linspace(0, edges[-1] - size, count).astype(np.int64):
        for k in range(np.searchsorted(edges, begin, side="right") - 1, np.searchsorted(edges, begin + size)):
            yield k, max(begin - edges[k], 0), begin + size - edges[k]


def _whole_ticks(records: Sequence[Arrivals], tick: float, count: int, size: int) -> Sequence[Record]:
    """Windows of busy ticks, since a tick cut in two would show a false count.

    Each is told the tick, which its own few gaps might not reveal.
    """
    firsts = [busy_ticks(record, tick).firsts for record in records]
    if sum(map(len, firsts)) <= 2 * count * size:
        return records
    result = []
    for k, begin, end in _windows([len(each) for each in firsts], count, size):
        low = firsts[k][begin] + 1 if begin else 0  # a tick's first event opens the window
        high = firsts[k][end] if end < len(firsts[k]) else len(records[k])
        if low < high or records[k].tail:
            result.append(_some_gaps(records[k], low, high, tick))
    return result


def _some_gaps(record: Arrivals, begin: int, end: int, resolution: float | None) -> Arrivals:
    sizes = None if record.sizes is None else record.sizes[begin:end]
    return Arrivals(record.gaps[begin:end], sizes, record.tail * (end >= len(record)), resolution)


def part(record: Record, begin: int, end: int) -> Record:
    """Observations `begin` to `end` of a record."""
    wanted, to_the_end = slice(begin, end), end >= len(record)
    if isinstance(record, Arrivals):
        return _some_gaps(record, begin, end, record.resolution)
    if isinstance(record, Dwells):
        return Dwells(record.levels[wanted], record.durations[wanted], bool(record.censored and to_the_end))
    if isinstance(record, Counts):
        return Counts(record.counts[wanted], record.width)
    return Series(record.values[wanted])
