"""Write tables as CSV."""

import csv
import gzip
import io
import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record, as_records
from bimarkov.errors import InputError
from bimarkov.io.atomic import replacing
from bimarkov.io.cells import IRREGULAR_TIME, MONTH, TOTAL, sort_of
from bimarkov.io.database import database, literal
from bimarkov.io.recordings import write_dwt

MISTAKEN = rf"true|false|{MONTH}[-/ ]?\d.*"
MISTAKEN_IN_A_ROW = rf"{MISTAKEN}|(?:{TOTAL})\b.*"
OTHER_FORMATS = (".parquet", ".npy", ".npz", ".mat", ".xlsx", ".xls")
# What a record holds in a column that only other records need.
DEFAULTS = {"batch_size": 1, "censored": 0, "resolution": np.nan, "dead_time": np.nan, "critical_time": np.nan}


def write(data: Any, path: str | os.PathLike[str]) -> None:
    """Write one record or a list of them as CSV that `read` gives back with no options. "-" is standard output.

    A name that ends in .dwt gets QuB's format instead.
    """
    if os.fspath(path).lower().endswith(".dwt"):
        write_dwt(data, path)
        return
    records, several = as_records(data)
    tables = [_columns(record) for record in records]
    lengths = [len(next(iter(table.values()))) for table in tables]
    columns = {}
    if several:
        numbers = np.repeat(np.arange(len(records)), lengths)
        # A column that runs 0, 1, 2, ... would be read as row numbers.
        columns["record"] = numbers if max(lengths) > 1 else np.char.add("r", numbers.astype(str))
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [
            np.broadcast_to(table.get(name, DEFAULTS.get(name, "")), n)
            for table, n in zip(tables, lengths, strict=True)
        ]
        if len({part.dtype.kind == "U" for part in parts}) > 1:
            raise InputError(
                "The records differ in their channels, or mix labels and numbers. Write them to separate files."
            )
        columns[name] = np.concatenate(parts)
    write_columns(columns, path)


def _columns(record: Record) -> dict[str, Any]:
    columns: dict[str, Any]
    if isinstance(record, Arrivals):
        columns = {"gap": np.append(record.gaps, record.tail) if record.tail else record.gaps}
        if record.sizes is not None:
            columns["batch_size"] = np.append(record.sizes, 0) if record.tail else record.sizes
        if record.resolution is not None:
            columns["resolution"] = record.resolution
        return columns | _censoring(len(record) + 1, record.tail > 0)
    if isinstance(record, Dwells):
        columns = {"level": record.levels, "duration": record.durations}
        columns |= {"dead_time": record.dead_time} if record.declares_dead_time else {}
        columns |= {"critical_time": record.critical_time} if record.critical_time else {}
        return columns | _censoring(len(record), record.censored)
    if isinstance(record, Counts):
        counts = record.counts
        return {"count": counts if np.isnan(counts).any() else counts.astype(np.int64), "width": record.width}
    if record.values.ndim == 1:
        return time_column(record) | {"value": record.values}
    return time_column(record) | {f"value_{i}": channel for i, channel in enumerate(record.values.T)}


def time_column(series: Any) -> dict[str, Any]:
    """The times of a series from its first sample, if it has any, under the name by which `read` knows them."""
    return {} if getattr(series, "gaps", None) is None else {IRREGULAR_TIME: np.cumsum(series.gaps)}


def _censoring(rows: int, censored: bool) -> dict[str, Any]:
    return {"censored": (np.arange(rows) == rows - 1).astype(np.int8)} if censored else {}


def write_columns(columns: Mapping[str, ArrayLike], path: str | os.PathLike[str]) -> None:
    """Write named columns of numbers or text as CSV: gzipped if `path` ends in .gz, and to standard output for "-".

    Floats are written with the fewest digits that give them back exactly.
    """
    require_csv_name(path)
    arrays = [np.ascontiguousarray(column) for column in columns.values()]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        raise InputError(
            f"The columns have shapes {[array.shape for array in arrays]}. Give 1-D columns of one length."
        )
    with database() as (connection, scratch):
        numbers: dict[str, NDArray[Any]] = {}
        labels: dict[str, list[str]] = {}
        for i, array in enumerate(arrays):
            numbers[f"c{i}"] = array
            if array.dtype.kind in "UOT":
                distinct, numbers[f"c{i}"] = np.unique(array.astype(str), return_inverse=True)
                labels[f"c{i}"] = [
                    _as_text(label, MISTAKEN_IN_A_ROW) if label else "NaN" for label in distinct.tolist()
                ]
        connection.register("numbers", numbers)
        cells = ", ".join(f"(${name}::VARCHAR[])[{name} + 1]" if name in labels else name for name in numbers)
        copy = f"COPY (SELECT {cells} FROM numbers) TO {literal(str(scratch))} (HEADER false, NULLSTR 'NaN')"
        connection.execute(copy, labels)
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(_as_text, columns))
        _deliver(header.getvalue(), scratch, os.fspath(path))


def require_csv_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name that promises another format, since other programs would fail to open the file."""
    if (suffix := Path(path).suffix.lower()) in OTHER_FORMATS:
        raise InputError(f"{path} would hold CSV, not {suffix}. Give a name that ends in .csv or .csv.gz.")


def _as_text(label: str, mistaken: str = MISTAKEN) -> str:
    """Put an apostrophe before text that a spreadsheet or `read` would take for a formula, number or date."""
    plain = label[:1].isalpha() and label == label.strip() and sort_of(label) == "text"
    plain = plain and unicodedata.is_normalized("NFC", label)
    return label if plain and not re.fullmatch(mistaken, label, re.IGNORECASE) else "'" + label


def _deliver(header: str, rows: Path, path: str) -> None:
    if path == "-":
        with rows.open(encoding="utf-8", newline="") as text:
            sys.stdout.write(header)
            shutil.copyfileobj(text, sys.stdout)
        return
    with replacing(path) as draft, rows.open("rb") as source:
        zipped = path.lower().endswith(".gz")
        with gzip.GzipFile(draft, "wb", compresslevel=1, mtime=0) if zipped else draft.open("wb") as sink:
            sink.write(header.encode())
            shutil.copyfileobj(source, sink)
