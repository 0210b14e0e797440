"""What the top of a stream's text says about its table. It is judged as `read` judges a file's, from fewer lines."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.cells import role_of, sort_of, squeezed
from bimarkov.io.choice import ROLES_OF_KIND, SIDE_ROLES
from bimarkov.io.delimiters import split
from bimarkov.io.layout import COMMENT, LONGEST_TOP_LINE, Layout, find_layout
from bimarkov.io.options import PER_SECOND, Options
from bimarkov.io.stamps import epoch_unit
from bimarkov.words import listed

ENOUGH = 10  # rows, to see what is typical of a column
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")


def _values(line: str, is_label: Callable[[str], bool]) -> list[bool]:
    """For each word of a line, whether it is a value."""
    if re.match(COMMENT, line):
        return []
    words = re.findall(r'[^\s,;|"]+', re.sub(r"(?<=\d)T(?=\d)", " ", line[:LONGEST_TOP_LINE]))
    return [sort_of(word) in ("number", "date") or is_label(word) for word in words]


def has_rows(lines: list[str], is_label: Callable[[str], bool]) -> bool:
    """Whether the lines have got past any titles and header. A title may hold a number too."""
    rows = [words for line in lines if (words := _values(line, is_label))]
    return bool(rows) and any(rows[-1]) and (all(rows[-1]) or rows[-2:-1] == rows[-1:])


def _typical(rows: list[str], is_label: Callable[[str], bool]) -> str:
    """The last of the rows whose pattern of values and words is the commonest, or else has the fewest words."""
    patterns = {row: _values(row, is_label) for row in rows}
    alike = [patterns[row] for row in rows]
    return max(reversed(rows), key=lambda row: (alike.count(patterns[row]), -patterns[row].count(False)))


class Top:
    """The first lines as a table. `name` is for messages."""

    def __init__(
        self, lines: list[str], name: str, decimal: str | None, is_label: Callable[[str], bool], is_wide: bool
    ) -> None:
        """A table that `is_wide` must have several columns."""
        if any("\r" in line for line in lines[:1]):
            raise InputError("The lines end in a bare carriage return. End each with a line feed.")
        lines = [
            "" if len(line) > LONGEST_TOP_LINE or "\0" in line or line.startswith("sep=") else line for line in lines
        ]
        rows = [line for line in lines if any(_values(line, is_label))]
        # The later half must be rows.
        padding = [_typical(rows, is_label)] * (len(lines) + ENOUGH) if 0 < len(rows) < ENOUGH else []
        first = next((words for line in lines if (words := _values(line, is_label))), [])
        has_numbers = any(any(_values(line, lambda _: False)) for line in lines)
        header = None if has_numbers or not rows else not any(first)
        text, self.name = "\n".join(lines + padding), name
        try:
            self.table: Layout = find_layout(text, name, Options(decimal=decimal, header=header))
        except InputError:
            if decimal or not is_wide:
                raise
            self.table = find_layout(text, name, Options(decimal=".", header=header))
        self.roles = [role_of(cell) for cell in self.table.names]
        cells = (split(line, self.table.delimiter) for line in lines[self.table.start :] if line.strip())
        self._rows = [row for row in cells if len(row) >= len(self.roles)]

    def position(self, name: str) -> int:
        known = [squeezed(cell) for cell in self.table.names]
        if name.isdecimal() and int(name) < len(known):
            return int(name)
        if squeezed(name) not in known:
            raise InputError(
                f"There is no column {name!r} among {self.table.names[:12]}. Give its name, or its number from 0."
            )
        return known.index(squeezed(name))

    def _named(self, pool: list[int], *roles: str) -> list[int]:
        return next((found for role in roles if (found := [at for at in pool if self.roles[at] == role])), [])

    def _of_sort(self, pool: list[int], sort: str) -> list[int]:
        return [at for at in pool if self.table.sorts[at] == sort]

    def _only_counts_on(self, at: int, kind: str) -> bool:
        """Whether an unnamed first column holds the rows' numbers, or the samples' times."""
        if at or self.table.names[0] != "0" or len(self._rows) < ENOUGH:
            return False
        try:
            steps = [b - a for a, b in pairwise(float(row[0].replace(",", ".")) for row in self._rows)]
        except ValueError:
            return False
        return min(steps) > 0 if kind == "series" else set(steps) == {1}

    def columns(self, kind: str, labels: bool | None, sizes: bool) -> list[int]:
        """The columns that hold the observations: by their names, or else as the only ones that can."""
        every = list(range(len(self.roles)))
        pool = [at for at in every if self.roles[at] not in SIDE_ROLES and not self._only_counts_on(at, kind)]
        pool = pool if len(pool) > (sizes and len(every) == 2 and not any(self.roles)) else every
        numbers, texts, dates = (self._of_sort(pool, sort) for sort in ("number", "text", "date"))
        if kind == "series":
            numbers = [at for at in numbers if self.roles[at] not in ("times", "years")] or numbers * (len(pool) == 1)
            able = texts if labels else numbers if labels is False else numbers + texts
            found = self._named(able, *ROLES_OF_KIND[kind]) or (able if labels else numbers or able)
            return found if found and not (labels and len(found) > 1) else self._one(found or pool, "samples")
        if kind == "dwells":
            level = self._one(self._named(pool, "levels") or texts or pool[:1], "levels")
            numbers = [at for at in numbers if at not in level]
            return level + self._one(self._named(numbers, *ROLES_OF_KIND[kind]) or numbers, "durations")
        size = self._named(numbers, "sizes")[:1]
        if sizes and not size and len(numbers + dates) == 2:
            size = numbers[-1:]
        able = [at for at in numbers if at not in size]
        if kind == "times" and len(dates) == 2 and ":" not in self._rows[0][dates[0]]:
            return dates + size * sizes  # a day, and a time of day
        named = self._named(able, *ROLES_OF_KIND[kind])
        if kind == "times":  # stamps in an unknown form are a fault to report, and no reason to take other numbers
            named = dates or named or [at for at in self._named(texts, "times") if ":" in self._rows[0][at]]
        able = named or able
        return self._one(able or pool, kind) + size * sizes

    def _one(self, found: list[int], what: str) -> list[int]:
        if len(found) != 1:
            names = listed(repr(name[:30]) for name in self.table.names)
            raise InputError(
                f"{self.name}: it is not clear which column holds the {what}. Give --column, from {names}."
            )
        return found

    def per_second(self, column: int) -> int:
        """How many of a column's units make a second, if it holds epoch stamps, and otherwise 1."""
        stamps = [float(whole[0]) for row in self._rows if (whole := re.match(r"\d+", row[column]))]
        return PER_SECOND[epoch_unit(np.array([np.median(stamps or [0])]), self.table.names[column]) or "s"]

    def decimal(self, columns: list[int]) -> str | None:
        """The mark that most of these columns' numbers end with, if any has one."""
        if self.table.decimal:
            return self.table.decimal
        cells = [row[at] for row in self._rows for at in columns if sort_of(row[at]) == "number"]
        marked = [(cell, marks[-1]) for cell in cells if (marks := re.findall("[.,]", cell))]
        if marked and self.table.delimiter != ";" and all(GROUPED.fullmatch(cell) for cell, _ in marked):
            raise InputError(
                f"{self.name}: the comma in {marked[0][0]!r} may mark decimals or thousands. Give --decimal , or "
                "--decimal ."
            )
        tally = Counter(mark for _, mark in marked)
        return max(".,", key=tally.__getitem__) if tally else None
