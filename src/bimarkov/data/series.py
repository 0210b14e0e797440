"""Samples at equal steps."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.data.checks import LARGEST_COPY, as_array, floats, owned, require
from bimarkov.data.value import Value
from bimarkov.errors import InputError


class Series(Value):
    """A sampled series: the form that arrays, lists and data frames take inside the library.

    Attributes:
        values: Floats with NaN for a missing sample, of shape (samples,) or (samples, channels); or string labels.
        index: The index of the pandas object that the values came from, or None.
    """

    values: NDArray[Any]
    index: Any

    def __init__(self, values: Any) -> None:
        array = as_array(values, "series", dimensions=2)
        if not array.size:
            raise InputError("The series is empty. Give at least one sample.")
        if array.dtype.kind == "U" and array.ndim == 1:
            array = owned(array, array.dtype)
        else:
            array = floats(array, "series")
            require(array, lambda x: ~np.isinf(x), "series", "A sample must be finite. Use NaN for a missing one.")
        self._hold(values=array, index=values.index if hasattr(values, "iloc") else None)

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
            record.__dict__.update(values=values[begin:end], index=None)
        return records

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        channels = f" of {self.values.shape[1]} channels" if self.values.ndim == 2 else ""
        return f"Series({len(self):,} samples{channels})"
