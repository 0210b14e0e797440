"""Tests of whether residuals are independent and uniform, as a true model makes them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, kolmogorov

from bimarkov.arrays import Floats, Integers

LAGS = 10
FEWEST_FOR_MEMORY = 20


class Check(NamedTuple):
    """One test of one part of the residuals.

    Attributes:
        part: What the residuals are of, such as "gaps".
        name: "shape" (Kolmogorov and Smirnov), "memory" or "clustering" (Ljung and Box, on the residuals and on their
            distances from a half), "extremes" (the residual nearest to 0 or 1), or "dependence" (on an earlier part).
        p_value: The chance of a departure this large under a true model.
        size: The largest distance from the uniform law, the largest correlation, or the share of the residuals
            that are too extreme.
    """

    part: str
    name: str
    p_value: float
    size: float


class Goodness(NamedTuple):
    """The checks, worst first, and one p-value that allows for their number."""

    p_value: float
    checks: tuple[Check, ...]


def goodness(parts: Mapping[str, Floats]) -> Goodness:
    """Test each part, and each against those before it. The parts have one length."""
    found = [check for part, values in parts.items() for check in _checks(part, values[values == values])]
    return combined([*found, *_dependence(parts)])


def combined(found: Iterable[Check]) -> Goodness:
    checks = tuple(sorted(found, key=lambda check: (check.p_value, -check.size)))
    return Goodness(_least_of(len(checks), checks[0].p_value) if checks else 1.0, checks)


def _least_of(count: int, p_value: float) -> float:
    """The chance that the least of some independent p-values is this small."""
    return -math.expm1(count * math.log1p(-p_value)) if p_value < 1 else 1.0


def _checks(part: str, residuals: Floats) -> Iterator[Check]:
    if not (n := len(residuals)):
        return
    distance = float(np.abs(np.sort(residuals) - (np.arange(n) + 0.5) / n).max() + 0.5 / n)
    yield Check(part, "shape", float(kolmogorov((n**0.5 + 0.12 + 0.11 / n**0.5) * distance)), distance)  # Stephens
    tails = 2 * np.minimum(residuals, 1 - residuals)
    yield Check(part, "extremes", _least_of(n, float(tails.min())), float(np.mean(tails < 0.05 / n)))
    if n >= FEWEST_FOR_MEMORY:
        for name, values in ("memory", residuals), ("clustering", tails):
            lags = np.arange(1, min(LAGS, n // 10) + 1)
            correlations = np.nan_to_num(autocorrelation([values], lags))
            statistic = (n + 2) / n * (n - lags) @ correlations**2
            yield Check(part, name, float(chdtrc(len(lags), statistic)), float(np.abs(correlations).max()))


def _dependence(parts: Mapping[str, Floats]) -> Iterator[Check]:
    if len(parts) == 1:
        return
    centred = np.array(list(parts.values())) - 0.5
    known, centred = 1.0 * (centred == centred), np.nan_to_num(centred)
    pairs = known @ known.T
    correlations = np.abs(12 * centred @ centred.T / np.maximum(pairs, 1))
    for k, part in enumerate(parts):
        if pairs[k, :k].any():
            p_value = float(chdtrc(1, (correlations[k, :k] ** 2 * pairs[k, :k]).max()))
            yield Check(part, "dependence", _least_of(k, p_value), float(correlations[k, :k].max()))


def autocorrelation(records: Sequence[Floats], lags: Integers) -> Floats:
    """At ascending lags, about the mean of all the records. Pairs that span two records or a NaN do not count."""
    gap = np.full(lags[-1], np.nan)
    values = np.concatenate([piece for record in records for piece in (record, gap)])
    known = 1.0 * (values == values)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = np.nan_to_num(values - np.nansum(values) / known.sum(), copy=False)
        values /= np.abs(values).max()  # or the squares could overflow
        products = np.array([values[lag:] @ values[: len(values) - lag] for lag in (0, *lags)])
        products /= [known[lag:] @ known[: len(known) - lag] for lag in (0, *lags)]
        return products[1:] / products[0]
