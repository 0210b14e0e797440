"""Numbers of events in equal intervals."""

from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import LARGEST_WHOLE, as_array, floats, require_each, span
from bimarkov.data.value import Value
from bimarkov.errors import InputError
from bimarkov.words import counted


def interval_width(width: Any) -> float:
    """The length of a counting interval, which must be positive."""
    length = span(width, "width")
    if not length:
        raise InputError("width is 0. Give the length of one counting interval.")
    return length


class Counts(Value):
    """The number of events in each of a run of consecutive intervals.

    Attributes:
        counts: Whole numbers, held as floats so that NaN can mark an interval that was not watched.
        width: The length of every interval. A time span is converted to seconds.
    """

    counts: Floats
    width: float

    def __init__(self, counts: Any, width: Any) -> None:
        counts, width = floats(as_array(counts, "counts"), "counts"), interval_width(width)
        if not len(counts):
            raise InputError("There are no counts. Give at least one.")
        require_each(
            counts,
            lambda x: np.isnan(x) | ((x >= 0) & (x <= LARGEST_WHOLE) & (x == np.floor(x))),
            "counts",
            "A count must be a whole number from 0 to 2**53, or NaN for a missing interval.",
        )
        self._hold(counts=counts, width=width)

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"Counts({counted(len(self), 'interval')} of width {self.width:.6g})"
