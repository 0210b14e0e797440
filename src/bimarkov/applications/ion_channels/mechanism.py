"""A channel's named states and rates, from a short TOML file."""

import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple, Self

import msgspec
import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.io.content import decoded, read_bytes
from bimarkov.models import checks
from bimarkov.models.continuous_chain import ContinuousChain
from bimarkov.models.matrices import with_diagonal

MOST_BYTES, MOST_STATES, MOST_RATES = 2**16, 64, 500
CONCENTRATION = "c"


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    open: list[str]
    shut: list[str]
    rates: dict[str, float]
    transitions: dict[str, str | list[str]]
    constraints: list[str] = []
    reversible: bool | None = None
    between_bursts: list[str] = []


class Transition(NamedTuple):
    """A move at `factor * rate * concentration**order`."""

    source: str
    target: str
    rate: str
    factor: float
    order: int


@dataclass(frozen=True)
class Mechanism:
    """A kinetic scheme. In its chain the shut states come first, and each kind keeps the file's order.

    Attributes:
        rates: The rate constants by name, in 1/s, or in 1/(M s) where they multiply a concentration.
        constraints: As `bimarkov.fit` takes them, with "detailed balance" if the cycles are reversible.
        between_bursts: The shut states whose visits end a burst. If none are named, it is the longest-lived.
    """

    shut: tuple[str, ...]
    open: tuple[str, ...]
    rates: Mapping[str, float]
    transitions: tuple[Transition, ...]
    constraints: tuple[str, ...] = ()
    between_bursts: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The mechanism in a TOML file."""
        name = os.fspath(path)
        return cls.parse(decoded(read_bytes(name, MOST_BYTES), name, None).text, name)

    @classmethod
    def parse(cls, text: str, name: str = "The mechanism") -> Self:
        """The mechanism in some TOML."""
        if len(text) > MOST_BYTES:
            raise InputError(f"{name} has {len(text):,} characters, but the limit is {MOST_BYTES:,}. Shorten it.")
        try:
            document = msgspec.convert(tomllib.loads(text), _Document)
            transitions = tuple(each for line in document.transitions.items() for each in _transitions(*line, document))
            _check(document, transitions)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} cannot be used. {str(error)[:300].rstrip('.')}.") from None
        moves = {each[:2] for each in transitions}
        two_way = all((target, source) in moves for source, target in moves)
        reversible = two_way if document.reversible is None else document.reversible
        for source, target in (move for move in sorted(moves) if reversible and move[::-1] not in moves):
            raise InputError(f"{name} is reversible, but nothing leads from {target} back to {source}. Add that.")
        has_cycles = len(moves) >= 2 * len(document.open + document.shut)
        constraints = (*document.constraints, *["detailed balance"] * (reversible and has_cycles))
        shut, opened, between = map(tuple, (document.shut, document.open, document.between_bursts))
        return cls(shut, opened, document.rates, transitions, constraints, between)

    @property
    def states(self) -> tuple[str, ...]:
        return self.shut + self.open

    def with_rates(self, rates: Mapping[str, float]) -> Self:
        """The same scheme with some rates changed."""
        for name, value in rates.items():
            _known(name, self.rates, "rate")
            checks.non_negative(checks.numbers(value, name, ()), name, "A rate")
        return replace(self, rates={**self.rates, **rates})

    def slopes(self, concentration: float | None = None) -> Floats:
        """For each rate constant, the matrix of moves that a unit of it gives."""
        if concentration is not None:
            checks.non_negative(checks.numbers(concentration, "concentration", ()), "concentration", "A concentration")
        elif any(each.order for each in self.transitions):
            raise InputError("The mechanism's rates depend on the concentration, c. Give it, in molar.")
        states, names = self.states, list(self.rates)
        slopes = np.zeros((len(names), len(states), len(states)))
        for source, target, rate, factor, order in self.transitions:
            slopes[names.index(rate), states.index(source), states.index(target)] = (
                factor * (concentration or 0) ** order
            )
        return slopes

    def chain(self, concentration: float | None = None) -> ContinuousChain:
        """The channel at a concentration."""
        moves = np.tensordot(list(self.rates.values()), self.slopes(concentration), 1)
        return ContinuousChain(with_diagonal(moves), [len(self.shut), len(self.open)])


def _known(name: str, names: Mapping[str, float] | list[str], noun: str) -> str:
    if name not in names:
        nearest = ", ".join(get_close_matches(name[:100], list(names), 3, 0.0))
        raise InputError(f"There is no {noun} {name[:60]!r}. The nearest names are {nearest}.")
    return name


def _transitions(arrow: str, rates: str | list[str], document: _Document) -> list[Transition]:
    """Those of one line, such as `"R <-> AR" = ["2 * kon * c", "koff"]`."""
    parts, texts = re.split(r"(<->|->)", arrow), [rates] if isinstance(rates, str) else rates
    if len(parts) != 3 or len(texts) != len(parts[1]) - 1:
        raise InputError(f'{arrow[:60]!r} is no transition. Write "A -> B" = "rate", or "A <-> B" = ["forth", "back"].')
    ends = [_known(part.strip(), document.shut + document.open, "state") for part in parts[::2]]
    result = []
    for text, (source, target) in zip(texts, (ends, ends[::-1]), strict=False):
        terms = [term.strip() for term in text.split("*")]
        names = [
            _known(term, document.rates, "rate") for term in terms if term.isidentifier() and term != CONCENTRATION
        ]
        numbers = [term for term in terms if not term.isidentifier()]
        factor = math.prod(float(term) if re.fullmatch(r"\d+\.?\d*(e[-+]?\d+)?", term) else 0 for term in numbers)
        if len(names) != 1 or not 0 < factor < math.inf or terms.count(CONCENTRATION) > 9:
            raise InputError(
                f'{source} -> {target} has {text[:60]!r}. Give one rate and any factors, as in "2 * kon * c".'
            )
        result.append(Transition(source, target, names[0], factor, terms.count(CONCENTRATION)))
    return result


def _check(document: _Document, transitions: tuple[Transition, ...]) -> None:
    states = document.shut + document.open
    if not document.shut or not document.open or len(states) > MOST_STATES or len(document.rates) > MOST_RATES:
        raise InputError(f"Give some open and some shut states, {MOST_STATES} at most, and up to {MOST_RATES} rates.")
    for state in (state for state in states if states.count(state) > 1):
        raise InputError(f"The state {state!r} is listed twice. Give each state its own name.")
    for state in document.between_bursts:
        _known(state, document.shut, "shut state")
    links = np.zeros((len(states), len(states)))
    for source, target, *_ in transitions:
        place = states.index(source), states.index(target)
        if source == target or links[place]:
            raise InputError(f"{source} -> {target} is given twice, or leads nowhere. Remove it.")
        links[place] = 1.0
    for source, target in np.argwhere(checks.reachable(links) == 0)[:1]:
        raise InputError(f"No transitions lead from {states[source]} to {states[target]}. Add some, or drop a state.")
    for name, value in document.rates.items():
        if not 0 < value < 1e100 or name not in {each.rate for each in transitions}:
            raise InputError(f"The rate {name[:60]!r} is {value:g}. Each must be positive, and used in a transition.")
