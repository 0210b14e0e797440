"""The matrices P_k of the chance of k arrivals in an interval, by first and last phase, and the gradient through them.

They are the coefficients of `exp(D(z) width)`, where `D(z) = D0 + D1 z + D2 z**2 + ...`. A uniformised series gives
that polynomial for a sliver of the interval, and squaring does the rest. No term is negative, so every entry keeps
its relative accuracy.
"""

import math

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.polynomials import Polynomial
from bimarkov.engine.precision import Numbers, narrow, widen
from bimarkov.errors import InputError

SLIVERS_PER_MOVE = 16  # more of them trade series terms for squarings
NEGLECTED = 1e-16  # the share of any entry that one truncation may drop
MOST_MOVES = 1e15  # in one interval; past it, exponents are no longer whole numbers
UNTIDIED_SQUARINGS = 14  # each doubles the rounding error, so more of them need `_tidy`


def _most_in_part(moves: float, halvings: int) -> int:
    """How many of some evenly scattered moves can fall in any one of `2**halvings` parts, by Chernoff's bound."""
    mean, surprise = math.ldexp(moves, -halvings), halvings * math.log(2) - math.log(NEGLECTED)
    most = mean + math.sqrt(2 * mean * surprise) + surprise
    for _ in range(3):  # Newton's steps stay above the root
        most -= (most * math.log(most / mean) - most + mean - surprise) / math.log(most / mean)
    return math.ceil(most)


def _spill(left: Floats, right: Floats, right_lost: Floats, degree: int) -> Floats:
    """The row sums of what a product has beyond a degree, where `right` has itself lost some beyond its own."""
    sums = np.column_stack([right.sum(axis=1), right_lost])
    from_power = np.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
    needed = np.minimum(degree + 1 - np.arange(left.shape[2]), right.shape[2]).clip(min=0)
    return np.asarray(np.einsum("ijk,jk->i", left, from_power[:, needed]))


def _tidy(power: Polynomial, lost: Floats) -> None:
    """Remove rounding drift: a row that has lost little to higher counts must sum to one less that loss."""
    sums = power.floats().sum(axis=(1, 2))
    power.mantissas[:] *= np.divide(1 - lost, sums, out=np.ones(len(sums)), where=lost < 0.5)[:, None, None]


class CountTable:
    """`matrices[m]` is P_k for `k = counts[m]`, in wide numbers.

    `moves[s]` has the rates of the moves that bring s arrivals, with zeros on the diagonal of `moves[0]`.
    """

    def __init__(self, moves: Floats, width: float, counts: Integers) -> None:
        n, largest = moves.shape[1], int(counts.max())
        totals = moves.sum(axis=(0, 2))
        speed = float(totals.max())
        if not speed * width <= MOST_MOVES:
            raise InputError(
                f"The model makes up to {speed * width:.3g} moves in an interval of {width:g}, but the limit is "
                f"{MOST_MOVES:g}. Give the rates and the data in the same unit of time."
            )
        # Without its loops, a path has under n silent moves to each arrival. The loops weigh no more than a Poisson
        # series does. So paths with more moves than this add nothing to any entry, however unlikely the count.
        most = n * (largest + 1) + math.e * speed * width + 40
        halvings = math.ceil(math.log2(most * SLIVERS_PER_MOVE))
        degrees = [min(largest, (len(moves) - 1) * _most_in_part(most, h)) for h in range(halvings, 0, -1)]
        self._counts, self._shape, self._sliver = counts, moves.shape, math.ldexp(width, -halvings)
        self._tidies = halvings > UNTIDIED_SQUARINGS

        unit = moves * self._sliver
        unit[0] += np.diag(speed - totals) * self._sliver
        self._unit = Polynomial.of(widen(unit))
        lost = self._sum_series(math.exp(-speed * self._sliver), _most_in_part(most, halvings), degrees[0])
        self._powers = self._partial_sums[-1:]
        for degree in [*degrees[1:], largest]:
            half = self._powers[-1]
            if self._tidies:
                _tidy(half, lost)
                lost = lost + _spill(half.floats(), half.floats(), lost, degree)
            self._powers.append(Polynomial.zero(n, 0, degree).add_product(half, half))
        self.matrices: Numbers = self._powers[-1].coefficients(counts)

    def _sum_series(self, factor: float, terms: int, degree: int) -> Floats:
        """Sum `factor * exp(unit)` by Horner's rule. Return what its rows lose beyond the degree, if that is needed."""
        sizes, n, _ = self._shape
        self._partial_sums: list[Polynomial] = []
        lost = np.zeros(n)
        for order in range(terms + 1, 0, -1):
            total = Polynomial.zero(n, 0, min(degree, (sizes - 1) * len(self._partial_sums)))
            np.fill_diagonal(total.mantissas[:, :, 0], factor)
            for inner in self._partial_sums[-1:]:
                total.add_product(self._unit, inner, 1 / order)
                if self._tidies:
                    lost = _spill(self._unit.floats(), inner.floats(), lost, total.high) / order
            self._partial_sums.append(total)
        return lost

    def pull_back(self, gradient: Numbers) -> Floats:
        """Turn a wide gradient for `matrices` into that for every entry of D0, D1 and so on, diagonals included.

        With the gradient for P_k transposed and put at the power -k, the chain rule is again a product of polynomials.
        """
        sizes, n, _ = self._shape
        largest = self._powers[-1].high
        spread = np.zeros((largest + 1, n, n), gradient.dtype)
        spread[largest - self._counts] = gradient.transpose(0, 2, 1)
        above = Polynomial.of(spread, -largest)
        for half in self._powers[-2::-1]:
            above = Polynomial.zero(n, -half.high, 0).add_product(half, above).add_product(above, half)
        for_unit = Polynomial.zero(n, 1 - sizes, 0)
        for order, inner in enumerate(self._partial_sums[-2::-1], 1):
            for_unit.add_product(inner, above, 1 / order)
            above = Polynomial.zero(n, -inner.high, 0).add_product(above, self._unit, 1 / order)
        result = narrow(for_unit.coefficients(-np.arange(sizes))).transpose(0, 2, 1)
        return np.minimum(result, 1e280 / max(self._sliver, 1.0)) * self._sliver
