"""Fitting a sensor to one channel, or to every bin of a scan."""

import math
import warnings
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import logsumexp

from bimarkov.applications.spectrum.power import FEWEST_READINGS, checked_readings, known
from bimarkov.applications.spectrum.sensor import Sensor
from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data import Series
from bimarkov.errors import InputError, SetAsideWarning
from bimarkov.fitting.fit import fit
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import INTERRUPTED
from bimarkov.fitting.wild import NONE_WILD, find_wild
from bimarkov.io.scans import Scan
from bimarkov.models.channels import Gaussian
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain

PHASES = range(1, 7)
TOLERANCE, LEAST_GAIN = 1e-7, 2e-3  # per reading and in all; the long crawl beyond them changes no prediction
STAYS_PER_SQUARE = 10  # r phases bring about 4 r² parameters, which only the stays' lengths can settle
FEWEST_BURSTS = 3  # different loud readings, for their level to have a spread
FLOOR_QUANTILE, MARGIN = 0.1, 2.0  # a level this many dB above the quiet bins of its scan is no noise


class Candidates(NamedTuple):
    """The fits of two plain levels and of two with phases, and of one level if the readings show no second."""

    plain: Fit
    bivariate: Fit
    steady: Fit | None


def fit_sensor(power: Any, phases: int | range = PHASES, busy_above: float | None = None, rng: Seed = 0) -> Sensor:
    """Fit an idle and a busy level, or a single one if the readings show no second.

    Args:
        power: A reading in dB for each slot, at least 100 in all.
        phases: In each level, or a range for BIC to choose from. One makes a plain HMM.
        busy_above: The mean power in dB beyond which a level is busy. By default the louder level is.
    """
    model, result = _best(checked_readings(power), phases, rng)
    return Sensor(model, busy_above, result)


def _best(readings: Floats, phases: int | range, rng: Seed) -> tuple[HiddenChain, Fit | None]:
    if not np.ptp(values := known(readings)):  # as in a blanked bin
        return HiddenChain(DiscreteChain([[1]]), Gaussian(values[:1], 1)), None
    found = candidates(readings, phases, rng)
    best = found.steady or found.bivariate
    return cast(HiddenChain, best.model), best


def candidates(readings: Floats, phases: int | range, rng: Seed) -> Candidates:
    """A range of phases is searched only as far as it can pay.

    Most bins of a scan hold only noise, where phases have nothing to describe and the search for them is slowest.
    """
    wild = find_wild([Series(readings)], "hidden", "gaussian").get(0, NONE_WILD)
    steady, plain = (_fit(_without(readings, wild), levels, 1, rng) for levels in (1, 2))
    loud = wild[readings[wild] > np.nanmedian(readings)]
    if len(np.unique(readings[loud])) >= FEWEST_BURSTS and not _has_two_levels(plain, steady):
        wild = np.setdiff1d(wild, loud)  # on a channel that shows nothing else, these are the transmissions
        steady, plain = (_fit(_without(readings, wild), levels, 1, rng) for levels in (1, 2))
    if len(wild):
        count = f"{len(wild):,} isolated reading{'s' * (len(wild) > 1)}"
        message = f"Treated as missing {count} far beyond all the others. Reading {wild[0]} is {readings[wild[0]]:g}."
        warnings.warn(message, SetAsideWarning, 4)
    if isinstance(phases, range):
        jumps: Any = plain.model.statistics(plain.records).jumps
        most = np.sqrt((jumps[0, 1] + jumps[1, 0]) / STAYS_PER_SQUARE) if _has_two_levels(plain, steady) else 1
        phases = phases[: max(1, sum(each <= most for each in phases))]
    bivariate = plain if phases in (1, range(1, 2)) else _fit(_without(readings, wild), 2, phases, rng)
    return Candidates(plain, bivariate, None if _has_two_levels(bivariate, steady) else steady)


def _without(readings: Floats, places: Integers) -> Floats:
    readings = readings.copy()
    readings[places] = np.nan
    return readings


def _has_two_levels(two: Fit, one: Fit) -> bool:
    """Whether BIC prefers two levels, and they either stand apart or persist.

    Two that do neither only describe the shape of the noise, which in dB is skewed, and may be coarsely rounded.
    """
    model: Any = two.model
    law, means = model.stationary, model.channel.means
    between = np.exp(model.channel.log_density(np.linspace(means[0], means[1], 100)))[:, model.laws] @ law
    has_dip = between.min() < min(between[0], between[-1]) / 2
    if two.bic >= one.bic or has_dip:
        return two.bic < one.bic
    readings = known(cast(Series, two.records[0]).values)
    if_independent = logsumexp(model.channel.log_density(readings)[:, model.laws], axis=1, b=law).sum()
    return bool(two.log_likelihood - if_independent > len(law) / 2 * math.log(len(readings)))


def _fit(readings: Floats, levels: int, phases: int | range, rng: Seed) -> Fit:
    tol = max(TOLERANCE, LEAST_GAIN / len(readings))
    result = fit(readings, "hidden", levels=levels, phases=phases, tol=tol, wild="keep", rng=rng)
    if result.reason == INTERRUPTED:  # this is one fit of many, and Ctrl-C must end them all
        raise KeyboardInterrupt
    return result


def fit_bins(
    scan: Any, phases: int | range = PHASES, busy_above: float | None = None, rng: Seed = 0
) -> list[Sensor | None]:
    """A sensor for each bin of a `Scan`, or each column of an array; None for a bin that cannot be fitted.

    Such a bin has under 100 readings, or only two values. Without `busy_above`, a bin's louder level is busy, and so
    is any level 2 dB above the scan's noise floor. That floor is the 10th percentile of the bins' quieter levels.
    """
    power: Floats = scan.power if isinstance(scan, Scan) else np.asarray(scan, np.float64)
    if power.ndim != 2:
        raise InputError(f"The power has the shape {power.shape}. Give a row for each sweep and a column for each bin.")
    fitted, progress = {}, Progress(None)
    for number, readings in enumerate(power.T):
        if len(values := known(readings)) >= FEWEST_READINGS and len(np.unique(values)) != 2:
            fitted[number] = _best(checked_readings(readings), phases, rng)
        progress.count("Bin", number + 1, power.shape[1])
    progress.clear()
    if not fitted:
        raise InputError(
            f"Sensing needs at least {FEWEST_READINGS} readings with some noise, but no bin has them in these "
            f"{len(power):,} sweeps. Record for longer."
        )
    means = {number: model.channel.free["means"] for number, (model, _) in fitted.items()}
    limit = float(np.quantile([each.min() for each in means.values()], FLOOR_QUANTILE)) + MARGIN
    sensors: list[Sensor | None] = [None] * power.shape[1]
    for number, (model, result) in fitted.items():
        own = limit if len(means[number]) == 1 else min(limit, means[number].mean())
        sensors[number] = Sensor(model, own if busy_above is None else busy_above, result)
    return sensors
