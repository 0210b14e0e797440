"""The products behind every density and tail of a phase-type law, exact however small they are."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.job import SCORE
from bimarkov.engine.lookup import Lookup
from bimarkov.engine.stage import Pair, Stage
from bimarkov.engine.sweep import Outcome, Request, sweep
from bimarkov.engine.track import Track


def log_flow(
    start: Floats, wait: Callable[[float, Floats], Stage], end: Floats, x: Any, outside: tuple[float, float]
) -> Any:
    """`log(start @ W(x) @ end)` for each x, and the values `outside` below zero and at infinity.

    `wait(longest, bounds)` gives the stage that multiplies by W(x).
    """
    x = np.asarray(x, dtype=np.float64)
    result = np.select([x < 0, x == math.inf], outside, math.nan)
    inside = (x >= 0) & (x < math.inf)
    if count := int(inside.sum()):
        result[inside] = flow(np.tile(start, (count, 1)), wait, end, x[inside]).rows[:, 0]
    return result[()]


def flow(starts: Floats, wait: Callable[[float, Floats], Stage], end: Floats, x: Floats) -> Outcome:
    """The sweep of `starts[k] @ W(x[k]) @ diag(end)`: its rows are the log sums, and its finals the rows rescaled."""
    track = Track(x[:, None], None, np.ones(len(x), np.int64))
    step = Pair.of(wait(float(x.max()), np.array([0.0, 2.0])), Lookup.of(np.array([np.diag(end)] * 2)))
    return sweep(step, Request(track, starts, np.ones(starts.shape), SCORE))
