"""Small operations on matrices of rates. As a free parameter, a generator has zeros on its diagonal."""

from typing import Any

import numpy as np

from bimarkov.arrays import Floats


def with_diagonal(moves: Floats, exits: Floats | float = 0.0) -> Floats:
    """The matrix with these rates off its diagonal, whose rows sum to `-exits`."""
    matrix = moves.copy()
    np.fill_diagonal(matrix, 0.0)
    np.fill_diagonal(matrix, 0.0 - matrix.sum(axis=1) - exits)
    return matrix


def hollow(array: Floats) -> Floats:
    """A copy with zeros on the diagonal of the last two axes."""
    result = array.copy()
    size = array.shape[-1]
    result.reshape(-1, size * size)[:, :: size + 1] = 0.0
    return result


def for_rates(gradient: Floats) -> Floats:
    """The gradient for each rate, which takes its generator's diagonal entry with it, from that for every entry."""
    return gradient - gradient.diagonal()[:, None]


def reordered(free: dict[str, Floats], order: Any, axes: dict[str, tuple[int, ...]]) -> dict[str, Floats]:
    """Free parameters with the phases in a new order. `axes` says which axes of each run over the phases."""
    result = dict(free)
    for name, array in free.items():
        for axis in axes.get(name, (0,)):
            array = result[name] = np.take(array, order, axis)  # noqa: PLW2901
    return result
