"""The columns of pandas, Polars and Arrow frames, and so of Parquet files."""

import re
from typing import Any

import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.extras import import_extra
from bimarkov.io.options import Options
from bimarkov.io.typed_table import Typed, check_entries
from bimarkov.io.variables import array_columns


def columns_of(source: Any, name: str) -> list[Typed]:
    """The columns of a frame, of a lone column, or of an array."""
    if hasattr(source, "iloc"):
        return _pandas(source)
    if hasattr(source, "get_level_values"):
        return _pandas(source.to_frame(index=False))
    if hasattr(source, "get_columns"):
        return list(map(_polars, source.get_columns()))
    if hasattr(source, "is_null") and hasattr(source, "name"):
        return [_polars(source)]
    if hasattr(source, "column_names"):
        return _arrow(source)
    if isinstance(source, np.ndarray):
        return array_columns(source, "", name)
    raise InputError(f"Cannot read {name}. Give the path of a file, a data frame or an array.")


def read_parquet(content: bytes, name: str, _: Options) -> list[Typed]:
    """Read by Arrow, since other readers drop the unit of a time span."""
    parquet, arrow = (import_extra(module, "parquet", name) for module in ("pyarrow.parquet", "pyarrow"))
    file = parquet.ParquetFile(arrow.BufferReader(content))
    check_entries(file.metadata.num_rows * file.metadata.num_columns, name)
    return _arrow(file.read())


def _pandas(frame: Any) -> list[Typed]:
    parts = list(frame.items()) if frame.ndim == 2 else [(frame.name, frame)]
    levels = (frame.index.get_level_values(level) for level in range(frame.index.nlevels))
    columns = []
    for label, part in parts + [(level.name or _index_name(level.dtype.kind), level) for level in levels]:
        if zoned := getattr(part.dtype, "tz", None) is not None:
            values = part.to_numpy(f"M8[{part.dtype.unit}]")
        elif (values := part.to_numpy()).dtype.kind == "O" or _loses_digits(part.dtype.kind in "iu", values):
            values = np.where(part.isna(), None, part.astype(object))
        columns.append(Typed("" if label is None else str(label), values, zoned))
    return [column for place, column in enumerate(columns) if place < len(parts) or column.name != "index"]


def _polars(column: Any) -> Typed:
    values = column.to_numpy()
    if values.ndim > 1 or _loses_digits(column.dtype.is_integer(), values):
        values = np.fromiter(column.to_list(), object)
    return Typed(column.name, values, getattr(column.dtype, "time_zone", None) is not None)


def _arrow(table: Any) -> list[Typed]:
    columns = []
    for label, column in zip(table.column_names, table.columns, strict=True):
        values = column.to_numpy()
        if hasattr(column.type, "index_type") or _loses_digits("int" in str(column.type), values):
            values = np.fromiter(column.to_pylist(), object)  # to_numpy gives a missing category another's value
        name = _index_name(values.dtype.kind) if re.fullmatch(r"__index_level_\d+__", label) else label
        columns.append(Typed(name, values, getattr(column.type, "tz", None) is not None))
    return columns


def _index_name(kind: str) -> str:
    """What to call an index that has no name."""
    return "time" if kind in "Mm" else "index"


def _loses_digits(were_integers: bool, values: Any) -> bool:
    """Whether integers with some missing have become floats that cannot hold them."""
    return were_integers and values.dtype.kind == "f" and bool((np.abs(values) >= 2**53).any())
