"""What the estimators that climb some other objective share."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bimarkov.arrays import Floats, Seed
from bimarkov.data.records import Record
from bimarkov.errors import ConvergenceWarning, InputError
from bimarkov.fitting.excerpts import excerpts
from bimarkov.fitting.starts import draw_starts
from bimarkov.models import checks
from bimarkov.models.base import Model

TOL = 1e-9  # the gain per observation at which a climb has converged
HEAT = 20  # the iterations after which only the best start goes on


@dataclass(frozen=True)
class Estimation:
    """A model that maximises something other than the likelihood, so it has no standard errors.

    Attributes:
        model: The best model found.
        history: The logarithm of the objective at the winning start, and then after each iteration.
        converged: Whether the objective had stopped rising.
    """

    model: Model
    history: Floats = field(repr=False)
    converged: bool

    @property
    def objective(self) -> float:
        """The logarithm of what was maximised."""
        return float(self.history[-1])


def given_or_drawn(model: str | Model, records: Sequence[Record], shape: dict[str, Any], rng: Seed) -> list[Model]:
    """The model itself, or starts drawn from the data for a family's name."""
    if not isinstance(model, Model):
        return draw_starts(model, records, excerpts(records), shape, None, checks.generator(rng))
    for name in shape:
        raise InputError(f"{name} applies only to a family's name. Leave it out when starting from a model.")
    return [model]


def concluded(asked: str | Model, found: Model, history: Floats, converged: bool) -> Estimation:
    """The result, in the standard order if it came from a family's name."""
    if not converged:
        warnings.warn("The estimate reached max_iter before converging. Raise max_iter.", ConvergenceWarning, 3)
    return Estimation(found if isinstance(asked, Model) else found.ordered(), history, converged)
