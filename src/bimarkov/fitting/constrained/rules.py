"""Read a constraint, such as "Q[0, 1] = 2 * Q[1, 0]", as bounds and equations on the parameters."""

import ast
import math
import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import ConstraintError
from bimarkov.fitting.constrained.equations import Product, Sum
from bimarkov.fitting.constrained.space import Space

LONGEST, MOST_TERMS = 2000, 1000
NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*(?:\s*\[[^\]]*\])?)")
FORMS = "Write it like 'a = 2', 'a = 3 * b', 'a + b = 1', 'a * b = c * d' or '0.1 <= a <= 5'."

Polynomial: TypeAlias = dict[tuple[tuple[int, float], ...], float]
"""The coefficient of each product, which lists places with their powers."""


class Bound(NamedTuple):
    """Limits on the parameter at a place."""

    place: int
    low: float
    high: float


class Rule(NamedTuple):
    """What one constraint asks, and how a message calls it."""

    text: str
    parts: Sequence[Bound | Sum | Product]


def read(text: str, space: Space) -> Rule:
    """The rule for some text. Raises ConstraintError if it means nothing in this space."""
    try:
        if len(text) > LONGEST:
            raise ConstraintError(f"It has {len(text):,} characters, but the limit is {LONGEST:,}.")
        if whole := re.fullmatch(r"\s*(fixed|equal)\s+([`\w].*)", text):
            return Rule(repr(text), _on_each(whole[1], whole[2], space))
        return Rule(repr(text), _comparisons(text, space))
    except ConstraintError as error:
        raise ConstraintError(f"The constraint {text[:100]!r} cannot be used. {error}") from None
    except (SyntaxError, ValueError, ArithmeticError, RecursionError):
        raise ConstraintError(f"The constraint {text[:100]!r} cannot be read. {FORMS}") from None


def _places(name: str, space: Space, several: bool = False) -> list[int]:
    """The parameter of this name or, if `several` may be meant, all those in an array or a row of it."""
    wanted = re.sub(r"[\s`]", "", name)
    opening = wanted[:-1] + "," if wanted.endswith("]") else wanted + "["
    known = (each.replace(" ", "") for each in space.names)
    if places := [k for k, each in enumerate(known) if each == wanted or (several and each.startswith(opening))]:
        return places
    nearest = ", ".join(get_close_matches(name, space.names, 3, 0.0))
    is_entry = "[" in wanted and any(each.startswith(wanted[: wanted.index("[") + 1]) for each in space.names)
    note = " A start's zeros and a generator's diagonal are not parameters." * is_entry
    raise ConstraintError(f"There is no parameter {name.strip()}.{note} The nearest names are {nearest}.")


def _on_each(word: str, name: str, space: Space) -> list[Bound | Sum | Product]:
    places = _places(name, space, several=True)
    if word == "fixed":
        return [Bound(place, space.start[place], space.start[place]) for place in places]
    return [_equation({((a, 1.0),): 1.0, ((b, 1.0),): -1.0}, space) for a, b in pairwise(places)]


def _comparisons(text: str, space: Space) -> list[Bound | Sum | Product]:
    code = NAME.sub(lambda found: f" _{_places(found[1] or found[2], space)[0]} ", text)
    tree = ast.parse(re.sub(r"(?<![<>=!])=(?!=)", "==", code).strip(), mode="eval").body
    if not isinstance(tree, ast.Compare):
        raise SyntaxError
    parts: list[Bound | Sum | Product] = []
    for operator, (left, right) in zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True):
        terms = _added(_polynomial(left), _polynomial(right), -1.0)
        if not all(map(math.isfinite, terms.values())) or not terms.keys() - {()}:
            raise ConstraintError("It must limit a parameter, by finite numbers.")
        if isinstance(operator, ast.Eq):
            parts.append(_equation(terms, space))
        elif isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            parts.append(_bound(terms, isinstance(operator, ast.Lt | ast.LtE)))
        else:
            raise SyntaxError
    return parts


def _polynomial(node: ast.expr) -> Polynomial:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return {(): float(number)}
        case ast.Name(id=name):
            return {((int(name[1:]), 1.0),): 1.0}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _added({}, _polynomial(operand), -1.0 if isinstance(sign, ast.USub) else 1.0)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _added(_polynomial(left), _polynomial(right), -1.0 if isinstance(sign, ast.Sub) else 1.0)
        case ast.BinOp(left, ast.Mult(), right):
            return _times(_polynomial(left), _polynomial(right))
        case ast.BinOp(left, ast.Div(), right):
            return _times(_polynomial(left), _power(_polynomial(right), -1.0))
        case ast.BinOp(left, ast.Pow(), right) if (power := _polynomial(right)).keys() == {()}:
            return _power(_polynomial(left), power[()])
    raise SyntaxError


def _added(a: Polynomial, b: Polynomial, sign: float) -> Polynomial:
    return {key: total for key in a | b if (total := a.get(key, 0.0) + sign * b.get(key, 0.0))}


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > MOST_TERMS:
        raise OverflowError
    result: Polynomial = {}
    for first, x in a.items():
        for second, y in b.items():
            left, right = dict(first), dict(second)
            powers = ((place, left.get(place, 0.0) + right.get(place, 0.0)) for place in sorted(left | right))
            key = tuple(each for each in powers if each[1])
            result[key] = result.get(key, 0.0) + x * y
    return result


def _power(base: Polynomial, power: float) -> Polynomial:
    ((key, coefficient),) = base.items()
    return {tuple((place, each * power) for place, each in key): math.pow(coefficient, power)}


def _linear(terms: Polynomial) -> tuple[list[int], Floats] | None:
    keys = [key for key in terms if key]
    if any(len(key) > 1 or key[0][1] != 1 for key in keys):
        return None
    return [key[0][0] for key in keys], np.array([terms[key] for key in keys])


def _bound(terms: Polynomial, is_below: bool) -> Bound:
    linear = _linear(terms)
    if not linear or len(linear[0]) > 1:
        raise ConstraintError("A bound compares one parameter with a number. To bound more, name it in a Parametric.")
    (place,), (weight,) = linear
    limit = 0.0 - terms.get((), 0.0) / weight
    return Bound(place, -math.inf, limit) if is_below == (weight > 0) else Bound(place, limit, math.inf)


def _equation(terms: Polynomial, space: Space) -> Bound | Sum | Product:
    if linear := _linear(terms):
        (places, weights), total = linear, 0.0 - terms.get((), 0.0)
        if len(places) == 1:
            return Bound(places[0], total / weights[0], total / weights[0])
        size = float(np.abs(weights) @ np.abs(space.typical[places])) + abs(total)
        return Sum(np.array(places), weights, total, size or 1.0)
    if len(terms) != 2 or math.prod(terms.values()) > 0:
        raise ConstraintError("Each side must be a sum of multiples, or one positive product. Or use a Parametric.")
    left, right = ({key: abs(coefficient)} for key, coefficient in terms.items())
    ((key, coefficient),) = _times(left, _power(right, -1.0)).items()
    for place in (place for place, _ in key if space.region.low[place] < 0):
        raise ConstraintError(f"{space.names[place]} may be negative, so it cannot be in a product. Use a Parametric.")
    return Product(np.array([place for place, _ in key]), np.array([power for _, power in key]), -math.log(coefficient))
