"""Samples at equal steps, or at given times."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.checks import LARGEST_COPY, EntryError, as_array, floats, owned, require_each
from bimarkov.data.value import Value
from bimarkov.errors import InputError


class Series(Value):
    """A sampled series. Arrays, lists and data frames become one by themselves; make it to give the samples' `times`.

    Attributes:
        values: Floats with NaN for a missing sample, of shape (samples,) or (samples, channels); or string labels.
        index: The index of the pandas object that the values came from, or None.
        gaps: The time from the sample before to each, in seconds if they were dates; None for equal steps.
    """

    values: NDArray[Any]
    index: Any
    gaps: Floats | None

    def __init__(self, values: Any, times: Any = None) -> None:
        array = as_array(values, "series", dimensions=2)
        if not array.size:
            raise InputError("The series is empty. Give at least one sample.")
        if array.dtype.kind == "U" and array.ndim == 1:
            array = owned(array, array.dtype)
        else:
            array = floats(array, "series")
            require_each(array, lambda x: ~np.isinf(x), "series", "A sample must be finite. Use NaN for a missing one.")
        gaps = None if times is None else _gaps(times, len(array))
        self._hold(values=array, index=values.index if hasattr(values, "iloc") else None, gaps=gaps)

    def with_values(self, values: NDArray[Any], part: slice = slice(None)) -> "Series":
        """Other samples, taken at the times of this series or of a part of it."""
        series = Series(values)
        if self.gaps is not None:
            series._hold(gaps=np.append(0.0, self.gaps[part][1:]))
        return series

    @classmethod
    def several(cls, arrays: Sequence[NDArray[Any]]) -> list[Self] | None:
        """Many short arrays of numbers, checked all at once. None means that they must be taken one by one."""
        if not all(each.ndim and each.size and each.dtype.kind in "biuf" for each in arrays):
            return None
        edges = [0, *accumulate(map(len, arrays))]
        if edges[-1] * arrays[0][0].size > LARGEST_COPY:
            return None
        try:
            values = cls(np.concatenate(arrays)).values
        except ValueError:
            return None
        records = [object.__new__(cls) for _ in arrays]
        for record, (begin, end) in zip(records, pairwise(edges), strict=True):
            record.__dict__.update(values=values[begin:end], index=None, gaps=None)
        return records

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        channels = f" of {self.values.shape[1]} channels" if self.values.ndim == 2 else ""
        return f"Series({len(self):,} samples{channels}{' with times' * (self.gaps is not None)})"


def _gaps(times: Any, count: int) -> Floats:
    """Differences are taken before conversion, so that dates and whole numbers lose no digit."""
    stamps = as_array(times, "times")
    if len(stamps) != count:
        raise InputError(f"There are {len(stamps):,} times for {count:,} samples. Give one for each.")
    stamps = stamps.astype(np.int64) if stamps.dtype.kind in "ui" else stamps
    stamps = stamps if stamps.dtype.kind in "iMm" else floats(stamps, "times")
    require_each(stamps, np.isfinite, "times", "Give every sample a time, or remove the sample.")
    gaps = floats(np.diff(stamps, prepend=stamps[:1]), "times")
    for at in np.flatnonzero(gaps < 0)[:1]:
        raise EntryError("times", (int(at),), stamps[at], "That is before the time above it. Sort the samples by time.")
    return gaps
