"""A parsed table: its columns as arrays, and the place that each row came from."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.errors import InputError
from bimarkov.io.cells import MISSING, SPACES, Sort, closing_unit, role_of, sort_of_column, squeezed
from bimarkov.io.database import literal
from bimarkov.io.options import Column, Kind, Options, option
from bimarkov.words import listed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LONGEST_LABEL = 200


class Table(ABC):
    """Rows of text cells, in the columns c0, c1, ... of the relation `cells`.

    Every array that it gives has an entry per row, empty rows included.

    Attributes:
        names, sorts, roles: For each column, its name, what its cells look like, and what its name says.
        units: For each column, the unit of time that the file states, or None.
        notes: What was decided on the user's behalf, for the line that describes the reading.
    """

    empty: Flags
    decimal: str | None = None  # the mark, if the layout or the options settle it
    semicolons = False  # whether they part the cells, as they do where the decimal mark is a comma
    usual_kind: Kind | None = None  # if the file's format says
    removal = "remove the row"  # how the user gets rid of a row

    def __init__(
        self, name: str, names: list[str], sorts: list[Sort], options: Options, connection: "DuckDBPyConnection"
    ) -> None:
        self.name, self.options, self.connection = name, options, connection
        self.names, self.sorts, self.roles = names, list(sorts), list(map(role_of, names))
        self.units = list(map(closing_unit, names))
        self.notes: list[str] = []
        self._numbers: dict[int, Floats] = {}
        self._plain: set[int] = set()  # the columns whose numbers parse as they stand

    def sort_the_rest(self) -> None:
        """Look further down for the sort of each column that has shown no values yet."""
        for i in [i for i, sort in enumerate(self.sorts) if sort == "missing"]:
            found = self.connection.sql(f"SELECT c{i} FROM cells WHERE NOT {self.missing(i)} LIMIT 30").fetchall()
            if found or self.roles[i]:
                self.sorts[i] = sort_of_column(cell for (cell,) in found) if found else "number"

    def find(self, column: Column) -> int:
        """The number of a column given by name, in any case and spacing, or by number from 0."""
        for same in (str, squeezed):
            found = [i for i, name in enumerate(self.names) if same(name) == same(str(column))]
            if isinstance(column, str) and len(found) > 1:
                raise InputError(
                    f"{self.name} has {len(found)} columns named {column!r}. Give the number, one of {found}."
                )
            if isinstance(column, str) and found:
                return found[0]
        if str(column).isdecimal() and int(column) < len(self.names):
            return int(column)
        raise InputError(
            f"{self.name} has no column {column!r}. Give {self.shown(range(len(self.names)))}; numbers count from 0."
        )

    def with_role(self, role: str) -> int | None:
        """The only column whose name has this role, if there are others beside it."""
        found = [i for i, each in enumerate(self.roles) if each == role]
        if role == "sizes":  # "batch" alone, or "batch id", numbers the batches as often as it sizes them
            found = [i for i in found if "size" in squeezed(self.names[i])]
        return found[0] if len(found) == 1 and len(self.names) > 1 else None

    def shown(self, columns: Iterable[int], last: str = "or") -> str:
        """The names of columns, for a message."""
        return listed((repr(self.names[i][:40]) for i in columns), last)

    def fetch(self, expression: str) -> NDArray[Any]:
        """An SQL expression's value in each row; a masked array if some are null."""
        values: NDArray[Any] = self.connection.sql(f"SELECT {expression} AS x FROM cells").fetchnumpy()["x"]
        return values

    def any(self, condition: str) -> bool:
        """Whether an SQL condition holds in some row."""
        return bool(self.connection.sql(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall())

    def cell(self, column: int) -> str:
        """SQL for a column's text without the spaces around it."""
        return f"trim(coalesce(c{column}, ''), {literal(SPACES)})"

    def missing(self, column: int) -> str:
        """SQL for whether a column's cell is a missing value."""
        return f"lower({self.cell(column)}) IN ({', '.join(map(literal, MISSING))})"

    def hashes(self, column: int) -> Integers:
        """A number for each cell, which is the same for equal cells."""
        return self.fetch(f"hash({self.cell(column)})")

    def labels(self, column: int) -> NDArray[np.str_]:
        """A column as text. A leading apostrophe marks text for spreadsheets, and is no part of it."""
        text = f"CASE WHEN c{column} LIKE '''%' THEN c{column}[2:] ELSE nfc_normalize({self.cell(column)}) END"
        complaint = f"is too long for a label. The limit is {LONGEST_LABEL} characters."
        self.refuse(self.fetch(f"length({text}) > {LONGEST_LABEL}"), column, complaint)
        return self.fetch(text).astype(str)

    def note_lookalikes(self, column: int) -> None:
        """Note labels that differ only in case, punctuation or Unicode form, as a slip of the hand would make them."""
        seen: dict[str, str] = {}
        query = f"SELECT DISTINCT nfc_normalize({self.cell(column)}) FROM cells ORDER BY 1 LIMIT 10000"
        for (label,) in self.connection.sql(query).fetchall():
            key = unicodedata.normalize("NFKC", label).casefold().strip(".,;: ")
            if key and seen.setdefault(key, label) != label:
                self.note(f"{seen[key][:40]!a} and {label[:40]!a} are taken as different labels")
                return

    def numbers(self, column: int) -> Floats:
        """A column as floats, with NaN for missing values."""
        if column not in self._numbers:
            values = self.fetch(f"try_cast(c{column} AS DOUBLE)")
            if np.ma.is_masked(values) or self.options.decimal == "," or self._points_may_group(column):
                values = self.fetch(
                    f"CASE WHEN {self.missing(column)} THEN 'nan' ELSE try_cast({self.digits(column)} AS DOUBLE) END"
                )
                self.refuse(np.ma.getmaskarray(values), column, f"is not a number. Correct it, or {self.removal}.")
            else:
                self._plain.add(column)
            self._numbers[column] = np.asarray(values)
        return self._numbers[column]

    def digits(self, column: int) -> str:
        """SQL for a column's numbers as text with a decimal point and no thousands separators."""
        if column in self._plain:
            return f"trim(c{column})"
        cell = f"replace({self.cell(column)}, '−', '-')"
        mark = self.decimal or self._decimal_mark(column, cell)
        separators = rf"[{',' if mark == '.' else '.'} ''’\x{{a0}}\x{{202f}}]"
        grouped = rf"regexp_full_match({cell}, '[-+]?[1-9]\d{{0,2}}({separators}\d{{3}})+([{mark}]\d*)?')"
        plain = cell
        if mark == ",":
            self.note("decimal commas")
            plain = f"replace({cell}, '.', '?')"  # a stray point must not pass as a decimal mark
        ungrouped = f"regexp_replace({cell}, '{separators}', '', 'g')"
        return f"replace(CASE WHEN {grouped} THEN {ungrouped} ELSE {plain} END, '{mark}', '.')"

    def _decimal_mark(self, column: int, cell: str) -> str:
        def groups_thousands(mark: str) -> str:
            return rf"regexp_full_match({cell}, '[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d{mark}]\d*)?')"

        for mark in ".,":
            if self.any(rf"regexp_matches({cell}, '[{mark}]\d') AND NOT {groups_thousands(mark)}"):
                return mark
        for mark, other in (".,", ",."):
            if self.any(f"{cell} LIKE '%{mark}%{mark}%'"):
                return other
        doubtful = "[,.]" if self._points_may_group(column) else ","
        self.refuse(
            self.fetch(rf"regexp_matches({cell}, '\d{doubtful}\d')"),
            column,
            "may have a decimal mark or a thousands separator. "
            f"Give {option('decimal', ',')} or {option('decimal', '.')}.",
        )
        return "."

    def _points_may_group(self, column: int) -> bool:
        """Whether numbers such as 3.410 stand among whole ones, as they would if the points grouped thousands.

        With decimals, a program writes 468.000 or else drops the last zero. Beside semicolons, any is suspect.
        """
        top = self.connection.sql(f"SELECT {self.cell(column)} FROM cells LIMIT 300").fetchall()
        pointed = [cell for (cell,) in top if "." in cell]
        return (
            any(cell.lstrip("-+").isdecimal() for (cell,) in top)
            and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell) for cell in pointed)
            and (self.semicolons or any(cell.endswith("0") for cell in pointed))
        )

    def instants(self, column: int) -> tuple[NDArray[np.datetime64], bool] | None:
        """A column's dates if they need no parsing, and whether they are in UTC."""
        return None

    def note(self, text: str) -> None:
        """Record a decision, once."""
        if text not in self.notes:
            self.notes.append(text)

    def refuse(self, bad: Flags, column: int, complaint: str, rows: Integers | None = None) -> None:
        """Raise for the first row that is `bad`, if any. `bad` has an entry for each of `rows`, or for all."""
        if bad.any():
            raise self.fault(int(bad.argmax() if rows is None else rows[bad.argmax()]), column, complaint)

    def fault(self, row: int, column: int, complaint: str) -> InputError:
        """An error that names a cell's place and text."""
        place, text = self.locate(row, column)
        place += f", column {self.shown([column])}" if len(self.names) > 1 else ""
        return InputError(f"{self.name}, {place}: {repr(text[:60]) if text else 'the empty cell'} {complaint}")

    @abstractmethod
    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Where the user finds a row, as in "line 7", and the text of its cell in this column."""
