"""Fitting a sensor to one channel, or to every bin of a scan."""

from typing import Any, cast

import numpy as np

from bimarkov.applications.spectrum.levels import candidates
from bimarkov.applications.spectrum.power import FEWEST_READINGS, checked_readings, known
from bimarkov.applications.spectrum.sensor import Sensor
from bimarkov.arrays import Floats, Seed
from bimarkov.errors import InputError
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.io.scans import Scan
from bimarkov.models.channels import Gaussian
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.words import counted

PHASES = range(1, 7)
FLOOR_QUANTILE, MARGIN = 0.1, 2.0  # a level this many dB above the quiet bins of its scan is no noise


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
            f"Sensing needs at least {FEWEST_READINGS} readings with some noise, but no bin has them in "
            f"{counted(len(power), 'sweep')}. Record for longer."
        )
    means = {number: model.channel.free["means"] for number, (model, _) in fitted.items()}
    limit = float(np.quantile([each.min() for each in means.values()], FLOOR_QUANTILE)) + MARGIN
    sensors: list[Sensor | None] = [None] * power.shape[1]
    for number, (model, result) in fitted.items():
        own = limit if len(means[number]) == 1 else min(limit, means[number].mean())
        sensors[number] = Sensor(model, own if busy_above is None else busy_above, result)
    return sensors
