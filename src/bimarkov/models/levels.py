"""Levels and their phases: which state belongs where, and what the levels are called in the data."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.data.checks import chunks
from bimarkov.data.records import place_among
from bimarkov.data.series import missing
from bimarkov.errors import InputError
from bimarkov.models import checks

Label: TypeAlias = int | str


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


@cache
def level_of_states(phases: tuple[int, ...]) -> Integers:
    """The level of each state."""
    return _frozen(np.repeat(np.arange(len(phases)), phases))


@cache
def slots_of_levels(phases: tuple[int, ...]) -> Integers:
    """Row a lists the states of level a, padded to the largest level's size with the number of states."""
    sizes, phase = np.array(phases)[:, None], np.arange(max(phases))
    return _frozen(np.where(phase < sizes, np.cumsum(sizes, axis=0) - sizes + phase, sum(phases)))


@cache
def same_level(phases: tuple[int, ...]) -> NDArray[np.bool_]:
    """Entry (i, j) says whether states i and j belong to one level."""
    levels = level_of_states(phases)
    return _frozen(levels[:, None] == levels)


def landings(jumps: Floats) -> Floats:
    """From each state, the law of the state after one of these jumps; or zeros if it has none."""
    totals = jumps.sum(axis=1, keepdims=True)
    return jumps / np.where(totals > 0, totals, 1.0)


def _label(value: Any, name: str) -> Label:
    return str(value) if isinstance(value, str) else checks.whole_number(value, name, -(2**53), 2**53)


def checked_labels(labels: Any, levels: int, distinct: bool = True) -> tuple[Label, ...]:
    """One whole number or string for each level. None means 0, 1, 2 and so on."""
    if labels is None:
        return tuple(range(levels))
    if np.ndim(labels) != 1 and not isinstance(labels, str):
        raise InputError(f"labels is {labels!r}. Give a list of whole numbers or of strings.")
    result = tuple(_label(label, f"labels[{index}]") for index, label in enumerate(labels))
    if len(result) != levels or (distinct and len(set(result)) < levels) or len(set(map(type, result))) > 1:
        wanted = f"{levels} {'different ' * distinct}labels"
        raise InputError(f"labels is {list(result)}. Give {wanted}, either all whole numbers or all strings.")
    return result


class Aggregate(NamedTuple):
    """A chain with its states grouped by level: the arguments of its constructor."""

    matrix: Floats
    phases: tuple[int, ...]
    initial: Floats | None
    labels: tuple[Label, ...]


def aggregated(matrix: Floats, labels: Any, initial: Floats | None = None) -> Aggregate:
    """The chain whose state i shows only `labels[i]`. The levels follow their labels' order."""
    names, level, sizes = np.unique(checked_labels(labels, len(matrix), False), return_inverse=True, return_counts=True)
    order = np.argsort(level, kind="stable")
    law = None if initial is None else initial[order]
    return Aggregate(matrix[np.ix_(order, order)], tuple(sizes.tolist()), law, tuple(names.tolist()))


def level_index(labels: Sequence[Label], level: Any) -> int:
    """The position of a level, given by its label."""
    if np.ndim(level) or level not in labels:
        raise InputError(f"The model has no level {level!r}. Choose one of {list(labels)}.")
    return labels.index(level)


def level_indices(labels: Sequence[Label], values: NDArray[Any], edges: Integers, noun: str) -> NDArray[np.uint16]:
    """The position of each value among the labels, and any for a missing one. `edges` says where the records meet."""
    names = np.array(labels)
    if (values.dtype.kind == "U") != (names.dtype.kind == "U"):  # a file's "1" and a model's 1 are the same level
        names = names.astype(str) if values.dtype.kind == "U" else _as_numbers(labels)
    order = np.argsort(names)
    indices = np.empty(len(values), np.uint16)
    are_positions = values.dtype.kind in "iuf" and np.array_equal(names, np.arange(len(names)))
    for start, chunk in chunks(values):
        if are_positions and len(chunk) and chunk.min() >= 0 and chunk.max() < len(names):
            indices[start : start + len(chunk)] = chunk
            if np.array_equal(indices[start : start + len(chunk)], chunk):
                continue
        found = order[np.searchsorted(names[order], chunk).clip(max=len(names) - 1)]
        for at in start + np.flatnonzero((names[found] != chunk) & ~missing(chunk))[:1]:
            value = f"{values[at]:.15g}" if values.dtype.kind == "f" else repr(values[at].item())
            known = list(labels) if len(labels) <= 20 else f"{len(labels):,} others"
            raise InputError(
                f"{place_among(noun, at, edges)} is {value}, but the model knows only {known}. "
                "Correct the data, or give the model these labels."
            )
        indices[start : start + len(chunk)] = found
    return indices


def _as_numbers(labels: Sequence[Label]) -> Floats:
    return np.array([float(label) if str(label).lstrip("-").isdecimal() else np.nan for label in labels])


def _agree(x: Floats, y: Floats, scale: Floats) -> bool:
    return bool(np.all(np.abs(x - y) <= 1e-9 * scale))


def level_is_markov(matrix: Floats, phases: tuple[int, ...]) -> bool:
    """Whether a generator or transition matrix gives every phase of a level the same total to each other level."""
    levels, firsts = level_of_states(phases), slots_of_levels(phases)[:, 0]
    totals = np.add.reduceat(matrix * ~same_level(phases), firsts, axis=1)
    return _agree(totals, totals[firsts[levels]], totals)


def phase_is_markov(matrix: Floats, phases: tuple[int, ...]) -> bool:
    """Whether a generator or transition matrix moves the phase in the same way in every level."""
    if len(set(phases)) > 1:
        raise InputError(f"The levels have {list(phases)} phases, so the phase alone has no meaning.")
    d, r = len(phases), phases[0]
    totals = matrix.reshape(d, r, d, r).sum(axis=2) * (1 - np.eye(r))
    return _agree(totals, totals[0], totals)
