"""Fit models of several sizes, each grown from a smaller one, and let BIC choose."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bimarkov.data.records import Record
from bimarkov.errors import FitError, ImpossibleDataError, InputError
from bimarkov.fitting.excerpts import longer_sample, screening_sample
from bimarkov.fitting.goal import Goal
from bimarkov.fitting.job import Job
from bimarkov.fitting.order.splitting import splits
from bimarkov.fitting.order.table import Order, Orders
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import GAVE_UP, INTERRUPTED, run_from, starts_for
from bimarkov.fitting.starts import FAMILIES, options_of
from bimarkov.models import checks

USUAL_SIZES = range(1, 9)
MOST_STATES_UNASKED = 32
CLEARLY_WORSE = 6.0  # in BIC: odds of twenty to one
SCOUTS = 6  # fresh starts, which cover every style


def open_sizes(job: Job) -> list[str]:
    """Which of "levels" and "phases" are ranges or are left out."""
    if not isinstance(job.model, str) or job.model.lower() not in FAMILIES:
        return []
    names = ["phases"]
    if "levels" in options_of(job.model.lower()):
        has_blocks = isinstance(job.shape.get("phases"), list | tuple | np.ndarray)
        names += ["levels"] * (not has_blocks or job.shape.get("levels") is not None)
    return [name for name in names if isinstance(job.shape.get(name), range | None)]


def grow(
    job: Job,
    smaller: Fit | None,
    rng: np.random.Generator,
    sample: Sequence[Record] | None = None,
    progress: Progress | None = None,
    best_bic: float = math.inf,
) -> Fit:
    """Fit a family from fresh starts and from splits of a smaller fit. It gives up if it cannot beat `best_bic`."""
    sample = screening_sample(job.records) if sample is None else sample
    if smaller is None:
        return run_from(job, starts_for(job, rng, sample), sample, rng, progress)
    scouts = starts_for(replace(job, starts=job.starts or SCOUTS), rng, sample, smaller.model)
    same, *parted = splits(smaller.model, scouts[0], sample, rng)
    goal = None
    if best_bic < math.inf:  # a fit that is nearly as good still matters, since the search then goes on
        count = replace(smaller, model=scouts[0], origin=scouts[0], job=replace(job, records=sample)).parameter_count
        height = (count * math.log(smaller.observations) - best_bic - CLEARLY_WORSE) / 2
        goal = Goal(same, smaller.log_likelihood, smaller.observations, height - smaller.log_likelihood)
    fit = run_from(job, [*scouts, *parted], sample, rng, progress, goal, longer_sample(job.records))
    # Short records have many optima and cheap sweeps, so a size that shows promise gets all the usual starts too.
    shows_promise = goal is None or fit.log_likelihood - smaller.log_likelihood > goal.gain / 2
    wants_more = shows_promise and sample is job.records and job.starts is None and fit.reason != INTERRUPTED
    if wants_more and (more := starts_for(job, rng, sample, smaller.model)[SCOUTS:]):
        fit = _better(fit, partial(run_from, job, more, sample, rng, progress))
    if fit.log_likelihood < smaller.log_likelihood - 1e-3 and fit.reason not in (INTERRUPTED, GAVE_UP):
        fit = _better(fit, partial(run_from, job, [same], job.records, rng, progress, goal))
    return fit


def _better(fit: Fit, attempt: Callable[[], Fit]) -> Fit:
    """The fit, or the outcome of a further attempt if that is higher. Neither failure nor Ctrl-C loses the fit."""
    try:
        other = attempt()
    except FitError:
        return fit
    except KeyboardInterrupt:
        other = replace(fit, starts=0, reason=INTERRUPTED)
    best = max(fit, other, key=lambda each: (not each.is_doubtful, each.log_likelihood - 1e-6 * (each is other)))
    best = replace(best, starts=fit.starts + other.starts)
    return replace(best, converged=False, reason=INTERRUPTED) if other.reason == INTERRUPTED else best


class _Growth:
    """Fits by their numbers of levels and phases. A range is fitted whole; a size that is left out, while BIC falls."""

    def __init__(self, job: Job, rng: np.random.Generator, progress: Progress) -> None:
        self.job, self.rng, self.progress, self.sample = job, rng, progress, screening_sample(job.records)
        self.open = open_sizes(job)
        self.levels, self.phases = self._sizes("levels"), self._sizes("phases")
        self.fits: dict[tuple[Any, Any], Fit] = {}
        self.obstacle: str | None = None

    def _sizes(self, name: str) -> Sequence[Any]:
        given: Any = self.job.shape.get(name)
        if name not in self.open:
            if np.ndim(given):
                raise InputError(f"{name} is {given}, but {self.open[0]} is to be chosen. Give {name} as one number.")
            return [given]
        if given is None:
            return USUAL_SIZES
        ends = (given[0], given[-1]) if given else (0,)
        if min(ends) < 1 or max(ends) > checks.MOST_STATES:
            raise InputError(f"{name} is {given}. Give sizes from 1 to {checks.MOST_STATES}, such as range(1, 5).")
        return sorted(given)

    def run(self) -> None:
        """With one phase a level, a long dwell law passes for several levels. So then try fewer, with more phases."""
        plain = self._line([(levels, self.phases[0]) for levels in self.levels], self.levels is USUAL_SIZES)
        is_whole = self.levels is not USUAL_SIZES
        chosen = min(plain, key=lambda size: self.fits[size].bic)
        rival = math.inf
        for levels, _ in plain if is_whole else plain[: plain.index(chosen) + 1][::-1]:
            if levels == 1:  # its phases could not show
                continue
            line = self._line([(levels, phases) for phases in self.phases], self.phases is USUAL_SIZES)
            best = min((self.fits[size].bic for size in line[1:]), default=math.inf)
            if best >= rival and not is_whole:
                return
            rival = best

    def _line(self, sizes: list[tuple[Any, Any]], may_stop: bool) -> list[tuple[Any, Any]]:
        """Fit each size from the one before, and give those that were fitted."""
        done: list[tuple[Any, Any]] = []
        for size in sizes:
            smaller = self.fits[done[-1]] if done else None
            if smaller and may_stop and self._has_turned(done, size):
                break
            try:
                self.fits[size] = self.fits.get(size) or self._fit(size, smaller, may_stop)
            except InputError as error:  # the data cannot bear this size
                if not done or not (may_stop or isinstance(error, FitError)):
                    raise
                self.obstacle = f"{self.progress.subject} could not be fitted: {error}"
                break
            done.append(size)
        return done

    def _has_turned(self, done: list[tuple[Any, Any]], size: tuple[Any, Any]) -> bool:
        bics, last = [self.fits[each].bic for each in done], self.fits[done[-1]]
        states = len(last.model.links) * max(new / old for new, old in zip(size, done[-1], strict=True) if new)
        too_large = states > MOST_STATES_UNASKED or last.parameter_count >= last.observations
        return bics[-1] > min(bics) + CLEARLY_WORSE or min(bics) < min(bics[-2:]) or too_large

    def _fit(self, size: tuple[Any, Any], smaller: Fit | None, may_give_up: bool) -> Fit:
        chosen = {name: value for name, value in zip(("levels", "phases"), size, strict=True) if name in self.open}
        self.progress.subject = ", ".join(f"{name} {value}" for name, value in chosen.items()).capitalize()
        best_bic = min(fit.bic for fit in self.fits.values()) if smaller and may_give_up else math.inf
        job = replace(self.job, shape=self.job.shape | chosen)
        fit = grow(job, smaller, self.rng.spawn(1)[0], self.sample, self.progress, best_bic)
        if fit.reason == INTERRUPTED:
            self.fits[size] = fit
            raise KeyboardInterrupt
        return fit


def choose(job: Job, held_out: Sequence[Record] | None, rng: np.random.Generator, progress: Progress) -> Fit:
    """The fit of least BIC, with the table of all that were tried."""
    growth, ending = _Growth(job, rng, progress), {}
    if job.settings.constraints:
        raise InputError(f"Constraints name the entries of a model of one size. Give {growth.open[0]} as a number.")
    if held_out:  # so that data which cannot be scored are refused before the work
        smallest = {"levels": growth.levels[0], "phases": growth.phases[0]}
        one = replace(job, shape=job.shape | smallest, starts=1)
        starts_for(one, np.random.default_rng(0), growth.sample)[0].encode(held_out)
    try:
        growth.run()
    except KeyboardInterrupt:
        if not growth.fits:
            raise
        ending = {"converged": False, "reason": INTERRUPTED}
    rows = [_row(*size, fit, held_out) for size, fit in growth.fits.items()]
    orders = Orders(sorted(rows, key=lambda row: row[:2]))
    orders.obstacle = growth.obstacle
    return replace(orders.best.fit, orders=orders, **ending)  # type: ignore[arg-type]


def _row(levels: int | None, phases: int, fit: Fit, held_out: Sequence[Record] | None) -> Order:
    try:
        score = fit.model.log_likelihood(list(held_out)) if held_out else None
    except ImpossibleDataError:
        score = -math.inf
    return Order(levels, phases, fit.parameter_count, fit.log_likelihood, fit.aic, fit.bic, score, fit.converged, fit)
