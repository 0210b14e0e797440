"""Galerkin's method on Hermite functions that follow the density, with splitting-up.

A step first solves the projected Fokker-Planck equation (10.6) exactly, and then multiplies by the likelihood and
projects again. A half that would carry the density away from the basis is done in pieces, with the basis moved between
them. The basis grows when its last coefficients are not small. Later data can magnify what it once left out, so a
smaller twin runs beside it, and the solver refuses to go on when the two disagree.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.diffusions.clouds import Cloud, require_possible
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.hermite import RUNGS, Basis, hermite
from bimarkov.models.diffusions.laws import Law
from bimarkov.models.diffusions.observations import Observer, Steps

FIRST_SIZE, MOST_SIZE = 20, 160
TAIL = 3e-7  # the most that the last coefficients may be, beside all of them, before the basis grows
RAGGED, CLEAN = 1e-3, 1e-8  # and before a piece is halved: one that leaves the density centred, and one that does not
DISAGREEMENT = 0.03  # in standard deviations
MOST_TRIES = 2000  # at the pieces of half a step
MOST_BEYOND_WALLS = 1e-4


def _move(time: float, basis: Basis, coefficients: Floats, share: float) -> tuple[Floats, float]:
    with np.errstate(all="ignore"):
        return coefficients @ basis.transition(time * share), 0.0


def _weigh(terms: Floats, step: int, basis: Basis, coefficients: Floats, share: float) -> tuple[Floats, float]:
    logs = terms @ basis.features * share
    best = logs.max()
    require_possible(best, step)
    return basis.functions @ (coefficients @ basis.to_masses * np.exp(logs - best)), best


def _tail(coefficients: Floats) -> float:
    """The size of the last two coefficients, beside all of them."""
    return math.hypot(coefficients[-1], coefficients[-2]) / (math.sqrt(coefficients @ coefficients) or 1.0)


class LostError(Exception):
    """The basis cannot follow the density."""


class Expansion:
    """A density as coefficients in a basis that moves with it, and that grows to at most `most` functions."""

    def __init__(self, bases: Callable[[int, int, int], Basis], law: Law, size: int, most: int, trade: float) -> None:
        self._bases, self.most, self._trade = bases, most, trade
        self.mean = float(law.masses @ law.points)
        self.deviation = math.sqrt(law.masses @ (law.points - self.mean) ** 2)
        while True:
            self.basis = self._basis(size)
            self.coefficients = hermite((law.points - self.basis.centre) / self.basis.scale, size) @ law.masses
            if self._is_resolved(self.coefficients):
                break
            size = min(2 * size, most)

    def _narrowing(self, size: int) -> float:
        """The scale, in standard deviations. A large basis trades some of its reach for detail."""
        return min(1.0, (FIRST_SIZE / size) ** self._trade)

    def _basis(self, size: int) -> Basis:
        rung = round(RUNGS * math.log2(self.deviation * self._narrowing(size)))
        return self._bases(size, rung, round(2 * self.mean / 2 ** (rung / RUNGS)))

    def _is_resolved(self, coefficients: Floats) -> bool:
        return len(coefficients) >= self.most or _tail(coefficients) <= TAIL

    def follow(self, size: int) -> None:
        """Move to the basis of this size that suits the density."""
        old, self.basis = self.basis, self._basis(size)
        self.coefficients = self.basis.overlaps(old.size, old.centre, old.scale) @ self.coefficients

    def apply(self, half: Callable[[Basis, Floats, float], tuple[Floats, float]]) -> float:
        """Do half a step, and return the logarithm of the factor by which the mass changed."""
        left, share, score = 1.0, 1.0, 0.0
        for _ in range(MOST_TRIES):
            if not left:
                return score
            basis, share = self.basis, min(share, left)
            coefficients, shift = half(basis, self.coefficients, share)
            total, first, second = (coefficients @ basis.powers).tolist()
            mean = first / total if total > 0 else math.nan
            variance = second / total - mean * mean if total > 0 else math.nan
            width = variance * self._narrowing(basis.size) ** 2  # 1 in a basis that suits it
            is_centred, is_near = abs(mean) < 0.4 and 0.75 < width < 1.33, abs(mean) < 1 and 0.5 < width < 2
            tail = _tail(coefficients) if is_near else math.inf
            if not is_near or (tail > (RAGGED if is_centred else CLEAN) and tail > 2 * _tail(self.coefficients)):
                share /= 2
                if share < 1e-15:
                    break
            elif not self._is_resolved(coefficients):
                self.follow(min(2 * basis.size, self.most))
            else:
                self.coefficients, left, share = coefficients / total, left - share, 2 * share
                self.mean, self.deviation = basis.centre + basis.scale * mean, basis.scale * math.sqrt(variance)
                score += shift + math.log(total)
                if not is_centred:
                    self.follow(basis.size)
        raise LostError


def _blurred(law: Law, dynamics: Dynamics, width: float) -> Law:
    """A known state as a normal law, far narrower than one step makes it."""
    if len(law.points) > 1:
        return law
    state, z = float(law.points[0]), np.linspace(-9, 9, 721)
    step = abs(dynamics.volatility(state)) * math.sqrt(width) + abs(dynamics.drift(state)) * width
    masses = np.exp(-(z**2) / 2)
    return Law(state + max(1e-3 * step, 1e-9 * abs(state), 1e-100) * z, masses / masses.sum())


class GalerkinSolver:
    """Zakai's equation in a Hermite basis. A `size` that is given is kept, and has no twin."""

    def __init__(self, dynamics: Dynamics, observer: Observer, law: Law, width: float, size: int | None) -> None:
        self.observer, self.done = observer, 0
        bases, law = lru_cache(256)(partial(Basis, dynamics, observer)), _blurred(law, dynamics, width)
        trade = 0.4 if np.isfinite(dynamics.walls).any() else 0.25  # an edge needs detail, and a second mode reach
        self.main = Expansion(bases, law, size or FIRST_SIZE, size or MOST_SIZE, trade)
        self.twin = None if size else Expansion(bases, law, self._twin_size(), 0, trade)

    def _twin_size(self) -> int:
        return self.main.basis.size * 3 // 4

    def copy(self) -> GalerkinSolver:
        other = copy.copy(self)
        other.main, other.twin = copy.copy(self.main), copy.copy(self.twin)
        return other

    def run(self, steps: Steps) -> Iterator[Cloud]:
        for terms, constant in zip(steps.terms, steps.constants, strict=True):
            try:
                cloud = self._step([partial(_move, steps.width), partial(_weigh, terms, self.done)], constant)
            except LostError:
                raise InputError(
                    f"Step {self.done:,}: {self.main.basis.size} Hermite functions cannot follow the density. It has "
                    "a sharp edge, a long tail or distant modes, or the data are far from the model. Use method='grid'."
                ) from None
            self.done += 1
            yield cloud

    def _step(self, halves: list[Callable[..., tuple[Floats, float]]], constant: float) -> Cloud:
        main, twin = self.main, self.twin
        score = sum(map(main.apply, halves)) + constant
        basis = main.basis
        masses = main.coefficients @ basis.to_shown
        masses /= masses.sum()
        if twin:
            if twin.basis.size != self._twin_size():
                twin.follow(self._twin_size())
            for half in halves:
                twin.apply(half)
            gap = max(abs(main.mean - twin.mean), abs(main.deviation - twin.deviation))
            if gap > DISAGREEMENT * main.deviation or abs(masses @ basis.overruns) > MOST_BEYOND_WALLS:
                raise LostError
        self.observer.require_defined(basis.points, basis.undefined, masses)
        return Cloud(self.done, basis.points, masses[None], np.array([score]), basis.density)
