"""Turn what a user passes into checked arrays, without full-size temporaries."""

import datetime
import math
from collections.abc import Callable, Iterator, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.errors import InputError

LARGEST_COPY = 2**24
LARGEST_WHOLE = 2**53  # float64 skips whole numbers above this
CHUNK = 2**20


def entry_name(name: str, index: Sequence[int]) -> str:
    """What an entry of an array is called."""
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


class EntryError(InputError):
    """One bad entry of an array. The parts are kept so that a file reader can name the line instead."""

    def __init__(self, name: str, index: tuple[int, ...], value: object, remedy: str) -> None:
        super().__init__(name, index, value, remedy)
        self.name, self.index, self.value, self.remedy = name, index, value, remedy

    def __str__(self) -> str:
        shown = repr(str(self.value)) if isinstance(self.value, str) else self.value
        return f"{entry_name(self.name, self.index)} is {shown}. {self.remedy}"


def chunks(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Consecutive views of about a million entries, each with its first row's index."""
    rows = max(1, CHUNK // max(1, math.prod(array.shape[1:])))
    for start in range(0, len(array), rows):
        yield start, array[start : start + rows]


def require_each(array: NDArray[Any], holds: Callable[[NDArray[Any]], Flags], name: str, remedy: str) -> None:
    """Raise an `EntryError` for the first entry at which `holds` is false."""
    for start, chunk in chunks(array):
        good = holds(chunk)
        if not good.all():
            row, *rest = map(int, np.argwhere(~good)[0])
            index = (start + row, *rest)
            raise EntryError(name, index, array[index], remedy)


def as_array(values: Any, name: str, dimensions: int = 1) -> NDArray[Any]:
    """Numbers (NaN if missing), strings (empty if missing), dates or time spans. It may share the input's memory."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan) if values.dtype.kind in "biuf" else values.tolist()
    elif getattr(getattr(values, "dtype", None), "tz", None) is not None:  # pandas would hand over objects
        values = values.to_numpy(dtype=f"datetime64[{values.dtype.unit}]")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give rows of one length.") from None
    if not 1 <= array.ndim <= dimensions:
        got = f"has shape {array.shape}" if array.ndim else f"is a single {type(values).__name__}"
        wanted = "a list or 1-D array" if dimensions == 1 else "a 1-D array, or a 2-D array with a row per sample"
        raise InputError(f"{name} {got}. Give {wanted}.")
    if array.dtype.kind == "U" and isinstance(values, list | tuple):  # NumPy turns numbers among text into text
        array = np.array(values, dtype=object)
    if array.dtype.kind in "OT":
        array = _from_objects(array.astype(object), name)
    if array.dtype.kind not in "biufUMm":
        raise InputError(f"{name} holds values of type {array.dtype}. Give real numbers.")
    return array


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    items = array.ravel().tolist()
    types = set(map(type, items))
    if items and all(issubclass(each, str) for each in types):
        return array.astype(str)
    if any(issubclass(each, str) for each in types) and all(isinstance(x, str) or _is_absent(x) for x in items):
        return np.array(["" if _is_absent(item) else item for item in items], str).reshape(array.shape)
    if items and all(issubclass(each, datetime.date | datetime.timedelta) for each in types):
        return np.array([_numpy_time(item) for item in items]).reshape(array.shape)
    if all(issubclass(each, int | np.integer) for each in types) and all(abs(item) < 2**63 for item in items):
        return array.astype(np.int64)
    numbers = np.full(array.shape, np.nan)
    for index, item in np.ndenumerate(array):
        if isinstance(item, Number | np.bool_) and not isinstance(item, complex):
            numbers[index] = item
        elif not _is_absent(item):
            raise EntryError(name, index, item, "Give only numbers, only labels, or only dates with none missing.")
    return numbers


def _is_absent(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and math.isnan(item))


def _numpy_time(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas keeps nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.timedelta):
        return np.timedelta64(item)
    if getattr(item, "tzinfo", None) is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(item)


def owned(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """A contiguous copy, or a view where the array is huge and needs no conversion."""
    if array.size > LARGEST_COPY and array.dtype == dtype and array.flags.c_contiguous:
        return array.view()
    return np.array(array, dtype=dtype, order="C")


def floats(array: NDArray[Any], name: str) -> Floats:
    """Numbers as float64; time spans become seconds."""
    if array.dtype.kind == "m":
        if np.datetime_data(array.dtype)[0] in ("Y", "M"):
            raise InputError(f"{name} is in months or years, which vary in length. Give days or seconds.")
        return np.ascontiguousarray(array / np.timedelta64(1, "s"))
    if array.dtype.kind in "UM" and array.size:
        remedy = "Give numbers." if array.dtype.kind == "U" else "For time stamps, use Arrivals.from_times."
        raise EntryError(name, (0,) * array.ndim, array.flat[0], remedy)
    return owned(array, np.float64)


def spans(values: Any, name: str) -> Floats:
    """Lengths of time: finite and not negative."""
    array = floats(as_array(values, name), name)
    remedy = f"{name.capitalize()} must be finite and not negative. Correct or remove it."
    require_each(array, lambda x: (x >= 0) & (x < np.inf), name, remedy)
    return array


def span(value: Any, name: str) -> float:
    """One length of time: finite and not negative."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        value = floats(as_array([value], name), name)[0]
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < math.inf:
        raise InputError(f"{name} is {value}. Give a length of time: a finite number that is not negative.")
    return float(value)


def whole_numbers(array: NDArray[Any], name: str, low: int, high: int, remedy: str) -> Integers:
    """Whole numbers from `low` to `high`, as int64."""
    if array.dtype.kind not in "iu":
        array = floats(array, name)
        require_each(array, lambda x: x == np.floor(x), name, remedy)
    require_each(array, lambda x: (x >= low) & (x <= high), name, remedy)
    return owned(array, np.int64)
