"""The user's functions of the state, made to work on arrays however they were written."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError


def _arguments(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those after the state."""
    try:
        return [] if isinstance(function, np.ufunc) else list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # a built-in function
        return []


def _stack(value: Any, shape: tuple[int, ...], count: int) -> Floats:
    """Nested components, each a number or one number for each state, as an array."""
    if shape:
        return np.stack([_stack(part, shape[1:], count) for part in value])
    array = np.asarray(value, np.float64)
    return array if array.shape == (count,) else np.full(count, array)


class StateFunction:
    """A function with its named parameters filled in. Where it is undefined, it gives NaN.

    It is called on an array of states, whose last axis counts them, and its values gain that axis.

    Attributes:
        names: The parameters that it takes.
    """

    def __init__(self, given: Any, name: str, parameters: Mapping[str, float]) -> None:
        self.name = name
        function = given if callable(given) else lambda _: given
        arguments = _arguments(function)
        takes_all = any(each.kind == each.VAR_KEYWORD for each in arguments)
        self.names = set(parameters) if takes_all else {each.name for each in arguments} & set(parameters)
        for each in arguments:
            is_starred = each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            if each.default is each.empty and not is_starred and each.name not in parameters:
                raise InputError(f"{name} takes {each.name!r}, which has no value. Add it to parameters.")
        self._function = partial(function, **{key: parameters[key] for key in self.names})
        self._shape: tuple[int, ...] | None = None
        self._takes_arrays: bool | None = None

    def __call__(self, states: Any) -> Any:
        if isinstance(states, float):
            return float(self._at(states))
        with np.errstate(all="ignore"):
            if self._takes_arrays is None and states.shape[-1] > 2:
                self._takes_arrays = self._agrees_on_arrays(states)
            return self._at_once(states) if self._takes_arrays else self._one_by_one(states)

    def _at(self, state: Any) -> Any:
        try:
            value = self._function(state)
        except (ArithmeticError, ValueError):  # as the math module says "undefined"
            return math.nan
        except (IndexError, TypeError) as error:
            hint = " For a vector state, give initial too." * isinstance(state, float)
            raise InputError(f"{self.name} fails at the state {state}: {error}. Correct it.{hint}") from error
        return math.nan if isinstance(value, complex) else value

    def _one_by_one(self, states: Floats) -> Floats:
        values = [self._at(state) for state in (states.tolist() if states.ndim == 1 else states.T)]
        try:
            if values[0] is None:
                raise TypeError
            return np.moveaxis(np.array(values, np.float64), 0, -1)
        except (TypeError, ValueError):
            raise InputError(f"{self.name} gave {values[0]!r}. Make it return numbers, of one shape.") from None

    def _at_once(self, states: Floats) -> Floats:
        return _stack(self._function(states), self._shape or (), states.shape[-1])

    def _agrees_on_arrays(self, states: Floats) -> bool:
        """Code for one state may fail on an array, or quietly do something else, as a norm or a maximum would."""
        some = np.linspace(0, states.shape[-1] - 1, 7).astype(np.int64)
        singly = self._one_by_one(states[..., some])
        self._shape = singly.shape[:-1]
        try:
            together = self._at_once(states.copy())[..., some]
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return False
        is_close = together.shape == singly.shape and np.isclose(together, singly, rtol=1e-9, atol=0)
        return bool(np.all(is_close | ~np.isfinite(singly)))
