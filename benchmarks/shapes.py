"""Models of every family, and awkward shapes of some, that no kernel was tuned to."""

import numpy as np

import bimarkov as bm

RNG = np.random.default_rng(7)


def generator(n: int, rate: float = 1.0) -> np.ndarray:
    moves = RNG.exponential(rate / n, (n, n)) * (1 - np.eye(n))
    return moves - np.diag(moves.sum(axis=1))


def steps(n: int, leaving: float = 0.1) -> np.ndarray:
    return (1 - leaving) * np.eye(n) + leaving * RNG.dirichlet(np.ones(n), n)


def mmpp(n: int, switching: float = 0.3, fastest: float = 20) -> bm.MMPP:
    return bm.MMPP(generator(n, switching), np.geomspace(1, fastest, n))


def batches(n: int, largest: int) -> list[np.ndarray]:
    D = RNG.exponential(1, (largest + 1, n, n)) * np.geomspace(1, 20, n)[:, None]
    D[0] -= np.diag(D.sum(axis=(0, 2)))
    return list(D)


def hidden(channel: bm.Channel, phases: int = 1, leaving: float = 0.1) -> bm.HiddenChain:
    return bm.HiddenChain(bm.DiscreteChain(steps(len(channel) * phases, leaving), phases), channel)


def gaussian(n: int, spacing: float = 2.0) -> bm.Gaussian:
    return bm.Gaussian(spacing * np.arange(n), 1)


FAMILIES = {
    "MMPP(3)": mmpp(3),
    "MAP(3)": bm.MAP(*batches(3, 1)),
    "BMAP(3), batches to 4": bm.BMAP(batches(3, 4)),
    "Continuous, 3 + 2 phases": bm.ContinuousChain(generator(5), [3, 2]),
    "MMMP(2), 3 levels": bm.MMMP(generator(2, 0.1), [generator(3), generator(3, 10)]),
    "Phase-type(3)": bm.PhaseType([0.6, 0.3, 0.1], generator(3) - np.diag([0.3, 2, 10])),
    "Discrete, 3 + 3 phases": bm.DiscreteChain(steps(6, 0.4), 3),
    "Gaussian, 3 levels": hidden(gaussian(3)),
    "Gaussian, 2 levels of 3 phases": hidden(gaussian(2), 3),
    "Gaussian, 3 levels of 5 correlated": hidden(bm.Gaussian(RNG.normal(size=(3, 5)), [np.eye(5) + 0.3] * 3)),
    "Poisson, 3 levels": hidden(bm.Poisson([1, 6, 20])),
    "Categorical, 3 levels of 12 symbols": hidden(bm.Categorical(RNG.dirichlet(np.ones(12), 3))),
    "Autoregression(2), 2 levels": hidden(bm.Autoregression([0, 2], [[0.5, 0.2], [-0.3, 0.1]], [1, 2])),
    "Brownian, 2 levels": bm.HiddenChain(bm.ContinuousChain(generator(2)), bm.Brownian([0, 1], 0.2), 0.05),
}
SHAPES = {
    "MMPP(2)": mmpp(2),
    "MMPP(13)": mmpp(13),
    "MMPP(50)": mmpp(50),
    "MMPP(3), sticky and alike": mmpp(3, 1e-5, 1.2),
    "MMPP(3), rates 1 to 1e8": bm.MMPP(generator(3) * np.geomspace(1, 1e8, 3)[:, None] / 10, np.geomspace(1, 1e8, 3)),
    "Gaussian, 2 levels": hidden(gaussian(2)),
    "Gaussian, 50 levels": hidden(gaussian(50)),
    "Gaussian, 3 levels, sticky and alike": hidden(gaussian(3, 0.1), leaving=1e-5),
    "Gaussian, 3 levels 100 apart": hidden(gaussian(3, 100)),
    "Gaussian, 5 levels, left to right": bm.HiddenChain(
        bm.DiscreteChain(np.eye(5) + 1e-5 * (np.eye(5, k=1) - np.diag([1, 1, 1, 1, 0])), initial=np.eye(5)[0]),
        gaussian(5),
    ),
}
