"""The parametric bootstrap: simulate records from a fit, and fit each again."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.records import Record
from bimarkov.errors import ConvergenceWarning, FitError, InputError
from bimarkov.fitting.constrained.feasible import revived
from bimarkov.fitting.constrained.parametric import Parametric
from bimarkov.fitting.constrained.space import Entries
from bimarkov.fitting.job import Job
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import INTERRUPTED, run
from bimarkov.fitting.tasks import map_seeded
from bimarkov.fitting.uncertainty.answers import Answers
from bimarkov.fitting.uncertainty.estimates import Estimate, checked_level
from bimarkov.fitting.uncertainty.information import FIXED, UNIDENTIFIED
from bimarkov.fitting.uncertainty.quantities import Quantity
from bimarkov.fitting.uncertainty.replicas import Outline, outlines
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.words import counted

MOST_REPLICATES = 100_000
Result = TypeVar("Result")


class Bootstrap(Answers):
    """Fits to simulated records. Standard errors are their spread, and intervals their percentiles.

    Attributes:
        values: A row for each replicate, with the parameters in the order of `estimates`.
        failures: Why each replicate that is left out could not be fitted.
    """

    def __init__(self, fit: Fit, values: Floats, failures: Sequence[str]) -> None:
        self.fit, self.values, self.failures = fit, values, tuple(failures)

    @property
    def setting(self) -> Any:
        return self.fit.setting

    def _estimates(
        self, found: Mapping[str, Quantity], numbers: Callable[[Floats], Floats], level: float
    ) -> list[Estimate]:
        level, draws = checked_level(level), np.array([numbers(values) for values in self.values])
        lows, highs = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        rows = zip(
            found.items(), draws.std(axis=0, ddof=1), lows, highs, self.fit.information.errors(numbers)[1], strict=True
        )
        result = []
        for (name, (value, _, _)), error, low, high, status in rows:
            # Along a flat direction the replicates stay near their start, so their spread would mislead.
            spread = {UNIDENTIFIED: (np.nan,) * 3, FIXED: (0.0, value, value)}.get(status, (error, low, high))
            result.append(Estimate(name, float(value), *map(float, spread), status))  # type: ignore[call-arg, arg-type]
        return result

    def __repr__(self) -> str:
        return f"Bootstrap({counted(len(self.values), 'replicate')}, {counted(len(self.failures), 'failure')})"


def refitting(fit: Fit) -> Job:
    """The fit's job, less its records, with one start: the fitted model, moved just off any bound."""
    space, region, values = fit.setting
    inside, job = revived(region, values, space.evaluate(values).units), fit.job
    # A start's zeros are not parameters, so one that a constraint holds at zero must start above it.
    lifted = np.where((region.high == 0) & (space.region.low == 0), 1e-9 * space.typical, inside)
    start = job.model.starting_at(inside) if isinstance(job.model, Parametric) else space.subject(lifted)
    return replace(job, records=(), model=start, shape={}, starts=None)


def finished(fit: Fit) -> Fit:
    """A fit within a larger task. If Ctrl-C ended it, that ends the task too."""
    if fit.reason == INTERRUPTED:
        raise KeyboardInterrupt
    return fit


def replicate(
    fit: Fit,
    analyse: Callable[[list[Record], np.random.Generator], Result],
    count: int,
    rng: Seed,
    executor: Any,
    progress: bool | None,
) -> tuple[list[Result], list[str]]:
    """Analyse many sets of records that are simulated from a fit. Gives the results, and why any failed."""
    count = checks.whole_number(count, "replicates", 2, MOST_REPLICATES)
    task = partial(_one, fit.models, outlines(fit.records, fit.model), analyse)
    outcomes = map_seeded(task, count, rng, executor, Progress(progress))
    failures = [each for each in outcomes if isinstance(each, str)]
    if failures:
        message = f"{len(failures):,} of {count:,} simulated data sets could not be fitted. The last: {failures[-1]}"
        if len(failures) > min(count / 2, count - 2):
            raise FitError(message)
        warnings.warn(message, ConvergenceWarning, 4)
    return [each for each in outcomes if not isinstance(each, str)], failures


def _one(
    models: Sequence[Model],
    shapes: Sequence[Outline],
    analyse: Callable[[list[Record], np.random.Generator], Result],
    rng: np.random.Generator,
) -> Result | str:
    try:
        return analyse([shape.simulate(model, rng) for shape, model in zip(shapes, models, strict=True)], rng)
    except InputError as error:
        return str(error)


def _refit(job: Job, records: list[Record], rng: np.random.Generator) -> Any:
    fit = finished(run(replace(job, records=records), rng))
    return fit.model if fit.parameters is None else fit.parameters


def bootstrap(fit: Fit, replicates: int, rng: Seed, executor: Any, progress: bool | None) -> Bootstrap:
    """See `Fit.bootstrap`."""
    space = fit.setting[0]
    space.require_small("the bootstrap")
    found, failures = replicate(fit, partial(_refit, refitting(fit)), replicates, rng, executor, progress)
    if not isinstance(space, Entries):
        return Bootstrap(fit, np.array([list(each.values()) for each in found]), failures)
    if fit.job.is_sorted:
        found = [each.ordered() if each.ordered().phases == each.phases else each for each in found]
    return Bootstrap(fit, np.array([space.values(model) for model in found]), failures)
