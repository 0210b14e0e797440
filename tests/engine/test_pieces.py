import numpy as np
import pytest
from scipy.linalg import expm

from bimarkov.engine.interpolated import NODES
from bimarkov.engine.pieces import Pieces


@pytest.mark.parametrize("first", [0.0, 0.01, 0.7], ids=["no time", "short", "halved"])
def test_values_and_gradients_match_the_exponential(first):
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=(2, 4)), np.triu(rng.normal(size=(4, 4)), -1) - 2 * np.eye(4), rng.normal(size=(4, 3))]
    edges = first * np.array([0, 1, 2, 4, 8])
    times = edges[:-1, None] + np.diff(edges)[:, None] * (NODES + 1) / 2

    def values(left, A, right):
        return np.moveaxis(left @ expm(A * times[..., None, None]) @ right, 1, -1)

    pieces = Pieces.of(*factors, first, 4)
    np.testing.assert_allclose(pieces.values, values(*factors), atol=1e-12)
    weights, moves = rng.normal(size=pieces.values.shape), [rng.normal(size=each.shape) for each in factors]
    nudged = values(*(each + 1e-20j * move for each, move in zip(factors, moves, strict=True)))
    slope = sum(map(np.vdot, pieces.pull_back(weights), moves))
    assert slope == pytest.approx(np.vdot(weights, nudged.imag) * 1e20, rel=1e-10)
