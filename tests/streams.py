"""Models and helpers for the tests of streams."""

from functools import cache
from itertools import pairwise

import numpy as np

import bimarkov as bm
from families import CASES, STICKY, assert_close

MODELS = {name: case.truth for name, case in CASES.items()} | {
    "hidden-diagonal": bm.HiddenChain(STICKY, bm.Gaussian([[0, 1], [2, 0]], [[1, 2], [0.5, 1]])),
}
GUESSES = {name: case.guess for name, case in CASES.items()} | {
    "hidden-diagonal": bm.HiddenChain(STICKY, bm.Gaussian([[-1, 1], [1, 1]], 3)),
}
IN_TIME = [name for name, case in CASES.items() if case.in_time]


class Laplace(bm.Channel):
    """A user's own channel."""

    def log_density(self, samples):
        return -np.abs(samples[:, None] - self.centres) - np.log(2)

    def reestimate(self, samples, weights):
        order = np.argsort(samples)
        below = np.cumsum(weights[order], axis=0)
        return Laplace(centres=samples[order][(below < below[-1] / 2).sum(axis=0)])

    def sample(self, laws, rng):
        return rng.laplace(self.centres[laws])


@cache
def record(name, n=300, seed=0):
    return MODELS[name].simulate(n, rng=seed)


def part(data, begin, end):
    if isinstance(data, bm.Arrivals):
        return bm.Arrivals(data.gaps[begin:end], None if data.sizes is None else data.sizes[begin:end])
    return (
        bm.Dwells(data.levels[begin:end], data.durations[begin:end]) if isinstance(data, bm.Dwells) else data[begin:end]
    )


def unfinished(data):
    """The record with a tail, or with its last dwell censored."""
    if isinstance(data, bm.Dwells):
        return bm.Dwells(data.levels, data.durations, censored=True)
    return bm.Arrivals(data.gaps, data.sizes, 0.7) if isinstance(data, bm.Arrivals) else bm.Arrivals(data, tail=0.7)


def fed(stream, data, cuts=()):
    """The stream after the data. A piece that is one plain number goes in as that number."""
    for begin, end in pairwise([0, *cuts, len(data)]):
        piece = part(data, begin, end) if len(cuts) else data
        if isinstance(piece, bm.Arrivals) and piece.sizes is None and not piece.tail:
            piece = piece.gaps
        stream.update(piece.item() if isinstance(piece, np.ndarray) and piece.size == 1 else piece)
    return stream


def assert_same_model(found, expected, rtol=1e-9, atol=1e-11):
    for name, values in found.free.items():
        assert_close(values, expected.free[name], rtol, atol)


def assert_same_state(found, expected):
    np.testing.assert_equal(found.snapshot()[1], expected.snapshot()[1])
