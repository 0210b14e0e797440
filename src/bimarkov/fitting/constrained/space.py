"""The likelihood of some records, as a function of a vector of named parameters in their own units."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.checks import entry_name
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.equations import Region, Sum, magnitudes
from bimarkov.models.base import Model
from bimarkov.models.channels.covariances import Covariances, diagonals, outer
from bimarkov.models.described import Described
from bimarkov.models.domains import AtLeast, Domain, Probabilities, Rates
from bimarkov.models.encoding import Arrays, Encoding, Expectation, added_at
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.phase_type import PhaseType

MOST_PARAMETERS = 2000


class Spot(NamedTuple):
    """Some values of the parameters, and what the data say there.

    A parameter's unit is about the standard error that it would have if nothing were hidden. It is the scale for
    steps and tolerances, which therefore do not depend on the units of the data.
    """

    values: Floats
    models: Sequence[Model]
    log_likelihood: float
    gradient: Floats
    units: Floats

    @property
    def model(self) -> Model:
        return self.models[0]


class Space(ABC):
    """Parameters, and the model that they give to each group of records."""

    encodings: Sequence[Encoding[Any]]
    conditions: Sequence[str] = ("",)
    """What each group's condition is called."""
    start: Floats
    typical: Floats
    """Values of the usual sizes, none of which is on a bound by chance."""
    region: Region
    """The values that make sense, before any constraint of the user's."""

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """What each parameter is called."""

    @abstractmethod
    def models(self, values: Floats) -> list[Model]:
        """The model for each encoding."""

    @abstractmethod
    def evaluate(self, values: Floats) -> Spot:
        """One gradient sweep. Raises InputError if the values give no model, or one that forbids the data."""

    @abstractmethod
    def subject(self, values: Floats) -> Any:
        """What a user's function of the parameters is given."""

    @abstractmethod
    def arrays(self, values: Floats) -> Arrays:
        """The parameters as the user knows them."""

    def range_of(self, name: str) -> tuple[float, float]:
        """What the entries of one of the `arrays` must lie between, but for their sign."""
        return -np.inf, np.inf

    def require_small(self, purpose: str) -> None:
        """Refuse work that grows with the cube of the number of parameters, if there are too many."""
        if len(self.start) > MOST_PARAMETERS:
            raise InputError(
                f"The model has {len(self.start):,} parameters, but the limit for {purpose} is {MOST_PARAMETERS:,}. "
                "Use a smaller model, or start from one with more zeros."
            )


def arrays_of(thing: Described) -> Arrays:
    """The arrays that build a model, its chain and its channel."""
    result: Arrays = {"exits": thing.exits} if isinstance(thing, PhaseType) else {}
    for name, value in thing.arguments().items():
        if isinstance(value, Described):
            result |= arrays_of(value)
        elif isinstance(value, np.ndarray) or (isinstance(value, float) and name in getattr(thing, "free", ())):
            result[name] = np.asarray(value)
    return result


def _floor(domain: Domain, shape: tuple[int, ...]) -> Floats:
    if isinstance(domain, Covariances):
        return np.where(np.eye(shape[-1]), domain.floor[:, :, None], -np.inf)
    if isinstance(domain, AtLeast):
        return np.full(shape, domain.floor)
    return np.full(shape, 0.0 if isinstance(domain, Rates) else -np.inf)


def precisions(domains: Mapping[str, Domain], model: Model, found: Expectation) -> Arrays:
    """For the arrays that have these domains, each entry's unit to the power -2."""
    return {name: _precision(domain, model.free[name], found.evidence[name].weight) for name, domain in domains.items()}


def _precision(domain: Domain, values: Floats, weight: Floats) -> Floats:
    """From the weight of an array's `Evidence`. A rate counts as used at least once."""
    if isinstance(domain, Covariances):
        return 2 * outer(np.sqrt(weight[:, :, 0] / diagonals(values)))
    if isinstance(domain, Rates | AtLeast):
        return weight**2 / np.maximum((values - _floor(domain, values.shape)) * weight, 1.0)
    return 4 * weight


def units_from(precision: Floats, values: Floats) -> Floats:
    """A parameter on which the data are silent is its own unit."""
    silent = ~(precision > 0)
    return np.where(silent, magnitudes(values), np.where(silent, 1.0, precision) ** -0.5)


class Entries(Space):
    """The entries of a model's arrays, but for those arrays that are `held` and for the zeros of a `pattern`."""

    def __init__(
        self, encoding: Encoding[Any], model: Model, held: Collection[str] = (), pattern: Model | None = None
    ) -> None:
        self.encodings, self.model = [encoding], model
        self.domains = {name: domain for name, domain in encoding.domains(model).items() if name not in held}
        self.places: dict[str, Integers] = {}
        """For each entry of each array, its place in the vector, or -1."""
        count = 0
        for name, domain in self.domains.items():
            array = model.free[name]
            allowed = np.ones(array.shape, np.bool_)
            if isinstance(domain, Rates):
                allowed = (array > 0) | ((pattern or model).free.get(name, 1.0) > 0)
            places = np.full(array.shape, -1)
            allowed = np.triu(allowed) if isinstance(domain, Covariances) else allowed
            places[allowed] = count + np.arange(allowed.sum())
            self.places[name] = np.maximum(places, places.mT) if isinstance(domain, Covariances) else places
            count += int(allowed.sum())
        self._count = count
        self.start = self._gather(model.free)
        self.typical = (self.start + self._gather(model.free | (pattern or model).free)) / 2
        low = self._gather({name: _floor(self.domains[name], at.shape) for name, at in self.places.items()})
        rows = [
            row[row >= 0]
            for name, places in self.places.items()
            if isinstance(self.domains[name], Probabilities)
            for row in places.reshape(-1, places.shape[-1])
        ]
        self.region = Region(low, np.full(count, np.inf), tuple(Sum(row, np.ones(len(row)), 1.0) for row in rows))

    def _gather(self, arrays: Mapping[str, Floats]) -> Floats:
        vector = np.empty(self._count + 1)  # the last place takes the entries that are not parameters
        for name, places in self.places.items():
            vector[places] = arrays[name]
        return vector[:-1]

    def values(self, model: Model) -> Floats:
        """The parameters of another model of this shape."""
        return self._gather(model.free)

    @cached_property
    def names(self) -> list[str]:
        places: dict[str, Any] = dict(self.places)
        if isinstance(self.model, HiddenChain):
            places = self.model.channel.by_constructor_name(places)
        if isinstance(self.model, PhaseType):
            places["exits"] = places["S"].diagonal()
        found = {
            int(each[index]): entry_name(name, index)
            for name, each in places.items()
            for index in reversed(list(np.ndindex(each.shape)))
        }
        return [found[place] for place in range(self._count)]

    def models(self, values: Floats) -> list[Model]:
        padded = np.append(values, 0.0)
        return [self.model.with_free(self.model.free | {name: padded[at] for name, at in self.places.items()})]

    def evaluate(self, values: Floats) -> Spot:
        (model,) = self.models(values)
        found, count = self.encodings[0].expect(model), self._count
        by_name = found.gradient
        gradient = sum(added_at(at % (count + 1), by_name[name], count) for name, at in self.places.items())
        units = units_from(self._gather(precisions(self.domains, model, found)), values)
        return Spot(values, [model], found.log_likelihood, np.asarray(gradient), units)

    def subject(self, values: Floats) -> Model:
        return self.models(values)[0]

    def arrays(self, values: Floats) -> Arrays:
        return arrays_of(self.subject(values))

    def range_of(self, name: str) -> tuple[float, float]:
        domain = self.domains.get("S" if name == "exits" else name)
        if isinstance(domain, Rates | AtLeast):
            return 0.0, 1.0 if isinstance(domain, Probabilities) else np.inf
        return super().range_of(name)
