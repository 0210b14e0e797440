"""Tell what kind of data a table holds, where the options leave several open."""

from pathlib import Path

import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.cells import role_of
from bimarkov.io.options import Kind, option
from bimarkov.io.order import looks_ordered
from bimarkov.io.stamps import epoch_unit, read_stamps
from bimarkov.io.table import Table
from bimarkov.words import listed

CLOCKWORK = 1e-3  # gaps this nearly equal come from a sampler, and not from arrivals


def kind_of(table: Table, kinds: list[Kind], given: list[int], free: list[int], clock: list[int]) -> Kind:
    """One of `kinds`, judged by the columns that the user has `given`, or else by those still `free`."""
    if table.usual_kind in kinds and (table.usual_kind == "series" or not given):
        return table.usual_kind
    pool = given or free
    roles = {table.roles[i] for i in pool} | {"times" for i in pool if table.sorts[i] == "date"}
    numeric = [i for i in pool if table.sorts[i] == "number"]
    sampled = not given and bool(clock) and (bool(set(numeric) - set(clock)) or "levels" in roles)
    if roles >= {"levels", "durations"} and "times" not in roles and "dwells" not in kinds:
        raise InputError(
            f"{table.name} holds dwells, but this model needs {listed(kinds)}. Change it, or give {option('kind')}."
        )
    evidence: list[tuple[Kind, bool]] = [
        ("dwells", "durations" in roles and len(free) > 1 and ("levels" in table.roles or "text" in table.sorts)),
        ("gaps", "gaps" in roles and not roles & {"times", "counts"}),
        ("counts", "counts" in roles and (table.with_role("width") is not None or "series" not in kinds)),
        ("series", bool(roles & {"counts", "values"}) or (len(given) > 1 and bool(numeric))),
        ("series", "series" in kinds and sampled and _is_even(table, clock)),
        ("times", "times" in roles),
        ("gaps", bool(roles & {"gaps", "durations"}) and "dwells" not in kinds),
        ("series", not numeric or (len(pool) == 1 and "levels" in roles)),
    ]
    for kind, holds in evidence:
        if holds and kind in kinds:
            if kind == "times" and sampled and "counts" in kinds and _is_even(table, clock, CLOCKWORK):
                raise _doubt(table, clock, "are evenly spaced, so the rows look like intervals", "counts")
            if kind == "dwells" and clock and not given and "times" in kinds and not _are_stays(table, clock, free):
                raise _doubt(table, clock, "do not follow from the durations, so the rows look like events", "dwells")
            return kind
    if len(numeric) > 1:
        raise InputError(
            f"{table.name} has several columns of numbers. Give {option('column')}, one of {table.shown(numeric)}; "
            f"or {option('kind')}, one of {listed(kinds)}."
        )
    return _kind_of_numbers(table, kinds, numeric[0], len(free) > 1) if numeric else kinds[0]


def _doubt(table: Table, clock: list[int], finding: str, other: Kind) -> InputError:
    return InputError(
        f"{table.name}: the times in {table.shown(clock, 'and')} {finding}. "
        f"Give {option('kind', 'times')} if each row is an event, or {option('kind', other)}."
    )


def _are_stays(table: Table, clock: list[int], free: list[int]) -> bool:
    """Whether the levels change at each row, or each duration fills its gap. In a log of requests neither holds."""
    stamps = read_stamps(table, clock)
    rows = np.flatnonzero(~stamps.missing)
    levels = [i for i in free if table.roles[i] == "levels"] or [i for i in free if table.sorts[i] == "text"]
    if not levels or np.diff(table.hashes(levels[0])[rows]).all():
        return True
    gaps = np.abs(stamps.gaps(rows))
    for column in (i for i in free if table.roles[i] == "durations" and table.sorts[i] == "number"):
        durations = table.numbers(column)[rows]
        for own in (durations[:-1], durations[1:]):  # the stamp may be at either end, and in another unit
            if own.any() and np.abs(gaps - own * (gaps.sum() / own.sum())).sum() < 0.2 * gaps.sum():
                return True
    return False


def _is_even(table: Table, clock: list[int], slack: float = 0.1) -> bool:
    stamps = read_stamps(table, clock)
    gaps = np.abs(stamps.gaps(np.flatnonzero(~stamps.missing)))
    return len(gaps) > 1 and bool(np.mean(np.abs(gaps - np.median(gaps)) < slack * np.median(gaps)) >= 0.75)


def _kind_of_numbers(table: Table, kinds: list[Kind], column: int, accompanied: bool) -> Kind:
    """The kind of a column whose name says nothing."""
    values = table.numbers(column)
    values = values[np.isfinite(values)]
    if not len(values):
        raise table.fault(0, column, "is not a finite number, and nor is any other in its column. Give some values.")
    steps = np.diff(values)
    monotonic = (steps >= 0).all() or (steps <= 0).all()
    dated = epoch_unit(values) and np.ptp(values) < values[0] / 10
    if "times" in kinds and (dated or (looks_ordered(values) and (monotonic or "series" not in kinds))):
        return "times"
    possible = {
        "times": monotonic or looks_ordered(values),
        "gaps": values.min() >= 0 or "series" not in kinds,
        "dwells": accompanied and values.min() >= 0,
        "counts": values.min() >= 0 and (values == np.floor(values)).all(),
        "series": True,
    }
    left = [kind for kind in kinds if possible[kind]] or kinds
    if len(left) == 1:
        return left[0]
    if role_of(Path(table.name).name) == "gaps" and "gaps" in left:
        return "gaps"
    choices = listed(option("kind", kind) for kind in left)
    raise InputError(f"{table.name}: nothing says whether its numbers are {listed(left)}. Give {choices}.")
