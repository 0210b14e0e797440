"""Values with their standard errors and intervals."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import entry_name
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.space import Space
from bimarkov.fitting.uncertainty.information import Information
from bimarkov.fitting.uncertainty.quantities import Quantity, quantities
from bimarkov.models import checks

Target: TypeAlias = str | Callable[[Any], Any]
"""The name of a parameter or of a quantity, or a function of the model."""
Table: TypeAlias = Callable[[Floats], Mapping[str, Quantity]]


class Estimate(NamedTuple):
    """A value, its standard error, and the ends of its confidence interval.

    `status` is "estimated"; "fixed", with an error of 0; or else says why the error is NaN: the value lies on a
    "boundary", or is "unidentified", since other values fit the data as well.
    """

    name: str
    value: float
    standard_error: float
    low: float
    high: float
    status: str


def checked_level(level: Any) -> float:
    """The share of intervals that should cover the truth."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. Give a confidence level between 0 and 1, such as 0.95.")
    return float(level)


def normal_score(level: Any) -> float:
    """How many standard errors lie between the middle of an interval and each end."""
    return NormalDist().inv_cdf((1 + checked_level(level)) / 2)


def _interval(quantity: Quantity, reach: float) -> tuple[float, float]:
    """`reach` either way, on the scale of the logarithm or the log-odds where the value's range is bounded."""
    value, least, most = quantity
    if value < 0 == least:  # the diagonal of a generator
        low, high = _interval(Quantity(-value, least, most), reach)
        return -high, -low
    if least == -np.inf or not least < value < most:
        return max(value - reach, least), min(value + reach, most)
    factors = np.exp(np.array([-1, 1]) * min(reach * (1 / (value - least) + 1 / (most - value)), 700.0))
    with np.errstate(over="ignore", divide="ignore"):
        above = (value - least) * factors
        ends = least + (above if most == np.inf else (most - least) / (1 + (most - value) / above))
    return float(ends[0]), float(ends[1])


def entries(space: Space, values: Floats) -> dict[str, Quantity]:
    """Every entry of the arrays, the diagonals of generators included."""
    return {
        entry_name(name, index): Quantity(value, *space.range_of(name))
        for name, array in space.arrays(values).items()
        for index, value in np.ndenumerate(array)
    }


def long_run(space: Space, values: Floats) -> dict[str, Quantity]:
    """The quantities of the model under each condition."""
    models = space.models(values)
    return {
        name + f" at {condition}" * (len(models) > 1): quantity
        for model, condition in zip(models, space.conditions, strict=True)
        for name, quantity in quantities(model).items()
    }


def table_for(space: Space, values: Floats, target: Target) -> Table:
    """A function from the parameters to just that one quantity."""
    if callable(target):
        name = getattr(target, "__name__", "<lambda>").replace("<lambda>", "quantity")

        def computed(at: Floats) -> dict[str, Quantity]:
            return {name: Quantity(float(checks.numbers(target(space.subject(at)), f"The {name}", ())), -np.inf)}

        return computed
    known: list[str] = []
    for table in (entries, long_run):
        known += (names := list(table(space, values)))
        for name in (name for name in names if name.replace(" ", "") == str(target).replace(" ", "")):
            return lambda at: {name: table(space, at).get(name, Quantity(np.nan))}
    nearest = get_close_matches(str(target), known, 3, 0.0)
    raise InputError(
        f"The fit has nothing called {target!r}. Give a function, or a name such as {', '.join(map(repr, nearest))}."
    )


def wald(
    information: Information, found: Mapping[str, Quantity], numbers: Callable[[Floats], Floats], level: float
) -> list[Estimate]:
    """Estimates from the observed information, given the function from the parameters to all their values."""
    score, region, result = normal_score(level), information.chart.region, []
    bounds = dict(zip(information.space.names, zip(region.low, region.high, strict=True), strict=True))
    for (name, quantity), error, status in zip(found.items(), *information.errors(numbers), strict=True):
        ends = _interval(quantity, score * error) if error > 0 else (quantity.value + error,) * 2
        low, high = np.clip(ends, *bounds.get(name, (-np.inf, np.inf))).tolist()
        result.append(Estimate(name, float(quantity.value), float(error), low, high, status))
    return result
