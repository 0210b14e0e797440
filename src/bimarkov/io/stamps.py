"""Columns of time stamps, as numbers or dates, with no digit lost."""

from dataclasses import dataclass

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.errors import InputError
from bimarkov.io.cells import CLOCK, DATE, DAY, ZONE, ZONE_NAME, unit_of, words
from bimarkov.io.database import literal
from bimarkov.io.options import PER_SECOND, option
from bimarkov.io.table import Table

EPOCH_SECONDS = (6e8, 4.2e9)  # 1989 to 2103
SERIAL_DAYS = {"a spreadsheet's": (32_874, 54_789), "MATLAB's": (726_834, 748_749)}  # 1990 to 2050
PACKED_DATE = r"^(?:(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?)?$"
CLOCKS = (" %H:%M:%S", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p")
NAMED_MONTHS = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


@dataclass(frozen=True)
class Stamps:
    """Times as `whole + billionths / 1e9`, in two parts since one float cannot hold epoch nanoseconds.

    Attributes:
        whole: Integers; or floats, where those are exact enough.
        billionths: None if they are all zero.
        missing: The rows that have no stamp.
        per_unit: How many of the stamps' units make one unit of the gaps.
        wall_clock: Whether these are dates without a zone, which a clock change could disturb.
        repeated: The rows in an hour that a clock change repeats. They are placed in its second pass.
    """

    whole: Floats | Integers
    billionths: Floats | None
    missing: Flags
    per_unit: int = 1
    wall_clock: bool = False
    repeated: Flags | None = None

    def gaps(self, rows: Integers) -> Floats:
        """The time from each of `rows` to the next."""
        steps = np.diff(self.whole[rows]).astype(np.float64)
        if self.billionths is None:
            return steps / self.per_unit
        return (steps * 1e9 + np.diff(self.billionths[rows])) / (1e9 * self.per_unit)


def read_stamps(table: Table, columns: list[int]) -> Stamps:
    """The stamps in one column, or in a column of dates and one of times of day."""
    if table.sorts[columns[0]] != "date":
        return _numbers(table, columns[0])
    table.note("dates in seconds")
    if len(columns) > 1 or table.options.timezone or (instants := table.instants(columns[0])) is None:
        return _dates(table, columns)
    dates, in_utc = instants
    seconds = dates.astype("M8[s]")
    billionths = (dates - seconds) / np.timedelta64(1, "ns")
    return Stamps(seconds.view(np.int64), billionths, np.isnat(dates), wall_clock=not in_utc)


def with_time_of_day(table: Table, column: int) -> list[int]:
    """A column, and the one that completes it if dates and times of day are kept apart."""
    dates = [i for i, sort in enumerate(table.sorts) if sort == "date"]
    if len(dates) == 2 and column in dates:
        for day, clock in (dates, dates[::-1]):
            if not table.any(f"c{day} LIKE '%:%'") and table.any(_matches(table.cell(clock), f"^{CLOCK}$")):
                return [day, clock]
    return [column]


def epoch_unit(values: Floats, name: str = "") -> str | None:
    """The unit in which all the values are dates of our era, if there is one. A unit in their `name` wins."""
    low, high = EPOCH_SECONDS
    first, last = np.fmin.reduce(values), np.fmax.reduce(values)
    unit = next((unit for unit, n in PER_SECOND.items() if low * n <= first and last <= high * n), None)
    return unit and next(filter(None, map(unit_of, words(name))), unit)


def _numbers(table: Table, column: int) -> Stamps:
    values = table.numbers(column)
    table.refuse(np.isinf(values), column, "is not finite. Correct or remove it.")
    missing, unit = np.isnan(values), table.options.unit
    if unit is None and values[0] > 1e7 and not table.any(f"NOT {_matches(table.cell(column), PACKED_DATE)}"):
        remedy = f"Write dates like 2024-03-31; if it is a plain number, give its {option('unit')}."
        raise table.fault(0, column, f"looks like a date without separators. {remedy}")
    if unit is None and (unit := epoch_unit(values, table.names[column])):
        table.note(f"epoch stamps in {unit}, read as seconds")
    for whose, (low, high) in SERIAL_DAYS.items():
        if unit is None and low <= np.fmin.reduce(values) and np.fmax.reduce(values) <= high:
            table.note(f"if these are {whose} dates, times are in days")
    per_unit = PER_SECOND[unit or "s"]
    if not 1e8 < np.fmax.reduce(np.abs(values)) < 2**62:
        return Stamps(values, None, missing, per_unit)
    # Floats have rounded these, so go back to the digits wherever they are written out in full.
    digits, known = table.digits(column), np.nan_to_num(values)
    plain = (
        f"CASE WHEN NOT regexp_matches(c{column}, '[-−eE]') THEN try_cast(split_part({digits}, '.', 1) AS BIGINT) END"
    )
    whole = table.fetch(plain)
    rounded = np.ma.getmaskarray(whole)
    billionths = np.ma.filled(table.fetch(_billionths(f"split_part({digits}, '.', 2)")), 0.0)
    whole = np.where(rounded, np.floor(known).astype(np.int64), np.ma.filled(whole, 0))
    billionths = np.where(rounded, known % 1 * 1e9, billionths)
    return Stamps(whole, billionths if billionths.any() else None, missing, per_unit)


def _billionths(fraction: str) -> str:
    return f"try_cast('0.' || {fraction} || '0e9' AS DOUBLE)"


def _matches(text: str, pattern: str) -> str:
    return f"regexp_matches({text}, {literal(pattern)}, 'i')"


def _dates(table: Table, columns: list[int]) -> Stamps:
    import duckdb

    column, zone = columns[0], table.options.timezone
    try:
        table.connection.execute(f"SET TimeZone = {literal(zone or 'UTC')}")
    except duckdb.Error:
        raise InputError(f"timezone is {zone!r}. Give a name such as 'Europe/Berlin' or 'UTC'.") from None
    text = " || ' ' || ".join(map(table.cell, columns))
    missing = table.fetch(" OR ".join(map(table.missing, columns)))
    complaint = "is not a date. Write it like 2024-03-31T14:05:09.25, with or without a zone."
    table.refuse(~missing & ~table.fetch(_matches(text, f"^(?:{DATE.pattern})$")), column, complaint)
    if table.any(f"{text} ILIKE '%t'"):
        remedy = f"Write offsets such as +01:00, or remove the names and give the {option('timezone')}."
        table.refuse(table.fetch(_matches(text, f"{ZONE_NAME}$")), column, f"abbreviates its zone. {remedy}")
    zoned = table.fetch(_matches(text, rf":\d\d(?:[.,]\d+)?(?: ?[ap]m)?{ZONE}$"))
    if zoned.any() and zone is None:
        table.refuse(~zoned & ~missing, column, f"has no zone, but other rows do. Give its {option('timezone')}.")

    local = _local_time(table, column, text)
    offset = rf"regexp_extract({text}, ':\d\d(?:[.,]\d+)?[ A-Za-z]*([-+]\d\d(?::?\d\d)?)$', 1)"
    seconds = f"epoch({local}::TIMESTAMPTZ)" if zone else f"epoch({local})"
    whole = table.fetch(f"{seconds}::BIGINT")
    table.refuse(np.ma.getmaskarray(whole) & ~missing, column, complaint)
    whole, repeated = np.ma.filled(whole, 0), None
    if zone:
        hour_before = np.ma.filled(table.fetch(f"epoch(({local} - INTERVAL 1 HOUR)::TIMESTAMPTZ)::BIGINT"), 0)
        repeated = (whole - hour_before == 7200) & ~zoned
    if zoned.any():
        east = f"epoch(try_cast('1970-01-01 00:00:00' || coalesce(nullif({offset}, ''), 'Z') AS TIMESTAMPTZ))"
        universal = table.fetch(f"(epoch({local}) + {east})::BIGINT")
        table.refuse(np.ma.getmaskarray(universal) & zoned, column, complaint)
        whole = np.where(zoned, np.ma.filled(universal, 0), whole)
    billionths = table.fetch(_billionths(rf"regexp_extract({text}, ':\d\d[.,](\d+)', 1)"))
    return Stamps(whole, billionths, missing, wall_clock=not (zone or zoned.any()), repeated=repeated)


def _local_time(table: Table, column: int, text: str) -> str:
    """SQL for the time on the wall, to the whole second."""
    if not table.any(
        f"NOT {table.missing(column)} AND NOT " + _matches(text, r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[^m]*$")
    ):
        return f"try_cast(({text})[:19] AS TIMESTAMP)"
    bare = rf"regexp_replace({text}, '(:\d\d)(?:[.,]\d+)?(?: ?([ap]m))?(?:{ZONE})?$', '\1 \2', 'i')"
    spaced = rf"trim(regexp_replace(regexp_replace({bare}, '(\d)T', '\1 ', 'i'), '[-/.,@ ]+', ' ', 'g'))"
    if not table.any(_matches(text, f"^{DAY}")):
        formats = [clock.strip() for clock in CLOCKS if clock]
    else:
        days = (*_day_orders(table, column, text), "%Y %m %d", *NAMED_MONTHS)
        formats = [day + clock for day in days for clock in CLOCKS]
    return f"try_strptime({spaced}, [{', '.join(map(literal, formats))}])"


def _day_orders(table: Table, column: int, text: str) -> tuple[str, ...]:
    """The formats for dates that end in the year, if there are any."""
    year_last = table.fetch(_matches(text, r"^\d\d?[-/.]\d\d?[-/.]"))
    if not year_last.any():
        return ()
    day_first, over_twelve = table.options.day_first, r"(?:1[3-9]|[23]\d)"
    if day_first is None:
        if table.any(_matches(text, rf"^\d\d?[-/.]{over_twelve}[-/.]")):
            day_first = False
        elif table.any(_matches(text, rf"^(?:{over_twelve}[-/]|\d\d?\.)")):
            day_first = True
        else:
            choice = f"{option('day_first', True)} or {option('day_first', False)}"
            raise table.fault(int(year_last.argmax()), column, f"may have the day or the month first. Give {choice}.")
    table.note("day first" if day_first else "month first")
    return ("%d %m %y", "%d %m %Y") if day_first else ("%m %d %y", "%m %d %Y")
