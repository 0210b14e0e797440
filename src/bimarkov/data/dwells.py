"""Stays in the levels of an observed process."""

import math
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.checks import (
    LARGEST_COPY,
    LARGEST_WHOLE,
    EntryError,
    as_array,
    chunks,
    owned,
    require_each,
    span,
    spans,
    whole_numbers,
)
from bimarkov.data.value import Value
from bimarkov.errors import InputError
from bimarkov.words import counted

ROUNDED = 1 - 1e-6  # a dwell of exactly the dead time may come a little short of it from a file of single precision


class Dwells(Value):
    """The levels that a process visited, and how long it stayed in each.

    Attributes:
        levels: Whole numbers or string labels. Neighbours differ.
        durations: The length of each stay. Time spans are converted to seconds.
        censored: Whether the record stopped during the last stay, instead of at the jump that ended it.
        dead_time: The recorder missed every stay shorter than this, and counted it with the stay before.
        declares_dead_time: Whether a dead time was given, even one of 0. If not, `fit` looks for signs of one.
        critical_time: If given, the record is one of the `groups`: it lies between two shut times longer than this.
    """

    levels: NDArray[Any]
    durations: Floats
    censored: bool
    dead_time: float
    declares_dead_time: bool
    critical_time: float | None

    def __init__(
        self,
        levels: Any,
        durations: Any,
        censored: bool = False,
        dead_time: float | None = None,
        critical_time: float | None = None,
    ) -> None:
        levels, durations = _checked(levels, durations)
        for start, chunk in chunks(levels[1:]):
            repeats = chunk == levels[start : start + len(chunk)]
            if repeats.any():
                at = start + int(repeats.argmax()) + 1
                remedy = "So is the level before it. Join such stays with Dwells.merged(levels, durations, censored)."
                raise EntryError("levels", (at,), levels[at], remedy)
        if np.ndim(censored) or censored not in (True, False):
            raise InputError(f"censored is {censored!r}. Give True or False; it applies to the last dwell.")
        self._hold(levels=levels, durations=durations, censored=bool(censored))
        self._hold(
            dead_time=span(0.0 if dead_time is None else dead_time, "dead_time"),
            declares_dead_time=dead_time is not None,
        )
        self._hold(critical_time=_critical_time(critical_time, self.dead_time))
        if self.dead_time and durations[at := int(durations.argmin())] < self.dead_time * ROUNDED:
            remedy = f"That is below the dead time, {self.dead_time:g}. Use impose_dead_time to join such stays."
            raise EntryError("durations", (at,), durations[at], remedy)
        if self.critical_time and (
            censored or not len(levels) % 2 or durations[1::2].max(initial=0) > self.critical_time
        ):
            raise InputError("A group runs from opening to opening, with no longer shut time inside. Use groups().")

    @classmethod
    def merged(cls, levels: Any, durations: Any, censored: bool = False) -> Self:
        """Dwells in which each run of stays in one level has become a single stay."""
        levels, durations = _checked(levels, durations)
        starts = np.flatnonzero(np.concatenate([[True], levels[1:] != levels[:-1]]))
        return cls(levels[starts], np.add.reduceat(durations, starts), censored)

    def impose_dead_time(self, dead_time: float) -> Self:
        """The record as a recorder with this dead time would show it. With 0, it is declared ideal.

        A shorter stay joins the one before it, and any at the very start are dropped. If the last stay is too short,
        the one that it joins may have gone on, and is censored.
        """
        dead_time = span(dead_time, "dead_time")
        if dead_time < self.dead_time:
            raise InputError(f"The record already has a dead time of {self.dead_time:g}. Give one at least as long.")
        if self.critical_time:
            raise InputError("The record is a group. Impose the dead time first, and then cut the groups.")
        seen = resolved(self.levels, self.durations, self.censored, dead_time)
        if seen is None:
            raise InputError(f"No dwell lasts the dead time, {dead_time:g}. Give it in the unit of the durations.")
        return type(self)(*seen, dead_time)

    def groups(self, critical_time: float | None = None, equilibrium: bool = False) -> list[Self]:
        """The stretches from opening to opening between shut times longer than `critical_time`. Level 0 is shut.

        Within such a group only one channel is at work, however many the patch holds. Its likelihood has start and
        end vectors that use the long shut times' lower bound (Colquhoun, Hawkes and Srodzinski 1996), unless those
        of `equilibrium` are asked for, as for clusters between desensitised spells that the model lacks.
        """
        if self.levels.dtype.kind == "U" or not np.isin(self.levels, (0, 1)).all():
            raise InputError("Groups need the levels 0 for shut and 1 for open. Relabel the record's levels so.")
        limit = _critical_time(critical_time, 0.0) or math.inf
        breaks = (self.levels == 0) & (self.durations > limit)
        breaks[[0, -1]] = self.levels[[0, -1]] == 0
        cuts = np.concatenate([[-1], np.flatnonzero(breaks), [len(self)]]).tolist()
        own = None if equilibrium else critical_time
        return [
            self._like(begin + 1, end, own)
            for begin, end in pairwise(cuts)
            if end > begin + 1 and not (own and self.censored and end == len(self))
        ]

    def part(self, begin: int, end: int) -> Self:
        """Dwells `begin` to `end`. Part of a group is no group."""
        return self if begin == 0 and end >= len(self) else self._like(begin, end, None)

    def _like(self, begin: int, end: int, critical_time: float | None) -> Self:
        censored, dead_time = self.censored and end >= len(self), self.dead_time if self.declares_dead_time else None
        return type(self)(self.levels[begin:end], self.durations[begin:end], bool(censored), dead_time, critical_time)

    def require_ideal(self, user: str) -> None:
        """Refuse the record on behalf of a method that knows nothing of missed dwells."""
        if self.dead_time or self.critical_time:
            raise InputError(
                f"{user} cannot allow for a dead time or a critical time. Use fit with a continuous chain."
            )

    def __len__(self) -> int:
        return len(self.durations)

    def __repr__(self) -> str:
        notes = ", censored" * self.censored + f", dead time {self.dead_time:g}" * (self.dead_time > 0)
        return f"Dwells({counted(len(self), 'dwell')}, duration {self.durations.sum():.6g}{notes})"


def resolved(
    levels: NDArray[Any], durations: Floats, censored: bool, dead_time: float
) -> tuple[NDArray[Any], Floats, bool] | None:
    """The stays that a dead time leaves, and whether the last is censored; or None. Neighbours may share a level."""
    long = np.flatnonzero(durations >= span(dead_time, "dead_time") * ROUNDED)
    if not len(long):
        return None
    starts = long[np.append(True, levels[long[1:]] != levels[long[:-1]])]
    return levels[starts], np.add.reduceat(durations, starts), bool(censored or levels[-1] != levels[starts[-1]])


def _critical_time(value: Any, dead_time: float) -> float | None:
    if value is not None and not (value := span(value, "critical_time")) > 3 * dead_time * ROUNDED:
        raise InputError(f"critical_time is {value!r}. Give a positive time of at least three dead times.")
    return value


def _checked(levels: Any, durations: Any) -> tuple[NDArray[Any], Floats]:
    levels, durations = as_array(levels, "levels"), spans(durations, "durations")
    if len(levels) != len(durations):
        sizes = f"{counted(len(levels), 'level')} but {counted(len(durations), 'duration')}"
        raise InputError(f"The record has {sizes}. Give one of each per dwell.")
    if not len(levels):
        raise InputError("There are no dwells. Give at least one level and its duration.")
    if levels.dtype.kind == "U":
        require_each(
            levels, lambda x: x != "", "levels", "A dwell's level cannot be missing. Fill it in, or split the record."
        )
    if levels.dtype.kind == "U" or (levels.dtype.kind == "i" and levels.size > LARGEST_COPY):
        return owned(levels, levels.dtype), durations
    remedy = "A level must be a whole number or a text label."
    return whole_numbers(levels, "levels", -LARGEST_WHOLE, LARGEST_WHOLE, remedy), durations
