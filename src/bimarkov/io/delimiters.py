"""Find what parts a table's cells.

DuckDB's own sniffer is not asked: it takes decimal commas for delimiters and does not know aligned columns.
"""

import csv
import re
from collections import Counter

from bimarkov.errors import InputError
from bimarkov.io.cells import CLOCK, DAY, role_of, sort_of
from bimarkov.io.options import Options, option

ONE_COLUMN = "\x1f"  # a delimiter that text does not contain
DELIMITERS = ("\t", ";", "|", ",", ONE_COLUMN, " ")
MILLISECONDS = re.compile(r"^[^,]*\d:\d\d:\d\d,(\d{3}) ")


def find_delimiter(lines: dict[int, str], typical: list[str], name: str, options: Options) -> tuple[str, str | None]:
    """The delimiter of the first `lines`, of which the `typical` are surely rows, and the decimal mark if known."""
    delimiter = max(DELIMITERS, key=lambda each: _merit(typical, each))
    if delimiter in (",", " ") and _is_named_lone_column(lines, delimiter):
        return ONE_COLUMN, options.decimal
    if delimiter == "," and any(check(lines, typical, name, options) for check in (_is_log, _spaces_part_cells)):
        return " ", options.decimal
    if delimiter in (",", ONE_COLUMN):
        return _settle_commas(lines, delimiter, name, options)
    return delimiter, options.decimal


def unbroken(cell: str) -> str:
    """A cell with no-break spaces where plain ones may group thousands, since only those are part of any number."""
    return re.sub(r"(?<=\d) (?=\d{3}\b)", "\u00a0", cell)


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line."""
    line = single_spaced(line) if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def single_spaced(text: str) -> str:
    """Aligned columns with one space between cells, and none inside a date and its time."""
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    if ":" in text:
        text = re.sub(rf"(?i)(?<![^ \n])({DAY} {CLOCK})(?![^ \n])", r'"\1"', text)
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def commonest_width(rows: list[list[str]]) -> int:
    """The number of cells that most rows have."""
    return Counter(map(len, rows)).most_common(1)[0][0]


def _merit(lines: list[str], delimiter: str) -> int:
    """How much of the text becomes numbers and dates when split at `delimiter`; -1 if it does not split the lines."""
    rows = [split(line, delimiter) for line in lines]
    if delimiter != ONE_COLUMN and commonest_width(rows) == 1:
        return -1
    cells = [cell for row in rows for cell in row]
    if delimiter == " " and any(_merit(lines, other) > 0 for other in "\t;|,") and "text" in map(sort_of, cells):
        return -1  # the spaces are within labels
    return sum(len(cell) + 1 for cell in cells if sort_of(cell) in ("number", "date"))


def _is_named_lone_column(lines: dict[int, str], delimiter: str) -> bool:
    """Whether one known name heads lines that are mostly one number each, and do not start with R's row numbers."""
    values = {number: line for number, line in lines.items() if sort_of(unbroken(line)) == "number"}
    above = [line for number, line in lines.items() if number < min(values, default=0)]
    if not above or not role_of(above[-1]) or len(split(above[-1], delimiter)) > 1:
        return False
    numbered = all(line.startswith(f"{row} ") for row, line in enumerate(values.values(), 1))
    return len(values) > (len(lines) - len(above)) * 2 / 3 and not numbered


def _is_log(lines: dict[int, str], typical: list[str], name: str, options: Options) -> bool:
    """Tell the milliseconds of `09:00:00,680 INFO`, as Python's logs have them, from a column such as `200 OK`."""
    found = {number: match[1] for number, line in lines.items() if (match := MILLISECONDS.search(line))}
    if options.decimal == "." or len(found) < len(typical) / 2 or "," in lines.get(min(found) - 1, ""):  # a header
        return False
    if options.decimal == "," or any(digits.startswith("0") for digits in found.values()):
        return True
    number = next(iter(found))
    raise _comma_in_doubt(name, number, lines[number])


def _spaces_part_cells(lines: dict[int, str], typical: list[str], name: str, options: Options) -> bool:
    """Tell a number such as 1,25 beside a word from a whole number beside a label that starts with digits."""
    rows = [split(line, " ") for line in typical]
    with_commas = [cell for row in rows for cell in row if "," in cell]
    if min(map(len, rows)) == 1 or any(sort_of(cell) != "number" for cell in with_commas):
        return False
    number = next(number for number, line in lines.items() if "," in line)
    if options.decimal == "," or all("  " in line.strip() for line in typical):
        return True
    if options.decimal == "." or not re.search(r"\d,\d", lines[number]):  # the header has commas as well
        return False
    raise _comma_in_doubt(name, number, lines[number])


def _comma_in_doubt(name: str, number: int, line: str) -> InputError:
    return InputError(
        f"{name}, line {number + 1}: {line[:60]!r} may hold one number with a decimal comma, or two columns. "
        f"Give {option('decimal', ',')} for one number, or {option('decimal', '.')} for two."
    )


def _settle_commas(lines: dict[int, str], delimiter: str, name: str, options: Options) -> tuple[str, str | None]:
    """Tell one column of numbers such as 1,25 from two columns of whole numbers."""
    values = {number: line.strip() for number, line in lines.items() if sort_of(line) in ("number", "date")}
    commas = {number: line for number, line in values.items() if "," in line}
    if not commas:
        return delimiter, options.decimal
    above = [line.strip() for number, line in lines.items() if number < min(values)]
    others = [line for number, line in lines.items() if number > min(values) and number not in values]
    if options.decimal == ",":
        return ONE_COLUMN, ","
    if any("," in line for line in others) or (above and len(split(above[-1], ",")) > 1):
        return ",", options.decimal
    named = above and (role_of(above[-1]) or " " not in above[-1])
    one_number = any(re.search(r",0\d|,\d+[eE]|\.\d{3}\.", line) for line in commas.values())
    if named or one_number or len(values) > len(commas) + 1:
        return ONE_COLUMN, options.decimal
    if options.decimal == "." or any(line.count(",") > 1 or "." in line for line in commas.values()):
        return ",", options.decimal
    raise _comma_in_doubt(name, *next(iter(commas.items())))
