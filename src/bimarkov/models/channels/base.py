"""What a channel is. Three methods make a new one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.updates import FEWEST_SAMPLES
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.channels.emissions import Emissions, Tabulated
from bimarkov.models.described import Described
from bimarkov.models.domains import RATES, REALS, Domain, Evidence
from bimarkov.models.encoding import Arrays, added_at
from bimarkov.models.series_encoding import stepped_on

NUDGE = 1e-5


class Forecast(NamedTuple):
    """The law of a future sample. A field is None where the channel gives it no meaning.

    Attributes:
        weights: The probability of each of the channel's laws. The sample is drawn from their mixture.
        mean: The sample's mean.
        variance: Its variance, or its covariance matrix.
        probabilities: The probability of each symbol.
    """

    weights: Floats
    mean: Any = None
    variance: Any = None
    probabilities: Floats | None = None


class Channel(Described):
    """An immutable set of laws for a sample, one for each level or state.

    Each keyword of the constructor is a parameter: an array whose first axis runs over the laws. It can be read
    back as an attribute. Name in `positive` those that must stay above zero.
    """

    family: ClassVar[str | None] = None
    """The name in `fit` and in model files. A user's own channel has none."""
    positive: ClassVar[tuple[str, ...]] = ()
    free: Arrays
    structure: dict[str, Any]

    def __init__(self, **parameters: Any) -> None:
        free = {name: checks.numbers(np.atleast_1d(values), name) for name, values in parameters.items()}
        if len({len(values) for values in free.values()}) != 1:
            lengths = {name: len(values) for name, values in free.items()}
            raise InputError(f"The channel's parameters have lengths {lengths}. Give each one entry for every law.")
        for name in self.positive:
            checks.require(free[name], free[name] > 0, name, "Give a positive number.")
        self._set(free)

    @abstractmethod
    def log_density(self, samples: Floats) -> Floats:
        """The log-density of each sample under each law: a row per sample, a column per law. No sample is missing."""

    @abstractmethod
    def reestimate(self, samples: Floats, weights: Floats) -> Self:
        """The channel that maximises `(weights * log_density(samples)).sum()`: its part of the M-step."""

    @abstractmethod
    def sample(self, laws: Integers, rng: np.random.Generator) -> NDArray[Any]:
        """A random sample from each of the laws with these numbers."""

    def _set(self, free: Arrays, **structure: Any) -> None:
        self._hold(free=free, structure=structure, **free, **structure)

    def with_free(self, free: Mapping[str, Floats]) -> Self:
        """The same kind of channel with other parameters. Nothing is checked."""
        channel = object.__new__(type(self))
        channel.__dict__.update(self.__dict__)
        channel._set(dict(free), **self.structure)
        return channel

    def sampled_every(self, dt: float | None) -> Self:
        """The channel of a chain that has this time between samples."""
        return self

    def take(self, laws: Integers) -> Self:
        """The channel that has these of the laws, in this order."""
        return self.with_free({name: values[laws] for name, values in self.free.items()})

    def arguments(self) -> dict[str, Any]:
        return dict(self.free)

    def by_constructor_name(self, arrays: Arrays) -> Arrays:
        """Arrays shaped like the free parameters, as arrays shaped like the constructor's arguments."""
        return arrays

    def domains(self) -> dict[str, Domain]:
        """The set in which each parameter lives."""
        return {name: RATES if name in self.positive else REALS for name in self.free}

    def ranks(self) -> Floats:
        """A number for each law by which fits put them in order: the mean, or else the first parameter."""
        return next(iter(self.free.values())).reshape(len(self), -1)[:, 0]

    def forecast(self, state: Floats, P: Floats, laws: Integers, past: NDArray[Any], horizon: int) -> Forecast:
        """The law of the sample `horizon` steps after `past`, whose last state has the law `state`."""
        return self._mixture(added_at(laws, stepped_on(state, P, horizon), len(self)))

    def _mixture(self, weights: Floats) -> Forecast:
        return Forecast(weights)

    def samples(self, values: NDArray[Any], edges: Integers) -> Floats:
        """Check records that lie end to end, and give what `log_density` takes, with NaN for a missing sample."""
        if values.dtype.kind == "U":
            raise InputError(
                f"Sample 0 is {str(values[0])!r}, but a {type(self).__name__} channel needs numbers. "
                "For labels, use a categorical channel."
            )
        return values

    def emissions(self, samples: Floats) -> Emissions:
        """The samples, prepared for this channel and any other of the same structure."""
        return Tabulated(samples)

    def moments(self, samples: Floats, weights: Floats) -> Arrays:
        """Weighted sums over the samples, for each law."""
        return {"count": weights.sum(axis=0)}

    def evidence(self, samples: Floats, weights: Floats) -> dict[str, Evidence]:
        """What weighted samples say about each parameter. By default the derivatives are central differences."""
        visited = weights.sum(axis=0) > FEWEST_SAMPLES
        with np.errstate(all="ignore"):  # a law with no weight may well give 0 / 0
            better = self.reestimate(samples, np.where(visited, weights, 1.0)).free
        result = {}
        for name, values in self.free.items():
            slope, bend = self._differences(name, samples, weights)
            used = visited.reshape(-1, *[1] * (values.ndim - 1))
            weight = np.abs(bend) * (values if name in self.positive else 0.25) * used
            result[name] = Evidence(slope, weight, np.where(used, better[name], values))
        return result

    def _differences(self, name: str, samples: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """First and second derivatives of the weighted log-density. One entry of every law is nudged at a time."""
        values = self.free[name]
        scale = np.abs(values) if name in self.positive else np.maximum(np.abs(values), np.abs(values).max(axis=0))
        sizes = NUDGE * np.where(scale > 0, scale, 1.0)
        slope, bend = np.empty(values.shape), np.empty(values.shape)

        def score(change: Floats) -> Floats:
            logs = self.with_free(self.free | {name: values + change}).log_density(samples)
            return np.einsum("tk,tk->k", weights, np.where(weights > 0, logs, 0.0))

        middle = score(np.zeros(values.shape))
        for entry in np.ndindex(values.shape[1:]):
            at, change = (slice(None), *entry), np.zeros(values.shape)
            change[at] = sizes[at]
            up, down = score(change), score(-change)
            slope[at], bend[at] = (up - down) / (2 * sizes[at]), (up + down - 2 * middle) / sizes[at] ** 2
        return slope, bend

    def __len__(self) -> int:
        return len(next(iter(self.free.values())))
