"""Find a table's header, first row and sorts of column from the top of its text."""

import re
from dataclasses import dataclass

from bimarkov.errors import InputError
from bimarkov.io.cells import MISSING, Sort, role_of, sort_of, sort_of_column, squeezed
from bimarkov.io.delimiters import commonest_width, find_delimiter, split, unbroken
from bimarkov.io.options import Options, option

MOST_COLUMNS = 4096
TOP_LINES, LONGEST_TOP_LINE = 300, 100_000
COMMENT = r"[ \t]*#(?![Nn]/?[Aa]\b|[A-Z/0]+[!?]).*"  # but not a spreadsheet's #N/A or #DIV/0!
MISTYPED = re.compile(r"[-+.]?\d(?:(?![^\W\d]{3}).)*|#[A-Z/0]+[!?]|(?:about|ca\.|approx\.?|[~≈<>]) ?[-+]?[\d.,]+")
UNIT = re.compile(r"[\[(].*[\])]|[munpµ]?[sAV]|sec|seconds|dBm?|UTC")


class NoNumbersError(InputError):
    """A table of text alone, whose first row may or may not be a header."""


@dataclass(frozen=True)
class Layout:
    """How a table is laid out. Without a header, the columns are named by their numbers."""

    delimiter: str
    names: list[str]
    sorts: list[Sort]
    start: int  # how many lines come before the first row
    titles: int  # how many of those are neither header, comment nor empty
    decimal: str | None
    units: list[str]  # the row below the header, if it gives them


def find_layout(text: str, name: str, options: Options, known: str | None = None) -> Layout:
    """The layout of the table in `text`, whose delimiter may be `known`."""
    lines, comments = _top(text, options.skip)
    if not lines:
        raise InputError(f"{name} has no data. Give a table with one row per observation.")
    for number, line in lines.items():
        if len(line) > LONGEST_TOP_LINE:
            raise InputError(
                f"{name}, line {number + 1} is over {LONGEST_TOP_LINE:,} characters long. Put each row on its own line."
            )
    # Titles and the header are at the top, so judge by the later lines.
    typical = list(lines.values())[len(lines) // 2 :][-30:]
    delimiter, decimal = (known, options.decimal) if known else find_delimiter(lines, typical, name, options)
    rows = {number: split(line, delimiter) for number, line in lines.items()}
    if delimiter == " ":  # names above aligned columns may hold single spaces
        rows |= {n: re.split(r"\s{2,}", line.strip()) for n, line in lines.items() if _is_aligned_header(line)}
    width = commonest_width([split(line, delimiter) for line in typical])
    check_width(width, name)
    later = [row for row in list(rows.values())[len(rows) // 2 :] if len(row) == width]
    sorts = [sort_of_column(map(unbroken, column)) for column in zip(*later[-30:], strict=True)]
    header, start = _header(rows, sorts, name, options)
    names = [] if header is None else rows[header]
    if header is None and options.header is None and start - 1 in comments:  # as numpy.savetxt writes it
        names = split(comments[start - 1].lstrip("# \t"), delimiter)
        names = names if len(names) == width and (width > 1 or " " not in names[0]) else []
    names = [""] * (width - len(names)) + names[:width]  # R leaves out the name of its row numbers
    titles = sum(number < start and number != header for number in rows)
    units = rows[start - 1] if header is not None and start > header + 1 else []
    return Layout(delimiter, [cell or str(i) for i, cell in enumerate(names)], sorts, start, titles, decimal, units)


def check_width(width: int, name: str) -> None:
    """Refuse a table of this many columns if it is past the limit."""
    if width > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns; the limit is {MOST_COLUMNS:,}. Put each sample in its own row."
        )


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
    values = {n: {sort_of(unbroken(rows[n][i])) for i in typed} for n in full}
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
    raise NoNumbersError(
        f"{name} holds no numbers or dates, and its first row, {rows[0][0][:60]!r}, may be a name or a label. "
        f"If it is a table of labels, give {option('header', True)} or {option('header', False)}."
    )
