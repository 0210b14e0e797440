"""Build records from the chosen columns of a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import EntryError
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.io.cells import MISSING_LABELS
from bimarkov.io.choice import Choice
from bimarkov.io.database import literal
from bimarkov.io.options import PER_SECOND, option
from bimarkov.io.order import grid_positions, in_time_order
from bimarkov.io.stamps import Stamps, read_stamps
from bimarkov.io.table import Table
from bimarkov.words import counted


class Grid(NamedTuple):
    """Rows in order of time."""

    rows: Integers
    positions: Integers | None = None  # on an even grid, if the times leave holes in it
    step: float | None = None  # if the times are even


class RecordMaker:
    """Makes a record of the chosen kind from any rows of a table. Each column is parsed once."""

    def __init__(self, table: Table, choice: Choice) -> None:
        self.table, self.choice, self.options, self.column = table, choice, table.options, choice.columns[0]
        self.step: float | None = None  # between the samples of the last series

    def records(self) -> list[Any]:
        """A record for each group of rows, in order of first appearance."""
        table, group = self.table, self.choice.group
        rows = self._rows()
        groups = [rows]
        if group is not None:
            table.refuse(table.fetch(f"{table.cell(group)} = ''")[rows], group, "names no record. Fill it in.", rows)
            _, firsts, codes = np.unique(table.labels(group)[rows], return_index=True, return_inverse=True)
            order = np.argsort(firsts[codes], kind="stable")
            groups = np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1)
        if self.options.tail and len(groups) > 1:
            raise InputError(f"{table.name} has {len(groups)} records, but one tail was given. Leave it out.")
        build = {"times": self.times, "gaps": self.gaps, "dwells": self.dwells, "counts": self.counts}
        return [build.get(self.choice.kind, self.series)(rows) for rows in groups]

    def _rows(self) -> Integers:
        """The rows that hold an observation. Where the samples are all there is, an empty row is a missing one."""
        table, holes = self.table, self.options.holes
        rows = np.flatnonzero(~table.empty)
        if not len(rows):
            raise InputError(f"{table.name} has no data. Give one row per observation.")
        empty = int(rows[-1]) + 1 - len(rows)
        unused = [i for i, sort in enumerate(table.sorts) if sort != "missing" and i not in self.choice.columns]
        if self.choice.kind not in ("counts", "series") or unused or holes == "skip" or not empty:
            if empty:
                table.note(f"{counted(empty, 'empty row')} passed over")
            return rows
        if holes is None and len(table.names) == 1:
            remedy = f"Give {option('holes', 'missing')} or {option('holes', 'skip')}."
            table.refuse(table.empty, self.column, f"may be a missing sample, or only an empty line. {remedy}")
        table.note(f"{counted(empty, 'empty row')} taken as {holes or 'missing'}")
        return np.arange(rows[-1] + 1)

    def times(self, rows: Integers) -> Arrivals:
        """Arrivals from time stamps."""
        if len(rows) < 2 and not self.options.tail:
            raise self.table.fault(int(rows[0]), self.column, "is its record's only time stamp. A gap needs two.")
        rows = in_time_order(self.table, self.column, self._stamps, rows)
        return self._arrivals(self._stamps.gaps(rows), rows[1:], 0.0, rows)

    def gaps(self, rows: Integers) -> Arrivals:
        """Arrivals from gaps. A censored last gap is the tail."""
        gaps = self._spans(rows)
        if self._ends_censored(rows):
            self.table.refuse(
                ~np.isfinite(gaps[-1:]) | (gaps[-1:] < 0), self.column, "is not a length of time.", rows[-1:]
            )
            return self._arrivals(gaps[:-1], rows[:-1], gaps[-1], rows)
        return self._arrivals(gaps, rows, 0.0, rows)

    def _arrivals(self, gaps: Floats, events: Integers, tail: float, rows: Integers) -> Arrivals:
        size, options = self.choice.size, self.options
        sizes = None if size is None else self.table.numbers(size)[events]
        resolution = self._constant("resolution", rows) if options.resolution is None else options.resolution
        with self._placed(events, sizes=size):
            return Arrivals(gaps, sizes, tail if options.tail is None else options.tail, resolution)

    def dwells(self, rows: Integers) -> Dwells:
        """Dwells, with neighbours in one level merged."""
        with self._placed(rows, levels=self.choice.level):
            dwells = Dwells.merged(
                self._levels[rows], self._spans(rows), self._ends_censored(rows) or self.options.censored
            )
        if len(dwells) < len(rows):
            self.table.note("neighbours in one level merged")
        dead_time, critical_time = self._constant("dead_time", rows), self._constant("critical_time", rows)
        if dead_time is not None or critical_time is not None:
            dwells = Dwells(dwells.levels, dwells.durations, dwells.censored, dead_time, critical_time)
        return dwells if self.options.dead_time is None else dwells.impose_dead_time(self.options.dead_time)

    def counts(self, rows: Integers) -> Counts:
        """Counts, whose width is given, in a column, or the step of the table's times."""
        width = self._constant("width", rows) if self.options.width is None else self.options.width
        rows, positions, step = self._on_grid(rows)
        if width is None and step is None:
            raise InputError(
                f"{self.table.name} does not give the length of a counting interval. Give it as {option('width')}. "
                f"If each row is an event, give {option('kind', 'times')} "
                f"and perhaps {option('size', self.table.names[self.column])}."
            )
        with self._placed(rows):
            counts = Counts(self._samples[rows], step if width is None else width)
        return counts if positions is None else Counts(self._spread(counts.counts, positions), counts.width)

    def series(self, rows: Integers) -> NDArray[Any] | Series:
        """A plain array of samples, unless they keep their times."""
        if self.choice.timed:
            rows = in_time_order(self.table, self.choice.clock[0], self._stamps, rows)
            with self._placed(rows):
                return Series(self._samples[rows], np.append(0.0, np.cumsum(self._stamps.gaps(rows))))
        rows, positions, self.step = self._on_grid(rows)
        with self._placed(rows):
            values = np.array(Series(self._samples[rows]).values)
        return values if positions is None else self._spread(values, positions)

    def _on_grid(self, rows: Integers) -> Grid:
        table, clock = self.table, self.choice.clock
        if not clock or len(rows) < 2:
            return Grid(rows)
        rows = in_time_order(table, clock[0], self._stamps, rows)
        gaps = self._stamps.gaps(rows)
        keep = f"{option('time', table.names[clock[0]])} to use the times, " * (self.choice.kind == "series")
        remedy = f"{keep}or {option('holes', 'skip')} to ignore the times."
        table.refuse(
            gaps == 0, clock[0], f"repeats a time. Give {option('group')} for several records, {remedy}", rows[1:]
        )
        positions = grid_positions(gaps)
        if positions is None and keep:
            row = int(rows[1 + np.abs(gaps - np.median(gaps)).argmax()])
            steps = f"which run from {gaps.min():.4g} to {gaps.max():.4g}"
            raise table.fault(row, clock[0], f"ends one of the uneven steps, {steps}. Give {remedy}")
        if positions is None:
            table.note(f"times in {table.shown(clock[:1])} are uneven, and give only the order")
            return Grid(rows)
        step = float(f"{gaps.sum() / positions[-1]:.12g}")
        jumps = np.diff(positions) > 1
        if not jumps.any():
            return Grid(rows, step=step)
        # Absent counts are as often zeros as unknown, and frequent jumps may be weekends rather than lost samples.
        if self.options.holes is None and (self.choice.kind == "counts" or jumps.mean() > 0.1):
            remedy = f"Say what the absent rows are with {option('holes', 'missing')}, 'zero' or 'skip'."
            remedy += f" Or give {keep.removesuffix(', ')}." * bool(keep)
            table.refuse(jumps, clock[0], f"comes more than one step after the row before. {remedy}", rows[1:])
        table.note(f"absent times taken as {self.options.holes or 'missing'}")
        return Grid(rows, positions, step)

    def _spread(self, values: NDArray[Any], positions: Integers) -> NDArray[Any]:
        filling = "" if values.dtype.kind == "U" else 0.0 if self.options.holes == "zero" else np.nan
        spread = np.full((positions[-1] + 1, *values.shape[1:]), filling, values.dtype)
        spread[positions] = values
        return spread

    @cached_property
    def _stamps(self) -> Stamps:
        return read_stamps(self.table, self.choice.clock or self.choice.columns)

    @cached_property
    def _samples(self) -> NDArray[Any]:
        if self.choice.kind == "series" and not self.choice.vector and self.table.sorts[self.column] == "text":
            if self.options.holes == "zero":
                raise InputError(
                    f"{self.table.name} holds labels, which have no zero. Give {option('holes', 'missing')}."
                )
            return self._labels(self.column)
        values = np.column_stack([self.table.numbers(column) for column in self.choice.columns])
        if np.isnan(values).all():
            raise self.table.fault(0, self.column, "is missing, and so is every value below it. Give some samples.")
        if self.options.holes == "zero":
            values[self.table.empty] = 0
        return values if self.choice.vector else values[:, 0]

    @cached_property
    def _levels(self) -> NDArray[Any]:
        level = self.choice.level
        assert level is not None
        return self._labels(level) if self.table.sorts[level] == "text" else self.table.numbers(level)

    def _labels(self, column: int) -> NDArray[np.str_]:
        self.table.note_lookalikes(column)
        absent = self.table.fetch(f"{self.table.cell(column)} IN ({', '.join(map(literal, MISSING_LABELS))})")
        labels = np.where(absent, "", self.table.labels(column))
        cell = self.table.cell(column)
        if absent.any() and self.choice.kind == "series" and self.table.any(f"{cell} = 'NA'"):
            # Among codes such as EU and AS, it is as likely to be North America or Namibia.
            if self.options.holes != "missing" and self.table.any(f"{cell} <> 'NA' AND {cell} ~ '[A-Z]{{2}}'"):
                remedy = f"For a label, write 'NA. For a missing one, write NaN or give {option('holes', 'missing')}."
                self.table.refuse(self.table.fetch(f"{cell} = 'NA'"), column, f"may be a code or missing. {remedy}")
            self.table.note("NA taken as missing")
        return labels

    def _spans(self, rows: Integers) -> Floats:
        return self.table.numbers(self.column)[rows] / PER_SECOND[self.options.unit or "s"]

    def _constant(self, role: str, rows: Integers) -> float | None:
        """The value that a column such as "width" has throughout a record."""
        column = self.table.with_role(role)
        if column is None or np.isnan(values := self.table.numbers(column)[rows]).all():
            return None
        complaint = f"is not the record's {role}, which must be one length of time. Correct it, or give {option(role)}."
        self.table.refuse((values != values[0]) | (values < 0) | np.isinf(values), column, complaint, rows)
        return float(values[0]) / PER_SECOND[self.options.unit or "s"]

    def _ends_censored(self, rows: Integers) -> bool:
        if self._censored is None:
            return False
        column, flags = self._censored
        self.table.refuse(flags[rows[:-1]], column, "censors a row that is not the last. End the record there.", rows)
        return bool(flags[rows[-1]])

    @cached_property
    def _censored(self) -> tuple[int, Flags] | None:
        if (column := self.table.with_role("censored")) is None:
            return None
        text = np.char.lower(self.table.labels(column))
        flags = np.isin(text, ["1", "1.0", "true", "yes"])
        self.table.refuse(~flags & ~np.isin(text, ["", "0", "0.0", "false", "no"]), column, "is neither 1 nor 0.")
        return column, flags

    @contextmanager
    def _placed(self, rows: Integers, **columns: int | None) -> Iterator[None]:
        """Reword a complaint about an array's entry as one about the file's cell."""
        try:
            yield
        except EntryError as error:
            column = columns.get(error.name)
            if column is None:
                column = self.choice.columns[error.index[1] if len(error.index) > 1 else 0]
            raise self.table.fault(int(rows[error.index[0]]), column, f"cannot be used. {error.remedy}") from None
