"""Which statistic each column of the causal table holds, and which of them make each parameter."""

from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers

ABSENT = -1
RESERVE = 4.0  # the weight that is never discounted, in observations for each sum of a state or law


class Columns:
    """The first columns say in which state the record began. The others are weighted sums over time."""

    def __init__(self, first_sum: int) -> None:
        self.size = self.first_sum = first_sum
        self._sums = [np.zeros((3, first_sum))]  # each column's pool, and whether it is counted and floored
        self._numerators = [np.empty((0, 2), np.int64)]
        self._exposures = [np.empty((0, 2), np.int64)]
        self._groups = [np.empty((0, 2), np.int64)]

    def add(self, wanted: Any, pools: Any, *, counted: Any = True, floored: Any = False) -> Integers:
        """A new column for each true entry of `wanted`, and ABSENT for the others.

        The sums of a pool are discounted together, and the `counted` ones make up its weight. A `floored` sum is kept
        off zero, so that what has not been seen lately stays possible.
        """
        wanted, *traits = np.broadcast_arrays(wanted, pools, counted, floored)
        places = np.full(wanted.shape, ABSENT)
        places[wanted] = self.size + np.arange(wanted.sum())
        self.size += int(wanted.sum())
        self._sums.append(np.array([each[wanted] for each in traits], np.float64))
        return places

    def ratio(self, values: Any, numerators: Any, groups: Any, exposures: Any) -> None:
        """Entry by entry: a value, a column that counts for it, its group, and a column that exposes that group."""
        values, numerators, groups, exposures = np.broadcast_arrays(values, numerators, groups, exposures)
        used = numerators != ABSENT
        self._numerators.append(np.column_stack([values[used], numerators[used]]))
        self._exposures.append(np.column_stack([groups[used], exposures[used]]))
        self._groups.append(np.column_stack([values[used], groups[used]]))

    def fields(self, value_count: int, floor: float) -> dict[str, Any]:
        """All this as a workspace's fields. A floored sum keeps at least `floor` of its pool's weight."""
        pools, counted, floored = np.concatenate(self._sums, axis=1)
        pools = pools.astype(np.int64)
        sizes = np.bincount(pools[self.first_sum :], minlength=pools.max() + 1)
        numerators, exposures, members = (
            np.unique(np.concatenate(pairs), axis=0) for pairs in (self._numerators, self._exposures, self._groups)
        )
        groups = np.zeros(value_count, np.int64)
        groups[members[:, 0]] = members[:, 1]
        return {
            "first_sum": self.first_sum,
            "size": self.size,
            "pools": pools,
            "pool_count": len(sizes),
            **dict.fromkeys(("pool_weights", "pool_factors"), np.zeros(len(sizes))),
            "counted": counted,
            "reserves": RESERVE * sizes,
            "floors": floored * floor / np.maximum(sizes[pools] / 100, 1),
            "free": members[:, 0],
            "free_count": len(members),
            "groups": groups,
            "numerators": numerators,
            "numerator_count": len(numerators),
            "exposures": exposures,
            "exposure_count": len(exposures),
            "totals": np.zeros(self.size),
            **dict.fromkeys(("counts", "risks", "scores", "direction"), np.zeros(value_count)),
        }


def totals_at(totals: Floats, places: Integers) -> Floats:
    """The totals in these columns, with zero for an absent one."""
    return np.where(places == ABSENT, 0.0, totals[places])


def set_totals(totals: Floats, places: Integers, values: Any) -> None:
    """The inverse of `totals_at`."""
    totals[places[places != ABSENT]] = np.asarray(values)[places != ABSENT]


def quotient(counts: Floats, values: Floats) -> Floats:
    """Counts over the rates or probabilities that made them, with zero where those are zero."""
    return np.divide(counts, values, out=np.zeros(counts.shape), where=values > 0)


def weighted_logs(counts: Floats, values: Floats) -> float:
    """The sum of `counts * log(values)`, in which a count of zero adds nothing."""
    with np.errstate(divide="ignore"):
        return float(counts[counts > 0] @ np.log(values[counts > 0]))
