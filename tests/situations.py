"""For each family and kind of data: a model, a wrong one, and a way to draw records."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import bimarkov as bm
from families import CASES, batches, generator


def plain(model, n, rng):
    return model.simulate(n, rng)


class Situation(NamedTuple):
    truth: bm.Model
    wrong: bm.Model
    draw: Callable = plain


class Exponential(bm.Channel):
    """A user's own channel."""

    positive = ("scales",)

    def log_density(self, samples):
        return -samples[:, None] / self.scales - np.log(self.scales)

    def reestimate(self, samples, weights):
        return Exponential(scales=samples @ weights / weights.sum(axis=0))

    def sample(self, laws, rng):
        return rng.exponential(self.scales[laws])


def with_holes(values, rng):
    return np.where(np.random.default_rng([1, rng]).random(values.shape) < 0.05, np.nan, values)


def holed(model, n, rng):
    return with_holes(model.simulate(n, rng), rng)


def counts(model, n, rng):
    return bm.Counts(with_holes(model.simulate(n, rng, width=0.5).counts, rng), 0.5)


def ticks(model, n, rng):
    return bm.Arrivals.from_times(np.floor(np.cumsum(model.simulate(n, rng).gaps) / 0.1) * 0.1, resolution=0.1)


def windows(model, n, rng):
    """Short records, each cut off at a fixed time."""
    times = [np.cumsum(model.simulate(60, [rng, k]).gaps) for k in range(n // 20)]
    return [bm.Arrivals.from_times([0, *each[each < 1]], end=1.0) for each in times]


def runs(model, n, rng):
    levels = model.simulate(4 * n, rng)
    whole = bm.Dwells.merged(levels, np.ones(len(levels)))
    return bm.Dwells(whole.levels[1:], whole.durations[1:], censored=True)


def timed(model, n, rng):
    return model.simulate(n, rng, times=np.random.default_rng([2, rng]).exponential(0.2, n).cumsum())


def hidden(channel, wrong, draw=plain, chain=None, dt=None):
    chain = chain or bm.DiscreteChain([[0.7, 0.3, 0], [0, 0.7, 0.3], [0.1, 0, 0.9]], [2, 1])
    return Situation(bm.HiddenChain(chain, channel, dt), bm.HiddenChain(chain, wrong, dt), draw)


MMPP, MEANS = CASES["mmpp"], [[0, 0], [2, 1]]
ROUND = bm.DiscreteChain([[0.5, 0.5, 0, 0], [0, 0.5, 0.4, 0.1], [0.2, 0, 0.6, 0.2], [0.3, 0, 0, 0.7]], [2, 1, 1])
GEOMETRIC = bm.DiscreteChain([[0.75, 0.2, 0.05], [0.2, 0.6, 0.2], [0.3, 0, 0.7]])
SWITCH = bm.ContinuousChain(generator([[0, 1], [2, 0]]))
SIZED = [bm.BMAP(batches([[0]], [[share]], [[1 - share]])) for share in (0.5, 0.8)]
SITUATIONS = {
    **{name: Situation(CASES[name].truth, CASES[name].guess) for name in ("mmpp", "map", "bmap", "mmmp", "phase-type")},
    "continuous": Situation(CASES["continuous-unequal-levels"].truth, CASES["continuous-unequal-levels"].guess),
    "sizes-alone": Situation(*SIZED),
    "counts": Situation(MMPP.truth, MMPP.guess, counts),
    "coarse-clock": Situation(MMPP.truth, MMPP.guess, ticks),
    "tails": Situation(MMPP.truth, MMPP.guess, windows),
    "discrete": Situation(ROUND, GEOMETRIC, lambda model, n, rng: holed(model, 4 * n, rng)),
    "runs": Situation(ROUND, GEOMETRIC, runs),
    "gaussian": hidden(bm.Gaussian([0, 2], [1, 0.5]), bm.Gaussian([0, 2], [2, 2]), holed),
    "rounded": hidden(bm.Gaussian([0, 6], 9), bm.Gaussian([2, 8], 9), lambda *given: plain(*given).round()),
    "vectors": hidden(bm.Gaussian(MEANS, [[[1, 0.8], [0.8, 1]]] * 2), bm.Gaussian(MEANS, 1), holed),
    "independent-components": hidden(bm.Gaussian(MEANS, [[1, 2], [3, 1]]), bm.Gaussian(MEANS, [[1, 9], [3, 9]]), holed),
    "poisson": hidden(bm.Poisson([0.3, 4]), bm.Poisson([1, 3]), holed),
    "categorical": hidden(
        bm.Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], list("abc")),
        bm.Categorical([[0.2, 0.6, 0.2]] * 2, list("abc")),
    ),
    "autoregression": hidden(
        bm.Autoregression([0, 1], [0.8, -0.3], 1), bm.Autoregression([0, 1], [0.1, 0.1], 1), holed
    ),
    "sampled": hidden(bm.Gaussian([0, 2], 1), bm.Gaussian([1, 2], 1), chain=SWITCH, dt=0.1),
    "timed": hidden(bm.Gaussian([0, 2], 1), bm.Gaussian([1, 2], 1), timed, SWITCH),
    "brownian": hidden(bm.Brownian([0, 5], 1), bm.Brownian([0, 5], 2), chain=SWITCH, dt=0.1),
    "own-channel": hidden(Exponential(scales=[1, 9]), Exponential(scales=[3, 9])),
}
