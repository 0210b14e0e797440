"""How far the past reaches: correlations and the variance of sums, as data show them and as a model has them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.data.arrivals import Arrivals
from bimarkov.errors import InputError
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.discrete_chain import DiscreteChain

WINDOWS = 2**13  # of each width; more would cost more than a plot can show
POINTS = 30


class Curves(NamedTuple):
    """One statistic at each x, for the data and for the model, and roughly how far chance moves the data's."""

    x: NDArray[Any]
    data: Floats
    model: Floats
    error: Floats


def correlation_curves(lags: Integers, data: Floats, model: Floats, count: int) -> Curves:
    """With Bartlett's standard error for far lags."""
    variance = (1 + 2 * np.diff(lags, prepend=0) @ model**2) / count
    return Curves(lags, data, model, np.full(len(lags), variance**0.5))


def variance_curves(widths: NDArray[Any], data: Floats, model: Floats, length: float) -> Curves:
    """With the standard error, relative to the variance, of one taken over overlapping windows of normal sums."""
    return Curves(widths, data, model, np.sqrt(4 / 3 * np.asarray(widths, np.float64) / length + 2 / WINDOWS))


def whole_steps_to(largest: float) -> Integers:
    """Whole numbers from 1 up, about evenly spaced in the logarithm."""
    return np.unique(np.geomspace(1, max(largest, 2), POINTS).round().astype(np.int64))


def _windows(lengths: Floats, width: float) -> Floats:
    """Where some windows begin, evenly over all the places in records laid end to end at which one fits."""
    room = np.maximum(lengths - width, 0)
    if not room.any():
        return np.empty(0)
    offsets = (np.arange(WINDOWS) + 0.5**0.5) / WINDOWS * room.sum()
    owners = np.searchsorted(np.cumsum(room), offsets)
    return offsets + (np.cumsum(lengths - room) - (lengths - room))[owners]


def variance_of_sums(records: Sequence[Floats], sizes: Integers) -> Floats:
    """The variance of a sum of so many neighbours, over their number. A NaN is left out of its sum."""
    values, lengths = np.concatenate(records), np.array([float(len(each)) for each in records])
    sums = np.cumsum(np.append(0.0, np.nan_to_num(values - np.nanmean(values))))
    known, result = np.cumsum(np.append(0, values == values)), np.full(len(sizes), np.nan)
    for k, size in enumerate(sizes):
        begins = _windows(lengths, size - 1).astype(np.int64)
        if count := (known[begins + size] - known[begins]).sum():
            result[k] = ((sums[begins + size] - sums[begins]) ** 2).sum() / count
    return result


def dispersion_of_events(records: Sequence[Arrivals], widths: Floats) -> Floats:
    """The variance of the number of arrivals in a window, over its mean."""
    lengths = np.array([record.duration for record in records])
    openings = np.cumsum(lengths) - lengths
    times = np.concatenate([opening + np.cumsum(each.gaps) for each, opening in zip(records, openings, strict=True)])
    sizes = [np.ones(len(record)) if record.sizes is None else record.sizes for record in records]
    totals, result = np.cumsum(np.concatenate([[0.0], *sizes])), np.full(len(widths), np.nan)
    for k, width in enumerate(widths):
        if len(begins := _windows(lengths, width)):
            counts = totals[np.searchsorted(times, begins + width)] - totals[np.searchsorted(times, begins)]
            mean = totals[-1] / lengths.sum() * width
            result[k] = np.mean((counts - mean) ** 2) / mean
    return result


def count_variance(model: ArrivalModel, widths: Floats) -> Floats:
    """The long-run variance of the number of arrivals in a window of each width."""
    from scipy.linalg import expm

    sizes, law, n = np.arange(len(model.moves)), model.stationary, model.phases[0]
    after_arrival = law @ np.tensordot(sizes, model.moves, 1)
    if not after_arrival.any():
        raise InputError("In the long run the model has no events, so their number has no variance to compare.")
    # The corner of this matrix's exponential is the twice-integrated excess of the rate, from each phase.
    blocks = np.zeros((len(widths), n + 2, n + 2))
    blocks[:, :n, :n], blocks[:, n, n + 1] = model.generator * widths[:, None, None], 1.0
    blocks[:, :n, n] = model.event_rates / after_arrival.sum() - 1
    excess = expm(blocks)[:, :n, -1] @ after_arrival * after_arrival.sum()
    return np.asarray(sizes**2 @ model.moves.sum(axis=2) @ law * widths + 2 * excess * widths**2)


def count_correlations(model: ArrivalModel, width: float, lags: Integers) -> Floats:
    """Between the counts in intervals so many apart."""
    before, at, after = (count_variance(model, np.multiply(width, lags + shift)) for shift in (-1, 0, 1))
    return (before - 2 * at + after) / 2 / count_variance(model, np.array([width]))


def stay_correlations(chain: Any, level: Any, lags: Integers) -> Floats:
    """Between gaps, or between stays in one level, so many apart."""
    if not isinstance(chain, DiscreteChain):
        return np.array([chain.correlation(lag, level) for lag in lags])
    # Giving each step an exponential length leaves the covariances alone, and adds the mean to the variance.
    law, timed = chain.dwell(level), chain.uniformised
    return stay_correlations(timed, level, lags) * (1 + law.mean() / max(law.var(), 1e-12))
