"""Do a job: draw its starts, run the search, and say how it ended."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bimarkov.arrays import Seed
from bimarkov.data.records import Record
from bimarkov.fitting.constrained.feasible import nearest
from bimarkov.fitting.constrained.parametric import Named, Parametric
from bimarkov.fitting.constrained.problem import ConstrainedProblem
from bimarkov.fitting.constrained.region import constrain
from bimarkov.fitting.excerpts import screening_sample
from bimarkov.fitting.goal import Goal
from bimarkov.fitting.job import Job
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.search import Search
from bimarkov.fitting.starts import MOST_STARTS, draw_starts
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.words import counted

INTERRUPTED = "interrupted, so this is the best model so far"
GAVE_UP = "stopped, since it was far from beating a smaller model"


def starts_for(
    job: Job, rng: np.random.Generator, sample: Sequence[Record], smaller: Model | None = None
) -> list[Model]:
    """The starts of a family's name. Constraints count states in the standard order."""
    drawn = draw_starts(job.model, job.records, sample, job.shape, job.starts, rng, smaller)
    return drawn if job.is_sorted else [start.ordered() for start in drawn]


def run(job: Job, rng: Seed, progress: Progress | None = None) -> Fit:
    """The fit, with no warnings."""
    if not isinstance(job.model, str):
        return run_from(job, [job.model] if isinstance(job.model, Model) else [], job.records, rng, progress)
    rng = checks.generator(rng)
    # The excerpts are fitted with a stationary start, which has no initial law to constrain.
    sample = (
        job.records if any("initial" in text for text in job.settings.constraints) else screening_sample(job.records)
    )
    return run_from(job, starts_for(job, rng, sample), sample, rng, progress)


def run_from(
    job: Job,
    starts: Sequence[Model],
    sample: Sequence[Record],
    rng: Seed,
    progress: Progress | None = None,
    goal: Goal | None = None,
    longer: Sequence[Record] = (),
) -> Fit:
    """The fit from these starts. See `Search` for the excerpts and the goal."""
    search = Search(job.records, job.settings, progress or Progress(False), goal, may_agree=job.starts is None)
    interrupted = False
    try:
        if isinstance(job.model, Parametric):
            problems = _problems(job, job.model, checks.generator(rng))
            starts = [job.model(**job.conditions[0])] * len(problems)
            search.race(problems)
        else:
            search.run(starts, sample, longer)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        search.progress.clear()
    best = search.best()
    if best is None:
        raise KeyboardInterrupt
    if interrupted:
        reason = INTERRUPTED
    elif best.converged:
        reason = f"converged: the gain fell below {job.settings.tol:g} per observation"
    elif best.iterations < job.settings.max_iter:
        reason = GAVE_UP
    else:
        reason = f"reached max_iter, {counted(job.settings.max_iter, 'iteration')}, before converging"
    return Fit(
        model=best.point.model.ordered() if job.is_sorted else best.point.model,
        log_likelihood=best.log_likelihood,
        observations=best.problem.observations,
        converged=best.converged and not interrupted,
        reason=reason,
        history=np.array(best.history),
        starts=len(starts) - search.spared,
        discarded=tuple(search.discarded),
        job=job,
        origin=starts[0],
        is_doubtful=not isinstance(job.model, Model) and best.problem.is_doubtful(best.point),
        parameters=job.model.named(best.point.values) if isinstance(job.model, Parametric) else None,
    )


def _problems(job: Job, parametric: Parametric, rng: np.random.Generator) -> list[ConstrainedProblem]:
    """One from the user's start, and any others from values scattered about it."""
    space = Named(parametric, job.records, job.conditions)
    region, start = constrain(space, job.settings.constraints)
    count = checks.whole_number(1 if job.starts is None else job.starts, "starts", 1, MOST_STARTS)
    noises = (stream.standard_normal(len(start)) for stream in rng.spawn(count - 1))
    guesses = (np.where(region.low >= 0, start * np.exp(z), start + z * parametric.scales) for z in noises)
    starts = [start, *map(partial(nearest, region), guesses)]
    return [ConstrainedProblem(space, region, each) for each in starts if each is not None]
