"""From lines of text to observations. A line that cannot be used is reported, and never stops the stream."""

import csv
import io
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Integers
from bimarkov.data import Arrivals, Dwells
from bimarkov.errors import InputError
from bimarkov.io.cells import MISSING, role_of, sort_of, squeezed

ROLES = {
    "series": ["values"],
    "gaps": ["gaps", "sizes"],
    "times": ["times", "sizes"],
    "dwells": ["levels", "durations"],
}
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


class Layout:
    """What the lines hold. It is settled by the first line, and all of it goes into a checkpoint."""

    def __init__(self, kind: str | None, names: list[str], labels: bool | None, sizes: bool) -> None:
        """With no `kind`, a header may say whether events come as times or gaps. `labels` may be left open too."""
        self.kind, self.names, self.labels, self.sizes = kind or "", names, labels, sizes
        self.separator: str | None = None
        self.columns: list[int] = []
        self.width = 0
        self.last_stamp: str | None = None

    def _cells(self, line: str) -> list[str]:
        if self.separator is None:
            return line.split() or [""]
        cells = next(csv.reader([line], delimiter=self.separator)) if '"' in line else line.split(self.separator)
        return [cell.strip() for cell in cells]

    def _settle(self, line: str, is_value: Callable[[str], bool]) -> bool:
        """Choose the columns from the first line, and say whether it is a header."""
        if "\r" in line:
            raise InputError("The lines end in a bare carriage return. End each with a line feed.")
        self.separator = next((mark for mark in "\t;," if mark in line), "," if sort_of(line) == "date" else None)
        cells = self._cells(line)
        roles = [role_of(cell) if sort_of(cell) == "text" else None for cell in cells]
        is_named = any(not name.isdecimal() for name in self.names)
        is_header = is_named or all(sort_of(cell) in ("text", "missing") for cell in cells)
        is_header &= any(sort_of(cell) == "text" and (is_named or not is_value(cell)) for cell in cells)
        if not self.kind:
            self.kind = next((kind for kind in ("gaps", "times") if is_header and kind in roles), "")
        if not self.kind:
            raise InputError("The lines may hold time stamps or gaps. Give --kind times or --kind gaps.")
        wanted = ROLES[self.kind][: 2 if self.sizes or self.kind == "dwells" else 1]
        if self.names:
            self.columns = [self._position(name, cells) for name in self.names]
        elif is_header and all(role in roles for role in wanted):
            self.columns = [roles.index(role) for role in wanted]
        else:
            self.columns = [
                at for at, role in enumerate(roles) if self.kind != "series" or role not in ("times", "index")
            ]
        if is_header and not self.names:  # a separator may end every line
            self.columns = [at for at in self.columns if cells[at]]
        if not self.columns or (
            self.kind != "series" and len(self.columns) not in (len(wanted), 1 + (self.kind == "dwells"))
        ):
            raise InputError(
                f"The first line is {line[:60]!r}, but a line must give {' and '.join(wanted)}. Use --column."
            )
        self.width = len(cells)
        return is_header

    def _position(self, name: str, cells: list[str]) -> int:
        known = [squeezed(cell) for cell in cells]
        if name.isdecimal() and int(name) < len(cells):
            return int(name)
        if squeezed(name) not in known:
            raise InputError(f"There is no column {name!r} among {cells[:12]}. Give its name, or its number from 0.")
        return known.index(squeezed(name))

    def parse(
        self, block: bytes, before: int, is_value: Callable[[str], bool], skip: Callable[[int, str], None]
    ) -> Parsed:
        """The observations in the lines that follow line `before`. In a series, a skipped line is a missing sample."""
        text = block.decode(errors="replace")
        while text and not self.width:
            line, _, rest = text.partition("\n")
            if line.strip() and not line.startswith(("#", "sep=")) and not self._settle(line.strip("\r"), is_value):
                break
            text, before = rest, before + 1
        if text and (quick := self._all_numbers(text)) is not None:
            return Parsed(before + 1 + np.arange(len(quick)), list(quick.T[self.columns]))
        numbers, rows = [], []
        for number, line in enumerate(text.split("\n")[:-1], before + 1):
            if line.startswith("#") or (self.kind != "series" and not line.strip()):
                continue
            try:
                row = self._row(line.strip("\r"))
            except InputError:  # not the line's fault
                raise
            except (ValueError, csv.Error) as error:
                skip(number, f"{line.strip()[:60]!r} {error}")
                row = [math.nan] * len(self.columns) if self.kind == "series" else None
            if row is not None:
                numbers.append(number)
                rows.append(row)
        return Parsed(np.array(numbers, np.int64), [list(field) for field in zip(*rows, strict=True)])

    def _all_numbers(self, text: str) -> Any:
        """The table, if every line is plain numbers."""
        if self.labels is not False or self.kind == "times" or text.isspace():
            return None
        try:
            table = np.loadtxt(io.StringIO(text), comments=None, delimiter=self.separator, ndmin=2)
        except ValueError:
            return None
        used = table[:, self.columns] if table.shape == (text.count("\n"), self.width) else np.array(np.inf)
        is_sound = ~np.isinf(used) if self.kind == "series" else np.isfinite(used)
        return table if is_sound.all() else None

    def _row(self, line: str) -> list[Any] | None:
        cells = self._cells(line) if line.strip() else [""] * self.width
        if len(cells) != self.width:
            raise ValueError(f"has {len(cells)} fields, not {self.width}")
        first, *others = (cells[at] for at in self.columns)
        if self.labels is None and first.lower() not in MISSING:
            self.labels = sort_of(first) == "text"
        rest = [self._number(cell) for cell in others]
        if self.kind == "times":
            gap = self._gap(first)
            return None if gap is None else [gap, *rest]
        return [first if self.labels and first.lower() not in MISSING else self._number(first), *rest]

    def _number(self, cell: str) -> float:
        if self.kind == "series" and cell.lower() in MISSING:
            return math.nan
        try:
            number = float(cell.replace("−", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or "_" in cell:
            raise ValueError("is not a finite number" if self.width == 1 else f"has {cell[:20]!r} for a number")
        return number

    def _gap(self, cell: str) -> float | None:
        """The time since the last stamp. Decimals subtract exactly, where floats would round epoch stamps."""
        stamp = _stamp(cell)
        gap = None if self.last_stamp is None else float(stamp - Decimal(self.last_stamp))
        if gap is not None and gap < 0:
            raise ValueError("is earlier than the stamp before it")
        self.last_stamp = str(stamp)
        return gap


def _stamp(cell: str) -> Decimal:
    """A number, or an ISO date in seconds."""
    try:
        if (number := Decimal(cell)).is_finite() and number.adjusted() < 300:
            return number
    except InvalidOperation:
        pass
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise ValueError("is neither a number nor a date such as 2024-03-31T14:05:09.25") from None
    since = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC) - EPOCH
    fraction = re.search(r":\d\d[.,](\d+)", cell)
    return int(since.total_seconds()) + Decimal(f"0.{fraction[1] if fraction else 0}")
