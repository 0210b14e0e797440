"""Readings of power: from a receiver's file, and whether they can be fitted."""

from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import floats
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.io.opening import open_source
from bimarkov.io.options import Column, Options
from bimarkov.io.reading import one_line, reading_of
from bimarkov.io.scans import Scan
from bimarkov.words import counted

FEWEST_READINGS = 100  # with 50, a chance of idle can be off by a half; with 10, noise often makes two levels
MOST_IF_LINEAR = 0.1  # a power in dB that varies does not stay between zero and this


def read_power(path: Any, column: Column | None = None, **options: Any) -> Any:
    """A `Scan` from an rtl_power log, or an array from a table of readings. `options` are those of `bimarkov.read`."""
    return read_described(path, Options(column=column, **options))[0]


def read_described(path: Any, options: Options) -> tuple[Any, str]:
    """The same, and a line on how the file was read."""
    with open_source(path, options, Scan) as source:
        if isinstance(source, Scan):
            return source, one_line(f"Read {counted(len(source.power), 'sweep')} from {source.name}", *source.notes)
        reading = reading_of(source, options, ["series"])
    if not isinstance(reading.data, np.ndarray):
        raise InputError(f"{source.name} is not one record in equal slots. Give one reading for each slot.")
    return reading.data, reading.description


def known(readings: Floats) -> Floats:
    """The readings that are not missing."""
    return readings[~np.isnan(readings)]


def checked_readings(power: Any) -> Floats:
    """Enough readings of one channel for a fit."""
    if isinstance(power, Scan) or np.ndim(power) != 1:
        raise InputError("The power is not one reading for each slot. For a scan, use fit_bins or scan.at(frequency).")
    readings = floats(Series(power).values, "power")
    values = known(readings)
    if len(values) < FEWEST_READINGS:
        raise InputError(
            f"Sensing needs at least {FEWEST_READINGS} readings, but the power has {len(values)}. Record for longer."
        )
    if 0 <= values.min() < values.max() < MOST_IF_LINEAR:
        raise InputError(
            f"The readings run from {values.min():.3g} to {values.max():.3g}, so they are not in dB. "
            "Give 10 log10 of the power."
        )
    return readings
