"""From lines of text to observations. A line that cannot be used is reported, and the stream goes on."""

import csv
import io
import math
import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from bimarkov.arrays import Integers
from bimarkov.cli.stream.top import ENOUGH, Top
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.dwells import Dwells
from bimarkov.errors import InputError
from bimarkov.io.cells import MISSING, MISSING_LABELS, SUMMARY_ROW, THOUSANDS, sort_of
from bimarkov.io.delimiters import ONE_COLUMN, split, unbroken
from bimarkov.io.layout import COMMENT
from bimarkov.words import counted

GROUPING = re.compile(rf"[-+−]?{THOUSANDS}")
EPOCH = datetime.fromtimestamp(0, UTC)


class Parsed(NamedTuple):
    """Observations: each one's line number, and a list of entries or an array for each of its fields."""

    lines: Integers
    fields: list[Any]

    def record(self, kind: str, begin: int, end: int) -> Any:
        """Some of them, as a stream takes them."""
        fields = [each[begin:end] for each in self.fields]
        if kind == "series":
            return fields[0] if len(fields) == 1 else np.column_stack(fields)
        return Dwells(*fields) if kind == "dwells" else Arrivals(*fields)


@dataclass
class LineReader:
    """Knows what the lines hold. The first lines settle that, and all of it goes into a checkpoint."""

    kind: str = "series"  # if empty, a header may say whether events come as times or gaps
    names: list[str] = field(default_factory=list)  # of the columns that the user chose
    labels: bool | None = None  # whether the first of the columns is text, if that is known
    sizes: bool = False  # whether events have batch sizes
    decimal: str | None = None
    separator: str = ONE_COLUMN
    columns: list[int] = field(default_factory=list)
    day: int | None = None  # the column of the day, if it is apart from the time of day
    width: int = 0  # cells in a line, once that is settled
    per_second: int = 1
    blanks: int = 0  # empty lines are missing samples only if more lines follow
    last_stamp: str | None = None

    def resumed(self, saved: Any, line_count: int) -> Self:
        """The reader in a checkpoint, which had taken so many lines. A damaged one raises ValueError."""
        reader = msgspec.convert(saved, type(self))
        fits = all(0 <= at < reader.width for at in (*reader.columns, reader.day or 0)) and len(reader.separator) == 1
        if not (0 <= reader.blanks <= line_count and reader.per_second > 0 and (fits or not reader.width)):
            raise ValueError("its columns do not fit its lines")
        _stamp(reader.last_stamp or "0", 1)
        return reader

    def settle(self, lines: list[str], name: str, is_label: Callable[[str], bool]) -> int:
        """Choose the columns from the first lines, and return how many of those come before the rows."""
        is_wide = self.sizes or self.kind == "dwells" or len(self.names) > 1
        top = Top(lines, name, self.decimal, is_label, is_wide)
        table, given = top.table, [top.position(each) for each in self.names]
        roles = ["times" if table.sorts[at] == "date" else top.roles[at] for at in given or range(len(top.roles))]
        self.kind = self.kind or next((kind for kind in ("gaps", "times") if kind in roles), "")
        if not self.kind:
            raise InputError("The lines may hold time stamps or gaps. Give --kind times or --kind gaps.")
        self.columns = given or top.columns(self.kind, self.labels, self.sizes)
        if self.kind == "times" and [table.sorts[at] for at in self.columns[:2]] == ["date", "date"]:
            self.day = self.columns.pop(0)
        counts = (2,) if self.kind == "dwells" else (1, 1 + self.sizes)
        if self.kind != "series" and len(self.columns) not in counts:
            wanted = "levels and durations" if self.kind == "dwells" else self.kind + " and sizes" * self.sizes
            raise InputError(f"--column names {counted(len(self.columns), 'column')}. Name just those of the {wanted}.")
        self.separator, self.width, self.decimal = table.delimiter, len(table.names), top.decimal(self.columns)
        self.per_second = top.per_second(self.columns[0])
        if self.labels is None and table.sorts[self.columns[0]] != "missing":
            self.labels = table.sorts[self.columns[0]] == "text"
        self._check(lines[table.start :], table.start, name)
        return table.start

    def _check(self, lines: list[str], before: int, name: str) -> None:
        """Refuse a text whose lines would nearly all be skipped."""
        faults: dict[int, str] = {}
        copy(self).parse("".join(f"{line}\n" for line in lines), before, faults.__setitem__)
        count = sum(bool(line.strip()) for line in lines)
        if len(faults) > 1 and len(faults) >= count - count // ENOUGH:
            raise InputError(
                f"{name}, line {min(faults)}: {faults[min(faults)]}, and the lines after it are no better. Correct "
                "them, or choose others with --column."
            )

    def parse(self, text: str, before: int, skip: Callable[[int, str], None]) -> Parsed:
        """The observations in the lines that follow line `before`. In a series, a skipped line is a missing sample."""
        text, before = "\n" * self.blanks + text, before - self.blanks
        end = len(text.rstrip(" \t\r\n" + self.separator))
        end = end and text.index("\n", end) + 1
        text, self.blanks = text[:end], text.count("\n", end)
        if text and (quick := self._all_numbers(text)) is not None:
            return Parsed(before + 1 + np.arange(len(quick)), list(quick.T))
        numbers, rows = [], []
        for number, line in enumerate(text.split("\n")[:-1], before + 1):
            is_empty = not line.strip(" \t\r" + self.separator * (self.kind != "series"))
            if ("#" in line and re.match(COMMENT, line)) or (is_empty and (self.kind != "series" or self.width > 1)):
                continue
            if self.width > 1 and SUMMARY_ROW.match(line):
                skip(number, f"{line.strip()[:60]!r} is a summary row")
                continue
            try:
                row = self._row(line.strip("\r"))
            except InputError:  # not the line's fault
                raise
            except (ValueError, csv.Error) as error:
                skip(number, f"{line.strip()[:60]!r} {error}")
                row = ["" if self.labels else math.nan] * len(self.columns) if self.kind == "series" else None
            if row is not None:
                numbers.append(number)
                rows.append(row)
        return Parsed(np.array(numbers, np.int64), [list(each) for each in zip(*rows, strict=True)])

    def _all_numbers(self, text: str) -> Any:
        """The chosen columns, if every line has plain numbers there."""
        count, separator = text.count("\n"), None if self.separator == " " else self.separator
        if self.labels is not False or self.kind == "times" or "#" in text or '"' in text:
            return None
        if separator and text.count(separator) != count * (self.width - 1):
            return None
        if SUMMARY_ROW.match(text, text.rfind("\n", 0, -1) + 1):
            return None
        if self.decimal == ",":
            text = text.replace(".", "!").replace(",", ".")
        try:
            columns = self.columns if separator else None
            table = np.loadtxt(io.StringIO(text), comments=None, delimiter=separator, usecols=columns, ndmin=2)
        except ValueError:
            return None
        if table.shape != (count, len(self.columns) if separator else self.width):
            return None
        table = table if separator else table[:, self.columns]
        if not (~np.isinf(table) if self.kind == "series" else np.isfinite(table)).all():
            return None
        if self.kind != "series" and table[:, int(self.kind == "dwells")].min() < 0:
            return None
        if not self.decimal and np.any(table % 1 > 0):
            self.decimal = "."
        return table

    def _row(self, line: str) -> list[Any] | None:
        is_plain = '"' not in line and self.separator != " "
        cells = [cell.strip() for cell in line.split(self.separator)] if is_plain else split(line, self.separator)
        cells = cells or [""]
        if len(cells) < self.width or any(cells[self.width :]):
            raise ValueError(f"has {counted(len(cells), 'field')}, not {self.width}")
        first, *others = (cells[at] for at in self.columns)
        if self.labels is None and first.lower() not in MISSING:
            self.labels = sort_of(first) == "text"
        rest = [self._number(cell) for cell in others]
        if self.kind == "times":
            gap = self._gap(self._plain(first) if self.day is None else f"{cells[self.day]} {first}")
            return None if gap is None else [gap, *rest]
        row: list[Any] = [("" if first in MISSING_LABELS else first) if self.labels else self._number(first), *rest]
        if self.kind != "series" and row[self.kind == "dwells"] < 0:
            raise ValueError("has a negative time")
        return row

    def _plain(self, cell: str) -> str:
        """A number as Python writes it. If the first lines had no decimal mark, the first one to come decides."""
        if not self.decimal and sort_of(cell) == "number":
            self.decimal = "." if "." in cell else "," if "," in cell else None
        if self.decimal != "," and cell.isascii() and not any(mark in cell for mark in ", '"):
            return cell
        if sort_of(unbroken(cell)) != "number":
            return cell
        whole, mark, fraction = cell.replace("−", "-").partition(self.decimal or ".")
        if GROUPING.fullmatch(unbroken(whole)):
            whole = re.sub(r"[^-\d]", "", whole)
        return cell.replace(".", "!") if "." in whole else whole + "." * len(mark) + fraction

    def _number(self, cell: str) -> float:
        if self.kind == "series" and cell.lower() in MISSING:
            return math.nan
        try:
            number = float(self._plain(cell))
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or "_" in cell:
            raise ValueError("is not a finite number" if self.width == 1 else f"has {cell[:20]!r} for a number")
        return number

    def _gap(self, cell: str) -> float | None:
        """The time since the last stamp. Decimals subtract exactly, where floats would round epoch stamps."""
        stamp = _stamp(cell, self.per_second)
        gap = None if self.last_stamp is None else float(stamp - Decimal(self.last_stamp))
        if gap is not None and gap < 0:
            raise ValueError("is earlier than the stamp before it")
        self.last_stamp = str(stamp)
        return gap


def _stamp(cell: str, per_second: int) -> Decimal:
    """A number, or an ISO date in seconds."""
    try:
        if (number := Decimal(cell)).is_finite() and number.adjusted() < 300:
            return number / per_second
    except InvalidOperation:
        pass
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise ValueError("is neither a number nor a date such as 2024-03-31T14:05:09.25") from None
    since = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC) - EPOCH
    fraction = re.search(r":\d\d[.,](\d+)", cell)
    return int(since.total_seconds()) + Decimal(f"0.{fraction[1] if fraction else 0}")
