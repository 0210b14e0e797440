"""Decide which columns of a table hold each part of the data."""

import re
from dataclasses import dataclass

import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.cells import IRREGULAR_TIME, MONTH, words
from bimarkov.io.kinds import kind_of
from bimarkov.io.options import Column, Kind, option
from bimarkov.io.order import looks_ordered
from bimarkov.io.stamps import with_time_of_day
from bimarkov.io.table import Table

ROLES_OF_KIND = {
    "times": ("times",),
    "gaps": ("gaps", "durations"),
    "dwells": ("durations", "gaps", "times"),
    "counts": ("counts",),
    "series": ("values", "counts", "levels"),
}
SIDE_ROLES = ("width", "resolution", "dead_time", "critical_time", "censored", "index", "groups")
GROUP_WORDS = {"id", "group", "neuron", "cell", "patch", "subject", "session", "run", "trial", "record", "trace"}


@dataclass(frozen=True)
class Choice:
    """The kind of data, and the numbers of the columns that hold each part of it."""

    kind: Kind
    columns: list[int]
    vector: bool  # whether a series has a column per channel, even if there is only one
    group: int | None
    size: int | None
    level: int | None
    clock: list[int]  # the times of a series' samples or of counting intervals; empty if there are none
    timed: bool  # whether the samples keep those times, instead of lying on a grid


def choose(table: Table, kinds: list[Kind], timed: bool = False) -> Choice:
    """Follow the options, then the columns' names, then their contents. Refuse what those leave open."""
    options = table.options
    group = _group(table)
    size = table.with_role("sizes") if options.size is None else table.find(options.size)
    level = None if options.level is None else table.find(options.level)
    given = [table.find(column) for column in options.columns]
    free = [i for i, sort in enumerate(table.sorts) if i not in (group, size, level) and sort != "missing"]
    free = [i for i in free if not _is_side(table, i)] or free
    if not (given or free):
        raise InputError(f"{table.name} has no column of values. Name it with {option('column')}.")
    time = options.time
    if time is None and IRREGULAR_TIME in table.names and "series" in kinds and options.holes is None:
        time, kinds = IRREGULAR_TIME, ["series"]
    others = [i for i in free if i not in given]
    clock = _clock(table, others) if time is None else _given_clock(table, time, given, free)
    guesses_events = "times" in kinds and not given and not any(_says_events(table, i) for i in free)
    if guesses_events and "series" not in kinds:
        _refuse_unread_stamps(table, free)
    kind = kinds[0] if len(kinds) == 1 else kind_of(table, kinds, given, free, clock)
    if guesses_events and kind in ("times", "gaps"):
        _refuse_unread_stamps(table, free)

    if kind == "dwells" and level is None:
        level = _level(table, others)
    channels = [i for i in free if re.fullmatch(r"value_\d+", table.names[i])] if kind == "series" else []
    sampled = kind in ("counts", "series")
    pool = [i for i in free if not (sampled and i in clock) and i != level] or free
    columns = given or channels or [_column(table, kind, pool)]
    if kind == "times" and len(columns) == 1:
        columns = with_time_of_day(table, columns[0])
    elif len(columns) > 1 and kind != "series" and (kind != "times" or {table.sorts[i] for i in columns} != {"date"}):
        raise InputError(f"{len(columns)} columns were given, but {kind} are in one. Give a single {option('column')}.")
    unnamed_durations = kind == "dwells" and not given and table.roles[columns[0]] != "durations"
    if unnamed_durations and looks_ordered(table.numbers(columns[0])):
        raise InputError(
            f"{table.name}: column {table.shown(columns)} looks like times, but dwells need durations. "
            f"Give durations; or, if these are, name them with {option('column', table.names[columns[0]])}."
        )
    vector = kind == "series" and (len(columns) > 1 or columns == channels != given)
    clock = clock if sampled and options.holes != "skip" and not set(clock) & set(columns) else []
    if timed and not clock:
        raise InputError(
            f"The model needs the time of each sample. Name the column of {table.name} with {option('time')}."
        )
    size = size if kind in ("times", "gaps") else None
    return Choice(kind, columns, vector, group, size, level, clock, timed or time is not None)


def _says_events(table: Table, column: int) -> bool:
    """Whether a column holds dates, or numbers whose name says when or how often events came."""
    is_named = table.roles[column] in ("times", "gaps", "durations", "counts")
    return table.sorts[column] == "date" or (table.sorts[column] == "number" and is_named)


def _refuse_unread_stamps(table: Table, free: list[int]) -> None:
    """Beside dates in an unknown form, a column such as a status or a latency would be taken for the events."""
    for column in (i for i in free if table.sorts[i] == "text"):
        _, cell = table.locate(row := int(table.empty.argmin()), column)
        is_dated = table.roles[column] == "times" or re.search(rf"(?:19|20)\d\d|\b{MONTH}\b", cell, re.IGNORECASE)
        if is_dated and re.search(r"\d:\d\d[:.]\d", cell):
            remedy = f"Write dates like 2024-03-31T14:05:09; or, to use other numbers, give their {option('column')}."
            raise table.fault(row, column, f"looks like a time stamp, but its form is not known. {remedy}")


def _group(table: Table) -> int | None:
    group = table.options.group
    if group is not None:
        return None if group == "none" and group not in table.names else table.find(group)
    found = table.with_role("groups")
    if found is not None and not _counts_rows(table, found):
        return found
    for column, name in enumerate(table.names):
        if set(words(name)) & GROUP_WORDS and table.roles[column] in (None, "index") and len(table.names) > 1:
            labels = table.hashes(column)[~table.empty]
            starts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
            blocks = 0 < len(starts) < len(labels) / 3 and len(np.unique(labels)) == len(starts) + 1
            if blocks and starts[0] > 1 and column not in map(table.find, _given(table)):
                remedy = f"Give {option('group', name)} for separate records, or {option('group', 'none')} for one."
                raise table.fault(int(np.flatnonzero(~table.empty)[starts[0]]), column, f"may start a record. {remedy}")
    return None


def _given(table: Table) -> list[Column]:
    """The columns to which the user gave a part."""
    options = table.options
    return [each for each in (*options.columns, options.time, options.size, options.level) if each is not None]


def _counts_rows(table: Table, column: int) -> bool:
    """Whether a column is 0, 1, 2, ... or 1, 2, 3, ..."""
    if table.sorts[column] != "number":
        return False
    values = np.ma.filled(table.fetch(f"try_cast(c{column} AS DOUBLE)"), np.nan)[~table.empty]
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _is_side(table: Table, column: int) -> bool:
    """Whether a column only numbers the rows or describes the record."""
    may_count_rows = column == 0 and table.roles[0] is None and len(table.names) > 1 and len(table.empty) > 2
    return table.roles[column] in SIDE_ROLES or (may_count_rows and _counts_rows(table, 0))


def _given_clock(table: Table, time: Column, given: list[int], free: list[int]) -> list[int]:
    clock = with_time_of_day(table, table.find(time))
    if set(clock) & set(given) or not (given or set(free) - set(clock)):
        raise InputError(
            f"{table.name}: {table.shown(clock)} cannot hold both the times and the samples. Name another "
            f"{option('column')}; or, for the times of events, leave out {option('time')}."
        )
    return clock


def _clock(table: Table, free: list[int]) -> list[int]:
    """The columns that say when each row was observed."""
    for column in free:
        if table.sorts[column] == "date":
            return with_time_of_day(table, column)
    for column in free:
        unnamed = column == 0 and table.names[0] == "0" and len(table.names) > 1
        if table.sorts[column] == "number" and (unnamed or table.roles[column] in ("times", "years")):
            values = table.numbers(column)[~table.empty]
            steps = np.diff(values)
            if looks_ordered(values) or (not unnamed and ((steps > 0).all() or (steps < 0).all())):
                return [column]
    return []


def _level(table: Table, free: list[int]) -> int:
    found = [i for i in free if table.roles[i] == "levels"]
    others = [i for i in free if table.roles[i] not in ROLES_OF_KIND["dwells"] and table.sorts[i] != "date"]
    found = found or [i for i in others if table.sorts[i] == "text" or not (np.modf(table.numbers(i))[0] > 0).any()]
    if len(found) != 1:
        columns = table.shown(range(len(table.names)), "and")
        raise InputError(
            f"{table.name}: dwells need a column of levels. Name it with {option('level')}; there is {columns}."
        )
    return found[0]


def _column(table: Table, kind: Kind, pool: list[int]) -> int:
    """The only column that could hold this kind of data, or the one whose name says that it does."""
    sorts = {"times": ("number", "date"), "series": ("number", "text")}.get(kind, ("number",))
    usable = [i for i in pool if table.sorts[i] in sorts] or pool
    shortlists = [[i for i in usable if table.sorts[i] == "date"]]
    shortlists += [[i for i in usable if table.roles[i] == role] for role in ROLES_OF_KIND[kind]]
    shortlists += [[i for i in usable if table.sorts[i] == "number"], usable]
    found = next(filter(None, shortlists))
    if len(found) > 1 and sorted(with_time_of_day(table, found[0])) != found:
        several = ", or several for a vector series" if kind == "series" else ""
        raise InputError(
            f"{table.name}: the {kind} could be in {table.shown(found)}. Give one as {option('column')}{several}."
        )
    return found[0]
