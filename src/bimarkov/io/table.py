"""A parsed table: its columns as arrays, and the line that each row came from."""

import csv
import glob
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.errors import InputError
from bimarkov.io.cells import MISSING, SPACES, TOTAL, role_of, sort_of_column, squeezed
from bimarkov.io.database import database, literal
from bimarkov.io.layout import COMMENT, find_layout, single_spaced
from bimarkov.io.options import Column, Options, listed, option
from bimarkov.io.text import read_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SUMMARY_ROW = re.compile(rf'\n[ "]*(?:{TOTAL})[ ":]*[,;|\t ]', re.IGNORECASE)


@contextmanager
def open_table(path: str, options: Options) -> Iterator["Table"]:
    """The table in a file, for the length of the block."""
    name = "standard input" if path == "-" else path
    with database() as (connection, scratch):
        yield Table(read_text(path, name, options.encoding), name, options, connection, scratch)


class Table:
    """Rows of text cells. Every array that it gives has an entry per row, empty rows included.

    Attributes:
        names, sorts, roles: For each column, its name, what its cells look like, and what its name says.
        notes: What was decided on the user's behalf, for the line that describes the reading.
    """

    def __init__(self, text: str, name: str, options: Options, connection: "DuckDBPyConnection", scratch: Path) -> None:
        self.name, self.options, self.connection = name, options, connection
        self._layout = layout = find_layout(text, name, options)
        self.names, self.sorts, self.roles = layout.names, list(layout.sorts), list(map(role_of, layout.names))
        self.notes = [f"{layout.titles} title line(s) passed over"] if layout.titles else []
        self._numbers: dict[int, Floats] = {}
        self._plain: set[int] = set()  # the columns whose numbers parse as they stand

        # In the body, each line starts with its line feed, which patterns find far faster than a line's start.
        body = "".join(text.split("\n", layout.start)[layout.start :])
        self._body = ("\n" + (single_spaced(body) if layout.delimiter == " " else body)).rstrip(" \n")
        # A label may start with #. An empty line is no row, unless it can be the empty cell of a lone column.
        skipped = [r"[ \t]*#(?:[ #].*)?" if self.sorts[0] == "text" else COMMENT] if "#" in self._body else []
        skipped += [" *"] if len(self.names) > 1 else []
        self._skipped = re.compile(rf"\n(?:{'|'.join(skipped)})(?=\n|\Z)") if skipped else None
        self._load(self._skipped.sub("", self._body) if self._skipped else self._body, scratch)

        cells = ", ".join(f"c{i}" for i in range(len(self.names)))
        # A pair of quotes alone on a line is a missing value, not an empty row.
        self.empty: Flags = self.fetch(
            "c0 IS NULL OR regexp_full_match(c0, '[ \\t]+')" if cells == "c0" else f"trim(concat({cells})) = ''"
        )
        for i in [i for i, sort in enumerate(self.sorts) if sort == "missing"]:
            found = connection.sql(f"SELECT c{i} FROM cells WHERE NOT {self.missing(i)} LIMIT 30").fetchall()
            if found or self.roles[i]:
                self.sorts[i] = sort_of_column(cell for (cell,) in found) if found else "number"
        if len(self.names) > 1 and SUMMARY_ROW.match(self._body, self._body.rfind("\n")):
            raise self.fault(len(self.empty) - 1, 0, "starts a summary row. Remove it, or start the line with #.")

    def _load(self, body: str, scratch: Path) -> None:
        import duckdb

        if not body:
            raise InputError(f"{self.name} has a header but no data. Give one row per observation.")
        scratch.write_text(body[1:], encoding="utf-8", newline="")
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.names)))
        try:
            self.connection.execute(
                f"CREATE TABLE cells AS FROM read_csv({literal(glob.escape(str(scratch)))}, columns = {{{columns}}}, "
                f"delim = {literal(self._layout.delimiter)}, quote = '\"', escape = '\"', new_line = '\\n', "
                "header = false, auto_detect = false, allow_quoted_nulls = false, hive_partitioning = false)"
            )
        except duckdb.InvalidInputException:
            raise self._misshapen() from None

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

    def labels(self, column: int) -> NDArray[np.str_]:
        """A column as text. A leading apostrophe marks text for spreadsheets, and is no part of it."""
        text = f"CASE WHEN c{column} LIKE '''%' THEN c{column}[2:] ELSE {self.cell(column)} END"
        self.refuse(
            self.fetch(f"length({text}) > 200"), column, "is too long for a label. The limit is 200 characters."
        )
        return self.fetch(text).astype(str)

    def note_lookalikes(self, column: int) -> None:
        """Note labels that differ only in case, punctuation or Unicode form, as a slip of the hand would make them."""
        seen: dict[str, str] = {}
        query = f"SELECT DISTINCT {self.cell(column)} FROM cells ORDER BY 1 LIMIT 10000"
        for (label,) in self.connection.sql(query).fetchall():
            key = unicodedata.normalize("NFKC", label).casefold().strip(".,;: ")
            if key and seen.setdefault(key, label) != label:
                self.note(f"{seen[key][:40]!a} and {label[:40]!a} are taken as different labels")
                return

    def numbers(self, column: int) -> Floats:
        """A column as floats, with NaN for missing values."""
        if column not in self._numbers:
            values = self.fetch(f"try_cast(c{column} AS DOUBLE)")
            if np.ma.is_masked(values) or self.options.decimal == "," or self._layout.delimiter == ";":
                values = self.fetch(
                    f"CASE WHEN {self.missing(column)} THEN 'nan' ELSE try_cast({self.digits(column)} AS DOUBLE) END"
                )
                self.refuse(
                    np.ma.getmaskarray(values), column, "is not a number. Correct it, or start the line with #."
                )
            else:
                self._plain.add(column)
            self._numbers[column] = np.asarray(values)
        return self._numbers[column]

    def digits(self, column: int) -> str:
        """SQL for a column's numbers as text with a decimal point and no thousands separators."""
        if column in self._plain:
            return f"trim(c{column})"
        cell = f"replace({self.cell(column)}, '−', '-')"
        mark = self._layout.decimal or self._decimal_mark(column, cell)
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
        # Where semicolons part the cells, a point among whole numbers may well group thousands.
        doubtful = "[,.]" if self._layout.delimiter == ";" and self.any(rf"regexp_full_match({cell}, '\d+')") else ","
        self.refuse(
            self.fetch(rf"regexp_matches({cell}, '\d{doubtful}\d')"),
            column,
            "may have a decimal mark or a thousands separator. "
            f"Give {option('decimal', ',')} or {option('decimal', '.')}.",
        )
        return "."

    def note(self, text: str) -> None:
        """Record a decision, once."""
        if text not in self.notes:
            self.notes.append(text)

    def refuse(self, bad: Flags, column: int, complaint: str, rows: Integers | None = None) -> None:
        """Raise for the first row that is `bad`, if any. `bad` has an entry for each of `rows`, or for all."""
        if bad.any():
            raise self.fault(int(bad.argmax() if rows is None else rows[bad.argmax()]), column, complaint)

    def fault(self, row: int, column: int, complaint: str) -> InputError:
        """An error that names a cell's line, column and text."""
        line, cells = next(islice(self._rows(), row, None))
        text = "".join(cells[column : column + 1]).strip()
        place = f", column {self.shown([column])}" if len(self.names) > 1 else ""
        return InputError(
            f"{self.name}, line {line}{place}: {repr(text[:60]) if text else 'the empty cell'} {complaint}"
        )

    def _rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells. This is slow, and serves only to place an error."""
        numbered = enumerate(self._body.split("\n")[1:], start=self._layout.start + 1)
        lines = [(n, line) for n, line in numbered if not (self._skipped and self._skipped.match("\n" + line))]
        reader = csv.reader((line for _, line in lines), delimiter=self._layout.delimiter, strict=strict)
        while reader.line_num < len(lines):
            number, line = lines[reader.line_num]
            try:
                yield number, next(reader)
            except csv.Error:
                raise InputError(
                    f"{self.name}, line {number}: {line[:60]!r} has a stray quote or a huge cell. Correct it."
                ) from None

    def _misshapen(self) -> InputError:
        width = len(self.names)
        for line, cells in self._rows(strict=True):
            if (len(cells) < width and width > 1) or any(cells[width:]):
                return InputError(
                    f"{self.name}, line {line}: {self._layout.delimiter.join(cells)[:60]!r} has {len(cells)} cell(s), "
                    f"but the table has {width} column(s). Correct it, or start the line with #."
                )
        return InputError(f"{self.name} is not a regular table. Save it again as CSV.")
