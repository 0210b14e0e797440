"""Tell one record from several."""

import os
from typing import Any, TypeAlias

import numpy as np

from bimarkov.arrays import Integers
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.errors import InputError

Record: TypeAlias = Arrivals | Dwells | Counts | Series


def as_records(data: Any) -> tuple[list[Record], bool]:
    """The independent records in `data`, all of one kind, and whether they came as a list of records.

    An array, a pandas or Polars Series or DataFrame, or a list of scalars is one series.
    A list or tuple of data objects, arrays or lists is several records.
    """
    if isinstance(data, str | os.PathLike):
        raise InputError(f"The data is the text {str(data)[:80]!r}. To use a file, pass bimarkov.read(path).")
    if isinstance(data, list | tuple) and not data:
        raise InputError("The data is an empty list. Give at least one record or sample.")
    if not isinstance(data, list | tuple) or not _is_record(data[0]):
        return [_record(data)], False
    if all(type(item) is np.ndarray for item in data) and (alike := Series.several(data)):
        return list(alike), True
    records: list[Record] = []
    for number, item in enumerate(data):
        try:
            records.append(_record(item))
        except InputError as error:
            raise InputError(f"Record {number}: {error}") from None
        if type(records[-1]) is not type(records[0]):
            raise InputError(
                f"Record {number} is {records[-1]}, but record 0 is {records[0]}. Give records of one kind."
            )
    return records, True


def _is_record(item: Any) -> bool:
    return isinstance(item, Record | list | tuple | range) or bool(getattr(item, "shape", ()))


def _record(item: Any) -> Record:
    return item if isinstance(item, Record) else Series(item)


def of_record(number: int, count: int) -> str:
    """The words that follow a place in a message, where there are several records."""
    return f" of record {number}" * (count > 1)


def place_among(noun: str, index: int, edges: Integers) -> str:
    """What a message calls an observation, from its index in records that meet at `edges`."""
    record = int(np.searchsorted(edges, index, side="right")) - 1
    return f"{noun.capitalize()} {index - edges[record]}{of_record(record, len(edges) - 1)}"
