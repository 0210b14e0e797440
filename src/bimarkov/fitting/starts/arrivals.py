"""Starts for the MMPP, the MAP and the BMAP."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data import Arrivals, Record
from bimarkov.data.checks import chunks
from bimarkov.errors import InputError
from bimarkov.fitting.starts.drawing import (
    Drawer,
    dwell_block,
    phase_count,
    require_time,
    shares,
    spread_rates,
    to_others,
)
from bimarkov.models.arrivals import BMAP, MAP, MMPP, check_batches
from bimarkov.models.continuous import with_diagonal


def _gaps(records: Sequence[Record], sample: Sequence[Any]) -> Floats:
    if not isinstance(records[0], Arrivals):
        raise InputError(
            f"An arrival model cannot use {records[0]!r}. Give Arrivals(gaps) or Arrivals.from_times(times)."
        )
    if not any(map(len, records)):
        raise InputError("There are no events, so no rate can be estimated. Give at least one gap.")
    gaps = np.concatenate([record.gaps for record in sample])
    return gaps if gaps.any() else require_time(np.array([record.duration for record in sample]), "the gaps")


def _modulated(gaps: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Switching rates and event rates, for phases that last about as long as the runs that gave their rates."""
    rates, run = spread_rates(gaps, count, rng)
    return to_others(count, rng) * (rates / run * 10 ** rng.uniform(-1, 0, count))[:, None], rates


def _silent_and_seen(number: int, gaps: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A MAP: nearly an MMPP, nearly a renewal process, or anything between."""
    if number % 4 == 0:
        silent, rates = _modulated(gaps, count, rng)
        return silent, rates[:, None] * (0.8 * np.eye(count) + 0.2 * shares(rng, count, count))
    silent, rates, entry = dwell_block(number % 4 - 1, gaps, count, rng)
    renewing = rng.random()
    return silent, rates[:, None] * (renewing * entry + (1 - renewing) * shares(rng, count, count))


def mmpp(records: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """MMPPs whose rates span those of short runs of events."""
    gaps, count = _gaps(records, sample), phase_count(phases)

    def draw(_: int, rng: np.random.Generator) -> MMPP:
        switches, rates = _modulated(gaps, count, rng)
        return MMPP(with_diagonal(switches), rates)

    return draw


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


def bmap(records: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """MAPs in which each phase leans to its own batch sizes. A size that never occurs has rate zero."""
    gaps, count = _gaps(records, sample), phase_count(phases)
    frequencies = _size_counts(records, count)

    def draw(number: int, rng: np.random.Generator) -> BMAP:
        silent, seen = _silent_and_seen(number, gaps, count, rng)
        rank = np.cumsum(frequencies) / frequencies.sum()
        sizes = frequencies[:, None] * np.exp(
            rank[:, None] * rng.normal(0, 2, count) + rng.normal(0, 0.3, (len(rank), count))
        )
        batches = (sizes / sizes.sum(axis=0))[:, :, None] * seen
        return BMAP([with_diagonal(silent, seen.sum(axis=1)), *batches])

    return draw
