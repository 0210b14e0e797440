"""The values that a list of constraints allows, or the constraints that contradict each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import ConstraintError
from bimarkov.fitting.constrained.balance import cycles
from bimarkov.fitting.constrained.equations import Region, Sum
from bimarkov.fitting.constrained.feasible import nearest, without_repeats
from bimarkov.fitting.constrained.rules import Bound, Rule, read
from bimarkov.fitting.constrained.space import Space

DETAILED_BALANCE = "detailed balance"


def checked_constraints(constraints: Any) -> tuple[str, ...]:
    """One constraint, several or None, as a tuple of texts."""
    several = isinstance(constraints, list | tuple)
    texts = tuple(constraints) if several else () if constraints is None else (constraints,)
    for text in (text for text in texts if not isinstance(text, str)):
        raise ConstraintError(f"A constraint is {text!r}. Give text, such as 'rates[0] = 2 * rates[1]'.")
    return texts


def constrain(space: Space, constraints: Sequence[str]) -> tuple[Region, Floats]:
    """The allowed region, and the values in it that are nearest to the space's start."""
    if not constraints:
        return space.region, space.start
    space.require_small("constraints")
    rules = [read(text, space) for text in constraints if text.strip().lower() != DETAILED_BALANCE]
    if len(rules) < len(constraints):
        so_far = _region(space, rules)
        values = np.where((so_far.low == 0) & (so_far.high == 0), 0.0, space.typical)
        rules.append(Rule(repr(DETAILED_BALANCE), list(cycles(space, values))))
    region = _region(space, rules)
    start = nearest(region, space.start)
    if start is None:
        raise _contradiction(space, rules)
    typical = nearest(region, space.typical)
    return without_repeats(region, start if typical is None else typical), start


def _region(space: Space, rules: Sequence[Rule]) -> Region:
    low, high, equations = space.region.low.copy(), space.region.high.copy(), list(space.region.equations)
    for part in (part for rule in rules for part in rule.parts):
        if isinstance(part, Bound):
            low[part.place], high[part.place] = max(low[part.place], part.low), min(high[part.place], part.high)
        else:
            equations.append(part)
    return _with_zeros(Region(low, high, tuple(equations)))


def _with_zeros(region: Region) -> Region:
    """Fix at zero what the equations force there, such as a rate tied to one that is zero. No ratio reaches it."""
    for equation in (each for each in region.equations if isinstance(each, Sum)):
        places, weights, total, _ = equation
        movable = region.low[places] < region.high[places]
        one_sign = len(set(np.sign(weights[movable]))) == 1 and not region.low[places[movable]].any()
        if one_sign and abs(weights[~movable] @ region.low[places[~movable]] - total) <= 1e-15 * abs(total):
            region.high[places[movable]] = 0.0
            return _with_zeros(region)
    return region


def _contradiction(space: Space, rules: list[Rule]) -> ConstraintError:
    """Drop each rule without which the rest still contradict each other, and name those that are left."""
    for rule in reversed(list(rules)):
        others = [each for each in rules if each is not rule]
        if nearest(_region(space, others), space.start) is None:
            rules = others
    texts = [rule.text for rule in rules]
    named = " and ".join([", ".join(texts[:-1]), texts[-1]] if len(texts) > 1 else texts)
    if len(texts) > 1:
        return ConstraintError(f"The constraints {named} contradict each other. Drop or change one of them.")
    return ConstraintError(
        f"The constraint {named} cannot hold: rates cannot be negative, variances must exceed that of the data's "
        "rounding, and each row of probabilities sums to 1. Drop or change it."
    )
