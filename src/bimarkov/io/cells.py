"""What a cell looks like, and what a column's name says."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypeAlias

Sort: TypeAlias = Literal["number", "date", "text", "missing"]

MISSING_WORDS = ("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing")
MISSING = ("", *MISSING_WORDS, "-", "--", "–", "—", ".", "?", "\\n")
# Words such as "none" and signs such as "-" make good labels, so only the plainest spellings are missing there.
MISSING_LABELS = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL")
SPACES = " \t\u00a0\u202f"
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY = rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]{MONTH}[- ]\d{{2,4}}|{MONTH} \d\d?,? \d{{4}})"
ZONE = r" ?(?:z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)"
ZONE_NAME = " (?:[ecmp][sd]|[cew]es?|[bij]s|ae[sd])t"  # known only to be refused: CST and IST each mean several zones
CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?:{ZONE}|{ZONE_NAME})?"
DATE = re.compile(rf"{DAY}(?:(?:t|,? +(?:@ )?){CLOCK})?|{CLOCK}", re.IGNORECASE)
THOUSANDS = r"[1-9]\d{0,2}(?:[.,'’\u00a0\u202f]\d{3})+(?:[.,]\d+)?"
NUMBER = re.compile(
    rf"[-+−]?(?:(?:\d+(?:\.|[.,]\d+)?|[.,]\d+)(?:e[-+−]?\d+)?|{THOUSANDS}|inf(?:inity)?)", re.IGNORECASE
)
TOTAL = r"(?:grand )?totals?|sum|mean|average"
SUMMARY_ROW = re.compile(rf'[ "]*(?:{TOTAL})[ ":]*[,;|\t ]', re.IGNORECASE)

IRREGULAR_TIME = "irregular_time"  # a series with a column of this name keeps its times

# The first role with a word in the name wins, so that "inter-arrival time" means gaps.
ROLES = {
    "gaps": "gap gaps iat iats interarrival interarrivals inter isi isis interval intervals delta dt between waiting",
    "durations": "duration durations dwell dwells sojourn lifetime",
    "sizes": "batch batches batchsize",
    "counts": "count counts",
    "times": "time times timestamp timestamps stamp stamps date dates datetime epoch",
    "levels": "level levels state states class label labels symbol",
    "values": "value values",
}
# These say something only as the whole name.
WHOLE_NAMES = {
    "times": "t ts arrival arrivals",
    "years": "year",
    "index": "index idx row id unnamed0",
    "groups": "record segment train trial sweep",
    "width": "width binwidth",
    "resolution": "resolution",
    "censored": "censored",
    "dead_time": "deadtime",
    "critical_time": "criticaltime",
}
UNIT_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec msecs millis milliseconds",
    "us": "us µs μs usec usecs micros microseconds",
    "ns": "ns nsec nanos nanoseconds",
}


def sort_of(cell: str) -> Sort:
    """Whether a cell looks like a number, a date or time of day, a missing value, or other text."""
    cell = cell.strip(SPACES)
    if cell.lower() in MISSING:
        return "missing"
    return "number" if NUMBER.fullmatch(cell) else "date" if DATE.fullmatch(cell) else "text"


def sort_of_column(cells: Iterable[str]) -> Sort:
    """What a column holds. A few words among numbers are faults to report, and do not make them labels."""
    tally = Counter(map(sort_of, cells))
    value: Sort = "date" if tally["date"] > tally["number"] else "number"
    return value if tally[value] >= max(1, tally["text"] / 2) else "text" if tally["text"] else "missing"


def words(name: str) -> list[str]:
    """The words of a name in lower case, however they were joined."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower())


def squeezed(name: str) -> str:
    """A name without case, spacing or punctuation."""
    return "".join(words(name))


def unit_of(word: str) -> str | None:
    """The unit of time that a word in lower case names, if any."""
    return next((unit for unit, known in UNIT_WORDS.items() if word in known.split()), None)


def closing_unit(name: str) -> str | None:
    """The unit of time in which a column's name ends, as "Dwell (ms)" does."""
    return unit_of(words(name)[-1]) if words(name) else None


def role_of(name: str) -> str | None:
    """What a column of this name holds, if the name says."""
    for role, names in WHOLE_NAMES.items():
        if squeezed(name) in names.split():
            return role
    return next((role for role, known in ROLES.items() if set(words(name)) & set(known.split())), None)
