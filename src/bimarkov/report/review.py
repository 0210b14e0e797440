"""All that the summary and the page say about a fit, apart from how they lay it out."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bimarkov.analysis.comparison import Comparison
from bimarkov.analysis.goodness import Goodness, combined
from bimarkov.errors import ConvergenceWarning, InputError
from bimarkov.fitting.excerpts import excerpts
from bimarkov.fitting.result import Fit
from bimarkov.fitting.uncertainty.estimates import Estimate
from bimarkov.report.fits import describe_ending, describe_score, estimate_columns, orders_table
from bimarkov.report.tables import TitledTable
from bimarkov.report.text import sections
from bimarkov.report.verdict import Verdict, p_value, verdict
from bimarkov.words import counted, shortened

STRETCHES, STRETCH = 8, 2**14  # what is examined of data that are more than twice as long
MOST_WITH_ERRORS = 400  # parameters; each costs two sweeps
MOST_IN_ORDER = 20  # in a longer table, the rows with intervals go first


class Estimates(NamedTuple):
    """The parameters, the long-run quantities, and why they have no intervals if they have none."""

    parameters: list[Estimate]
    quantities: list[Estimate]
    excuse: str = ""


class Review:
    """A fit, examined."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.title = next(iter(sections(fit.model))).partition(":")[0]

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The model beside the data, for each condition. The key is empty, or like " at concentration=0.1"."""
        fit = self.fit
        groups: dict[str, tuple[Any, list[Any]]] = {}
        conditions: Sequence[dict[str, Any]] = fit.job.conditions or [{}] * len(fit.records)
        for model, record, condition in zip(fit.models, fit.records, conditions, strict=True):
            name = ", ".join(f"{key}={condition[key]}" for key in sorted(condition))
            groups.setdefault(name and f" at {name}", (model, []))[1].append(record)
        return {name: self._compared(*group, seed) for seed, (name, group) in enumerate(groups.items())}

    @staticmethod
    def _compared(model: Any, records: Sequence[Any], seed: int) -> Comparison:
        sample = excerpts(records, STRETCHES, STRETCH)
        if sample is not records and model.initial is not None:  # a later stretch may begin in any state
            model = model.with_free(model.free | {"initial": 0.999 * model.initial + 0.001 / len(model.initial)})
        return Comparison(model, list(sample), seed)

    @property
    def coverage(self) -> list[str]:
        """A sentence on how much of the data was examined, if not all."""
        examined = sum(len(record) for each in self.comparisons.values() for record in each.records)
        if examined == (total := sum(map(len, self.fit.records))):
            return []
        return [f"The tests and plots use {examined:,} of the {total:,} observations, in evenly spaced stretches."]

    @cached_property
    def goodness(self) -> Goodness:
        return combined(
            check._replace(part=check.part + shortened(name, 100))
            for name, each in self.comparisons.items()
            for check in each.residuals.test().checks
        )

    @cached_property
    def verdict(self) -> Verdict:
        count = sum(int(np.isfinite(each.residuals.uniform).sum()) for each in self.comparisons.values())
        grade, headline, reasons = verdict(self.goodness, count)
        if not self.fit.converged:
            grade, headline = "bad" if grade == "bad" else "unsure", f"The fit did not converge. {headline}"
            reasons = [*reasons, "Its estimates and intervals may be off. Raise max_iter, or fit on from its model."]
        if self.fit.is_doubtful:
            grade = "bad" if grade == "bad" else "unsure"
            reasons = [*reasons, "One level may owe its place to a few samples that happen to lie close together."]
        if unidentified := sum(each.status == "unidentified" for each in self._estimates.parameters):
            doubt = f"The data cannot pin down {counted(unidentified, 'parameter')}: other values fit as well."
            reasons = [*reasons, f"{doubt} Quote only what has an interval."]
        return Verdict(grade, headline, reasons)

    @cached_property
    def _estimates(self) -> Estimates:
        space, _, values = self.fit.setting
        if len(values) > MOST_WITH_ERRORS:
            reason = f"With over {MOST_WITH_ERRORS} parameters intervals are slow. Ask for them with fit.estimates()."
        else:
            try:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the verdict says so
                    return Estimates(self.fit.estimates(), self.fit.quantities())
            except InputError as error:
                reason = str(error)
        unknown = math.nan, math.nan, math.nan, ""
        bare = [Estimate(name, value, *unknown) for name, value in zip(space.names, values, strict=True)]
        return Estimates(bare, [], reason)

    @property
    def estimates(self) -> list[TitledTable]:
        parameters, quantities, reason = self._estimates
        if len(parameters) > MOST_IN_ORDER:
            parameters = sorted(parameters, key=lambda each: each.status != "estimated")
        tables = [
            TitledTable("Parameters", estimate_columns(parameters), reason),
            TitledTable("In the long run", estimate_columns(quantities)),
        ]
        return [table for table in tables if table.columns["name"]]

    @property
    def orders(self) -> list[TitledTable]:
        """The sizes that were tried, if BIC chose among some."""
        return [orders_table(self.fit.orders)] if self.fit.orders else []

    @property
    def checks(self) -> TitledTable:
        checks = self.goodness.checks
        columns = {
            "residuals of": [check.part for check in checks],
            "test": [check.name for check in checks],
            "size": [f"{check.size:.2g}" for check in checks],
            "p": [p_value(check.p_value) for check in checks],
        }
        return TitledTable("Tests", columns, "The verdict allows for the number of tests.")

    @property
    def ending(self) -> list[str]:
        """The likelihood, the criteria, and how the fit ended."""
        fit = self.fit
        lines = [describe_score(fit.log_likelihood, fit.observations)]
        if not self._estimates.excuse:
            count = counted(fit.parameter_count, "identifiable parameter")
            lines.append(f"AIC {fit.aic:,.2f}, BIC {fit.bic:,.2f}, with {count}.")
        return [*lines, *describe_ending(fit)]
