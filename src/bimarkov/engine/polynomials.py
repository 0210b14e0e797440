"""Products of polynomials whose coefficients are non-negative matrices, accurate in every entry at any magnitude.

A number is `mantissa * BAND**band`, with the mantissa within the square root of BAND of 1. Two mantissas multiply
without underflow, so each *piece*, a run of coefficients in one band, is convolved with another in plain floats.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.lanes import WIDTH, plain, plain_type
from bimarkov.engine.precision import Numbers, widen
from bimarkov.engine.rows import RowsType, entries

BITS = 960
BAND, EDGE = 2.0**BITS, 2.0 ** (BITS // 2)


class Polynomial(NamedTuple):
    """Entry (i, j) of the coefficient of `z**(low + k)` is `mantissas[i, j, k] * BAND**bands[i, j, k]`."""

    mantissas: Floats
    bands: Integers
    low: int

    @classmethod
    def zero(cls, n: int, low: int, high: int) -> Polynomial:
        shape = n, n, high - low + 1
        return cls(np.zeros(shape), np.zeros(shape, np.int64), low)

    @classmethod
    def of(cls, coefficients: Numbers, low: int = 0) -> Polynomial:
        """From a stack of matrices of wide numbers."""
        numbers = np.ascontiguousarray(coefficients.transpose(1, 2, 0))
        exponents = np.where(numbers.real > 0, numbers.imag, 0.0)
        bands = np.rint(exponents / BITS)
        return cls(numbers.real * np.exp2(exponents - bands * BITS), bands.astype(np.int64), low)

    @property
    def high(self) -> int:
        return self.low + int(self.mantissas.shape[2]) - 1

    def coefficients(self, powers: Integers) -> Numbers:
        """Some of the coefficients, as a stack of matrices of wide numbers."""
        places = powers - self.low
        return widen(self.mantissas[:, :, places], self.bands[:, :, places].astype(np.float64) * BITS).transpose(
            2, 0, 1
        )

    def floats(self) -> Floats:
        """The entries of a polynomial of probabilities, with the tiny ones as zero."""
        return np.where(self.bands < 0, 0.0, self.mantissas)

    def add_product(self, left: Polynomial, right: Polynomial, scale: float = 1.0) -> Polynomial:
        """Add `scale * left * right`, as far as this polynomial has the powers, and return it. `scale` is moderate."""
        n = len(self.mantissas)
        room = np.empty(n * n * (left.mantissas.shape[2] + right.mantissas.shape[2] + 2 * WIDTH) + WIDTH)
        offset = left.low + right.low - self.low
        _add_product(*self[:2], *left[:2], left.pieces(), *right[:2], right.pieces(), offset, scale, room)
        return self

    def pieces(self) -> Integers:
        """For each piece, its band and the places at which it begins and ends."""
        length = self.bands.shape[2]
        if not np.count_nonzero(self.bands):
            return np.array([[0, 0, length]])
        used = self.mantissas > 0
        bands, ranks = np.unique(self.bands[used], return_inverse=True)
        stride = length + WIDTH  # so that a new band always begins a new piece
        keys = np.unique(ranks * stride + np.nonzero(used)[2])
        breaks = np.flatnonzero(np.diff(keys) > WIDTH)
        firsts, lasts = keys[np.append(0, breaks + 1)], keys[np.append(breaks, -1)]
        return np.column_stack([bands[firsts // stride], firsts % stride, lasts % stride + 1])


@intrinsic  # type: ignore[untyped-decorator]
def _windows(_: Any, pointer: Any) -> Any:
    """The same memory, where item k is the WIDTH numbers from k on."""
    return RowsType(plain_type, WIDTH, 1)(pointer), lambda _context, _builder, _signature, values: values[0]


@subroutine
def _lay_out(mantissas: Floats, bands: Integers, piece: Integers, margin: int, room: Floats) -> int:
    """Copy a piece entry by entry, with zeros on both sides of each. Return the room that one entry takes."""
    n, length = len(mantissas), piece[2] - piece[1]
    stride = length + 2 * margin
    for k in range(n * n * stride):
        room[k] = 0.0
    for i in range(n):
        for j in range(n):
            source, source_bands, target = mantissas[i, j, piece[1] :], bands[i, j, piece[1] :], (i * n + j) * stride
            for k in range(length):
                room[target + margin + k] = source[k] if source_bands[k] == piece[0] else 0.0
    return int(stride)


@inline
def _add(mantissas: Floats, bands: Integers, k: int, value: float, band: int) -> None:
    """Add the positive number `value * BAND**band` to entry k."""
    if value < 1 / EDGE:
        value, band = value * BAND, band - 1
    elif value > EDGE:
        value, band = value / BAND, band + 1
    held, above = mantissas[k], bands[k] - band
    if held > 0.0:
        if above == 0:
            value += held
        elif above == -1:
            value += held / BAND
        elif above > 0:
            value, band = held + value / BAND if above == 1 else held, bands[k]
        if value > EDGE:
            value, band = value / BAND, band + 1
    mantissas[k], bands[k] = value, band


@kernel
def _add_product(
    out: Floats,
    out_bands: Integers,
    left: Floats,
    left_bands: Integers,
    left_pieces: Integers,
    right: Floats,
    right_bands: Integers,
    right_pieces: Integers,
    offset: int,
    scale: float,
    room: Floats,
) -> None:
    """Add the product of places a and b to place `a + b + offset`, WIDTH places at a time."""
    n, _, length = out.shape
    lefts, rights = room[WIDTH:], room[WIDTH + left.size :]
    for p in range(len(left_pieces)):
        span = _lay_out(left, left_bands, left_pieces[p], 0, lefts)
        for q in range(len(right_pieces)):
            origin = left_pieces[p, 1] + right_pieces[q, 1] + offset
            reach, band = right_pieces[q, 2] - right_pieces[q, 1], left_pieces[p, 0] + right_pieces[q, 0]
            begin, end = max(0, -origin), min(span + reach - 1, length - origin)
            if begin >= end:
                continue
            stride = _lay_out(right, right_bands, right_pieces[q], WIDTH, rights)
            for entry in range(n * n):
                i, j = entry // n, entry % n
                target, target_bands = out[i, j], out_bands[i, j]
                for k in range(begin, end, WIDTH):
                    total = plain(0.0)
                    for m in range(n):
                        row = entries(lefts) + (i * n + m) * span
                        column = _windows(entries(rights) + ((m * n + j) * stride + WIDTH + k))
                        for a in range(max(0, k - reach + 1), min(span, k + WIDTH)):
                            total += row[a] * column[-a]
                    _windows(entries(room))[0] = total * scale
                    for lane in range(min(WIDTH, end - k)):
                        if room[lane] > 0.0:
                            _add(target, target_bands, origin + k + lane, room[lane], band)
