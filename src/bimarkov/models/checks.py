"""Checks on what a model is built from. Each returns a clean copy, or raises one clear error."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from bimarkov.arrays import Flags, Floats
from bimarkov.data.checks import entry_name
from bimarkov.errors import InputError
from bimarkov.words import counted

MOST_STATES = 256
FASTEST = 1e300  # so that sums of rates stay finite
ROW_TOLERANCE = 1e-8  # relative to the row's largest entry


def require(array: Floats, holds: Flags, name: str, remedy: str) -> None:
    """Raise an error that names the first entry for which `holds` is false."""
    if not holds.all():
        index = tuple(np.argwhere(~holds)[0])
        raise InputError(f"{entry_name(name, index)} is {array[index]:g}. {remedy}")


def numbers(values: Any, name: str, shape: tuple[int | None, ...] | None = None) -> Floats:
    """A finite array of that shape, in which None stands for any positive length."""
    try:
        given = np.asarray(values)
        # NumPy would read 100 ms as 100, and drop an imaginary part.
        array = None if given.dtype.kind in "mMc" else np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} is not an array of numbers. Give numbers, in rows of equal length.") from None
    if array is None:
        raise InputError(f"{name} holds values of type {given.dtype}. Give plain real numbers.")
    if not array.size:
        raise InputError(f"{name} is empty. Give at least one number.")
    if shape is not None and (
        array.ndim != len(shape) or any(size not in (None, got) for size, got in zip(shape, array.shape, strict=True))
    ):
        wanted = str(tuple(size or "any" for size in shape)).replace("'", "")
        raise InputError(f"{name} has shape {array.shape}. Give it the shape {wanted}.")
    require(array, np.isfinite(array), name, "Give a finite number.")
    return array


def whole_number(value: Any, name: str, least: int = 0, most: int | None = None) -> int:
    """An integer in a range."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        number = least - 1
    if number < least or (most is not None and number > most):
        span = f"from {least} up" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}. Give a whole number {span}.")
    return number


def choice(value: Any, name: str, choices: Collection[str]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}. Choose one of {', '.join(map(repr, choices))}.")
    return value


def generator(rng: Any) -> np.random.Generator:
    """A random generator from a seed, from None for a fresh one, or as it is."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"The seed is {rng!r}. Give a whole number from 0 up, or a NumPy Generator.") from None


def state_count(count: int, name: str) -> int:
    """A number of states within the limit."""
    if count > MOST_STATES:
        raise InputError(f"{name} makes {count:,} states, but the limit is {MOST_STATES}. Use a smaller model.")
    return count


def square(values: Any, name: str, size: int | None = None) -> Floats:
    """A square matrix."""
    matrix = numbers(values, name, (size, size))
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} has shape {matrix.shape}. Give a square matrix.")
    state_count(len(matrix), name)
    return matrix


def non_negative(array: Floats, name: str, what: str = "A rate") -> Floats:
    """An array with no negative entry."""
    require(array, array >= 0, name, f"{what} cannot be negative.")
    return array


def off_diagonal(matrix: Floats, name: str, exits: Floats | float = 0.0, whole: str | None = None) -> Floats:
    """The rates off the diagonal of a matrix whose rows sum to `-exits`. `whole` names the sum that should be zero."""
    moves = matrix.copy()
    np.fill_diagonal(moves, 0.0)
    non_negative(moves, name, "A rate off the diagonal")
    require(matrix, np.abs(matrix) < FASTEST, name, "Use a smaller unit of time.")
    totals = moves.sum(axis=1) + exits
    excess = totals + matrix.diagonal()
    for row in np.flatnonzero(~(np.abs(excess) <= ROW_TOLERANCE * totals))[:1]:
        raise InputError(
            f"Row {row} of {whole or name} sums to {excess[row]:.6g}, not 0. "
            f"Set {name}[{row}, {row}] to {0.0 - totals[row]:.12g}."
        )
    return moves


def probabilities(array: Floats, name: str) -> Floats:
    """An array whose last axis sums to 1."""
    non_negative(array, name, "A probability")
    sums = array.sum(axis=-1, keepdims=True)
    for index in np.argwhere(np.abs(sums - 1) > ROW_TOLERANCE)[:1]:
        place = f"Row {index[0]} of {name}" if array.ndim > 1 else name
        raise InputError(f"{place} sums to {sums[tuple(index)]:.12g}, not 1. Divide it by its sum.")
    return np.where(np.abs(sums - 1) > 1e-14, array / sums, array)  # so that saving and loading changes no digit


def block_sizes(phases: Any, states: int) -> tuple[int, ...]:
    """The number of phases in each level: from a list, from one number for all the levels, or one each for None."""
    if not isinstance(phases, list | tuple) and np.ndim(phases) == 0:
        each = whole_number(1 if phases is None else phases, "phases", 1)
        phases = [each] * max(1, states // each)
    sizes = tuple(whole_number(size, f"phases[{level}]", 1) for level, size in enumerate(phases))
    if sum(sizes) != states:
        total = counted(sum(sizes), "state")
        raise InputError(f"phases is {list(sizes)}, which makes {total}. Make it add up to {states}.")
    return sizes


def reachable(moves: Floats) -> Flags:
    """Entry (i, j) says whether the chain can get from state i to state j."""
    reach = (moves > 0) | np.eye(len(moves), dtype=np.bool_)
    for _ in range(len(moves).bit_length()):
        reach = reach.astype(np.float32) @ reach > 0
    return np.asarray(reach)


def start(initial: Any, moves: Floats) -> dict[str, Floats]:
    """The initial law as a free parameter, or nothing for a stationary start, which only an irreducible chain has."""
    if initial is not None:
        return {"initial": probabilities(numbers(initial, "initial", (len(moves),)), "initial")}
    for source, target in np.argwhere(~reachable(moves))[:1]:
        raise InputError(
            f"The chain is reducible: it cannot get from state {source} to state {target}, so it has no stationary "
            "start. Give the law of the first state as initial."
        )
    return {}
