"""The likeliest path of a hidden chain, over the same stripes as the sweep and in logarithms.

As there, a stripe's first scores are guessed from an overlap and checked at the seam. Where that fails, it takes
its neighbour's last scores. If it goes on failing, every stripe is run from each state, and the results are joined.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers, edges_of
from bimarkov.engine.emission import LOWEST_SHIFT, Emit
from bimarkov.engine.jit import inline, kernel
from bimarkov.engine.job import BEGIN, BLOCK, LENGTH, LIKELIHOOD, Job, gather, write_lanes
from bimarkov.engine.lanes import WIDTH, Lanes, larger, plain, where
from bimarkov.engine.precision import PLAIN, Numbers
from bimarkov.engine.rows import Rows, entries, one_lane, rows, scratch, store_bytes
from bimarkov.engine.stage import copy, overwrite
from bimarkov.engine.threads import for_each
from bimarkov.engine.track import Track, Transfer

AGREEMENT = 1e-10
Bytes = NDArray[np.uint8]
_NO_SOURCES = np.empty((0, 1, WIDTH), np.uint8)


def likeliest_path(track: Track, start: Floats, P: Floats, emit: Emit) -> Integers | None:
    """The state at each sample of a track whose records open with kind 0, or None if the samples are impossible."""
    n, stripes, before, after = len(P), track.stripes, track.before_seams, track.after_seams
    with np.errstate(divide="ignore"):
        moves, opening = np.log(P), np.log(start)
    job = Job(track.values, track.kinds, LIKELIHOOD, 0.0, emit.owners, np.empty((0, 1)), 0, False)
    tile_rows = edges_of(stripes[::WIDTH, LENGTH])
    sources, path = np.empty((tile_rows[-1], n, WIDTH), np.uint8), np.empty(len(track.values), np.int64)
    firsts, lasts = np.zeros((len(stripes), n)), np.empty((len(stripes), n))
    firsts[track.firsts] = opening

    def climb(some: Integers, scores: Floats, kept: Bytes = _NO_SOURCES) -> Floats:
        room = scratch(BLOCK * (1 + track.values.shape[1]) + emit.tape_rows(n) + 2 * n + 2, PLAIN)
        gains = np.empty(len(some))
        _climb(emit, job, moves, some, scores, gains, kept, room)
        return gains

    def run(part: slice, guess: bool) -> None:
        if guess and len(before):
            climb(track.with_overlaps[0, part], firsts[part])
        lasts[part], own = firsts[part], sources[tile_rows[part.start // WIDTH] :]
        climb(stripes[part], lasts[part], own)
        _trace_tiles(own, stripes[part], lasts[part].argmax(axis=1), path)

    def join_by_transfer_matrices() -> None:
        transfers, certain = np.empty((track.seamed, n, n)), np.where(np.eye(n), 0.0, -math.inf)

        def transfer(call: Transfer) -> None:
            for state in range(n)[call.states]:
                ends = np.tile(certain[state], (len(stripes[call.stripes]), 1))
                gains = climb(stripes[call.stripes], ends)
                transfers[call.stripes, state] = ends + gains[:, None]

        for_each(transfer, track.transfers(n))
        for earlier, later in zip(before, after, strict=True):
            scores = (firsts[earlier, :, None] + transfers[earlier]).max(axis=0)
            firsts[later] = scores - scores.max(initial=LOWEST_SHIFT)

    for_each(lambda part: run(part, True), track.tasks)
    retries = 1 + n // 2  # which cost about half as much as the transfer matrices
    while retries >= 0 and _hand_over(lasts, before, firsts, after):
        if not retries:
            join_by_transfer_matrices()
        for_each(lambda part: run(part, False), track.tasks)
        retries -= 1
    if not lasts.max(axis=1).min() > -math.inf:
        return None
    _mend(sources, tile_rows, stripes, before, after, path)
    return path


@kernel
def _hand_over(lasts: Floats, before: Integers, firsts: Floats, after: Integers) -> bool:
    """Unless the scores agree at every seam, begin each stripe as its neighbour ended. Say whether that was needed."""
    differs = False
    for seam in range(len(before)):
        for j in range(lasts.shape[1]):
            found, guess = lasts[before[seam], j], firsts[after[seam], j]
            differs |= guess != found and not abs(guess - found) < AGREEMENT + 1e-13 * min(abs(guess), abs(found))
    for seam in range(len(before) * differs):
        for j in range(lasts.shape[1]):
            firsts[after[seam], j] = lasts[before[seam], j]
    return differs


@inline
def _step(emit: Emit, moves: Floats, seen: Rows, active: Lanes, scores: Rows, sources: Bytes, t: int) -> Lanes:
    """Take the scores through one sample. Keep the best at zero so that no digit is lost, and return its gain."""
    n, count = len(moves), emit.law_count
    reached, logs = scores + n, scores + 2 * n
    emit.laws.write_logs(seen, logs)
    peak, top, moving = plain(LOWEST_SHIFT), plain(LOWEST_SHIFT), where(active, seen[0], 0.0) > 0.0
    for k in range(count):
        peak = larger(logs[k], peak)
    for j in range(n):
        best, source = scores[0] + entries(moves)[j], plain(0.0)
        for i in range(1, n):
            score = scores[i] + entries(moves)[i * n + j]
            best, source = larger(score, best), where(score > best, i, source)
        if len(sources):
            store_bytes(sources, t * n + j, where(moving, source, j))
        reached[j] = where(moving, best, scores[j]) + (logs[emit.owners[j]] - peak)
        top = larger(reached[j], top)
    for j in range(n):
        overwrite(scores, j, active, reached[j] - top)
    return where(active, top, 0.0)


@kernel
def _climb(
    emit: Emit, job: Job, moves: Floats, stripes: Integers, ends: Floats, gains: Floats, sources: Bytes, room: Numbers
) -> None:
    """Take each stripe's scores to its end. `sources`, unless empty, gets the best state before each, tile by tile."""
    n, stride, done = len(moves), 1 + job.values.shape[1], 0
    seen = rows(room)
    lengths = seen + BLOCK * stride
    scores = lengths + 1
    for top in range(0, len(stripes), WIDTH):
        tile, gain, longest = stripes[top : top + WIDTH], plain(0.0), 0
        for lane in range(WIDTH):
            stripe = min(lane, len(tile) - 1)
            one_lane(lengths, lane)[0], longest = tile[stripe, LENGTH], max(longest, tile[stripe, LENGTH])
            copy(one_lane(scores, lane), entries(ends) + (top + stripe) * n, n)
        for start in range(0, longest, BLOCK):
            for t in range(gather(job, tile, start, longest, seen, stride)):
                gain += _step(emit, moves, seen + t * stride, lengths[0] > start + t, scores, sources, done + start + t)
        lengths[0], done = gain, done + longest
        write_lanes(entries(ends) + top * n, scores, n, len(tile))
        write_lanes(entries(gains) + top, lengths, 1, len(tile))


@kernel
def _trace_tiles(sources: Bytes, stripes: Integers, states: Integers, path: Integers) -> None:
    """Trace each stripe back from its own best last state. The lanes take turns, so that they share the cache."""
    done = 0
    for top in range(0, len(stripes), WIDTH):
        for end in range(stripes[top, LENGTH], 0, -16):
            for stripe in range(top, min(top + WIDTH, len(stripes))):
                state, begin = states[stripe], stripes[stripe, BEGIN]
                for t in range(min(end, stripes[stripe, LENGTH]) - 1, max(end - 16, 0) - 1, -1):
                    path[np.uint64(begin + t)] = state
                    state = sources[np.uint64(done + t), np.uint64(state), np.uint64(stripe - top)]
                states[stripe] = state
        done += stripes[top, LENGTH]


@kernel
def _mend(
    sources: Bytes, tile_rows: Integers, stripes: Integers, before: Integers, after: Integers, path: Integers
) -> None:
    """From the last seam to the first, trace back from the true last state until that meets the path so far."""
    for seam in range(len(before) - 1, -1, -1):
        earlier, later = before[seam], after[seam]
        state = sources[tile_rows[later // WIDTH], path[stripes[later, BEGIN]], later % WIDTH]
        for t in range(stripes[earlier, LENGTH] - 1, -1, -1):
            if path[stripes[earlier, BEGIN] + t] == state:
                break
            path[stripes[earlier, BEGIN] + t] = state
            state = sources[tile_rows[earlier // WIDTH] + t, state, earlier % WIDTH]
