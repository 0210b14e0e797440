"""One small model of each family and channel, for the tests of files, descriptions and the command."""

import bimarkov as bm

Q = [[-0.3, 0.3], [0.6, -0.6]]
H = [[0.75, 0.25, 0], [0, 0.75, 0.25], [0.5, 0, 0.5]]
SPECIMENS = {
    "mmpp": bm.MMPP(Q, [1, 20]),
    "map": bm.MAP([[-1.5, 0.1], [0.2, -12.2]], [[1.1, 0.3], [2, 10]], initial=[0.25, 0.75]),
    "bmap": bm.BMAP([[[-1.5, 0.1], [0.2, -12.2]], [[1.1, 0], [0, 4]], [[0.3, 0], [2, 6]]]),
    "continuous": bm.ContinuousChain([[-2, 2, 0], [0, -2, 2], [4, 0, -4]], [2, 1], labels=["shut", "open"]),
    "mmmp": bm.MMMP(Q, [[[-1, 1], [2, -2]], [[-10, 10], [30, -30]]]),
    "phase-type": bm.PhaseType([0.7, 0.3], [[-2, 0.5], [0, -0.1]]),
    "discrete": bm.DiscreteChain(H, [2, 1], labels=["idle", "busy"]),
    "hidden": bm.HiddenChain(bm.DiscreteChain(H, [2, 1]), bm.Gaussian([0, 5], [1, 4])),
}
PLAIN = bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]])
SPECIMENS |= {
    "hidden-poisson": bm.HiddenChain(PLAIN, bm.Poisson([2, 15])),
    "hidden-categorical": bm.HiddenChain(PLAIN, bm.Categorical([[0.8, 0.2, 0], [0.1, 0.3, 0.6]], ["a", "=b", "c"])),
    "hidden-autoregression": bm.HiddenChain(PLAIN, bm.Autoregression([0, 3], [[0.5, 0.1], [-0.4, 0.2]], [1, 2])),
    "hidden-vector": bm.HiddenChain(PLAIN, bm.Gaussian([[0, 1], [5, 3]], [[[1, 1], [1, 4]], [[1, 0], [0, 9]]])),
    "hidden-continuous": bm.HiddenChain(SPECIMENS["continuous"], bm.Gaussian([0, 1, 5], 1), dt=0.1),
    "hidden-brownian": bm.HiddenChain(bm.ContinuousChain(Q), bm.Brownian([0, 5], 0.5), dt=0.1),
}
# A law that is not a model of data.
SAVABLE = SPECIMENS | {"discrete-phase-type": bm.DiscretePhaseType([1, 0], [[0.5, 0.5], [0, 0.75]])}
