"""Rough divisions of a series into levels, from which a channel's first laws are estimated."""

from enum import Enum, auto

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.fitting.starts.drawing import in_turn

MOST_POINTS = 2048
LLOYD_STEPS = 12


class Clue(Enum):
    """What tells levels apart."""

    CLUSTERS = auto()
    QUANTILES = auto()
    LOCAL_CLUSTERS = auto()  # of the means of a few neighbours
    RESTLESS_CLUSTERS = auto()  # for a chain that need not stay put
    FLUCTUATIONS = auto()  # their size, or every other time their memory
    LOCAL_QUANTILES = auto()


def _local_mean(points: Floats, window: int) -> Floats:
    sums = np.cumsum(np.pad(points, ((window // 2 + 1, (window - 1) // 2), (0, 0)), mode="edge"), axis=0)
    return np.asarray((sums[window:] - sums[:-window]) / window)


def _standardised(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    return np.asarray(centred / np.maximum(centred.std(axis=0), 1e-300))


def _distances(points: Floats, centres: Floats) -> Floats:
    """Squared distances: a row for each centre."""
    return np.maximum((centres**2).sum(axis=1)[:, None] - 2 * centres @ points.T + (points**2).sum(axis=1), 0.0)


def _k_means(points: Floats, count: int, rng: np.random.Generator) -> Integers:
    """Greedy k-means++ and a few of Lloyd's steps, on some of the points."""
    some = points if len(points) <= MOST_POINTS else points[rng.integers(len(points), size=MOST_POINTS)]
    centres = some[rng.integers(len(some), size=count)]
    nearest = _distances(some, centres[:1])[0]
    for k in range(1, count):
        sums = np.cumsum(nearest)
        tried = some[np.searchsorted(sums, rng.random(2 + count // 2) * sums[-1]).clip(max=len(some) - 1)]
        options = np.minimum(_distances(some, tried), nearest)
        best = options.sum(axis=1).argmin()
        centres[k], nearest = tried[best], options[best]
    for _ in range(LLOYD_STEPS):
        members = _distances(some, centres).argmin(axis=0) == np.arange(count)[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes, members @ some / np.maximum(sizes, 1), centres)
    return _distances(points, centres[np.argsort(centres[:, 0])]).argmin(axis=0)


def _by_quantiles(scores: Floats, shares: Floats, rng: np.random.Generator) -> Integers:
    levels = np.empty(len(scores), np.int64)
    ranks = (np.arange(len(scores)) + 0.5) / len(scores)
    levels[np.argsort(scores + 1e-6 * rng.random(len(scores)))] = np.searchsorted(np.cumsum(shares)[:-1], ranks)
    return levels


def divide(number: int, points: Floats, count: int, rng: np.random.Generator) -> Integers:
    """A level for each point. The start's number chooses the clue. After one round, the shares are uneven."""
    points, clue, rounds = _standardised(points), in_turn(Clue, number), number // len(Clue)
    window = min(int(2 ** rng.uniform(1, 4.5)), max(1, len(points) // (4 * count)))
    if clue in (Clue.CLUSTERS, Clue.RESTLESS_CLUSTERS):
        return _k_means(points, count, rng)
    if clue is Clue.LOCAL_CLUSTERS:
        return _k_means(_local_mean(points, min(window, 5)), count, rng)
    along = _standardised(points @ (rng.normal(size=(points.shape[1], 1)) if points.shape[1] > 1 else np.ones((1, 1))))
    shares = rng.dirichlet(np.full(count, 1.5 if rounds else 50.0))
    if clue is Clue.FLUCTUATIONS:
        deviations = along - _local_mean(along, 4 * window)
        along = deviations * (np.roll(deviations, 1) if rounds % 2 else deviations)
        window = max(window, min(8, len(points) // (4 * count)))
    return _by_quantiles(_local_mean(along, 1 if clue is Clue.QUANTILES else window)[:, 0], shares, rng)
