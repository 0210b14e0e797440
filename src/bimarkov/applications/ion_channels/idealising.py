"""From raw current to the number of open channels at each sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data import Dwells, as_records
from bimarkov.data.checks import span
from bimarkov.data.dwells import resolved
from bimarkov.errors import InputError
from bimarkov.fitting.fit import fit
from bimarkov.models import checks
from bimarkov.models.hidden import HiddenChain

PHASES = 2  # so that flickers and long stays each have their own odds
NEAR_ZERO = 0.35  # of the distance to the furthest level: a baseline this close to zero is plainly the baseline
DEAD_SAMPLES = 2.5  # about the rise time of a filter at a fifth to a tenth of the sampling rate


@dataclass(frozen=True)
class Idealisation:
    """The likeliest course of a current.

    Attributes:
        levels: For each sweep, the number of open channels at each sample.
        currents: The mean current with 0, 1, 2 ... channels open.
        noise: Its standard deviation in each of those levels.
        dt: The time between samples.
    """

    levels: list[Integers]
    currents: Floats
    noise: Floats
    dt: float

    @property
    def open_probability(self) -> float:
        """The share of the time that one channel is open."""
        return float(np.concatenate(self.levels).mean() / (len(self.currents) - 1))

    def dwells(self, dead_time: float | None = None) -> list[Dwells]:
        """The periods in each sweep, less the two that its ends cut short.

        The dead time is 2.5 samples unless it is given. Keep it halfway between two whole numbers of samples.
        """
        dead_time, records = DEAD_SAMPLES * self.dt if dead_time is None else dead_time, []
        for levels in self.levels:
            runs = Dwells.merged(levels, np.ones(len(levels)))
            seen = resolved(runs.levels, runs.durations * self.dt, True, dead_time)
            if seen and len(seen[0]) > 2:
                records.append(Dwells(seen[0][1:-1], seen[1][1:-1], False, dead_time))
        if not records:
            raise InputError(f"The current has no whole period of {dead_time:g} s or more. Give a longer stretch.")
        return records


def idealise(current: Any, dt: float, channels: int = 1, opens: str | None = None, rng: Seed = 0) -> Idealisation:
    """Fit a hidden chain with a level for each number of open channels, and find its likeliest path.

    Args:
        current: An array of samples, or a list with one for each sweep. The baseline must not drift.
        dt: The time between samples.
        channels: The most that are ever open together.
        opens: Whether an opening moves the current "up" or "down". Left out, the baseline is the level near zero.
    """
    sweeps, channels = as_records(current)[0], checks.whole_number(channels, "channels", 1, 20)
    if not span(dt, "dt"):
        raise InputError("dt is 0. Give the time between samples, in seconds.")
    if opens is not None:
        checks.choice(opens, "opens", ("up", "down"))
    found = fit(sweeps, "hidden", levels=channels + 1, phases=PHASES, rng=rng)
    assert isinstance(found.model, HiddenChain)
    means, variances = (found.model.channel.free[name] for name in ("means", "variances"))
    if means.ndim > 1:
        raise InputError(f"The current has {means.shape[1]} columns. Choose one.")
    if opens is None:
        if np.abs(means[[0, -1]]).min() > NEAR_ZERO * np.ptp(means):
            raise InputError(
                f"The current's levels run from {means[0]:.3g} to {means[-1]:.3g}, and neither end is near enough to "
                "zero to be taken for shut. Say which way the channel opens, with opens='up' or 'down' (--opens)."
            )
        opens = "up" if abs(means[0]) < abs(means[-1]) else "down"
    order = np.arange(channels + 1)[:: 1 if opens == "up" else -1]
    levels = [order[path] for path in found.model.viterbi(list(found.records))]
    return Idealisation(levels, means[order], np.sqrt(variances[order]), float(dt))
