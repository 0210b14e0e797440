"""Find glitches: a few isolated samples so far out that not even the data's own tail, however heavy, leads there.

Among the largest distances from an anchor, x[1] >= x[2] >= ..., the terms `i * log(x[i] / x[i + 1])` of a power-law
tail are independent and exponential with one mean, and those of any lighter tail are smaller towards the top. So a
gap is wild when its term is far beyond what the terms below it make likely.

A code for "no reading", such as -9999, may be as common as a real level. But it has no noise, so it counts once.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.checks import chunks
from bimarkov.data.records import of_record
from bimarkov.data.series import Series
from bimarkov.models.base import Model
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.series_encoding import end_to_end
from bimarkov.words import counted

LEAST_RATIO = 10.0  # of a wild sample's distance to that of the furthest tame one
CHANCE = 1e-5  # that a power-law tail would leave such a gap
MOST_TERMS, FEWEST_SAMPLES = 100, 24
MOST_WILD, LONGEST_RUN = 10_000, 3  # more than these make a level of their own
MOST_WILD_SHARE = 1 / 20
CHANCE_RUN = 1e-3  # that scattered copies of a code would make a run that counts as long
UNEXPLAINED = 50.0  # how far below the usual log-density a start must put a sample
NONE_WILD = np.empty(0, np.int64)


def find_wild(records: Sequence[Any], model: str | Model, channel: Any) -> dict[int, Integers]:
    """The indices of wild samples, by record. A vector is wild if a component is. A start may explain some."""
    channel = model.channel if isinstance(model, HiddenChain) else channel
    hidden = isinstance(model, HiddenChain) or (isinstance(model, str) and model.lower() == "hidden")
    if not hidden or getattr(channel, "family", channel) == "categorical" or not isinstance(records[0], Series):
        return {}
    values, edges = end_to_end(records)
    if values.dtype.kind == "U":
        return {}
    wild = np.unique(np.concatenate([_wild_in(column) for column in values.reshape(len(values), -1).T]))
    if len(wild) and isinstance(model, HiddenChain):
        emissions = channel.emissions(channel.samples(values, edges))
        usual = np.median(emissions.log_densities(channel, slice(0, None, len(values) // 1024 | 1)).max(axis=0))
        wild = wild[emissions.log_densities(channel, wild).max(axis=0) < usual - UNEXPLAINED]
    owners = np.searchsorted(edges, wild, side="right") - 1
    return {number: wild[owners == number] - edges[number] for number in np.unique(owners).tolist()}


def without(records: list[Any], wild: dict[int, Integers]) -> list[Any]:
    """The records with their wild samples missing."""
    result = list(records)
    for number, indices in wild.items():
        values = records[number].values.copy()
        values[indices] = np.nan
        result[number] = records[number].with_values(values)
    return result


def describe_wild(records: Sequence[Any], wild: dict[int, Integers]) -> str:
    """A message that lists the first few."""
    places = [(number, index) for number, indices in wild.items() for index in indices.tolist()]
    listed = ", ".join(
        f"sample {index}{of_record(number, len(records))} is {records[number].values[index]}"
        for number, index in places[:5]
    )
    return (
        f"Treated as missing {counted(len(places), 'isolated sample')} far beyond all the others: "
        f"{listed}{', ...' * (len(places) > 5)}. See set_aside for the list, or set wild to 'keep'."
    )


def _wild_in(column: Floats) -> Integers:
    probe = np.sort(column[:: len(column) // 4096 | 1])
    probe = probe[probe == probe]
    count = len(column) * len(probe) // len(column[:: len(column) // 4096 | 1])
    if len(probe) < FEWEST_SAMPLES:
        return NONE_WILD
    median, terms = probe[len(probe) // 2], min(MOST_TERMS, count // 4)
    most = min(max(5, count // 1000), int(MOST_WILD_SHARE * count), MOST_WILD)
    lowest, highest = _extremes(column, most + 5 * terms + 1)
    repeated = [end[0] for end in (lowest, highest) if end[0] == end[most]]
    if codes := [value for value in repeated if _copies(column, value) <= MOST_WILD_SHARE * count]:
        lowest, highest = _extremes(column, len(lowest), codes)
    with np.errstate(over="ignore", invalid="ignore"):
        tails = highest - median, median - lowest
        both = -np.sort(-np.concatenate(tails))[: len(highest)]
        limits = []
        for tail in tails:
            # An anchor near the tail also sees a glitch that is small next to the distance between levels.
            anchor = max(tail[-1], 0.0) if len(tail) < count // 4 else math.inf
            limits.append(min(_limit(both, most, terms), anchor + _limit(tail - anchor, most, terms)))
    if min(limits) == math.inf:
        return NONE_WILD
    low, high = median - limits[1], median + limits[0]
    beyond = np.concatenate([start + np.flatnonzero((chunk < low) | (chunk > high)) for start, chunk in chunks(column)])
    return _isolated(beyond, column[beyond] - median, count)


def _copies(column: Floats, value: float) -> int:
    return sum(int(np.count_nonzero(chunk == value)) for _, chunk in chunks(column))


def _extremes(column: Floats, count: int, codes: Sequence[float] = ()) -> tuple[Floats, Floats]:
    """The `count` lowest values in ascending order, and as many highest in descending order. A code comes once."""
    kept, low, high = np.array(codes), math.inf, -math.inf
    for begin in range(0, len(column), 2**16):
        chunk = column[begin : begin + 2**16]
        outer = chunk[(chunk < low) | (chunk > high)]
        kept = np.sort(np.concatenate([kept, outer[~np.isin(outer, codes)] if codes else outer]))
        if len(kept) > 2 * count:
            kept, low, high = np.concatenate([kept[:count], kept[-count:]]), kept[count - 1], kept[-count]
    return kept[:count], kept[::-1][:count]


def _limit(distances: Floats, most: int, terms: int) -> float:
    """A distance inside the lowest wild gap among these descending ones, or infinity if there is none."""
    distances = distances[distances > 0]
    gaps = -np.diff(np.log(distances))
    scaled = gaps * np.arange(1, len(distances))
    for i in np.flatnonzero(gaps[:most] > math.log(LEAST_RATIO))[::-1]:
        below = scaled[i + 1 : i + 1 + terms]
        # The median ignores a rare level among them, at the price of half the terms.
        worth = len(below) / 2
        if worth >= 2 and scaled[i] > np.median(below) / math.log(2) * worth * (CHANCE ** (-1 / worth) - 1):
            return float(2 * distances[i + 1])
    return math.inf


def _isolated(indices: Integers, deviations: Floats, count: int) -> Integers:
    """Those that are not in a long run, nor about as far out as one that is. There are `count` samples in all."""
    runs, longest = np.cumsum(np.diff(indices, prepend=-2) > 1), LONGEST_RUN
    while len(indices) * min(len(indices) / count, MOST_WILD_SHARE) ** longest > CHANCE_RUN:
        longest += 1
    lasting = deviations[np.bincount(runs)[runs] > longest]
    low, high = LEAST_RATIO * lasting.min(initial=0.0), LEAST_RATIO * lasting.max(initial=0.0)
    return indices[(deviations < low) | (deviations > high)]
