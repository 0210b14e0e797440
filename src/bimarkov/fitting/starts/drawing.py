"""Pieces of random starts. All of them scale with the data, so that no fit depends on the unit of time."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import cycle, islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.words import counted

Kind = TypeVar("Kind")
Drawer: TypeAlias = Callable[[int, np.random.Generator], Model]
"""Gives the start with a given number. The number chooses its style, so that a few starts cover them all."""


class Style(Enum):
    """How the phases of a level are arranged."""

    SIDE_BY_SIDE = auto()  # which suits spread-out waits
    DENSE = auto()
    IN_SERIES = auto()  # which suits peaked ones


def in_turn(kinds: Iterable[Kind], number: int) -> Kind:
    """The one whose turn it is at the start with this number."""
    return next(islice(cycle(kinds), number, None))


def level_styles(styles: Sequence[Style], number: int, levels: int, rng: np.random.Generator) -> list[Style]:
    """A style for each level. The first starts give them all the same one, and the later ones mix them."""
    return [styles[k] for k in ([number] * levels if number < len(styles) else rng.integers(len(styles), size=levels))]


def start_count(states: int) -> int:
    """How many starts a model of this size gets by default."""
    return min(2 * states**2 - 1, 48)


def phase_count(phases: Any, name: str = "phases") -> int:
    """The number of phases in one level."""
    if phases is None:
        raise InputError("phases is missing. Say how many phases the model should have, such as 2.")
    if np.ndim(phases) == 1 and len(phases) == 1:
        phases = phases[0]
    return checks.whole_number(phases, name, 1, checks.MOST_STATES)


def phase_counts(phases: Any, levels: int) -> tuple[int, ...]:
    """The number of phases in each level, from a list or from one number for them all."""
    if np.ndim(phases) == 0:
        phases = [phase_count(phases)] * levels
    if len(phases) != levels:
        raise InputError(f"phases is {list(phases)} for {counted(levels, 'level')}. Give one number, or one for each.")
    sizes = tuple(phase_count(size, f"phases[{level}]") for level, size in enumerate(phases))
    checks.state_count(sum(sizes), f"{counted(levels, 'level')} with these phases")
    return sizes


def spread_rates(waits: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, int]:
    """Rates that span those seen in the waits, in ascending order, and the run of waits that each was taken over."""
    run = min(int(2 ** rng.uniform(0, 5)), max(1, len(waits) // (4 * count)))
    means = waits[: len(waits) // run * run].reshape(-1, run).mean(axis=1)
    means = np.sort(means[means > 0]) if means.any() else np.array([waits.max()])
    if rng.random() < 0.3:  # evenly in the logarithm, which reaches rare extremes
        chosen = means[len(means) // 200] * (means[-1] / means[len(means) // 200]) ** _strata(count, rng)
    else:
        chosen = means[(_strata(count, rng) * len(means)).astype(np.int64)]
    return np.sort(np.exp(rng.normal(0, 0.2, count)) / chosen), run


def _strata(count: int, rng: np.random.Generator) -> Floats:
    return (np.arange(count) + rng.random(count)) / count


def shares(rng: np.random.Generator, *shape: int) -> Floats:
    """Uneven positive rows that sum to 1."""
    weights = rng.gamma(0.7, size=shape) + 0.01
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def to_others(count: int, rng: np.random.Generator) -> Floats:
    """Random shares for moves from each phase to the others."""
    weights = shares(rng, count, count) * (1 - np.eye(count))
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300))


def successions(levels: Integers, count: int, prior: float) -> Floats:
    """How often each level follows each, plus a `prior` so that no move is ruled out."""
    counts = np.full((count, count), prior)
    np.add.at(counts, (levels[:-1], levels[1:]), 1.0)
    return counts


def dwell_block(style: Style, waits: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Silent moves, exit rates and an entry law for a level with such waits. No move is ruled out."""
    rates, _ = spread_rates(waits, count, rng)
    onward, entry = to_others(count, rng), shares(rng, count)
    leaving = rng.uniform(0.7, 0.98, count) if style is Style.SIDE_BY_SIDE else rng.uniform(0.1, 0.9, count)
    if style is Style.IN_SERIES:
        chain = int(rng.integers(min(2, count), count + 1))  # the phases after these stay as they are
        order = rng.permutation(count)[:chain]
        rates[order] = chain * np.exp(np.log(rates[order]).mean() + rng.normal(0, 0.2, chain))
        onward[order[:-1]] = 0.05 * onward[order[:-1]] + 0.95 * np.eye(count)[order[1:]]
        leaving[order[:-1]], leaving[order[-1]] = 0.05, 0.95
        entry[order[0]] += entry[order].sum() * 0.95
        entry[order] *= np.append(1.0, np.full(chain - 1, 0.05))
    return onward * (rates * (1 - leaving))[:, None], rates * leaving, entry / entry.sum()


def require_time(waits: Floats, what: str) -> Floats:
    """The waits, if any time passed in them."""
    if not waits.any():
        raise InputError(f"No time passes in {what}, so no rate can be estimated. Give some of positive length.")
    return waits
