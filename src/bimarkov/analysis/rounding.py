"""How far the entries of a transition matrix may be from the numbers that they were rounded from."""

from decimal import Decimal

import numpy as np

from bimarkov.arrays import Floats

FEWEST_DECIMALS, MOST_DIGITS = 3, 12


def slack_shown(P: Floats) -> Floats:
    """Half a unit in each entry's last place, whether it was rounded to so many decimals or significant digits.

    It is zero for numbers of full precision, and for short ones such as 0.9 and 0.25 if their rows sum to 1.
    """
    numbers = [Decimal(f"{entry:.15g}").normalize() for entry in np.unique(P)]
    digits = max(len(number.as_tuple().digits) for number in numbers)
    decimals = max(-int(number.as_tuple().exponent) for number in numbers)
    is_meant = decimals < FEWEST_DECIMALS and np.allclose(P.sum(axis=1), 1, rtol=0, atol=1e-12)
    if digits > MOST_DIGITS or decimals < 1 or is_meant:
        return np.zeros(P.shape)
    with np.errstate(divide="ignore"):
        return np.asarray(0.5 * 10 ** np.maximum(np.ceil(np.log10(P)) - max(digits, 2), -decimals))
