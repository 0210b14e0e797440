"""Signs that a recorder missed brief dwells, in records that do not say so."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.dwells import Dwells
from bimarkov.errors import InputError

SHORTEST = 400  # the most dwells that are examined
STRAYS = 0, 2, 8, 32  # real lists have a few dwells far below the dead time
TOO_MANY = 14.0  # a gap where so many dwells were expected has a chance of one in a million


def require_declared_dead_time(records: Sequence[Any]) -> None:
    """Refuse two-level records whose shortest dwells stop at an edge, since fitting them as ideal gives wrong rates."""
    doubted = [record for record in records if isinstance(record, Dwells) and not record.declares_dead_time]
    if not doubted or not all(np.isin(each.levels[2:1000], each.levels[:2]).all() for each in doubted):
        return
    counts = [len(record) - record.censored for record in doubted]
    own = [_shortest(record.durations[:count]) for record, count in zip(doubted, counts, strict=True)]
    _refuse_edge(_shortest(np.concatenate(own)), sum(counts), "dwell")
    for ascending, count in zip(own, counts, strict=True):  # records may differ in their dead times
        if count >= SHORTEST and len(doubted) > 1:
            _refuse_edge(ascending, count, "dwell of one record")


def _refuse_edge(ascending: Floats, count: int, noun: str) -> None:
    for strays in STRAYS:
        # Only the foot of the distribution follows a power, and that of a narrow peak is short.
        missing = expected_below_shortest(ascending[strays : count // (10 if strays else 3)], 4.5 if strays else 2.0)
        if missing > TOO_MANY + 3 * strays:
            raise InputError(
                f"{'Hardly any' if strays else 'No'} {noun} is shorter than {ascending[strays]:.3g}, though those just "
                f"above suggest at least {missing:.0f}. The recorder seems to have a dead time, and ignoring it gives "
                "wrong rates. Impose one that is safely longer, with impose_dead_time, dead_time= or --dead-time. "
                "Give 0 if no dwell was missed."
            )


def _shortest(durations: Floats) -> Floats:
    return np.sort(np.partition(durations, SHORTEST)[:SHORTEST] if len(durations) > SHORTEST else durations)


def expected_below_shortest(ascending: Floats, errors: float) -> float:
    """A cautious count of the dwells that a smooth density would put below the shortest.

    Near zero, the number of dwells below t grows as a power of t: the first for most mechanisms, and a higher one
    for states in series. The power is read from the shortest dwells, and raised by so many standard `errors`.
    """
    if len(ascending) < 2 * TOO_MANY or not ascending[0] > 0:
        return 0.0
    edge = ascending[0]
    top = min(3 * edge, ascending[-1])
    lower, count = np.searchsorted(ascending, [math.sqrt(edge) * math.sqrt(top), top], side="right").tolist()
    upper = count - lower
    ratio = upper / lower * math.exp(errors * math.sqrt(1 / lower + 1 / max(upper, 1)))
    return float(count / (max(ratio**2, top / edge, 2.0) - 1))
