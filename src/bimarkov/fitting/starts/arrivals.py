"""Starts for the MMPP, the MAP and the BMAP."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import chunks
from bimarkov.data.counts import Counts
from bimarkov.data.records import Record
from bimarkov.data.ticks import busy_ticks, clock
from bimarkov.errors import InputError
from bimarkov.fitting.others.moments import match_moments
from bimarkov.fitting.starts.drawing import (
    Drawer,
    Style,
    dwell_block,
    in_turn,
    phase_count,
    require_time,
    shares,
    spread_rates,
    to_others,
)
from bimarkov.models import checks
from bimarkov.models.arrivals import BMAP, MAP, MMPP, check_batches
from bimarkov.models.matrices import with_diagonal

GAPS_PER_INTERVAL = 4  # larger counts are thinned to this, since they say nothing of what happens within an interval
USUAL_LARGEST_BATCH = 3
BY_MOMENTS = 3  # the number of that start
CROWDED = 1.25  # with fewer events than this to a busy tick, the gaps show nearly what exact ones would


class _Gaps(NamedTuple):
    """Mean gaps, each over a run of `events` events."""

    means: Floats
    events: float = 1.0
    made_up: bool = False  # from counts


def _gaps(records: Sequence[Any], sample: Sequence[Any]) -> _Gaps:
    if isinstance(records[0], Counts):
        return _gaps_of_counts(sample if any(np.nansum(record.counts) for record in sample) else records)
    if not isinstance(records[0], Arrivals):
        raise InputError(
            f"An arrival model cannot use {records[0]!r}. "
            "Give Arrivals(gaps), Arrivals.from_times(times) or Counts(counts, width)."
        )
    if not any(map(len, records)):
        raise InputError("There are no events, so no rate can be estimated. Give at least one gap.")
    if (tick := clock(sample)) and (crowded := _gaps_of_ticks(sample, tick)):
        return crowded
    gaps = np.concatenate([record.gaps for record in sample])
    return _Gaps(gaps if gaps.any() else require_time(np.array([record.duration for record in sample]), "the gaps"))


def _gaps_of_counts(records: Sequence[Counts]) -> _Gaps:
    watched = [record.counts[~np.isnan(record.counts)] for record in records]
    counts = np.concatenate(watched)
    if not counts.any():
        raise InputError("There are no events, so no rate can be estimated. Give at least one count above zero.")
    return _evenly_spread(counts, np.repeat([record.width for record in records], [len(each) for each in watched]))


def _gaps_of_ticks(records: Sequence[Arrivals], tick: float) -> _Gaps | None:
    """Made-up gaps, or None if the ticks are not crowded."""
    busy = [(busy_ticks(record, tick), len(record)) for record in records]
    events = np.concatenate([np.diff(ticks.firsts, append=length) for ticks, length in busy])
    if events.sum() <= CROWDED * len(events):
        return None
    return _evenly_spread(events, (np.concatenate([ticks.empty_before for ticks, _ in busy]) + 1) * tick)


def _evenly_spread(counts: NDArray[Any], widths: Floats) -> _Gaps:
    """The gaps if each interval's events were evenly spaced in it."""
    events = float(max(1, counts.sum() // (len(counts) * GAPS_PER_INTERVAL)))
    so_far, times = np.append(0, np.cumsum(counts)), np.append(0.0, np.cumsum(widths))
    stamps = np.interp(np.arange(0.5, so_far[-1], events), so_far, times)
    return _Gaps(np.diff(stamps, prepend=stamps[-1] - times[-1]) / events, events, made_up=True)


def _modulated(gaps: _Gaps, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Switching rates and event rates, for phases that last about as long as the runs that gave their rates."""
    rates, run = spread_rates(gaps.means, count, rng)
    return to_others(count, rng) * (rates / (run * gaps.events) * 10 ** rng.uniform(-1, 0, count))[:, None], rates


def _regimes(gaps: _Gaps, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A MAP that switches slowly between event rates, some with phases in series, which make their counts regular."""
    regimes = max(1, count - int(rng.geometric(0.7)))
    slowest, fastest = np.quantile(1 / gaps.means, [0.01, 0.9])
    spread = (np.arange(regimes) + rng.uniform(-0.25, 0.25, regimes)) / (regimes - 1) if regimes > 1 else rng.random(1)
    rates = slowest * (fastest / slowest) ** spread
    sizes = 1 + np.bincount(rng.integers(regimes, size=count - regimes), minlength=regimes)
    leaving = np.repeat(rates / gaps.events * 10 ** rng.uniform(-1.7, -0.7, regimes), sizes)[:, None]
    speeds, lasts = np.repeat(rates * sizes, sizes), np.cumsum(sizes) - 1
    silent, seen = np.diag(speeds[:-1], 1), np.zeros((count, count))
    silent[lasts], seen[lasts, lasts - sizes + 1] = 0.0, speeds[lasts]
    stray = 0.02 / gaps.events * speeds[:, None] * shares(rng, count, count)  # so that no move is ruled out
    return silent + 0.2 * leaving * to_others(count, rng), seen + 0.8 * leaving * to_others(count, rng) + stray


def _silent_and_seen(number: int, gaps: _Gaps, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A MAP: nearly an MMPP, nearly a renewal process, or anything between."""
    if gaps.made_up:  # counts say little about single gaps, so starts that differ only there climb slowly
        number, odd = divmod(number, 2)
        if odd:
            return _regimes(gaps, count, rng)
    style = in_turn([None, *Style], number)
    if style is None:
        silent, rates = _modulated(gaps, count, rng)
        return silent, rates[:, None] * (0.8 * np.eye(count) + 0.2 * shares(rng, count, count))
    silent, rates, entry = dwell_block(style, gaps.means, count, rng)
    renewing = rng.random()
    return silent, rates[:, None] * (renewing * entry + (1 - renewing) * shares(rng, count, count))


def mmpp(records: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """MMPPs whose rates span those of short runs of events. With two phases, one matches the moments of the gaps."""
    gaps, count = _gaps(records, sample), phase_count(phases)

    def draw(number: int, rng: np.random.Generator) -> MMPP:
        if number == BY_MOMENTS and count == 2 and (matched := _matched(records)):
            return matched
        switches, rates = _modulated(gaps, count, rng)
        return MMPP(with_diagonal(switches), rates)

    return draw


def _matched(records: Sequence[Record]) -> MMPP | None:
    """The moments point to brief, rare bursts, which random starts can miss. No rate may start at zero."""
    try:
        model = match_moments(records)
    except InputError:
        return None
    low, high = model.event_rates
    return MMPP(model.generator, [max(low, model.rate / 100), high]) if low < high else None


def map_(records: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """MAPs of several styles."""
    gaps, count = _gaps(records, sample), phase_count(phases)

    def draw(number: int, rng: np.random.Generator) -> MAP:
        silent, seen = _silent_and_seen(number, gaps, count, rng)
        return MAP(with_diagonal(silent, seen.sum(axis=1)), seen)

    return draw


def _size_counts(records: Sequence[Any], phases: int) -> Floats:
    """How many batches there are of each size, from 1 up."""
    largest = max(1 if record.sizes is None else int(record.sizes.max(initial=1)) for record in records)
    check_batches(largest, phases)
    counts = np.zeros(largest + 1)
    for record in records:
        if record.sizes is None:
            counts[1] += len(record)
        else:
            for _, chunk in chunks(record.sizes):
                found = np.bincount(chunk)
                counts[: len(found)] += found
    return counts[1:]


def _guessed_size_counts(records: Sequence[Any], phases: int, largest: Any) -> Floats:
    """The shares of each batch size to start from, where only counts were seen."""
    if largest is None:
        largest = min(USUAL_LARGEST_BATCH, max(int(np.fmax.reduce(record.counts, initial=1)) for record in records))
    largest = checks.whole_number(largest, "largest_batch", 1)
    check_batches(largest, phases)
    return 1 / np.arange(1.0, largest + 1) ** 2


def bmap(records: Sequence[Record], sample: Sequence[Record], phases: Any = None, largest_batch: Any = None) -> Drawer:
    """MAPs in which each phase leans to its own batch sizes. A size that never occurs has rate zero.

    Counts do not show the sizes, so there they run up to `largest_batch`.
    """
    gaps, count = _gaps(records, sample), phase_count(phases)
    if isinstance(records[0], Counts):
        frequencies = _guessed_size_counts(records, count, largest_batch)
        mean_size = np.average(np.arange(1, len(frequencies) + 1), weights=frequencies)
        gaps = gaps._replace(means=gaps.means * mean_size, events=gaps.events / mean_size)
    elif largest_batch is None:
        frequencies = _size_counts(records, count)
    else:
        raise InputError("largest_batch applies only to Counts, since Arrivals show their sizes. Leave it out.")

    def draw(number: int, rng: np.random.Generator) -> BMAP:
        silent, seen = _silent_and_seen(number, gaps, count, rng)
        rank = np.cumsum(frequencies) / frequencies.sum()
        sizes = frequencies[:, None] * np.exp(
            rank[:, None] * rng.normal(0, 2, count) + rng.normal(0, 0.3, (len(rank), count))
        )
        batches = (sizes / sizes.sum(axis=0))[:, :, None] * seen
        return BMAP([with_diagonal(silent, seen.sum(axis=1)), *batches])

    return draw
