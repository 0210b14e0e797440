"""From a receiver's file to a sensor for one channel, or for every bin of a scan."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from bimarkov.applications.spectrum.sensor import Sensor
from bimarkov.arrays import Floats, Seed
from bimarkov.errors import InputError
from bimarkov.fitting.fit import fit
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import INTERRUPTED
from bimarkov.io.opening import open_source
from bimarkov.io.options import Column, Options
from bimarkov.io.reading import one_line, reading_of
from bimarkov.io.scans import Scan
from bimarkov.models.channels import Gaussian
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain

PHASES = range(1, 7)
TOLERANCE, LEAST_GAIN = 1e-7, 2e-3  # per reading and in all; the long crawl beyond them changes no prediction
STAYS_PER_SQUARE = 10  # r phases bring about 4 r² parameters, which only the stays' lengths can settle
FLOOR_QUANTILE, MARGIN = 0.1, 2.0  # a level this many dB above the quiet bins of its scan is no noise


def read_power(path: Any, column: Column | None = None, **options: Any) -> Any:
    """A `Scan` from an rtl_power log, or an array from a table of readings. `options` are those of `bimarkov.read`."""
    return read_described(path, Options(column=column, **options))[0]


def read_described(path: Any, options: Options) -> tuple[Any, str]:
    """The same, and a line on how the file was read."""
    with open_source(path, options, Scan) as source:
        if isinstance(source, Scan):
            return source, one_line(f"Read {len(source.power):,} sweeps from {source.name}", *source.notes)
        reading = reading_of(source, options, ["series"])
    if not isinstance(reading.data, np.ndarray):
        raise InputError(f"{source.name} is not one record in equal slots. Give one reading for each slot.")
    return reading.data, reading.description


def fit_sensor(power: Any, phases: int | range = PHASES, busy_above: float | None = None, rng: Seed = 0) -> Sensor:
    """Fit an idle and a busy level, or a single one if BIC finds no second.

    Args:
        power: A reading in dB for each slot.
        phases: In each level, or a range for BIC to choose from. One makes a plain HMM.
        busy_above: The mean power in dB beyond which a level is busy. By default the louder level is.
    """
    model, result = _fitted(power, phases, rng)
    return Sensor(model, busy_above, result)


def _fitted(power: Any, phases: int | range, rng: Seed) -> tuple[HiddenChain, Fit | None]:
    if isinstance(power, Scan) or np.ndim(power) != 1:
        raise InputError("The power is not one reading for each slot. For a scan, use fit_bins or scan.at(frequency).")
    known = np.asarray(power, np.float64)[~np.isnan(power)]
    if len(known) and not np.ptp(known):  # as in a blanked bin
        return HiddenChain(DiscreteChain([[1]]), Gaussian(known[:1], 1)), None
    steady, _, bivariate = candidates(power, phases, rng)
    best = min(steady, bivariate, key=lambda each: each.bic)
    return cast(HiddenChain, best.model), best


def candidates(power: Any, phases: int | range, rng: Seed) -> tuple[Fit, Fit, Fit]:
    """One level, two plain ones, and two with phases. A range of phases is searched only as far as it can pay.

    Most bins of a scan hold only noise, where phases have nothing to describe and the search for them is slowest.
    """
    steady, plain = _fit(power, 1, 1, rng), _fit(power, 2, 1, rng)
    if isinstance(phases, range):
        jumps: Any = plain.model.statistics(plain.records).jumps
        most = np.sqrt((jumps[0, 1] + jumps[1, 0]) / STAYS_PER_SQUARE) if plain.bic < steady.bic else 1
        phases = phases[: max(1, sum(each <= most for each in phases))]
    bivariate = plain if phases in (1, range(1, 2)) else _fit(power, 2, phases, rng)
    return steady, plain, bivariate


def _fit(power: Any, levels: int, phases: int | range, rng: Seed) -> Fit:
    tol = max(TOLERANCE, LEAST_GAIN / max(len(power), 1))
    result = fit(power, "hidden", levels=levels, phases=phases, tol=tol, rng=rng)
    if result.reason == INTERRUPTED:  # this is one fit of many, and Ctrl-C must end them all
        raise KeyboardInterrupt
    return result


def fit_bins(
    scan: Any, phases: int | range = PHASES, busy_above: float | None = None, rng: Seed = 0
) -> list[Sensor | None]:
    """A sensor for each bin of a `Scan`, or each column of an array; None for a bin with too few readings.

    Without `busy_above`, a bin's louder level is busy, and so is any level 2 dB above the scan's noise floor. That
    floor is the 10th percentile of the bins' quieter levels.
    """
    power: Floats = scan.power if isinstance(scan, Scan) else np.asarray(scan, np.float64)
    if power.ndim != 2:
        raise InputError(f"The power has the shape {power.shape}. Give a row for each sweep and a column for each bin.")
    fitted, progress = {}, Progress(None)
    for number, readings in enumerate(power.T):
        known = readings[~np.isnan(readings)]
        if len(known) > 2 and len(np.unique(known)) != 2:
            fitted[number] = _fitted(readings, phases, rng)
        progress.count("Bin", number + 1, power.shape[1])
    progress.clear()
    if not fitted:
        raise InputError(f"No bin has enough readings to fit: there are {len(power):,} sweeps. Record for longer.")
    means = {number: model.channel.free["means"] for number, (model, _) in fitted.items()}
    limit = float(np.quantile([each.min() for each in means.values()], FLOOR_QUANTILE)) + MARGIN
    sensors: list[Sensor | None] = [None] * power.shape[1]
    for number, (model, result) in fitted.items():
        sensor = Sensor(model, limit if len(means[number]) == 1 else min(limit, means[number].mean()), result)
        sensors[number] = sensor if busy_above is None else replace(sensor, busy_above=busy_above)
    return sensors
