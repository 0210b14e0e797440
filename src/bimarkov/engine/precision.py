"""Arrays of plain or wide numbers, as Python sees them.

A float64 array holds plain numbers. A complex128 array holds wide ones, `mantissa * 2**exponent`, with the mantissa
in the real part and the exponent in the imaginary part. Zero has the exponent minus infinity.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats

Numbers: TypeAlias = NDArray[Any]
"""An array of plain or wide numbers."""
PLAIN, WIDE = np.dtype(np.float64), np.dtype(np.complex128)


def widen(numbers: Floats, exponents: Floats | float = 0.0) -> Numbers:
    """`numbers * 2**exponents` as wide numbers."""
    mantissa, exponent = np.frexp(numbers)
    result = (2 * mantissa).astype(WIDE)
    result.imag = np.where(mantissa == 0, -np.inf, exponent - 1 + exponents)
    return result


def narrow(numbers: Numbers) -> Floats:
    """Plain or wide numbers as the nearest floats: zero on underflow, and about 1e301 on overflow."""
    if numbers.dtype == PLAIN:
        return numbers
    return np.asarray(numbers.real * np.exp2(np.minimum(numbers.imag, 1000)))


def convert(numbers: Floats, dtype: np.dtype[Any]) -> Numbers:
    """Floats as plain or wide numbers."""
    return numbers if dtype == PLAIN else widen(numbers)


def add_up(numbers: Numbers) -> Numbers:
    """The sum along the first axis."""
    if numbers.dtype == PLAIN:
        return np.asarray(numbers[0] if len(numbers) == 1 else numbers.sum(axis=0))
    largest = numbers.imag.max(axis=0, initial=-1e300)
    return widen((numbers.real * np.exp2(numbers.imag - largest)).sum(axis=0), largest)


def normalised(numbers: Numbers) -> Numbers:
    """Each row divided by its sum. A wide row of zeros stays so."""
    sums = add_up(numbers.T)[:, None]
    if numbers.dtype == PLAIN:
        return np.asarray(numbers / sums)
    return widen(numbers.real / np.maximum(sums.real, 1.0), numbers.imag - np.where(sums.real, sums.imag, 0.0))
