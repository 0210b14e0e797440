"""The sweep: one exact forward-backward computation for every model, over stripes that run side by side.

A stripe needs the forward vector at its beginning and the backward vector at its end. Most chains forget, so a short
overlap with the neighbour gives them. That is a guess, and every seam is checked afterwards. Where the check fails,
the stripes are run again from what their neighbours found, and failing that they are joined by transfer matrices.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.engine import passes, seams
from bimarkov.engine.lanes import WIDTH
from bimarkov.engine.passes import DECODE, FILTER, GRADIENT, LENGTH, LIKELIHOOD, SCORE, SMOOTH, Job
from bimarkov.engine.precision import PLAIN, WIDE, Numbers, add_up, convert, narrow, normalised
from bimarkov.engine.rows import scratch
from bimarkov.engine.stage import Stage, note_rows
from bimarkov.engine.threads import for_each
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
        leaks_expected = LEAK * done.summary[passes.BACKWARD_SUM]
        return done.outcome() if leaks_expected < 1e-18 else None
    is_drowned = request.mixes or done.summary[passes.LEAST_SHARE] > LEAK * passes.ABOVE_LEAK
    return done.outcome() if is_drowned or _leak_is_idle(done) else None


def _leak_is_idle(done: _Sweep) -> bool:
    """Whether a far larger leak gives the same answer. The likelihood is a polynomial in it, with positive terms."""
    step, request = done.step, done.request
    if request.purpose == FILTER:  # a leak that matters only for a while shows in the scores, not in their sum
        request = Request(request.track, request.starts, request.ends, SCORE)
        done = _Sweep(step, request, PLAIN, LEAK)
    probe = _Sweep(step, request, PLAIN, PROBING_LEAK)
    gain = probe.reports - done.reports
    rise = gain[:, passes.LOG_SCALE].sum() + gain[request.track.lasts, passes.LOG_END].sum()
    return bool(probe.seams_hold and rise < 1e-3 and np.all(np.abs(probe.job.out - done.job.out) < 1e-3))


def _room_for_results(stripes: int, sums: int | tuple[int, int], dtype: np.dtype[Any]) -> tuple[Numbers, ...]:
    return np.empty(stripes, WIDE), np.empty((stripes, passes.REPORT_COLUMNS)), np.empty(sums, dtype)


class _Sweep:
    """One sweep in one kind of number, done on construction."""

    def __init__(self, step: Stage, request: Request, dtype: np.dtype[Any], leak: float) -> None:
        self.step, self.request, self.dtype = step, request, dtype
        self.track = track = request.track
        count, n = len(track.stripes), request.starts.shape[1]
        columns = {SCORE: 1, FILTER: n, SMOOTH: n, DECODE: 1}.get(request.purpose)
        out = np.empty((len(track.values), columns)) if columns else _NO_OUTPUT
        groups = _NO_GROUPS if request.groups is None else request.groups
        notes = note_rows(step) * dtype.itemsize // 8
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
        self.alphas_out, self.betas_out = np.empty((2, count, n), dtype)
        self.summary = np.empty(passes.REPORT_COLUMNS)
        self.scales, self.reports, self.totals = _room_for_results(count, (len(track.tasks), step.sum_count), dtype)
        self.room = passes.room_needed(step, self.job, n, track.longest)
        self.seams_hold = self._settle()

    def _run(self, job: Job, stripes: Integers, alphas: Numbers, betas: Numbers, *results: Numbers) -> None:
        """Call the kernel. `results` are its scales, reports and totals; left out, they are thrown away."""
        scales, reports, totals = results or _room_for_results(len(stripes), self.step.sum_count, self.dtype)
        passes.run(self.step, job, stripes, alphas, betas, scales, reports, totals, scratch(self.room, self.dtype))

    def _run_all(self, work: Callable[[int], None], tasks: Iterable[int]) -> None:
        for_each(work, tasks)
        passes.summarise(self.reports, self.track.lasts, self.summary)

    def _settle(self) -> bool:
        """Run the stripes until they agree at every seam."""
        track, tasks = self.track, range(len(self.track.tasks))
        if not len(track.before_seams):
            self._run_all(self._run_task, tasks)
            return True
        if track.stripe_length >= SHORTEST_OVERLAPPED:
            self._run_all(self._guess_and_run_task, tasks)
            wrong = self._wrong_stripes()
            if wrong.any() and self.in_range():
                self._take_from_neighbours(wrong)
                self._run_all(self._run_task, [task for task in tasks if wrong[track.tasks[task]].any()])
                wrong = self._wrong_stripes()
            if not wrong.any() or not self.in_range():
                return not wrong.any()
        self._join_by_transfer_matrices()
        self._run_all(self._run_task, tasks)
        return self.dtype == WIDE or not self._wrong_stripes().any()

    def _run_task(self, task: int) -> None:
        part = self.track.tasks[task]
        alphas, betas = self.alphas_out[part], self.betas_out[part]
        alphas[:], betas[:] = self.alphas_in[part], self.betas_in[part]
        results = self.scales[part], self.reports[part], self.totals[task]
        self._run(self.job, self.track.stripes[part], alphas, betas, *results)

    def _guess_and_run_task(self, task: int) -> None:
        part = self.track.tasks[task]
        lead_in, lead_out = (overlaps[part] for overlaps in self.track.overlaps)
        alphas, betas = self.alphas_in[part], self.betas_in[part]
        flat = convert(np.ones(alphas.shape), self.dtype)
        self._run(self.job._replace(purpose=LIKELIHOOD), lead_in, alphas, flat.copy())
        if self.job.purpose >= GRADIENT:
            guesses, seamed = flat.copy(), lead_out[:, LENGTH] > 0
            self._run(self.job._replace(purpose=GRADIENT), lead_out, flat, guesses)
            betas[seamed] = guesses[seamed]
        self._run_task(task)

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
        ends, flat = convert(identities.copy(), self.dtype), np.empty(identities.shape, self.dtype)
        flat.fill(1)  # which is 1 in wide numbers too
        scales, reports, totals = _room_for_results(len(stripes), self.step.sum_count, self.dtype)
        job = self.job._replace(purpose=LIKELIHOOD)

        def run(part: slice) -> None:
            self._run(job, stripes[part], ends[part], flat[part], scales[part], reports[part], totals)

        for_each(run, tasks)
        before, after = track.before_seams, track.after_seams
        seams.join(ends, scales, place, before, after, self.alphas_in, self.betas_in, np.empty(n, WIDE))

    def in_range(self) -> bool:
        """Whether every rescaling was moderate enough for the leak to cover what underflowed."""
        return self.dtype == WIDE or bool(
            self.summary[passes.LEAST_SCALE] > 1 / SCALE_RANGE
            and self.summary[passes.GREATEST_SCALE] < SCALE_RANGE
            and self.summary[passes.LOG_END] > -math.log(SCALE_RANGE)
        )

    def outcome(self) -> Outcome:
        log_likelihood, finals = (
            float(self.summary[passes.LOG_SCALE]),
            narrow(self.alphas_out.take(self.track.lasts, 0)),
        )
        if self.end_scales is not None:
            log_likelihood, finals = log_likelihood + float(np.log(self.end_scales).sum()), finals / self.end_scales
        gradient = self.step.gradient(add_up(self.totals)) if self.job.purpose == GRADIENT else None
        start_gradients = narrow(self.betas_out.take(self.track.firsts, 0))
        return Outcome(log_likelihood, self.job.out, finals, start_gradients, gradient)
