"""An energy detector, a plain HMM and the bivariate chain, side by side on readings that none was fitted to."""

from typing import Any, NamedTuple, cast

import numpy as np

from bimarkov.applications.spectrum.fitting import PHASES
from bimarkov.applications.spectrum.levels import candidates
from bimarkov.applications.spectrum.power import FEWEST_READINGS, checked_readings, known
from bimarkov.applications.spectrum.sensor import Sensor
from bimarkov.arrays import Flags, Floats, Seed
from bimarkov.errors import InputError
from bimarkov.io.scans import Scan
from bimarkov.models import checks
from bimarkov.models.hidden import HiddenChain

DETECTORS = ("energy detector", "plain HMM", "bivariate chain")
FEWEST_HELD_OUT = 20


class Curve(NamedTuple):
    """A detector at every threshold.

    Attributes:
        false_alarms: The share of idle slots that were called busy, ascending.
        misses: The share of busy slots that were called idle.
        errors: The share of all slots that were called wrongly.
    """

    false_alarms: Floats
    misses: Floats
    errors: Floats

    @classmethod
    def of(cls, scores: Floats, busy: Flags) -> "Curve":
        """For the detector that calls the slots with the highest scores busy."""
        ranks = np.unique(-scores, return_inverse=True)[1]
        alarms, caught = (np.append(0.0, np.cumsum(np.bincount(ranks, each))) for each in (~busy, busy))
        if not (alarms[-1] and caught[-1]):
            raise InputError(f"The held-out slots are all {'busy' if caught[-1] else 'idle'}. Give a longer record.")
        return cls(alarms / alarms[-1], 1 - caught / caught[-1], (alarms + caught[-1] - caught) / len(busy))

    def error_at(self, false_alarm: Any) -> Any:
        """The share of errors at some rates of false alarms. Between two thresholds, a coin chooses."""
        return np.interp(false_alarm, self.false_alarms, self.errors)


def compare_detectors(
    power: Any, horizon: Any = 1, busy: Any = None, phases: int | range = PHASES, rng: Seed = 0
) -> Any:
    """Fit to the first half of the readings, predict throughout the second, and give each detector's `Curve` by name.

    Args:
        power: The readings of one channel; or a `Scan` or a column for each bin, whose predictions are pooled.
        horizon: How many slots ahead. Several give a list, from the same fits.
        busy: Which slots truly were. Without it, a slot counts as busy if its own reading is over the energy
            detector's threshold, which puts as many training readings above it as the plain HMM has busy slots.
        phases: Of the bivariate chain, as in `fit_sensor`.
    """
    power = np.asarray(power.power if isinstance(power, Scan) else power, np.float64)
    half, horizons = len(power) // 2, [checks.whole_number(each, "horizon", 1) for each in np.ravel(horizon).tolist()]
    if len(power) < (fewest := 2 * max(FEWEST_READINGS, FEWEST_HELD_OUT + max(horizons, default=0))):
        raise InputError(f"A comparison needs {fewest:,} slots, but the power has {len(power):,}. Record for longer.")
    if busy is not None and (np.shape(busy) != power.shape or not np.isin(busy, (0, 1)).all()):
        raise InputError("busy does not match the readings. Give 1 or 0 for each.")
    power = power.reshape(len(power), -1)
    parts: dict[int, list[Floats]] = {steps: [] for steps in horizons}
    for number, readings in enumerate(power.T):
        training = known(readings[:half])
        if power.shape[1] > 1 and (len(training) < FEWEST_READINGS or len(np.unique(training)) < 3):
            continue
        fits = candidates(checked_readings(readings[:half]), phases, rng)
        sensors = [Sensor(cast(HiddenChain, each.model)) for each in (fits.plain, fits.bivariate)]
        energy = readings - np.quantile(training, 1 - sensors[0].occupancy, method="lower")
        truth = np.heaviside(energy, 0) if busy is None else np.reshape(busy, power.shape)[:, number]
        for steps, found in parts.items():
            scores = np.array([energy, *(-sensor.chances(readings, steps).ahead for sensor in sensors)])
            found.append(np.vstack([scores[:, half:-steps], truth[half + steps :]]))
    results = [_pooled(parts[steps]) for steps in horizons]
    return results if np.ndim(horizon) else results[0]


def _pooled(parts: list[Floats]) -> dict[str, Curve]:
    """Each part has a row of scores for each detector, and then the truth."""
    if not parts:
        raise InputError("No bin's readings vary enough to fit. Record for longer.")
    table = np.hstack(parts)
    *scores, truth = table[:, ~np.isnan(table).any(axis=0)]
    return {name: Curve.of(each, truth > 0) for name, each in zip(DETECTORS, scores, strict=True)}
