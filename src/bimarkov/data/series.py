"""Samples at equal steps, or at given times."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.checks import LARGEST_COPY, as_array, floats, owned, require_each
from bimarkov.data.stamps import as_stamps, gaps_between
from bimarkov.data.value import Value
from bimarkov.errors import InputError
from bimarkov.words import counted


class Series(Value):
    """A sampled series. Arrays, lists and data frames become one by themselves; make it to give the samples' `times`.

    Attributes:
        values: Floats with NaN for a missing sample, of shape (samples,) or (samples, channels); or string labels,
            with "" for a missing one. None, and NaN among labels, are taken as missing too.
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
        channels = f" of {counted(self.values.shape[1], 'channel')}" if self.values.ndim == 2 else ""
        return f"Series({counted(len(self), 'sample')}{channels}{' with times' * (self.gaps is not None)})"


def missing(values: NDArray[Any]) -> Flags:
    """Which entries are missing: NaN among numbers, and the empty string among labels."""
    return np.asarray(values == "" if values.dtype.kind == "U" else values != values)


def blanked(values: NDArray[Any], places: Flags | Integers) -> NDArray[Any]:
    """A copy in which the entries at these places, counted along the rows, are missing."""
    copy = values.copy() if values.dtype.kind == "U" else np.array(values, np.float64, order="C")
    copy.reshape(-1)[places] = "" if values.dtype.kind == "U" else np.nan
    return copy


def _gaps(times: Any, count: int) -> Floats:
    if len(stamps := as_stamps(times)) != count:
        sizes = f"{counted(len(stamps), 'time')} for {counted(count, 'sample')}"
        raise InputError(f"The series has {sizes}. Give one for each.")
    return np.append(0.0, gaps_between(stamps, "Sort the samples by time."))
