"""A sample of long records, on which starts can be compared cheaply."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import edges_of
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.data.series import Series
from bimarkov.data.ticks import busy_ticks, clock

WINDOWS, WINDOW = 64, 512
EXTREMES = 3  # windows more, at each end of a series' range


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


def screening_sample(records: Sequence[Any], size: int = WINDOW) -> Sequence[Record]:
    """The excerpts, and for a series also windows at its extremes. Those would bias a test, but help a start."""
    sample = excerpts(records, WINDOWS, size)
    if sample is records or not isinstance(records[0], Series):
        return sample
    return [*sample, *(part(records[k], begin, end) for k, begin, end in _extremes(records))]


def longer_sample(records: Sequence[Any]) -> Sequence[Record]:
    """A sixth of the records or more, within limits, if the usual sample is less. Otherwise nothing."""
    size = sum(map(len, records)) // (6 * WINDOWS)
    sample = screening_sample(records, min(max(size, 2 * WINDOW), 64 * WINDOW)) if size > WINDOW else ()
    return () if sample is records else sample


def _extremes(records: Sequence[Series]) -> list[tuple[int, int, int]]:
    """The windows that hold the highest and the lowest samples, where a rare level would be."""
    if any(each.values.dtype.kind == "U" or each.values.shape[1:] != records[0].values.shape[1:] for each in records):
        return []
    begins = [np.arange(0, len(record), WINDOW) for record in records]
    owners, edges = np.repeat(np.arange(len(records)), [len(each) for each in begins]), np.concatenate(begins)
    chosen: set[int] = set()
    for sign, extreme in ((1, np.fmax), (-1, np.fmin)):
        peaks = sign * np.concatenate([extreme.reduceat(r.values, at) for r, at in zip(records, begins, strict=True)])
        # Components may differ in unit, so each is judged against its own peaks.
        peaks = peaks.reshape(len(edges), -1) / 4
        peaks = np.where(np.isnan(peaks), np.nan_to_num(np.fmin.reduce(peaks)), peaks)
        above = peaks - np.median(peaks, axis=0)
        heights = (above / np.maximum((np.abs(above) / len(edges)).sum(axis=0), 1e-300)).max(axis=1)
        chosen.update(k for k in np.argsort(-heights, kind="stable")[:EXTREMES].tolist() if heights[k] > 0)
    return [(owners[k], edges[k], edges[k] + WINDOW) for k in sorted(chosen)]


def _windows(lengths: Sequence[int], count: int, size: int) -> Iterator[tuple[int, int, int]]:
    """The record, beginning and end of each window's part in each record that it touches."""
    edges = edges_of(lengths)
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
    wanted = slice(begin, end)
    if isinstance(record, Arrivals):
        return _some_gaps(record, begin, end, record.resolution)
    if isinstance(record, Dwells):
        return record.part(begin, end)
    if isinstance(record, Counts):
        return Counts(record.counts[wanted], record.width)
    return record.with_values(record.values[wanted], wanted)
