"""Find a table's delimiter, header and first row from the top of its text.

DuckDB's own sniffer is not asked: it takes decimal commas for delimiters and does not know aligned columns.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from bimarkov.errors import InputError
from bimarkov.io.cells import CLOCK, DAY, MISSING, Sort, role_of, sort_of, sort_of_column, squeezed
from bimarkov.io.options import Options, option

ONE_COLUMN = "\x1f"  # a delimiter that text does not contain
DELIMITERS = ("\t", ";", "|", ",", ONE_COLUMN, " ")
MAX_COLUMNS = 4096
TOP_LINES = 300
COMMENT = r"[ \t]*#(?![Nn]/?[Aa]\b|[A-Z/0]+[!?]).*"  # but not a spreadsheet's #N/A or #DIV/0!
MISTYPED = re.compile(r"[-+.]?\d(?:(?![^\W\d]{3}).)*|#[A-Z/0]+[!?]|(?:about|ca\.|approx\.?|[~≈<>]) ?[-+]?[\d.,]+")
UNIT = re.compile(r"[\[(].*[\])]|[munpµ]?[sAV]|sec|seconds|dBm?|UTC")


@dataclass(frozen=True)
class Layout:
    """How a table is laid out. Without a header, the columns are named by their numbers."""

    delimiter: str
    names: list[str]
    sorts: list[Sort]
    start: int  # how many lines come before the first row
    titles: int  # how many of those are neither header, comment nor empty
    decimal: str | None


def find_layout(text: str, name: str, options: Options) -> Layout:
    """The layout of the table in `text`."""
    lines, comments = _top(text, options.skip)
    if not lines:
        raise InputError(f"{name} has no data. Give a table with one row per observation.")
    for number, line in lines.items():
        if len(line) > 100_000:
            raise InputError(
                f"{name}, line {number + 1} is over 100,000 characters long. Put each row on its own line."
            )
    # Titles and the header are at the top, so judge by the later lines.
    typical = list(lines.values())[len(lines) // 2 :][-30:]
    delimiter, decimal = max(DELIMITERS, key=lambda each: _merit(typical, each)), options.decimal
    if delimiter == "," and _spaces_part_cells(lines, typical, name, options):
        delimiter = " "
    elif delimiter in (",", ONE_COLUMN):
        delimiter, decimal = _settle_commas(lines, delimiter, name, options)
    rows = {number: split(line, delimiter) for number, line in lines.items()}
    if delimiter == " ":  # names above aligned columns may hold single spaces
        rows |= {n: re.split(r"\s{2,}", line.strip()) for n, line in lines.items() if _is_aligned_header(line)}
    width = _commonest_width([split(line, delimiter) for line in typical])
    check_width(width, name)
    later = [row for row in list(rows.values())[len(rows) // 2 :] if len(row) == width]
    sorts = [sort_of_column(column) for column in zip(*later[-30:], strict=True)]
    header, start = _header(rows, sorts, name, options)
    names = [] if header is None else rows[header]
    if header is None and options.header is None and start - 1 in comments:  # as numpy.savetxt writes it
        names = split(comments[start - 1].lstrip("# \t"), delimiter)
        names = names if len(names) == width and (width > 1 or " " not in names[0]) else []
    names = [""] * (width - len(names)) + names[:width]  # R leaves out the name of its row numbers
    titles = sum(number < start and number != header for number in rows)
    return Layout(delimiter, [cell or str(i) for i, cell in enumerate(names)], sorts, start, titles, decimal)


def check_width(width: int, name: str) -> None:
    """Refuse a table of this many columns if it is past the limit."""
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Put each sample in its own row.")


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


def _top(text: str, skip: int) -> tuple[dict[int, str], dict[int, str]]:
    """The first lines with content, and the comments among them, by line number from 0."""
    lines: dict[int, str] = {}
    comments: dict[int, str] = {}
    for number, match in enumerate(re.finditer(r"(?m)^.*$", text)):
        if number >= skip and match[0].strip(" \t,;|"):
            (comments if re.match(COMMENT, match[0]) else lines)[number] = match[0]
        if len(lines) == TOP_LINES:
            break
    return lines, comments


def _is_aligned_header(line: str) -> bool:
    return "  " in line.strip() and '"' not in line and all(sort_of(word) == "text" for word in line.split())


def _commonest_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _merit(lines: list[str], delimiter: str) -> int:
    """How much of the text becomes numbers and dates when split at `delimiter`; -1 if it does not split the lines."""
    rows = [split(line, delimiter) for line in lines]
    if delimiter != ONE_COLUMN and _commonest_width(rows) == 1:
        return -1
    cells = [cell for row in rows for cell in row]
    if delimiter == " " and any(_merit(lines, other) > 0 for other in "\t;|,") and "text" in map(sort_of, cells):
        return -1  # the spaces are within labels
    return sum(len(cell) + 1 for cell in cells if sort_of(cell) in ("number", "date"))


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


def _header(rows: dict[int, list[str]], sorts: list[Sort], name: str, options: Options) -> tuple[int | None, int]:
    """The line of the header, if any, and the line at which the rows start."""
    typed = [i for i, sort in enumerate(sorts) if sort in ("number", "date")]
    if "text" not in sorts:
        typed = typed or list(range(len(sorts)))
    full = [number for number, row in rows.items() if len(row) == len(sorts)]
    if options.header is False:
        return None, min(rows)
    if not typed:
        return (full[0], full[0] + 1) if _names_labels([rows[n] for n in full], name, options) else (None, min(rows))
    if rows[full[0]] == ["", *map(str, range(len(sorts) - 1))]:  # pandas numbers unnamed columns
        return full[0], full[0] + 1
    values = {n: {sort_of(rows[n][i]) for i in typed} for n in full}
    first = next((n for n in full if "text" not in values[n] and values[n] != {"missing"}), max(rows) + 1)
    above = [number for number in rows if number < first]
    headers = [n for n in above if len(rows[n]) >= len(sorts) - 1 and _names_columns(rows[n], len(sorts), typed)]
    if headers:
        # A row of words below a plain header is a faulty row, unless it gives the units.
        plain = [n for n in headers if n in full and any(role_of(cell) and " " not in cell for cell in rows[n])]
        header = (plain or [n for n in headers if n - 1 not in headers or not _gives_units(rows[n])])[-1]
        return header, header + 1 + (header + 1 in above and _gives_units(rows[header + 1]))
    if options.header:
        return full[0], full[0] + 1
    faulty = (n for n in above if _is_value(rows[n][0]) or values.get(n, {"text"}) != {"text"})
    return None, next(faulty, first)


def _is_value(cell: str) -> bool:
    """Whether a cell is a number or date, even a mistyped one."""
    return sort_of(cell) in ("number", "date") or bool(MISTYPED.fullmatch(cell))


def _gives_units(row: list[str]) -> bool:
    return any(map(UNIT.fullmatch, row)) and all(UNIT.fullmatch(cell) or cell in ("", "-") for cell in row)


def _names_columns(row: list[str], width: int, typed: list[int]) -> bool:
    if len(row) < width and (0 not in typed or (width == 2 and " " in row[0])):
        return False
    if any(row[width:]) or (width > 2 and sum(map(bool, row)) == 1):  # a title, padded or not
        return False
    cells = [([""] * (width - len(row)) + row)[i] for i in typed]
    return any(cell.lower() not in MISSING for cell in cells) and not any(map(_is_value, cells))


def _names_labels(rows: list[list[str]], name: str, options: Options) -> bool:
    """Whether the first row of a table without numbers is its header."""
    if options.header or any(
        role_of(cell) or squeezed(cell) in map(squeezed, map(str, options.columns)) for cell in rows[0]
    ):
        return True
    if any(row[0] == rows[0][0] for row in rows[1:]):
        return False
    raise InputError(
        f"{name} holds no numbers or dates, and its first row, {rows[0][0][:60]!r}, may be a name or a label. "
        f"If it is a table of labels, give {option('header', True)} or {option('header', False)}."
    )
