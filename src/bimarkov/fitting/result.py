"""What a fit returns."""

from dataclasses import dataclass, field
from typing import Any

from bimarkov.arrays import Floats
from bimarkov.models.base import Model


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

    @property
    def iterations(self) -> int:
        """How many iterations the winning start took on the whole data."""
        return len(self.history) - 1
