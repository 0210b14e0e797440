"""The calls of the sweep's kernel for one task. They need nothing else of the sweep, so they may run anywhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine import passes
from bimarkov.engine.job import GRADIENT, LENGTH, LIKELIHOOD, Job
from bimarkov.engine.precision import WIDE, Numbers
from bimarkov.engine.reports import REPORT_COLUMNS
from bimarkov.engine.room import room_needed
from bimarkov.engine.rows import scratch
from bimarkov.engine.stage import Stage


class Passage(NamedTuple):
    """The vectors that went into some stripes, and what came out. See `passes.run`."""

    alphas_in: Numbers
    betas_in: Numbers
    alphas_out: Numbers
    betas_out: Numbers
    scales: Numbers
    reports: Floats
    totals: Numbers  # a row for each task

    @classmethod
    def of_all(cls, passages: Sequence[Passage]) -> Passage:
        """Several tasks' passages as one."""
        return passages[0] if len(passages) == 1 else cls(*map(np.concatenate, zip(*passages, strict=True)))


class Runner(NamedTuple):
    """Runs a step over stripes that are no longer than `longest`."""

    step: Stage
    longest: int

    def run(self, job: Job, stripes: Integers, alphas: Numbers, betas: Numbers) -> Passage:
        """Go through the stripes from these vectors."""
        step, dtype = self.step, alphas.dtype
        scales, reports = np.empty(len(alphas), WIDE), np.empty((len(stripes), REPORT_COLUMNS))
        results = alphas.copy(), betas.copy(), scales, reports, np.empty((1, step.sum_count), dtype)
        room = room_needed(step, job, alphas.shape[1], self.longest, len(alphas) // len(stripes))
        passes.run(step, job, stripes, *results, scratch(room, dtype))
        return Passage(alphas, betas, *results)

    def guess_and_run(self, job: Job, stripes: Integers, alphas: Numbers, betas: Numbers) -> Passage:
        """The same from the vectors that the overlaps give. See `Track.with_overlaps`."""
        lead_in, stripes, lead_out = stripes
        flat = np.ones(alphas.shape, alphas.dtype)
        alphas = self.run(job._replace(purpose=LIKELIHOOD), lead_in, alphas, flat).alphas_out
        if job.purpose >= GRADIENT:
            guesses = self.run(job._replace(purpose=GRADIENT), lead_out, flat, flat).betas_out
            betas = np.where(lead_out[:, LENGTH, None] > 0, guesses, betas)
        return self.run(job, stripes, alphas, betas)

    def run_from_each(self, job: Job, stripes: Integers, starts: Numbers) -> Passage:
        """Go forward through every stripe from each of these vectors."""
        alphas, flat = starts[None].repeat(len(stripes), 0), np.empty((len(stripes), starts.shape[1]), starts.dtype)
        flat.fill(1.0)
        return self.run(job, stripes, alphas.reshape(-1, starts.shape[1]), flat)
