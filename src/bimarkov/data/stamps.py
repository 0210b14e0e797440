"""From time stamps to gaps, with no digit lost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.checks import CHUNK, EntryError, as_array, floats, require_each


def as_stamps(times: Any, name: str = "times") -> NDArray[Any]:
    """Finite numbers, dates or time spans, in their own type."""
    stamps = as_array(times, name)
    if stamps.dtype.kind in "Ub" and len(stamps):
        raise EntryError(name, (0,), stamps[0], "Give numbers or datetimes; bimarkov.read parses dates in files.")
    require_each(stamps, np.isfinite, name, "A time stamp must be finite. Correct or remove it.")
    if stamps.dtype.kind == "M" and np.datetime_data(stamps.dtype)[0] in ("Y", "M"):
        return stamps.astype("datetime64[D]")
    return stamps


def gaps_between(stamps: NDArray[Any], remedy: str) -> Floats:
    """The time from each stamp to the next, in seconds for dates. `remedy` is for stamps that go back."""
    gaps = np.empty(len(stamps) - 1)
    for start in range(0, len(gaps), CHUNK):
        chunk = stamps[start : start + CHUNK + 1]
        for at in start + 1 + np.flatnonzero(chunk[1:] < chunk[:-1])[:1]:
            complaint = f"It is earlier than the stamp before it, {stamps[at - 1]}. {remedy}"
            raise EntryError("times", (int(at),), stamps[at], complaint)
        # Subtract before converting: float64 cannot hold epoch nanoseconds. Unsigned differences cannot overflow.
        if chunk.dtype.kind in "if":
            chunk = chunk.astype(np.uint64 if chunk.dtype.kind == "i" else np.float64, copy=False)
        gaps[start : start + CHUNK] = floats(np.diff(chunk), "times")
    return gaps
