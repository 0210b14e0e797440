"""Names for the array types used throughout, and two arrays that are wanted everywhere."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None


def edges_of(sizes: Sequence[int] | Integers) -> Integers:
    """Where each of some pieces begins when they lie end to end, and then where the last one ends."""
    edges = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, 0, np.int64, edges[1:])
    return edges


@lru_cache(maxsize=16)
def identity(n: int) -> Floats:
    """The identity matrix. It is shared, so it is read-only."""
    matrix = np.eye(n)
    matrix.setflags(write=False)
    return matrix
