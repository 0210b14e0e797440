"""The sweep: one exact forward-backward computation for every model, over stripes that run side by side.

A stripe needs the forward vector at its beginning and the backward vector at its end. Most chains forget, so a short
overlap with the neighbour gives them. That is a guess, and every seam is checked afterwards. Where the check fails,
the stripes are run again from what their neighbours found, and failing that they are joined by transfer matrices.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.engine import passes, seams
from bimarkov.engine.job import DECODE, FILTER, GRADIENT, LENGTH, LIKELIHOOD, SCORE, SMOOTH, Job
from bimarkov.engine.lanes import WIDTH
from bimarkov.engine.precision import PLAIN, WIDE, Numbers, add_up, convert, narrow, normalised
from bimarkov.engine.reports import (
    BACKWARD_SUM,
    GREATEST_SCALE,
    LEAST_SCALE,
    LEAST_SHARE,
    LOG_END,
    LOG_SCALE,
    REPORT_COLUMNS,
    summarise,
)
from bimarkov.engine.rows import scratch
from bimarkov.engine.shards import Task, do
from bimarkov.engine.stage import Stage, note_rows
from bimarkov.engine.track import Track

LEAK, PROBING_LEAK = 1e-150, 1e-130
SCALE_RANGE = 1e75  # with every rescaling inside this, what underflows in a step is less than the leak
SHORTEST_OVERLAPPED = 512  # for shorter stripes, transfer matrices cost less than overlaps that may fail
MOST_KEPT = 12 * 2**20  # bytes of observations and notes for each thread: more would not stay in the cache

_NO_GROUPS, _NO_OUTPUT = np.zeros(1, np.int64), np.empty((0, 1))


@dataclass(frozen=True)
class Request:
    """What to sweep, and what for.

    The likelihood of record r is `starts[r] @ step(1) @ ... @ step(n) @ ends[r]`, and each start sums to 1.
    """

    track: Track
    starts: Floats
    ends: Floats | None  # None for ones
    purpose: int
    groups: Integers | None = None  # see `Job`
    mixes: bool = False  # whether every step takes each state to every other, by far more than the leak


@dataclass(frozen=True)
class Outcome:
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
        leaks_expected = LEAK * done.summary[BACKWARD_SUM]
        return done.outcome() if leaks_expected < 1e-18 else None
    is_drowned = request.mixes or done.summary[LEAST_SHARE] > LEAK * passes.ABOVE_LEAK
    return done.outcome() if is_drowned or _leak_is_idle(done) else None


def _leak_is_idle(done: _Sweep) -> bool:
    """Whether a far larger leak gives the same answer. The likelihood is a polynomial in it, with positive terms."""
    step, request = done.step, done.request
    if request.purpose == FILTER:  # a leak that matters only for a while shows in the scores, not in their sum
        request = Request(request.track, request.starts, request.ends, SCORE)
        done = _Sweep(step, request, PLAIN, LEAK)
    probe = _Sweep(step, request, PLAIN, PROBING_LEAK)
    gain = probe.reports - done.reports
    rise = gain[:, LOG_SCALE].sum() + gain[request.track.lasts, LOG_END].sum()
    return bool(probe.seams_hold and rise < 1e-3 and np.all(np.abs(probe.job.out - done.job.out) < 1e-3))


class _Runner(NamedTuple):
    """The calls of the kernel for one task. They need nothing of the sweep, so they may run anywhere."""

    step: Stage
    dtype: np.dtype[Any]
    room: int

    def run(self, job: Job, stripes: Integers, alphas: Numbers, betas: Numbers) -> tuple[Numbers, ...]:
        """The vectors at the other ends, and the scales, reports and totals. See `passes.run`."""
        scales, reports = np.empty(len(stripes), WIDE), np.empty((len(stripes), REPORT_COLUMNS))
        results = alphas.copy(), betas.copy(), scales, reports, np.empty(self.step.sum_count, self.dtype)
        passes.run(self.step, job, stripes, *results, scratch(self.room, self.dtype))
        return results

    def guess_and_run(self, job: Job, stripes: Integers, alphas: Numbers, betas: Numbers) -> tuple[Numbers, ...]:
        """The same from vectors that the overlaps give, which follow the other results."""
        lead_in, stripes, lead_out = stripes
        flat = np.ones(alphas.shape, self.dtype)
        alphas = self.run(job._replace(purpose=LIKELIHOOD), lead_in, alphas, flat)[0]
        if job.purpose >= GRADIENT:
            guesses = self.run(job._replace(purpose=GRADIENT), lead_out, flat, flat)[1]
            betas = np.where(lead_out[:, LENGTH, None] > 0, guesses, betas)
        return *self.run(job, stripes, alphas, betas), alphas, betas


def _joined(results: list[tuple[Numbers, ...]]) -> Sequence[Numbers]:
    """Each of the tasks' arrays, end to end."""
    return results[0] if len(results) == 1 else [np.concatenate(parts) for parts in zip(*results, strict=True)]


class _Sweep:
    """One sweep in one kind of number, done on construction."""

    def __init__(self, step: Stage, request: Request, dtype: np.dtype[Any], leak: float) -> None:
        self.step, self.request, self.dtype = step, request, dtype
        self.track = track = request.track
        count, n = len(track.stripes), request.starts.shape[1]
        columns = {SCORE: 1, FILTER: n, SMOOTH: n, DECODE: 1}.get(request.purpose)
        out = np.empty((len(track.values), columns)) if columns else _NO_OUTPUT
        groups = _NO_GROUPS if request.groups is None else request.groups
        notes = (1 + note_rows(step)) * dtype.itemsize // 8
        kept = (notes + 1 + track.values.shape[1]) * track.longest * WIDTH * dtype.itemsize
        self.job = Job(
            track.values,
            track.kinds,
            request.purpose,
            leak,
            groups,
            out,
            notes,
            request.purpose >= GRADIENT and kept <= MOST_KEPT,
        )

        alphas, betas = np.empty((2, count, n))
        alphas.fill(1 / n)
        betas.fill(1.0)
        alphas[track.firsts], self.end_scales = request.starts, None
        if request.ends is not None:
            self.end_scales = np.maximum(request.ends.max(axis=1, keepdims=True), 1e-300)  # they may carry units
            betas[track.lasts] = request.ends / self.end_scales
        self.alphas_in, self.betas_in = convert(alphas, dtype), convert(betas, dtype)
        self.runner = _Runner(step, dtype, passes.room_needed(step, self.job, n, track.longest))
        self.summary, self._results = np.empty(REPORT_COLUMNS), dict[int, tuple[Numbers, ...]]()
        self.seams_hold = self._settle()

    def _settle(self) -> bool:
        """Run the stripes until they agree at every seam."""
        track, tasks = self.track, range(len(self.track.tasks))
        if not len(track.before_seams):
            self._run(tasks)
            return True
        if track.stripe_length >= SHORTEST_OVERLAPPED:
            self._run(tasks, guess=True)
            wrong = self._wrong_stripes()
            if wrong.any() and self.in_range():
                self._take_from_neighbours(wrong)
                self._run([task for task in tasks if wrong[track.tasks[task]].any()])
                wrong = self._wrong_stripes()
            if not wrong.any() or not self.in_range():
                return not wrong.any()
        self._join_by_transfer_matrices()
        self._run(tasks)
        return self.dtype == WIDE or not np.count_nonzero(self._wrong_stripes())

    def _run(self, homes: Sequence[int], guess: bool = False) -> None:
        """Run some of the track's tasks, and bring the results for all the stripes up to date."""
        track, tasks = self.track, []
        stripes = track.with_overlaps if guess else track.stripes
        for home in homes:
            part = track.tasks[home]
            tasks.append(Task(home, stripes[..., part, :], (self.alphas_in[part], self.betas_in[part])))
        results = do(self.runner.guess_and_run if guess else self.runner.run, self.job, track, tasks)
        if guess:
            self.alphas_in, self.betas_in = _joined([result[5:] for result in results])
        self._results.update(zip(homes, results, strict=True))
        self.alphas_out, self.betas_out, _, self.reports = _joined([result[:4] for result in self._results.values()])
        summarise(self.reports, track.lasts, self.summary)

    def _wrong_stripes(self) -> Flags:
        before, after = self.track.before_seams, self.track.after_seams
        wrong = np.zeros(len(self.track.stripes), np.bool_)
        seams.mark_mismatches(self.alphas_in, after, self.alphas_out, before, wrong)
        if self.job.purpose >= GRADIENT:
            seams.mark_mismatches(self.betas_in, before, self.betas_out, after, wrong)
        return wrong

    def _take_from_neighbours(self, wrong: Flags) -> None:
        """Give the wrong stripes the vectors that their neighbours ended with: an overlap of a whole stripe."""
        before, after = self.track.before_seams, self.track.after_seams
        takers, givers = after[wrong[after]], before[wrong[after]]
        self.alphas_in[takers] = normalised(self.alphas_out[givers])
        if self.job.purpose >= GRADIENT:
            takers, givers = before[wrong[before]], after[wrong[before]]
            self.betas_in[takers] = self.betas_out[givers]

    def _join_by_transfer_matrices(self) -> None:
        """Run each stripe from each state, which gives its whole transfer matrix, and multiply those in order."""
        track, n = self.track, self.alphas_in.shape[1]
        stripes, identities, tasks, place = track.from_each_state(n)
        starts, flat = convert(identities, self.dtype), np.ones(identities.shape, self.dtype)
        calls = [Task(home, stripes[part], (starts[part], flat[part])) for home, part in tasks]
        results = do(self.runner.run, self.job._replace(purpose=LIKELIHOOD), track, calls)
        ends, _, scales = _joined([result[:3] for result in results])
        before, after = track.before_seams, track.after_seams
        seams.join(ends, scales, place, before, after, self.alphas_in, self.betas_in, np.empty(n, WIDE))

    def in_range(self) -> bool:
        """Whether every rescaling was moderate enough for the leak to cover what underflowed."""
        return self.dtype == WIDE or bool(
            self.summary[LEAST_SCALE] > 1 / SCALE_RANGE
            and self.summary[GREATEST_SCALE] < SCALE_RANGE
            and self.summary[LOG_END] > -math.log(SCALE_RANGE)
        )

    def outcome(self) -> Outcome:
        log_likelihood, finals = (
            float(self.summary[LOG_SCALE]),
            narrow(self.alphas_out.take(self.track.lasts, 0)),
        )
        if self.end_scales is not None:
            log_likelihood, finals = log_likelihood + float(np.log(self.end_scales).sum()), finals / self.end_scales
        totals = np.array([result[4] for result in self._results.values()])
        gradient = self.step.gradient(add_up(totals)) if self.job.purpose == GRADIENT else None
        start_gradients = narrow(self.betas_out.take(self.track.firsts, 0))
        return Outcome(log_likelihood, self.job.out, finals, start_gradients, gradient)
