"""A table of columns that already have types, from a binary file or a data frame."""

import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.checks import as_array, floats
from bimarkov.errors import InputError
from bimarkov.io.cells import Sort
from bimarkov.io.layout import check_width
from bimarkov.io.options import PER_SECOND, Options
from bimarkov.io.table import Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ENTRIES = 2**28


class Typed(NamedTuple):
    """A named 1-D array. If it holds dates, `in_utc` says whether they had a zone."""

    name: str
    values: NDArray[Any]
    in_utc: bool = False


def check_entries(count: int, name: str) -> None:
    """Refuse a file that declares more entries than the limit on content allows, before they are unpacked."""
    if count > MOST_ENTRIES:
        raise InputError(f"{name} holds more than 2 GiB of numbers. Split it, or pass the data as arrays in Python.")


class TypedTable(Table):
    """Cells are spelled as text only on demand, so the rules for text apply and plain numbers are never parsed."""

    def __init__(self, columns: list[Typed], name: str, options: Options, connection: "DuckDBPyConnection") -> None:
        if not columns or not len(columns[0].values):
            raise InputError(f"{name} has no data. Give one row per observation.")
        check_width(len(columns), name)
        columns = [_with_spans(column, name) for column in columns]
        self._arrays = [_standard(column, name, options) for column in columns]
        self._in_utc = [column.in_utc for column in columns]
        names = [column.name.strip() or str(i) for i, column in enumerate(columns)]
        super().__init__(name, names, list(map(_sort, self._arrays)), options, connection)
        self.empty, self.decimal = np.zeros(len(columns[0].values), bool), options.decimal
        for i in (i for i, column in enumerate(columns) if column.values.dtype.kind == "m"):
            self.units[i] = options.unit or "s"  # whatever its name says
        self._plain = {i for i, sort in enumerate(self.sorts) if sort == "number"}
        connection.register("typed", {f"c{i}": array for i, array in enumerate(self._arrays)})
        cells = (f"c{i}::VARCHAR || '{'Z' * column.in_utc}' AS c{i}" for i, column in enumerate(columns))
        connection.execute(f"CREATE VIEW cells AS SELECT {', '.join(cells)} FROM typed")
        self.sort_the_rest()

    def numbers(self, column: int) -> Floats:
        if self._arrays[column].dtype.kind in "iuf":
            return self._arrays[column].astype(np.float64, copy=False)
        return super().numbers(column)

    def instants(self, column: int) -> tuple[NDArray[np.datetime64], bool] | None:
        return (self._arrays[column], self._in_utc[column]) if self._arrays[column].dtype.kind == "M" else None

    def locate(self, row: int, column: int) -> tuple[str, str]:
        value = self._arrays[column][row]
        return f"index {row}", "" if value is None else str(value)


def _with_spans(column: Typed, name: str) -> Typed:
    """Time spans that are objects as NumPy's, since as text they would pass for times of day."""
    if column.values.dtype.kind == "O" and any(isinstance(item, datetime.timedelta) for item in column.values):
        return column._replace(values=as_array(column.values, column.name or name))
    return column


def _standard(column: Typed, name: str, options: Options) -> NDArray[Any]:
    """The values as float64, 64-bit integers, dates in microseconds or nanoseconds, or strings and None."""
    values, kind = column.values, column.values.dtype.kind
    if kind == "m":  # a time span knows its own unit, so undo the conversion that the option will make
        return floats(values, column.name or name) * PER_SECOND[options.unit or "s"]
    if kind in "OSUT":
        return np.array([_text(item) for item in values.tolist()], object)
    dates = "M8[ns]" if kind == "M" and np.datetime_data(values.dtype)[0] == "ns" else "M8[us]"
    types = {"b": "i8", "i": "i8", "u": "u8", "f": "f8", "M": dates}
    if kind not in types:
        raise InputError(f"{name} holds values of type {values.dtype}. Give real numbers, dates or text.")
    return np.ascontiguousarray(values, types[kind])


def _text(item: Any) -> str | None:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return None if item is None else str(int(item) if isinstance(item, bool | np.bool_) else item)


def _sort(values: NDArray[Any]) -> Sort:
    """Text, and columns without any value, are left as "missing" for the rules that sort text."""
    if values.dtype.kind == "O" or np.isnan(values).all():
        return "missing"
    return "date" if values.dtype.kind == "M" else "number"
