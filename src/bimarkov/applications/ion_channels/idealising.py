"""From raw current to the number of open channels at each sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.checks import span
from bimarkov.data.dwells import Dwells, resolved
from bimarkov.data.records import as_records
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.fitting.fit import fit
from bimarkov.fitting.result import Fit
from bimarkov.models import checks

PHASES = 2  # so that flickers and long stays each have their own odds
NEAR_ZERO = 0.35  # of the distance to the furthest level: a baseline this close to zero is plainly the baseline
COLOURED = 0.2  # the correlation of neighbouring samples' noise that shows a filter
NORMAL_QUARTILES = 1.349  # standard deviations from one to the other
DEAD_SAMPLES = 2.5  # about the rise time of a filter at a fifth to a tenth of the sampling rate
MOST_CHANNELS = 20


@dataclass(frozen=True)
class Idealisation:
    """The likeliest course of a current.

    Attributes:
        levels: For each sweep, the number of open channels at each sample.
        currents: The mean current with 0, 1, 2 ... channels open.
        noise: Its standard deviation in each of those levels.
        dt: The time between samples.
        is_filtered: Whether the noise is correlated. The path is then that for equal noise in all levels.
    """

    levels: list[Integers]
    currents: Floats
    noise: Floats
    dt: float
    is_filtered: bool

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
    sweeps, channels = as_records(current)[0], checks.whole_number(channels, "channels", 1, MOST_CHANNELS)
    if not span(dt, "dt"):
        raise InputError("dt is 0. Give the time between samples, in seconds.")
    if opens is not None:
        checks.choice(opens, "opens", ("up", "down"))
    if not isinstance(sweeps[0], Series) or sweeps[0].values.ndim > 1:
        raise InputError(f"The current is {sweeps[0]!r}. Give one column of samples.")
    learn = partial(fit, sweeps, "hidden", levels=channels + 1, phases=PHASES, rng=rng)
    paths, means, variances = _decoded(learn())
    # Behind a filter some samples lie between the levels. Given a noise of its own, one level would take them all.
    if is_filtered := _noise_correlation(sweeps, paths, means) > COLOURED:
        paths = _decoded(learn(constraints="equal variances"))[0]
        means, variances = _robust_levels(sweeps, paths, means, variances)
    if opens is None:
        if np.abs(means[[0, -1]]).min() > NEAR_ZERO * np.ptp(means):
            raise InputError(
                f"The current's levels run from {means[0]:.3g} to {means[-1]:.3g}, and neither end is near enough to "
                "zero to be taken for shut. Say which way the channel opens, with opens='up' or 'down' (--opens)."
            )
        opens = "up" if abs(means[0]) < abs(means[-1]) else "down"
    order = np.arange(channels + 1)[:: 1 if opens == "up" else -1]
    return Idealisation(
        [order[path] for path in paths], means[order], np.sqrt(variances[order]), float(dt), is_filtered
    )


def _decoded(found: Fit) -> tuple[list[Integers], Floats, Floats]:
    model: Any = found.model
    return model.viterbi(list(found.records)), model.channel.means, model.channel.variances


def _robust_levels(sweeps: Sequence[Any], paths: list[Integers], means: Floats, variances: Floats) -> Floats:
    """The means and variances, from quartiles, which the samples between the levels hardly move."""
    samples, levels, result = (
        np.concatenate([each.values for each in sweeps]),
        np.concatenate(paths),
        np.array([means, variances]),
    )
    for level in np.unique(levels[np.isfinite(samples)]):
        low, middle, high = np.nanquantile(samples[levels == level], [0.25, 0.5, 0.75])
        result[:, level] = middle, ((high - low) / NORMAL_QUARTILES) ** 2 or variances[level]
    return result


def _noise_correlation(sweeps: Sequence[Any], paths: list[Integers], means: Floats) -> float:
    """That of neighbouring samples, from how often their signs agree, so that no wild sample can sway it."""
    signs = np.sign(np.concatenate([sweep.values - means[path] for sweep, path in zip(sweeps, paths, strict=True)]))
    return float(np.sin(np.pi / 2 * np.nansum(signs[1:] * signs[:-1]) / len(signs)))
