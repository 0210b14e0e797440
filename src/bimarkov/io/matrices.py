"""Read a square table with a row and a column for each state, with or without their names."""

from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.io.content import name_of
from bimarkov.io.layout import NoNumbersError
from bimarkov.io.opening import open_table
from bimarkov.io.options import Options
from bimarkov.io.table import Table
from bimarkov.models import checks

PLAIN_NUMBERS = "Give plain numbers, and percentages without the % sign."


class Matrix(NamedTuple):
    """The numbers, the states' names, and how many decimals every entry was written with, if that is the same."""

    values: Floats
    names: list[str]
    decimals: int | None


def read_matrix(path: Any, **options: Any) -> Matrix:
    """Read a matrix. Columns are put in the order of the rows if both are named."""
    try:
        with open_table(path, Options(**options)) as table:
            return _matrix_in(table)
    except NoNumbersError:  # its own remedy is for tables of labels
        raise InputError(f"The cells of {name_of(path)} are not numbers. {PLAIN_NUMBERS}") from None


def _matrix_in(table: Table) -> Matrix:
    rows, columns, header = np.flatnonzero(~table.empty), list(range(len(table.names))), table.names
    checks.state_count(max(len(rows), len(columns)) - 1, table.name)
    has_corner = len(rows) == len(columns) > 1 and not table.labels(0)[rows[0]]
    if has_corner or len(rows) == len(columns) + 1:  # a header of numbers was taken for a row
        header, rows = [table.labels(column)[rows[0]] for column in columns], rows[1:]
    names = None
    if len(columns) == len(rows) + 1:
        names, header, columns = table.labels(0)[rows].tolist(), header[1:], columns[1:]
    if len(columns) != len(rows) or not len(rows):
        raise InputError(
            f"{table.name} has {len(rows)} rows of {len(table.names)} cells. Give a row and a column for each "
            "state, and no totals."
        )
    if names and sorted(names) == sorted(header) and len(set(names)) == len(names):
        columns = [columns[header.index(name)] for name in names]
    for column in columns:
        has_sign = table.fetch(f"suffix({table.cell(column)}, '%')")[rows]
        table.refuse(has_sign, column, f"is not a number. {PLAIN_NUMBERS}", rows)
    values = np.column_stack([table.numbers(column)[rows] for column in columns])
    for column, entries in zip(columns, values.T, strict=True):
        sound = (entries >= 0) & (entries < np.inf)
        table.refuse(~sound, column, "is not a probability or a count. Give a number from 0 up.", rows)
    return Matrix(values, names or list(map(str, header)), _decimals(table, columns))


def _decimals(table: Table, columns: list[int]) -> int | None:
    """Trailing zeros show a precision that the numbers alone do not."""
    lengths = (table.fetch(rf"length(regexp_extract({table.digits(column)}, '\.(\d+)$', 1))") for column in columns)
    found = set(np.concatenate([each[~table.empty] for each in lengths]).tolist()) - {0}
    return found.pop() if len(found) == 1 else None
