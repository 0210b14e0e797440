"""One recording, and the conditions under which it was made."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from bimarkov.applications.ion_channels.idealising import MOST_CHANNELS, Idealisation, idealise
from bimarkov.arrays import Floats
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import as_records
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.io.opening import open_source
from bimarkov.io.options import Options
from bimarkov.io.reading import reading_of
from bimarkov.models import checks

LEVEL_WORDS = {"shut": 0, "closed": 0, "close": 0, "s": 0, "c": 0, "open": 1, "o": 1}


@dataclass(frozen=True)
class Patch:
    """Idealised periods or raw current from one patch.

    Attributes:
        data: `Dwells`, an array of current, or a list of either.
        concentration: In molar.
        dead_time: One to impose. Raw current is then idealised and fitted as periods, and not directly.
        critical_time: Shut times longer than this cut the record into groups, and are not fitted.
        ends: The vectors at a group's ends: "chs" for bursts of one activation, or "equilibrium" for clusters.
        channels: How many identical, independent channels the record shows.
        dt: The time between samples of raw current.
        opens: Whether an opening moves raw current "up" or "down", where the baseline is not near zero.
    """

    data: Any
    concentration: float | None = None
    dead_time: float | None = None
    critical_time: float | None = None
    ends: str = "chs"
    channels: int = 1
    dt: float | None = None
    opens: str | None = None
    name: str = "the patch"
    description: str = ""

    def __post_init__(self) -> None:
        checks.choice(self.ends, "ends", ("chs", "equilibrium"))
        checks.whole_number(self.channels, "channels", 1, MOST_CHANNELS)
        if not isinstance(self._given[0], Dwells | Series):
            raise InputError(f"{self.name} is {self._given[0]!r}. Give Dwells, or samples of current.")
        if self.has_current and self.dt is None:
            raise InputError(f"{self.name} does not give the time between its samples. Give it as dt= (--dt).")
        if self.channels > 1 and (self.dead_time or self.critical_time):
            raise InputError("A dead time or a critical time needs a single channel. Fit the raw current directly.")

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        column: str | int | None = None,
        options: Options | None = None,
        **conditions: Any,
    ) -> Self:
        """Read a .scn, .dwt or .abf file, or a table of dwells or of current. `conditions` are the attributes."""
        options = replace(options or Options(), column=column)
        if os.fspath(path).lower().removesuffix(".gz").endswith((".scn", ".dwt")):
            # These lists lose their sublevels on reading, so the dead time must come first.
            options = replace(
                options, dead_time=conditions.get("dead_time"), classes=conditions.get("channels", 1) != 1
            )
        with open_source(path, options) as source:
            reading = reading_of(source, options, options.kinds(["dwells", "series"]), in_seconds=True)
        patch: dict[str, Any] = {"dt": reading.dt, "name": Path(path).name, "description": reading.description}
        return cls(reading.data, **patch | {name: value for name, value in conditions.items() if value is not None})

    @cached_property
    def _given(self) -> Sequence[Any]:
        return list(map(_numbered, as_records(self.data)[0]))

    @property
    def has_current(self) -> bool:
        return isinstance(self._given[0], Series)

    @property
    def is_raw(self) -> bool:
        """Whether a fit goes to the samples themselves."""
        return self.has_current and self.dead_time is None and self.critical_time is None

    @property
    def sweeps(self) -> list[Floats]:
        """The raw current."""
        return [each.values for each in self._given]

    @cached_property
    def idealisation(self) -> Idealisation:
        """That of the raw current."""
        return idealise(self.sweeps, self.dt or 0.0, self.channels, self.opens)

    @cached_property
    def periods(self) -> list[Dwells]:
        """The whole record's periods, with the dead time imposed."""
        if self.has_current:
            return self.idealisation.dwells(self.dead_time)
        for record in self._given:
            if record.levels.dtype.kind == "U" or not 0 <= record.levels.min() <= record.levels.max() <= self.channels:
                raise InputError(
                    f"{self.name} has the levels {np.unique(record.levels)[:9]}. Give open and shut; or the number of "
                    "open channels, and how many there are as channels= (--channels)."
                )
        if self.dead_time is None or all(
            record.declares_dead_time and record.dead_time == self.dead_time for record in self._given
        ):
            return list(self._given)
        # A segment with no period that long shows nothing. If all are so, the first raises the error.
        seen = [record for record in self._given if record.durations.max() >= self.dead_time] or self._given[:1]
        return [record.impose_dead_time(self.dead_time) for record in seen]

    @cached_property
    def records(self) -> list[Any]:
        """What a fit uses: the sweeps, the groups or the periods."""
        if self.is_raw or self.critical_time is None:
            return self.sweeps if self.is_raw else self.periods
        groups = [each for record in self.periods for each in record.groups(self.critical_time, self.ends != "chs")]
        if not groups:
            raise InputError(f"{self.name} has no whole group of openings. Give a shorter critical time.")
        return groups

    @property
    def group_lengths(self) -> Floats:
        """The time from the start of each group to its end."""
        return np.array([group.durations.sum() for group in self.records] if self.critical_time else [])

    def durations(self, level: int) -> Floats:
        """The lengths of the whole periods in a level, within groups if there are any."""
        records = self.periods if self.is_raw else self.records
        whole = (each.part(0, len(each) - each.censored) for each in records if len(each) > each.censored)
        return np.concatenate([np.empty(0), *(each.durations[each.levels == level] for each in whole)])


def _numbered(record: Any) -> Any:
    """A record, with 0 and 1 for any levels that are words for shut and open."""
    if not isinstance(record, Dwells) or record.levels.dtype.kind != "U":
        return record
    labels, which = np.unique(record.levels, return_inverse=True)
    levels = [LEVEL_WORDS.get(label.lower()) for label in labels]
    if levels not in ([0, 1], [1, 0]):
        return record
    dead_time = record.dead_time if record.declares_dead_time else None
    return Dwells(np.array(levels)[which], record.durations, record.censored, dead_time, record.critical_time)
