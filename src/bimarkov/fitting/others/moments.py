"""Moment matching for two phases (6.5): three moments of the gaps and their lag-1 correlation settle the process."""

import itertools
import math
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import chunks
from bimarkov.data.records import as_records
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.arrivals import MAP, MMPP
from bimarkov.models.matrices import with_diagonal
from bimarkov.words import counted

MARGIN = 1e-6  # how far inside the feasible moments a target is put, which keeps every rate finite
PRIORITIES = np.array([100.0, 1.0, 10.0])  # of the second moment, the third and the correlation


class Moments(NamedTuple):
    """Of gaps in units of their mean, each over that of an exponential, so that a Poisson process has all ones."""

    second: float
    third: float
    lagged: float  # the mean product of neighbours


def match_moments(data: Any, model: str = "mmpp") -> MMPP | MAP:
    """The two-phase "mmpp" or "map" whose gaps have the data's first three moments and lag-1 correlation.

    Where two phases cannot give all four, the mean is still exact, and the variance comes as near as it can. Gaps
    that vary less than exponential ones give an MMPP that is a Poisson process.
    """
    family = checks.choice(model, "model", ("mmpp", "map"))
    mean, moments = _of_gaps(as_records(data)[0])
    unit = _mmpp(moments) if family == "mmpp" else _map(moments)
    return unit.with_free({name: rates / (unit.rate * mean) for name, rates in unit.free.items()}).ordered()


def _of_gaps(records: list[Any]) -> tuple[float, Moments]:
    if not isinstance(records[0], Arrivals):
        raise InputError(f"Moments of gaps cannot be taken from {records[0]!r}. Give Arrivals, or use fit.")
    if any(record.sizes is not None and record.sizes.max(initial=1) > 1 for record in records):
        raise InputError("The events come in batches. Leave the sizes out, or fit a BMAP.")
    count, pairs = sum(map(len, records)), sum(max(len(record) - 1, 0) for record in records)
    if pairs < 2 or not (mean := sum(float(record.gaps.sum()) for record in records) / count):
        raise InputError(f"The data have {counted(count, 'gap')}. Give at least three in a row, over some time.")
    sums = np.zeros(3)
    for record in records:
        for begin, chunk in chunks(record.gaps):
            gaps, later = chunk / mean, record.gaps[begin + 1 : begin + 1 + len(chunk)] / mean
            sums += gaps @ gaps, gaps**2 @ gaps, (gaps[: len(later)] - 1) @ (later - 1)
    return mean, Moments(sums[0] / count / 2, sums[1] / count / 6, 1 + sums[2] / pairs)


def _mmpp(moments: Moments) -> MMPP:
    """The moments give the two decay rates of the gaps' survival, and so the trace and determinant of `Λ - Q`."""
    second, third, lagged = moments
    if second < 1 + MARGIN:
        return MMPP([[-1, 1], [1, -1]], [1, 1])
    third = max(third, second**2 + MARGIN * (second - 1))
    memory = min(max((lagged - 1) / (second - 1), 0.0), 1 - MARGIN)  # the correlations decay by this factor
    determinant, trace = (second - 1) / (third - second**2), (third - second) / (third - second**2)
    switching = determinant * (1 - memory)
    half = (trace - switching) / 2
    high = half + math.sqrt(half**2 - memory * determinant)
    low = memory * determinant / high
    up, down = switching * np.array([1 - low, high - 1]) / (high - low)
    return MMPP([[-up, up], [down, -down]], [low, high])


def _map(moments: Moments) -> MAP:
    """Search the two acyclic forms to which every two-phase MAP is equivalent, one for each sign of its memory."""
    from scipy.optimize import least_squares

    def misses(point: Floats, alternating: bool, weights: Floats) -> Floats:
        found = _of_map(*_acyclic(point, alternating))
        ratios = np.log([found.second / moments.second, found.third / moments.third])
        return weights * np.append(ratios, (found.lagged - moments.lagged) / moments.second)

    def nearest(start: Any, alternating: bool, weights: Floats) -> tuple[float, Floats, bool]:
        bounds = [math.log(MARGIN), 0, 0], [-math.log(MARGIN), 1 - MARGIN, 1 - MARGIN]
        found = least_squares(misses, start, bounds=bounds, args=(alternating, weights), gtol=1e-14, max_nfev=50)
        return found.cost, found.x, alternating

    # Even weights find an exact match far sooner, so the priorities wait until there proves to be none.
    tried, likelier = [], bool(moments.lagged < 1)
    for *start, alternating in itertools.product((3, -3, 0.3), (0.8, 0.1), (0.8, 0.1), (likelier, not likelier)):
        tried.append(nearest(start, bool(alternating), np.ones(3)))
        if tried[-1][0] < 1e-20:
            break
    hopeful = sorted(tried, key=itemgetter(0))[:4]
    _, point, alternating = min((nearest(*each[1:], PRIORITIES) for each in hopeful), key=itemgetter(0))
    return MAP(*_acyclic(point, alternating))


def _acyclic(point: Floats, alternating: bool) -> tuple[Floats, Floats]:
    rate, a, b = math.exp(point[0]), point[1], point[2]
    D1 = np.array([[a, 0], [(1 - b) * rate, b * rate]])
    return with_diagonal(np.array([[0, 1 - a], [0, 0]]), D1.sum(axis=1)), D1[:, ::-1] if alternating else D1


def _of_map(D0: Floats, D1: Floats) -> Moments:
    times = np.linalg.inv(-D0)
    sampled = times @ D1
    entry = np.array([sampled[1, 0], sampled[0, 1]]) / (sampled[1, 0] + sampled[0, 1])
    times /= entry @ times.sum(axis=1)
    means = times.sum(axis=1)
    return Moments(entry @ times @ means, entry @ times @ times @ means, entry @ times @ sampled @ means)
