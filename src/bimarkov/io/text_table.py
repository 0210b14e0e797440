"""A table parsed from delimited text."""

import csv
import glob
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from bimarkov.errors import InputError
from bimarkov.io.cells import SUMMARY_ROW, closing_unit
from bimarkov.io.content import Text
from bimarkov.io.database import literal, no_room
from bimarkov.io.delimiters import single_spaced
from bimarkov.io.layout import COMMENT, find_layout
from bimarkov.io.options import Options
from bimarkov.io.table import Table
from bimarkov.words import counted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class TextTable(Table):
    """The rows of a text, below any titles and without its comments."""

    removal = "start the line with #"

    def __init__(
        self, source: Text, name: str, options: Options, connection: "DuckDBPyConnection", scratch: Path
    ) -> None:
        text = source.text
        self._layout = layout = find_layout(text, name, options, source.delimiter)
        super().__init__(name, layout.names, layout.sorts, options, connection)
        self.decimal, self.semicolons = layout.decimal, layout.delimiter == ";"
        if len(layout.units) == len(self.names):
            self.units = [closing_unit(cell) or named for cell, named in zip(layout.units, self.units, strict=True)]
        if source.assumed:
            self.note(source.assumed)
        if layout.titles:
            self.note(f"{counted(layout.titles, 'title line')} passed over")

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
        self.empty = self.fetch(
            "c0 IS NULL OR regexp_full_match(c0, '[ \\t]+')" if cells == "c0" else f"trim(concat({cells})) = ''"
        )
        if len(self.names) == 1 and " " in self.names[0] and not self.roles[0] and self._body.startswith('\n""\n'):
            self.empty[0] = True  # unless it may be the spacing below a title
        self.sort_the_rest()
        if len(self.names) > 1 and SUMMARY_ROW.match(self._body, self._body.rfind("\n") + 1):
            raise self.fault(len(self.empty) - 1, 0, "starts a summary row. Remove it, or start the line with #.")

    def _load(self, body: str, scratch: Path) -> None:
        import duckdb

        if not body:
            raise InputError(f"{self.name} has a header but no data. Give one row per observation.")
        try:
            scratch.write_text(body[1:], encoding="utf-8", newline="")
        except OSError as error:
            raise no_room() from error
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.names)))
        try:
            self.connection.execute(
                f"CREATE TABLE cells AS FROM read_csv({literal(glob.escape(str(scratch)))}, columns = {{{columns}}}, "
                f"delim = {literal(self._layout.delimiter)}, quote = '\"', escape = '\"', new_line = '\\n', "
                "header = false, auto_detect = false, allow_quoted_nulls = false, hive_partitioning = false)"
            )
        except duckdb.InvalidInputException:
            raise self._misshapen() from None

    def locate(self, row: int, column: int) -> tuple[str, str]:
        line, cells = next(islice(self._rows(), row, None))
        return f"line {line}", "".join(cells[column : column + 1]).strip()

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
                text = self._layout.delimiter.join(cells)[:60]
                return InputError(
                    f"{self.name}, line {line}: {text!r} has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(width, 'column')}. Correct it, or {self.removal}."
                )
        return InputError(f"{self.name} is not a regular table. Save it again as CSV.")
