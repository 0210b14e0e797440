"""What a fit returns."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.records import Record
from bimarkov.errors import ConvergenceWarning
from bimarkov.fitting.constrained.equations import Region
from bimarkov.fitting.constrained.feasible import nearest
from bimarkov.fitting.constrained.parametric import Named, Parametric
from bimarkov.fitting.constrained.region import constrain
from bimarkov.fitting.constrained.space import Entries, Space
from bimarkov.fitting.job import Job
from bimarkov.fitting.order.table import Orders
from bimarkov.fitting.uncertainty import identifiability
from bimarkov.fitting.uncertainty.answers import Answers
from bimarkov.fitting.uncertainty.estimates import Estimate, Target, wald
from bimarkov.fitting.uncertainty.information import NOTICEABLE, Information
from bimarkov.fitting.uncertainty.profile import Profile, profile
from bimarkov.fitting.uncertainty.quantities import Quantity
from bimarkov.models.base import Model

if TYPE_CHECKING:
    from bimarkov.fitting.uncertainty.bootstrap import Bootstrap


@dataclass(frozen=True)
class Fit(Answers):
    """A fitted model, how the fit ended, and how sure it is. Errors come from the observed information, when asked for.

    Attributes:
        model: The best model found.
        log_likelihood: That of the data under `model`.
        observations: How many events, dwells, intervals or samples there were.
        converged: Whether the likelihood had stopped rising.
        reason: Why the fit stopped, in words.
        history: The log-likelihood of the winning start on the whole data, and then after each of its iterations.
        starts: How many starts were tried.
        discarded: Why each start that failed did so.
        set_aside: The indices of the wild samples that count as missing, or for several records a list of them.
        job: What was asked for.
        origin: A start of the fit, which has the family's zeros.
        is_doubtful: Whether the model seems to owe its likelihood to a coincidence, such as a few close samples.
        parameters: For a `Parametric`, the fitted value of each.
        orders: Where BIC chose the size, a row for each size that was tried.
    """

    model: Model
    log_likelihood: float
    observations: int
    converged: bool
    reason: str
    history: Floats = field(repr=False)
    starts: int
    discarded: tuple[str, ...] = field(repr=False)
    job: Job = field(repr=False)
    origin: Model = field(repr=False)
    set_aside: Any = field(default=(), repr=False)
    is_doubtful: bool = field(default=False, repr=False)
    parameters: dict[str, float] | None = field(default=None, repr=False)
    orders: Orders | None = field(default=None, repr=False)

    @property
    def iterations(self) -> int:
        """How many iterations the winning start took on the whole data."""
        return len(self.history) - 1

    @property
    def records(self) -> Sequence[Record]:
        """The data as they were fitted, with the samples that were set aside missing."""
        return self.job.records

    @cached_property
    def models(self) -> list[Model]:
        """The fitted model for each record. They differ only by their conditions, and `model` is the first."""
        if not isinstance(self.job.model, Parametric):
            return [self.model] * len(self.records)
        return [self.job.model(**(self.parameters or {}), **condition) for condition in self.job.conditions]

    @cached_property
    def parameter_count(self) -> int:
        """How many of the family's parameters are identifiable, including any that came out on a boundary."""
        space, region, values = self.setting
        inside = space.typical if region is space.region else nearest(region, space.typical)
        return identifiability.parameter_count(space, region, values if inside is None else inside)

    @property
    def aic(self) -> float:
        """Akaike's criterion. Lower is better."""
        return 2 * (self.parameter_count - self.log_likelihood)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self.parameter_count * math.log(self.observations) - 2 * self.log_likelihood

    def profile(self, target: Target, level: float = 0.95) -> Profile:
        """An interval from the profile likelihood, for anything that `estimate` takes. It may end on a boundary."""
        return profile(self.information, target, level)

    def bootstrap(
        self, replicates: int = 200, *, rng: Seed = 0, executor: Any = None, progress: bool | None = None
    ) -> Bootstrap:
        """Simulate data like the records from the fitted model, and fit each set again.

        `executor` may be one from `concurrent.futures`, and changes no result.
        """
        from bimarkov.fitting.uncertainty.bootstrap import bootstrap

        return bootstrap(self, replicates, rng, executor, progress)

    def summary(self) -> str:
        """A verdict on the fit, and the estimates with their intervals. A notebook shows it as tables."""
        from bimarkov.report.summary import summary

        return summary(self)

    def report(self, path: str | os.PathLike[str], title: str | None = None, notes: str | Sequence[str] = ()) -> None:
        """Write one self-contained HTML page: the summary, a state diagram and the plots.

        `title` names the data, and `notes` say where they came from or how they were read.
        """
        from bimarkov.report.page import write_report

        write_report(self, path, title, [notes] if isinstance(notes, str) else notes)

    def _repr_html_(self) -> str:
        from bimarkov.report.summary import summary

        return summary(self).markup

    def _estimates(
        self, found: Mapping[str, Quantity], numbers: Callable[[Floats], Floats], level: float
    ) -> list[Estimate]:
        return wald(self.information, found, numbers, level)

    @cached_property
    def setting(self) -> tuple[Space, Region, Floats]:
        job = self.job
        space: Space
        if isinstance(job.model, Parametric):
            space = Named(job.model, job.records, job.conditions)
        else:
            space = Entries(self.model.encode(job.records), self.model, job.settings.held, self.origin)
        values = space.start if self.parameters is None else np.array(list(self.parameters.values()))
        return space, constrain(space, job.settings.constraints)[0], values

    @cached_property
    def information(self) -> Information:
        """The curvature of the log-likelihood at the fit."""
        information = Information(*self.setting)
        if not self.converged and information.shortfall > NOTICEABLE:
            message = "The fit stopped short of its optimum, so its standard errors are unsure. Fit on from its model."
            warnings.warn(message, ConvergenceWarning, 4)
        return information

    def __getstate__(self) -> dict[str, Any]:
        """What is cached holds the data a second time, and can be computed again."""
        return {each.name: getattr(self, each.name) for each in fields(self)}
