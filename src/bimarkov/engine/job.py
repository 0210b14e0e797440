"""What a kernel is asked to do with some stripes, and how their data get into its lanes and out again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import subroutine
from bimarkov.engine.lanes import WIDTH
from bimarkov.engine.rows import Rows, entries, one_lane
from bimarkov.engine.stage import copy

BLOCK = 64  # steps whose tape is kept at once; only the vectors at block edges outlive it
# What a run is for. The last three need the backward pass.
LIKELIHOOD, SCORE, FILTER, GRADIENT, SMOOTH, DECODE = range(6)
# The columns of a stripe: where it starts in the data, its length, and whether its first step has kind 0.
BEGIN, LENGTH, OPENS = range(3)


class Job(NamedTuple):
    """What to run on, and what to write for each observation."""

    values: Floats  # a row per observation
    kinds: NDArray[np.uint16]  # one per observation, or none at all for kind 1 throughout
    purpose: int
    leak: float
    groups: Integers  # DECODE chooses among the runs of states `groups[g]:groups[g + 1]`
    out: Floats  # a row per observation
    notes: int  # rows of plain numbers before each observation: the inverse of its scale, and then the step's notes
    keeps: bool  # whether the observations and notes stay for the way back, instead of being made again


@subroutine
def gather(job: Job, tile: Integers, start: int, length: int, seen: Rows, stride: int) -> int:
    """Lay a block of each stripe into its lane, and return its steps. A lane that has run out repeats its last."""
    columns, steps = job.values.shape[1], min(BLOCK, length - start)
    for t in range(steps):
        seen[t * stride] = 1.0
    for lane in range(WIDTH):
        stripe = min(lane, len(tile) - 1)
        begin, last = tile[stripe, BEGIN], max(tile[stripe, LENGTH] - 1, 0)
        target, own = one_lane(seen, lane), min(max(last - start + 1, 0), steps)
        for column in range(columns):
            source = entries(job.values) + begin * columns + column
            for t in range(own):
                target[t * stride + 1 + column] = source[(start + t) * columns]
            for t in range(own, steps):
                target[t * stride + 1 + column] = source[last * columns]
        if len(job.kinds):
            for t in range(steps):
                target[t * stride] = job.kinds[begin + min(start + t, last)]
        elif start == 0 and tile[stripe, OPENS]:
            target[0] = 0.0
    return steps


@subroutine
def scatter(job: Job, tile: Integers, start: int, results: Rows) -> None:
    """Write a block of each lane's results to its stripe's rows of `job.out`."""
    columns = job.out.shape[1]
    for lane in range(len(tile)):
        steps = min(BLOCK, tile[lane, LENGTH] - start)
        copy(entries(job.out) + (tile[lane, BEGIN] + start) * columns, one_lane(results, lane), steps * columns)


@subroutine
def write_lanes(target: Rows, source: Rows, count: int, lanes: int) -> None:
    """Write the first lanes of `count` rows, one lane after another."""
    for lane in range(lanes):
        copy(target + lane * count, one_lane(source, lane), count)
