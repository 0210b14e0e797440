"""Probes of one path: when each was sent, and how long its reply took."""

from typing import Any

import numpy as np

from bimarkov.arrays import Flags, Floats
from bimarkov.data.checks import as_array, floats, require_each, span
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.io.opening import open_source
from bimarkov.io.options import PER_SECOND, Column, Options, option
from bimarkov.io.pings import Pings
from bimarkov.io.reading import one_line, reading_of
from bimarkov.words import counted

PING_INTERVAL = 1.0  # every ping's default, in seconds
FEWEST_PROBES = 20


class Probes:
    """Delays in ms, with NaN for a lost probe, at given `times` or every `interval` seconds.

    A reply that takes more than `timeout` ms counts as lost.

    Attributes:
        times: In seconds from the first probe.
        description: One line on where they came from.
    """

    def __init__(
        self, delays: Any, times: Any = None, interval: Any = None, timeout: Any = None, description: str = ""
    ) -> None:
        if (times is None) == (interval is None):
            raise InputError("Probes need their times or the interval between them. Give one of the two.")
        if (given := as_array(delays, "delays", 2)).dtype.kind == "m":
            delays = given / np.timedelta64(1, "ms")
        series = Series(delays, times)
        if series.values.ndim != 1:
            raise InputError(f"delays has the shape {series.values.shape}. Give one delay for each probe.")
        delays = floats(series.values, "delays")
        require_each(delays, lambda x: ~(x < 0), "delays", "A delay cannot be negative. Use NaN for a lost probe.")
        self.delays: Floats = delays if timeout is None else np.where(delays > span(timeout, "timeout"), np.nan, delays)
        steps = np.arange(len(delays), dtype=np.float64)
        self.times: Floats = span(interval, "interval") * steps if series.gaps is None else np.cumsum(series.gaps)
        if timed_out := np.count_nonzero(self.lost & ~np.isnan(delays)):
            description = f"{description} The timeout makes {timed_out:,} more lost.".lstrip()
        self.description = description

    @property
    def lost(self) -> Flags:
        """Which probes had no reply."""
        return np.isnan(self.delays)

    def __len__(self) -> int:
        return len(self.delays)

    def __repr__(self) -> str:
        return f"Probes({len(self):,} sent, {np.count_nonzero(self.lost):,} lost)"


def require_enough(count: int) -> None:
    """Refuse to model a path from a handful of probes."""
    if count < FEWEST_PROBES:
        raise InputError(
            f"A fit needs at least {FEWEST_PROBES} probes, but has {count}. Send more, as by ping -c 1000."
        )


def read_probes(
    path: Any,
    column: Column | None = None,
    *,
    interval: float | None = None,
    timeout: float | None = None,
    **options: Any,
) -> Probes:
    """Read the output of ping, or a table of delays in which a lost probe is a missing value.

    Delays are in ms, unless their column's name ends in another unit.
    `interval` is for a file that gives no times. `options` are those of `bimarkov.read`, such as `time`.
    """
    settings = Options(column=column, **options)
    with open_source(path, settings, Pings) as source:
        if isinstance(source, Pings):
            delays, times, step = source.delays, source.times, source.interval
            assumed = [f"taken to be {PING_INTERVAL:g} s apart"] * (times is None and not step and interval is None)
            description = one_line(f"Read {counted(len(delays), 'probe')} from {source.name}", *source.notes, *assumed)
            step = step or PING_INTERVAL
        else:
            reading = reading_of(source, settings, ["series"], in_seconds=True)
            if isinstance(data := reading.data, list):
                raise InputError(f"{source.name} has several records. Give one path's, or {option('group', 'none')}.")
            delays, times = (data.values, np.cumsum(data.gaps)) if isinstance(data, Series) else (data, None)  # type: ignore[arg-type]
            step, description = reading.dt, reading.description
            if reading.unit not in (None, "ms") and delays.dtype.kind == "f":
                delays = delays * (PER_SECOND["ms"] / PER_SECOND[reading.unit])
                description = one_line(description.removesuffix("."), f"delays in {reading.unit}, read as ms")
            if times is None and step is None and interval is None:
                raise InputError(
                    f"{source.name} does not say when its probes were sent. Give the {option('interval')}."
                )
    if interval is None and times is not None:
        return Probes(delays, times, None, timeout, description)
    return Probes(delays, None, step if interval is None else interval, timeout, description)
