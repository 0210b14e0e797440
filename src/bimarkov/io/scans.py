"""The logs of rtl_power. A line is one hop of a sweep: date, time, low Hz, high Hz, step, samples, and dB per bin."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, edges_of
from bimarkov.errors import InputError
from bimarkov.io.layout import check_width
from bimarkov.io.logs import Log
from bimarkov.io.typed_table import Typed
from bimarkov.words import counted

SIGNATURE = re.compile(rb"\W*\d{4}-\d\d-\d\d, +\d\d:\d\d:\d\d(?:\.\d+)?, +\d+, +\d+, +\d+\.\d+, +\d+, ")
HIGHEST = 1e15  # Hz
MOST_FILLED = 10  # absent hops may make the scan at most this many times larger than what the file holds


class Hop(NamedTuple):
    """One line. Its bins are `step` apart, from `low` up."""

    time: np.datetime64
    low: float
    step: float
    power: Floats

    def bin_of(self, frequency: float) -> int | None:
        """The bin nearest to a frequency in Hz, if this hop covers it."""
        place = (frequency - self.low) / self.step + 0.5
        return int(place) if 0 <= place < len(self.power) else None


def parse_hop(line: str) -> Hop:
    """Raises ValueError for any other line. A power that is not finite is missing."""
    if len(fields := line.rstrip(", \r").split(",")) < 7:
        raise ValueError("it has too few fields")
    day, clock, *cells = fields
    # An empty bin is printed as -inf or nan, or by Windows as -1.#J.
    numbers = np.array([math.nan if "#" in cell or "nan" in cell else float(cell) for cell in cells])
    (low, high, step, _), power = numbers[:4], np.where(np.isfinite(numbers[4:]), numbers[4:], np.nan)
    if not (np.all(np.abs(numbers[:4]) < HIGHEST) and step > 1 / HIGHEST):
        raise ValueError("it has no range of frequencies")
    if len(power) > max((high - low) / step + 0.5, 1) and np.array_equal(power[-1], power[-2], equal_nan=True):
        power = power[:-1]  # rtl_power prints the last bin twice
    time = datetime.fromisoformat(f"{day.strip()}T{clock.strip()}").replace(tzinfo=None)
    return Hop(np.datetime64(time, "us"), low, step, power)


@dataclass(frozen=True)
class Scan(Log):
    """Power against time and frequency.

    Attributes:
        times: When each sweep began, on the recorder's clock.
        frequencies: Each bin's, in Hz, ascending.
        power: In dB, with a row for each sweep and a column for each bin. NaN is missing.
    """

    kind = "series"
    name: str
    times: NDArray[np.datetime64]
    frequencies: Floats
    power: Floats
    notes: Sequence[str] = ()

    def at(self, frequency: float) -> Floats:
        """The readings of the bin nearest to a frequency in Hz."""
        return self.power[:, self.bin_of(frequency)]

    def bin_of(self, frequency: float) -> int:
        """The number of that bin."""
        low, high = self.frequencies[[0, -1]]
        margin = np.diff(self.frequencies).min() if high > low else 0.001 * low
        if not low - margin <= frequency <= high + margin:
            raise InputError(f"{self.name} covers {low:,.0f} to {high:,.0f} Hz, not {frequency:,.0f}. Give one in Hz.")
        return int(np.abs(self.frequencies - frequency).argmin())

    def columns(self) -> list[Typed]:
        check_width(len(self.frequencies) + 1, self.name)
        bins = (Typed(f"{hertz:.0f} Hz", power) for hertz, power in zip(self.frequencies, self.power.T, strict=True))
        return [Typed("time", self.times), *bins]


def read_scan(text: str, name: str) -> Scan:
    """A sweep ends where a hop comes again."""
    sweeps: list[dict[float, Hop]] = [{}]
    firsts: dict[float, Hop] = {}
    lines, notes = text.split("\n"), []
    for number, line in enumerate(lines, 1):
        if not line.strip(", \t"):
            continue
        try:
            hop = parse_hop(line)
            first = firsts.setdefault(hop.low, hop)
            if (len(hop.power), hop.step) != (len(first.power), first.step):
                raise ValueError(
                    f"it has {counted(len(hop.power), 'bin')} of {hop.step:g} Hz, unlike that hop's first line"
                )
        except ValueError as error:
            if number < len(lines) or not firsts:
                raise InputError(f"{name}, line {number} is not of this rtl_power scan ({error}). Remove it.") from None
            notes.append("the unfinished last line dropped")
            break
        if hop.low in sweeps[-1]:
            sweeps.append({})
        sweeps[-1][hop.low] = hop
    return _assembled(sweeps, [firsts[low] for low in sorted(firsts)], name, notes)


def _assembled(sweeps: list[dict[float, Hop]], hops: list[Hop], name: str, notes: list[str]) -> Scan:
    frequencies = np.concatenate([hop.low + hop.step * np.arange(len(hop.power)) for hop in hops])
    if len(sweeps) * len(frequencies) > MOST_FILLED * sum(len(hop.power) for each in sweeps for hop in each.values()):
        raise InputError(f"{name} mixes scans of different bands. Give each a file.")
    starts = dict(zip((hop.low for hop in hops), edges_of([len(hop.power) for hop in hops]), strict=False))
    power = np.full((len(sweeps), len(frequencies)), np.nan)
    for row, sweep in zip(power, sweeps, strict=True):
        for low, hop in sweep.items():
            row[starts[low] : starts[low] + len(hop.power)] = hop.power
    times = np.array([next(iter(sweep.values())).time for sweep in sweeps])
    frequencies, kept = np.unique(frequencies, return_index=True)  # hops may overlap
    return Scan(name, times, frequencies, power[:, kept], [f"an rtl_power scan of {counted(len(kept), 'bin')}", *notes])
