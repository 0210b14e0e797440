"""Histograms of the data beside what a model expects."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bimarkov.analysis.bounds import grid_step
from bimarkov.arrays import Floats

MOST_BINS = 40
WITHIN_TICK = (np.arange(8) + 0.5) / 8 - 0.5


class Histogram(NamedTuple):
    """The share of the data in each bin, and the share that the model expects."""

    edges: Floats
    data: Floats
    model: Floats


def _bin_count(values: Floats) -> int:
    return int(np.clip(2 * len(values) ** 0.4, 4, MOST_BINS))


def _shares(values: Floats, edges: Floats) -> Floats:
    return np.asarray(np.histogram(values, edges)[0] / max(len(values), 1))


def of_durations(
    durations: Floats, law: Any, step: float | None = None, within: tuple[float, float] = (0.0, np.inf)
) -> Histogram:
    """Equal bins in the logarithm. `law` has a `cdf`, or is an array of simulated durations.

    Durations that are multiples of a `step` get edges between the multiples, or the bins would show spikes.
    """
    step = grid_step(durations) if step is None else step
    low, high = np.log([durations.min(where=durations > 0, initial=np.inf), durations.max()])
    edges = np.exp(np.linspace(low - 0.05, high + 0.05, _bin_count(durations) + 1))
    edges = np.unique(edges.clip(*within))
    if step:
        multiples = np.append(np.ceil(edges[:-1] / step) - 1, np.floor(edges[-1] / step))
        edges = (np.unique(multiples) + 0.5) * step
    expected = _shares(law, edges) if isinstance(law, np.ndarray) else np.diff(_recorded(law, step)(edges))
    return Histogram(edges, _shares(durations, edges), expected)


def _recorded(law: Any, step: float) -> Callable[[Floats], Floats]:
    """The cdf of a duration as it is recorded. A clock rounds both its ends, which blurs it by a tick."""
    if hasattr(law, "pmf") or not step:
        return law.cdf
    return lambda edges: law.cdf(edges[:, None] + step * WITHIN_TICK).mean(axis=1)


def of_values(data: Sequence[Floats], simulated: Sequence[Floats]) -> Histogram:
    """Equal bins over all but the furthest ten-thousandth of the data on either side."""
    values, others = (each[each == each] for each in map(np.concatenate, (data, simulated)))
    low, high = np.quantile(values, [1e-4, 1 - 1e-4], method="nearest")
    if step := grid_step(values) or 1.0 * (np.all(values == np.floor(values)) or low == high):
        width = step * np.ceil((high - low + step) / step / MOST_BINS)
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    else:
        edges = np.linspace(low, high, _bin_count(values) + 1)
    return Histogram(edges, _shares(values, edges), _shares(others, edges))
