"""Signs that a recorder missed brief dwells, in records that do not say so."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.dwells import Dwells
from bimarkov.errors import InputError

SHORTEST = 400  # the most dwells that are examined
TOO_MANY = 14.0  # a gap where so many dwells were expected has a chance of one in a million


def require_declared_dead_time(records: Sequence[Any]) -> None:
    """Refuse two-level records whose shortest dwells stop at an edge, since fitting them as ideal gives wrong rates."""
    doubted = [record for record in records if isinstance(record, Dwells) and not record.declares_dead_time]
    if not doubted or not all(np.isin(each.levels[2:1000], each.levels[:2]).all() for each in doubted):
        return
    finished = [_shortest(record.durations[: len(record) - record.censored]) for record in doubted]
    # Records may differ in their dead times, or each be too short to show one.
    for durations in [_shortest(np.concatenate(finished)), *(each for each in finished if len(each) == SHORTEST)]:
        if (missing := expected_below_shortest(durations)) > TOO_MANY:
            edge = f"{durations[0]:.3g}"
            raise InputError(
                f"No dwell is shorter than {edge}, though those just above suggest at least {missing:.0f}. The "
                "recorder seems to have a dead time, and ignoring it gives wrong rates. Impose one that is safely "
                "longer, with impose_dead_time, dead_time= or --dead-time. Give 0 if no dwell was missed."
            )


def _shortest(durations: Floats) -> Floats:
    return np.sort(np.partition(durations, SHORTEST)[:SHORTEST] if len(durations) > SHORTEST else durations)


def expected_below_shortest(ascending: Floats) -> float:
    """A cautious count of the dwells that a smooth density would put below the shortest.

    Near zero, the number of dwells below t grows as a power of t: the first for most mechanisms, and a higher one
    for states in series. The power is read from the shortest dwells, and taken as high as they allow.
    """
    if len(ascending) < 2 * TOO_MANY or not ascending[0] > 0:
        return 0.0
    edge = ascending[0]
    top = min(3 * edge, ascending[-1 if len(ascending) == SHORTEST else len(ascending) // 2])
    lower, count = np.searchsorted(ascending, [math.sqrt(edge) * math.sqrt(top), top], side="right").tolist()
    upper = count - lower
    ratio = upper / lower * math.exp(2 * math.sqrt(1 / lower + 1 / max(upper, 1)))
    return float(count / (max(ratio**2, top / edge, 2.0) - 1))
