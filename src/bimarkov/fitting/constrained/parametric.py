"""Models that are a user's own function of named parameters, and perhaps of each record's conditions."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.records import Record
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.equations import Region, differences
from bimarkov.fitting.constrained.space import Space, Spot, precisions, units_from
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.encoding import Arrays
from bimarkov.words import counted

STEP = 1e-5  # relative


class Parametric:
    """The models `build(**parameters, **condition)`, and the parameters from which a fit starts.

    A parameter stays positive unless it is named in `signed`.

    >>> from bimarkov import MMPP
    >>> def on_off(on, off, rate):
    ...     return MMPP([[-on, on], [off, -off]], [0, rate])
    >>> source = Parametric(on_off, {"on": 1, "off": 3, "rate": 8})
    >>> source().rate, source(rate=4).rate
    (2.0, 1.0)
    """

    def __init__(self, build: Callable[..., Model], start: Mapping[str, Any], signed: Collection[str] = ()) -> None:
        if not callable(build) or not isinstance(start, Mapping) or not start:
            raise InputError("Parametric takes a function that builds a model, and a dict of its starting values.")
        self.build, self.signed = build, frozenset([signed] if isinstance(signed, str) else signed)
        self.start = {str(name): float(checks.numbers(value, str(name), ())) for name, value in start.items()}
        for name in self.signed - self.start.keys():
            raise InputError(f"signed names {name!r}, which is not a parameter. Choose among {list(self.start)}.")
        for name in (name for name, value in self.start.items() if value <= 0 and name not in self.signed):
            raise InputError(f"{name} starts at {self.start[name]:g}. Give a positive value, or name it in signed.")
        self.scales = np.array([abs(value) or 1.0 for value in self.start.values()])

    def __call__(self, **changes: Any) -> Model:
        """The model at the start, with these parameters changed and under these conditions."""
        model = self.build(**(self.start | changes))
        if not isinstance(model, Model):
            raise InputError(f"The function gave a {type(model).__name__}. Let it return a model, such as an MMPP.")
        return model

    def named(self, values: Floats) -> dict[str, float]:
        """Values that are given in the order of `start`, by name."""
        return dict(zip(self.start, values.tolist(), strict=True))

    def starting_at(self, values: Floats) -> Self:
        """The same models, from other starting values."""
        other = copy(self)
        other.start = self.named(values)
        return other

    def model(self, values: Floats, condition: Mapping[str, Any]) -> Model:
        """The model for values in the order of `start`."""
        return self(**self.named(values), **condition)

    def slopes(self, values: Floats, condition: Mapping[str, Any]) -> Floats:
        """A row for each parameter, with the derivatives of the model's `free` arrays, flattened and end to end.

        These are differences. A subclass that knows them exactly saves two calls of `build` for each parameter.
        """
        floors = self.scales * [1.0 if name in self.signed else 1e-3 for name in self.start]
        steps = STEP * np.maximum(np.abs(values), floors)

        def entries(at: Floats) -> Floats:
            model = self.model(at, condition)
            return _flattened(model.free, model)

        try:
            return differences(entries, values, steps)
        except InputError:  # a probability may be at 1
            near_the_top = [_is_refused(entries, values + 2 * move) for move in np.diag(steps)]
            return differences(entries, values, np.where(near_the_top, -steps, steps))

    def __repr__(self) -> str:
        return f"Parametric({getattr(self.build, '__name__', self.build)}, {self.start})"


def _flattened(arrays: Mapping[str, Floats], model: Model) -> Floats:
    """Arrays like a model's `free` ones, end to end in their order."""
    return np.concatenate([arrays[name] for name in model.free], axis=None)


def _is_refused(function: Callable[[Floats], Floats], values: Floats) -> bool:
    try:
        function(values)
    except InputError:
        return True
    return False


def checked_conditions(parametric: Parametric, conditions: Any, records: int) -> tuple[dict[str, Any], ...]:
    """A dict of keywords for each record, which together with the parameters are those that the function takes."""
    given = [conditions or {}] * records if conditions is None or isinstance(conditions, Mapping) else conditions
    if not isinstance(given, list | tuple) or len(given) != records or not all(isinstance(c, Mapping) for c in given):
        raise InputError(
            f"conditions is {conditions!r:.80}. Give a list of {counted(records, 'dict')}, one for each record."
        )
    firsts = {frozenset(condition): number for number, condition in reversed(list(enumerate(given)))}
    for number in sorted(firsts.values()):  # thousands of records may have the same names
        condition = given[number]
        for name in condition.keys() & parametric.start.keys():
            raise InputError(f"{name} is both a parameter and a condition of record {number}. Make it only one.")
        try:
            inspect.signature(parametric.build).bind(**parametric.start, **condition)
        except TypeError as error:
            raise InputError(
                f"The function cannot be called for record {number}: {error}. "
                "Give each of its arguments a starting value or a place in conditions."
            ) from None
    return tuple(map(dict, given))


class Named(Space):
    """The parameters of a `Parametric`. Records under the same condition are swept together."""

    def __init__(self, parametric: Parametric, records: Sequence[Record], conditions: Sequence[dict[str, Any]]) -> None:
        self.parametric = parametric
        self.start = self.typical = np.array(list(parametric.start.values()))
        low = np.array([self.range_of(name)[0] for name in parametric.start])
        self.region = Region(low, np.full(len(low), np.inf))
        groups: dict[str, list[int]] = {}
        for number, condition in enumerate(conditions):
            groups.setdefault(", ".join(f"{name}={condition[name]}" for name in sorted(condition)), []).append(number)
        self.conditions, self._keywords = list(groups), [conditions[numbers[0]] for numbers in groups.values()]
        members = zip(self.models(self.start), groups.values(), strict=True)
        self.encodings = [model.encode([records[number] for number in numbers]) for model, numbers in members]

    @property
    def names(self) -> list[str]:
        return list(self.parametric.start)

    def models(self, values: Floats) -> list[Model]:
        return [self.parametric.model(values, condition) for condition in self._keywords]

    def evaluate(self, values: Floats) -> Spot:
        models, total, gradient, precision = self.models(values), 0.0, np.zeros(len(values)), np.zeros(len(values))
        for model, encoding, condition in zip(models, self.encodings, self._keywords, strict=True):
            found, slopes = encoding.expect(model), self.parametric.slopes(values, condition)
            total += found.log_likelihood
            gradient += slopes @ _flattened(found.gradient, model)
            precision += slopes**2 @ _flattened(precisions(encoding.domains(model), model, found), model)
        return Spot(values, models, total, gradient, units_from(precision, values))

    def subject(self, values: Floats) -> dict[str, float]:
        return self.parametric.named(values)

    def arrays(self, values: Floats) -> Arrays:
        return {name: np.array(value) for name, value in self.subject(values).items()}

    def range_of(self, name: str) -> tuple[float, float]:
        return -np.inf if name in self.parametric.signed else 0.0, np.inf
