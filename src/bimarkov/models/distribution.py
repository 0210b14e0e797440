"""What the phase-type laws in continuous and in discrete time share."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models import checks

HIGHEST_MOMENT = 170  # the last order whose factorial is a float


class Distribution(ABC):
    """The methods of a frozen SciPy distribution that follow from its others."""

    @abstractmethod
    def ppf(self, q: Any) -> Any:
        """The quantiles."""

    @abstractmethod
    def moment(self, order: int) -> float:
        """The mean of the `order`-th power."""

    def mean(self) -> float:
        return self.moment(1)

    def var(self) -> float:
        return max(self.moment(2) - self.mean() ** 2, 0.0)

    def std(self) -> float:
        return math.sqrt(self.var())

    def median(self) -> float:
        return float(self.ppf(0.5))


def require_way_out(moves: Floats, exits: Floats, row_sum: int) -> None:
    """Refuse a phase that leads to no exit. `row_sum` is that of a row of S that has none."""
    for phase in np.flatnonzero(checks.reachable(moves) @ exits == 0)[:1]:
        raise InputError(
            f"From phase {phase} the chain never leaves. Let a row of S that it reaches sum below {row_sum}."
        )


def shape_of(size: Any) -> tuple[int, ...]:
    """The shape that SciPy gives to a sample of this `size`."""
    return () if size is None else tuple(np.atleast_1d(size).tolist())
