"""Random paths of a hidden chain in discrete time, given its samples: filter forward, and draw backward.

This works in logarithms, since a path may pass through a state that the filter had all but ruled out. Here the lanes
hold the states of one step. `moves` has the log transition matrix and then a row for the first state, padded to whole
tiles of lanes, and `opens[t]` says whether sample t begins a record.
"""

import math

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.engine.emission import LOWEST_SHIFT
from bimarkov.engine.jit import inline, kernel
from bimarkov.engine.lanes import WIDTH, exp_like, larger, log, plain
from bimarkov.engine.rows import entries, rows


def padded_logs(P: Floats, start: Floats) -> Floats:
    """The `moves` of the kernels."""
    n = len(P)
    moves = np.zeros((n + 1, -(-n // WIDTH) * WIDTH))
    moves[:n, :n], moves[n, :n] = P, start
    with np.errstate(divide="ignore"):
        return np.log(moves)


@inline
def _absorb(logs: Floats, t: int, laws: Integers, reached: Floats, scores: Floats) -> bool:
    """Add a sample's log-densities, keeping both them and the scores near zero so that no digit is lost."""
    peak, top = LOWEST_SHIFT, LOWEST_SHIFT
    for k in range(len(logs)):
        peak = max(peak, logs[k, t])
    for j in range(len(laws)):
        top = max(top, reached[j])
    possible = False
    for j in range(len(laws)):
        scores[j] = (reached[j] - top) + (logs[laws[j], t] - peak)
        possible |= scores[j] > -math.inf
    return possible


@kernel
def filter_logs(
    moves: Floats, logs: Floats, laws: Integers, opens: Flags, scores: Floats, filtered: Floats, spare: Floats
) -> bool:
    """Write the logarithm of the filter, up to a constant in each row, and say whether the samples were possible.

    `logs[k, t]` is the log-density of sample t under law k, and state j has law `laws[j]`. `scores` carries the
    vector from one chunk of samples to the next.
    """
    n, tiles = len(laws), moves.shape[1] // WIDTH
    for t in range(len(opens)):
        for tile in range(tiles):
            column, top, total = rows(moves) + tile, plain(LOWEST_SHIFT), plain(0.0)
            for i in range(n):
                top = larger(column[i * tiles] + entries(scores)[i], top)
            for i in range(n):
                total += exp_like(total, column[i * tiles] + entries(scores)[i] - top)
            rows(spare)[tile] = column[n * tiles] if opens[t] else top + log(total)
        if not _absorb(logs, t, laws, spare[0], scores):
            return False
        for j in range(n):
            filtered[t, j] = scores[j]
    return True


@kernel
def draw_back(moves: Floats, filtered: Floats, opens: Flags, uniforms: Floats, path: Integers, spare: Floats) -> None:
    """Draw each state given the next, from the last sample to the first."""
    length, n = filtered.shape
    for t in range(length - 1, -1, -1):
        closes, top, total = t == length - 1 or opens[t + 1], LOWEST_SHIFT, 0.0
        for i in range(n):
            spare[i] = filtered[t, i] + (0.0 if closes else moves[i, path[t + 1]])
            top = max(top, spare[i])
        for i in range(n):
            total += math.exp(spare[i] - top)
            spare[i] = total
        state = 0
        while state < n - 1 and spare[state] <= uniforms[t] * total:
            state += 1
        path[t] = state
