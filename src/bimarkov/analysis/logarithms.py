"""The real logarithms of a transition matrix whose eigenvalues a generator could have (8.18).

Of a generator with n states, every eigenvalue has `|imag| <= -real * cot(pi / n)`. And since `trace(Q @ Q)` is at
least `trace(Q)**2 / n`, the squares of the imaginary parts add up to no more than n times the variance of the real
parts. The real parts are the same on every branch, so only finitely many branches are admissible.
"""

import math
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from bimarkov.arrays import Floats

MOST_BRANCHES = 20_000
TURN = 2 * math.pi


class Logarithms:
    """The admissible branches for an invertible P whose eigenvalues may each be off by `blur`.

    Attributes:
        negative: An eigenvalue that is negative and not repeated, which rules out every real logarithm.
        repeated: An eigenvalue that is repeated, and for which that admits a continuum of logarithms.
        turns: For each branch, the whole turns added to the angle of each complex pair. The principal comes first.
        complete: Whether those are all the admissible branches, the continuum apart.
    """

    def __init__(self, P: Floats, blur: float) -> None:
        from scipy.linalg import eig, logm

        values, left, right = eig(P, left=True)  # type: ignore[misc]
        decays, angles = -np.log(np.abs(values)), np.abs(np.angle(values))
        margin = 2 * blur / np.abs(values) + 1e-6
        budget = (math.sqrt(len(P) * decays.var()) + float(np.linalg.norm(margin))) ** 2
        widest = np.minimum((decays + margin) / math.tan(math.pi / max(len(P), 2)) + margin, math.sqrt(budget / 2))
        alone = (np.abs(values[:, None] - values) < 2 * blur + 1e-8).sum(axis=1) == 1
        is_negative = (values.real < 0) & (np.abs(values.imag) < blur + 1e-8)
        self.negative = next(iter(values.real[is_negative & (alone | (widest < math.pi))]), None)
        self.repeated = next(iter(np.real_if_close(values[~alone & (TURN - angles <= widest)], 1e8)), None)

        with warnings.catch_warnings(action="ignore"):  # about its accuracy; every candidate is validated
            self._principal = np.real(logm(P))
        pairs = np.flatnonzero(alone & (values.imag > 0))
        self._per_turn = np.zeros((len(pairs), *P.shape))
        for change, k in zip(self._per_turn, pairs, strict=True):
            change[:] = -2 * TURN * (np.outer(right[:, k], left[:, k].conj()) / np.vdot(left[:, k], right[:, k])).imag
        others = (turns for turns in _turns(angles[pairs], widest[pairs], budget / 2) if any(turns))
        self.turns = [(0,) * len(pairs), *islice(others, MOST_BRANCHES)]
        self.complete = len(self.turns) <= MOST_BRANCHES

    def branch(self, turns: tuple[int, ...]) -> Floats:
        """One of the logarithms. Where an eigenvalue is negative this is only a real part, and no logarithm."""
        turned = np.flatnonzero(turns)
        return np.asarray(self._principal + np.tensordot(np.array(turns)[turned], self._per_turn[turned], 1))


def _turns(angles: Any, widest: Any, budget: float) -> Iterator[tuple[int, ...]]:
    """The turns that keep each angle within its bound, and the sum of their squares within the budget."""
    if not len(angles):
        yield ()
        return
    reach = int(widest[0] / TURN) + 1
    for turns in sorted(range(-reach, reach + 1), key=abs):
        angle = abs(angles[0] + TURN * turns)
        if angle <= widest[0] and angle**2 + angles[1:] @ angles[1:] <= budget:
            yield from ((turns, *rest) for rest in _turns(angles[1:], widest[1:], budget - angle**2))
