"""What a fit returns."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data import Record
from bimarkov.errors import ConvergenceWarning
from bimarkov.fitting.constrained.equations import Region
from bimarkov.fitting.constrained.space import Entries, Space
from bimarkov.fitting.job import Job
from bimarkov.fitting.uncertainty import estimates, identifiability
from bimarkov.fitting.uncertainty.estimates import Estimate, Target
from bimarkov.fitting.uncertainty.information import Information
from bimarkov.models.base import Model

NOTICEABLE = 0.1  # in log-likelihood: so much is lost by a value that is half a standard error from its best


@dataclass(frozen=True)
class Fit:
    """A fitted model, and how the fit ended.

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
    """

    model: Model
    log_likelihood: float
    observations: int
    converged: bool
    reason: str
    history: Floats = field(repr=False)
    starts: int
    discarded: tuple[str, ...] = field(repr=False)
    set_aside: Any = field(repr=False)
    job: Job = field(repr=False)
    origin: Model = field(repr=False)

    @property
    def iterations(self) -> int:
        """How many iterations the winning start took on the whole data."""
        return len(self.history) - 1

    @property
    def records(self) -> Sequence[Record]:
        """The data as they were fitted, with the samples that were set aside missing."""
        return self.job.records

    @cached_property
    def parameter_count(self) -> int:
        """How many of the family's parameters are identifiable, including any that came out on a boundary."""
        space, region, values = self.setting
        inside = space.values(self.model.with_free(self.model.free | self.origin.free))  # type: ignore[attr-defined]
        return identifiability.parameter_count(space, region, (inside + values) / 2)

    @property
    def aic(self) -> float:
        """Akaike's criterion. Lower is better."""
        return 2 * (self.parameter_count - self.log_likelihood)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self.parameter_count * math.log(self.observations) - 2 * self.log_likelihood

    def standard_errors(self) -> dict[str, Any]:
        """From the observed information, by constructor argument.

        An entry that cannot vary has 0. One that lies on a boundary, or that the data cannot identify, has NaN.
        """
        return self._as_arrays([each.standard_error for each in estimates.entry_estimates(self.information, 0.95)])

    def intervals(self, level: float = 0.95) -> dict[str, Any]:
        """Confidence intervals by constructor argument: the low ends, and then the high ends."""
        found = estimates.entry_estimates(self.information, level)
        return self._as_arrays([[each.low for each in found], [each.high for each in found]])

    def estimates(self, level: float = 0.95) -> list[Estimate]:
        """Each parameter with its error and interval, or the reason why it has none."""
        found = {each.name: each for each in estimates.entry_estimates(self.information, level)}
        return [found[name] for name in self.setting[0].names]

    def quantities(self, level: float = 0.95) -> list[Estimate]:
        """Long-run properties, such as mean dwells, which are identifiable even where the parameters are not."""
        return estimates.estimates(self.information, partial(estimates.long_run, self.setting[0]), level)

    def estimate(self, target: Target, level: float = 0.95) -> Estimate:
        """One parameter or quantity by name, or any number that a function computes from the model."""
        space, _, values = self.setting
        return estimates.estimates(self.information, estimates.table_for(space, values, target), level)[0]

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

    def _as_arrays(self, numbers: Any) -> dict[str, Any]:
        space, _, values = self.setting
        return estimates.as_arrays(space.arrays(values), np.array(numbers))

    @cached_property
    def setting(self) -> tuple[Space, Region, Floats]:
        """The parameters, the values that they were allowed, and those that were found."""
        space = Entries(self.model.encode(self.records), self.model, self.job.settings.held, self.origin)
        return space, space.region, space.start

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
