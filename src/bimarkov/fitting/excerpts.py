"""A sample of long records, on which starts can be compared cheaply."""

from collections.abc import Sequence

import numpy as np

from bimarkov.data import Arrivals, Counts, Dwells, Record, Series

WINDOWS, WINDOW = 64, 512


def excerpts(records: Sequence[Record]) -> Sequence[Record]:
    """Evenly spaced windows, each as a record of its own. Short data come back as they are."""
    edges = np.cumsum([0, *map(len, records)])
    if edges[-1] <= 2 * WINDOWS * WINDOW:
        return records
    result = []
    for begin in np.linspace(0, edges[-1] - WINDOW, WINDOWS).astype(np.int64):
        touched = range(np.searchsorted(edges, begin, side="right") - 1, np.searchsorted(edges, begin + WINDOW))
        result += [part(records[k], max(begin - edges[k], 0), begin + WINDOW - edges[k]) for k in touched]
    return result


def part(record: Record, begin: int, end: int) -> Record:
    """Observations `begin` to `end` of a record."""
    wanted, to_the_end = slice(begin, end), end >= len(record)
    if isinstance(record, Arrivals):
        sizes = None if record.sizes is None else record.sizes[wanted]
        return Arrivals(record.gaps[wanted], sizes, record.tail * to_the_end, record.resolution)
    if isinstance(record, Dwells):
        return Dwells(record.levels[wanted], record.durations[wanted], bool(record.censored and to_the_end))
    if isinstance(record, Counts):
        return Counts(record.counts[wanted], record.width)
    return Series(record.values[wanted])
