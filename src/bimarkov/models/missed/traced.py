"""Arrays that record how they were computed, so that a formula written once also gives its exact gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.pieces import Pieces

PullBack: TypeAlias = Callable[[Floats], Sequence[Floats]]
"""From the gradient for a result to those for its sources."""
Tape: TypeAlias = list[tuple[Floats, Sequence["Traced"], PullBack]]

AT_END = np.s_[-1, :, :, -1]
"""In a table, the matrix at the last node of the last piece."""


class Traced:
    """An array. One that is on a tape has a `pull` of the same shape, in which its gradient is gathered."""

    __slots__ = ("pull", "tape", "value")

    def __init__(self, value: Floats, tape: Tape | None = None, pull: Any = None) -> None:
        self.value, self.tape = value, tape
        self.pull = np.zeros(value.shape) if pull is None and tape is not None else pull

    def __getitem__(self, index: Any) -> Traced:
        """A view, by numbers and slices. It shares the pull, and so takes no place on the tape."""
        return Traced(self.value[index], self.tape, None if self.tape is None else self.pull[index])

    def transposed(self) -> Traced:
        return Traced(self.value.T, self.tape, None if self.tape is None else self.pull.T)

    def shifted(self, constant: Floats) -> Traced:
        """The sum with a constant, which has the same pull."""
        return Traced(self.value + constant, self.tape, self.pull)

    def __add__(self, other: Traced) -> Traced:
        return derived(self.value + other.value, (self, other), lambda g: (g, g))

    def __mul__(self, factor: Floats | float) -> Traced:
        return derived(self.value * factor, (self,), lambda g: (g * factor,))

    def __matmul__(self, other: Traced) -> Traced:
        """The product of two matrices, of which one may be a stack."""
        a, b = self.value, other.value
        if a.ndim > 2:
            return derived(a @ b, (self, other), lambda g: (g @ b.T, (a.mT @ g).sum(axis=0)))
        if b.ndim > 2:
            return derived(a @ b, (self, other), lambda g: ((g @ b.mT).sum(axis=0), a.T @ g))
        return derived(a.dot(b), (self, other), lambda g: (g.dot(b.T), a.T.dot(g)))

    def row_sums(self) -> Traced:
        """As a column."""
        return self @ Traced(np.ones((self.value.shape[1], 1)))

    def inverse(self) -> Traced:
        inverse: Any = np.linalg.inv(self.value)
        return derived(inverse, (self,), lambda g: (-inverse.T @ g @ inverse.T,))


def derived(value: Floats, sources: Sequence[Traced], pull_back: PullBack) -> Traced:
    """A value that was computed from some sources. It goes on their tape, if any has one."""
    for source in sources:
        if source.tape is not None:
            result = Traced(value, source.tape)
            source.tape.append((result.pull, sources, pull_back))
            return result
    return Traced(value)


def unwind(tape: Tape) -> None:
    """Carry the pulls on the results back to all that they came from."""
    while tape:
        pull, sources, pull_back = tape.pop()
        for source, gradient in zip(sources, pull_back(pull), strict=True):
            if source.tape is not None:
                source.pull += gradient.reshape(source.pull.shape)


def assembled(base: Floats, *parts: tuple[Any, Traced]) -> Traced:
    """A constant array, once each part has been written into it at its index and in the shape that it has there."""
    for index, part in parts:
        place = base[index]
        place[...] = part.value.reshape(place.shape)
    return derived(base, [part for _, part in parts], lambda g: [g[index] for index, _ in parts])


def at_nodes(left: Traced, A: Traced, right: Traced, first: float, count: int) -> Traced:
    """The table of `left @ exp(A t) @ right` on some `Pieces`."""
    pieces = Pieces.of(left.value, A.value, right.value, first, count)
    return derived(pieces.values, (left, A, right), pieces.pull_back)
