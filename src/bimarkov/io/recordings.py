"""Single-channel recordings: idealised lists of intervals, as .scn or as QuB's .dwt."""

import os
import re
import struct
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.dwells import Dwells, resolved
from bimarkov.data.records import as_records
from bimarkov.errors import InputError
from bimarkov.io.atomic import replacing
from bimarkov.io.content import decoded
from bimarkov.io.options import Options
from bimarkov.words import counted

SCN_VERSIONS, SIMULATED = (103, 104, -103), -103
UNUSABLE = 8  # the bit of an interval's flags
SCN_BYTES = 7  # for each interval: its duration, amplitude and flags
SEGMENT = re.compile(r"^\W*Segment:.*$", re.MULTILINE | re.IGNORECASE)
MILLISECOND, MOST_CLASSES = 1e-3, 255


class Segment(NamedTuple):
    """An unbroken stretch of intervals, as the file lists them. Neighbours may both be open."""

    levels: NDArray[Any]
    durations: Floats
    is_unfinished: bool = False


class Intervals(NamedTuple):
    """What a file holds, and what a user should know of it."""

    name: str
    segments: list[Segment]
    notes: list[str]

    def records(self, dead_time: float | None) -> list[Dwells]:
        """Shut and open periods. The dead time comes before sublevels merge, as in the programs that write .scn."""
        records = []
        for levels, durations, is_unfinished in self.segments:
            if seen := resolved(levels.astype(np.int64), durations, False, dead_time or 0.0):
                record = Dwells(*seen, dead_time)
                if len(record) > is_unfinished:
                    records.append(record.part(0, len(record) - is_unfinished))
        if not records:
            remedy = "Give the dead time in seconds." if dead_time else "Give a file with some."
            raise InputError(
                f"{self.name} has no usable interval{f' of {dead_time} s or more' * bool(dead_time)}. {remedy}"
            )
        return records


def intervals_in(content: bytes, name: str, options: Options) -> Intervals | None:
    """The intervals, or None for a file that is neither .scn nor .dwt by its first bytes or by its name."""
    suffix = name.lower().removesuffix(".gz")[-4:]
    if len(content) >= 12 and struct.unpack_from("<i", content)[0] in SCN_VERSIONS:
        if options.classes:
            raise InputError(f"{name} has amplitudes, not classes, so it can show only one channel. Give a .dwt file.")
        return _scn(content, name)
    if suffix == ".scn":
        raise InputError(f"{name} does not begin as a SCAN file of version 103 or 104 does. Copy or save it again.")
    if suffix == ".dwt" or re.match(rb"\W*Segment:.*Dwells:", content[:200].replace(b"\0", b"")):
        return _dwt(decoded(content, name, options.encoding).text, name, options.classes)
    return None


def _scn(content: bytes, name: str) -> Intervals:
    version, position, count = struct.unpack_from("<3i", content)
    if position <= 12 or count < 1 or position - 1 + SCN_BYTES * count > len(content):
        raise InputError(
            f"{name} is truncated or damaged: its header promises {counted(count, 'interval')} from byte "
            f"{position:,}, but it has {len(content):,} bytes. Copy it again."
        )
    at = position - 1
    with np.errstate(invalid="ignore"):
        durations = np.frombuffer(content, "<f4", count, at).astype(np.float64) * MILLISECOND
    is_open = np.frombuffer(content, "<i2", count, at + 4 * count) != 0
    for k in np.flatnonzero(~np.isfinite(durations))[:1]:
        raise InputError(f"Interval {k} of {name} lasts {durations[k]}, so the file is damaged. Copy it again.")
    bad = np.flatnonzero((np.frombuffer(content, "u1", count, at + 6 * count) & UNUSABLE > 0) | (durations < 0))
    notes = [f"cut at {counted(len(bad), 'unusable interval')}"] * (len(bad) > 0)
    segments = []
    for before, after in pairwise([-1, *bad.tolist(), count]):
        # A sublevel beside an unusable opening belongs to a period of unknown length.
        others = before + 1 + np.flatnonzero(is_open[before + 1 : after] != is_open[before])
        begin = before + 1 if before < 0 else int(others[0]) if len(others) else after
        is_unfinished = version != SIMULATED if after == count else bool(is_open[after] == is_open[after - 1])
        segments.append(Segment(is_open[begin:after], durations[begin:after], is_unfinished))
    return Intervals(name, segments, notes + ["the unfinished last period dropped"] * (version != SIMULATED))


def _dwt(text: str, name: str, keeps_classes: bool) -> Intervals:
    headers, (opening, *bodies) = SEGMENT.findall(text), SEGMENT.split(text)
    if not headers or any(_has_data(line) for line in opening.split("\n")):
        raise InputError(f"{name} does not begin with a line like 'Segment: 1 Dwells: 100'. Save it as QuB's .dwt.")
    segments, notes, line = [], set(), 1 + opening.count("\n")
    for header, body in zip(headers, bodies, strict=True):
        line += header.count("\n")
        classes, durations = _pairs(body, line, name).T
        line += body.count("\n")
        promised = re.search(r"Dwells:\W*(\d{1,18})", header)
        if promised and int(promised[1]) != len(classes):
            notes.add("a header miscounts its dwells, so check that the file is whole")
        if keeps_classes and np.any((classes % 1 > 0) | (classes > MOST_CLASSES)):
            raise InputError(f"{name} has a class that is no whole number up to {MOST_CLASSES}. Leave out classes.")
        if not keeps_classes and len(np.unique(classes[classes != 0])) > 1:
            notes.add("every class but 0 taken as open")
        segments.append(Segment(classes if keeps_classes else classes != 0, durations * MILLISECOND))
    return Intervals(name, segments, sorted(notes))


def _has_data(line: str) -> bool:
    return line.strip(' \t,;"\xa0')[:1] not in ("", "#")


def _pairs(body: str, first_line: int, name: str) -> Floats:
    """The class and the duration on each line."""
    rows = []
    for number, line in enumerate(body.split("\n"), first_line):
        if _has_data(line):
            cells = line.replace(";", " ").replace('"', " ").strip(" \t,").split()
            cells = cells if cells[1:] else "".join(cells).split(",")
            try:
                level, duration = (float(cell.rstrip(",").replace(",", ".")) for cell in cells)
                if not 0 <= level + duration < np.inf or min(level, duration) < 0:
                    raise ValueError
            except ValueError:
                raise InputError(
                    f"Line {number} of {name} is {line[:60]!r}. Give a class and a duration in ms."
                ) from None
            rows.append((level, duration))
    return np.array(rows).reshape(-1, 2)


def write_dwt(data: Any, path: str | os.PathLike[str]) -> None:
    """Write dwells in seconds as QuB's .dwt, with a segment for each record. The format has no dead time."""
    lines = []
    for number, record in enumerate(as_records(data)[0], 1):
        if not isinstance(record, Dwells) or record.levels.dtype.kind == "U" or record.levels.min() < 0:
            raise InputError(f"A .dwt file cannot hold {record!r}. Give Dwells whose levels are 0, 1 and so on.")
        lines.append(f"Segment: {number} Dwells: {len(record)}")
        rows = zip(record.levels.tolist(), (record.durations / MILLISECOND).tolist(), strict=True)
        lines += [f"{level}\t{duration:.15g}" for level, duration in rows]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines) + "\n", "ascii")
