"""The scratch space in which the passes work: how much they need, and what lies where."""

from typing import NamedTuple

from bimarkov.arrays import Integers
from bimarkov.engine.bundles import BUNDLE, bundles
from bimarkov.engine.jit import inline, subroutine
from bimarkov.engine.job import (
    BLOCK,
    LENGTH,
    Job,
)
from bimarkov.engine.lanes import WIDTH
from bimarkov.engine.precision import Numbers
from bimarkov.engine.reports import (
    REPORT_COLUMNS,
)
from bimarkov.engine.rows import (
    SUM_WIDTH,
    Rows,
    one_lane,
    plain_rows,
    rows,
    sum_at,
    sums,
    wide_rows,
)
from bimarkov.engine.stage import Stage, bundled_sums


class Room(NamedTuple):
    """Pointers into the scratch space."""

    seen: Rows  # a block of observations, or all the blocks
    stride: int  # from one observation to the next
    results: Rows  # a block of rows for `out`
    report: Rows
    lengths: Rows
    scales: Rows  # one for each of a stripe's starts
    beta: Rows
    marks: Rows  # the forward vector from each start or, if there is a way back, at each block edge
    totals: Rows
    tape: Rows


@inline
def _stride(job: Job) -> int:
    """The rows for one observation: its notes, its kind and its values."""
    return job.notes + 1 + job.values.shape[1]


@inline
def _seen_rows(job: Job, longest: int) -> int:
    return _stride(job) * (BLOCK + longest * job.keeps)


@inline
def _vector_rows(n: int, longest: int, starts: int) -> int:
    return (2 + starts + longest // BLOCK) * n


def room_needed(step: Stage, job: Job, n: int, longest: int, starts: int) -> int:
    """The rows of scratch space for `passes.run`, on stripes no longer than `longest` that each have so many starts."""
    block = _seen_rows(job, longest) + BLOCK * n
    running = REPORT_COLUMNS + 1 + 2 * starts + step.sum_count * SUM_WIDTH // WIDTH + 1
    return block + running + _vector_rows(n, longest, starts) + (BLOCK + 1) * (step.tape_rows(n) + n + 1)


@subroutine
def divide(scratch: Numbers, job: Job, stripes: Integers, n: int, starts: int, sum_count: int) -> Room:
    """Share out the scratch space."""
    longest = 0
    for stripe in range(len(stripes)):
        longest = max(longest, stripes[stripe, LENGTH])
    seen = rows(scratch)
    results = seen + _seen_rows(job, longest)
    report = results + BLOCK * n
    lengths = report + REPORT_COLUMNS
    scales = lengths + 1
    beta = scales + 2 * starts
    totals = beta + _vector_rows(n, longest, starts)
    tape = totals + (sum_count * SUM_WIDTH // WIDTH + 1)
    return Room(
        plain_rows(seen) + job.notes,
        _stride(job),
        plain_rows(results),
        plain_rows(report),
        plain_rows(lengths),
        wide_rows(scales),
        beta,
        beta + n,
        sums(totals),
        tape,
    )


@inline
def block_of(job: Job, room: Room, block: int) -> Rows:
    return room.seen + block * job.keeps * BLOCK * room.stride


@inline
def clear_sums(step: Stage, totals: Rows) -> None:
    running = step.sum_count - bundled_sums(step)
    for k in range(running):
        totals[k] = 0.0
    for k in range(bundled_sums(step) // BUNDLE):
        bundles(totals + running)[k] = 0.0


@inline
def write_sums(step: Stage, totals: Rows, out: Rows) -> None:
    running = step.sum_count - bundled_sums(step)
    for k in range(running):
        out[k] = sum_at(totals, k)
    for k in range(bundled_sums(step)):
        out[running + k] = one_lane(bundles(totals + running) + k // BUNDLE, k % BUNDLE)[0]
