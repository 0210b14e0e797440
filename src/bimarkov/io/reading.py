"""Read data from a table in a file or a data frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bimarkov.data.series import missing
from bimarkov.errors import InputError
from bimarkov.io.axon import Sweeps
from bimarkov.io.choice import Choice, choose
from bimarkov.io.opening import open_source
from bimarkov.io.options import KINDS, Column, Kind, Options
from bimarkov.io.recordings import Intervals
from bimarkov.io.records import RecordMaker
from bimarkov.io.table import Table
from bimarkov.words import counted, listed

NOUNS = {"times": "gap", "gaps": "gap", "dwells": "dwell", "counts": "count", "series": "sample"}


@dataclass(frozen=True)
class Reading:
    """The data in a file, and how it was read.

    Attributes:
        data: What `read` returns.
        kind: The kind that it was read as.
        description: One line on how it was read.
        role: What the name of its column says that it holds, such as "levels" or "counts", or None.
        dt: The time between a series' samples, if the file gives it.
        unit: The unit of time that the file states for a series' samples, such as "ms" for delays, or None.
    """

    data: Any
    kind: Kind
    description: str
    role: str | None
    dt: float | None = None
    unit: str | None = None


def one_line(*parts: str) -> str:
    """The description of a reading: what was read, and then the notes on it."""
    return "; ".join(parts) + "."


def read(
    path: Any,
    kind: Kind | None = None,
    column: Column | Sequence[Column] | None = None,
    **options: Any,
) -> Any:
    """Read a text table, or a Parquet, .npy, .npz, .mat, .xlsx, .scn, .dwt or .abf file; any may be gzipped.

    A packet capture, the output of ping and an rtl_power log are read as tables.

    Returns `Arrivals` for times and gaps, `Dwells`, `Counts`, or an array for a series (a `Series` with `time`); and a
    list of those if a column groups the rows, or a recording has segments.
    Whatever the file leaves ambiguous is an error that names the option to settle it.

    Args:
        path: The file; "-" for standard input; or a pandas or Polars frame or column, or an array.
        kind: "times", "gaps", "dwells", "counts" or "series".
        column: The column of values, by name or by number from 0; several make a vector series.
        **options: Any other attribute of `bimarkov.io.Options`, such as `group`, `width` or `unit`.
    """
    return read_table(path, kind, column, **options).data


def read_table(
    path: Any,
    kind: Kind | None = None,
    column: Column | Sequence[Column] | None = None,
    *,
    among: Sequence[Kind] = KINDS,
    timed: bool = False,
    **options: Any,
) -> Reading:
    """Like `read`, but say how the file was read.

    `among` lists the kinds of data that the caller can use, and `timed` says that it needs the times of a series.
    """
    settings = Options(kind, column, **options)
    kinds = settings.kinds(among)
    with open_source(path, settings) as table:
        return reading_of(table, settings, kinds, timed)


def reading_of(
    table: Table | Intervals | Sweeps,
    options: Options,
    kinds: list[Kind],
    timed: bool = False,
    in_seconds: bool = False,
) -> Reading:
    """The data in a source that is open. `in_seconds` converts times from any unit that the file states."""
    if not isinstance(table, Table):
        return _recording(table, options, kinds)
    choice = choose(table, kinds, timed)
    if in_seconds and options.unit is None:
        _adopt_unit(table, choice.clock if choice.kind in ("counts", "series") else choice.columns)
    maker = RecordMaker(table, choice)
    records = maker.records()
    data = records[0] if choice.group is None else records
    role, unit = table.roles[choice.columns[0]], table.units[choice.columns[0]] if choice.kind == "series" else None
    return Reading(data, choice.kind, _describe(table, choice, records), role, maker.step, unit)


def _adopt_unit(table: Table, times: list[int]) -> None:
    if times and table.sorts[times[0]] == "number" and (unit := table.units[times[0]]) not in (None, "s"):
        table.options = replace(table.options, unit=unit)
        table.note(f"times in {unit}, read as seconds")


def _recording(source: Intervals | Sweeps, options: Options, kinds: Sequence[Kind]) -> Reading:
    kind: Kind = "series" if isinstance(source, Sweeps) else "dwells"
    if kind not in kinds:
        raise InputError(f"{source.name} holds {kind}, not {listed(kinds)}. Choose a model and options for those.")
    records: Sequence[Any]
    if isinstance(source, Sweeps):
        records, notes, dt = source.samples, [source.description], source.dt
    else:
        records, notes, dt = source.records(options.dead_time), source.notes, None
    parts = [f"Read {counted(sum(map(len, records)), NOUNS[kind])} from {source.name}"]
    parts += [f"{len(records):,} segments"] * (len(records) > 1)
    return Reading(records if len(records) > 1 else records[0], kind, one_line(*parts, *notes), role=None, dt=dt)


def _describe(table: Table, choice: Choice, records: list[Any]) -> str:
    parts = [f"Read {counted(sum(map(len, records)), NOUNS[choice.kind])} from {table.name}"]
    if choice.kind == "times" or table.names != ["0"]:
        columns = f"{'columns' if len(choice.columns) > 1 else 'column'} {table.shown(choice.columns, 'and')}"
        parts.append(f"time stamps in {columns}" if choice.kind == "times" else columns)
    time = choice.clock[0] if choice.timed else None
    for what, column in (("batch sizes", choice.size), ("levels", choice.level), ("times", time)):
        if column is not None:
            parts.append(f"{what} in {table.shown([column])}")
    if choice.group is not None:
        parts.append(f"{counted(len(records), 'record')} by {table.shown([choice.group])}")
    if choice.kind == "counts":
        parts.append(f"width {records[0].width:g}")
    if choice.kind in ("counts", "series"):
        samples = [
            each.counts if choice.kind == "counts" else each.values if choice.timed else each for each in records
        ]
        if absent := sum(missing(each).sum() for each in samples):
            parts.append(f"{absent:,} missing")
    if choice.kind in ("times", "gaps") and (ties := sum(np.count_nonzero(record.gaps == 0) for record in records)):
        parts.append(f"{ties:,} tied")
    return one_line(*parts, *table.notes)
