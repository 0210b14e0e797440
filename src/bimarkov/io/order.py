"""Put the rows of a record in order of time, and find the samples that a table leaves out."""

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.io.options import option
from bimarkov.io.stamps import Stamps
from bimarkov.io.table import Table

HOUR = 3600
MOST_FILLED = 100  # filling holes may make a series at most this many times longer


def looks_ordered(values: Floats) -> bool:
    """Whether values rise, or fall, too steadily for chance. Gaps and samples rise about half the time."""
    steps = np.diff(values[np.isfinite(values)])
    fewer, more = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
    return bool(more >= 6 and fewer <= (more - 4) / 4)


def in_time_order(table: Table, column: int, stamps: Stamps, rows: Integers) -> Integers:
    """`rows`, oldest first. Slight disorder is sorted; more suggests that the file was misunderstood."""
    table.refuse(stamps.missing[rows], column, "is a missing time stamp. Fill it in, or remove the row.", rows)
    gaps = stamps.gaps(rows)
    if np.count_nonzero(gaps < 0) > np.count_nonzero(gaps > 0):
        table.note("newest first, reversed")
        rows = rows[::-1]
    if stamps.repeated is not None:
        _unfold(table, column, stamps, rows[stamps.repeated[rows]])
    gaps = stamps.gaps(rows)
    if not (gaps < 0).any():
        return rows
    parts = [stamps.whole[rows]] if stamps.billionths is None else [stamps.billionths[rows], stamps.whole[rows]]
    order = np.lexsort(parts)
    if not table.options.sort:
        _refuse_disorder(table, column, stamps, rows, order)
    table.note("rows out of order, sorted")
    return rows[order]


def _unfold(table: Table, column: int, stamps: Stamps, repeated: Integers) -> None:
    """Move the stamps of a repeated hour that come before the clock's step back to the hour's first pass."""
    for night in np.split(repeated, np.flatnonzero(np.abs(stamps.gaps(repeated)) > HOUR) + 1):
        gaps = stamps.gaps(night)
        if (gaps < 0).any():
            stamps.whole[night[: gaps.argmin() + 1]] -= HOUR
        elif len(night) and not table.options.sort:
            remedy = f"Add its offset, or give {option('sort', True)} to take the later one."
            raise table.fault(int(night[0]), column, f"happened twice, as the clocks went back. {remedy}")


def _refuse_disorder(table: Table, column: int, stamps: Stamps, rows: Integers, order: Integers) -> None:
    gaps, sort = stamps.gaps(rows), f"{option('sort', True)} to sort the rows"
    back = np.flatnonzero(gaps < 0)
    if stamps.wall_clock:
        at_night = (stamps.whole[rows[1:]] % (24 * HOUR) < 4 * HOUR) & (gaps >= -HOUR) & (gaps < -HOUR / 12)
        remedy = f"Give the {option('timezone')}, or {sort}."
        table.refuse(at_night, column, f"steps back as if the clocks had changed. {remedy}", rows[1:])
    for other in range(len(table.names)):
        if other != column and table.sorts[other] != "date":
            labels = table.hashes(other)[rows]
            changes = labels[1:] != labels[:-1]
            if changes[back].all() and changes.sum() <= min(2 * len(back) + 2, len(rows) / 3):
                remedy = f"Give {option('group', table.names[other])} for separate records, or {sort} into one."
                raise table.fault(int(rows[back[0] + 1]), column, f"starts the times again. {remedy}")
    # Slight means that every row is near its place, or that only a few rows are astray.
    near = np.abs(order - np.arange(len(rows))).max() <= np.clip(len(rows) // 10, 1, 1000)
    astray = min(np.sum(order < np.maximum.accumulate(order)), np.sum(order > np.minimum.accumulate(order[::-1])[::-1]))
    if not (near and len(back) <= len(gaps) / 3) and astray > len(rows) / 50:
        remedy = f"Give {option('kind', 'gaps')} if these are gaps, {option('group')} for several records, or {sort}."
        raise table.fault(
            int(rows[back[0] + 1]), column, f"is out of order, and the times are far from sorted. {remedy}"
        )


def grid_positions(gaps: Floats) -> Integers | None:
    """Where rows with these positive gaps lie on an even grid that may have holes, or None if they lie on none."""
    steps = gaps / np.median(gaps[gaps < 1.5 * gaps.min()])
    whole = np.rint(steps)
    # The slack is for months of unequal length and for rounded stamps.
    if np.abs(steps - whole).max() > 0.2 or whole.sum() > MOST_FILLED * len(gaps):
        return None
    return np.concatenate([[0], np.cumsum(whole)]).astype(np.int64)
