"""Stays in the levels of an observed process."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.checks import LARGEST_COPY, LARGEST_WHOLE, EntryError, as_array, chunks, owned, spans, whole_numbers
from bimarkov.data.value import Value
from bimarkov.errors import InputError


class Dwells(Value):
    """The levels that a process visited, and how long it stayed in each.

    Attributes:
        levels: Whole numbers or string labels. Neighbours differ.
        durations: The length of each stay. Time spans are converted to seconds.
        censored: Whether the record stopped during the last stay, instead of at the jump that ended it.
    """

    levels: NDArray[Any]
    durations: Floats
    censored: bool

    def __init__(self, levels: Any, durations: Any, censored: bool = False) -> None:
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

    @classmethod
    def merged(cls, levels: Any, durations: Any, censored: bool = False) -> Self:
        """Dwells in which each run of stays in one level has become a single stay."""
        levels, durations = _checked(levels, durations)
        starts = np.flatnonzero(np.concatenate([[True], levels[1:] != levels[:-1]]))
        return cls(levels[starts], np.add.reduceat(durations, starts), censored)

    def __len__(self) -> int:
        return len(self.durations)

    def __repr__(self) -> str:
        return f"Dwells({len(self):,} dwells, duration {self.durations.sum():.6g}{', censored' * self.censored})"


def _checked(levels: Any, durations: Any) -> tuple[NDArray[Any], Floats]:
    levels, durations = as_array(levels, "levels"), spans(durations, "durations")
    if len(levels) != len(durations):
        raise InputError(f"There are {len(levels)} levels but {len(durations)} durations. Give one of each per dwell.")
    if not len(levels):
        raise InputError("There are no dwells. Give at least one level and its duration.")
    if levels.dtype.kind == "U" or (levels.dtype.kind == "i" and levels.size > LARGEST_COPY):
        return owned(levels, levels.dtype), durations
    remedy = "A level must be a whole number or a text label."
    return whole_numbers(levels, "levels", -LARGEST_WHOLE, LARGEST_WHOLE, remedy), durations
