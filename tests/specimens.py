"""One small model of each family, for the tests of files, descriptions and the command."""

import bimarkov as bm

Q = [[-0.3, 0.3], [0.6, -0.6]]
SPECIMENS = {
    "mmpp": bm.MMPP(Q, [1, 20]),
    "map": bm.MAP([[-1.5, 0.1], [0.2, -12.2]], [[1.1, 0.3], [2, 10]], initial=[0.25, 0.75]),
    "bmap": bm.BMAP([[[-1.5, 0.1], [0.2, -12.2]], [[1.1, 0], [0, 4]], [[0.3, 0], [2, 6]]]),
    "continuous": bm.ContinuousChain([[-2, 2, 0], [0, -2, 2], [4, 0, -4]], [2, 1], labels=["shut", "open"]),
    "mmmp": bm.MMMP(Q, [[[-1, 1], [2, -2]], [[-10, 10], [30, -30]]]),
    "phase-type": bm.PhaseType([0.7, 0.3], [[-2, 0.5], [0, -0.1]]),
}
