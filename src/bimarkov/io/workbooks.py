"""A sheet of an Excel workbook as text, since people give sheets the same titles, units and totals as text files."""

import datetime
import io
import warnings
from collections.abc import Iterator
from typing import Any

from bimarkov.errors import InputError
from bimarkov.io.cells import sort_of
from bimarkov.io.content import Text, check_size
from bimarkov.io.extras import import_extra
from bimarkov.io.layout import check_width
from bimarkov.io.options import Options, option
from bimarkov.words import listed


def read_xlsx(content: bytes, name: str, options: Options) -> Text:
    """The sheet asked for, or the only one with data: a line for each row, with tabs between the cells."""
    openpyxl = import_extra("openpyxl", "excel", name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no data
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
        sheet = _chosen(book.worksheets, name, options)
        rows = list(_rows(sheet, name))
        if any(cell.startswith("=") for row in rows for cell in row):
            results = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet.title]
            _put_in_results(rows, results, name)
    used = sorted({i for row in rows for i, cell in enumerate(row) if cell})
    check_size(len(rows) * len(used), name)
    lines = ("\t".join(_quoted(row[i]) if i < len(row) else "" for i in used) for row in rows)
    return Text("\n".join(lines), f"sheet {sheet.title!r}", "\t")


def _chosen(sheets: list[Any], name: str, options: Options) -> Any:
    filled = [sheet for sheet in sheets if any(_rows(sheet, name))]
    if not filled:
        raise InputError(f"{name} has no data. Give a table with one row per observation.")
    wanted = [sheet for sheet in filled if options.sheet is None or sheet.title.lower() == str(options.sheet).lower()]
    if len(wanted) > 1:  # the others may be only notes
        wanted = [sheet for sheet in wanted if _has_values(sheet, name)] or wanted
    if len(wanted) != 1:
        trouble = f"data in {len(wanted)} sheets" if wanted else f"no data in a sheet {options.sheet!r}"
        raise InputError(f"{name} has {trouble}. Give the {option('sheet')}: {listed(repr(s.title) for s in filled)}.")
    return wanted[0]


def _has_values(sheet: Any, name: str) -> bool:
    cells = (cell for row in _rows(sheet, name) for cell in row)
    return any(cell.startswith("=") or sort_of(cell) in ("number", "date") for cell in cells)


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    """Each row's cells, up to its last with a value."""
    sheet.reset_dimensions()  # some programs declare too few rows, and the others would be dropped
    for values in sheet.iter_rows(values_only=True):
        width = next((i for i in range(len(values), 0, -1) if values[i - 1] is not None), 0)
        check_width(width, name)
        yield list(map(_text, values[:width]))


def _put_in_results(rows: list[list[str]], results: Any, name: str) -> None:
    """Replace each formula by the result that the spreadsheet program stored."""
    results.reset_dimensions()
    for row, cells in zip(rows, results.iter_rows(), strict=True):
        for i in [i for i, text in enumerate(row) if text.startswith("=")]:
            if cells[i].value is None and cells[i].data_type == "n":
                raise InputError(
                    f"{name}, cell {cells[i].coordinate}: the formula {row[i][:60]!r} has no stored result. "
                    "Open the workbook in a spreadsheet program, and save it."
                )
            row[i] = _text(cells[i].value)


def _text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return repr(value.total_seconds())
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, str | int | float | datetime.date | datetime.time):
        return " ".join(str(value).split())
    return "" if value is None else "="  # openpyxl has classes for array and table formulas


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell
