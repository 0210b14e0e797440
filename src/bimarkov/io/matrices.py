"""Read a square table with a row and a column for each state, with or without their names."""

import re
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.io.axon import Sweeps
from bimarkov.io.content import Text, name_of
from bimarkov.io.layout import NoNumbersError
from bimarkov.io.opening import cells_in, table_of
from bimarkov.io.options import Options
from bimarkov.io.recordings import Intervals
from bimarkov.io.table import Table
from bimarkov.models import checks
from bimarkov.words import counted

PERCENTAGE = re.compile(r'(?<![^\s,;|"])([\d.]*\d)[ \u00a0\u202f]?%(?![^\s,;|"])')


class Matrix(NamedTuple):
    """The numbers and the states' names, and how the numbers were written."""

    values: Floats
    names: list[str]
    decimals: int | None  # if every entry has the same number of them
    has_percent_signs: bool


def read_matrix(path: str, **options: Any) -> Matrix:
    """Read a matrix, in which 90% is 90. Columns are put in the order of the rows if both are named."""
    name, settings, signs = name_of(path), Options(**options), 0
    cells = cells_in(path, settings)
    if isinstance(cells, Intervals | Sweeps):
        raise InputError(f"{name} is a single-channel recording. Give a table.")
    if isinstance(cells, Text):
        delimiter = "," if re.search(r"\d%,\d", cells.text) else None  # without its signs, 90%,10% may be one number
        text, signs = PERCENTAGE.subn(r"\1", cells.text)
        cells = cells._replace(text=text, delimiter=cells.delimiter or delimiter)
    try:
        with table_of(cells, name, settings) as table:
            return _matrix_in(table, signs)
    except NoNumbersError:  # its own remedy is for tables of labels
        raise InputError(f"The cells of {name} are not numbers. Give probabilities, percentages or counts.") from None


def _matrix_in(table: Table, percent_signs: int) -> Matrix:
    rows, columns = np.flatnonzero(~table.empty), list(range(len(table.names)))
    while len(columns) > 1 and table.sorts[columns[-1]] == "missing" and table.names[columns[-1]] == str(columns[-1]):
        columns.pop()  # each line ends in a delimiter
    header = table.names[: len(columns)]
    checks.state_count(max(len(rows), len(columns)) - 1, table.name)
    has_corner = len(rows) == len(columns) > 1 and not table.labels(0)[rows[0]]
    if has_corner or len(rows) == len(columns) + 1:  # a header of numbers was taken for a row
        header, rows = [table.labels(column)[rows[0]] for column in columns], rows[1:]
    names = None
    if len(columns) == len(rows) + 1:
        names, header, columns = table.labels(0)[rows].tolist(), header[1:], columns[1:]
    if len(columns) != len(rows) or not len(rows):
        raise InputError(
            f"{table.name} has {counted(len(rows), 'row')} of {counted(len(table.names), 'cell')}. "
            "Give a row and a column for each state, and no totals."
        )
    if names and sorted(names) == sorted(header) and len(set(names)) == len(names):
        columns = [columns[header.index(name)] for name in names]
    values = np.column_stack([table.numbers(column)[rows] for column in columns])
    for column, entries in zip(columns, values.T, strict=True):
        sound = (entries >= 0) & (entries < np.inf)
        table.refuse(~sound, column, "is not a probability or a count. Give a number from 0 up.", rows)
    return Matrix(values, names or list(map(str, header)), _decimals(table, columns), percent_signs >= len(rows))


def _decimals(table: Table, columns: list[int]) -> int | None:
    """Trailing zeros show a precision that the numbers alone do not."""
    lengths = (table.fetch(rf"length(regexp_extract({table.digits(column)}, '\.(\d+)$', 1))") for column in columns)
    found = set(np.concatenate([each[~table.empty] for each in lengths]).tolist()) - {0}
    return found.pop() if len(found) == 1 else None
