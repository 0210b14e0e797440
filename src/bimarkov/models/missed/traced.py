"""Arrays that remember how they were computed, so that a formula written once also gives its exact gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from bimarkov.arrays import Floats

_births = count()


class Traced:
    """An array. `pull_back` turns a gradient for it into one for each of its `sources`."""

    __slots__ = ("birth", "pull_back", "sources", "value")

    def __init__(
        self, value: Floats, sources: Sequence[Traced] = (), pull_back: Callable[[Floats], Sequence[Floats]] = tuple
    ) -> None:
        self.value, self.sources, self.pull_back, self.birth = value, sources, pull_back, next(_births)

    def __add__(self, other: Traced) -> Traced:
        return Traced(self.value + other.value, (self, other), lambda g: (g, g))

    def __mul__(self, factor: Floats | float) -> Traced:
        return Traced(self.value * factor, (self,), lambda g: (g * factor,))

    def __matmul__(self, other: Traced) -> Traced:
        """The product of two matrices, of which one may be a stack."""
        a, b = self.value, other.value
        if b.ndim > 2:
            return Traced(a @ b, (self, other), lambda g: ((g @ b.mT).sum(axis=0), a.T @ g))
        if a.ndim == 2:
            return Traced(a.dot(b), (self, other), lambda g: (g.dot(b.T), a.T.dot(g)))
        rows = a.reshape(-1, len(b))  # one large product is far quicker than many tiny ones

        def pull_back(g: Floats) -> tuple[Floats, Floats]:
            g = g.reshape(len(rows), -1)
            return (g @ b.T).reshape(a.shape), rows.T @ g

        return Traced((rows @ b).reshape(*a.shape[:-1], -1), (self, other), pull_back)

    def __getitem__(self, index: Any) -> Traced:
        """A part, in which no entry may occur twice."""

        def pull_back(g: Floats) -> tuple[Floats]:
            whole = np.zeros(self.value.shape)
            whole[index] = g
            return (whole,)

        return Traced(self.value[index], (self,), pull_back)

    def reshape(self, *shape: int) -> Traced:
        return Traced(self.value.reshape(shape), (self,), lambda g: (g.reshape(self.value.shape),))

    def summed(self, weights: Floats) -> Traced:
        """A matrix for each row of constant weights, which runs over all but the array's first two axes."""
        shape = self.value.shape
        sums = (weights @ self.value.reshape(-1, weights.shape[1]).T).reshape(-1, *shape[:2])
        return Traced(sums, (self,), lambda g: ((g.reshape(len(g), -1).T @ weights).reshape(shape),))

    def inverse(self) -> Traced:
        inverse: Any = np.linalg.inv(self.value)
        return Traced(inverse, (self,), lambda g: (-inverse.T @ g @ inverse.T,))

    def normalised(self) -> Traced:
        """The array over its sum."""
        total = self.value.sum()
        law = self.value / total
        return Traced(law, (self,), lambda g: ((g - np.vdot(g, law)) / total,))


def assembled(base: Floats, *parts: tuple[Any, Traced]) -> Traced:
    """A constant array with each part added at its index."""
    value = base.copy()
    for index, part in parts:
        value[index] += part.value
    return Traced(value, [part for _, part in parts], lambda g: [g[index] for index, _ in parts])


def gradients(seeds: Iterable[tuple[Traced, Floats]], inputs: Sequence[Traced]) -> list[Floats]:
    """The gradient for each input, given the gradients for some results."""
    waiting: dict[int, tuple[Traced, Floats]] = {}
    found: dict[int, Floats] = {}

    def add(pairs: Iterable[tuple[Traced, Floats]]) -> None:
        for array, gradient in pairs:
            waiting[array.birth] = array, waiting[array.birth][1] + gradient if array.birth in waiting else gradient

    add(seeds)
    while waiting:  # an array is younger than its sources, so the youngest has heard from all its users
        array, gradient = waiting.pop(max(waiting))
        if array.sources:
            add(zip(array.sources, array.pull_back(gradient), strict=True))
        else:
            found[array.birth] = gradient
    return [found.get(each.birth, np.zeros(each.value.shape)) for each in inputs]
