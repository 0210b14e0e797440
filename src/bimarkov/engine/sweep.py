"""The sweep: one exact forward-backward computation for every model, over stripes that run side by side.

A stripe needs the forward vector at its beginning and the backward vector at its end. Most chains forget, so a short
overlap with the neighbour gives them. That is a guess, and every seam is checked afterwards. Where the check fails,
the stripes are run again from what their neighbours found, and failing that they are joined by transfer matrices.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers, identity
from bimarkov.engine import passes, seams
from bimarkov.engine.job import DECODE, FILTER, GRADIENT, LIKELIHOOD, SCORE, SMOOTH, Job
from bimarkov.engine.lanes import WIDTH
from bimarkov.engine.precision import PLAIN, WIDE, Numbers, add_up, convert, narrow, normalised
from bimarkov.engine.reports import LOG_END, LOG_SCALE, Summary, summarise
from bimarkov.engine.runner import Passage, Runner
from bimarkov.engine.shards import Task, do
from bimarkov.engine.stage import Stage, note_rows
from bimarkov.engine.track import Track

LEAK, PROBING_LEAK = 1e-150, 1e-130
SCALE_RANGE = 1e75  # with every rescaling inside this, what underflows in a step is less than the leak
SHORTEST_OVERLAPPED = 512  # for shorter stripes, transfer matrices cost less than overlaps that may fail
RUN_COST = 4  # a run there and back costs about as much as so many rows of the transfer matrices
FEWEST_RETRIES = 4  # that make it worth trying short stripes without their transfer matrices
MOST_KEPT = 12 * 2**20  # bytes of observations and notes for each thread: more would not stay in the cache

_NO_GROUPS, _NO_OUTPUT = np.zeros(1, np.int64), np.empty((0, 1))


class Request(NamedTuple):
    """What to sweep, and what for.

    The likelihood of record r is `starts[r] @ step(1) @ ... @ step(n) @ ends[r]`, and each start sums to 1.
    """

    track: Track
    starts: Floats
    ends: Floats | None  # None for ones
    purpose: int
    groups: Integers | None = None  # see `Job`
    mixes: bool = False  # whether every step takes each state to every other, by far more than the leak


class Outcome(NamedTuple):
    """What a sweep found. The last two fields mean nothing unless its purpose was the gradient."""

    log_likelihood: float
    rows: Floats  # one per observation, if the purpose has any
    finals: Floats  # each record's last forward vector, scaled to be the gradient for its end vector
    start_gradients: Floats
    gradient: Any  # as the step gives it


def sweep(step: Stage, request: Request) -> Outcome:
    """Sweep in plain numbers, and again in wide ones if underflow may have changed the answer."""
    return try_plain(step, request) or _Sweep(step.widened(), request, WIDE, 0.0).outcome()


def try_plain(step: Stage, request: Request) -> Outcome | None:
    """Sweep in plain numbers. Give None unless the result is provably right."""
    done = _Sweep(step, request, PLAIN, LEAK)
    if not (done.seams_hold and done.in_range()):
        return None
    if request.purpose >= GRADIENT:
        leaks_expected = LEAK * done.summary.backward_sum
        return done.outcome() if leaks_expected < 1e-18 else None
    is_drowned = request.mixes or done.summary.least_share > LEAK * passes.ABOVE_LEAK
    return done.outcome() if is_drowned or _leak_is_idle(done) else None


def _leak_is_idle(done: _Sweep) -> bool:
    """Whether a far larger leak gives the same answer. The likelihood is a polynomial in it, with positive terms."""
    step, request = done.step, done.request
    if request.purpose == FILTER:  # a leak that matters only for a while shows in the scores, not in their sum
        request = Request(request.track, request.starts, request.ends, SCORE)
        done = _Sweep(step, request, PLAIN, LEAK)
    probe = _Sweep(step, request, PLAIN, PROBING_LEAK)
    gain = probe.passage.reports - done.passage.reports
    rise = gain[:, LOG_SCALE].sum() + gain[request.track.lasts, LOG_END].sum()
    return bool(probe.seams_hold and rise < 1e-3 and np.all(np.abs(probe.job.out - done.job.out) < 1e-3))


class _Sweep:
    """One sweep in one kind of number, done on construction."""

    passage: Passage
    summary: Summary

    def __init__(self, step: Stage, request: Request, dtype: np.dtype[Any], leak: float) -> None:
        self.step, self.request, self.dtype, self.track = step, request, dtype, request.track
        self.job, self.runner = _job(step, request, dtype, leak), Runner(step, self.track.longest)
        self._passages: dict[int, Passage] = {}
        self.end_scales = None
        if request.ends is not None:
            self.end_scales = np.maximum(request.ends.max(axis=1, keepdims=True), 1e-300)  # they may carry units
        self.seams_hold = self._settle(*self._first_vectors())

    def _first_vectors(self) -> tuple[Numbers, Numbers]:
        """Each stripe's forward and backward vector: the true ones at the records' ends, and flat ones at seams."""
        track, request = self.track, self.request
        shape = len(track.stripes), request.starts.shape[1]
        alphas, betas = np.empty(shape), np.empty(shape)
        alphas.fill(1 / shape[1])
        betas.fill(1.0)
        alphas[track.firsts] = request.starts
        if request.ends is not None and self.end_scales is not None:
            betas[track.lasts] = request.ends / self.end_scales
        return convert(alphas, self.dtype), convert(betas, self.dtype)

    def _settle(self, alphas: Numbers, betas: Numbers) -> bool:
        """Run the stripes until they agree at every seam."""
        track, tasks = self.track, range(len(self.track.tasks))
        if not len(track.before_seams):
            self._run(tasks, alphas, betas)
            return True
        is_long = track.stripe_length >= SHORTEST_OVERLAPPED
        retries = max(alphas.shape[1] // RUN_COST - 1, is_long)
        if is_long or retries >= FEWEST_RETRIES:
            self._run(tasks, alphas, betas, guess=is_long)
            if (holds := self._retry(retries)) or not self.in_range():
                return holds
        self._join_by_transfer_matrices(alphas, betas)
        self._run(tasks, alphas, betas)
        return self.dtype == WIDE or self._retry(1)  # underflow in the matrices can misplace a tiny component

    def _retry(self, retries: int) -> bool:
        """Run the wrong stripes again while their errors shrink fast enough to vanish. Say whether they did."""
        previous, (error, wrong) = math.inf, self._mismatches()
        while error and self.in_range() and error * min(error / previous, 1.0) ** retries < seams.AGREEMENT:
            tasks = [task for task, part in enumerate(self.track.tasks) if wrong[part].any()]
            self._run(tasks, *self._from_neighbours(wrong))
            previous, (error, wrong), retries = error, self._mismatches(), retries - 1
        return not error

    def _run(self, homes: Sequence[int], alphas: Numbers, betas: Numbers, guess: bool = False) -> None:
        """Run some of the track's tasks, and bring the results for all the stripes up to date."""
        track, tasks = self.track, []
        stripes = track.with_overlaps if guess else track.stripes
        for home in homes:
            part = track.tasks[home]
            tasks.append(Task(home, stripes[..., part, :], (alphas[part], betas[part])))
        passages = do(self.runner.guess_and_run if guess else self.runner.run, self.job, track, tasks)
        self._passages.update(zip(homes, passages, strict=True))
        self.passage = Passage.of_all(list(self._passages.values()))
        self.summary = Summary(*summarise(self.passage.reports, track.lasts))

    def _mismatches(self) -> tuple[float, Flags]:
        """The worst error at a seam that fails, and the stripes that began with a vector unlike their neighbour's."""
        passage, before, after = self.passage, self.track.before_seams, self.track.after_seams
        wrong = np.zeros(len(self.track.stripes), np.bool_)
        error = seams.mark_mismatches(passage.alphas_in, after, passage.alphas_out, before, wrong)
        if self.job.purpose >= GRADIENT:
            error = max(error, seams.mark_mismatches(passage.betas_in, before, passage.betas_out, after, wrong))
        return error, wrong

    def _from_neighbours(self, wrong: Flags) -> tuple[Numbers, Numbers]:
        """Give the wrong stripes the vectors that their neighbours ended with: a whole stripe more of overlap."""
        passage, before, after = self.passage, self.track.before_seams, self.track.after_seams
        alphas, betas = passage.alphas_in.copy(), passage.betas_in.copy()
        takers, givers = after[wrong[after]], before[wrong[after]]
        alphas[takers] = normalised(passage.alphas_out[givers])
        if self.job.purpose >= GRADIENT:
            takers, givers = before[wrong[before]], after[wrong[before]]
            betas[takers] = passage.betas_out[givers]
        return alphas, betas

    def _join_by_transfer_matrices(self, alphas: Numbers, betas: Numbers) -> None:
        """Fill in the vectors at the seams, by multiplying the stripes' transfer matrices in order."""
        track, n = self.track, alphas.shape[1]
        calls, states = track.transfers(n), convert(identity(n), self.dtype)
        tasks = [Task(task, track.stripes[part], (states[rows],)) for task, part, rows in calls]
        passages = do(self.runner.run_from_each, self.job._replace(purpose=LIKELIHOOD), track, tasks)
        ends, scales = passages[0].alphas_out, passages[0].scales
        if len(calls) > 1:
            ends, scales = np.empty((track.seamed, n, n), self.dtype), np.empty((track.seamed, n), WIDE)
            for (_, part, rows), passage in zip(calls, passages, strict=True):
                count = len(passage.reports)
                ends[part, rows] = passage.alphas_out.reshape(count, -1, n)
                scales[part, rows] = passage.scales.reshape(count, -1)
            ends, scales = ends.reshape(-1, n), scales.ravel()
        seams.join(ends, scales, track.before_seams, track.after_seams, alphas, betas, np.empty(n, WIDE))

    def in_range(self) -> bool:
        """Whether every rescaling was moderate enough for the leak to cover what underflowed."""
        return self.dtype == WIDE or (
            self.summary.least_scale > 1 / SCALE_RANGE
            and self.summary.greatest_scale < SCALE_RANGE
            and self.summary.least_log_end > -math.log(SCALE_RANGE)
        )

    def outcome(self) -> Outcome:
        passage, track, log_likelihood = self.passage, self.track, self.summary.log_likelihood
        finals = narrow(passage.alphas_out.take(track.lasts, 0))
        if self.end_scales is not None:
            log_likelihood, finals = log_likelihood + float(np.log(self.end_scales).sum()), finals / self.end_scales
        gradient = self.step.gradient(add_up(passage.totals)) if self.job.purpose == GRADIENT else None
        return Outcome(log_likelihood, self.job.out, finals, narrow(passage.betas_out.take(track.firsts, 0)), gradient)


def _job(step: Stage, request: Request, dtype: np.dtype[Any], leak: float) -> Job:
    track, purpose, n = request.track, request.purpose, request.starts.shape[1]
    columns = n if purpose in (FILTER, SMOOTH) else purpose in (SCORE, DECODE)
    out = np.empty((len(track.values), int(columns))) if columns else _NO_OUTPUT
    groups = _NO_GROUPS if request.groups is None else request.groups
    notes = (1 + note_rows(step)) * dtype.itemsize // 8
    kept = (notes + 1 + track.values.shape[1]) * track.longest * WIDTH * dtype.itemsize
    return Job(track.values, track.kinds, purpose, leak, groups, out, notes, purpose >= GRADIENT and kept <= MOST_KEPT)
