"""The questions that can be put both to a fit and to its bootstrap."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.fitting.constrained.equations import Region
from bimarkov.fitting.constrained.space import Space
from bimarkov.fitting.uncertainty.estimates import Estimate, Table, Target, entries, long_run, table_for
from bimarkov.fitting.uncertainty.quantities import Quantity


class Answers(ABC):
    """Parameters and quantities, with some measure of how sure each is."""

    @property
    @abstractmethod
    def setting(self) -> tuple[Space, Region, Floats]:
        """The parameters, the values that they were allowed, and those that were found."""

    @abstractmethod
    def _estimates(
        self, found: Mapping[str, Quantity], numbers: Callable[[Floats], Floats], level: float
    ) -> list[Estimate]:
        """An estimate of each quantity, given the function from the parameters to all their values."""

    def standard_errors(self) -> dict[str, Any]:
        """By constructor argument. An entry that cannot vary has 0, and one that has no error has NaN."""
        return self._as_arrays([each.standard_error for each in self._entries(0.95)])

    def intervals(self, level: float = 0.95) -> dict[str, Any]:
        """Confidence intervals by constructor argument: the low ends, and then the high ends."""
        found = self._entries(level)
        return self._as_arrays([[each.low for each in found], [each.high for each in found]])

    def estimates(self, level: float = 0.95) -> list[Estimate]:
        """Each parameter with its error and interval, or the reason why it has none."""
        found = {each.name: each for each in self._entries(level)}
        return [found[name] for name in self.setting[0].names]

    def quantities(self, level: float = 0.95) -> list[Estimate]:
        """Long-run properties, such as mean dwells, which are identifiable even where the parameters are not."""
        return self._table(partial(long_run, self.setting[0]), level)

    def estimate(self, target: Target, level: float = 0.95) -> Estimate:
        """One parameter or quantity by name, or any number that a function computes from the model.

        In a fit of a `Parametric`, the function is given the dict of parameters instead.
        """
        space, _, values = self.setting
        return self._table(table_for(space, values, target), level)[0]

    def _table(self, table: Table, level: float) -> list[Estimate]:
        found = table(self.setting[2])

        def numbers(values: Floats) -> Floats:
            moved = table(values)
            return np.array([moved[name].value if name in moved else np.nan for name in found])

        return self._estimates(found, numbers, level) if found else []

    def _entries(self, level: float) -> list[Estimate]:
        space, _, values = self.setting
        space.require_small("standard errors")
        return self._estimates(
            entries(space, values), lambda at: np.concatenate([*space.arrays(at).values()], None), level
        )

    def _as_arrays(self, numbers: Any) -> dict[str, Any]:
        """Numbers for the entries in turn, along the last axis, in the shapes of the arrays."""
        space, _, values = self.setting
        arrays = space.arrays(values)
        parts = np.split(np.array(numbers), np.cumsum([array.size for array in arrays.values()])[:-1], axis=-1)
        shaped = zip(arrays.items(), parts, strict=True)
        return {name: part.reshape((*part.shape[:-1], *array.shape))[()] for (name, array), part in shaped}
