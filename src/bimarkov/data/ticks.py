"""Find the tick of a coarse clock.

Gaps are differences of rounded stamps, so they are only near multiples of the tick: float64 epoch seconds are off
by up to a quarter of a microsecond. No fixed tolerance suits every origin and unit. Instead, a tick is accepted
when the gaps lie nearer to its multiples than chance would put them.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.arrivals import Arrivals, edges_crossed
from bimarkov.data.checks import CHUNK, chunks
from bimarkov.errors import InputError

PROBES = 48  # how many of the shortest distinct gaps are tested, and how many spread over the rest
DIVISIONS = (1, 2**6, 2**13, 2**20)  # the shortest gap is tried as this many ticks, in stages
WIDEST_MISS = 0.3  # in ticks
NEGLIGIBLE_MISS = 1e-4
CHANCE = 1e-3
FEWEST_GRAINS = 3  # to a tick, for rounded stamps still to show it


def clock(records: Sequence[Arrivals]) -> float:
    """The tick that the records share, or 0.0 for exact stamps.

    A stated resolution holds for all the records. Otherwise stamps are exact unless some are tied; then the tick is
    the gaps' common divisor, or the shortest positive gap if they have none above a millionth of it.
    """
    stated = sorted({record.resolution for record in records if record.resolution is not None})
    if stated and not math.isclose(stated[0], stated[-1], rel_tol=1e-9):
        raise InputError(f"The records have resolutions {stated[0]:g} and {stated[-1]:g}. Give them all the same one.")
    if stated:
        return stated[0]
    if all(record.gaps.all() for record in records):
        return 0.0
    probes = _thinned(np.concatenate([_thinned(gaps) for gaps in _positive_gaps(records)]))
    if not len(probes):
        raise InputError("Every gap is zero, so the clock's tick cannot be inferred. Give it as the resolution.")
    tick = _divisor(probes)
    if tick is not None:  # the probes are a sample, so let the gaps that fit worst have their say
        misfits = [gaps[np.argmax(_misses(gaps, tick))] for gaps in _positive_gaps(records) if len(gaps)]
        tick = _divisor(np.union1d(probes, misfits))
    if tick is None:
        return float(probes[0])
    tick = _sharpened(tick, probes, records)
    return _behind_rounding(tick, probes, records) or tick


class BusyTicks(NamedTuple):
    """The ticks of a record that have events. Its first tick is that of its opening event, which is not counted."""

    firsts: Integers  # the first event in each
    empty_before: Floats  # how many empty ticks come just before each
    counts: Floats  # the arrivals in each, a batch adding its size


def busy_ticks(record: Arrivals, tick: float) -> BusyTicks:
    """Group the events by the nearest tick, measured from the opening event."""
    if not record.duration / tick < 1e300:
        raise InputError(
            f"The record lasts {record.duration:g}, which is too many ticks of {tick:g} to count. "
            "Give the true tick as the resolution, or 0 for exact stamps."
        )
    steps = edges_crossed(record.gaps, tick, 0.5)
    steps[:1] += 1
    firsts = np.flatnonzero(steps)
    counts = np.diff(firsts, append=len(record)) if record.sizes is None else np.add.reduceat(record.sizes, firsts)
    return BusyTicks(firsts, steps[firsts] - 1, counts.astype(np.float64))


def _behind_rounding(grain: float, probes: Floats, records: Sequence[Arrivals]) -> float | None:
    """A coarser tick, if the gaps' divisor is only the grain to which its stamps were rounded, as floats are.

    A few distinct gaps prove little. But rounding does not add up, so every stamp stays close to the coarser clock.
    """
    grains = probes[0] / grain
    if grains < FEWEST_GRAINS - 0.5:
        return None
    ticks, worst = _fitted(probes, np.arange(1.0, min((grains + 1) / FEWEST_GRAINS, DIVISIONS[2])))
    positive = sum(np.count_nonzero(record.gaps) for record in records)
    is_float_spacing = math.frexp(grain)[0] == 0.5 and grain < 1e-3
    for rough in ticks[(worst <= WIDEST_MISS) & (worst * ticks < 2 * grain)][:PROBES]:
        tick = _sharpened(float(rough), probes, records)
        if tick < FEWEST_GRAINS * grain or grains * (2 * grain / tick) ** (positive - 1) > CHANCE:
            continue
        if all(_keeps_time(record.gaps, tick, grain) for record in records):
            multiple = round(tick / grain)
            uneven = sum(np.count_nonzero(np.rint(gaps / grain) % multiple) for gaps in _positive_gaps(records))
            # One or two stray gaps among exact multiples point to a finer clock, not to rounding.
            return tick if uneven > 2 or is_float_spacing else None
    return None


def _keeps_time(gaps: Floats, tick: float, grain: float) -> bool:
    """Whether the gaps miss whole ticks by under a grain, and their sums by no more than the tick's error adds."""
    for _, chunk in chunks(gaps):
        errors = chunk - np.rint(chunk / tick) * tick
        if np.abs(errors).max() > 1.25 * grain or np.ptp(np.cumsum(errors)) > 2 * grain:
            return False
    return True


def _sharpened(tick: float, probes: Floats, records: Sequence[Arrivals]) -> float:
    """The time that the gaps span over the ticks that they span: rounding cancels between neighbouring gaps.

    Where much longer gaps follow, the shorter ones first fix the tick well enough to count the ticks in those.
    """
    for longest in [*probes[:-1][probes[1:] > 16 * probes[:-1]], np.inf]:
        pieces = (gaps[gaps <= longest] for gaps in _positive_gaps(records))
        time, ticks = np.sum([(gaps.sum(), np.rint(gaps / tick).sum()) for gaps in pieces], axis=0)
        tick = float(time / ticks)
    return tick


def _positive_gaps(records: Sequence[Arrivals]) -> Iterator[Floats]:
    """All positive gaps, in pieces of about a million however long or short the records are."""
    pieces, size = [np.empty(0)], 0
    for record in records:
        for _, gaps in chunks(record.gaps):
            pieces.append(gaps[gaps > 0])
            size += len(gaps)
            if size >= CHUNK:
                yield np.concatenate(pieces)
                pieces, size = [np.empty(0)], 0
    yield np.concatenate(pieces)


def _thinned(gaps: Floats) -> Floats:
    """The shortest distinct gaps, and others at geometric steps up to the longest."""
    distinct = np.unique(gaps)
    if len(distinct) <= 2 * PROBES:
        return distinct
    steps = np.searchsorted(distinct, np.geomspace(distinct[PROBES], distinct[-1], PROBES))
    return np.union1d(distinct[:PROBES], distinct[steps.clip(max=len(distinct) - 1)])


def _misses(gaps: Floats, tick: float | Floats) -> Floats:
    """How far each gap is from a multiple of the tick, in ticks."""
    ticks = gaps / tick
    return np.asarray(np.abs(ticks - np.rint(ticks)))


def _divisor(probes: Floats) -> float | None:
    """The largest believable common divisor of ascending, distinct gaps."""
    if probes[-1] / 2**53 > probes[0]:
        return None
    for low, high in pairwise(DIVISIONS):
        ticks = _candidates(probes, np.arange(low, high, dtype=np.float64))
        for tick in ticks:
            if _believable(probes, tick):
                return float(tick)
    return None


def _candidates(probes: Floats, divisions: Floats) -> Floats:
    """The ticks near `probes[0] / divisions` that fit better than chance, largest first."""
    ticks, worst = _fitted(probes, divisions)
    hopeful = (_chance(probes, ticks, worst) < CHANCE) | (np.rint(probes[-1] / ticks) == 1)
    return np.asarray(ticks[(worst <= WIDEST_MISS) & hopeful][:PROBES])


def _fitted(probes: Floats, divisions: Floats) -> tuple[Floats, Floats]:
    """The ticks near `probes[0] / divisions` that roughly fit the gaps, and the worst miss of each.

    Each gap sharpens the estimate enough to count the ticks in the next, longer one.
    """
    ticks, weights = probes[0] / divisions, divisions**2
    for gap in probes[1:]:
        multiples = np.rint(gap / ticks)
        weights = weights + multiples**2
        ticks = ticks + multiples * (gap - multiples * ticks) / weights  # least squares, one gap at a time
        near = _misses(gap, ticks) <= WIDEST_MISS
        ticks, weights = ticks[near], weights[near]
    worst = np.zeros(len(ticks))
    for gap in probes:
        worst = np.maximum(worst, _misses(gap, ticks))
    return ticks, worst


def _chance(gaps: Floats, tick: float | Floats, worst: float | Floats) -> Floats:
    """The chance that unrelated gaps would all come within `worst` of multiples of some tick this large.

    A gap of k ticks offers k ticks to try, and each shorter gap then fits with probability 2 `worst`. A very long
    gap can always be fitted, so it must not count against what the shorter ones show.
    """
    chance = np.ones_like(worst)
    for shorter, gap in enumerate(gaps):
        chance = np.minimum(chance, gap / tick * (2 * worst) ** shorter)
    return chance


def _believable(probes: Floats, tick: float) -> bool:
    """Whether rounding, and neither chance nor a finer clock, explains the gaps' distances from multiples of `tick`."""
    misses = _misses(probes, tick)
    worst, multiples = misses.max(), np.unique(np.rint(probes / tick))
    # Rounding touches many gaps, and gives each multiple only a few values.
    if worst > NEGLIGIBLE_MISS and (np.mean(misses > worst / 4) < 1 / 8 or len(probes) > 4 * len(multiples)):
        return False
    if multiples[-1] == 1:
        return bool(worst < 10 * NEGLIGIBLE_MISS)
    return bool(_chance(multiples, 1.0, worst) < CHANCE)
